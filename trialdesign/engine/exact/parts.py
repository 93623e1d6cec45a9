"""One component of a posterior: its terms, its peak, its area where that is known, and how far it reaches."""

import math

from trialdesign.engine.exact.functions import log_beta_area, log_gamma_area
from trialdesign.engine.exact.layout import BETA, GAMMA, GAUSSIAN, IMPROPER, OTHER, STUDENT
from trialdesign.engine.jit import Record, fused_kernel, inline_kernel, kernel
from trialdesign.engine.numerics.elementary import LARGEST_EXPONENT, exp_and_expm1, log_of, logistic
from trialdesign.engine.solver import BINARY, NORMAL


@fused_kernel
def logistic_change(step: float, p: float, q: float) -> tuple[float, float]:
    """The changes in log p and log q when the log odds move by `step`, each to full relative accuracy."""
    return logistic_logs(step, p, q, logistic_excess(step, p, q))


@fused_kernel
def logistic_excess(step: float, p: float, q: float) -> float:
    return (p if p < q else q) * exp_and_expm1(step if p < q else -step)[1]


@fused_kernel
def logistic_logs(step: float, p: float, q: float, excess: float) -> tuple[float, float]:
    rise = step if p < q else -step  # of the smaller of the two
    larger = -log_of(1 + excess, excess) - (rise - LARGEST_EXPONENT if rise > LARGEST_EXPONENT else 0.0)
    return (larger + rise, larger) if p < q else (larger, larger + rise)


@fused_kernel
def student_change(step: float, gap: float, spread: float) -> float:
    """The change in log(spread² + gap²) when the gap grows by `step`."""
    inverse = 1 / (spread * spread + gap * gap)
    moved = gap + step
    return log_of((spread * spread + moved * moved) * inverse, step * (gap + moved) * inverse)


@kernel
def change(part: Record, x: float) -> float:
    """The log density at x less that at the mode. Each term is a difference, so large counts lose no digits."""
    step = x - part.mode
    total = part.slope * step - part.precision * step * (step / 2 + (part.mode - part.centre))
    if part.successes + part.failures > 0:
        log_p, log_q = logistic_change(step, part.p, part.q)
        total += part.successes * log_p + part.failures * log_q
    if part.rate > 0:
        total -= part.rate * math.exp(part.mode) * exp_and_expm1(step)[1]
    if part.power > 0:
        total -= part.power * student_change(step, part.mode - part.location, part.spread)
    if part.prior_power > 0:
        total -= part.prior_power * student_change(step, part.mode - part.prior_location, part.prior_spread)
    return total


@kernel
def add_rates(part: Record, events: float, exposure: float) -> None:
    """Multiply by a Poisson likelihood."""
    part.slope += events
    part.rate += exposure
    if part.form != GAMMA and events + exposure > 0:
        part.form = OTHER


@kernel
def add_trials(part: Record, successes: float, failures: float) -> None:
    """Multiply by a binomial likelihood, or a negative binomial one."""
    part.successes += successes
    part.failures += failures
    if part.form == GAMMA and part.rate == 0:  # exp(x) is proportional to p / q
        part.successes += part.slope
        part.failures -= part.slope
        part.slope, part.form = 0.0, BETA
    elif part.form != BETA and successes + failures > 0:
        part.form = OTHER


@kernel
def add_data(state: Record, part: Record, arm: Record) -> None:
    """Turn a copy of a prior into the posterior, but for `locate`."""
    count = arm.outcomes
    if state.outcome == BINARY:
        add_trials(part, arm.total, count - arm.total)
    elif state.dispersion > 0:
        add_trials(part, arm.total, count / state.dispersion)
    elif state.outcome != NORMAL:
        add_rates(part, arm.total, arm.exposure)
    else:
        part.centre -= state.origin
        part.location -= state.origin
        part.mode -= state.origin
        if count == 0:
            return
        mean = (arm.total - count * state.origin) / count
        if state.sd_known:
            precision = count / (state.sd * state.sd)
            part.centre = mean + (part.centre - mean) * (part.precision / (part.precision + precision))
            part.precision += precision
            part.form = OTHER if part.form == STUDENT else GAUSSIAN
        else:
            part.prior_power, part.prior_location, part.prior_spread = part.power, part.location, part.spread
            part.power, part.location = (count + 1) / 2, mean
            part.spread = math.sqrt((state.sd * state.sd + arm.squares) / count)
            part.form = STUDENT if part.form == IMPROPER else OTHER


