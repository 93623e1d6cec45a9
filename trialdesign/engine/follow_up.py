"""Patients in follow-up: who finishes next, and what is learnt when they do."""

import math

from trialdesign.engine.jit import Record, at, inline_kernel, kernel
from trialdesign.engine.solver import BINARY, LOST, NORMAL, PENDING, TIME_TO_EVENT
from trialdesign.engine.summaries import include


@inline_kernel
def admit(outcome: int, state: Record, index: int, arm: int, in_order: bool) -> None:
    """Begin to follow the patient who has been written into this row of the table."""
    patient = state.patients[at(index)]
    patient.seen = PENDING
    state.assigned_share[at(index)] = state.arms[arm].share
    state.results[arm].patients += 1
    if not in_order:
        _rise(state, index - state.finished, index, patient.exit)
        if outcome == TIME_TO_EVENT:
            state.arms[arm].entries += patient.entry


@kernel
def finish_until(design: Record, state: Record, in_order: bool, time: float, outcomes: float, events: float) -> bool:
    """End follow-ups in order up to `time`, or until so many outcomes or events are known. False if none ended."""
    # Each of these compiles to a copy of the one loop, less the tests that its constants settle.
    plain = in_order and design.allocation.window == 0
    if plain and design.outcome == BINARY:
        return _finish(design, state, BINARY, True, False, time, outcomes, events)
    if plain and design.outcome == NORMAL:
        return _finish(design, state, NORMAL, True, False, time, outcomes, events)
    return _finish(design, state, design.outcome, in_order, design.allocation.window > 0, time, outcomes, events)


@inline_kernel
def _finish(
    design: Record,
    state: Record,
    outcome: int,
    in_order: bool,
    windowed: bool,
    time: float,
    outcomes: float,
    events: float,
) -> bool:
    most = int(min(outcomes, 1e9))
    enrolled, first, now = state.enrolled, state.finished, state.now
    finished, seen, total = first, state.outcomes, state.events
    while finished < enrolled and seen < most and total < events:
        if (state.patients[at(finished)].exit if in_order else state.exits[0].time) > time:
            break
        index = finished if in_order else _pop(state, enrolled - finished - 1)
        patient = state.patients[at(index)]
        arm, value = at(patient.arm), patient.value
        own = state.arms[arm]
        finished, now = finished + 1, patient.exit
        own.finished += 1
        if outcome == TIME_TO_EVENT:
            own.entries -= patient.entry
            own.exposure += patient.exposure
        if math.isnan(value):
            patient.seen, patient.value = LOST, 0.0
            continue
        include(outcome, state.data.arms[arm], patient, 1.0)
        patient.seen, seen, total = seen, seen + 1, total + value
        if windowed:
            _slide_window(design, state, index)
    state.finished, state.outcomes, state.events, state.now = finished, seen, total, max(state.now, now)
    return finished > first


@kernel
def _slide_window(design: Record, state: Record, index: int) -> None:
    window, patient = state.window, state.patients[index]
    state.seen_order[patient.seen] = index
    include(design.outcome, window.arms[patient.arm], patient, 1.0)
    if patient.seen >= design.allocation.window:
        oldest = state.patients[state.seen_order[window.oldest]]
        include(design.outcome, window.arms[oldest.arm], oldest, -1.0)
        window.oldest += 1


@inline_kernel
def _rise(state: Record, place: int, index: int, time: float) -> None:
    """`exits` is a binary heap. numba's heapq needs a list, and so allocation."""
    heap = state.exits
    while place > 0 and heap[at((place - 1) >> 1)].time > time:
        heap[at(place)] = heap[at((place - 1) >> 1)]
        place = (place - 1) >> 1
    heap[at(place)].time, heap[at(place)].patient = time, index


@kernel
def _pop(state: Record, last: int) -> int:
    heap = state.exits
    first, place = heap[0].patient, 0
    while 2 * place + 1 < last:  # sinking the gap to a leaf has no branch to mispredict
        child = 2 * place + 1
        child += (heap[at(child + 1)].time < heap[at(child)].time) & (child + 1 < last)
        heap[at(place)] = heap[at(child)]
        place = child
    _rise(state, place, heap[at(last)].patient, heap[at(last)].time)
    return first
