"""After a trial has ended: follow its patients up, estimate each effect, and see whether early claims still hold."""

import math

from trialdesign.engine.decide import passing
from trialdesign.engine.follow_up import finish_until
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.measure import ask, exceeds, lowest_nearly_best
from trialdesign.engine.numerics import sets
from trialdesign.engine.solver import LOG, MEAN, NO_ARM, TIME_TO_EVENT
from trialdesign.engine.state import NEVER, Trial
from trialdesign.engine.summaries import concurrent_data, refresh

TAIL = 0.025  # outside each end of an interval


@kernel
def conclude(trial: Trial, world: Record) -> None:
    design, state = trial.design, trial.state
    # A trial that ends by events or by the calendar has no follow-up left to complete.
    ends_follow_up = design.outcome == TIME_TO_EVENT and min(design.max_events, design.closing_follow_up) < math.inf
    if state.finished < state.enrolled and not ends_follow_up:
        finish_until(design, state, world.in_order, world.until, math.inf, math.inf)
        refresh(design, state)
    for subgroup in range(design.subgroup_count):
        group = state.groups[subgroup]
        _estimate(trial, world, group)
        for arm in range(group.first, group.last):
            result = state.results[arm]
            result.outcomes, result.total = state.data.arms[arm].outcomes, state.data.arms[arm].total
            if NEVER < result.claimed_at < design.look_count:
                result.reversed = not _claim_stands(trial, group, arm)


@inline_kernel
def _estimate(trial: Trial, world: Record, group: Record) -> None:
    design, state = trial.design, trial.state
    scale = design.estimate_scale
    against = NO_ARM if design.estimate_against == NO_ARM else group.first + design.estimate_against
    arms = (1 << group.last) - (1 << group.first)
    ask(trial, MEAN, arms, arms, scale, 0.0, False)
    for arm in range(group.first, group.last):
        state.results[arm].mean = state.answer[arm]
        state.values[arm] = state.answer[arm] if design.higher else -state.answer[arm]
    if design.nearly_best:
        lowest_nearly_best(trial, group, state.values[:])
    for arm in range(group.first, group.last):
        state.results[arm].merit = state.values[arm]
    for arm in range(group.first, group.last):
        result = state.results[arm]
        if arm == against or (design.arms[arm].late and result.patients == 0):
            continue
        result.estimate, effect = result.mean, _on_scale(world.truth[arm], scale)
        if against != NO_ARM:
            effect -= _on_scale(world.truth[against], scale)
            result.estimate -= state.results[against].mean
            if design.concurrent:
                pair = sets.only(arm) | sets.only(against)
                view = Trial(
                    design, state, concurrent_data(trial, arm, against), trial.patients, trial.solve, trial.memory
                )
                ask(view, MEAN, pair, pair, scale, 0.0, False)
                result.estimate = state.answer[arm] - state.answer[against]
        if math.isfinite(effect) and math.isfinite(result.estimate):
            _cover(trial, arm, against, effect)


@inline_kernel
def _cover(trial: Trial, arm: int, against: int, effect: float) -> None:
    state, result, scale = trial.state, trial.state.results[arm], trial.design.estimate_scale
    exceeds(trial, sets.only(arm), against, scale, effect, False, TAIL, state.values[:])
    result.covered = state.values[arm] >= TAIL
    if result.covered and state.asked.sided:
        exceeds(trial, sets.only(arm), against, scale, effect, False, 1 - TAIL, state.values[:])
    result.covered &= state.values[arm] <= 1 - TAIL
    result.truth_tail = math.nan if state.screening else state.values[arm]


@inline_kernel
def _on_scale(value: float, scale: int) -> float:
    return math.log(value) if scale == LOG else value


@inline_kernel
def _claim_stands(trial: Trial, group: Record, arm: int) -> bool:
    """Whether a rule that claimed the arm holds on all outcomes, with its final bound if it has one."""
    design, result = trial.design, trial.state.results[arm]
    control, running, stands = group.control, group.running, False
    group.control, group.running = result.claimed_against, running | sets.only(arm)
    for index in range(design.rule_count):
        rule = design.rules[index]
        if sets.holds(result.claim_rules, index):
            analysis = design.look_count if rule.applies[design.look_count] else result.claimed_at
            stands |= passing(trial, group, rule, analysis, sets.only(arm)) != 0
    group.control, group.running = control, running
    return stands