@kernel
def _climb_concave(part: Record) -> tuple[float, float]:
    """The mode and width of a log-concave part: Newton's method from the prior's mode, kept within a bracket."""
    x, low, high, stride, curvature = part.mode, -math.inf, math.inf, 2.0, 1.0
    for _ in range(500):
        p, q = logistic(x + part.pivot)
        expected = part.rate * math.exp(min(x, 600.0))
        gradient = part.successes * q - part.failures * p + part.slope - expected - part.precision * (x - part.centre)
        curvature = (part.successes + part.failures) * p * q + expected + part.precision
        step = gradient / curvature
        if abs(step) < 1e-3 and step * gradient < 1e-6:
            break
        low, high = (x, high) if gradient > 0 else (low, x)
        if abs(step) > 0.5:  # far out, where exponential terms make Newton's steps crawl or leap
            step = math.copysign(stride, step)
            stride *= 2
        x = x + step if low < x + step < high else (low + high) / 2
    return x, 1 / math.sqrt(curvature)


@kernel
def _climb_heavy(part: Record, x: float) -> tuple[float, float]:
    """The peak nearest x of a part with Student terms, and a lower bound on its width, by reweighted means."""
    precision = 1.0
    for _ in range(200):
        gap, prior_gap = part.location - x, part.prior_location - x
        pull = 2 * part.power / (part.spread**2 + gap**2)
        prior_pull = 2 * part.prior_power / (part.prior_spread**2 + prior_gap**2) if part.prior_power > 0 else 0.0
        precision = pull + prior_pull + part.precision
        step = (pull * gap + prior_pull * prior_gap + part.precision * (part.centre - x)) / precision
        x += step
        if step * step * precision < 1e-6:
            break
    return x, 1 / math.sqrt(precision)


@kernel
def locate(part: Record) -> None:
    """Find the peak or peaks, and notice an improper part."""
    if part.form == BETA and part.failures > 0:
        a, b = part.successes, part.failures
        part.mode, part.width = math.log(a / b) - part.pivot, math.sqrt(1 / a + 1 / b)
        part.p, part.q = a / (a + b), b / (a + b)
    elif part.form == GAMMA and part.rate > 0:
        part.mode, part.width = math.log(part.slope / part.rate), 1 / math.sqrt(part.slope)
    elif part.form == GAUSSIAN:
        part.mode, part.width = part.centre, 1 / math.sqrt(part.precision)
        part.p, part.q = logistic(part.mode)
    elif part.form == STUDENT:
        part.mode, part.width = part.location, part.spread / math.sqrt(2 * part.power)
    elif part.form != OTHER:
        part.form, part.mode, part.p, part.q = IMPROPER, -part.pivot, 0.5, 0.5
    elif part.power == 0:
        part.mode, part.width = _climb_concave(part)
        part.p, part.q = logistic(part.mode + part.pivot)
    else:  # there are two peaks at most, each reached from the centre of its own factor
        part.mode, part.width = _climb_heavy(part, part.location)
        mode, width = _climb_heavy(part, part.prior_location if part.prior_power > 0 else part.centre)
        if change(part, mode) > 0:
            part.mode, part.width, mode, width = mode, width, part.mode, part.width
        if change(part, mode) > -100:
            part.second_mode, part.second_width = mode, width
            return
    part.second_mode, part.second_width = part.mode, part.width


@inline_kernel
def has_two_peaks(part: Record) -> bool:
    return abs(part.second_mode - part.mode) > 0.1 * part.width


@kernel
def log_area(part: Record) -> float:
    """The log of the integral of exp(change), for a part of known form."""
    if part.form == BETA:
        return log_beta_area(part.successes, part.failures)
    if part.form == GAMMA:
        return log_gamma_area(part.slope)
    if part.form == GAUSSIAN:
        return math.log(part.width * math.sqrt(2 * math.pi))
    half_df = part.power - 0.5
    log_peak = -half_df * math.log1p(0.5 / half_df) + 0.5 * math.log(0.5 / part.power)
    return math.log(part.spread) + log_beta_area(half_df, 0.5) + log_peak


@kernel
def reach(part: Record, direction: float, depth: float) -> float:
    """A point, above or below the mode, beyond which lies about exp(−depth) of the part's mass, or less."""
    gaussian = math.sqrt(2 * depth) * part.width
    if part.form == GAUSSIAN:
        distance = gaussian
    elif part.form == STUDENT:
        distance = part.spread * math.sqrt(math.expm1(depth / (part.power - 0.5)))
    elif part.form == GAMMA and direction > 0:
        distance = math.log1p(gaussian + gaussian * gaussian / 2)
    elif part.form != OTHER:  # an exponential tail
        linear = depth / (part.failures if direction > 0 else part.successes + part.slope)
        distance = math.sqrt(gaussian * gaussian + linear * linear) + linear / 3
    else:
        start = direction * max(direction * part.mode, direction * part.second_mode)
        distance = gaussian if part.power > 0 else min(gaussian, 4.0)
        while change(part, start + direction * distance) + math.log(distance / gaussian + 1) > -depth:
            distance *= 1.25
            if distance > 1e150:
                break
        return start + direction * distance
    return part.mode + direction * distance
