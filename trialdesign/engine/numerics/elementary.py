"""exp and log as plain arithmetic, because a loop that calls the C library does not vectorise."""

import math

import numpy as np

from trialdesign.engine.jit import fused_kernel, kernel

LARGEST_EXPONENT = 700.0  # exp treats anything larger as this
_LOG_2 = math.log(2)
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_INTEGERS = 2.0**52  # adding this leaves a whole number in a float's lowest bits
_INTEGERS_BITS = int(np.float64(_INTEGERS).view(np.int64))


@fused_kernel
def _reduce(x: float) -> tuple[float, float]:
    """exp(x) = the first × exp(the second), which is within ±0.35. The first is 0 below the range of floats."""
    x = x if x > -709.0 else -709.0
    x = x if x < LARGEST_EXPONENT else LARGEST_EXPONENT
    twos = np.rint(x * (1 / _LOG_2))
    bits = np.float64(twos + (_INTEGERS + 1023)).view(np.int64) << 52
    return np.int64(bits).view(np.float64), x - twos * _LOG_2  # type: ignore[return-value]


@fused_kernel
def exp_and_expm1(x: float) -> tuple[float, float]:
    scale, r = _reduce(x)
    r2 = r * r
    r4 = r2 * r2
    low = (1 / 2 + r * (1 / 6)) + r2 * (1 / 24 + r * (1 / 120))
    middle = (1 / 720 + r * (1 / 5040)) + r2 * (1 / 40320 + r * (1 / 362880))
    high = (1 / 3628800 + r * (1 / 39916800)) + r2 * (1 / 479001600 + r * (1 / 6227020800))
    excess = scale * (r + r2 * (low + r4 * (middle + r4 * high)))
    return scale + excess, excess if scale == 1 else scale + excess - 1


@fused_kernel
def rough_exp(x: float) -> float:
    """To a relative 1e-8."""
    scale, r = _reduce(x)
    r2 = r * r
    low = (1 + r) + r2 * (1 / 2 + r * (1 / 6))
    return scale * (low + r2 * r2 * ((1 / 24 + r * (1 / 120)) + r2 * (1 / 720 + r * (1 / 5040))))


@fused_kernel
def log_of(value: float, excess: float) -> float:
    """The logarithm of a positive value. `excess` is value − 1, worked out so as to keep its digits near 0."""
    bits = np.float64(value).view(np.int64)
    biased = (bits - _ROOT_HALF_BITS + (1023 << 52)) >> 52
    twos = np.int64(biased | _INTEGERS_BITS).view(np.float64) - (_INTEGERS + 1023)
    fraction = excess if twos == 0 else np.int64(bits - ((biased - 1023) << 52)).view(np.float64) - 1
    s = fraction / (2 + fraction)
    s2 = s * s
    s4 = s2 * s2
    s8 = s4 * s4
    low = (2 / 3 + s2 * (2 / 5)) + s4 * (2 / 7 + s2 * (2 / 9))
    high = (2 / 11 + s2 * (2 / 13)) + s4 * (2 / 15 + s2 * (2 / 17)) + s8 * (2 / 19)
    return twos * _LOG_2 + s * (2 + s2 * (low + s8 * high))  # type: ignore[return-value]


@kernel
def logistic(x: float) -> tuple[float, float]:
    """p and 1 − p at log odds x. Neither is quite 0."""
    small = math.exp(-min(abs(x), LARGEST_EXPONENT))
    large = 1 / (1 + small)
    return (large, small * large) if x > 0 else (small * large, large)


@kernel
def divergence(share: float, chance: float) -> float:
    """The log likelihood ratio, for each trial, that this share of successes gives against this chance."""
    successes = share * math.log(share / chance) if share > 0 else 0.0
    return successes + ((1 - share) * math.log((1 - share) / (1 - chance)) if share < 1 else 0.0)
