"""Complete the table of patients as it might stand at the final analysis, in the world that the protocol assumes."""

import math

from trialdesign.engine.adjustments import adjusted, draw_covariates
from trialdesign.engine.enrolment import SAME_MOMENT
from trialdesign.engine.jit import Record, at, kernel
from trialdesign.engine.outcomes import draw_outcome, time_to_event
from trialdesign.engine.random import Key
from trialdesign.engine.solver import LOST, PENDING, TIME_TO_EVENT
from trialdesign.engine.summaries import clear, include_patient
from trialdesign.engine.world import LUCK, arrival_time


@kernel
def impute_patients(design: Record, state: Record, group: Record, key: Key, enrolled: int) -> None:
    prediction = state.prediction
    world, patients, data = prediction.world, prediction.patients, prediction.data
    for index in range(enrolled):
        if index < state.enrolled and state.patients[index].seen != PENDING:
            continue
        patient = patients[index]
        patient.seen, truth = PENDING, world.truth[at(patient.arm)]
        if design.draws_adjustments:
            if index >= state.enrolled:
                draw_covariates(world, key, index, patient)
            truth = adjusted(design.outcome, world, truth, index, patient)
        if design.outcome == TIME_TO_EVENT:
            time_to_event.draw(world, truth, key, LUCK * index, patient, max(0.0, state.now - patient.entry))
        else:
            draw_outcome(design.outcome, world, truth, key, LUCK * index, patient, False)
            patient.exit = max(patient.exit, state.now)
    data.now = max(state.now, patients[enrolled - 1].entry) + design.closing_follow_up if enrolled else state.now
    data.now = min(data.now, state.end_time)
    if design.max_events < math.inf:
        data.now = min(data.now, _time_of_last_event(design, state, enrolled))
    for arm in range(group.first, group.last):
        clear(data.arms[arm])
    count, seen, end = 0, state.outcomes, data.now * SAME_MOMENT
    while count < enrolled and patients[at(count)].entry <= end:
        patient = patients[at(count)]
        if patient.seen == PENDING and patient.exit <= end:
            patient.seen, patient.value = (LOST, 0.0) if math.isnan(patient.value) else (seen, patient.value)
            seen += patient.seen != LOST
        include_patient(design.outcome, data, patient)
        count += 1
    data.enrolled = count


@kernel
def lay_out_patients(state: Record, group: Record) -> int:
    """Patients join evenly at the planned rate, each arm's spread through the whole. Returns the final enrolment."""
    prediction = state.prediction
    for index in range(state.enrolled):
        prediction.patients[index] = state.patients[index]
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
        patient.arm = chosen
        patient.entry = state.now + arrival_time(prediction.world, state.enrolled + order + 1.0) - start
    return state.enrolled + joining


@kernel
def _time_of_last_event(design: Record, state: Record, enrolled: int) -> float:
    """When the imputed events bring the count to `max_events`: a selection, weighted by each patient's count."""
    times, counts = state.work[:enrolled], state.work[enrolled:]
    size, available = 0, 0.0
    for index in range(enrolled):
        patient = state.prediction.patients[index]
        if patient.seen == PENDING and patient.value > 0:
            times[size], counts[size] = patient.exit, patient.value
            available += patient.value
            size += 1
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
