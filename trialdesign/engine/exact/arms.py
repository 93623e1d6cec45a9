"""Each arm's own posterior: bringing it up to date, normalising it, and its tails and moments."""

import math

import numpy as np

from trialdesign.engine.exact.axis import add_track, begin, from_link, is_link
from trialdesign.engine.exact.functions import beta_tail, trigamma
from trialdesign.engine.exact.grid import sum_part_on_grid
from trialdesign.engine.exact.layout import BETA, GAMMA, GAUSSIAN, IMPROPER, LOWER, OTHER, STUDENT, TOTALS
from trialdesign.engine.exact.panels import march
from trialdesign.engine.exact.parts import add_data, change, locate, log_area
from trialdesign.engine.jit import Record, kernel
from trialdesign.engine.numerics.elementary import logistic
from trialdesign.engine.numerics.special import digamma, gamma_tail, normal_cdf
from trialdesign.engine.solver import BINARY, LOG, NORMAL


@kernel
def is_improper(arm: Record) -> bool:
    return arm.parts[0].form == IMPROPER  # such a prior is never part of a mixture


@kernel
def has_form(arm: Record, form: int) -> int:
    """How many of its parts do."""
    count = 0
    for j in range(arm.count):
        count += arm.parts[j].form == form
    return count


@kernel
def update(state: Record, data: Record, wanted: int) -> None:
    """Bring a set of arms up to date. One whose data have not changed keeps all that is known of it."""
    if state.outcome == NORMAL:
        state.origin = 0.0
        for k in range(state.arm_count):
            summary = data.arms[k]
            if summary.outcomes > 0:  # few digits, so that its product with a count is exact
                state.origin = np.rint(summary.total / summary.outcomes / state.grain) * state.grain
                break
    for k in range(state.arm_count):
        arm, summary = state.arms[k], data.arms[k]
        if not wanted >> k & 1 or (
            arm.outcomes == summary.outcomes
            and arm.total == summary.total
            and arm.squares == summary.squares
            and arm.exposure == summary.exposure
            and arm.origin == state.origin
            and arm.series == data.series
        ):
            continue
        arm.outcomes, arm.total, arm.squares = summary.outcomes, summary.total, summary.squares
        arm.exposure, arm.origin, arm.series = summary.exposure, state.origin, data.series
        state.updates += 1
        arm.weighed, arm.moment_scale, arm.cells, arm.stamp = 0, -1, 0, state.updates
        for j in range(arm.count):
            arm.parts[j] = arm.priors[j]
            add_data(state, arm.parts[j], arm)
            locate(arm.parts[j])
            arm.parts[j].height = 0.0


@kernel
def _integrate_part(state: Record, k: int, j: int, powers: int, above: float) -> None:
    """Integrate a part's density above a point, times each power of the deviation, into the tracks' totals."""
    begin(state, TOTALS)
    state.direction, state.stop, state.tolerance = -1.0, -above, 1e-9
    for power in range(powers):
        track = add_track(state, k, LOWER)
        track.first, track.last, track.power = j, j + 1, power
    if above > -math.inf or not sum_part_on_grid(state):
        march(state)


@kernel
def _rough_height(state: Record, part: Record) -> float:
    return -math.log(part.width if state.outcome == NORMAL else min(part.width, 1.0))


@kernel
def part_log_area(state: Record, k: int, j: int) -> float:
    """The log of the integral of exp(change). Spoils the part's height."""
    part = state.arms[k].parts[j]
    if part.form != OTHER:
        return log_area(part)
    part.height = _rough_height(state, part)
    _integrate_part(state, k, j, 1, -math.inf)
    return math.log(state.tracks[0].total) - part.height


@kernel
def weigh(state: Record, k: int) -> None:
    """Give the parts their posterior weights, and heights that make the arm's density integrate to 1."""
    arm = state.arms[k]
    widest = arm.parts[0]
    for j in range(arm.count):
        arm.parts[j].height = -part_log_area(state, k, j)
        if arm.parts[j].width > widest.width:
            widest = arm.parts[j]
    arm.weighed = 1
    if arm.count == 1:
        return
    # The evidence is prior × likelihood / posterior at any point, and the likelihood there is the same for all.
    x, largest, total = widest.mode, -math.inf, 0.0
    for j in range(arm.count):
        part, prior = arm.parts[j], arm.priors[j]
        moved = state.origin + x
        part.weight = prior.height + change(prior, moved) - part.height - change(part, moved - state.origin)
        largest = max(largest, part.weight)
    for j in range(arm.count):
        total += math.exp(arm.parts[j].weight - largest)
    for j in range(arm.count):
        log_weight = arm.parts[j].weight - largest - math.log(total)
        arm.parts[j].weight = math.exp(log_weight)
        arm.parts[j].height += log_weight


