"""One analysis: which rules fire, and what they do. The simulator and real trials both decide here."""

import math

from trialdesign.engine.design import (
    BETTER,
    EFFICACY,
    EXPECTED_SUCCESS,
    FUTILITY,
    ONE_ARM_LEFT,
    REPLACE_CONTROL,
    REPLACED,
    RESPONSES,
    STOP_ENROLLING,
    STOP_TRIAL,
    SUCCESS_NOW,
)
from trialdesign.engine.enrolment import stop_recruiting
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.measure import DOUBTFUL, EQUAL, NO_BOUND, crossing, measure, meeting
from trialdesign.engine.numerics import sets
from trialdesign.engine.numerics.elementary import logistic
from trialdesign.engine.predictive import predict
from trialdesign.engine.state import NEVER, Trial


@inline_kernel
def decide(trial: Trial, analysis: int) -> None:
    """Try the sections in order, and start afresh whenever one closes an arm, if that can change what they find."""
    design, state = trial.design, trial.state
    state.analysis = analysis
    for subgroup in range(design.subgroup_count):
        group = state.groups[subgroup]
        first_rule = 0
        while first_rule < design.rule_count and experimental(group):
            first_rule = _try_section(trial, group, first_rule)
        lone = group.open & (group.open - 1) == 0
        if design.control < 0 and design.width > 1 and lone and group.recruiting and not group.waiting:
            stop_recruiting(state, group, group.open)
            state.reason = ONE_ARM_LEFT


@inline_kernel
def experimental(group: Record) -> int:
    return group.open & ~sets.only(group.control)


@inline_kernel
def _try_section(trial: Trial, group: Record, index: int) -> int:
    """Try the section that starts at this rule, and return the rule to go on from."""
    design, state = trial.design, trial.state
    section = design.rules[index].section
    closing = replacing = 0
    successor, stop_trial, stop_enrolling = -1, False, False
    candidates = experimental(group)
    outranked = 0
    while index < design.rule_count and design.rules[index].section == section:
        rule = design.rules[index]
        lapsed = rule.first_control_only and group.control != group.first + design.control
        arms = (
            passing(trial, group, rule, state.analysis, candidates)
            if rule.applies[state.analysis] and not lapsed
            else 0
        )
        if arms and rule.then == STOP_ENROLLING:
            stop_enrolling = True
        elif arms:
            if section == EFFICACY:
                _claim(state, group, arms, index)
            if rule.then == REPLACE_CONTROL:
                replacing |= arms
                successor = _likeliest(design, state, group, rule, arms)
            else:
                closing |= arms
            stop_trial |= rule.then == STOP_TRIAL
            outranked |= arms if rule.ranks and section == FUTILITY else 0
        index += 1
    if not (closing or replacing or stop_enrolling):
        return index
    group.running &= ~outranked
    if stop_trial:
        _close(state, group, closing | replacing, section)
        _end(state, group)
    elif replacing:
        _close(state, group, closing & ~sets.only(successor), section)
        _replace_control(state, group, successor)
    elif closing:
        _close(state, group, closing, section)
    else:  # only once nothing else is left to claim
        _expect_success(design, state)
        return design.rule_count
    return 0 if design.interdependent else index


@kernel
def passing(trial: Trial, group: Record, rule: Record, analysis: int, arms: int) -> int:
    """Those of `arms` that meet all of a rule's conditions, with the bounds of this analysis."""
    design, state = trial.design, trial.state
    for index in range(rule.first, rule.last):
        condition, values = design.conditions[index], state.measured[index]
        if arms == 0 or (rule.probed and index == rule.lead):
            continue
        bound = condition.bounds[analysis]
        if condition.measure >= SUCCESS_NOW:
            predict(trial, group, condition, bound, arms, values)
            arms = crossing(group, condition, bound, arms, values)
        else:
            arms = meeting(trial, group, condition, bound, arms, values)
    if arms and rule.probed:
        _probe(trial, group, rule, analysis, arms)
        return 0
    return arms


@kernel
def _probe(trial: Trial, group: Record, rule: Record, analysis: int, arms: int) -> None:
    """Record how far the lead condition's bound could move with each arm still passing it."""
    condition, values = trial.design.conditions[rule.lead], trial.state.measured[rule.lead]
    bound = condition.bounds[analysis]
    if condition.measure == BETTER and trial.design.probe_floor > -math.inf:
        floor = logistic(_log_odds(bound) + (1 if condition.above else -1) * trial.design.probe_floor)[0]
        measure(trial, group, condition, arms, False, floor, values)
        arms = crossing(group, condition, floor, arms, values) if DOUBTFUL < floor < 1 - DOUBTFUL else arms
    if arms:
        measure(trial, group, condition, arms, False, NO_BOUND, values)
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm) and not math.isnan(values[arm]):
            gap = values[arm] - bound if condition.measure == RESPONSES else _log_odds(values[arm]) - _log_odds(bound)
            excess = trial.state.results[arm].excess
            excess[rule.section] = max(excess[rule.section], gap if condition.above else -gap)


@inline_kernel
def _log_odds(probability: float) -> float:
    return math.log(max(probability, 1e-15) / max(1 - probability, 1e-15))


@kernel
def _claim(state: Record, group: Record, arms: int, rule: int) -> None:
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm):
            result = state.results[arm]
            result.claim_rules |= 1 << rule
            result.beaten |= sets.only(group.control)
            if result.claimed_at == NEVER:
                result.claimed_at, result.claimed_against = state.analysis, group.control


@kernel
def _likeliest(design: Record, state: Record, group: Record, rule: Record, arms: int) -> int:
    """The arm furthest past the lead condition's bound. Near-certainties tie, so the observed mean settles it."""
    sign = 1.0 if design.conditions[rule.lead].above else -1.0
    chosen, chosen_value, chosen_mean = -1, -math.inf, -math.inf
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm):
            summary, value = state.data.arms[arm], sign * state.measured[rule.lead, arm]
            mean = (summary.total if design.higher else -summary.total) / (summary.exposure or summary.outcomes)
            if value > chosen_value + EQUAL or (value > chosen_value - EQUAL and mean > chosen_mean):
                chosen, chosen_value, chosen_mean = arm, value, mean
    return chosen


@kernel
def _close(state: Record, group: Record, arms: int, verdict: int) -> None:
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm):
            result = state.results[arm]
            result.verdict, result.closed_at, result.comparator = verdict, state.analysis, group.control
    stop_recruiting(state, group, arms)
    group.open &= ~arms
    state.reason = verdict


@inline_kernel
def _end(state: Record, group: Record) -> None:
    stop_recruiting(state, group, group.open)
    group.open = group.waiting = 0


@inline_kernel
def _replace_control(state: Record, group: Record, successor: int) -> None:
    enrolling = group.recruiting != 0
    _close(state, group, sets.only(group.control), REPLACED)
    group.control = successor
    state.results[successor].verdict = state.reason = EFFICACY
    if enrolling:  # a control has no cap
        group.recruiting |= sets.only(successor)


@inline_kernel
def _expect_success(design: Record, state: Record) -> None:
    for subgroup in range(design.subgroup_count):
        group = state.groups[subgroup]
        stop_recruiting(state, group, group.open)
        group.waiting = 0
    state.looks_cancelled = True
    state.reason = EXPECTED_SUCCESS
