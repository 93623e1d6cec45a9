"""The log-rank test. Its p-value is one-sided, against a higher hazard on the arm, and NaN where it is undefined."""

import math

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.frequentist import upper_tail
from trialdesign.engine.jit import Record, at, kernel
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.solver import PENDING

Integers = NDArray[np.int64]

# Follow-up times closer than this share of the latest event time are tied: they come from subtracting dates.
_TIE = 1e-10
_CROWDED = 24  # the most events in one bucket that insertion sorts quickly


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
        patient = patients[at(row)]
        treated = int((patient.arm == arm) & (first <= row) & (row < last))
        counted = treated | int((patient.arm == control) & (control_first <= row) & (row < control_last))
        event = counted & int((patient.seen >= 0) & (patient.value == 1))
        times[at(front)] = times[at(back)] = math.copysign(patient.exposure, treated - 0.5)
        # A pending patient's exposure is overwritten; for the others, this goes to a spare element.
        times[at(back - int(patient.seen != PENDING))] = math.copysign(now - patient.entry, treated - 0.5)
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
        ends[at(int(abs(values[index]) * scale))] += 1
    total = fullest = 0
    for bucket in range(len(ends)):
        fullest = max(fullest, ends[bucket])
        total += ends[bucket]
        ends[bucket] = total
    for index in range(len(values)):
        slot = at(int(abs(values[index]) * scale))
        ends[slot] -= 1
        ordered[at(ends[slot])] = values[index]
    ordered[len(values)] = math.inf
    if fullest > _CROWDED:
        for bucket in range(len(ends) - 1):
            if ends[bucket + 1] - ends[bucket] > _CROWDED:
                _heap_sort(ordered[ends[bucket] : ends[bucket + 1]])
    _insertion_sort(ordered)


@kernel
def _insertion_sort(values: Floats) -> None:
    for index in range(1, len(values)):
        value, place = values[at(index)], index
        while place > 0 and abs(values[at(place - 1)]) > abs(value):
            values[at(place)] = values[at(place - 1)]
            place -= 1
        values[at(place)] = value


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
        low, high = ends[at(bucket)], ends[at(bucket + 1)]
        while high - low > 2:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if abs(ordered[middle]) <= time else (low, middle)
        low += int(abs(ordered[at(low)]) <= time)
        low += int(abs(ordered[at(low)]) <= time)
        counts[at(2 * low + int(math.copysign(1.0, times[index]) < 0))] += 1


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
    return upper_tail(score, variance)