@kernel
def log_density(arm: Record, x: float) -> float:
    largest, total = -math.inf, 0.0
    for j in range(arm.count):
        value = arm.parts[j].height + change(arm.parts[j], x)
        if value > largest:
            largest, total = value, total * math.exp(largest - value) + 1
        elif value > -math.inf:
            total += math.exp(value - largest)
    return largest + math.log(total)


@kernel
def _known_tail(part: Record, x: float) -> float:
    if part.form == GAUSSIAN:
        return normal_cdf((part.mode - x) / part.width)
    if part.form == GAMMA:
        log_point = x + math.log(part.rate)
        if log_point < -600:  # tiny shapes have mass even where the point underflows
            return -math.expm1(part.slope * log_point - math.lgamma(part.slope + 1))
        return gamma_tail(part.slope, math.exp(log_point))
    density = math.exp(part.height + change(part, x)) / part.weight
    if part.form == BETA:
        p, q = logistic(x + part.pivot)
        return beta_tail(part.successes, part.failures, p, q, density)
    z = (x - part.mode) / part.spread
    both = beta_tail(0.5, part.power - 0.5, 1 / (1 + 1 / (z * z)), 1 / (1 + z * z), density * abs(x - part.mode))
    return both / 2 if z > 0 else 1 - both / 2


@kernel
def tail(state: Record, k: int, x: float) -> float:
    """The chance that a weighed or improper arm lies above x on the link scale."""
    arm, total = state.arms[k], 0.0
    if math.isinf(x):
        return 1.0 if x < 0 else 0.0
    if is_improper(arm):
        return 0.5
    for j in range(arm.count):
        part = arm.parts[j]
        if part.weight < 1e-30:
            continue
        if part.form != OTHER:
            total += part.weight * _known_tail(part, x)
        else:
            _integrate_part(state, k, j, 1, x)
            total += state.tracks[0].total
    return min(max(total, 0.0), 1.0)


@kernel
def _known_moments(state: Record, part: Record) -> tuple[float, float]:
    """The mean and variance of g(θ); NaN where there is no closed form."""
    link = is_link(state, state.scale)
    if part.form == BETA:
        a, b = part.successes, part.failures
        if link:
            return digamma(a) - digamma(b) - part.pivot, trigamma(a) + trigamma(b)
        if state.outcome != BINARY:  # the odds of a beta variable
            mean = math.exp(-part.pivot) * a / (b - 1) if b > 1 else math.inf
            return mean, mean * mean * (a + b - 1) / (a * (b - 2)) if b > 2 else math.inf
        if state.scale != LOG:
            return part.p, part.p * part.q / (a + b + 1)
        if b > 1e-5 * a:  # or else the differences cancel
            return digamma(a) - digamma(a + b), trigamma(a) - trigamma(a + b)
    elif part.form == GAMMA:
        if link:
            return digamma(part.slope) - math.log(part.rate), trigamma(part.slope)
        return part.slope / part.rate, part.slope / part.rate / part.rate
    elif part.form == STUDENT:
        return part.mode + state.origin, part.spread**2 / (2 * part.power - 3) if part.power > 1.5 else math.inf
    elif part.form == GAUSSIAN and link:
        return part.mode + state.origin, 1 / part.precision
    elif part.form == GAUSSIAN and state.outcome != BINARY:
        mean = math.exp(part.mode + 0.5 / part.precision)
        return mean, mean * mean * math.expm1(1 / part.precision)
    return math.nan, math.nan


@kernel
def find_moments(state: Record, k: int, scale: int) -> None:
    """Set the arm's mean and variance. A mixture must have been weighed."""
    arm = state.arms[k]
    state.scale = scale
    if is_improper(arm):
        arm.mean, arm.variance = math.nan, math.inf
        return
    mean, squares, weight = 0.0, 0.0, 0.0
    for j in range(arm.count):
        part = arm.parts[j]
        if part.weight == 0:
            continue
        own_mean, own_variance = _known_moments(state, part)
        if math.isnan(own_mean):
            height = part.height
            part.height = _rough_height(state, part)
            _integrate_part(state, k, j, 3, -math.inf)
            part.height = height
            unit, area = state.unit, state.tracks[0].total
            first = state.tracks[1].total / area
            own_mean = from_link(state, scale, part.mode) + unit * first
            own_variance = unit * unit * (state.tracks[2].total / area - first * first)
        squares += part.weight * own_variance
        if weight == 0 or math.isinf(mean + own_mean):
            mean += own_mean
        else:
            squares += (own_mean - mean) ** 2 * weight * part.weight / (weight + part.weight)
            mean += (own_mean - mean) * part.weight / (weight + part.weight)
        weight += part.weight
    arm.mean, arm.variance, arm.moment_scale = mean, squares, scale
