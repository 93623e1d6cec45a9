"""`stress`: type I error across the scenarios of `stressors`, with the worst of them run again."""

from dataclasses import dataclass

import pandas as pd

from trialdesign.errors import RequestError
from trialdesign.protocol import ProtocolError
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.extending import including, with_scenarios
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.truth import true_values
from trialdesign.protocol.words.text import number
from trialdesign.study.planning import tilt
from trialdesign.study.planning.error_map import SCREENING, ErrorMap, status_of
from trialdesign.study.planning.rates import require_claims
from trialdesign.study.planning.shifting import evenly_spaced, ignores_origin, is_interior, quantity_of
from trialdesign.study.planning.stressors import Case, Stressors
from trialdesign.study.running.jobs import Plan, without_optional_futility
from trialdesign.study.running.runner import Runner
from trialdesign.study.scoring.precision import upper_limit
from trialdesign.study.selection import Selection
from trialdesign.study.thresholds import CONFIDENCE, find_threshold, shifted

GRID_MICROSECONDS = 25e6
FEWEST_POINTS, MOST_POINTS, MOST_ASKED = 21, 81, 500


@dataclass(frozen=True, repr=False)
class Stress:
    source: Protocol
    protocol: Protocol  # the source, with the worst null scenario of each family added
    design: Design
    base: str  # the scenario that the others are built from
    scenarios: dict[str, Scenario]
    status: str  # holds, exceeds or needs more trials
    span: tuple[float, float] | None  # of the control value, and the number of `points` in it, if they were asked for
    points: int | None
    trials: int  # in each scenario that matters
    asked_trials: int | None  # None for the default, under which the others get fewer
    seed: int
    # `error_map.COLUMNS`. `run` is "map", or "rerun" for the worst few on fresh streams, as the worst is biased high.
    errors: pd.DataFrame
    tiles: pd.DataFrame  # scenario, control_value, low, high, bound: the tilt bound on each stretch of the range
    no_bound: str | None  # why `tiles` is empty
    skipped: tuple[str, ...]  # labels of the scenarios that this protocol makes impossible

    @property
    def worst(self) -> pd.Series:
        """By its lower limit, so that a shorter run does not come top by chance."""
        reruns = self.errors[self.errors.run == "rerun"]
        return reruns.loc[reruns.lower.idxmax()]

    def table(self) -> pd.DataFrame:
        names = {"low": "bound_from", "high": "bound_to", "bound": "tilt_bound"}
        tiles = self.tiles.drop(columns="control_value").rename(columns=names).assign(run="map")
        return self.errors.merge(tiles, how="left", on=["scenario", "run"])

    def __repr__(self) -> str:
        return f"<Stress: {len(self.scenarios)} scenarios; worst {self.worst.type_1_error:.2%}, {self.status}>"


def stress(
    protocol: Protocol,
    chosen: Selection,
    span: tuple[float, float] | None,
    points: int | None,
    trials: int | None,
    runner: Runner,
) -> Stress:
    """`chosen` holds one design, and the one scenario to build on."""
    ((name, design),), ((base, source),) = chosen.designs.items(), chosen.scenarios.items()
    require_claims(design, "no type I error")
    stressors = Stressors(design, source)
    no_bound = tilt.obstacle(design, stressors.base)
    ladder = _ladder(
        stressors, span, _affordable_points(design, chosen, no_bound, runner) if points is None else points
    )
    quantity = quantity_of(design)
    built = [
        Case("control", f"{quantity} {number(value)}", stressors.at_control(value), value) for value in ladder[1::2]
    ]
    cases, extended, skipped = _valid(protocol, [*built, *stressors.cases()])
    cases |= {key: Case("protocol", each.label or key, each) for key, each in protocol.scenarios.items()}
    design = extended.designs[name]  # slower accrual can lengthen a repeating schedule of looks
    if design.automatic:
        design = shifted(design, find_threshold(design, protocol.scenarios, chosen.seed, runner).shift)
    scenarios = {key: extended.scenarios[key] for key in cases}
    cases = {key: case._replace(scenario=scenarios[key]) for key, case in cases.items()}
    errors = ErrorMap(design, cases, chosen, runner).run(screens=trials is None)
    tiles = pd.DataFrame(columns=["scenario", "control_value", "low", "high", "bound"])
    if not no_bound and not (tiles := _tiles(stressors, ladder, errors, tiles.columns)).size:
        no_bound = "the planned value is at the end of its range"
    return Stress(
        source=protocol,
        protocol=_with_worst(protocol, errors, scenarios),
        design=design,
        base=base,
        scenarios={key: scenarios[key] for key in errors.scenario},
        status=status_of(errors, design.trial.alpha),
        span=span,
        points=points,
        trials=chosen.trials,
        asked_trials=trials,
        seed=chosen.seed,
        errors=errors,
        tiles=tiles,
        no_bound=no_bound,
        skipped=skipped,
    )


