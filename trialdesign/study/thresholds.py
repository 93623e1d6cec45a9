"""Move a design's efficacy bounds together until they just hold `alpha` in every null scenario."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import special

from trialdesign.engine.design import EFFICACY, HARM
from trialdesign.engine.measure import DOUBTFUL
from trialdesign.engine.simulator import Batch
from trialdesign.plan.levels import bounds_by_analysis
from trialdesign.plan.rules import lead_condition, spends_alpha
from trialdesign.protocol.bounds import crosses_above
from trialdesign.protocol.claims import experimental_cells, is_null
from trialdesign.protocol.design import Design
from trialdesign.protocol.rules import Condition, Rule, Section
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.truth import reference_cell
from trialdesign.study.jobs import Job, Plan, without_optional_futility
from trialdesign.study.judge import harmful
from trialdesign.study.runner import Runner, Tally

CONFIDENCE = 0.95  # that the true error is at most alpha, in each null scenario
FURTHEST = 40.0  # log odds: past any bound that floating point can tell from 0 or 1


@dataclass(frozen=True)
class Threshold:
    shift: float  # by which each bound was made stricter: in log odds, or in responses
    trials: int  # in each null scenario
    worst_scenario: str


def null_scenarios(design: Design, scenarios: dict[str, Scenario]) -> dict[str, Scenario]:
    return {name: scenario for name, scenario in scenarios.items() if is_null(design, scenario)}


def find_threshold(
    design: Design, scenarios: dict[str, Scenario], seed: int, runner: Runner, trials: int | None = None
) -> Threshold:
    """One run serves every candidate, since in a null scenario a trial's first claim is already its error."""
    nulls = null_scenarios(design, scenarios)
    plan = Plan(without_optional_futility(design), seed, estimates=False, probe=True)
    runner.prepare([plan])
    trials = trials or _affordable_trials(plan, len(nulls))
    allowed = allowed_errors(trials, design.trial.alpha)
    jobs = [Job(plan, name, scenario, trials, "calibration") for name, scenario in nulls.items()]
    shifts = {
        job.scenario_name: _largest(tallies, allowed + 1) if allowed >= 0 else FURTHEST
        for job, tallies in runner.run(f"Calibrating {design.name}", jobs, _excess)
    }
    worst = max(shifts, key=lambda name: shifts[name])
    return Threshold(max(shifts[worst], -FURTHEST), trials, worst)


def allowed_errors(trials: int, alpha: float) -> int:
    """The most false claims that still show the error to be at most alpha; −1 if the trials are too few."""
    counts = np.arange(int(trials * alpha) + 1)
    return int((special.bdtr(counts, trials, alpha) <= 1 - CONFIDENCE).sum()) - 1


def _affordable_trials(plan: Plan, scenarios: int) -> int:
    """Set by the protocol alone, so that the bound does not move with --trials."""
    fewest = min(250 / plan.design.trial.alpha, 2e6)
    return int(round(max(fewest, min(400_000, 2.5e6 / (plan.microseconds * scenarios))), -3))


def _excess(job: Job, batch: Batch) -> Tally:
    """In each trial, the shift below which it would have made a false claim."""
    design, excess = job.design, batch.arms["excess"]
    furthest = excess[..., EFFICACY].max(axis=1)
    for cell in experimental_cells(design) if design.trial.sides == 2 else ():
        true = harmful(design, list(batch.truths.T), cell, reference_cell(design, cell))
        furthest = np.maximum(furthest, np.where(true, -np.inf, excess[:, cell, HARM]))
    return {"excess": furthest}


def _largest(tallies: Iterable[Tally], rank: int) -> float:
    top = np.empty(0)
    for tally in tallies:
        top = np.concatenate([top, tally["excess"]])
        if len(top) > 2 * rank:
            top = np.partition(top, -rank)[-rank:]
    return float(np.sort(top)[-rank])


def shifted(design: Design, shift: float) -> Design:
    """The design with the bounds that spend alpha made stricter by `shift`, and written out as plain numbers."""

    def moved(section: Section, rule: Rule) -> Rule:
        if not spends_alpha(design, section, rule):
            return rule
        lead = lead_condition(rule)
        changes = _moved_bounds(rule.conditions[lead], rule, design, section, shift)
        if lead == 0:
            return rule.model_copy(update=changes)
        also = [each.model_copy(update=changes) if place == lead else each for place, each in enumerate(rule.also, 1)]
        return rule.model_copy(update={"also": tuple(also)})

    sections: tuple[Section, ...] = ("efficacy", "harm")
    return design.model_copy(
        update={section: tuple(moved(section, rule) for rule in getattr(design, section)) for section in sections}
    )


def _moved_bounds(
    condition: Condition, rule: Rule, design: Design, section: Section, shift: float
) -> dict[str, object]:
    """In the form that the file gave: one number, one and `final`, `final` alone, or a list."""
    above = crosses_above(condition, section)
    side = "above" if above else "below"
    bounds = [_move(bound, shift, above, condition) for bound in bounds_by_analysis(condition, rule, design)]
    used = [bound for bound in bounds if not math.isnan(bound)]
    changes: dict[str, object] = {"spending": None, "adjust": "none"}
    if condition.spending or isinstance(getattr(condition, side), tuple):
        return changes | {side: tuple(used[0] if math.isnan(bound) else bound for bound in bounds), "final": None}
    if getattr(condition, side) is not None:
        changes[side] = used[0]
    if condition.final is not None:
        changes["final"] = used[-1]
    return changes


def _move(bound: float, shift: float, above: bool, condition: Condition) -> float:
    """Rounded to the strict side, so that the printed bound is the one used and data tied with it do not cross."""
    if math.isnan(bound):
        return bound
    sign = 1 if above else -1
    if condition.test == "responses":
        return max(0.0, bound + sign * shift)
    tail = special.expit(-sign * special.logit(np.clip(bound, 1e-15, 1 - 1e-15)) - shift)
    tail -= min(DOUBTFUL, 1e-3 * tail)
    if tail < 1e-14:
        return float(above)
    digits = 3 - math.floor(math.log10(min(tail, 1 - tail)))
    tail = math.floor(tail * 10**digits) / 10**digits
    return round(1 - tail, digits) if above else tail
