"""Each metric's value in each trial. NaN leaves a trial out of that metric's mean."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.design import EQUIVALENCE, FUTILITY, HARM, UNDECIDED
from trialdesign.engine.simulator import Batch
from trialdesign.engine.state import NEVER
from trialdesign.protocol.claims import experimental_cells
from trialdesign.protocol.design import Design
from trialdesign.protocol.truth import has_true_effect, is_drawn
from trialdesign.study.running.jobs import Job
from trialdesign.study.scoring.judge import gaps, in_subgroups, inferior, judge_claims

Column = tuple[str, str, NDArray[Any]]  # (metric, arm or "", one value a trial)


def per_trial(job: Job, batch: Batch) -> dict[tuple[str, str], NDArray[Any]]:
    """By (metric, arm). Every batch of a job has the same keys."""
    parts = [_claims, _closures, _size, _patient_benefit]
    if job.plan.estimates:
        parts += [_estimates, _selection, _follow_up]
    return {(metric, arm): values for part in parts for metric, arm, values in part(job, batch)}


def _by_cell(metric: str, design: Design, values: NDArray[Any], cells: list[int] | None = None) -> Iterator[Column]:
    names = [cell.name for cell in design.cells]
    for cell in range(len(names)) if cells is None else cells:
        yield metric, names[cell], values[:, cell]


def _claims(job: Job, batch: Batch) -> Iterator[Column]:
    design = job.design
    claimed, claims = batch.arms["claim_rules"] != 0, judge_claims(design, batch)
    best = ~inferior(design, batch.truths)
    drawn = bool(design.efficacy) and any(map(is_drawn, job.scenario.truth.values()))
    yield "prob_efficacy", "", claimed.any(axis=1)
    yield from _by_cell("prob_efficacy", design, claimed, experimental_cells(design))
    if drawn or claims.could_be_wrong.any():
        yield "type_1_error", "", claims.wrong.any(axis=1)
    if drawn or claims.could_be_right.any():
        yield "power", "", claims.right.any(axis=1)
    if drawn or (claims.could_be_right & best).any():
        yield "power_best", "", (claims.right & best).any(axis=1)


def _closures(job: Job, batch: Batch) -> Iterator[Column]:
    design, cells, verdicts = job.design, experimental_cells(job.design), batch.arms["verdict"]
    yield "prob_futility", "", (verdicts[:, cells] == FUTILITY).all(axis=1)
    yield from _by_cell("prob_futility", design, verdicts == FUTILITY, cells)
    for metric, rules, verdict in (
        ("prob_harm", design.harm, HARM),
        ("prob_equivalence", design.equivalence, EQUIVALENCE),
    ):
        if rules:
            yield metric, "", (verdicts == verdict).any(axis=1)
            yield from _by_cell(metric, design, verdicts == verdict, cells)


def _stopped_early(job: Job, batch: Batch) -> NDArray[np.bool_]:
    return batch.trials["stopped_at"] < len(job.design.schedule[1])


def _size(job: Job, batch: Batch) -> Iterator[Column]:
    yield "prob_early_stop", "", _stopped_early(job, batch)
    yield "sample_size", "", batch.trials["enrolled"]
    yield from _by_cell("patients", job.design, batch.arms["patients"])
    yield "duration", "", batch.trials["duration"]


def _patient_benefit(job: Job, batch: Batch) -> Iterator[Column]:
    design, patients = job.design, batch.arms["patients"]
    worse = inferior(design, batch.truths)
    yield "patients_on_inferior", "", (patients * worse).sum(axis=1)
    yield "regret", "", (patients * gaps(design, batch.truths)).sum(axis=1)
    most_on_worse, most_on_best = (in_subgroups(np.max, design, patients * flags) for flags in (worse, ~worse))
    favoured = (most_on_worse > most_on_best).any(axis=1)
    yield "prob_inferior_favoured", "", np.where(worse.any(axis=1), favoured, np.nan)


def estimation_errors(job: Job, batch: Batch) -> NDArray[np.float64]:
    """Posterior mean less the truth, for each cell's effect; NaN where there is no such effect or estimate."""
    design, record = job.design, job.plan.record
    truths, against = batch.truths, record["estimate_against"]
    with np.errstate(divide="ignore", invalid="ignore"):
        effects = np.log(truths) if record["estimate_scale"] else truths
        if against >= 0:
            effects = effects - np.repeat(effects.T[against :: len(design.arms)], len(design.arms), axis=0).T
        errors = batch.arms["estimate"] - effects
    exists = [has_true_effect(design, job.scenario, cell) for cell in range(len(design.cells))]
    return np.where(np.isfinite(errors) & exists, errors, np.nan)


def _estimates(job: Job, batch: Batch) -> Iterator[Column]:
    errors, cells = estimation_errors(job, batch), experimental_cells(job.design)
    yield from _by_cell("bias", job.design, errors, cells)
    yield from _by_cell("rmse", job.design, errors**2, cells)  # its root is taken once it is averaged
    yield from _by_cell("coverage", job.design, np.where(np.isnan(errors), np.nan, batch.arms["covered"]), cells)


def _selected(design: Design, batch: Batch) -> NDArray[np.bool_]:
    """In each subgroup: the claimed arm with the best posterior mean; else the control; else the best arm left."""
    arms = batch.arms
    claimed, is_control = arms["claim_rules"] != 0, np.array([cell.arm == design.control for cell in design.cells])
    standing = np.where(claimed, 3, np.where(is_control, 2, (arms["verdict"] == UNDECIDED) * 1))
    merit = np.fmax(arms["merit"], -np.finfo(float).max)
    merit = np.where(standing == in_subgroups(np.max, design, standing), merit, -np.inf)
    return merit == in_subgroups(np.max, design, merit)


def _selection(job: Job, batch: Batch) -> Iterator[Column]:
    design, width = job.design, len(job.design.arms)
    if width == 1:
        return
    tied = _selected(design, batch)
    chosen = tied / in_subgroups(np.sum, design, tied)  # ties share
    yield from _by_cell("prob_selected", design, chosen)
    errors = estimation_errors(job, batch)
    weights = np.where(np.isnan(errors), 0.0, chosen)
    total = weights.sum(axis=1)
    yield "bias_selected", "", np.nansum(errors * weights, axis=1) / np.where(total > 0, total, np.nan)
    shares = np.repeat([subgroup.share for subgroup in design.subgroups.values()] or [1.0], width)
    unenrolled = chosen * shares * (design.trial.max_patients - batch.trials["enrolled"])[:, np.newaxis]
    yield "regret_at_max", "", ((batch.arms["patients"] + unenrolled) * gaps(design, batch.truths)).sum(axis=1)


def _follow_up(job: Job, batch: Batch) -> Iterator[Column]:
    design, arms = job.design, batch.arms
    if design.outcome.type == "binary":
        bad = arms["outcomes"] - arms["total"] if design.outcome.higher_is_better else arms["total"]
        yield "failures", "", bad.sum(axis=1)
    elif design.outcome.type in ("count", "time_to_event"):
        yield "events", "", arms["total"].sum(axis=1)
    if looks := len(design.schedule[1]):
        early_claim = ((arms["claimed_at"] > NEVER) & (arms["claimed_at"] < looks)).any(axis=1)
        reversal = arms["reversed"].any(axis=1)
        yield "pending_at_stop", "", np.where(_stopped_early(job, batch), batch.trials["pending"], np.nan)
        yield "prob_reversal", "", reversal
        yield "prob_reversal_given_early_claim", "", np.where(early_claim, reversal, np.nan)
