"""Patients arrive and are randomised: drawn from the world, or read from a table of real ones."""

import math

from trialdesign.engine import random
from trialdesign.engine.adjustments import adjusted, draw_covariates
from trialdesign.engine.allocate import assign
from trialdesign.engine.enrolment import takes_patients
from trialdesign.engine.follow_up import admit
from trialdesign.engine.jit import Record, at, inline_kernel, kernel
from trialdesign.engine.outcomes import draw_outcome, drifted
from trialdesign.engine.solver import BINARY
from trialdesign.engine.world import ARRIVAL, ASSIGNMENT, LUCK, NO_DRIFT, SUBGROUP, arrival_time, drift_reached

NOT_YET = 1e300  # a real trial goes on enrolling after its data end


@inline_kernel
def schedule_first_arrival(state: Record, world: Record) -> None:
    state.arrivals, state.expected, state.paused_for = 0, _spacing(world, state.key, 0), 0.0
    given = _given_arrival(state, world, 0)
    state.next_arrival = given if world.given else _drawn_arrival(state, world, state.expected, world.plain)


@inline_kernel
def pause(state: Record, world: Record, length: float) -> None:
    if not world.given:
        state.paused_for += length
        state.next_arrival += length


@kernel
def take_arrivals(design: Record, state: Record, world: Record, due: float, most: int) -> None:
    """At least one; then more while they come by `due` and fewer than `most` are enrolled."""
    # Each branch compiles to a copy of the one loop, less the tests that its constants settle.
    if world.given or not world.plain:
        _take(design, state, world, due, most, design.outcome, False)
    elif design.outcome == BINARY:
        _take(design, state, world, due, most, BINARY, True)
    else:
        _take(design, state, world, due, most, design.outcome, True)


@inline_kernel
def _take(design: Record, state: Record, world: Record, due: float, most: int, outcome: int, plain: bool) -> None:
    key, number, time = state.key, state.arrivals, state.next_arrival
    index, expected, last_exit = state.enrolled, state.expected, state.last_exit
    given, single, in_order = not plain and world.given, plain or design.subgroup_count == 1, plain or world.in_order
    while True:
        luck, now = LUCK * number, time
        group, patient = (
            state.groups[at(0 if single else _subgroup(design, state, world, number))],
            state.patients[at(index)],
        )
        if given:
            state.patients[index] = state.given[number]
            if world.reassign and takes_patients(group):
                patient.arm = assign(design, state, group, random.uniform(key, luck + ASSIGNMENT))
        elif single or takes_patients(group):
            arm = assign(design, state, group, random.uniform(key, luck + ASSIGNMENT))
            patient.arm, patient.entry, truth = arm, now, world.truth[at(arm)]
            if not plain and world.drift != NO_DRIFT:
                reached = drift_reached(world, index / max(1, design.max_patients - 1), now)
                truth = drifted(outcome, world, truth, reached)
            if not plain and world.covariate_count:
                draw_covariates(world, key, number, patient)
                truth = adjusted(outcome, world, truth, index, patient)
            draw_outcome(outcome, world, truth, key, luck, patient, plain)
        if given or single or takes_patients(group):
            admit(outcome, state, index, in_order)
            index, last_exit = index + 1, max(last_exit, patient.exit)
        number += 1
        expected += _spacing(world, key, number)
        time = _given_arrival(state, world, number) if given else _drawn_arrival(state, world, expected, plain)
        if index >= most or time > due or (given and time == math.inf):
            break
    state.arrivals, state.next_arrival, state.now = number, time, max(state.now, now)
    state.enrolled, state.expected, state.last_exit = index, expected, last_exit


@inline_kernel
def _spacing(world: Record, key: random.Key, number: int) -> float:
    return random.exponential(key, LUCK * number + ARRIVAL) if world.poisson else 1.0


@inline_kernel
def _drawn_arrival(state: Record, world: Record, expected: float, plain: bool) -> float:
    return (expected * world.gap if plain else arrival_time(world, expected)) + state.paused_for


@inline_kernel
def _given_arrival(state: Record, world: Record, number: int) -> float:
    if number < state.given_count:
        return state.given[number].entry
    return NOT_YET if world.until < math.inf else math.inf


@kernel
def _subgroup(design: Record, state: Record, world: Record, number: int) -> int:
    if world.given:
        return state.given[number].arm // design.width
    place, subgroup = random.uniform(state.key, LUCK * number + SUBGROUP), 0
    for other in range(design.subgroup_count - 1):
        subgroup += place >= world.subgroups_up_to[other]
    return subgroup
