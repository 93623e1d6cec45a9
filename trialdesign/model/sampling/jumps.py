"""Metropolis jumps between the modes of a posterior, which NUTS cannot cross.

The proposal is a mixture of Student t curves. However poor it is, the chain's target stays the model's `logp`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import softmax

Array = NDArray[np.float64]
Density = Callable[[Array], tuple[float, Array]]  # log-density and gradient

_DF = 3.0
_EVEN_SHARE = 0.3  # of proposals, spread evenly over the regions whatever their apparent mass


class Block(NamedTuple):
    """Free coordinates, counted in the order of declaration, that can jump together.

    Each row of `centres` and `spreads` marks a region that may hold some of their posterior.
    """

    coordinates: list[int]
    centres: Array
    spreads: Array
    awkward: bool  # NUTS alone may not cover it. Other blocks jump only if NUTS's steps turn out short


class Jump:
    def __init__(self, block: Block, density: Density, point: Array, count: int, rng: np.random.Generator) -> None:
        """Prepares `count` proposals, the other coordinates being held at `point` while the modes are sought."""
        self._coordinates, self._density, self._point = np.array(block.coordinates), density, point
        marked = list(zip(block.centres, block.spreads, strict=True))
        regions = marked + [self._climb(centre, spread) for centre, spread in marked]
        self._centres, self._spreads = (np.array(each) for each in zip(*regions, strict=True))
        volumes = self._spreads.prod(axis=1)
        masses = np.array([self._at(centre)[0] for centre in self._centres]) + np.log(volumes)
        weights = (1 - _EVEN_SHARE) * softmax(masses) + _EVEN_SHARE / len(regions)
        self._heights = weights / volumes
        chosen = rng.choice(len(regions), count, p=weights)
        noise = rng.standard_t(_DF, (count, len(self._coordinates)))
        proposals = self._centres[chosen] + self._spreads[chosen] * noise
        hurdles = self._log_proposal(proposals[:, None, :]) - rng.exponential(size=count)
        self._pending = zip(proposals, hurdles, strict=True)

    def attempt(self, point: Array, logp: float) -> tuple[Array, float]:
        proposal, hurdle = next(self._pending)
        moved = point.copy()
        moved[self._coordinates] = proposal
        new_logp, gradient = self._density(moved)
        accepted = new_logp - logp + self._log_proposal(point[self._coordinates]) > hurdle
        return (moved, new_logp) if accepted and np.isfinite(new_logp + gradient.sum()) else (point, logp)

    def _log_proposal(self, values: Array) -> Array:
        offsets = (values - self._centres) / self._spreads
        return np.log((1 + offsets * offsets / _DF).prod(axis=-1) ** (-(_DF + 1) / 2) @ self._heights)

    def _at(self, values: Array) -> tuple[float, Array]:
        point = self._point.copy()
        point[self._coordinates] = values
        logp, gradient = self._density(point)
        if not np.isfinite(logp + gradient.sum()):
            return -1e300, np.zeros(len(values))
        return float(logp), gradient[self._coordinates]

    def _climb(self, centre: Array, spread: Array) -> tuple[Array, Array]:
        """The mode above this region, and its width by the curvature there."""

        def cost(offset: Array) -> tuple[float, Array]:
            logp, gradient = self._at(centre + spread * offset)
            return -logp, -gradient * spread

        top = minimize(cost, np.zeros(len(centre)), jac=True, method="BFGS", options={"gtol": 1e-2, "maxiter": 30}).x
        steps = 1e-3 * np.eye(len(top))
        curvature = np.diag([cost(top + step)[1] - cost(top - step)[1] for step in steps]) / 2e-3
        return centre + spread * top, spread / np.sqrt(np.where(curvature > 1e-6, curvature, 1.0))
