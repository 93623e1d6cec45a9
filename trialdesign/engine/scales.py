"""From the link scale, on which a solver works, to the scale that a query names, and back."""

import math

import numpy as np

from trialdesign.engine.jit import at, inline_kernel, kernel, vector_kernel
from trialdesign.engine.numerics import vectors
from trialdesign.engine.numerics.elementary import exp_and_expm1
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.solver import IDENTITY, LOG, LOGIT


@inline_kernel
def rescaled(value: float, link: int, scale: int) -> float:
    if scale == link:
        return value
    if link == IDENTITY:
        natural = value
    elif link == LOG:
        natural = math.exp(value)
    elif scale == LOG:
        return min(value, 0.0) - math.log1p(math.exp(-abs(value)))
    else:
        natural = 1 / (1 + exp_and_expm1(-value)[0])
    if scale == IDENTITY:
        return natural
    return np.log(natural) if scale == LOG else np.log(natural / (1 - natural))


@kernel
def to_link(value: float, link: int, scale: int) -> float:
    """Infinite for a value beyond the parameter's range."""
    result = rescaled(value, scale, link)
    return result if result == result else -math.inf if scale == IDENTITY and value <= 0 else math.inf


@vector_kernel
def put_on_scale(values: Floats, link: int, scale: int, count: int, out: Floats) -> None:
    if scale == link:
        vectors.copy(values, count, out)
    elif link == LOGIT and scale == IDENTITY:  # the usual change, which vectorises when it stands alone
        for slot in range(at(count)):
            out[slot] = rescaled(values[slot], LOGIT, IDENTITY)
    else:
        for slot in range(count):
            out[slot] = rescaled(values[slot], link, scale)
