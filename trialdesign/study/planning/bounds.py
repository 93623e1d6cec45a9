"""The most lenient shift of any design's bounds that keeps its errors under a level in every null scenario."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.errors import RequestError
from trialdesign.plan.rules import lead_condition, spends_alpha
from trialdesign.protocol.bounds import PREDICTIVE
from trialdesign.protocol.checks.thresholds import check_overlap
from trialdesign.protocol.claims import experimental_cells
from trialdesign.protocol.design import Design
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.truth import reference_cell, true_values
from trialdesign.study.planning.rates import Rate, rates
from trialdesign.study.running.jobs import Plan, without_optional_futility
from trialdesign.study.running.runner import Runner
from trialdesign.study.scoring.judge import harmful
from trialdesign.study.thresholds import (
    FURTHEST,
    affordable_trials,
    allowed_errors,
    fewest_trials,
    null_scenarios,
    probe_nulls,
    probing,
    shifted,
)

# slack: the rest of the rule holds the error whatever the bound, which is left as it is.
# limited: a more lenient bound would cross a futility or harm bound on the same quantity.
# spending: the stated spending function holds the level as nearly as the search can tell, and is kept.
Status = Literal["calibrated", "slack", "limited", "spending"]

CURVE_REACH, TOOTH_REACH = 3, 1.5  # the error is followed up to so many times the level: for a chart, and otherwise
SAME_BOUNDS = 3  # standard errors of the search
MOST_ROUNDS = 14
NEAR_ENOUGH = 0.98  # of the level


Curves = dict[str, list[tuple[float, Rate]]]  # by null scenario: the error at some shifts


@dataclass(frozen=True)
class Bounds:
    design: Design  # with the bounds found
    shift: float
    status: Status
    level: float  # the share of the search's trials that was allowed to err
    error: Rate  # in the worst null scenario, on the search's own trials
    worst_scenario: str
    curves: Curves = field(repr=False)
    tooth: float  # the most error that turns on one result near the bounds, as a share of the level
    spared: tuple[str, ...]  # the null scenarios that a pilot showed to be well inside the level

    @property
    def probit_error(self) -> float:
        """The Monte Carlo error of the bounds, in the units of a z statistic."""
        trials = self.error.trials
        return Rate(round(self.level * trials), trials).probit_error if self.status == "calibrated" else 0.0


def search_trials(design: Design, scenarios: dict[str, Scenario], runner: Runner) -> int:
    """For one search among several: a few seconds' worth."""
    rounds = 4 if path_depends_on_bounds(design, null_scenarios(design, scenarios)) else 1
    plan = Plan(without_optional_futility(design), 0, estimates=False)
    return max(min(affordable_trials(plan, runner, 3.5e6 / rounds), 200_000), fewest_trials(design.trial.alpha))


def null_trials_for(design: Design, scenarios: dict[str, Scenario], trials: int, runner: Runner) -> int:
    """Beside so many `trials` for power. The bounds rest on rare errors, so they need many more."""
    return max(min(search_trials(design, scenarios, runner), 10 * trials), fewest_trials(design.trial.alpha))


def safe_level(trials: int, alpha: float) -> float:
    """The highest share of erring trials that still shows the true error to be at most alpha."""
    if (allowed := allowed_errors(trials, alpha)) < 1:
        raise RequestError(f"{trials:,} trials are too few to show an error as small as {alpha:g}; raise --trials.")
    return allowed / trials


class Search(NamedTuple):
    """How hard to look, and for what."""

    trials: int  # in each null scenario
    level: float
    seed: int
    runner: Runner
    traces: bool = False  # follow the error far enough for a chart
    keeps_spending: bool = False  # where it is right, a spending function is more exact than any simulation

    @property
    def allowed(self) -> int:
        return math.floor(self.level * self.trials + 1e-9)


def find_bounds(design: Design, scenarios: dict[str, Scenario], search: Search) -> Bounds:
    nulls = null_scenarios(design, scenarios)
    found = (_iterate if path_depends_on_bounds(design, nulls) else _probe)(design, nulls, search)
    status, shift = _settled(design, min(found.shift, FURTHEST), search)
    bounded = design if status in ("slack", "spending") else shifted(design, shift)
    errors = found.errors_at(shift) if status in ("calibrated", "spending") else None
    errors = errors or _errors(bounded, nulls, search, f"Calibrating {design.name}")
    worst = max(errors, key=lambda name: errors[name].estimate)
    spared = tuple(name for name in nulls if name not in errors)
    return Bounds(bounded, shift, status, search.level, errors[worst], worst, found.curves, found.tooth, spared)


def _settled(design: Design, shift: float, search: Search) -> tuple[Status, float]:
    if shift <= -FURTHEST:
        return "slack", 0.0
    leads = [rule.conditions[lead_condition(rule)] for side, rule in design.rules if spends_alpha(design, side, rule)]
    near = abs(shift) * math.sqrt(search.allowed) < SAME_BOUNDS  # the error falls about e-fold for each unit of shift
    if search.keeps_spending and near and all(lead.spending for lead in leads):
        return "spending", 0.0
    clear = _clear_of_other_rules(design, shift)
    return "limited" if clear > shift else "calibrated", clear


