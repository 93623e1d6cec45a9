"""Which sizes to simulate, on the way to the smallest that reaches a power. Places count steps of size."""

import math
from typing import NamedTuple

from scipy import special

from trialdesign.study.planning.power import Point, PowerCurve, size_for

MOST_TURNS = 14
LONGEST_WALK, TEETH_BEYOND = 40, 6
NEAR = 1.0  # standard errors: a size whose power is no further above the target is as good as the smallest
SMOOTHING = 0.05  # what `Point.smooth` may be out by


class Target(NamedTuple):
    power: float
    alpha: float  # one-sided
    step: int
    limit: int

    @property
    def probit(self) -> float:
        return float(special.ndtri(self.power))

    @property
    def last(self) -> int:
        return self.limit // self.step

    def place_of(self, size: float) -> int:
        return min(max(round(size / self.step), 1), self.last)

    def reached_by(self, point: Point | None) -> bool:
        return point is not None and point.power.estimate >= self.power


def approach(curve: PowerCurve, target: Target, start: int) -> float:
    """The size at which the smooth power crosses the target: extrapolate, but stay between sizes on either side."""
    low, high, place = 0, target.last + 1, target.place_of(start)
    for _ in range(MOST_TURNS):
        point = curve.at(place * target.step)
        if point is None:
            too_large = place * target.step > start and curve.design_at(start) is not None
        else:
            too_large = point.smooth >= target.probit
        low, high = (low, place) if too_large else (place, high)
        aim = size_for(target.probit, place, point.smooth, target.alpha) if point else (low + min(high, 3 * low)) / 2
        if high - low <= 1 or (point and abs(point.smooth - target.probit) < 2 * point.probit_error):
            return target.step * min(max(aim, low, 1), high, target.last)
        place = min(max(round(aim), low + 1), high - 1) if low <= aim <= high or not low else (low + high + 1) // 2
        place = high - 1 if aim > high > target.last else place
    return place * target.step


def smallest(curve: PowerCurve, target: Target, guess: float, jagged: bool) -> int | None:
    """Of the sizes tried, the smallest whose estimated power reaches the target."""
    place = _crossing(curve, target, target.place_of(guess + target.step / 2), jagged)
    if place is None:
        return None
    if jagged or any(point and point.is_jagged for point in curve.points.values()):
        _try_teeth(curve, target, place)
    return min(size for size, point in curve.points.items() if target.reached_by(point))


def _crossing(curve: PowerCurve, target: Target, place: int, jagged: bool) -> int | None:
    """Go where the power so far points, by at least a stride that doubles, and never out of the bracket."""
    low, high, stride = 0, target.last + 1, 1
    while high - low > 1:
        point = curve.at(place * target.step)
        reached = target.reached_by(point)
        low, high = (low, place) if reached else (place, high)
        aim = size_for(target.probit, place, point.power.probit, target.alpha) if point else place
        if point and not jagged and high <= target.last:
            slack = size_for(target.probit + NEAR * point.probit_error, place, target.probit, target.alpha) - place
            if high - (max(aim, low) if reached else low) < max(slack, 0.5):
                break
        place = (
            min(math.ceil(aim), place - stride) if reached else min(max(math.ceil(aim), place + stride), target.last)
        )
        place, stride = place if low < place < high else (low + high) // 2, 2 * stride
    return high if high <= target.last else None


def _try_teeth(curve: PowerCurve, target: Target, crossing: int) -> None:
    """Smaller sizes, until even all of alpha could not reach the power; larger, until no tooth could lose it."""
    for place in range(crossing - 1, max(crossing - LONGEST_WALK, 0), -1):
        point = curve.at(place * target.step)
        if point is None or point.smooth < target.probit - SMOOTHING:
            break
    for place in range(crossing, min(crossing + TEETH_BEYOND, target.last) + 1):
        point = curve.at(place * target.step)
        if point and point.smooth - point.cost_of_leaving(point.bounds.tooth) > target.probit:
            break
