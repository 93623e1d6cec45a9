"""Several comparisons with one control. docs/conventional.md has the methods.

Under the null, an arm with `ratio` times the control's patients has z = (√ratio × shared + own) / √(1 + ratio), of two
independent standard normal parts. Given the shared part, which is the control's, the comparisons are independent.
"""

import math
from collections import deque
from collections.abc import Callable, Sequence
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_ndtr, logsumexp, ndtr, ndtri, softmax

Adjustment = Literal["none", "bonferroni", "dunnett"]
Floats = NDArray[np.float64]

_RAREST = 1e-9  # the control's paths do not reach crossings rarer than this
_CELL = 0.125
_CELLS = np.arange(-7.5, 7.5, _CELL) + _CELL / 2  # the values that an arm's own part may take


def adjusted_levels(adjust: Adjustment, ratios: Sequence[float], levels: Sequence[float]) -> list[float]:
    """Each comparison's one-sided level, for each family-wise level taken on its own.

    `ratios` has each experimental arm's allocation over the control's.
    """
    family = Family(adjust, ratios, sides=1)
    if not all(0 <= level <= 1 for level in levels):
        raise ValueError(f"significance levels must lie between 0 and 1, not {list(levels)}")
    if family.correlated:
        return [family.dunnett_level(level) for level in levels]
    return [level / (len(ratios) if adjust == "bonferroni" else 1) for level in levels]


def find_bound(chance: Callable[[float], float], wanted: float, low: float, high: float) -> float:
    """The z between `low` and `high`, give or take rounding error, that is crossed with the `wanted` chance."""
    from scipy.optimize import brentq

    def excess(bound: float) -> float:
        return math.log(max(chance(bound) / wanted, 1e-30))

    return brentq(excess, low - 0.01, high + 0.01, xtol=1e-10)


class Family:
    """The comparisons. With two sides, every chance is half that of a crossing on either side."""

    def __init__(self, adjust: Adjustment, ratios: Sequence[float], sides: int):
        if adjust not in get_args(Adjustment):
            raise ValueError(f"adjust must be one of {', '.join(get_args(Adjustment))}, not {adjust!r}")
        if len(ratios) == 0 or not all(0 < ratio < math.inf for ratio in ratios):
            raise ValueError(f"each experimental arm needs a positive allocation ratio, not {list(ratios)}")
        self.ratios, self.counts = np.unique(np.asarray(ratios, float), return_counts=True)
        self.size, self.sides = len(ratios), sides
        self.correlated = adjust == "dunnett" and self.size > 1

    def own_limit(self, bound: float, shared: Floats) -> Floats:
        """The own part at which z equals `bound`, by ratio and value of the shared part."""
        return bound * np.sqrt(1 + self.ratios[:, None]) - np.sqrt(self.ratios[:, None]) * shared

    def dunnett_level(self, level: float) -> float:
        """Each comparison's level at a single analysis."""
        if not 1e-300 < level < 1 - 1e-12:
            return level / self.size if level < 0.5 else level
        low, high = -ndtri(level), -ndtri(level / self.size)
        spacing = 0.25 / math.sqrt(1 + self.ratios[-1])
        reach = max(high, 0) + 8
        shared = np.arange(-reach, reach, spacing)
        weights = softmax(-shared * shared / 2)

        def chance(bound: float) -> float:
            within = log_ndtr(self.own_limit(bound, shared))
            if self.sides == 2:
                below = np.exp(log_ndtr(self.own_limit(-bound, shared)) - within)
                within += np.log1p(-np.minimum(below, 1 - 1e-16))
            return float(weights @ -np.expm1(self.counts @ within)) / self.sides

        return float(ndtr(-find_bound(chance, level, low, high)))

    def amounts_per_comparison(self, times: Floats, amounts: Floats) -> Floats:
        """What one comparison spends at each look, when the family spends `amounts`."""
        spent = np.cumsum(amounts)
        # A rare crossing is counted as at a single analysis, and so is the first, for which that is exact.
        single = max(int(np.searchsorted(spent, _RAREST)), 1)
        alone = amounts.copy()
        alone[:single] *= [self.dunnett_level(level) / level for level in spent[:single]]
        if single == len(times):
            return alone
        lattice = _Lattice(self, times, -ndtri(spent / self.size), False)
        for look in range(len(times)):
            lattice.advance(look)
            if spent[look] < _RAREST:
                continue
            bound = find_bound(lattice.first_crossing, amounts[look], 0.01 if self.sides == 2 else -12, 12)
            together, each = lattice.cross(bound)
            if look >= single:
                alone[look] *= each / together
        return alone

    def totals(self, times: Floats, bounds: Floats, level: float, rough: bool) -> tuple[float, float]:
        """The chance that any comparison ever crosses `bounds`, and that a given one does. The first is near `level`.

        Their errors go together, so that their ratio is more accurate than either.
        """
        if len(times) == 1:
            return ndtr(-bounds[0]) * level / self.dunnett_level(level), ndtr(-bounds[0])
        lattice = _Lattice(self, times, -ndtri(level / self.size) * bounds / bounds[-1], rough)
        totals = np.zeros(2)
        for look, bound in enumerate(bounds):
            lattice.advance(look)
            totals += lattice.cross(bound)
        return totals[0], totals[1]


