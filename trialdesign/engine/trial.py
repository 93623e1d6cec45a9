"""The trial loop: patients arrive and finish until an analysis falls due, and its decisions take effect."""

import math

from trialdesign.engine import random, sets
from trialdesign.engine.allocate import allocate, assign
from trialdesign.engine.decide import decide, experimental
from trialdesign.engine.design import BY_ENROLLED, BY_EVENTS, BY_OUTCOMES, BY_TIME, EFFICACY, FIXED, UNDECIDED
from trialdesign.engine.enrolment import SAME_MOMENT, open_due_arms, stop_recruiting, takes_patients, wants_patients
from trialdesign.engine.follow_up import admit, finish_next, next_exit
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.outcomes import draw_outcome, drifted
from trialdesign.engine.solver import NO_ARM
from trialdesign.engine.state import CHECKPOINTS, MAX_PATIENTS, NEVER, Trial
from trialdesign.engine.summaries import clear, refresh
from trialdesign.engine.world import ARRIVAL, ASSIGNMENT, LUCK, NO_DRIFT, SUBGROUP, arrival_time, drift_reached


@kernel
def begin(design: Record, state: Record, world: Record, number: int) -> None:
    """Ready the state for trial `number` of this world."""
    state.key = random.subkey(world.key, number)
    state.serial += 1
    state.data.series = state.window.series = state.serial
    state.now = state.expected = state.paused_for = state.last_exit = state.events = 0.0
    state.arrivals = state.enrolled = state.finished = state.outcomes = state.window.oldest = 0
    state.looks_taken = state.checkpoint = 0
    state.looks_cancelled = state.over = state.result.simulated_prediction = False
    state.end_time, state.reason, state.result.stopped_at = math.inf, UNDECIDED, NEVER
    state.next_update = design.allocation.burn_in if design.allocation.update_every else NEVER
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
        group.starting_size, group.adapting, group.stale = sets.size(group.open), False, True
    _schedule_arrival(state, world)


@inline_kernel
def _reset_arm(state: Record, arm: int) -> None:
    own, result = state.arms[arm], state.results[arm]
    own.finished = own.first_patient = 0
    own.last_patient, own.exposed_until, own.share = MAX_PATIENTS, 0.0, 0.0
    result.patients = result.claim_rules = 0
    result.beaten, result.reversed, result.verdict, result.comparator = 0, False, UNDECIDED, NO_ARM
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
        _pause(state, world.pause)
        if design.allocation.rule != FIXED and state.enrolled >= design.allocation.burn_in:
            _update(trial)


@inline_kernel
def _advance(trial: Trial, world: Record) -> bool:
    """Enrol and follow patients until an analysis is due, and say whether it is the final one."""
    design, state = trial.design, trial.state
    in_order, trigger = world.in_order, design.trigger
    target = (
        math.inf if state.looks_taken == design.look_count or state.looks_cancelled else design.looks[state.looks_taken]
    )
    look_time = target if trigger == BY_TIME else math.inf
    outcome_target = target if trigger == BY_OUTCOMES else math.inf
    event_target = target if trigger == BY_EVENTS else math.inf
    enrolment_target = target if trigger == BY_ENROLLED else math.inf
    while True:
        if state.outcomes >= outcome_target or state.events >= event_target or state.enrolled >= enrolment_target:
            look_time, outcome_target, event_target, enrolment_target = state.now, math.inf, math.inf, math.inf
            if world.pause_for_outcomes and state.last_exit > state.now:
                look_time = state.last_exit
                _pause(state, look_time - state.now)
        if state.events >= design.max_events:
            state.end_time = min(state.end_time, state.now)
        due = min(look_time, state.end_time) * SAME_MOMENT
        if state.finished < state.enrolled and next_exit(state, in_order) <= min(due, state.next_arrival * SAME_MOMENT):
            finish_next(design, state, in_order)
        elif state.next_arrival <= due and state.next_arrival < math.inf:
            _arrive(trial, world)
        else:
            break
    if state.finished == state.enrolled and state.next_arrival == math.inf:
        return True
    state.now = max(state.now, min(look_time, state.end_time))
    return state.end_time <= look_time * SAME_MOMENT


@inline_kernel
def _arrive(trial: Trial, world: Record) -> None:
    design, state = trial.design, trial.state
    state.now = max(state.now, state.next_arrival)
    if design.platform and not _open_arms(design, state):
        return
    luck, subgroup = LUCK * state.arrivals, 0
    for other in range(design.subgroup_count - 1):
        subgroup += random.uniform(state.key, luck + SUBGROUP) >= world.subgroups_up_to[other]
    group = state.groups[subgroup]
    if state.enrolled == state.next_update or group.stale:
        _renew_shares(trial)
    if design.subgroup_count == 1 or takes_patients(group):
        patient = state.patients[state.enrolled]
        patient.arm = arm = assign(design, state, group, random.uniform(state.key, luck + ASSIGNMENT))
        patient.entry, truth = state.now, world.truth[arm]
        if world.drift != NO_DRIFT:
            progress = state.enrolled / max(1, design.max_patients - 1)
            truth = drifted(design.outcome, world, truth, drift_reached(world, progress, state.now))
        draw_outcome(design.outcome, world, truth, state.key, luck, patient)
        admit(design, state, world.in_order)
        if state.enrolled >= state.next_checkpoint or design.platform:
            _after_enrolment(design, state, group, arm)
    state.arrivals += 1
    if state.next_arrival < math.inf:
        _schedule_arrival(state, world)


@inline_kernel
def _schedule_arrival(state: Record, world: Record) -> None:
    state.expected += random.exponential(state.key, LUCK * state.arrivals + ARRIVAL) if world.poisson else 1.0
    state.next_arrival = arrival_time(world, state.expected) + state.paused_for


@inline_kernel
def _pause(state: Record, length: float) -> None:
    state.paused_for += length
    state.next_arrival += length


@kernel
def _open_arms(design: Record, state: Record) -> bool:
    """Whether any arm can take the arriving patient. If none can, accrual waits for the next to open."""
    ready, next_due = False, math.inf
    for subgroup in range(design.subgroup_count):
        group = state.groups[subgroup]
        if group.waiting:
            next_due = min(next_due, open_due_arms(design, state, group, state.now))
        ready |= takes_patients(group)
    if not ready:
        _pause(state, next_due - state.next_arrival)
    return ready


@kernel
def _renew_shares(trial: Trial) -> None:
    design, state = trial.design, trial.state
    refresh(design, state)
    if state.enrolled == state.next_update:
        state.next_update += design.allocation.update_every
        _update(trial)
    for subgroup in range(design.subgroup_count):
        if state.groups[subgroup].stale and takes_patients(state.groups[subgroup]):
            allocate(trial, state.groups[subgroup])


@inline_kernel
def _update(trial: Trial) -> None:
    for subgroup in range(trial.design.subgroup_count):
        group = trial.state.groups[subgroup]
        group.adapting = True
        if takes_patients(group):
            allocate(trial, group)


@kernel
def _after_enrolment(design: Record, state: Record, group: Record, arm: int) -> None:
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
