"""`sweep`: the protocol simulated at every point of a grid of settings."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import pandas as pd

from trialdesign.errors import RequestError
from trialdesign.protocol import ProtocolError
from trialdesign.protocol.claims import claiming_rules
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.editing import as_toml, edited, written
from trialdesign.protocol.problems import Key
from trialdesign.protocol.rewriting import without_idle_keys
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.settings import read_key
from trialdesign.study.planning.bounds import Search, find_bounds, null_trials_for, safe_level
from trialdesign.study.planning.variants import signature, written_designs
from trialdesign.study.running.jobs import Plan
from trialdesign.study.running.runner import Runner
from trialdesign.study.selection import Selection, select
from trialdesign.study.simulation import tabulate
from trialdesign.study.thresholds import find_threshold, null_scenarios, shifted
from trialdesign.study.verdicts import verdicts

MOST_POINTS = 1_000


@dataclass(frozen=True, repr=False)
class Sweep:
    source: Protocol
    grid: dict[str, tuple[Any, ...]]  # the keys that vary, each with its values as the tables show them
    settings: tuple[str, ...]  # every key of the grid, as `--set` takes them
    left_out: tuple[str, ...]  # keys, at the points where they have no effect
    calibrated: bool
    selection: Selection  # at the first point
    metrics: pd.DataFrame  # a column for each key, then those of `Results.metrics`
    verdicts: pd.DataFrame  # a column for each key, then those of `Results.verdicts`

    def table(self) -> pd.DataFrame:
        return self.metrics

    def __repr__(self) -> str:
        return f"<Sweep: {' × '.join(f'{len(values)} of {key}' for key, values in self.grid.items())}>"


def shown(value: Any) -> Any:
    """As one cell of a table."""
    if value is None:
        return "(removed)"
    return as_toml(value) if isinstance(value, bool | list | tuple | dict) else value


class Point(NamedTuple):
    values: dict[str, Any]
    protocol: Protocol
    idle: list[Key]  # left out here, as a burn-in is under fixed allocation


def points_of(protocol: Protocol, grid: Mapping[str, Sequence[Any]]) -> list[Point]:
    """Every point is checked before any is run."""
    for key, values in grid.items():
        if not values or len(set(map(shown, values))) < len(values):
            raise RequestError(f"{key} needs one or more values, each given once.")
    if not 2 <= (count := math.prod(map(len, grid.values()))) <= MOST_POINTS:
        raise RequestError(
            f"A sweep has from 2 to {MOST_POINTS:,} points, not {count:,}. "
            "Give several values for a key, as in --set trial.max_patients=200,300,400."
        )
    points = []
    for values in product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        try:
            text = edited(protocol.text, [(read_key(key), value) for key, value in point.items()])
            points.append(Point(point, *without_idle_keys(text, protocol.path)))
        except (ProtocolError, RequestError) as error:
            where = ", ".join(f"{key} = {shown(value)}" for key, value in point.items())
            raise RequestError(f"At {where}: {error}") from None
    for key in grid:
        _require_use(read_key(key), points)
    return points


def _require_use(key: Key, points: list[Point]) -> None:
    """A key of the grid must count at some point, and all that stands in its value must count wherever it does."""
    everywhere = set.intersection(*(set(point.idle) for point in points))
    for idle in (idle for point in points for idle in point.idle):
        if idle[: len(key)] == key != idle or (idle in everywhere and key[: len(idle)] == idle):
            raise RequestError(f"{written(idle)} has no effect under the other keys of the protocol and the sweep.")


def sweep(
    protocol: Protocol,
    grid: Mapping[str, Sequence[Any]],
    designs: Iterable[str] | None,
    scenarios: Iterable[str] | None,
    trials: int | None,
    seed: int | None,
    calibrate: bool,
    runner: Runner,
) -> Sweep:
    points = points_of(protocol, grid)
    varying = {key: tuple(map(shown, values)) for key, values in grid.items() if len(values) > 1}
    chosen = [select(each, designs or written_designs(each), scenarios, trials, seed) for _, each, _ in points]
    _require_effect(varying, points, chosen, calibrate)
    runs = _Runs(runner, calibrate)
    metrics, judged = [], []
    for (point, version, _), selection in zip(points, chosen, strict=True):
        place = {key: shown(point[key]) for key in varying}
        table = pd.concat([runs.metrics(each, version, selection) for each in selection.designs.values()])
        metrics.append(table.assign(**place)[[*place, *table.columns]])
        verdict = verdicts(table.reset_index(drop=True), selection.designs, selection.scenarios, selection.trials)
        judged.append(verdict.assign(**place)[[*place, *verdict.columns]])
    all_verdicts = pd.concat([each for each in judged if len(each)] or judged[:1], ignore_index=True)
    settings = tuple(f"{key}={','.join('' if each is None else as_toml(each) for each in grid[key])}" for key in grid)
    left_out = tuple(dict.fromkeys(written(key) for point in points for key in point.idle))
    return Sweep(
        protocol, varying, settings, left_out, calibrate, chosen[0], pd.concat(metrics, ignore_index=True), all_verdicts
    )


def _require_effect(
    varying: dict[str, tuple[Any, ...]],
    points: list[Point],
    chosen: list[Selection],
    calibrate: bool,
) -> None:
    inputs = []
    for (_, version, _), each in zip(points, chosen, strict=True):
        recalibrated = [design for design in each.designs.values() if calibrate or design.automatic]
        nulls = [null_scenarios(design, version.scenarios) for design in recalibrated]
        inputs.append(repr(([*map(signature, each.designs.values())], each.scenarios, nulls, each.trials, each.seed)))
    for key in varying:
        others = [repr([value for name, value in point.items() if name != key]) for point, _, _ in points]
        if len(set(zip(others, inputs, strict=True))) == len(set(others)):
            raise RequestError(f"{key} changes nothing in the designs, scenarios, trials and seed chosen for this run.")


class _Runs:
    """A sweep of one truth, or of one design's key, leaves most runs the same from point to point."""

    def __init__(self, runner: Runner, calibrate: bool) -> None:
        self.runner, self.calibrate = runner, calibrate
        self.bounds: dict[str, Design] = {}
        self.tables: dict[str, pd.DataFrame] = {}

    def metrics(self, design: Design, protocol: Protocol, chosen: Selection) -> pd.DataFrame:
        nulls = null_scenarios(design, protocol.scenarios)
        if (key := repr((design, nulls, chosen.seed))) not in self.bounds:
            self.bounds[key] = self._with_bounds(design, nulls, chosen)
        plan = Plan(self.bounds[key], chosen.seed)
        keys = {
            name: repr((plan.design, name, each, chosen.trials, chosen.seed)) for name, each in chosen.scenarios.items()
        }
        new = {name: each for name, each in chosen.scenarios.items() if keys[name] not in self.tables}
        table = tabulate([plan], new, chosen.trials, self.runner)["metrics"]
        self.tables |= {keys[name]: table[table.scenario == name] for name in new}
        return pd.concat([self.tables[key] for key in keys.values()])

    def _with_bounds(self, design: Design, nulls: dict[str, Scenario], chosen: Selection) -> Design:
        if self.calibrate and claiming_rules(design):
            alpha, trials = design.trial.alpha, null_trials_for(design, nulls, chosen.trials, self.runner)
            return find_bounds(
                design, nulls, Search(trials, safe_level(trials, alpha), chosen.seed, self.runner)
            ).design
        if design.automatic and nulls:
            return shifted(design, find_threshold(design, nulls, chosen.seed, self.runner).shift)
        return design