def path_depends_on_bounds(design: Design, nulls: dict[str, Scenario]) -> bool:
    """Whether the bounds can steer a null trial before its first false claim."""
    followed = without_optional_futility(design)
    if followed.rules != _without_predictions(followed).rules:
        return True
    return design.trial.sides == 2 and any(
        harmful(design, true_values(design, scenario), cell, reference_cell(design, cell))
        for scenario in nulls.values()
        for cell in experimental_cells(design)
    )


def _without_predictions(design: Design) -> Design:
    kept = {
        section: tuple(
            rule
            for rule in getattr(design, section)
            if all(each.probability not in PREDICTIVE for each in rule.conditions)
        )
        for section in ("efficacy", "futility")
    }
    return design.model_copy(update=kept)


def _clear_of_other_rules(design: Design, shift: float) -> float:
    def overlaps(candidate: float) -> bool:
        return any(check_overlap(shifted(design, candidate)))

    if not overlaps(shift):
        return shift
    low, high = shift, FURTHEST
    while high - low > 1e-4:
        middle = (low + high) / 2
        low, high = (middle, high) if overlaps(middle) else (low, middle)
    return high


class _Found(NamedTuple):
    shift: float
    errors_at: Callable[[float], dict[str, Rate] | None]  # None at a shift that was not run
    curves: Curves
    tooth: float


def _errors(design: Design, nulls: dict[str, Scenario], search: Search, stage: str) -> dict[str, Rate]:
    unbound = without_optional_futility(design)
    found = rates(unbound, nulls, search.trials, search.seed, search.runner, "calibration", stage)
    return {name: each.error for name, each in found.items()}


def _probe(design: Design, nulls: dict[str, Scenario], search: Search) -> _Found:
    """One run serves every shift, since it records how far each trial came past its bounds."""
    plan, reach = probing(design, search.seed), CURVE_REACH if search.traces else TOOTH_REACH
    shift, _, tops, sizes = probe_nulls(plan, nulls, search.trials, search.level, search.runner, reach)
    full = {name: tops[name] for name in nulls if sizes[name] == search.trials}

    def errors_at(at: float) -> dict[str, Rate]:
        return {name: Rate(int((top > at + 1e-9).sum()), search.trials) for name, top in full.items()}

    curves = {name: _curve(tops[name], sizes[name]) for name in nulls}
    return _Found(shift, errors_at, curves, max(_tooth(top, search.allowed) for top in full.values()))


def _tooth(top: NDArray[np.float64], allowed: int) -> float:
    near = top[allowed // 2 : math.ceil(TOOTH_REACH * allowed) + 1]
    return np.unique(near.round(7), return_counts=True)[1].max() / max(allowed, 1)


def _iterate(design: Design, nulls: dict[str, Scenario], search: Search) -> _Found:
    """Whole runs on the same patients, from where a probe of the design without its predictions points."""
    start = _probe(_without_predictions(design), nulls, search._replace(traces=False))
    shift, allowed = max(start.shift, -FURTHEST / 4), search.allowed
    tried: dict[float, dict[str, Rate]] = {}
    by_rules: dict[object, dict[str, Rate]] = {}  # bounds on counts move only in whole steps
    low, high = -math.inf, math.inf  # the strictest shift that fails, and the most lenient that holds
    for turn in range(4 * MOST_ROUNDS):
        moved = shifted(design, shift)
        if (rules := repr(moved.rules)) not in by_rules:
            by_rules[rules] = _errors(moved, nulls, search, f"Calibrating {design.name}, round {len(by_rules) + 1}")
        tried[shift] = by_rules[rules]
        most = max(rate.hits for rate in tried[shift].values())
        low, high = (shift, high) if most > allowed else (low, shift)
        settled = NEAR_ENOUGH * allowed <= most <= allowed or high - low < 0.01
        if settled or abs(shift) >= FURTHEST or (len(by_rules) >= MOST_ROUNDS and high < math.inf):
            break
        shift = _next_shift(shift, (most + 0.5) / ((1 + NEAR_ENOUGH) / 2 * allowed + 0.5), low, high, turn)
    curves = {name: [(at, tried[at][name]) for at in sorted(tried)] for name in nulls}
    return _Found(min(high, FURTHEST), tried.get, curves, start.tooth)


def _next_shift(shift: float, overshoot: float, low: float, high: float, turn: int) -> float:
    """The error falls about e-fold for each unit of log odds. Where that misleads, widen or halve."""
    step = math.log(overshoot)
    if math.isinf(high - low):
        return min(max(shift + step * 1.6**turn, -FURTHEST), FURTHEST)
    inside = low + (high - low) / 5 < shift + step < high - (high - low) / 5
    return shift + step if inside else (low + high) / 2


def _curve(top: NDArray[np.float64], trials: int) -> list[tuple[float, Rate]]:
    shifts = np.unique(top[np.linspace(len(top) // 20, len(top) - 1, 60).astype(int)])
    return [(float(shift), Rate(int((top > shift).sum()), trials)) for shift in shifts if np.isfinite(shift)]
