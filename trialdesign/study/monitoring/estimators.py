"""The bias of the weighted estimators, beside that of the posterior mean, in simulated trials."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtri

from trialdesign.engine.simulator import Batch
from trialdesign.engine.state import ARM_RESULT
from trialdesign.protocol.claims import experimental_cells, is_null
from trialdesign.protocol.scenario import Scenario
from trialdesign.study.monitoring import weighting
from trialdesign.study.monitoring.weighting import Floats, Sample
from trialdesign.study.running.jobs import Job, Plan
from trialdesign.study.scoring.metrics import estimation_errors
from trialdesign.study.scoring.moments import mean_and_error, moments

COLUMNS = [
    *("design", "scenario", "arm", "estimator", "trials"),
    *("bias", "bias_mcse", "rmse", "rmse_mcse", "coverage", "coverage_mcse"),
]
SHORT_SHARE, SHORT_MICROSECONDS = 0.1, 3e5  # of a short run's own estimated cost, up to so much
LONG_SHARE = 0.02  # of a long run's, since this work is on one core
MOST_MICROSECONDS = 2e6  # for the fewest trials of one scenario
FEWEST, MOST = 200, 4_000  # trials of a scenario
CHUNK = 30_000  # patients at once, which stay in the processor's cache


def estimator_rows(plan: Plan, scenarios: Mapping[str, Scenario], trials: int) -> pd.DataFrame:
    """On the first of the run's own trials. Empty unless allocation adapts and weights can undo it."""
    design = plan.design
    if design.allocation.rule == "fixed" or not plan.estimates or weighting.why_not(design):
        return pd.DataFrame([], columns=COLUMNS)
    run = trials * len(scenarios) * plan.microseconds
    budget = max(min(SHORT_SHARE * run, SHORT_MICROSECONDS), LONG_SHARE * run)
    jobs = _jobs(plan, scenarios, trials, budget)
    return pd.DataFrame([row for job in jobs for row in job_rows(job)], columns=COLUMNS)


def _jobs(plan: Plan, scenarios: Mapping[str, Scenario], trials: int, budget: float) -> list[Job]:
    """A null scenario and another come first, even over budget, unless the solver is too slow for that."""
    design, fewest = plan.design, min(trials, FEWEST)
    cost = plan.microseconds + 80 + 0.15 * design.trial.max_patients * len(design.experimental)
    if fewest * cost > MOST_MICROSECONDS:
        return []
    nulls = [name for name, scenario in scenarios.items() if is_null(design, scenario)]
    others = [name for name in scenarios if name not in nulls]
    chosen = list(dict.fromkeys([*nulls[:1], *others[-1:], *scenarios]))[: max(2, int(budget / cost / fewest))]
    each = min(trials, MOST, max(int(budget / cost / len(chosen)) // 100 * 100, fewest))
    return [Job(plan, name, scenario, each) for name, scenario in scenarios.items() if name in chosen]


def job_rows(job: Job) -> Iterator[tuple[Any, ...]]:
    """Rows of COLUMNS, from all of the job's trials."""
    size = max(1, CHUNK // job.design.trial.max_patients)
    chunks = [dict(_errors(job, start, min(size, job.trials - start))) for start in range(0, job.trials, size)]
    for cell, estimator in chunks[0]:
        errors, covered = np.hstack([chunk[cell, estimator] for chunk in chunks])
        if (count := int(np.isfinite(errors).sum())) < 2:
            continue
        covered = np.where(np.isnan(errors), np.nan, covered)
        (bias, square, coverage), mcse = mean_and_error(moments(np.array([errors, errors**2, covered])))
        rmse = np.sqrt(square), mcse[1] / (2 * np.sqrt(square) or 1.0)
        names = job.design.name, job.scenario_name, job.design.cells[cell].name, estimator
        yield *names, count, bias, mcse[0], *rmse, coverage, mcse[2]


def _errors(job: Job, start: int, count: int) -> Iterator[tuple[tuple[int, str], Floats]]:
    """For each cell and estimator: each trial's error, and whether its 95% interval held the truth."""
    design, width = job.design, len(job.design.arms)
    batch, sample = _simulate(job, start, count)
    posterior, truths = estimation_errors(job, batch), _true_means(job, batch.truths)
    for cell in experimental_cells(design):
        control = cell - cell % width + list(design.arms).index(design.control) if design.control else None
        truth = truths[:, cell] if control is None else truths[:, cell] - truths[:, control]
        if design.outcome.type != "ordinal":  # whose posterior is of another quantity
            truth = np.where(np.isnan(posterior[:, cell]), np.nan, truth)
            yield (cell, "posterior"), np.array([posterior[:, cell], batch.arms["covered"][:, cell]])
        for name, (value, error) in weighting.effects(design, sample, cell, control):
            yield (cell, name), np.array([value - truth, np.abs(value - truth) <= ndtri(0.975) * error])


def _simulate(job: Job, start: int, count: int) -> tuple[Batch, Sample]:
    design, simulator, world, truths = job.design, job.plan.simulator, job.world, job.truths(start, count)
    sample = weighting.empty_sample(count, design.trial.max_patients, len(design.cells))
    arms = np.empty(truths.shape, ARM_RESULT)
    for row in range(count):  # one at a time, since the engine keeps only the latest trial's patients
        batch = simulator.run(world, start + row, truths[row : row + 1])
        arms[row] = batch.arms[0]
        weighting.record_trial(sample, row, design, simulator.state)
    return batch._replace(truths=truths, arms=arms), sample


def _true_means(job: Job, truths: Floats) -> Floats:
    """On the scale on which the weighted estimates are compared."""
    if categories := job.design.outcome.categories:
        at_most = job.world["curves"]["levels"][: truths.shape[1], : len(categories) - 1]
        above = (1 - at_most) * truths[:, :, np.newaxis]
        return (above / (above + at_most)).sum(axis=2)
    with np.errstate(divide="ignore"):
        return np.log(truths) if weighting.is_ratio(job.design) and job.design.control else truths
