"""Most probabilities lie so far from their bound that an expansion about the modes tells which side they are on."""

import math

from trialdesign.engine.exact.axis import from_link, is_link, to_link
from trialdesign.engine.exact.layout import IMPROPER
from trialdesign.engine.exact.parts import has_two_peaks
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.numerics.special import normal_quantile
from trialdesign.engine.solver import BINARY, IDENTITY, NO_ARM, NORMAL

Expansion = tuple[float, float, float, float]  # mean, variance, third cumulant, and the size of the next terms

_FURTHEST = 5.0  # a bound's normal quantile
_ROUGHEST = 0.4
_LEAST_ALLOWANCE = 0.005  # SDs; a mode is found to a thousandth of one


@inline_kernel
def _student_roughness(power: float, gap: float, spread: float) -> float:
    return 3 / power + 20 * (gap / spread) ** 2 if power > 0 else 0.0


@inline_kernel
def expand(state: Record, part: Record, scale: int, on_link: bool) -> Expansion:
    """Of g(θ), to first order in the part's width."""
    width, p, q = part.width, part.p, part.q
    if part.form == IMPROPER or has_two_peaks(part):
        return 0.0, 1.0, 0.0, math.inf
    if state.outcome == NORMAL:
        roughness = _student_roughness(part.power, part.mode - part.location, part.spread)
        roughness += _student_roughness(part.prior_power, part.mode - part.prior_location, part.prior_spread)
        return part.mode, width * width, 0.0, roughness
    expected = part.rate * math.exp(part.mode) if part.rate > 0 else 0.0
    skew = -((part.successes + part.failures) * p * q * (q - p) + expected) * width**3
    if on_link:
        value, slope, bend = part.mode, 1.0, 0.0
    elif state.outcome != BINARY:
        value = from_link(state, scale, part.mode)
        slope, bend = value, width
    elif scale == IDENTITY:
        value, slope, bend = p, p * q, (q - p) * width
    else:
        value, slope, bend = from_link(state, scale, part.mode), q, -p * width
    sd = slope * width
    return value + sd * (skew + bend) / 2, sd * sd, (skew + 3 * bend) * sd**3, width * width + (skew + 2 * bend) ** 2


@inline_kernel
def clearance(own: Expansion, other: Expansion, shift: float, z: float) -> tuple[float, float]:
    """By how many SDs P(own − other > shift) passes Φ(z), by Cornish and Fisher; and by how many that may be out."""
    variance, roughness = own[1] + other[1], max(own[3], other[3])
    lead = own[0] - other[0] - shift + (own[2] - other[2]) * (z * z - 1) / (6 * variance)
    allowance = _LEAST_ALLOWANCE + roughness * (0.15 + abs(z) * (0.2 + 0.12 * z * z))
    return lead / math.sqrt(variance) - z, allowance if roughness < _ROUGHEST else math.inf


@kernel
def screen(state: Record, query: Record, out: Record) -> int:
    """Answer EXCEEDS with 0 or 1 for the arms that are clearly on one side of the bound, and return them.

    A mixture's probability lies between those of its parts, so where they all agree no weights are needed.
    """
    z, fixed = normal_quantile(query.bound), query.control == NO_ARM
    shift = to_link(state, query.scale, query.shift) if fixed else query.shift
    on_link = fixed or shift == 0 or is_link(state, query.scale)
    passing = failing = query.arms if abs(z) < _FURTHEST else 0
    for j in range(1 if fixed else state.arms[query.control].count):
        other = (
            (0.0, 0.0, 0.0, 0.0) if fixed else expand(state, state.arms[query.control].parts[j], query.scale, on_link)
        )
        for k in range(state.arm_count):
            for i in range(state.arms[k].count if (passing | failing) >> k & 1 else 0):
                margin, allowance = clearance(
                    expand(state, state.arms[k].parts[i], query.scale, on_link), other, shift, z
                )
                passing &= ~(int(not margin > allowance or k == query.control) << k)
                failing &= ~(int(not margin < -allowance or k == query.control) << k)
    for k in range(state.arm_count):
        if (passing | failing) >> k & 1:
            out[k] = passing >> k & 1
    return passing | failing
