"""Sufficient statistics, kept in step with the table of patients."""

from trialdesign.engine.jit import Record, inline_kernel, kernel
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
            gap = patient.value - summary.total / before
            summary.squares = max(0.0, summary.squares + weight * gap * gap * before / summary.outcomes)
        elif summary.outcomes == 0:
            clear(summary)
            return
    summary.total += weight * patient.value


@inline_kernel
def new_version(state: Record, data: Record) -> None:
    state.serial += 1
    data.version = state.serial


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
def include_patient(outcome: int, data: Record, patient: Record) -> None:
    """Add whatever is known of a patient by `data.now`."""
    summary = data.arms[patient.arm]
    if outcome == TIME_TO_EVENT:
        summary.exposure += data.now - patient.entry if patient.seen == PENDING else patient.exposure
    if patient.seen != LOST and patient.seen >= data.oldest:
        include(outcome, summary, patient, 1.0)


@kernel
def concurrent_data(trial: Trial, arm: int, control: int) -> Record:
    """The data with only those controls who were randomised while `arm` was enrolling."""
    design, state = trial.design, trial.state
    data = state.concurrent
    copy_data(design, state, trial.data, data)
    summary = data.arms[control]
    clear(summary)
    summary.first, summary.last = state.arms[arm].first_patient, state.arms[arm].last_patient
    for index in range(summary.first, min(summary.last, data.enrolled)):
        if trial.patients[index].arm == control:
            include_patient(design.outcome, data, trial.patients[index])
    return data
