"""Conventional tests, the log-rank test aside.

Each gives the one-sided p-value against the alternative that the arm's parameter is higher than the null boundary,
or NaN where the test is undefined. `than` is NaN for a comparison with the control; otherwise it is the null value
of the arm's own parameter, and `control` and `shift` play no part.
"""

import math

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.numerics.special import normal_cdf, student_cdf
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.solver import BINARY, COUNT, NORMAL, TIME_TO_EVENT


@inline_kernel
def upper_tail(score: float, variance: float) -> float:
    return normal_cdf(-score / math.sqrt(variance)) if variance > 0 else math.nan


@kernel
def z_test(
    outcome: int, arm: Record, control: Record, than: float, shift: float, sd: float, dispersion: float
) -> float:
    """The score test. `shift` is the null difference or, for counts and (constant) hazards, the null log ratio."""
    if outcome == TIME_TO_EVENT:
        return _rate_test(arm, control, than, shift, 0.0)
    if arm.outcomes == 0 or (math.isnan(than) and control.outcomes == 0):
        return math.nan
    if outcome == BINARY:
        return _proportion_test(arm, control, than, shift)
    if outcome == COUNT:
        return _rate_test(arm, control, than, shift, dispersion)
    if outcome == NORMAL:
        excess, unit_variance = _excess_mean(arm, control, than, shift)
        return upper_tail(excess, sd * sd * unit_variance)
    return math.nan


@kernel
def t_test(arm: Record, control: Record, than: float, shift: float) -> float:
    """Student's test, with the variance pooled over the two groups."""
    freedom, squares = arm.outcomes - 1, arm.squares
    if math.isnan(than):
        if control.outcomes == 0:
            return math.nan
        freedom += control.outcomes - 1
        squares += control.squares
    if arm.outcomes == 0 or freedom < 1 or squares <= 0:
        return math.nan
    excess, unit_variance = _excess_mean(arm, control, than, shift)
    return student_cdf(freedom, -excess / math.sqrt(squares / freedom * unit_variance))


@inline_kernel
def _excess_mean(arm: Record, control: Record, than: float, shift: float) -> tuple[float, float]:
    """How far the arm's mean lies above the null, and the variance of that if one outcome's is 1."""
    mean = arm.total / arm.outcomes
    if math.isnan(than):
        return mean - control.total / control.outcomes - shift, 1 / arm.outcomes + 1 / control.outcomes
    return mean - than, 1 / arm.outcomes


@kernel
def _proportion_test(arm: Record, control: Record, than: float, shift: float) -> float:
    excess, unit_variance = _excess_mean(arm, control, than, shift)
    if not math.isnan(than):
        return upper_tail(excess, than * (1 - than) * unit_variance)
    if shift == 0:
        pooled = (arm.total + control.total) / (arm.outcomes + control.outcomes)
        return upper_tail(excess, pooled * (1 - pooled) * unit_variance)
    if abs(shift) >= 1:
        return math.nan
    rate = _likeliest_null_rate(arm, control, shift)
    control_rate = rate - shift
    return upper_tail(excess, rate * (1 - rate) / arm.outcomes + control_rate * (1 - control_rate) / control.outcomes)


@kernel
def _likeliest_null_rate(arm: Record, control: Record, shift: float) -> float:
    """The arm's maximum-likelihood rate given that it exceeds the control's by `shift`: a cubic's middle root."""
    patients = arm.outcomes + control.outcomes
    responses = arm.total + control.total
    quadratic = -(patients + responses + shift * (patients + arm.outcomes)) / patients
    linear = (responses + shift * (patients + 2 * arm.total + shift * arm.outcomes)) / patients
    constant = -arm.total * shift * (1 + shift) / patients
    radius = math.sqrt(quadratic * quadratic / 9 - linear / 3)
    cosine = (quadratic**3 / 27 - quadratic * linear / 6 + constant / 2) / radius**3
    root = 2 * radius * math.cos((math.pi + math.acos(min(max(cosine, -1.0), 1.0))) / 3) - quadratic / 3
    return min(max(root, shift, 0.0), 1 + shift, 1.0)


@kernel
def _rate_test(arm: Record, control: Record, than: float, shift: float, dispersion: float) -> float:
    """At a rate r, a group's total has the mean m = r × exposure and the variance m × (1 + r × spread)."""
    if arm.exposure <= 0:
        return math.nan
    spread = dispersion * arm.exposure / max(arm.outcomes, 1.0)
    if not math.isnan(than):
        return upper_tail(arm.total - than * arm.exposure, than * arm.exposure * (1 + than * spread))
    events = arm.total + control.total
    if control.exposure <= 0 or events == 0:
        return math.nan
    # The null ratio is folded into the arm's exposure, so that both groups have one rate: a quadratic's root.
    ratio = math.exp(shift)
    exposure, spread = ratio * arm.exposure, ratio * spread
    control_spread = dispersion * control.exposure / max(control.outcomes, 1.0)
    quadratic = exposure * control_spread + control.exposure * spread
    linear = exposure + control.exposure - arm.total * control_spread - control.total * spread
    rate = 2 * events / (linear + math.sqrt(linear * linear + 4 * quadratic * events))
    information = rate * exposure / (1 + rate * spread)
    control_information = rate * control.exposure / (1 + rate * control_spread)
    score = (arm.total - rate * exposure) / (1 + rate * spread)
    return upper_tail(score, information * control_information / (information + control_information))


@kernel
def rank_test(patients: Record, data: Record, arm: int, control: int, categories: int, work: Floats) -> float:
    """Wilcoxon's rank-sum test with ties, for a higher category. `work` has at least 2 × `categories` elements."""
    counts, control_counts = work[:categories], work[categories : 2 * categories]
    size = _count_categories(patients, data, arm, counts)
    control_size = _count_categories(patients, data, control, control_counts)
    if size == 0 or control_size == 0:
        return math.nan
    total = size + control_size
    below = score = squares = 0.0
    for category in range(categories):
        tied = counts[category] + control_counts[category]
        centred_rank = below + (tied - total) / 2
        score += counts[category] * centred_rank
        squares += tied * centred_rank * centred_rank
        below += tied
    return upper_tail(score, size * control_size * squares / (total * (total - 1)))


@kernel
def _count_categories(patients: Record, data: Record, arm: int, counts: Floats) -> float:
    counts[:] = 0.0
    rows = patients[data.arms[arm].first : min(data.arms[arm].last, data.enrolled)]
    for row in range(len(rows)):
        if rows[row].arm == arm and rows[row].seen >= 0:
            counts[int(rows[row].value)] += 1
    return counts.sum()
