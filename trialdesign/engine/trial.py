"""The trial loop: patients arrive and finish until an analysis falls due, and its decisions take effect."""

import math

from trialdesign.engine.allocate import allocate
from trialdesign.engine.arrivals import pause, schedule_first_arrival, take_arrivals
from trialdesign.engine.decide import decide, experimental
from trialdesign.engine.design import BY_ENROLLED, BY_EVENTS, BY_OUTCOMES, BY_TIME, EFFICACY, FIXED, UNDECIDED
from trialdesign.engine.enrolment import (
    SAME_MOMENT,
    enrolment_before_change,
    open_due_arms,
    stop_recruiting,
    takes_patients,
    wants_patients,
)
from trialdesign.engine.follow_up import finish_until
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.numerics import random, sets
from trialdesign.engine.solver import COUNT, NO_ARM
from trialdesign.engine.state import CHECKPOINTS, MAX_PATIENTS, NEVER, Trial
from trialdesign.engine.summaries import clear, new_series, refresh


@kernel
def begin(design: Record, state: Record, world: Record, number: int) -> None:
    """Ready the state for trial `number` of this world."""
    state.key = random.subkey(world.key, number)
    new_series(state)
    state.now = state.last_exit = state.events = 0.0
    state.enrolled = state.finished = state.outcomes = state.window.oldest = 0
    state.looks_taken, state.checkpoint = 0, 0 if design.estimates else CHECKPOINTS - 1
    state.looks_cancelled = state.over = state.result.simulated_prediction = False
    state.end_time, state.reason, state.result.stopped_at = world.until, UNDECIDED, NEVER
    state.next_update = design.allocation.burn_in if design.allocation.update_every else 2 * MAX_PATIENTS
    state.next_checkpoint = _checkpoint_enrolment(design, state)
    for subgroup in range(design.subgroup_count):
        group = state.groups[subgroup]
        group.first, group.last = subgroup * design.width, (subgroup + 1) * design.width
        group.control = NO_ARM if design.control == NO_ARM else group.first + design.control
        group.open = group.waiting = 0
        for arm in range(group.first, group.last):
            _reset_arm(state, arm)
            if design.arms[arm].late:
                group.waiting |= sets.only(arm)
            else:
                group.open |= sets.only(arm)
        group.recruiting = group.running = group.open
        group.starting_size, group.adapting, group.shared_among = sets.size(group.open), False, 0
    state.stale, state.last_look = True, -math.inf
    schedule_first_arrival(state, world)


@inline_kernel
def _reset_arm(state: Record, arm: int) -> None:
    own, result = state.arms[arm], state.results[arm]
    own.finished, own.first_patient, own.controls_arm = 0, 0, NO_ARM
    own.last_patient, own.entries, own.exposure, own.share = MAX_PATIENTS, 0.0, 0.0, 0.0
    result.patients = result.claim_rules = 0
    result.beaten, result.verdict, result.comparator = 0, UNDECIDED, NO_ARM
    result.reversed = result.covered = False
    result.closed_at = result.claimed_at = result.claimed_against = NEVER
    result.excess[0] = result.excess[1] = -math.inf
    result.mean = result.estimate = result.truth_tail = math.nan
    clear(state.data.arms[arm])
    clear(state.window.arms[arm])


@inline_kernel
def step(trial: Trial, world: Record) -> None:
    """Run on to the next analysis, and carry it out."""
    design, state = trial.design, trial.state
    final = _advance(trial, world)
    refresh(design, state)
    decide(trial, design.look_count if final else state.looks_taken)
    state.looks_taken += not final
    alive = False
    for subgroup in range(design.subgroup_count):
        alive |= experimental(state.groups[subgroup]) != 0 or state.groups[subgroup].waiting != 0
    state.over = final or not alive
    enrolling = state.next_arrival < math.inf
    if state.over or (enrolling and not wants_patients(design, state)):
        _note_stop(design, state)
        _close_enrolment(design, state)
    elif enrolling:
        pause(state, world, min(world.pause, state.now - state.last_look))  # pauses that overlap do not add up
        state.last_look = state.now
        _renew_shares(trial, design.allocation.rule != FIXED and state.enrolled >= design.allocation.burn_in)


