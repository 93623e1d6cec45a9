"""`calibrate`: search for each design's bounds, then confirm them on trials that the search never saw."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd

from trialdesign.errors import RunError
from trialdesign.plan.levels import bounds_by_analysis
from trialdesign.plan.rules import lead_condition, spends_alpha
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.rewriting import with_bounds
from trialdesign.study.planning.bounds import (
    Bounds,
    Search,
    find_bounds,
    path_depends_on_bounds,
    safe_level,
    search_trials,
)
from trialdesign.study.planning.rates import Rate, rates, require_claims
from trialdesign.study.running.jobs import Plan, without_optional_futility
from trialdesign.study.running.runner import Runner
from trialdesign.study.selection import Selection
from trialdesign.study.simulation import tabulate
from trialdesign.study.thresholds import fewest_trials, null_scenarios
from trialdesign.study.verdicts import interval

CONFIRMING_TRIALS = 100_000
MOST_CONFIRMATIONS = 6
EFFECTS = ("power", "sample_size")
CONFIRMATION_COLUMNS = ["design", "round", "scenario", "futility", "trials", "type_1_error", "mcse", "lower", "upper"]


@dataclass(frozen=True, repr=False)
class Calibration:
    source: Protocol
    protocol: Protocol  # the source with the calibrated bounds; its `text` is the file to keep
    searches: dict[str, Bounds]  # by design
    statuses: dict[str, str]  # by design: calibrated, slack, limited or unreachable
    asked_trials: int | None  # None for the default
    seed: int
    bounds: pd.DataFrame  # design, section, rule, analysis (both from 1), stated, calibrated
    confirmation: pd.DataFrame  # CONFIRMATION_COLUMNS; a design's last round is that of its calibrated bounds
    effects: pd.DataFrame  # design, bounds (stated or calibrated), scenario, metric, estimate, mcse

    @property
    def reached(self) -> bool:
        return "unreachable" not in self.statuses.values()

    def confirmed(self, design: str) -> pd.DataFrame:
        own = self.confirmation[self.confirmation.design == design]
        return own[own["round"] == own["round"].max()]

    def table(self) -> pd.DataFrame:
        """The bounds, the confirmed errors and the effects, one figure a row."""
        bounds = self.bounds.melt(["design", "section", "rule", "analysis"], var_name="bounds", value_name="estimate")
        metric = bounds.section + "[" + bounds.rule.astype(str) + "]_bound_" + bounds.analysis.astype(str)
        errors = pd.concat(map(self.confirmed, self.searches)).rename(columns={"type_1_error": "estimate"})
        error_names = errors.futility.map({"ignored": "type_1_error_nonbinding", "followed": "type_1_error"})
        parts = [
            bounds.assign(scenario="", metric=metric, mcse=0.0),
            errors.assign(bounds="calibrated", metric=error_names),
            self.effects,
        ]
        return pd.concat([part[self.effects.columns] for part in parts if len(part)], ignore_index=True)

    def __repr__(self) -> str:
        return f"<Calibration: {', '.join(f'{name} {status}' for name, status in self.statuses.items())}>"


def calibrate(protocol: Protocol, chosen: Selection, trials: int | None, runner: Runner) -> Calibration:
    """Every null scenario of the protocol counts. `chosen` holds the scenarios in which the effect is shown."""
    searches, confirmations, effects = {}, [], []
    statuses: dict[str, str] = {}
    for design in chosen.designs.values():
        require_claims(design, "no bound to calibrate")
    for name, design in chosen.designs.items():
        found, rows = _confirmed(design, protocol, trials, chosen.seed, runner)
        own = _effects(design, found.design, chosen, runner)
        crossed = any(row[5] for row in rows if row[1] == rows[-1][1]) or _has_power(found, protocol, chosen, runner)
        searches[name], statuses[name] = found, found.status if crossed or found.status == "slack" else "unreachable"
        confirmations += rows
        effects += own
    usable = {name: found.design for name, found in searches.items() if statuses[name] != "unreachable"}
    bounds = [row for name, found in searches.items() for row in bound_rows(chosen.designs[name], found.design)]
    return Calibration(
        source=protocol,
        protocol=with_bounds(protocol, usable),
        searches=searches,
        statuses=statuses,
        asked_trials=trials,
        seed=chosen.seed,
        bounds=pd.DataFrame(bounds, columns=BOUND_COLUMNS),
        confirmation=pd.DataFrame(confirmations, columns=CONFIRMATION_COLUMNS),
        effects=pd.DataFrame(effects, columns=["design", "bounds", "scenario", "metric", "estimate", "mcse"]),
    )


BOUND_COLUMNS = ["design", "section", "rule", "analysis", "stated", "calibrated"]


def bound_rows(stated: Design, calibrated: Design) -> Iterator[tuple[Any, ...]]:
    for section in ("efficacy", "harm"):
        for number, (old, new) in enumerate(
            zip(getattr(stated, section), getattr(calibrated, section), strict=True), 1
        ):
            if spends_alpha(stated, section, old):
                lead = lead_condition(old)
                before = bounds_by_analysis(old.conditions[lead], old, stated)
                after = bounds_by_analysis(new.conditions[lead], new, calibrated)
                for analysis, pair in enumerate(zip(before, after, strict=True), 1):
                    if pd.notna(pair[0]):
                        yield stated.name, section, number, analysis, *pair


def _search_trials(design: Design, protocol: Protocol, trials: int | None, runner: Runner) -> int:
    if trials:
        return max(trials, fewest_trials(design.trial.alpha))
    repeated = path_depends_on_bounds(design, null_scenarios(design, protocol.scenarios))
    return max(search_trials(design, protocol.scenarios, runner), CONFIRMING_TRIALS // (4 if repeated else 1))


def _confirmed(
    design: Design, protocol: Protocol, trials: int | None, seed: int, runner: Runner
) -> tuple[Bounds, list[tuple[Any, ...]]]:
    """A contradiction only ever tightens the bounds, so the search's confidence in them stands."""
    alpha, rows = design.trial.alpha, []
    searched = _search_trials(design, protocol, trials, runner)
    level = safe_level(searched, alpha)
    for turn in range(1, MOST_CONFIRMATIONS + 1):
        found = find_bounds(design, protocol.scenarios, Search(searched, level, seed, runner, traces=True))
        errors = _confirmation(found, protocol, trials, turn, seed, runner)
        rows += [
            (design.name, turn, *place, rate.trials, rate.estimate, rate.mcse, *interval(*rate))
            for place, rate in errors.items()
        ]
        against = [rate for rate in errors.values() if _contradicts(rate, alpha, len(errors))]
        if not against:
            return found, rows
        worst = max(against, key=lambda rate: rate.estimate)
        level = min(level, found.error.estimate) * alpha / (worst.estimate + worst.mcse)
    raise RunError(
        f'The type I error of "{design.name}" stayed above alpha on fresh trials after {MOST_CONFIRMATIONS - 1} '
        f"tightenings of its bounds (last: {worst.estimate:.2%}), so no bound can be vouched for."
    )


