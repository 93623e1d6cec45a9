"""Predictive probabilities as exact sums, for totals that are whole numbers.

Given the control's final total the arms are independent, and each succeeds from some total onwards. That boundary
depends on the final sizes alone, so what is learnt of it is remembered from look to look and from trial to trial.
"""

import math

from trialdesign.engine import random, sets
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.measure import Floats, ask
from trialdesign.engine.predictive.forecast import judged, succeeding, to_come
from trialdesign.engine.solver import COUNT, FUTURE, IDENTITY, NO_ARM
from trialdesign.engine.state import BOUNDARY_SLOTS, Trial
from trialdesign.engine.summaries import copy_data, new_version

LOWEST_TOTAL, TOTALS, MASSES = range(3)  # the layout of the solver's answer to FUTURE


@kernel
def by_summing(trial: Trial, group: Record, condition: Record, asked: int, values: Floats) -> bool:
    """False, with nothing done, if the solver has no predictive distribution to give."""
    prediction, arms = trial.state.prediction, judged(group, condition, asked)
    for arm in range(group.first, group.last):
        prediction.chances[arm] = 0.0
    if group.control != NO_ARM or trial.design.assumed.dropout == 0:
        any_arm = _add_chances(trial, group, arms, 1.0)
    else:
        any_arm = _over_dropouts(trial, group, arms)
    for arm in range(group.first, group.last):
        if sets.holds(asked, arm):
            values[arm] = any_arm if condition.any_arm else prediction.chances[arm]
    return not math.isnan(any_arm)


@kernel
def _over_dropouts(trial: Trial, group: Record, arms: int) -> float:
    """With no control to smooth it, an arm's chance jumps with its final size, so the expected size will not do."""
    prediction, dropout, none = trial.state.prediction, trial.design.assumed.dropout, 1.0
    for arm in range(group.first, group.last):
        awaited = to_come(trial.state, arm)
        log_mass = awaited * math.log(dropout)
        for seen in range(awaited + 1 if sets.holds(arms, arm) else 0):
            prediction.unseen[arm] = seen
            if log_mass > -30 and math.isnan(_add_chances(trial, group, sets.only(arm), math.exp(log_mass))):
                return math.nan
            log_mass += math.log((awaited - seen) / (seen + 1) * (1 - dropout) / dropout)
        none *= 1 - prediction.chances[arm]
    return 1 - none


@kernel
def _add_chances(trial: Trial, group: Record, arms: int, weight: float) -> float:
    """Add each arm's chance at the planned final sizes, times `weight`. Returns that of any arm, or NaN on failure."""
    design, state, prediction, control = trial.design, trial.state, trial.state.prediction, group.control
    copy_data(design, state, trial.data, prediction.data)
    for arm in range(group.first, group.last):
        prediction.reached[arm] = -1
        if sets.holds(arms | sets.only(control), arm) and not _tabulate(trial, arm, arm != control):
            return math.nan
    forecast = Trial(design, state, prediction.data, trial.patients, trial.solve, trial.memory)
    any_arm = 0.0
    for step in range(1 if control == NO_ARM else int(prediction.futures[control, TOTALS])):
        mass, none = 1.0, 1.0
        if control != NO_ARM:
            mass = prediction.futures[control, MASSES + step]
            prediction.data.arms[control].total = _total(trial, control, step)
        for arm in range(group.first, group.last):
            if sets.holds(arms, arm):
                first = _first_success(trial, forecast, group, arm)
                chance = prediction.futures[arm, MASSES + first] if first < prediction.futures[arm, TOTALS] else 0.0
                prediction.chances[arm] += weight * mass * chance
                none *= 1 - chance
        any_arm += mass * (1 - none)
    return any_arm


@inline_kernel
def _tabulate(trial: Trial, arm: int, as_tails: bool) -> bool:
    """Keep the arm's predictive distribution from its worst total to its best, and set its final size."""
    design, state = trial.design, trial.state
    future, summary = state.prediction.futures[arm], state.prediction.data.arms[arm]
    unseen = state.prediction.unseen[arm]
    exposure = unseen * design.assumed.exposure.first if design.outcome == COUNT else 0.0
    summary.outcomes += unseen
    summary.exposure += exposure
    further = exposure if design.outcome == COUNT else unseen
    ask(trial, FUTURE, sets.only(arm), sets.only(arm), IDENTITY, further, False)
    totals = int(state.answer[TOTALS])
    future[LOWEST_TOTAL], future[TOTALS] = state.answer[LOWEST_TOTAL], totals
    tail = 0.0
    for step in range(totals - 1, -1, -1):
        mass = state.answer[MASSES + (step if design.higher else totals - 1 - step)]
        tail += mass
        future[MASSES + step] = tail if as_tails else mass
    return totals > 0


@inline_kernel
def _total(trial: Trial, arm: int, step: int) -> float:
    future = trial.state.prediction.futures[arm]
    further = step if trial.design.higher else future[TOTALS] - 1 - step
    return trial.data.arms[arm].total + future[LOWEST_TOTAL] + further


@inline_kernel
def _first_success(trial: Trial, forecast: Trial, group: Record, arm: int) -> int:
    """The first step at which the arm succeeds. It only rises as the control does better, so start from the last."""
    prediction = trial.state.prediction
    known = _boundary(prediction, group, arm)
    low, high = max(prediction.reached[arm], 0), int(prediction.futures[arm, TOTALS])
    stride = high if prediction.reached[arm] < 0 else 0
    while low < high:
        step = min(low + stride // 2, (low + high) // 2)
        total = _total(trial, arm, step)
        merit = total if trial.design.higher else -total
        if known.fails < merit < known.succeeds:
            prediction.data.arms[arm].total = total
            new_version(trial.state, prediction.data)
            if succeeding(forecast, group, sets.only(arm)):
                known.succeeds = merit
            else:
                known.fails = merit
        low, high = (low, step) if merit >= known.succeeds else (step + 1, high)
        stride = min(2 * stride + 1, high)
    prediction.reached[arm] = low
    return low


@inline_kernel
def _boundary(prediction: Record, group: Record, arm: int) -> Record:
    key = random.subkey(random.Key(arm), int(prediction.data.arms[arm].outcomes))
    if group.control != NO_ARM:
        control = prediction.data.arms[group.control]
        key = random.subkey(random.subkey(key, int(control.outcomes)), int(control.total))
    known = prediction.boundaries[key & random.Key(BOUNDARY_SLOTS - 1)]
    if known.key != key:
        known.key, known.fails, known.succeeds = key, -math.inf, math.inf
    return known
