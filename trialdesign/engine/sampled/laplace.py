"""The mode of a smooth log-density, and its curvature there, by Newton's method on finite differences.

A log-density is a kernel `density(model, points, count, out)`, which fills out[:count] from the first `count` columns
of `points`. Differences are taken along the axes of the latest approximation, so no scale upsets them.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record, inline_kernel, kernel

Floats: TypeAlias = NDArray[np.float64]
Density: TypeAlias = Callable[[Record, Floats, int, Floats], None]

MAX_SIZE = 64  # parameters
BATCH = 128  # points that a density is given at once

LAPLACE = np.dtype(
    [
        ("parameters", "i8"),
        ("mode", "f8", (MAX_SIZE,)),
        ("factor", "f8", (MAX_SIZE, MAX_SIZE)),  # lower triangular: the covariance is this times its transpose
        ("gradient", "f8", (MAX_SIZE,)),  # this and the next two are along the factor's columns
        ("ahead", "f8", (MAX_SIZE,)),
        ("curvature", "f8", (MAX_SIZE, MAX_SIZE)),
        ("points", "f8", (MAX_SIZE, BATCH)),
        ("logs", "f8", (BATCH,)),
    ]
)

_STEP = 0.01
_HALVINGS = 12


@kernel
def start_at(fit: Record, index: int, value: float, spread: float) -> None:
    """Give one parameter's rough value and SD."""
    fit.mode[index] = value
    for column in range(fit.parameters):
        fit.factor[index, column] = spread if column == index else 0.0


@inline_kernel
def place(fit: Record, slot: int, axis: int, distance: float) -> None:
    """Put a point so many SDs from the mode along one axis."""
    for row in range(fit.parameters):
        fit.points[row, slot] = fit.mode[row] + distance * fit.factor[row, axis]


@kernel
def _differentiate(density: Density, model: Record, fit: Record) -> None:
    for axis in range(fit.parameters):
        for other in range(axis):
            place(fit, other, axis, _STEP)
            for row in range(other, fit.parameters):
                fit.points[row, other] += _STEP * fit.factor[row, other]
        for side in range(3):
            place(fit, axis + side, axis, (side - 1) * _STEP)
        density(model, fit.points, axis + 3, fit.logs)
        behind, here, ahead = fit.logs[axis], fit.logs[axis + 1], fit.logs[axis + 2]
        fit.ahead[axis] = ahead - here
        fit.gradient[axis] = (ahead - behind) / (2 * _STEP)
        fit.curvature[axis, axis] = (2 * here - ahead - behind) / _STEP**2
        for other in range(axis):
            fit.curvature[other, axis] = (ahead + fit.ahead[other] - fit.logs[other]) / _STEP**2


@kernel
def _whiten(fit: Record) -> float:
    """Change the axes so that the curvature along them is the identity. Returns how far from it that was.

    Eliminating from the last axis to the first keeps the factor lower triangular.
    """
    distance = 0.0
    for axis in range(fit.parameters - 1, -1, -1):
        pivot = math.sqrt(max(abs(fit.curvature[axis, axis]), 1e-3))
        distance = max(distance, abs(math.log(pivot)))
        fit.gradient[axis] /= pivot
        for row in range(axis, fit.parameters):
            fit.factor[row, axis] /= pivot
        for other in range(axis):
            fit.curvature[other, axis] /= pivot
        for other in range(axis):
            share = fit.curvature[other, axis]
            fit.gradient[other] -= share * fit.gradient[axis]
            for row in range(axis, fit.parameters):
                fit.factor[row, other] -= share * fit.factor[row, axis]
            for earlier in range(other + 1):
                fit.curvature[earlier, other] -= share * fit.curvature[earlier, axis]
    return distance


@kernel
def _advance(density: Density, model: Record, fit: Record) -> float:
    """Take the best of Newton's step, its halves, and none. Returns the rise in log-density."""
    for row in range(fit.parameters):
        step = 0.0
        for axis in range(row + 1):
            step += fit.factor[row, axis] * fit.gradient[axis]
        fit.points[row, 0] = fit.mode[row]
        for slot in range(1, _HALVINGS):
            fit.points[row, slot] = fit.mode[row] + step
            step /= 2
    density(model, fit.points, _HALVINGS, fit.logs)
    best = 0
    for slot in range(1, _HALVINGS):
        if fit.logs[slot] > fit.logs[best]:
            best = slot
    for row in range(fit.parameters):
        fit.mode[row] = fit.points[row, best]
    return fit.logs[best] - fit.logs[0]


@kernel
def approximate(density: Density, model: Record, fit: Record) -> bool:
    """From the start that `start_at` gave. False if the search does not settle."""
    for _ in range(60):
        _differentiate(density, model, fit)
        distance = _whiten(fit)
        if _advance(density, model, fit) < 0.01 and distance < 0.3:
            return True
    return False