@inline_kernel
def _advance(trial: Trial, world: Record) -> bool:
    """Enrol and follow patients until an analysis is due, and say whether it is the final one."""
    design, state = trial.design, trial.state
    last_look = state.looks_taken == design.look_count or state.looks_cancelled
    trigger, target = design.trigger, math.inf if last_look else design.looks[state.looks_taken]
    look_time = target if trigger == BY_TIME else math.inf
    outcomes = target if trigger == BY_OUTCOMES else math.inf
    events = target if trigger == BY_EVENTS else math.inf
    enrolled = target if trigger == BY_ENROLLED else math.inf
    while True:
        if state.outcomes >= outcomes or state.events >= events or state.enrolled >= enrolled:
            look_time, outcomes, events, enrolled = state.now, math.inf, math.inf, math.inf
            if world.pause_for_outcomes and state.last_exit > state.now:
                look_time = state.last_exit
                pause(state, world, look_time - state.now)
        if state.events >= design.max_events:
            state.end_time = min(state.end_time, state.now)
        due = min(look_time, state.end_time) * SAME_MOMENT
        next_events = min(events, design.max_events if state.events < design.max_events else math.inf)
        if finish_until(
            design, state, world.in_order, min(due, state.next_arrival * SAME_MOMENT), outcomes, next_events
        ):
            continue
        if state.next_arrival > due or state.next_arrival == math.inf:
            break
        # Outcomes can wait while so few enrol that, even if all were known, no analysis would be due.
        events_short = 0.0 if design.outcome == COUNT and next_events < math.inf else next_events - state.events
        short = min(outcomes - state.outcomes, events_short) + state.finished
        if world.in_order and state.finished < short <= state.enrolled:  # nor is one due before that patient finishes
            due, short = min(due, state.patients[math.ceil(short) - 1].exit / SAME_MOMENT**2), math.inf
        _enrol(trial, world, due, min(short, enrolled))
    if state.finished == state.enrolled and state.next_arrival == math.inf:
        return True
    state.now = max(state.now, min(look_time, state.end_time))
    return state.end_time <= look_time * SAME_MOMENT


@inline_kernel
def _enrol(trial: Trial, world: Record, due: float, most: float) -> None:
    """Take the next arrival, and those after it until `due`, `most` enrolled, or anything else needs attention."""
    design, state = trial.design, trial.state
    state.now = max(state.now, state.next_arrival)
    if design.platform:
        ready, next_opening = _open_arms(design, state, world)
        if not ready:
            return
        due, most = min(due, next_opening / SAME_MOMENT**2), min(most, enrolment_before_change(design, state))
    if state.enrolled == state.next_update:
        state.next_update += design.allocation.update_every
        refresh(design, state)
        _renew_shares(trial, True)
    elif state.stale:
        refresh(design, state)
        _renew_shares(trial, False)
    most = int(min(most, min(state.next_update, state.next_checkpoint)))
    take_arrivals(design, state, world, due, most)
    if state.enrolled >= state.next_checkpoint or design.platform:
        _after_enrolment(design, state)


@kernel
def _open_arms(design: Record, state: Record, world: Record) -> tuple[bool, float]:
    """Whether any arm can take the arriving patient, and when the next opens. If none can, accrual waits for that."""
    ready, next_due = world.given, math.inf
    for subgroup in range(design.subgroup_count):
        group = state.groups[subgroup]
        if group.waiting:
            next_due = min(next_due, open_due_arms(design, state, group, state.now))
        ready |= takes_patients(group)
    if not ready:
        pause(state, world, next_due - state.next_arrival)
    return ready, next_due


@inline_kernel
def _renew_shares(trial: Trial, update: bool) -> None:
    """At an update of the adaptive rule, for all; otherwise where the recruiting arms have changed."""
    state = trial.state
    state.stale = False
    for subgroup in range(trial.design.subgroup_count):
        group = state.groups[subgroup]
        group.adapting |= update
        if (update or group.recruiting != group.shared_among) and takes_patients(group):
            allocate(trial, group)


@kernel
def _after_enrolment(design: Record, state: Record) -> None:
    for arm in range(design.arm_count if design.platform else 0):
        group = state.groups[arm // design.width]
        if state.results[arm].patients >= design.arms[arm].cap and arm != group.control:
            stop_recruiting(state, group, sets.only(arm))
    count_progress(design, state, state.enrolled)
    if not wants_patients(design, state):
        _close_enrolment(design, state)


@inline_kernel
def _checkpoint_enrolment(design: Record, state: Record) -> int:
    return -(-(state.checkpoint + 1) * design.max_patients // CHECKPOINTS)


@kernel
def count_progress(design: Record, state: Record, enrolled: int) -> None:
    """Note each arm's patients at every checkpoint up to this enrolment."""
    while state.checkpoint < CHECKPOINTS and enrolled >= state.next_checkpoint:
        for arm in range(design.arm_count):
            state.progress[state.checkpoint, arm] = state.results[arm].patients
        state.checkpoint += 1
        state.next_checkpoint = _checkpoint_enrolment(design, state)


@inline_kernel
def _close_enrolment(design: Record, state: Record) -> None:
    if state.next_arrival < math.inf:
        state.next_arrival = math.inf
        state.end_time = min(state.end_time, state.now + design.closing_follow_up)
        for subgroup in range(design.subgroup_count):
            state.groups[subgroup].waiting = 0


@kernel
def _note_stop(design: Record, state: Record) -> None:
    result = state.result
    result.enrolled, result.duration = state.enrolled, state.now
    if result.stopped_at != NEVER:
        return
    result.stopped_at, result.pending, result.reason = state.analysis, state.enrolled - state.finished, state.reason
    for subgroup in range(design.subgroup_count):
        if state.over and experimental(state.groups[subgroup]):
            result.reason = UNDECIDED
    for arm in range(design.arm_count):
        if state.results[arm].claim_rules:
            result.reason = EFFICACY
