"""Patients arrive and are randomised: drawn from the world, or read from a table of real ones."""

import math

from trialdesign.engine import random
from trialdesign.engine.allocate import assign
from trialdesign.engine.enrolment import takes_patients
from trialdesign.engine.follow_up import admit
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.outcomes import draw_outcome, drifted
from trialdesign.engine.world import ARRIVAL, ASSIGNMENT, LUCK, NO_DRIFT, SUBGROUP, arrival_time, drift_reached

NOT_YET = 1e300  # a real trial goes on enrolling after its data end


@inline_kernel
def schedule_first_arrival(state: Record, world: Record) -> None:
    state.arrivals, state.expected, state.paused_for = 0, 0.0, 0.0
    state.next_arrival = _arrival(state, world, 0)


@inline_kernel
def pause(state: Record, world: Record, length: float) -> None:
    if not world.given:
        state.paused_for += length
        state.next_arrival += length


@kernel
def take_arrivals(design: Record, state: Record, world: Record, due: float, most: int) -> None:
    """At least one; then more while they come by `due` and fewer than `most` are enrolled."""
    key, number, time, single = state.key, state.arrivals, state.next_arrival, design.subgroup_count == 1
    while True:
        luck, now = LUCK * number, time
        group = state.groups[0 if single else _subgroup(design, state, world, number)]
        if world.given:
            state.patients[state.enrolled] = state.given[number]
            patient = state.patients[state.enrolled]
            if world.reassign and takes_patients(group):
                patient.arm = assign(design, state, group, random.uniform(key, luck + ASSIGNMENT))
            admit(design, state, patient, world.in_order)
        elif single or takes_patients(group):
            arm = assign(design, state, group, random.uniform(key, luck + ASSIGNMENT))
            patient, truth = state.patients[state.enrolled], world.truth[arm]
            patient.arm, patient.entry = arm, now
            if world.drift != NO_DRIFT:
                progress = state.enrolled / max(1, design.max_patients - 1)
                truth = drifted(design.outcome, world, truth, drift_reached(world, progress, now))
            draw_outcome(design.outcome, world, truth, key, luck, patient)
            admit(design, state, patient, world.in_order)
        number += 1
        time = _arrival(state, world, number)
        if state.enrolled >= most or time > due or time == math.inf:
            break
    state.arrivals, state.next_arrival, state.now = number, time, max(state.now, now)


@inline_kernel
def _arrival(state: Record, world: Record, number: int) -> float:
    if world.given:
        return (
            state.given[number].entry if number < state.given_count else NOT_YET if world.until < math.inf else math.inf
        )
    state.expected += random.exponential(state.key, LUCK * number + ARRIVAL) if world.poisson else 1.0
    return arrival_time(world, state.expected) + state.paused_for


@kernel
def _subgroup(design: Record, state: Record, world: Record, number: int) -> int:
    if world.given:
        return state.given[number].arm // design.width
    place, subgroup = random.uniform(state.key, LUCK * number + SUBGROUP), 0
    for other in range(design.subgroup_count - 1):
        subgroup += place >= world.subgroups_up_to[other]
    return subgroup
