"""What both ways of predicting share: how many outcomes are still to come, and what would count as success."""

import numpy as np

from trialdesign.engine.design import EFFICACY
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.measure import meeting
from trialdesign.engine.numerics import sets
from trialdesign.engine.state import Trial


@kernel
def plan_remainder(design: Record, state: Record, group: Record, to_max: bool) -> None:
    """Spread the remaining places over the recruiting arms at their current shares, in whole patients."""
    prediction = state.prediction
    for arm in range(group.first, group.last):
        prediction.joining[arm] = 0
    left = design.max_patients - state.enrolled if to_max else 0
    arms = group.recruiting
    while left > 0 and arms & ~sets.only(group.control):
        total = 0.0
        for arm in range(group.first, group.last):
            total += _share(design, state, group, arm) if sets.holds(arms, arm) else 0.0
        placed = 0
        for arm in range(group.first, group.last):
            due = left * _share(design, state, group, arm) / total if sets.holds(arms, arm) else -1.0
            places = max(0, min(int(due + 1e-9), _room(design, state, arm)))
            prediction.joining[arm] += places
            prediction.chances[arm] = due - places
            placed += places
        left -= placed
        full = _full(design, state, group, arms)
        while left > 0 and not full:
            arm = _most_owed(design, state, group)
            prediction.joining[arm] += 1
            prediction.chances[arm] -= 1
            left -= 1
            full = _full(design, state, group, arms)
        arms &= ~full


@inline_kernel
def to_come(state: Record, arm: int) -> int:
    """Patients pending or yet to be enrolled."""
    return state.results[arm].patients - state.arms[arm].finished + state.prediction.joining[arm]


@inline_kernel
def _room(design: Record, state: Record, arm: int) -> int:
    return design.arms[arm].cap - state.results[arm].patients - state.prediction.joining[arm]


@kernel
def _full(design: Record, state: Record, group: Record, arms: int) -> int:
    full = 0
    for arm in range(group.first, group.last):
        full |= sets.only(arm) if _room(design, state, arm) <= 0 else 0
    return full & arms


@inline_kernel
def _most_owed(design: Record, state: Record, group: Record) -> int:
    """Ties go to the arm furthest behind its ratio, as in a block, and then to the control: never by file order."""
    chosen, most = group.first, (-np.inf, 0.0, False)
    for arm in range(group.first, group.last):
        behind = -(state.results[arm].patients + state.prediction.joining[arm]) / design.arms[arm].ratio
        claim = (np.rint(state.prediction.chances[arm] * 1e6), behind, arm == group.control)
        if claim > most:
            chosen, most = arm, claim
    return chosen


@inline_kernel
def _share(design: Record, state: Record, group: Record, arm: int) -> float:
    return max(state.arms[arm].share, 1e-12) if group.adapting else design.arms[arm].ratio


@inline_kernel
def judged(group: Record, condition: Record, arms: int) -> int:
    return group.open & ~sets.only(group.control) if condition.any_arm else arms


@kernel
def final_measures(design: Record) -> int:
    """What the final efficacy rules measure, as the bits of an integer."""
    measures = 0
    for index in range(design.rule_count):
        rule = design.rules[index]
        for part in range(rule.first, rule.last if _is_final(design, rule) else 0):
            measures |= 1 << design.conditions[part].measure
    return measures


@inline_kernel
def _is_final(design: Record, rule: Record) -> bool:
    return rule.section == EFFICACY and rule.applies[design.look_count] != 0


@kernel
def succeeding(trial: Trial, group: Record, arms: int) -> int:
    """Those of `arms` that the final analysis would claim on the prediction's data."""
    design, state, final, claimed = trial.design, trial.state, trial.design.look_count, 0
    forecast = Trial(design, state, state.prediction.data, state.prediction.patients[:], trial.solve, trial.memory)
    for index in range(design.rule_count):
        rule = design.rules[index]
        if _is_final(design, rule):
            left = arms & ~claimed
            for part in range(rule.first, rule.last):
                condition = design.conditions[part]
                if left:
                    left = meeting(forecast, group, condition, condition.bounds[final], left, state.values[:])
            claimed |= left
    return claimed
