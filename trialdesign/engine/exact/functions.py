"""Special functions that SciPy lacks, or has only in a form that costs more than a whole analysis."""

import math

from trialdesign.engine.jit import kernel


@kernel
def log_gamma_area(shape: float) -> float:
    """log Γ(a) − a log a + a: the log of the area under a log-gamma density whose peak is 1. Nothing cancels."""
    if shape < 15:
        return math.lgamma(shape) - shape * math.log(shape) + shape
    r = 1 / (shape * shape)
    series = (1 / 12 - r * (1 / 360 - r * (1 / 1260 - r * (1 / 1680 - r / 1188)))) / shape
    return 0.5 * math.log(2 * math.pi / shape) + series


@kernel
def log_beta_area(a: float, b: float) -> float:
    """The same for a beta density on the log-odds scale."""
    return log_gamma_area(a) + log_gamma_area(b) - log_gamma_area(a + b)


@kernel
def trigamma(x: float) -> float:
    total = 0.0
    while x < 15:
        total += 1 / (x * x)
        x += 1
    r = 1 / (x * x)
    return total + r / 2 + (1 + r * (1 / 6 - r * (1 / 30 - r * (1 / 42 - r * (1 / 30 - r * 5 / 66))))) / x


@kernel
def beta_tail(a: float, b: float, p: float, q: float, density: float) -> float:
    """P(Beta(a, b) > p), given q = 1 − p and density = p^a q^b / B(a, b). The continued fraction of DLMF 8.17.22."""
    upper = p * (a + b + 2) > a + 1
    if upper:
        a, b, p = b, a, q
    # Convergents by the forward recurrence, which keeps divisions off the critical path.
    top, last_top, bottom, last_bottom = 1.0, 1.0, 1 - (a + b) * p / (a + 1), 1.0
    m = 1.0
    while abs(top * last_bottom - last_top * bottom) > 1e-14 * abs(top * last_bottom) or m == 1:
        twice = a + 2 * m
        shared = p / ((twice - 1) * twice * (twice + 1))
        even = m * (b - m) * (twice + 1) * shared
        odd = -(a + m) * (a + b + m) * (twice - 1) * shared
        last_top, last_bottom = top + even * last_top, bottom + even * last_bottom
        top, bottom = last_top + odd * top, last_bottom + odd * bottom
        if abs(bottom) < 1e-100:
            top, last_top, bottom, last_bottom = top * 1e100, last_top * 1e100, bottom * 1e100, last_bottom * 1e100
        m += 1
    tail = density * top / (a * bottom)
    return tail if upper else 1 - tail