def _affordable_points(design: Design, chosen: Selection, no_bound: str | None, runner: Runner) -> int:
    plan = Plan(without_optional_futility(design), chosen.seed, estimates=False)
    runner.prepare([plan])
    affordable = int(GRID_MICROSECONDS / (plan.microseconds * max(chosen.trials, 10_000)))
    return FEWEST_POINTS if no_bound else min(max(affordable, FEWEST_POINTS), MOST_POINTS)


def _ladder(stressors: Stressors, span: tuple[float, float] | None, points: int) -> list[float]:
    """The edges of the tiles, with the simulated point of each between them."""
    design = stressors.design
    if not 2 <= points <= MOST_ASKED:
        raise RequestError(f"points = {points}: must be from 2 to {MOST_ASKED}")
    if span and not (span[0] < span[1] and all(stressors.at_control(end) for end in span)):
        raise RequestError(
            f"range = {span[0]:g} to {span[1]:g}: must rise, and both ends must be values of the "
            f"{quantity_of(design).lower()} at which every arm can be null."
        )
    if not is_interior(design, stressors.centre):
        return []
    low, high = span or (_furthest(stressors, end) for end in stressors.default_range())
    return evenly_spaced(design, low, high, 2 * points + 1) if low < high else []


def _furthest(stressors: Stressors, end: float) -> float:
    """A margin can put the null out of range before the control is."""
    for step in range(20):
        value = end + (stressors.centre - end) * step / 20
        if stressors.at_control(value):
            return value
    return stressors.centre


def _valid(protocol: Protocol, cases: list[Case]) -> tuple[dict[str, Case], Protocol, tuple[str, ...]]:
    """Each scenario is held to the same checks as one in the file."""
    named: dict[str, Case] = {}
    for case in cases:
        name = case.name
        while name in protocol.scenarios or name in named:
            name += "_added"
        named[name] = case
    possible = {name: _labelled(case.scenario, case.label) for name, case in named.items() if case.scenario}
    try:
        extended = including(protocol, possible)
    except ProtocolError:
        possible = {name: each for name, each in possible.items() if _fits(protocol, name, each)}
        extended = including(protocol, possible)
    skipped = tuple(case.label for name, case in named.items() if name not in possible)
    return {name: named[name] for name in possible}, extended, skipped


def _labelled(scenario: Scenario, label: str) -> Scenario:
    return scenario.model_copy(update={"label": label})


def _fits(protocol: Protocol, name: str, scenario: Scenario) -> bool:
    try:
        including(protocol, {name: scenario})
    except ProtocolError:
        return False
    return True


def _tiles(stressors: Stressors, ladder: list[float], errors: pd.DataFrame, columns: pd.Index) -> pd.DataFrame:
    """The highest of the bounds is itself one at this confidence: only the tile of the true worst case must hold.

    That tile may have been run in full or cut short, so the chance of a miss is shared between the two.
    """
    design, rows, mapped = stressors.design, [], errors[errors.run == "map"]
    for row in mapped[mapped.family == "control"].itertuples():
        place = ladder.index(row.control_value)
        low, centre, high = (stressors.at_control(value) for value in ladder[place - 1 : place + 2])
        assert low and centre and high  # the null's range is an interval, and both of its ends were checked
        confidence = CONFIDENCE + SCREENING if row.trials == mapped.trials.max() else 1 - SCREENING
        bound = upper_limit(round(row.type_1_error * row.trials), row.trials, confidence)
        if not ignores_origin(design):
            edges = [true_values(design, each) for each in (low, high)]
            bound = tilt.tilt_bound(design, centre, bound, true_values(design, centre), edges)
        rows.append((row.scenario, row.control_value, ladder[place - 1], ladder[place + 1], bound))
    return pd.DataFrame(rows, columns=columns)


def _with_worst(protocol: Protocol, errors: pd.DataFrame, scenarios: dict[str, Scenario]) -> Protocol:
    own = errors[(errors.run == "map") & errors.is_null & ~errors.family.isin(["protocol", "planned"])]
    worst = own.sort_values("type_1_error", ascending=False, kind="stable").drop_duplicates("family").sort_index()
    return with_scenarios(protocol, {name: scenarios[name] for name in worst.scenario})