def _confirmation(
    found: Bounds, protocol: Protocol, trials: int | None, turn: int, seed: int, runner: Runner
) -> dict[tuple[str, str], Rate]:
    """By (scenario, futility). Following futility seldom raises the error, so that gets a lighter check.

    By default, so does a null whose error the search found to be far below the worst.
    """
    design, full = found.design, trials or CONFIRMING_TRIALS
    unbound, nulls = without_optional_futility(design), null_scenarios(design, protocol.scenarios)
    light, stream, stage = max(full // 10, min(full, 10_000)), f"confirmation {turn}", f"Confirming {design.name}"

    def run(version: Design, names: Iterable[str], count: int) -> dict[str, Rate]:
        seen = rates(version, {name: nulls[name] for name in names}, count, seed, runner, stream, stage)
        return {name: each.error for name, each in seen.items()}

    spared = run(unbound, () if trials else found.spared, light)
    spared = {name: rate for name, rate in spared.items() if interval(*rate)[1] < design.trial.alpha}
    errors = spared | run(unbound, [name for name in nulls if name not in spared], full)
    if unbound.futility == design.futility:
        return {(name, "followed"): errors[name] for name in nulls}
    followed = {(name, "followed"): rate for name, rate in run(design, nulls, light).items()}
    return {(name, "ignored"): errors[name] for name in nulls} | followed


def _contradicts(rate: Rate, alpha: float, checks: int) -> bool:
    """A full confirmation must come in under alpha. A short one often would not, by chance alone."""
    return (rate.estimate if rate.trials >= CONFIRMING_TRIALS else interval(*rate, checks)[0]) > alpha


def _has_power(found: Bounds, protocol: Protocol, chosen: Selection, runner: Runner) -> bool:
    design = without_optional_futility(found.design)
    trials, stage = fewest_trials(design.trial.alpha), "Looking for a trial that crosses the bound"
    seen = rates(design, protocol.scenarios, trials, chosen.seed, runner, "report", stage)
    return any(each.power.hits for each in seen.values())


def _effects(stated: Design, calibrated: Design, chosen: Selection, runner: Runner) -> list[tuple[Any, ...]]:
    """What the change of bounds costs or gains, on the patients that `simulate` meets."""
    nulls = null_scenarios(stated, chosen.scenarios)
    others = {name: scenario for name, scenario in chosen.scenarios.items() if name not in nulls}
    rows = []
    for label, design in (("stated", stated), ("calibrated", calibrated)):
        metrics = tabulate([Plan(design, chosen.seed, estimates=False)], others, chosen.trials, runner)["metrics"]
        shown = metrics[(metrics.arm == "") & metrics.metric.isin([*EFFECTS, "type_1_error"])]
        rows += [(stated.name, label, *row) for row in shown[["scenario", "metric", "estimate", "mcse"]].to_numpy()]
    return rows
