"""Move a design's efficacy bounds together until they just hold `alpha` in every null scenario."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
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
from trialdesign.study.running.jobs import Job, Plan, without_optional_futility
from trialdesign.study.running.runner import Runner, Tally
from trialdesign.study.scoring.judge import harmful

CONFIDENCE = 0.95  # that the true error is at most alpha, in each null scenario
FURTHEST = 40.0  # log odds: past any bound that floating point can tell from 0 or 1
PILOT_TRIALS, PILOT_CONFIDENCE = 2_000, 0.995


@dataclass(frozen=True)
class Threshold:
    shift: float  # by which each bound was made stricter: in log odds, or in responses
    trials: int  # in the worst null scenario
    worst_scenario: str


class Probe(NamedTuple):
    shift: float
    worst: str
    excesses: dict[str, NDArray[np.float64]]  # falling: with the bounds shifted by entry k, at most k trials err
    trials: dict[str, int]


def null_scenarios(design: Design, scenarios: dict[str, Scenario]) -> dict[str, Scenario]:
    return {name: scenario for name, scenario in scenarios.items() if is_null(design, scenario)}


def find_threshold(design: Design, scenarios: dict[str, Scenario], seed: int, runner: Runner) -> Threshold:
    """For the automatic design. It aims at alpha itself, since a safety margin here would flatter adaptive designs.

    One run serves every candidate, since in a null scenario a trial's first claim is already its error.
    """
    nulls, plan = null_scenarios(design, scenarios), probing(design, seed)
    trials = affordable_trials(plan, runner, 2.5e6 / len(nulls))
    probe = probe_nulls(plan, nulls, trials, design.trial.alpha, runner)
    return Threshold(max(probe.shift, -FURTHEST), trials, probe.worst)


def probing(design: Design, seed: int) -> Plan:
    return Plan(without_optional_futility(design), seed, estimates=False, probe=True)


def probe_nulls(
    plan: Plan, nulls: dict[str, Scenario], trials: int, level: float, runner: Runner, reach: float = 1.0
) -> Probe:
    """The least shift that holds the error to `level`. Excesses are kept as far as an error of `reach` times that.

    A pilot spares the full run to the nulls that it shows to be well inside the level. It also finds a floor that
    enough of the excesses should pass: smaller ones need no quadrature.
    """
    pilot = min(max(trials // 20, PILOT_TRIALS), trials // 5)
    safe, screens = allowed_errors(pilot, level, PILOT_CONFIDENCE), plan.solver.name == "exact"
    rank = math.ceil(reach * level * pilot + 4 * math.sqrt(reach * level * pilot) + 4)
    piloted = safe >= 0 and rank <= pilot and (screens or len(nulls) > 1)
    tops = _tops(plan, nulls, pilot, rank, runner) if piloted else {}
    needs = {name: tops[name][safe] if tops else math.inf for name in nulls}
    allowed, count = math.floor(level * trials + 1e-9), min(math.ceil(reach * level * trials) + 1, trials)
    shifts: dict[str, float] = {}
    for name in sorted(needs, key=lambda name: -needs[name]):
        if not shifts or needs[name] > max(shifts.values()):
            floor = float(tops[name][-1]) - 0.02 if piloted and screens else -math.inf
            tops[name] = _tops_above(floor, plan, {name: nulls[name]}, trials, count, runner)[name]
            shifts[name] = float(tops[name][allowed])
    worst = max(shifts, key=lambda name: shifts[name])
    return Probe(shifts[worst], worst, tops, {name: trials if name in shifts else pilot for name in nulls})


def _tops_above(
    floor: float, plan: Plan, nulls: dict[str, Scenario], trials: int, count: int, runner: Runner
) -> dict[str, NDArray[np.float64]]:
    tops = _tops(replace(plan, floor=floor), nulls, trials, count, runner)
    too_high = any(top[-1] < floor + 0.01 for top in tops.values())
    return _tops(plan, nulls, trials, count, runner) if too_high else tops


def _tops(
    plan: Plan, nulls: dict[str, Scenario], trials: int, count: int, runner: Runner
) -> dict[str, NDArray[np.float64]]:
    jobs = [Job(plan, name, scenario, trials, "calibration") for name, scenario in nulls.items()]
    tallied = runner.run(f"Calibrating {plan.design.name}", jobs, _excess)
    return {job.scenario_name: _largest(tallies, count) for job, tallies in tallied}


def allowed_errors(trials: int, alpha: float, confidence: float = CONFIDENCE) -> int:
    """The most false claims that still show the error to be at most alpha; −1 if the trials are too few."""
    counts = np.arange(int(trials * alpha) + 1)
    return int((special.bdtr(counts, trials, alpha) <= 1 - confidence).sum()) - 1


def fewest_trials(alpha: float) -> int:
    """With fewer, the allowance for Monte Carlo error would take over a tenth of alpha."""
    return int(max(round(min(250 / alpha, 2e6), -3), 1000))


def affordable_trials(plan: Plan, runner: Runner, microseconds: float) -> int:
    """Set by the protocol alone, so that the bound is the same on every machine."""
    runner.prepare([plan])
    return max(fewest_trials(plan.design.trial.alpha), int(round(min(400_000, microseconds / plan.microseconds), -3)))


def _excess(job: Job, batch: Batch) -> Tally:
    """In each trial, the shift below which it would have made a false claim."""
    design, excess = job.design, batch.arms["excess"]
    furthest = excess[..., EFFICACY].max(axis=1)
    for cell in experimental_cells(design) if design.trial.sides == 2 else ():
        true = harmful(design, list(batch.truths.T), cell, reference_cell(design, cell))
        furthest = np.maximum(furthest, np.where(true, -np.inf, excess[:, cell, HARM]))
    return {"excess": furthest}


def _largest(tallies: Iterable[Tally], rank: int) -> NDArray[np.float64]:
    top = np.empty(0)
    for tally in tallies:
        top = np.concatenate([top, tally["excess"]])
        if len(top) > 2 * rank:
            top = np.partition(top, -rank)[-rank:]
    return np.sort(top)[::-1][:rank]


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
    stated = bounds_by_analysis(condition, rule, design)
    if condition.test == "responses":
        bounds = [_move_count(bound, shift, above, design.trial.max_patients) for bound in stated]
    else:
        bounds = [_move(bound, shift, above) for bound in stated]
    used = [bound for bound in bounds if not math.isnan(bound)]
    changes: dict[str, object] = {"spending": None, "adjust": "none"}
    if condition.spending or isinstance(getattr(condition, side), tuple):
        return changes | {side: tuple(used[0] if math.isnan(bound) else bound for bound in bounds), "final": None}
    if getattr(condition, side) is not None:
        changes[side] = used[0]
    if condition.final is not None:
        changes["final"] = used[-1]
    return changes


def _move_count(bound: float, shift: float, above: bool, most: int) -> float:
    if math.isnan(bound):
        return bound
    return float(min(max(math.floor(bound + shift) if above else math.ceil(bound - shift), 0), most))


def _move(bound: float, shift: float, above: bool) -> float:
    """Rounded to the strict side, so that the printed bound is the one used and data tied with it do not cross."""
    if math.isnan(bound) or bound == above:  # a bound of 1 (for a p-value, 0) says "not at this look"
        return bound
    sign = 1 if above else -1
    tail = special.expit(-sign * special.logit(np.clip(bound, 1e-15, 1 - 1e-15)) - shift)
    tail -= min(DOUBTFUL, 1e-3 * tail)
    if tail < 1e-14:
        return float(above)
    digits = 3 - math.floor(math.log10(min(tail, 1 - tail)))
    tail = math.floor(tail * 10**digits) / 10**digits
    return round(1 - tail, digits) if above else tail