class _Lattice:
    """The mass of an arm that has not crossed, by ratio, path of the control (from a fixed set) and cell."""

    def __init__(self, family: Family, times: Floats, rough_bounds: Floats, few_paths: bool):
        self.family, self.times = family, times
        self.paths, self.weights = _control_paths(family, times, rough_bounds, few_paths)
        stationary = softmax(-_CELLS * _CELLS / 2)
        self.mass = np.tile(stationary, (len(family.ratios), len(self.weights), 1))
        self.above = np.zeros((*self.mass.shape[:2], len(_CELLS) + 1))
        self.rows = np.arange(self.above[..., 0].size).reshape(self.mass.shape[:2]) * (len(_CELLS) + 1)
        # In log time the own part is an Ornstein–Uhlenbeck process; here, a reversible walk between adjacent cells.
        self.roots = np.sqrt(stationary)
        adjacent = np.eye(len(_CELLS), k=1) + np.eye(len(_CELLS), k=-1)
        generator = (adjacent - np.diag(adjacent @ self.roots / self.roots)) / (2 * _CELL**2)
        self.rates, self.modes = np.linalg.eigh(generator)

    def advance(self, look: int) -> None:
        self.shared = self.paths[look]
        if look:
            decay = (self.times[look] / self.times[look - 1]) ** self.rates
            moves = (self.modes * decay) @ self.modes.T * self.roots / self.roots[:, None]
            self.mass = self.mass @ np.maximum(moves, 0)
        np.cumsum(self.mass[..., ::-1], axis=-1, out=self.above[..., -2::-1])
        self.surviving = np.maximum(self.above[..., 0], 1e-300)
        self.running = self.weights * np.exp(self.family.counts @ np.log(self.surviving))

    def first_crossing(self, bound: float) -> float:
        hazard = np.minimum(self._crossing(bound) / self.surviving, 1 - 1e-16)
        return float(self.running @ -np.expm1(self.family.counts @ np.log1p(-hazard))) / self.family.sides

    def cross(self, bound: float) -> tuple[float, float]:
        """Removes what crosses. Returns the chance that this is the family's first crossing, and one comparison's."""
        family, cells = self.family, np.arange(len(_CELLS))
        each = float(family.counts @ self._crossing(bound) @ self.weights) / family.size / family.sides
        together = self.first_crossing(bound)
        kept = np.clip(self._position(bound)[..., None] - cells, 0, 1)
        if family.sides == 2:
            kept -= np.clip(self._position(-bound)[..., None] - cells, 0, 1)
        self.mass *= kept
        return together, each

    def _crossing(self, bound: float) -> Floats:
        upper = self._mass_above(bound)
        return upper if self.family.sides == 1 else upper + (self.above[..., 0] - self._mass_above(-bound))

    def _mass_above(self, bound: float) -> Floats:
        position = self._position(bound)
        cell = np.minimum(position.astype(int), len(_CELLS) - 1)
        part = position - cell
        return (1 - part) * self.above.take(self.rows + cell) + part * self.above.take(self.rows + cell + 1)

    def _position(self, bound: float) -> Floats:
        """Where the bound falls, in cells from the lattice's lower edge."""
        return np.clip(self.family.own_limit(bound, self.shared) / _CELL + len(_CELLS) / 2, 0, len(_CELLS))


def _control_paths(family: Family, times: Floats, rough_bounds: Floats, few: bool) -> tuple[Floats, Floats]:
    """The shared part by look and path, and the paths' weights.

    Crossings are rare, so most paths are given a drift towards the bound at one of a few looks, and weighted for it.
    """
    from scipy.stats import qmc

    power = 9 if few else min(max(int(20 - math.log2(len(times) * len(family.ratios))), 9), 13)
    points = qmc.Sobol(min(len(times), 64) + 1, seed=1).random_base2(power).T
    rest = np.random.default_rng(1).standard_normal((len(times) + 1 - len(points), 2**power))
    motion = _brownian_bridge(times, np.vstack([ndtri(points[1:] + 2.0**-31), rest]))

    first = min(int(np.sum(rough_bounds > -ndtri(_RAREST / family.size))), len(times) - 1)
    aims = np.searchsorted(times, np.geomspace(times[first], times[-1], 7) * (1 - 1e-12))
    loading = np.average(np.sqrt(family.ratios / (1 + family.ratios)), weights=family.counts)
    aims, shifts = np.append(aims, aims[-1]), np.append(loading * rough_bounds[aims], 0.0)
    aim = (points[0] * len(aims)).astype(int)
    motion += (shifts / np.sqrt(times[aims]))[aim] * np.minimum(times[:, None], times[aims][aim])
    paths = motion / np.sqrt(times[:, None])

    # With two sides a path and its mirror image count alike, so that drifts one way stand for both.
    signs = np.array([1.0, -1.0][: family.sides])[:, None, None]
    log_ratios = signs * shifts[:, None] * paths[aims] - shifts[:, None] ** 2 / 2
    return paths, np.exp(-logsumexp(log_ratios, axis=(0, 1))) * len(aims) * family.sides / 2**power


def _brownian_bridge(times: Floats, normals: Floats) -> Floats:
    """Brownian motion at `times`, the first normals, which are the most evenly spread, setting its broad shape."""
    times = np.append(0.0, times)
    motion = np.zeros((len(times), normals.shape[1]))
    draws = iter(normals)
    motion[-1] = math.sqrt(times[-1]) * next(draws)
    gaps = deque([(0, len(times) - 1)])
    while gaps:
        start, end = gaps.popleft()
        if end - start > 1:
            middle = (start + end) // 2
            share = (times[middle] - times[start]) / (times[end] - times[start])
            sd = math.sqrt(share * (times[end] - times[middle]))
            motion[middle] = (1 - share) * motion[start] + share * motion[end] + sd * next(draws)
            gaps.extend([(start, middle), (middle, end)])
    return motion[1:]
