"""A posterior as a sum of strata, in each of which it has one mode.

A stratum fixes the component of each mixture prior, and the hyperparameter at one rung of a quadrature ladder.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from trialdesign.engine.jit import Record, inline_kernel, kernel

MAX_STRATA = 256

# The hyperparameter's prior, with the meaning of `first` and `second`.
FIXED = 0  # its value
HALF_NORMAL = 1  # its scale
INVERSE_GAMMA = 2  # the shape and scale of its square
LOGNORMAL = 3  # the mean and SD of its logarithm

STRATUM = np.dtype(
    [
        ("value", "f8"),
        ("choice", "i8"),  # which components
        ("log_weight", "f8"),  # the hyperparameter's prior mass on this rung
        ("log_mass", "f8"),  # that, and the evidence
        ("share", "f8"),  # of the posterior; 0 if it is left out
        ("at_zero", "i8"),  # the lowest rung of a ladder that starts at 0
    ]
)

# Rungs are evenly spaced in log(value), or for a half-normal prior in asinh(value / bend).
STRATA = np.dtype(
    [(name, "f8") for name in ("first", "second", "bend", "bend_share", "start", "step", "reach", "largest_share")]
    + [("prior", "i8"), ("choices", "i8"), ("used", "i8"), ("each", STRATUM, (MAX_STRATA,))]
)

# evidence(model, index) fits one stratum, and returns its rough log evidence, or NaN.
Evidence: TypeAlias = Callable[[Any, int], float]

_DROP = 10.0  # a rung this far under the best, in logarithms, holds nothing
_NEGLIGIBLE = 2e-5


@kernel
def log_prior(strata: Record, value: float) -> float:
    """The log density of the hyperparameter's logarithm, up to a constant."""
    if strata.prior == HALF_NORMAL:
        return math.log(value) - (value / strata.first) ** 2 / 2
    if strata.prior == INVERSE_GAMMA:
        return -2 * strata.first * math.log(value) - strata.second / value**2
    return -(((math.log(value) - strata.first) / strata.second) ** 2) / 2 if strata.prior == LOGNORMAL else 0.0


@inline_kernel
def _place(strata: Record, stratum: Record, position: float, step: float) -> None:
    stratum.value = strata.first if strata.prior == FIXED else math.exp(position)
    if strata.prior == HALF_NORMAL:
        stratum.value = strata.bend * math.sinh(position)
        step /= math.tanh(position)
    stratum.log_weight = log_prior(strata, stratum.value) + math.log(step)


@inline_kernel
def _climb(evidence: Evidence, model: Any, strata: Record, choice: int) -> bool:
    """Add one ladder, halving its step until no rung holds too much."""
    first, start, step = strata.used, strata.start, strata.step
    for _ in range(12):
        top, strata.used = -math.inf, first
        while True:
            if strata.used == MAX_STRATA:
                return False
            stratum = strata.each[strata.used]
            _place(strata, stratum, start + (strata.used - first + 0.5) * step, step)
            stratum.choice = choice
            stratum.at_zero = strata.prior == HALF_NORMAL and start == 0 and strata.used == first
            stratum.log_mass = stratum.log_weight + evidence(model, strata.used)
            strata.used += 1
            if strata.prior == FIXED or not math.isfinite(stratum.log_mass):
                return math.isfinite(stratum.log_mass)
            top = max(top, stratum.log_mass)
            if stratum.log_mass < top - _DROP and stratum.value > strata.reach:
                break
        total, empty = 0.0, 0
        for index in range(first, strata.used):
            total += math.exp(strata.each[index].log_mass - top)
            empty += total < math.exp(-_DROP)
        if strata.prior != HALF_NORMAL and strata.each[first].log_mass > top - _DROP:
            start -= 8 * step  # the data pull below the prior's own range
        elif total * strata.largest_share < 1:
            start, step = start + max(empty - 1, 0) * step, step / 2
        else:
            return True
    return False


@inline_kernel
def lay_out(evidence: Evidence, model: Any, strata: Record, finest: float) -> bool:
    """Find the strata and their rough shares. `finest` is the least standard error of a cell. False on failure."""
    strata.used, strata.bend = 0, strata.bend_share * min(strata.first, finest)
    for choice in range(strata.choices):
        if not _climb(evidence, model, strata, choice):
            return False
    for index in range(strata.used):
        strata.each[index].share = 1.0
    _normalise(strata)
    for index in range(strata.used):
        strata.each[index].share *= strata.each[index].share > _NEGLIGIBLE
    return True


@kernel
def _normalise(strata: Record) -> None:
    top, total = -math.inf, 0.0
    for index in range(strata.used):
        top = max(top, strata.each[index].log_mass) if strata.each[index].share else top
    for index in range(strata.used):
        stratum = strata.each[index]
        stratum.share = math.exp(stratum.log_mass - top) if stratum.share else 0.0
        total += stratum.share
    for index in range(strata.used):
        strata.each[index].share /= total


@kernel
def settle(strata: Record) -> None:
    """Set the shares, once the masses are exact.

    A comparison of two cells has a slope in the spread at 0, which costs the midpoint rule its order. Moving a
    little weight among the lowest three rungs is Euler and Maclaurin's correction for that slope.
    """
    _normalise(strata)
    for index in range(strata.used - 2):
        low, middle, high = strata.each[index], strata.each[index + 1], strata.each[index + 2]
        if low.at_zero and high.share and 0 < low.share < 4 * middle.share:
            moved = low.share * (low.share / middle.share) ** 0.125 / 24
            low.share, middle.share, high.share = low.share + 2 * moved, middle.share - 3 * moved, high.share + moved
