"""The most lenient shift of any design's bounds that keeps its errors under a level in every null scenario."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from trialdesign.errors import RequestError
from trialdesign.protocol.bounds import PREDICTIVE
from trialdesign.protocol.checks.thresholds import check_overlap
from trialdesign.protocol.claims import experimental_cells
from trialdesign.protocol.design import Design
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.truth import reference_cell, true_values
from trialdesign.study.jobs import Plan, without_optional_futility
from trialdesign.study.judge import harmful
from trialdesign.study.planning.rates import Rate, rates
from trialdesign.study.runner import Runner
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
Status = Literal["calibrated", "slack", "limited"]

CURVE_REACH = 3  # the error is traced up to this many times the level
MOST_ROUNDS = 14
NEAR_ENOUGH = 0.98  # of the level


@dataclass(frozen=True)
class Bounds:
    design: Design  # with the bounds found
    shift: float
    status: Status
    level: float  # the share of the search's trials that was allowed to err
    error: Rate  # in the worst null scenario, on the search's own trials
    worst_scenario: str
    curves: dict[str, list[tuple[float, Rate]]] = field(repr=False)  # by null scenario: the error at some shifts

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


def find_bounds(
    design: Design, scenarios: dict[str, Scenario], trials: int, level: float, seed: int, runner: Runner
) -> Bounds:
    search = _Search(design, null_scenarios(design, scenarios), trials, level, seed, runner)
    shift, errors, curves = search.iterate() if path_depends_on_bounds(design, search.nulls) else search.probe(design)
    status: Status = "calibrated"
    shift = min(shift, FURTHEST)
    if shift <= -FURTHEST:
        status, shift, found = "slack", 0.0, design
    else:
        if (clear := _clear_of_other_rules(design, shift)) > shift:
            status, shift = "limited", clear
        found = shifted(design, shift)
    errors = errors if status == "calibrated" else search.errors(found, f"Calibrating {design.name}")
    worst = max(errors, key=lambda name: errors[name].estimate)
    return Bounds(found, shift, status, level, errors[worst], worst, curves)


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


Found = tuple[float, dict[str, Rate], dict[str, list[tuple[float, Rate]]]]  # shift, errors there, curves


@dataclass(frozen=True)
class _Search:
    design: Design
    nulls: dict[str, Scenario]
    trials: int
    level: float
    seed: int
    runner: Runner

    @property
    def allowed(self) -> int:
        return math.floor(self.level * self.trials + 1e-9)

    def errors(self, design: Design, stage: str) -> dict[str, Rate]:
        unbound = without_optional_futility(design)
        found = rates(unbound, self.nulls, self.trials, self.seed, self.runner, "calibration", stage)
        return {name: each.error for name, each in found.items()}

    def probe(self, design: Design) -> Found:
        shift, _, tops, sizes = probe_nulls(
            probing(design, self.seed), self.nulls, self.trials, self.level, self.runner, CURVE_REACH
        )
        full = [name for name in self.nulls if sizes[name] == self.trials]
        errors = {name: Rate(int((tops[name] > shift + 1e-9).sum()), self.trials) for name in full}
        return shift, errors, {name: _curve(tops[name], sizes[name]) for name in self.nulls}

    def iterate(self) -> Found:
        """Whole runs on the same patients, from where a probe of the design without its predictions points."""
        shift = max(self.probe(_without_predictions(self.design))[0], -FURTHEST / 4)
        tried: dict[float, dict[str, Rate]] = {}
        by_rules: dict[object, dict[str, Rate]] = {}  # bounds on counts move only in whole steps
        low, high = -math.inf, math.inf  # the strictest shift that fails, and the most lenient that holds
        for turn in range(4 * MOST_ROUNDS):
            design = shifted(self.design, shift)
            if (rules := repr(design.rules)) not in by_rules:
                by_rules[rules] = self.errors(design, f"Calibrating {design.name}, round {len(by_rules) + 1}")
            tried[shift] = by_rules[rules]
            most = max(rate.hits for rate in tried[shift].values())
            low, high = (shift, high) if most > self.allowed else (low, shift)
            settled = NEAR_ENOUGH * self.allowed <= most <= self.allowed or high - low < 0.01
            if settled or abs(shift) >= FURTHEST or (len(by_rules) >= MOST_ROUNDS and high < math.inf):
                break
            shift = self._next_shift(shift, most, low, high, turn)
        shift = min(high, FURTHEST)
        return shift, tried[shift], {name: [(at, tried[at][name]) for at in sorted(tried)] for name in self.nulls}

    def _next_shift(self, shift: float, errors: int, low: float, high: float, turn: int) -> float:
        """The error falls about e-fold for each unit of log odds. Where that misleads, widen or halve."""
        step = math.log((errors + 0.5) / ((1 + NEAR_ENOUGH) / 2 * self.allowed + 0.5))
        if math.isinf(high - low):
            return min(max(shift + step * 1.6**turn, -FURTHEST), FURTHEST)
        inside = low + (high - low) / 5 < shift + step < high - (high - low) / 5
        return shift + step if inside else (low + high) / 2


def _curve(top: NDArray[np.float64], trials: int) -> list[tuple[float, Rate]]:
    shifts = np.unique(top[np.linspace(len(top) // 20, len(top) - 1, 60).astype(int)])
    return [(float(shift), Rate(int((top > shift).sum()), trials)) for shift in shifts if np.isfinite(shift)]
