"""`size`: the smallest trial that reaches a power, with its looks scaled and its bounds calibrated at each size."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd
from scipy import special

from trialdesign.errors import RequestError
from trialdesign.protocol import ProtocolError, block_counts
from trialdesign.protocol.base import MAX_PATIENTS
from trialdesign.protocol.design import Design, Protocol, Trial
from trialdesign.protocol.resizing import resized
from trialdesign.protocol.rewriting import with_bounds
from trialdesign.protocol.scenario import Scenario
from trialdesign.study.jobs import Plan
from trialdesign.study.planning.bounds import Bounds, find_bounds, null_trials_for, safe_level, search_trials
from trialdesign.study.planning.calibration import BOUND_COLUMNS, bound_rows
from trialdesign.study.planning.rates import Rate, Z, rates, require_claims
from trialdesign.study.runner import Runner
from trialdesign.study.selection import Selection
from trialdesign.study.simulation import tabulate
from trialdesign.study.thresholds import fewest_trials, null_scenarios

ROUGH_SHARE = 10  # the first pass has this many times fewer trials
RESOLUTION = 0.005  # of the size: finer steps would be lost in Monte Carlo error
JAGGED = 0.93  # bounds that can spend no more of the level than this show the teeth of a discrete outcome
LONGEST_WALK, TEETH_BEYOND = 40, 6
CURVE_SHARES = (0.5, 0.75, 1.3)  # further sizes to plot, against the answer
COLUMNS = ["max_patients", "pass", "scenario", "power", "mcse", "type_1_error", "trials"]


class Point(NamedTuple):
    bounds: Bounds
    powers: dict[str, Rate]

    @property
    def power(self) -> Rate:
        return min(self.powers.values())

    @property
    def unspent(self) -> float:
        """On the probit scale: the error that bounds on a discrete outcome had to leave unused."""
        bounds = self.bounds
        spent = max(bounds.error.estimate, bounds.level / 10)
        return float(special.ndtri(bounds.level) - special.ndtri(spent)) if bounds.status == "calibrated" else 0.0

    @property
    def smooth(self) -> float:
        """The probit of the power, had all of the error been spent: it rises with the size, without teeth."""
        return self.power.probit + self.unspent


@dataclass(frozen=True)
class PowerCurve:
    """Power by size. Every size meets the same patients, so that neighbouring sizes differ by little noise."""

    design_at: Callable[[int], Design | None]  # None where the design cannot be scaled to that size
    scenarios: dict[str, Scenario]  # all of the protocol's
    targets: dict[str, Scenario]
    null_trials: int
    level: float
    trials: int
    seed: int
    runner: Runner
    points: dict[int, Point | None] = field(default_factory=dict)

    def at(self, size: int) -> Point | None:
        if size not in self.points:
            design = self.design_at(size)
            self.points[size] = self._measure(design) if design else None
        return self.points[size]

    def _measure(self, design: Design) -> Point:
        named = design.model_copy(update={"name": f"{design.name} at {design.trial.max_patients:,} patients"})
        bounds = find_bounds(named, self.scenarios, self.null_trials, self.level, self.seed, self.runner)
        stage = f"Power of {named.name}"
        found = rates(bounds.design, self.targets, self.trials, self.seed, self.runner, "report", stage)
        return Point(bounds, {name: each.power for name, each in found.items()})


def size_for(probit: float, size: float, reached: float, alpha: float) -> float:
    """The size at which a power with this probit is expected, the effect's z growing as the root of the size."""
    critical = -float(special.ndtri(alpha))
    return size * min(max((probit + critical) / max(reached + critical, 1e-3), 0.5), 2.0) ** 2


@dataclass(frozen=True, repr=False)
class Sizing:
    source: Protocol
    protocol: Protocol | None  # at the size found, with its bounds; None if no size reaches the power
    design: str
    scenarios: tuple[str, ...]  # in each of which the power is to be reached
    target: float
    max_patients: int | None
    interval: tuple[int, int] | None  # 95%, for Monte Carlo error in bounds and power, and the margin of calibration
    step: int  # between the sizes tried
    falls_short: tuple[int, ...]  # larger sizes that were tried and miss the power
    is_smallest_valid: bool  # the design could not be scaled any smaller
    limit: int
    asked_trials: int | None  # None for the default
    seed: int
    bounds: pd.DataFrame  # as in `Calibration`
    curve: pd.DataFrame  # COLUMNS; `pass` is rough or fine
    metrics: pd.DataFrame  # at the size found, in every scenario, as in `Results.metrics`

    def table(self) -> pd.DataFrame:
        return self.curve.assign(chosen=(self.curve.max_patients == self.max_patients) & (self.curve["pass"] == "fine"))

    def __repr__(self) -> str:
        return f"<Sizing: {self.max_patients or 'no number of'} patients for power {self.target:g}>"


