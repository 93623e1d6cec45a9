"""Sufficient statistics, kept in step with the table of patients."""

from trialdesign.engine.design import REPLACED
from trialdesign.engine.jit import Record, at, inline_kernel, kernel
from trialdesign.engine.solver import BINARY, LOST, PENDING, TIME_TO_EVENT
from trialdesign.engine.state import MAX_PATIENTS, Trial


@inline_kernel
def clear(summary: Record) -> None:
    summary.outcomes = summary.total = summary.squares = summary.exposure = 0.0
    summary.first, summary.last = 0, MAX_PATIENTS


@inline_kernel
def include(outcome: int, summary: Record, patient: Record, weight: float) -> None:
    """Add a known outcome, or with a weight of −1 take it out. Time at risk is counted apart."""
    before = summary.outcomes
    summary.outcomes = before + weight
    if outcome != BINARY and outcome != TIME_TO_EVENT:
        summary.exposure += weight * patient.exposure
        if before > 0 and summary.outcomes > 0:
            gap = patient.value * before - summary.total
            summary.squares = max(0.0, summary.squares + weight * gap * gap / (before * summary.outcomes))
        elif summary.outcomes == 0:
            clear(summary)
            return
    summary.total += weight * patient.value


@inline_kernel
def new_version(state: Record, data: Record) -> None:
    state.serial += 1
    data.version = state.serial


@inline_kernel
def new_series(state: Record) -> None:
    """Have the solver carry none of its work on from here."""
    state.serial += 1
    state.data.series = state.window.series = state.serial


@inline_kernel
def refresh(design: Record, state: Record) -> None:
    """Ready the data for an analysis or an update at this moment."""
    if design.outcome == TIME_TO_EVENT:
        for arm in range(design.arm_count):
            own, at_risk = state.arms[arm], state.results[arm].patients - state.arms[arm].finished
            state.data.arms[arm].exposure = own.exposure + (
                max(0.0, at_risk * state.now - own.entries) if at_risk else 0.0
            )
    state.data.now, state.data.enrolled = state.now, state.enrolled
    new_version(state, state.data)
    if design.allocation.window:
        state.window.now, state.window.enrolled = state.now, state.enrolled
        new_version(state, state.window)


@inline_kernel
def copy_data(design: Record, state: Record, source: Record, target: Record) -> None:
    target.series, target.now, target.enrolled, target.oldest = (
        source.series,
        source.now,
        source.enrolled,
        source.oldest,
    )
    new_version(state, target)
    for arm in range(design.arm_count):
        target.arms[arm] = source.arms[arm]


@inline_kernel
def _include_patient(outcome: int, summary: Record, patient: Record, now: float, oldest: int) -> None:
    """Add whatever is known of a patient by `now`."""
    if outcome == TIME_TO_EVENT:
        summary.exposure += now - patient.entry if patient.seen == PENDING else patient.exposure
    if patient.seen != LOST and patient.seen >= oldest:
        include(outcome, summary, patient, 1.0)


@kernel
def concurrent_data(trial: Trial, arm: int, control: int) -> Record:
    """The data with only those patients of the two arms who were randomised while both were enrolling."""
    design, state = trial.design, trial.state
    data, own = state.concurrent, state.arms[arm]
    copy_data(design, state, trial.data, data)
    replaced = state.results[control].verdict == REPLACED
    first = max(own.first_patient, state.arms[control].first_patient)
    last = min(own.last_patient, state.arms[control].last_patient) if replaced else own.last_patient
    if replaced or first > own.first_patient:
        clear(data.arms[arm])
        _add_rows(trial, data, arm, first, last)
        data.arms[arm].first, data.arms[arm].last = first, last
    if data.oldest == 0:
        _gather_controls(design, state, own, control)
        data.arms[control] = own.controls
        _add_rows(trial, data, control, own.controls.last, last)
    else:  # a window moves on
        clear(data.arms[control])
        _add_rows(trial, data, control, first, last)
    data.arms[control].first, data.arms[control].last = first, last
    return data


@kernel
def _add_rows(trial: Trial, data: Record, arm: int, first: int, last: int) -> None:
    for index in range(first, min(last, data.enrolled)):
        if trial.patients[at(index)].arm == arm:
            _include_patient(trial.design.outcome, data.arms[arm], trial.patients[at(index)], data.now, data.oldest)


@inline_kernel
def _gather_controls(design: Record, state: Record, own: Record, control: int) -> None:
    """Carry an arm's summary of its controls on over those whose follow-up has ended, so that none is read twice."""
    gathered, end = own.controls, min(own.last_patient, state.enrolled)
    if own.controls_arm != control or gathered.first != own.first_patient or gathered.last > end:
        clear(gathered)
        own.controls_arm, gathered.first, gathered.last = control, own.first_patient, own.first_patient
    while gathered.last < end:
        patient = state.patients[at(gathered.last)]
        if patient.arm == control:
            if patient.seen == PENDING:
                return
            _include_patient(design.outcome, gathered, patient, 0.0, 0)
        gathered.last += 1
