"""The trials behind a set of results, one row for each trial and arm. They are simulated again, so none is stored."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trialdesign.engine.simulator import Batch
from trialdesign.errors import RunError
from trialdesign.study.results import Results
from trialdesign.study.running.jobs import Job, Plan, Tally
from trialdesign.study.running.runner import Runner
from trialdesign.study.scoring.metrics import per_trial
from trialdesign.study.scoring.summary import REASONS
from trialdesign.study.simulation import jobs_of

RENAMED = {"arm_rmse": "arm_squared_error", "arm_bias": "arm_error"}  # these two names mean nothing in one trial
WORDS = ("stop_reason", "arm_verdict")
TOLERANCE = 1e-9  # of a mean, relative to the mean size of its values

_REASONS = np.array([REASONS[code] for code in range(len(REASONS))], object)


def trial_tables(results: Results, runner: Runner) -> Iterator[pd.DataFrame]:
    """A table for each batch, all with the same columns."""
    plans = [Plan(design, results.seed, results.solvers[name]) for name, design in results.designs.items()]
    runner.prepare(plans)
    firsts = [job for plan in plans for job in jobs_of(plan, results.scenarios, 1)]
    names = dict.fromkeys(name for job in firsts for name in _columns(job, job.run(0)))
    columns = sorted(names, key=lambda name: name.startswith("arm_"))
    jobs = [job for plan in plans for job in jobs_of(plan, results.scenarios, results.trials)]
    reported = results.metrics.groupby(["design", "scenario"])
    for job, tallies in runner.run("Exporting trials", jobs, _columns):
        sums: Tally = {}
        for start, tally in zip(job.batches, tallies, strict=True):
            sums = {name: sums.get(name, 0.0) + _sums(values) for name, values in tally.items()}
            yield _table(job, start, tally, columns)
        _hold_to(reported.get_group((job.design.name, job.scenario_name)), job, sums)


def _column_name(metric: str, arm: str) -> str:
    name = f"arm_{metric}" if arm else metric
    return RENAMED.get(name, name)


def _columns(job: Job, batch: Batch) -> Tally:
    """Each by trial and cell; a value of the whole trial has one column."""
    columns = {
        "stop_analysis": batch.trials["stopped_at"][:, np.newaxis] + 1,
        "stop_reason": batch.trials["reason"][:, np.newaxis],
        "arm_truth": batch.truths,
        "arm_verdict": batch.arms["verdict"],
        "arm_outcomes": batch.arms["outcomes"],
        "arm_total": batch.arms["total"],
    }
    places = {cell.name: place for place, cell in enumerate(job.design.cells)} | {"": 0}
    for (metric, arm), values in per_trial(job, batch).items():
        if (name := _column_name(metric, arm)) not in columns:
            columns[name] = np.full(batch.arms.shape if arm else (len(values), 1), np.nan)
        columns[name][:, places[arm]] = values
    return columns


def _table(job: Job, start: int, tally: Tally, columns: list[str]) -> pd.DataFrame:
    cells = np.array([cell.name for cell in job.design.cells], object)
    numbers = np.arange(job.size(start))[:, np.newaxis] + start + 1
    values = {name: _REASONS[tally[name]] if name in WORDS else tally.get(name, np.nan) for name in columns}
    grid = {"trial": numbers, "arm": cells} | values
    rows = {name: np.broadcast_to(each, (len(numbers), len(cells))).ravel() for name, each in grid.items()}
    return pd.DataFrame({"design": job.design.name, "scenario": job.scenario_name} | rows)


def _sums(values: NDArray[Any]) -> NDArray[np.float64]:
    return np.stack([(~np.isnan(values)).sum(axis=0), np.nansum(values, axis=0), np.nansum(np.abs(values), axis=0)])


def _hold_to(metrics: pd.DataFrame, job: Job, sums: Tally) -> None:
    """Results saved by another release may rest on other random numbers, and these trials would not be theirs."""
    places = {cell.name: place for place, cell in enumerate(job.design.cells)} | {"": 0}
    for arm, metric, estimate in metrics[["arm", "metric", "estimate"]].itertuples(index=False):
        if (name := _column_name(metric, arm)) in sums:
            count, total, size = sums[name][:, places[arm]]
            if not count or abs(total - count * (estimate**2 if metric == "rmse" else estimate)) > TOLERANCE * size:
                raise RunError(
                    f"These trials do not give the results' {metric} for design {job.design.name} in scenario "
                    f"{job.scenario_name}. Simulate the protocol again with this release, and export those results."
                )
