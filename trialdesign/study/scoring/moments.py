"""Running means with their Monte Carlo errors, in constant memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Moments = NDArray[np.float64]  # along the first axis: count, mean, sum of squared deviations


def moments(values: NDArray[Any]) -> Moments:
    """Over the last axis, NaN left out."""
    present = ~np.isnan(values)
    count = present.sum(axis=-1)
    filled = np.where(present, values, 0.0)
    mean = filled.sum(axis=-1) / np.maximum(count, 1)
    deviations = (filled - mean[..., np.newaxis]) * present
    return np.stack([count, mean, np.einsum("...t,...t->...", deviations, deviations)])


def pool(first: Moments, second: Moments) -> Moments:
    count = first[0] + second[0]
    gap, share = second[1] - first[1], second[0] / np.maximum(count, 1)
    return np.stack([count, first[1] + gap * share, first[2] + second[2] + gap * gap * first[0] * share])


def mean_and_error(pooled: Moments) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mean is NaN without a value, and the error without two."""
    count, mean, squares = pooled
    error = np.sqrt(squares / np.where(count > 1, count * (count - 1), np.nan))
    constant = error < 1e-15 * np.abs(mean)  # all that is left is rounding
    return np.where(count > 0, mean, np.nan), np.where(constant, 0.0, error)
