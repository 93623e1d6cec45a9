"""Conventional tests.

Each gives the one-sided p-value against the alternative that the arm's parameter is higher than the null boundary,
or NaN where the test is undefined. `than` is NaN for a comparison with the control; otherwise it is the null value
of the arm's own parameter, and `control` and `shift` play no part.
"""

import math

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.solver import BINARY, COUNT, NORMAL, PENDING, TIME_TO_EVENT
from trialdesign.engine.special import normal_cdf, student_cdf

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]

# Follow-up times closer than this share of the latest event time are tied: they come from subtracting dates.
_TIE = 1e-10
_CROWDED = 24  # the most events in one bucket that insertion sorts quickly


@inline_kernel
def _upper_tail(score: float, variance: float) -> float:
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
        return _upper_tail(excess, sd * sd * unit_variance)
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
        return _upper_tail(excess, than * (1 - than) * unit_variance)
    if shift == 0:
        pooled = (arm.total + control.total) / (arm.outcomes + control.outcomes)
        return _upper_tail(excess, pooled * (1 - pooled) * unit_variance)
    if abs(shift) >= 1:
        return math.nan
    rate = _likeliest_null_rate(arm, control, shift)
    control_rate = rate - shift
    return _upper_tail(excess, rate * (1 - rate) / arm.outcomes + control_rate * (1 - control_rate) / control.outcomes)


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
        return _upper_tail(arm.total - than * arm.exposure, than * arm.exposure * (1 + than * spread))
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
    return _upper_tail(score, information * control_information / (information + control_information))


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
    return _upper_tail(score, size * control_size * squares / (total * (total - 1)))


@kernel
def _count_categories(patients: Record, data: Record, arm: int, counts: Floats) -> float:
    counts[:] = 0.0
    rows = patients[data.arms[arm].first : min(data.arms[arm].last, data.enrolled)]
    for row in range(len(rows)):
        if rows[row].arm == arm and rows[row].seen >= 0:
            counts[int(rows[row].value)] += 1
    return counts.sum()


@kernel
def log_rank_test(patients: Record, data: Record, arm: int, control: int, shift: float, work: Floats) -> float:
    """The score test that the log hazard ratio is `shift`. `work` has 6 × len(patients) + 1024 elements.

    Only the events are sorted; censored patients are counted into the gaps between them.
    A time's sign bit marks the control's patients.
    """
    room = len(patients) + 2
    times = work[:room]
    events, split, size = _gather_times(patients, data, arm, control, times)
    if events == 0:
        return math.nan
    ordered = work[room : room + events + 1]
    ends = work[2 * room : 2 * room + 2 * events + 3].view(np.int64)
    censored = work[4 * room : 4 * room + 2 * events + 2]
    latest = 0.0
    for event in range(events):
        latest = max(latest, abs(times[event]))
    scale = 2 * events / latest if latest > 1e-300 else 0.0
    _sort_by_size(times[:events], scale, ordered, ends)
    _count_between(times[split:], latest * _TIE, scale, ordered, ends, censored)
    return _compare_risk_sets(ordered, censored, latest * _TIE, size, events + room - split - size, math.exp(shift))


@kernel
def _gather_times(patients: Record, data: Record, arm: int, control: int, times: Floats) -> tuple[int, int, int]:
    """Fills `times` with events from the front and censorings from the back.

    Returns where the events end, where the censorings begin, and the number of the arm's patients.
    """
    first, last = data.arms[arm].first, data.arms[arm].last
    control_first, control_last = data.arms[control].first, data.arms[control].last
    front, back, size, now = 0, len(times) - 1, 0, data.now
    # Arms and events fall at random, so every row is written at both ends, and kept by arithmetic, not by a branch.
    for row in range(min(first, control_first), min(max(last, control_last), data.enrolled)):
        patient = patients[np.uintp(row)]
        treated = int((patient.arm == arm) & (first <= row) & (row < last))
        counted = treated | int((patient.arm == control) & (control_first <= row) & (row < control_last))
        event = counted & int((patient.seen >= 0) & (patient.value == 1))
        times[np.uintp(front)] = times[np.uintp(back)] = math.copysign(patient.exposure, treated - 0.5)
        # A pending patient's exposure is overwritten; for the others, this goes to a spare element.
        times[np.uintp(back - int(patient.seen != PENDING))] = math.copysign(now - patient.entry, treated - 0.5)
        front += event
        back -= counted - event
        size += treated
    return front, back + 1, size


