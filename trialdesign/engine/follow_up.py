"""Patients in follow-up: who finishes next, and what is learnt when they do."""

import math

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.solver import LOST, PENDING, TIME_TO_EVENT
from trialdesign.engine.summaries import include


@inline_kernel
def admit(design: Record, state: Record, patient: Record, in_order: bool) -> None:
    """Enrol the patient who has been written into the next row of the table."""
    index, arm, exit_time = state.enrolled, patient.arm, patient.exit
    patient.seen = PENDING
    state.assigned_share[index] = state.arms[arm].share
    state.results[arm].patients += 1
    state.last_exit = max(state.last_exit, exit_time)
    if not in_order:
        _push(state, index, exit_time)
        if design.outcome == TIME_TO_EVENT:
            state.arms[arm].entries += patient.entry
    state.enrolled = index + 1


@inline_kernel
def finish_until(design: Record, state: Record, in_order: bool, time: float, outcomes: float, events: float) -> bool:
    """End follow-ups in order up to `time`, or until so many outcomes or events are known. False if none ended."""
    outcome, enrolled, first, now = design.outcome, state.enrolled, state.finished, state.now
    finished, seen, total = first, state.outcomes, state.events
    while finished < enrolled and seen < outcomes and total < events:
        if (state.patients[finished].exit if in_order else state.exits[0].time) > time:
            break
        index = finished if in_order else _pop(state, enrolled - finished - 1)
        patient = state.patients[index]
        own, value = state.arms[patient.arm], patient.value
        finished, now = finished + 1, max(now, patient.exit)
        own.finished += 1
        if outcome == TIME_TO_EVENT:
            own.entries -= patient.entry
            own.exposure += patient.exposure
        if math.isnan(value):
            patient.seen, patient.value = LOST, 0.0
            continue
        patient.seen, seen, total = seen, seen + 1, total + value
        include(outcome, state.data.arms[patient.arm], patient, 1.0)
        if design.allocation.window:
            _slide_window(design, state, index)
    state.finished, state.outcomes, state.events, state.now = finished, seen, total, now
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
    while place > 0 and heap[(place - 1) >> 1].time > time:
        heap[place] = heap[(place - 1) >> 1]
        place = (place - 1) >> 1
    heap[place].time, heap[place].patient = time, index


@kernel
def _push(state: Record, index: int, time: float) -> None:
    _rise(state, state.enrolled - state.finished, index, time)


@kernel
def _pop(state: Record, last: int) -> int:
    heap = state.exits
    first, place = heap[0].patient, 0
    while 2 * place + 1 < last:  # sinking the gap to a leaf has no branch to mispredict
        child = 2 * place + 1
        child += (heap[child + 1].time < heap[child].time) & (child + 1 < last)
        heap[place] = heap[child]
        place = child
    _rise(state, place, heap[last].patient, heap[last].time)
    return first
