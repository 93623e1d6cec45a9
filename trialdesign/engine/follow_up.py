"""Patients in follow-up: who finishes next, and what is learnt when they do."""

import math

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.solver import LOST, PENDING, TIME_TO_EVENT
from trialdesign.engine.summaries import count_exposure, include


@inline_kernel
def admit(design: Record, state: Record, in_order: bool) -> None:
    """Enrol the patient who has been written into the next row of the table."""
    index = state.enrolled
    patient = state.patients[index]
    patient.seen = PENDING
    if design.outcome == TIME_TO_EVENT:
        count_exposure(state, patient.arm, patient.entry)
    state.results[patient.arm].patients += 1
    state.last_exit = max(state.last_exit, patient.exit)
    if not in_order:
        _push(state, index, patient.exit)
    state.enrolled = index + 1


@inline_kernel
def next_exit(state: Record, in_order: bool) -> float:
    if state.finished == state.enrolled:
        return math.inf
    return state.patients[state.finished].exit if in_order else state.exits[0].time


@inline_kernel
def finish_next(design: Record, state: Record, in_order: bool) -> None:
    """End the follow-up that ends soonest, and learn its outcome."""
    index = state.finished if in_order else _pop(state)
    patient = state.patients[index]
    state.finished += 1
    state.now = max(state.now, patient.exit)
    if design.outcome == TIME_TO_EVENT:
        count_exposure(state, patient.arm, patient.exit)
    state.arms[patient.arm].finished += 1
    if math.isnan(patient.value):
        patient.seen, patient.value = LOST, 0.0
        return
    patient.seen = state.outcomes
    state.outcomes += 1
    state.events += patient.value
    include(design.outcome, state.data.arms[patient.arm], patient, 1.0)
    if design.allocation.window:
        _slide_window(design, state, index)


@kernel
def _slide_window(design: Record, state: Record, index: int) -> None:
    window, patient = state.window, state.patients[index]
    state.seen_order[patient.seen] = index
    include(design.outcome, window.arms[patient.arm], patient, 1.0)
    if state.outcomes > design.allocation.window:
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
def _pop(state: Record) -> int:
    heap, last = state.exits, state.enrolled - state.finished - 1
    first, place = heap[0].patient, 0
    while 2 * place + 1 < last:  # sinking the gap to a leaf has no branch to mispredict
        child = 2 * place + 1
        child += heap[child + 1].time < heap[child].time and child + 1 < last
        heap[place] = heap[child]
        place = child
    _rise(state, place, heap[last].patient, heap[last].time)
    return first
