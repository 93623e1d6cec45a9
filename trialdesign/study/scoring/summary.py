"""From a job's batches to its rows in each table of results."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine import design as codes
from trialdesign.engine.simulator import Batch
from trialdesign.engine.state import CHECKPOINTS
from trialdesign.study.running.jobs import Job
from trialdesign.study.running.runner import Tally
from trialdesign.study.scoring.judge import gaps
from trialdesign.study.scoring.metrics import per_trial
from trialdesign.study.scoring.moments import mean_and_error, moments, pool
from trialdesign.study.scoring.precision import share_error

Row = tuple[Any, ...]

REASONS = {
    codes.EFFICACY: "efficacy",
    codes.HARM: "harm",
    codes.EQUIVALENCE: "equivalence",
    codes.FUTILITY: "futility",
    codes.EXPECTED_SUCCESS: "expected_success",
    codes.ONE_ARM_LEFT: "one_arm_left",
    codes.REPLACED: "replaced",
    codes.UNDECIDED: "undecided",
}
QUANTILES = {"q10": 0.1, "q25": 0.25, "median": 0.5, "q75": 0.75, "q90": 0.9}
KEPT_TRIALS = 100_000  # distributions rest on the first so many, so that memory stays flat


def tally(job: Job, batch: Batch) -> Tally:
    columns = per_trial(job, batch)
    stops = batch.trials["stopped_at"] * len(REASONS) + batch.trials["reason"]
    kept = {
        "metrics": np.array([metric for metric, _ in columns]),
        "arms": np.array([arm for _, arm in columns]),
        "moments": moments(np.array(list(columns.values()), float)),
        "stops": np.bincount(stops, minlength=(job.design.analyses) * len(REASONS)),
    }
    if batch.start < KEPT_TRIALS:
        kept |= {"sample_size": batch.trials["enrolled"].copy(), "duration": batch.trials["duration"].copy()}
    return kept | _curves(job, batch) if job.plan.estimates else kept


def _curves(job: Job, batch: Batch) -> Tally:
    """Sums for each arm's share of each stretch of enrolment (a ratio of means), and regret so far."""
    progress = batch.progress.T  # by arm, checkpoint and trial
    joined = progress.copy()
    joined[:, 1:] -= progress[:, :-1]
    stretch = joined.sum(axis=0)
    sums = joined.sum(axis=2), np.vecdot(joined, joined), np.vecdot(joined, stretch), np.vecdot(stretch, stretch)
    regret = np.einsum("kct,tk->ct", progress, gaps(job.design, batch.truths))
    return {"joined": np.stack(np.broadcast_arrays(*sums)).swapaxes(1, 2), "regret": moments(regret)}


def combine(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for part in tallies:
        for name, new in part.items():
            if name not in total:
                total[name] = new
            elif name in ("moments", "regret"):
                total[name] = pool(total[name], new)
            elif name in ("stops", "joined", "rescues"):
                total[name] = total[name] + new
            elif name in ("sample_size", "duration"):
                total[name] = np.concatenate([total[name], new])
    return total


def metric_rows(job: Job, total: Tally) -> Iterator[Row]:
    """(arm, metric, estimate, mcse)"""
    for metric, arm, mean, error in zip(
        total["metrics"], total["arms"], *mean_and_error(total["moments"]), strict=True
    ):
        if metric == "rmse" and mean > 0:
            mean, error = math.sqrt(mean), error / (2 * math.sqrt(mean))
        if not math.isnan(mean):
            yield str(arm), str(metric), mean, error
    for name in ("sample_size", "duration"):
        ordered = np.sort(total[name])
        for label, level in QUANTILES.items():
            yield "", f"{name}_{label}", *_quantile(ordered, level)
    looks = len(job.design.schedule[1])
    for analysis, reason, *estimate in stopping_rows(job, total):
        yield "", f"prob_stop_{reason}_{f'look_{analysis}' if analysis <= looks else 'final'}", *estimate


def _quantile(ordered: NDArray[Any], level: float) -> tuple[float, float]:
    """Its error is a quarter of the span of the order statistics two standard errors either side."""
    spread = 2 * share_error(level, len(ordered))
    places = np.clip(np.ceil(np.array([level - spread, level, level + spread]) * len(ordered)) - 1, 0, len(ordered) - 1)
    low, middle, high = ordered[places.astype(int)]
    return float(middle), float(high - low) / 4


def _proportion(count: int, trials: int) -> tuple[float, float]:
    share = count / trials
    return share, share_error(share, trials)


def stopping_rows(job: Job, total: Tally) -> Iterator[Row]:
    """(analysis, reason, probability, mcse)"""
    for index in np.flatnonzero(total["stops"]):
        analysis, reason = divmod(int(index), len(REASONS))
        yield analysis + 1, REASONS[reason], *_proportion(total["stops"][index], job.trials)


def sample_size_rows(_job: Job, total: Tally) -> Iterator[Row]:
    """(patients, probability, mcse)"""
    for patients, count in zip(*np.unique(total["sample_size"], return_counts=True), strict=True):
        yield int(patients), *_proportion(count, len(total["sample_size"]))


def rescue_rows(_job: Job, total: Tally) -> Iterator[Row]:
    """(analyses): those that the fast solver handed to NUTS, if there were any."""
    return ((int(count),) for count in total.get("rescues", ()))


def _checkpoints(job: Job) -> list[int]:
    return [-(-step * job.design.trial.max_patients // CHECKPOINTS) for step in range(1, CHECKPOINTS + 1)]


def allocation_rows(job: Job, total: Tally) -> Iterator[Row]:
    """(enrolled, arm, share, mcse): of the patients since the previous `enrolled`, in trials that got that far."""
    names = [cell.name for cell in job.design.cells]
    for enrolled, (joined, squares, products, stretch_squares) in zip(
        _checkpoints(job), total["joined"].swapaxes(0, 1), strict=True
    ):
        if patients := joined.sum():
            shares = joined / patients
            errors = np.sqrt(np.maximum(squares - 2 * shares * products + shares**2 * stretch_squares, 0)) / patients
            yield from ((enrolled, *row) for row in zip(names, shares, errors, strict=True))


def regret_rows(job: Job, total: Tally) -> Iterator[Row]:
    """(enrolled, regret, mcse): cumulative; a trial that stopped sooner adds no more."""
    by_enrolment = {
        enrolled: rest for enrolled, *rest in zip(_checkpoints(job), *mean_and_error(total["regret"]), strict=True)
    }
    return ((enrolled, mean, error) for enrolled, (mean, error) in by_enrolment.items() if not math.isnan(mean))
