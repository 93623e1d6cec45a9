"""Complete the trial patient by patient, as it might stand at the final analysis in the world that the plan assumes."""

import math

from trialdesign.engine.adjustments import adjusted, draw_covariates
from trialdesign.engine.enrolment import SAME_MOMENT
from trialdesign.engine.jit import Record, at, inline_kernel, kernel
from trialdesign.engine.numerics import sets
from trialdesign.engine.numerics.random import Key
from trialdesign.engine.outcomes import draw_outcome
from trialdesign.engine.predictive import event_times
from trialdesign.engine.predictive.forecast import to_come
from trialdesign.engine.solver import LOST, PENDING, TIME_TO_EVENT
from trialdesign.engine.summaries import include
from trialdesign.engine.world import LUCK, arrival_time


@kernel
def impute(design: Record, state: Record, group: Record, arms: int, key: Key, enrolled: int, tabled: bool) -> None:
    """Add the awaited outcomes of `arms` to the prediction's data and, if `tabled`, to its table of patients."""
    prediction, timed = state.prediction, design.outcome == TIME_TO_EVENT
    patients, data = prediction.patients, prediction.data
    for row in range(state.enrolled, enrolled if design.draws_adjustments else 0):
        draw_covariates(prediction.world, key, row, patients[row])
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm) and timed:
            event_times.draw(design, state, arm, key)
        elif sets.holds(arms, arm):
            _draw_outcomes(design, state, arm, key)
    data.now = max(state.now, patients[enrolled - 1].entry) + design.closing_follow_up if enrolled else state.now
    data.now = min(data.now, state.end_time)
    if design.max_events < math.inf:
        data.now = min(data.now, _time_of_last_event(design, state, prediction.awaited.starts[group.last]))
    data.enrolled, end = enrolled, data.now * SAME_MOMENT
    while data.enrolled > state.enrolled and patients[at(data.enrolled - 1)].entry > end:
        data.enrolled -= 1
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm) and timed:
            event_times.include(prediction.awaited, arm, end, data.arms[arm])
        if sets.holds(arms, arm) and (tabled or not timed):
            _record(design.outcome, state, arm, end)


@inline_kernel
def _draw_outcomes(design: Record, state: Record, arm: int, key: Key) -> None:
    world, awaited = state.prediction.world, state.prediction.awaited
    for place in range(at(awaited.starts[arm]), at(awaited.starts[arm + 1])):
        row, truth = awaited.rows[place], world.truth[arm]
        patient = state.prediction.patients[at(row)]
        if design.draws_adjustments:
            truth = adjusted(design.outcome, world, truth, row, patient)
        draw_outcome(design.outcome, world, truth, key, LUCK * row, patient, False)
        awaited.durations[place], awaited.values[place] = max(patient.exit, state.now) - patient.entry, patient.value


@inline_kernel
def _record(outcome: int, state: Record, arm: int, end: float) -> None:
    """Write into the table what is known by `end`. Event times have been summed already."""
    awaited, summary = state.prediction.awaited, state.prediction.data.arms[arm]
    for place in range(at(awaited.starts[arm]), at(awaited.starts[arm + 1])):
        patient, value = state.prediction.patients[at(awaited.rows[place])], awaited.values[place]
        lost, over = math.isnan(value), awaited.durations[place] <= end - awaited.entries[place]
        patient.seen = (LOST if lost else state.outcomes) if over else PENDING
        patient.value = 0.0 if lost else value
        if outcome == TIME_TO_EVENT:
            patient.exposure = awaited.durations[place]
        elif patient.seen >= 0:
            include(outcome, summary, patient, 1.0)


@kernel
def lay_out_patients(state: Record, group: Record) -> int:
    """Ready the prediction's table, and list the patients whose outcomes are awaited. Returns the final enrolment."""
    prediction, awaited = state.prediction, state.prediction.awaited
    enrolled = _enrol_the_rest(state, group)
    awaited.starts[group.first] = 0
    for arm in range(group.first, group.last):
        prediction.reached[arm] = awaited.starts[arm]
        awaited.starts[arm + 1] = awaited.starts[arm] + to_come(state, arm)
    for row in range(enrolled):
        if row < state.enrolled:
            prediction.patients[row] = state.patients[row]
        patient = prediction.patients[row]
        if patient.seen == PENDING:
            place = at(prediction.reached[at(patient.arm)])
            prediction.reached[at(patient.arm)] += 1
            awaited.rows[place], awaited.entries[place] = row, patient.entry
            awaited.followed[place] = max(0.0, state.now - patient.entry)
    return enrolled


@inline_kernel
def _enrol_the_rest(state: Record, group: Record) -> int:
    """Patients join evenly at the planned rate, each arm's spread through the whole."""
    prediction = state.prediction
    joining = 0
    for arm in range(group.first, group.last):
        joining += prediction.joining[arm]
        prediction.reached[arm] = 0
    start = arrival_time(prediction.world, float(state.enrolled))
    for order in range(joining):
        chosen = group.first
        for arm in range(group.first, group.last):
            prediction.reached[arm] += prediction.joining[arm]
            chosen = arm if prediction.reached[arm] > prediction.reached[chosen] else chosen
        prediction.reached[chosen] -= joining
        patient = prediction.patients[state.enrolled + order]
        patient.arm, patient.seen = chosen, PENDING
        patient.entry = state.now + arrival_time(prediction.world, state.enrolled + order + 1.0) - start
    return state.enrolled + joining


@kernel
def _time_of_last_event(design: Record, state: Record, patients: int) -> float:
    """When the imputed events bring the count to `max_events`: a selection, weighted by each patient's count."""
    awaited, times, counts = state.prediction.awaited, state.work[:patients], state.work[patients:]
    size, available = 0, 0.0
    for place in range(patients):
        count = awaited.values[place] if awaited.values[place] > 0 else 0.0
        times[size], counts[size] = awaited.entries[place] + awaited.durations[place], count
        size, available = size + (count > 0), available + count
    needed, low = design.max_events - state.events, 0
    while available >= needed > 0 and low < size:
        pivot, split, earlier, tied = times[(low + size) // 2], low, 0.0, 0.0
        for index in range(low, size):
            time, count = times[index], counts[index]
            tied += count if time == pivot else 0.0
            if time < pivot:
                times[index], counts[index] = times[split], counts[split]
                times[split], counts[split] = time, count
                earlier += count
                split += 1
        if earlier >= needed:
            size = split
        elif earlier + tied >= needed:
            return pivot
        else:
            needed -= earlier + tied
            low, end = split, size
            size = low
            for index in range(low, end):
                if times[index] > pivot:
                    times[size], counts[size] = times[index], counts[index]
                    size += 1
    return math.inf