def block_of(design: Design) -> int:
    in_blocks = design.allocation.rule == "fixed" and design.allocation.method == "blocks"
    return sum(block_counts(design).values()) if in_blocks else 1


def scaled_designs(protocol: Protocol, name: str) -> Callable[[int], Design | None]:
    def design_at(size: int) -> Design | None:
        try:
            return resized(protocol, name, size).designs[name]
        except ProtocolError:
            return None

    return design_at


def size(
    protocol: Protocol, chosen: Selection, power: float, trials: int | None, limit: int | None, runner: Runner
) -> Sizing:
    """`chosen` holds one design, and the scenarios in which it must reach the power."""
    ((name, design),) = chosen.designs.items()
    block = block_of(design)
    limit = limit or min(max(20 * design.trial.max_patients, 5_000), MAX_PATIENTS)
    _check(design, chosen, power, limit, block)
    rough, fine = _curves(protocol, design, chosen, trials, runner)
    goal, alpha = float(special.ndtri(power)), design.trial.alpha / design.trial.sides
    guess = _approach(rough, goal, alpha, design.trial.max_patients, block, limit)
    step = block * max(round(RESOLUTION * guess / block), 1)
    step = step if guess < limit - block else block
    answer = _smallest(fine, power, _approach(fine, goal, alpha, guess, step, limit, 3), step, limit)
    point = fine.at(answer) if answer else None
    if not any(fine.points.values()) and not any(rough.points.values()):
        raise RequestError(
            f"The protocol cannot be scaled to {limit:,} patients or fewer and stay valid; raise --limit."
        )
    written, interval, metrics, bounds = None, None, pd.DataFrame(), []
    if answer and point:
        for share in CURVE_SHARES:
            rough.at(min(max(round(share * answer / block), 1), limit // block) * block)
        calibrated = point.bounds.design.model_copy(update={"name": name})
        scaled = resized(protocol, name, answer)
        written, bounds = with_bounds(scaled, {name: calibrated}), list(bound_rows(scaled.designs[name], calibrated))
        interval = _interval(answer, point, rough, design.trial, block)
        plan, shown = Plan(calibrated, chosen.seed, estimates=False), min(fine.trials, protocol.simulation.trials)
        metrics = tabulate([plan], protocol.scenarios, shown, runner)["metrics"]
    short = [size for size, each in fine.points.items() if each and each.power.estimate < power]
    return Sizing(
        source=protocol,
        protocol=written,
        design=name,
        scenarios=tuple(chosen.scenarios),
        target=power,
        max_patients=answer,
        interval=interval,
        step=step,
        falls_short=tuple(sorted(size for size in short if answer and size > answer)),
        is_smallest_valid=bool(answer) and all(size > (answer or 0) for size in short),
        limit=limit,
        asked_trials=trials,
        bounds=pd.DataFrame(bounds, columns=BOUND_COLUMNS),
        seed=chosen.seed,
        curve=_table(rough, fine),
        metrics=metrics,
    )


def _check(design: Design, chosen: Selection, power: float, limit: int, block: int) -> None:
    require_claims(design, "no power")
    if not design.trial.alpha < power < 1:
        hint = f"; write {power / 100:g} for {power:g}%" if 1 < power < 100 else ""
        raise RequestError(f"power = {power:g}: must lie between alpha ({design.trial.alpha:g}) and 1{hint}")
    if not block <= limit <= MAX_PATIENTS:
        raise RequestError(f"limit = {limit}: must be from {block} to {MAX_PATIENTS:,} patients")
    for name in null_scenarios(design, chosen.scenarios):
        raise RequestError(f'"{name}" is a null scenario, where there is no power. Size needs one with a real effect.')


def _curves(
    protocol: Protocol, design: Design, chosen: Selection, trials: int | None, runner: Runner
) -> tuple[PowerCurve, PowerCurve]:
    """A rough curve and a fine one. They share a level, so that they differ by noise alone."""
    fewest = fewest_trials(design.trial.alpha)
    if trials:
        null_trials = max(2 * trials, null_trials_for(design, protocol.scenarios, trials, runner))
    else:
        null_trials = search_trials(design, protocol.scenarios, runner)
    trials, level = trials or null_trials // 2, safe_level(null_trials, design.trial.alpha)
    design_at = scaled_designs(protocol, design.name)
    efforts = (max(null_trials // ROUGH_SHARE, fewest // 2), min(max(trials // ROUGH_SHARE, 2_000), trials))
    rough, fine = (
        PowerCurve(design_at, protocol.scenarios, chosen.scenarios, nulls, level, others, chosen.seed, runner)
        for nulls, others in (efforts, (null_trials, trials))
    )
    return rough, fine


def _approach(curve: PowerCurve, goal: float, alpha: float, start: int, step: int, limit: int, turns: int = 14) -> int:
    """Near where the smooth power crosses the goal: extrapolate, but stay between sizes on either side of it."""
    low, high = 0, limit // step + 1  # in steps
    place = min(max(round(start / step), 1), high - 1)
    for _ in range(turns):
        point = curve.at(place * step)
        too_large = point.smooth >= goal if point else place * step > start and curve.design_at(start) is not None
        low, high = (low, place) if too_large else (place, high)
        aim = size_for(goal, place, point.smooth, alpha) if point else (low + min(high, 3 * low)) / 2
        if high - low <= 1 or (point and abs(aim - place) <= max(0.5, RESOLUTION * place)):
            break
        place = min(max(round(aim), low + 1), high - 1) if low <= aim <= high or not low else (low + high + 1) // 2
        place = high - 1 if aim > high > limit // step else place
    return place * step


def _smallest(curve: PowerCurve, power: float, start: int, step: int, limit: int) -> int | None:
    """Bracket and halve; then, where the curve has teeth, try each size that an earlier tooth could reach from."""

    def reaches(place: int) -> bool:
        point = curve.at(place * step) if place else None
        return point is not None and point.power.estimate >= power

    low = high = start // step
    stride, last = 1, limit // step
    while reaches(low):
        low, high, stride = max(low - stride, 0), low, 2 * stride
    while not reaches(high):
        if high == last:
            return None
        low, high, stride = high, min(high + stride, last), 2 * stride
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if reaches(middle) else (middle, high)
    if any(point and _is_jagged(point.bounds) for point in curve.points.values()):
        goal = float(special.ndtri(power))
        for place in range(low, max(low - LONGEST_WALK, 0), -1):
            point = curve.at(place * step)
            if point is None or point.smooth < goal - 0.05:  # the smoothing is itself approximate
                break
        for place in range(high + 1, min(high + TEETH_BEYOND, last) + 1):
            curve.at(place * step)
    return min(size for size in curve.points if reaches(size // step))


def _is_jagged(bounds: Bounds) -> bool:
    return bounds.status == "calibrated" and bounds.error.estimate < JAGGED * bounds.level


def _interval(answer: int, point: Point, rough: PowerCurve, trial: Trial, block: int) -> tuple[int, int]:
    """The error in the probit of the power, over the slope of that probit against the log of the size.

    Its lower end is for bounds that spend all of alpha, which the margin of calibration keeps these from doing.
    """
    alpha, bounds = trial.alpha / trial.sides, point.bounds
    margin = float(special.ndtri(alpha) - special.ndtri(bounds.level / trial.sides)) * (bounds.status == "calibrated")
    error = math.hypot(point.power.probit_error, point.bounds.probit_error)
    slope = (point.smooth - float(special.ndtri(alpha))) / 2
    near = sorted((size, each.smooth) for size, each in rough.points.items() if each and 0.7 < size / answer < 1.4)
    if len(near) > 1 and near[-1][0] > 1.3 * near[0][0]:  # flatter than theory where the power levels off
        slope = min(slope, (near[-1][1] - near[0][1]) / math.log(near[-1][0] / near[0][0]))
    spread = math.exp(Z * error / max(slope, Z * error))
    lowest = answer / spread / math.exp(margin / max(slope, margin, Z * error))
    return max(math.floor(lowest / block), 1) * block, round(answer * spread / block) * block


def _table(rough: PowerCurve, fine: PowerCurve) -> pd.DataFrame:
    rows = [
        (size, label, scenario, rate.estimate, rate.mcse, point.bounds.error.estimate, rate.trials)
        for label, curve in (("rough", rough), ("fine", fine))
        for size, point in curve.points.items()
        if point
        for scenario, rate in point.powers.items()
    ]
    return pd.DataFrame(rows, columns=COLUMNS).sort_values("max_patients", kind="stable", ignore_index=True)
