"""Group-sequential bounds, as nominal one-sided p-values. docs/conventional.md has the methods."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Literal

import numpy as np
from scipy.special import ndtr, ndtri

from trialdesign.plan.multiplicity import Adjustment, Family, Floats, find_bound

Shape = Literal["obrien_fleming", "pocock", "classical_obrien_fleming", "classical_pocock"]

_LEAST_SPENT = 1e-300  # until this much is spent, the level is 0
_HIGHEST_BOUND = 37.0  # whose tail is about that
_REACH = 7.0  # of a normal density, in standard deviations
_SPACING = 0.08  # of the spline's knots, in the stretched depth
_LEAST_GAP = 0.05  # between the looks that a rough search keeps, as a share of their time
_OVERSHOOT = 0.5826  # by which a walk passes a bound, in SDs of its step (Siegmund)

_gauss_legendre = cache(np.polynomial.legendre.leggauss)


def spending_levels(
    shape: Shape,
    fractions: Sequence[float],
    alpha: float,
    sides: int = 1,
    adjust: Adjustment = "none",
    ratios: Sequence[float] = (1.0,),
    final_information: float = 1.0,
) -> list[float]:
    """The one-sided p-value to get under at each information fraction, `alpha` being the total over `sides`.

    `ratios` has each experimental arm's allocation over the control's. A spending function spends all that is left
    at the last analysis, whose `final_information` may differ from that planned.
    """
    times = np.asarray(fractions, float)
    if len(times) == 0 or not (np.diff(times, prepend=0.0) > 0).all() or not math.isclose(times[-1], 1):
        raise ValueError(f"information fractions must rise from above 0 to 1, not {list(fractions)}")
    if sides not in (1, 2) or not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1 and sides be 1 or 2, not {alpha} and {sides}")
    family = Family(adjust, ratios, sides)
    level = alpha / sides / (len(ratios) if adjust == "bonferroni" else 1)
    if shape in ("obrien_fleming", "pocock"):
        bounds = _spending_bounds(shape, times, level, family, final_information)
    else:
        profile = {"classical_obrien_fleming": times**-0.5, "classical_pocock": np.ones_like(times)}[shape]
        bounds = _classical_bounds(profile, times, level, family)
    return ndtr(-bounds).tolist()


def _spending_bounds(shape: Shape, times: Floats, level: float, family: Family, final_information: float) -> Floats:
    spent = level * np.log1p((math.e - 1) * times) if shape == "pocock" else 2 * ndtr(ndtri(level / 2) / np.sqrt(times))
    live = spent > _LEAST_SPENT
    times = np.append(times[:-1], final_information) / final_information
    times, amounts = times[live], np.maximum(np.diff(spent[live], prepend=0.0), _LEAST_SPENT)
    if family.correlated:
        amounts = family.amounts_per_comparison(times, amounts)
    cumulative = np.cumsum(amounts)

    def choose(look: int, chance: Callable[[float], float]) -> float:
        # The chance of a first crossing lies between the tail itself and the tail less all that was spent before.
        return find_bound(chance, amounts[look], -ndtri(cumulative[look]), -ndtri(amounts[look]))

    bounds = np.full(len(live), np.inf)
    bounds[live] = _walk(times, family.sides, choose)[0]
    return bounds


def _classical_bounds(profile: Floats, times: Floats, level: float, family: Family) -> Floats:
    """The multiple of `profile` that is crossed on one side with the chance `level`.

    The search runs on a rough total, of fewer looks and paths. The true total is needed only to correct that.
    """
    from scipy.optimize import newton

    kept, lowering = _thin(times)

    def alone(times: Floats, bounds: Floats) -> float:
        return _walk(times, family.sides, lambda look, _: bounds[look])[1]

    @cache
    def rough(multiple: float) -> float:
        bounds = np.minimum(multiple * profile[kept] - lowering, _HIGHEST_BOUND)
        return family.totals(times[kept], bounds, level, True)[0] if family.correlated else alone(times[kept], bounds)

    def search(wanted: float, start: float) -> float:
        # As a normal quantile, the total is nearly linear in the multiple, so that few passes are needed.
        return newton(lambda multiple: ndtri(rough(multiple)) - ndtri(wanted), start, x1=start + 0.1, tol=1e-4)

    multiple, last = search(level, -ndtri(level)), math.inf
    while abs(multiple - last) > (0.01 if family.correlated else 1e-4):
        bounds = np.minimum(multiple * profile, _HIGHEST_BOUND)
        together, each = family.totals(times, bounds, level, False) if family.correlated else (1.0, 1.0)
        true = alone(times, bounds) * together / each
        multiple, last = search(level * rough(multiple) / true, multiple), multiple
    return multiple * profile


def _thin(times: Floats) -> tuple[list[int], Floats]:
    """Fewer looks, and how much lower their bounds must be to be crossed about as often."""
    kept = [len(times) - 1]
    for look in reversed(range(len(times))):
        if times[look] < times[kept[0]] * (1 - _LEAST_GAP):
            kept.insert(0, look)
    steps, own_steps = np.diff(times[kept], prepend=0.0), np.diff(times, prepend=0.0)[kept]
    return kept, _OVERSHOOT * (np.sqrt(steps) - np.sqrt(own_steps)) / np.sqrt(times[kept])


def _walk(times: Floats, sides: int, choose: Callable[[int, Callable[[float], float]], float]) -> tuple[Floats, float]:
    """Takes one comparison through its looks under the null. Returns the bounds and the error spent on one side.

    `choose` gives a look's bound, and may consult the chance that a bound would be the first one crossed.
    """
    bounds = np.empty(len(times))
    bounds[0] = choose(0, lambda bound: ndtr(-bound))
    total = ndtr(-bounds[0])
    paths = _Paths(times[0], bounds[0], 1.0, sides, np.zeros_like)
    for look in range(1, len(times)):
        step = _Step(paths, times[look])
        bounds[look] = choose(look, step.first_crossing)
        total += step.first_crossing(bounds[look])
        paths = step.paths_within(bounds[look])
    return bounds, total


class _Paths:
    """At one look, the chance that an earlier bound was crossed, given that z is now within `bound`.

    Unlike a density, this keeps its accuracy however far out the bound is. It bends sharply only near the bound,
    over a distance `scale`, so it is a spline in the stretched depth asinh((bound − z) / scale).
    With two sides it is symmetric, and only z ≥ 0 is kept.
    """

    def __init__(self, time: float, bound: float, scale: float, sides: int, crossed: Callable[[Floats], Floats]):
        from scipy.interpolate import CubicSpline

        self.time, self.bound, self.scale, self.sides = time, bound, scale, sides
        self.floor = 0.0 if sides == 2 else min(bound, 0.0) - _REACH
        deepest = math.asinh((bound - self.floor) / scale)
        depths = np.linspace(0, deepest, 4 + int(deepest / _SPACING))
        self.crossed = CubicSpline(depths, crossed(bound - scale * np.sinh(depths)))

    def quadrature(self, low: Floats | float, high: Floats | float, nodes: int) -> tuple[Floats, Floats, Floats]:
        """Values of z between `low` and `high` along the last axis, their weights, and the chance at each."""
        shallow, deep = (
            np.arcsinh((self.bound - np.minimum(np.maximum(end, self.floor), self.bound)) / self.scale)
            for end in (high, low)
        )
        points, weights = _gauss_legendre(nodes)
        half = (deep - shallow) / 2
        depths = shallow + half * (points + 1)
        values = self.bound - self.scale * np.sinh(depths)
        return values, half * self.scale * weights * np.cosh(depths), self.crossed(depths)


class _Step:
    """From one look to the next: either z, given the other, is normal about `correlation` times it."""

    def __init__(self, paths: _Paths, time: float):
        self.paths, self.time = paths, time
        self.correlation, self.sd = math.sqrt(paths.time / time), math.sqrt((time - paths.time) / time)
        # A long step after a short one has to resolve both.
        self.nodes = 32 + 8 * round(3 * max(math.log(self.sd / paths.scale), 0))

    def first_crossing(self, bound: float) -> float:
        low = min(self.correlation * bound, self.paths.bound) - _REACH * self.sd
        high = self.correlation * math.hypot(bound, _REACH) + _REACH * self.sd
        values, weights, crossed = self.paths.quadrature(low, high, 2 * self.nodes)
        crossing = ndtr((self.correlation * values - bound) / self.sd)
        if self.paths.sides == 2:
            crossing += ndtr((-self.correlation * values - bound) / self.sd)
        return float((weights * _density(values) * (1 - crossed)) @ crossing)

    def paths_within(self, bound: float) -> _Paths:
        return _Paths(self.time, bound, self.sd, self.paths.sides, self._crossed)

    def _crossed(self, now: Floats) -> Floats:
        centres, reach = self.correlation * now[:, None], _REACH * self.sd
        values, weights, crossed = self.paths.quadrature(centres - reach, centres + reach, self.nodes)
        beyond, density = ndtr((centres - self.paths.bound) / self.sd), _density((values - centres) / self.sd)
        if self.paths.sides == 2:
            beyond += ndtr((-centres - self.paths.bound) / self.sd)
            density += _density((values + centres) / self.sd)
        return beyond[:, 0] + (weights * density * crossed).sum(axis=1) / self.sd


def _density(values: Floats) -> Floats:
    return np.exp(-0.5 * values * values) / math.sqrt(2 * math.pi)
