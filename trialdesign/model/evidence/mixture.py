"""The meta-analysis's prediction as a conjugate mixture of as few components as will do."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import optimize

from trialdesign.errors import RunError
from trialdesign.model.evidence.distributions import Array, log_density, mixture_cumulative
from trialdesign.model.evidence.prediction import Prediction
from trialdesign.model.evidence.studies import Studies
from trialdesign.protocol.evidence import MOST_FITTED
from trialdesign.protocol.priors import Component

CONJUGATE = {"binary": "beta", "normal": "normal", "count": "gamma", "time_to_event": "gamma"}
TAILS = np.array([0.001, 0.01])  # held at both ends

_STEP = 1e-4  # of the differences that stand for derivatives
_LEAST_TAIL = 2e-4  # the extra care for a tail grows no further beyond it


class Accuracy(NamedTuple):
    gap: float  # the largest between the two distribution functions
    tails: float  # the least ratio of the mixture's tail to the density's, beyond the latter's quantiles at TAILS

    def meets(self, standard: "Accuracy") -> bool:
        return self.gap <= standard.gap and self.tails >= standard.tails


# Each component slows every analysis, so less is asked once there are many.
FEW = 4
WANTED_OF_FEW, WANTED, TOLERATED = Accuracy(0.0005, 0.9), Accuracy(0.002, 0.9), Accuracy(0.01, 0.7)


def conjugate(family: str, centre: Any, spread: Any, floor: float = 0.0) -> tuple[Any, Any]:
    """Parameters that give about this centre and SD on the link scale, and whose shapes exceed `floor`."""
    if family == "normal":
        return centre, spread
    size = spread**-2 + (0 if floor else 0.5 / spread)  # a shape near 0 spreads as its inverse
    centre = np.clip(centre, -200, 200)
    if family == "beta":
        return floor + size * (1 + np.exp(centre)), floor + size * (1 + np.exp(-centre))
    return floor + size, (floor + size) * np.exp(-centre)


def mixture_of(studies: Studies, prediction: Prediction) -> tuple[tuple[Component, ...], Accuracy]:
    """Shapes stay above 1 if they can, since ELIR may not exist otherwise."""
    family, links = CONJUGATE[studies.kind], studies.on_link_scale(prediction.points)
    target, tried = _Target(family, links, prediction.widths * studies.unit, prediction.density / studies.unit), []
    for floor in (0.0,) if family == "normal" else (1.01, 0.0):
        for parts in target.growing(floor):
            tried.append((parts, target.accuracy(parts)))
            if tried[-1][1].meets(WANTED if len(parts) > FEW else WANTED_OF_FEW):
                return tried[-1]
    parts, accuracy = min(tried, key=lambda each: (not each[1].meets(TOLERATED), each[1].gap))
    if not accuracy.meets(TOLERATED):
        raise RunError(
            f"no mixture of {MOST_FITTED} {family} distributions is close to the meta-analysis's prediction, which is "
            "very wide. Add studies, or lower `tau_scale` or `mean_sd`."
        )
    return parts, accuracy


class _Target:
    """Free parameters are rows of log weights, centres and log spreads, the last two in units of the density's."""

    def __init__(self, family: str, points: Array, widths: Array, density: Array) -> None:
        self.family, self.points, self.widths = family, points, widths
        self.masses = density * widths
        self.below = np.cumsum(self.masses) - self.masses / 2
        self.centre, self.spread = points[np.argmax(density)], np.ptp(self.quantiles(np.array([0.16, 0.84]))) / 2
        self.stride = self.spread if family == "normal" else min(self.spread, 2.0)  # a wide gamma still has a cliff
        # Plain Hellinger distance would give up the tails, which decide what happens in a conflict with the data.
        self.care = np.maximum(np.minimum(self.below, 1 - self.below), _LEAST_TAIL) ** -0.125

    def quantiles(self, levels: Array) -> Array:
        return np.interp(levels, self.below, self.points)

    def growing(self, floor: float) -> Iterator[tuple[Component, ...]]:
        """The best mixture of one component, then of two, and so on."""
        best = np.empty((3, 0))
        for count in range(1, MOST_FITTED + 1):
            nested = np.array([np.full(count, -np.log(count)), np.zeros(count), np.linspace(-0.2, 0.2, count) * count])
            starts = [nested, self._patched(best, floor)] if count > 1 else [nested]
            best = min((self._refined(start, floor) for start in starts), key=lambda fit: fit.cost).x.reshape(3, -1)
            weights = np.exp(best[0]) / np.exp(best[0]).sum()
            rows = sorted(zip(weights, *self._parameters(best, floor), strict=True), reverse=True)
            yield tuple(Component(float(w), self.family, (float(a), float(b))) for w, a, b in rows)  # type: ignore[arg-type]

    def accuracy(self, parts: tuple[Component, ...]) -> Accuracy:
        fitted = sum(part.weight * np.exp(log_density(self.family, part.parameters, self.points)) for part in parts)
        excess = fitted * self.widths - self.masses
        before = mixture_cumulative(parts, self.points[0])
        gap = np.abs(before + np.cumsum(excess) - excess / 2).max()
        lower, upper = (mixture_cumulative(parts, self.quantiles(levels)) for levels in (TAILS, 1 - TAILS))
        return Accuracy(float(gap), float(np.min([lower / TAILS, (1 - upper) / TAILS])))

    def _parameters(self, free: Array, floor: float) -> tuple[Array, Array]:
        spreads = self.spread * np.exp(np.clip(free[2], -12, 8))
        return conjugate(self.family, self.centre + self.stride * free[1], spreads, floor)

    def _log_masses(self, free: Array, floor: float) -> Array:
        """By point and component."""
        heights = log_density(self.family, self._parameters(free, floor), self.points[:, None])
        return np.clip(free[0], -30, 2) + heights + np.log(self.widths)[:, None]

    def _patched(self, free: Array, floor: float) -> Array:
        """With one more component, where the most is missing."""
        missing = self.care * (np.sqrt(self.masses) - np.sqrt(np.exp(self._log_masses(free, floor)).sum(axis=1)))
        place = np.argmax(missing)
        offset, tail = self.points[place] - self.centre, min(self.below[place], 1 - self.below[place])
        spread = (self.stride + abs(offset)) / 3 / self.spread
        return np.column_stack([free, [np.log(max(tail, 1e-6) / 3), offset / self.stride, np.log(spread)]])

    def _refined(self, start: Array, floor: float) -> optimize.OptimizeResult:
        def roots(log_masses: Array) -> Array:
            return np.sqrt(np.exp(log_masses).sum(axis=1) + 1e-200)

        def residuals(flat: Array) -> Array:
            return self.care * (roots(self._log_masses(flat.reshape(3, -1), floor)) - np.sqrt(self.masses))

        def jacobian(flat: Array) -> Array:
            free = flat.reshape(3, -1)
            here = self._log_masses(free, floor)
            steps = _STEP * np.eye(3)[1:, :, None]
            slopes = [self._log_masses(free + step, floor) - self._log_masses(free - step, floor) for step in steps]
            shares = np.exp(here) * (self.care / (2 * roots(here)))[:, None]
            return np.hstack([shares, *(shares * slope / (2 * _STEP) for slope in slopes)])

        return optimize.least_squares(residuals, start.ravel(), jacobian, ftol=1e-5, gtol=1e-12, max_nfev=100)
