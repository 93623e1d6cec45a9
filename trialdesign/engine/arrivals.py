"""Patients arrive and are randomised: drawn from the world, or read from a table of real ones."""

import math

import numpy as np

from trialdesign.engine.adjustments import adjusted, draw_covariates
from trialdesign.engine.allocate import assign
from trialdesign.engine.enrolment import takes_patients
from trialdesign.engine.follow_up import admit
from trialdesign.engine.jit import Record, at, inline_kernel, kernel
from trialdesign.engine.numerics import random
from trialdesign.engine.numerics.elementary import log_of
from trialdesign.engine.outcomes import draw_outcome, drifted
from trialdesign.engine.solver import BINARY, NORMAL
from trialdesign.engine.state import AHEAD
from trialdesign.engine.world import ARRIVAL, ASSIGNMENT, LUCK, NO_DRIFT, SUBGROUP, arrival_time, drift_reached

NOT_YET = 1e300  # a real trial goes on enrolling after its data end
_COUNTS = np.arange(1.0, AHEAD + 1)


@inline_kernel
def schedule_first_arrival(state: Record, world: Record) -> None:
    state.arrivals, state.expected, state.paused_for = 0, 0.0, 0.0
    _schedule_next(state, world)


@inline_kernel
def pause(state: Record, world: Record, length: float) -> None:
    if not world.given:
        state.paused_for += length
        state.next_arrival += length


@kernel
def take_arrivals(design: Record, state: Record, world: Record, due: float, most: int) -> None:
    """At least one; then more while they come by `due` and fewer than `most` are enrolled."""
    while True:
        state.now = max(state.now, state.next_arrival)
        if world.given:
            _take_given(design, state, world)
        # Each of these compiles to a copy of the one loop, less the tests that its constants settle.
        elif world.plain and design.outcome == BINARY:
            _take_drawn(design, state, world, _run_of(state, due, most), BINARY, True)
        elif world.plain and design.outcome == NORMAL:
            _take_drawn(design, state, world, _run_of(state, due, most), NORMAL, True)
        else:
            _take_drawn(design, state, world, _run_of(state, due, most), design.outcome, False)
        _schedule_next(state, world)
        if state.enrolled >= most or state.next_arrival > due or state.next_arrival == math.inf:
            return


@inline_kernel
def _schedule_next(state: Record, world: Record) -> None:
    number = state.arrivals
    if not world.given:
        if number & AHEAD - 1 == 0:
            _draw_ahead(state, world)
        state.next_arrival = state.arrival_times[at(number & AHEAD - 1)] + state.paused_for
    elif number < state.given_count:
        state.next_arrival = state.given[number].entry
    else:
        state.next_arrival = NOT_YET if world.until < math.inf else math.inf


@kernel
def _draw_ahead(state: Record, world: Record) -> None:
    """The times of the next arrivals, pauses aside, and their luck at randomisation. Drawn together, they vectorise."""
    key, luck, times = state.key, LUCK * state.arrivals, state.arrival_times
    for place in range(AHEAD):
        state.lots[place] = random.uniform(key, luck + LUCK * place + ASSIGNMENT)
    expected = state.expected
    if world.poisson:
        for place in range(AHEAD):
            times[place] = random.uniform(key, luck + LUCK * place + ARRIVAL)
        for place in range(AHEAD):
            times[place] = log_of(times[place], times[place] - 1)
        for place in range(AHEAD):
            times[place] = expected = expected - times[place]
    else:
        for place in range(AHEAD):
            times[place] = expected + _COUNTS[place]
    state.expected, gap = times[AHEAD - 1], world.gap
    if world.rate_count == 1 and world.ramp_up == 0:
        for place in range(AHEAD):
            times[place] *= gap
    else:
        for place in range(AHEAD):
            times[place] = arrival_time(world, times[place])


@inline_kernel
def _run_of(state: Record, due: float, most: int) -> int:
    """How many of the arrivals drawn ahead can be taken in one go."""
    first = state.arrivals & AHEAD - 1
    count = max(1, min(AHEAD - first, most - state.enrolled))
    if state.arrival_times[at(first + count - 1)] + state.paused_for > due:
        most, count = count, 1
        while count < most and state.arrival_times[at(first + count)] + state.paused_for <= due:
            count += 1
    return count


@inline_kernel
def _take_drawn(design: Record, state: Record, world: Record, count: int, outcome: int, plain: bool) -> None:
    key, first, index, paused_for, now = state.key, state.arrivals, state.enrolled, state.paused_for, state.now
    single, in_order, last_exit = plain or design.subgroup_count == 1, plain or world.in_order, state.last_exit
    for number in range(first, first + count):
        place = at(number & AHEAD - 1)
        group = state.groups[at(0 if single else _subgroup(design, state, world, number))]
        now = state.arrival_times[place] + paused_for
        if not (single or takes_patients(group)):
            continue
        patient, arm = state.patients[at(index)], assign(group, state.lots[place])
        patient.arm, patient.entry, truth = arm, now, world.truth[at(arm)]
        if not plain and world.drift != NO_DRIFT:
            truth = drifted(outcome, world, truth, drift_reached(world, index / max(1, design.max_patients - 1), now))
        if not plain and world.covariate_count:
            draw_covariates(world, key, number, patient)
            truth = adjusted(outcome, world, truth, index, patient)
        draw_outcome(outcome, world, truth, key, LUCK * number, patient, plain)
        last_exit = patient.exit if plain else max(last_exit, patient.exit)
        admit(outcome, state, index, at(arm), in_order)
        index += 1
    state.arrivals, state.enrolled, state.now, state.last_exit = first + count, index, max(state.now, now), last_exit


@inline_kernel
def _take_given(design: Record, state: Record, world: Record) -> None:
    number, index = state.arrivals, state.enrolled
    state.patients[index] = state.given[number]
    patient = state.patients[index]
    group = state.groups[patient.arm // design.width]
    if world.reassign and takes_patients(group):
        patient.arm = assign(group, random.uniform(state.key, LUCK * number + ASSIGNMENT))
    admit(design.outcome, state, index, at(patient.arm), False)
    state.arrivals, state.enrolled, state.last_exit = number + 1, index + 1, max(state.last_exit, patient.exit)


@kernel
def _subgroup(design: Record, state: Record, world: Record, number: int) -> int:
    place, subgroup = random.uniform(state.key, LUCK * number + SUBGROUP), 0
    for other in range(design.subgroup_count - 1):
        subgroup += place >= world.subgroups_up_to[other]
    return subgroup
