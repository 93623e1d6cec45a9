"""Whether outcomes move with the order of entry, within arms."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from trialdesign.study.monitoring.weighting import Sample

FEWEST = 20  # outcomes
TRIM = 0.1  # no change point is sought in this share of the patients at either end


class Trend(NamedTuple):
    slope: float  # the change in the mean outcome, or in the rate, from the first patient to the last
    slope_p_value: float
    change_after: int  # the patient, by order of entry
    change: float
    change_p_value: float


def time_trend(sample: Sample) -> Trend | None:
    """Score tests on each patient's departure from their own arm's mean; None if there is too little to test."""
    places = np.flatnonzero(sample.counted[0])
    cell, value, size = (column[0, places] for column in (sample.cell, sample.value, sample.size))
    if len(places) < FEWEST:
        return None
    time = places / (sample.cell.shape[1] - 1)
    residual, spread = np.zeros(len(places)), np.zeros(len(places))
    slope_variance = slope_weight = 0.0
    step_weight = np.zeros(len(places))
    for own in (cell == each for each in np.unique(cell)):
        total, count = size[own].sum(), own.sum()
        if count < 2 or not total:
            continue
        residual[own] = value[own] - size[own] * value[own].sum() / total
        variance = (residual[own] ** 2).sum() / total * count / (count - 1)
        before = np.cumsum(size * own)
        step_weight += before * (total - before) / total
        spread += variance * before * (total - before) / total
        weight = (size[own] * (time[own] - np.average(time[own], weights=size[own])) ** 2).sum()
        slope_weight, slope_variance = slope_weight + weight, slope_variance + variance * weight
    middle = np.abs(np.cumsum(size) / size.sum() - 0.5) <= 0.5 - TRIM
    middle &= spread > 1e-9 * spread.max()
    if not middle.any() or np.abs(residual).max() <= 1e-12 * np.abs(value).max():
        return None
    score, steps = float(residual @ time), -np.cumsum(residual)[middle]
    scores = np.abs(steps) / np.sqrt(spread[middle])
    best = int(scores.argmax())
    return Trend(
        score / slope_weight,
        2 * float(ndtr(-abs(score) / math.sqrt(slope_variance))),
        int(places[middle][best]) + 1,
        float(steps[best] / step_weight[middle][best]),
        _tail_of_largest(float(scores[best])),
    )


def _tail_of_largest(z: float) -> float:
    """Miller and Siegmund's approximation for the largest standardised difference over all splits."""
    if z < 1.2:  # under its own peak, where it no longer falls with z
        return 1.0
    density = math.exp(-z * z / 2) / math.sqrt(2 * math.pi)
    return min(1.0, density * ((z - 1 / z) * 2 * math.log((1 - TRIM) / TRIM) + 4 / z))
