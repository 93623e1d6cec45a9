"""Which arms take patients: arms that open late, fill up or close."""

import math

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.numerics import sets

SAME_MOMENT = 1 + 1e-10  # times within this factor tie, so that rounding error moves no one across a look


@kernel
def stop_recruiting(state: Record, group: Record, arms: int) -> None:
    for arm in range(group.first, group.last):
        if sets.holds(arms & group.recruiting, arm):
            state.arms[arm].last_patient = state.enrolled
            state.stale = True
    group.recruiting &= ~arms


@inline_kernel
def takes_patients(group: Record) -> bool:
    """A control never enrols alone."""
    return group.recruiting & ~sets.only(group.control) != 0


@inline_kernel
def wants_patients(design: Record, state: Record) -> bool:
    """Now, or once a waiting arm opens."""
    wanted = False
    for subgroup in range(design.subgroup_count):
        wanted |= takes_patients(state.groups[subgroup]) or state.groups[subgroup].waiting != 0
    return wanted and state.enrolled < design.max_patients


@kernel
def enrolment_before_change(design: Record, state: Record) -> int:
    """The least enrolment at which an arm could fill, or be due to open."""
    least = design.max_patients
    for arm in range(design.arm_count):
        group, plan = state.groups[arm // design.width], design.arms[arm]
        if sets.holds(group.recruiting, arm) and arm != group.control:
            least = min(least, state.enrolled + plan.cap - state.results[arm].patients)
        elif sets.holds(group.waiting, arm) and plan.opens_enrolled > state.enrolled:
            least = min(least, plan.opens_enrolled)
    return least


@kernel
def open_due_arms(design: Record, state: Record, group: Record, time: float) -> float:
    """Open the waiting arms whose turn has come, and return the time at which the next is due.

    An arm that waits for an enrolment which can no longer come opens at once.
    """
    next_due = math.inf
    for arm in range(group.first, group.last):
        plan = design.arms[arm]
        if not sets.holds(group.waiting, arm):
            continue
        if plan.opens_time > time * SAME_MOMENT:
            next_due = min(next_due, plan.opens_time)
        elif plan.opens_enrolled <= state.enrolled:
            _open(design, state, group, arm)
    soonest = -1
    for arm in range(group.first, group.last):
        waits = sets.holds(group.waiting, arm) and design.arms[arm].opens_time == 0
        if waits and (soonest < 0 or design.arms[arm].opens_enrolled < design.arms[soonest].opens_enrolled):
            soonest = arm
    if soonest >= 0 and not takes_patients(group):
        _open(design, state, group, soonest)
    return next_due


@inline_kernel
def _open(design: Record, state: Record, group: Record, arm: int) -> None:
    if sets.size(group.recruiting & ~sets.only(group.control)) < design.slots:
        group.waiting &= ~sets.only(arm)
        group.open |= sets.only(arm)
        group.recruiting |= sets.only(arm)
        group.running |= sets.only(arm)
        state.stale = True
        state.arms[arm].first_patient = state.enrolled