@kernel
def _sort_by_size(values: Floats, scale: float, ordered: Floats, ends: Integers) -> None:
    """Sorts by absolute value into `ordered`, which ends in infinity.

    Afterwards, the values for which int(size × scale) is b are ordered[ends[b]:ends[b + 1]].
    """
    ends[:] = 0
    for index in range(len(values)):
        ends[np.uintp(int(abs(values[index]) * scale))] += 1
    total = fullest = 0
    for bucket in range(len(ends)):
        fullest = max(fullest, ends[bucket])
        total += ends[bucket]
        ends[bucket] = total
    for index in range(len(values)):
        slot = np.uintp(int(abs(values[index]) * scale))
        ends[slot] -= 1
        ordered[np.uintp(ends[slot])] = values[index]
    ordered[len(values)] = math.inf
    if fullest > _CROWDED:
        for bucket in range(len(ends) - 1):
            if ends[bucket + 1] - ends[bucket] > _CROWDED:
                _heap_sort(ordered[ends[bucket] : ends[bucket + 1]])
    _insertion_sort(ordered)


@kernel
def _insertion_sort(values: Floats) -> None:
    for index in range(1, len(values)):
        value, place = values[np.uintp(index)], index
        while place > 0 and abs(values[np.uintp(place - 1)]) > abs(value):
            values[np.uintp(place)] = values[np.uintp(place - 1)]
            place -= 1
        values[np.uintp(place)] = value


@kernel
def _heap_sort(values: Floats) -> None:
    """numba's own sorts allocate."""
    for root in range(len(values) // 2 - 1, -1, -1):
        _sift_down(values, root, len(values))
    for end in range(len(values) - 1, 0, -1):
        values[0], values[end] = values[end], values[0]
        _sift_down(values, 0, end)


@kernel
def _sift_down(values: Floats, root: int, end: int) -> None:
    while 2 * root + 1 < end:
        child = 2 * root + 1
        if child + 1 < end and abs(values[child + 1]) > abs(values[child]):
            child += 1
        if abs(values[child]) <= abs(values[root]):
            return
        values[root], values[child] = values[child], values[root]
        root = child


@kernel
def _count_between(times: Floats, tie: float, scale: float, ordered: Floats, ends: Integers, counts: Floats) -> None:
    """counts[2 × e] becomes the number of the arm's `times` that saw exactly e events; the next, the control's."""
    counts[:] = 0.0
    for index in range(len(times)):
        time = abs(times[index]) + tie
        bucket = int(min(time * scale, len(ends) - 2.0))
        low, high = ends[np.uintp(bucket)], ends[np.uintp(bucket + 1)]
        while high - low > 2:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if abs(ordered[middle]) <= time else (low, middle)
        low += int(abs(ordered[np.uintp(low)]) <= time)
        low += int(abs(ordered[np.uintp(low)]) <= time)
        counts[np.uintp(2 * low + int(math.copysign(1.0, times[index]) < 0))] += 1


@kernel
def _compare_risk_sets(ordered: Floats, censored: Floats, tie: float, size: int, others: int, ratio: float) -> float:
    at_risk, control_at_risk = float(size), float(others)
    score = variance = tied = tied_on_arm = 0.0
    for event in range(len(ordered) - 1):
        at_risk -= censored[2 * event]
        control_at_risk -= censored[2 * event + 1]
        tied += 1
        tied_on_arm += 0.5 + math.copysign(0.5, ordered[event])
        if abs(ordered[event + 1]) - abs(ordered[event]) <= tie:
            continue
        share = ratio * at_risk / (ratio * at_risk + control_at_risk)
        everyone = at_risk + control_at_risk
        weight = 1.0 if tied == 1 else tied * (everyone - tied) / (everyone - 1)
        score += tied_on_arm - tied * share
        variance += weight * share * (1 - share)
        at_risk -= tied_on_arm
        control_at_risk -= tied - tied_on_arm
        tied = tied_on_arm = 0.0
    return _upper_tail(score, variance)
