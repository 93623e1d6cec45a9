"""Predictive probabilities as exact sums, for totals that are whole numbers.

Given the control's final total the arms are independent, and each succeeds from some total onwards. That boundary
only rises as the control does better, so a few points on it enclose the sum, and a decision seldom needs more.
It depends on the final sizes alone: what is learnt of it is remembered from look to look and from trial to trial.
"""

import math

import numpy as np

from trialdesign.engine.jit import Record, at, inline_kernel, kernel, vector_kernel
from trialdesign.engine.measure import EQUAL, Floats, ask
from trialdesign.engine.numerics import random, sets
from trialdesign.engine.predictive.forecast import judged, succeeding, to_come
from trialdesign.engine.solver import COUNT, FUTURE, IDENTITY, NO_ARM
from trialdesign.engine.state import BOUNDARY_SLOTS, Trial
from trialdesign.engine.summaries import copy_data, new_version

LOWEST_TOTAL, TOTALS, MASSES = range(3)  # the layout of the solver's answer to FUTURE
_NOTHING = 1e-15


@kernel
def by_summing(trial: Trial, group: Record, condition: Record, bound: float, asked: int, values: Floats) -> bool:
    """False if the solver has no predictive distribution to give."""
    design, prediction = trial.design, trial.state.prediction
    copy_data(design, trial.state, trial.data, prediction.data)
    absent = prediction.outlooks[NO_ARM]
    absent.totals, absent.tails[0], absent.tails[1] = 1, 1.0, 0.0
    for arm in range(group.first, group.last):
        expected = np.floor(to_come(trial.state, arm) * (1 - design.assumed.dropout) + 0.5 + 1e-9)
        needed = judged(group, condition, asked) | sets.only(group.control)
        if sets.holds(needed, arm) and not _tabulate(trial, arm, expected):
            return False
    chance = math.nan
    for arm in range(group.first, group.last):
        if sets.holds(asked, arm):
            if math.isnan(chance) or not condition.any_arm:
                chance = _chance(trial, group, judged(group, condition, sets.only(arm)), bound)
            if math.isnan(chance):
                return False
            values[arm] = chance
    return True


@inline_kernel
def _chance(trial: Trial, group: Record, arms: int, bound: float) -> float:
    """That any of `arms` succeeds. When screening, only its side of the bound is right."""
    slack = max(2 * min(bound, 1 - bound), _NOTHING) if trial.state.screening else _NOTHING
    while True:
        if group.control == NO_ARM and trial.design.assumed.dropout > 0:
            least, most = _enclose_with_dropouts(trial, group, arms, slack / 32)
        else:
            least, most = _enclose(trial, group, arms, slack)
        if slack <= _NOTHING or not (least < most and least - 2 * EQUAL <= bound <= most + 2 * EQUAL):
            return (least + most) / 2
        slack /= 6


@inline_kernel
def _enclose_with_dropouts(trial: Trial, group: Record, arms: int, slack: float) -> tuple[float, float]:
    """With no control to smooth it, an arm's chance jumps with its final size, so the expected size will not do."""
    dropout, most_missed, least_missed = trial.design.assumed.dropout, 1.0, 1.0
    for arm in range(group.first, group.last):
        awaited = to_come(trial.state, arm)
        log_mass, least, most = awaited * math.log(dropout), 0.0, 0.0
        for seen in range(awaited + 1 if sets.holds(arms, arm) else 0):
            mass, low, high = math.exp(log_mass) if log_mass > -40 else 0.0, 0.0, 1.0
            if mass > slack:
                if not _tabulate(trial, arm, float(seen)):
                    return math.nan, math.nan
                low, high = _enclose(trial, group, sets.only(arm), slack)
            least, most = least + mass * low, most + mass * high
            log_mass += math.log((awaited - seen) / (seen + 1) * (1 - dropout) / dropout)
        most_missed, least_missed = most_missed * (1 - least), least_missed * (1 - most)
    return 1 - most_missed, 1 - least_missed


@kernel
def _tabulate(trial: Trial, arm: int, unseen: float) -> bool:
    """Keep the arm's predictive distribution over so many more outcomes, and set its final size."""
    design, answer, prediction = trial.design, trial.state.answer, trial.state.prediction
    outlook, now, final = prediction.outlooks[arm], trial.data.arms[arm], prediction.data.arms[arm]
    exposure = unseen * design.assumed.exposure.first if design.outcome == COUNT else 0.0
    final.outcomes, final.exposure = now.outcomes + unseen, now.exposure + exposure
    ask(trial, FUTURE, sets.only(arm), sets.only(arm), IDENTITY, exposure if design.outcome == COUNT else unseen, False)
    totals, tail = int(answer[TOTALS]), 0.0
    outlook.worst = now.total + answer[LOWEST_TOTAL] + (0 if design.higher else totals - 1)
    outlook.totals, outlook.tails[totals] = totals, 0.0
    for step in range(totals - 1, -1, -1):
        tail += answer[at(MASSES + (step if design.higher else totals - 1 - step))]
        outlook.tails[at(step)] = tail
    return totals > 0


@vector_kernel
def _enclose(trial: Trial, group: Record, arms: int, slack: float) -> tuple[float, float]:
    """The least and the most that the chance of any of `arms` can be, at the final sizes that were tabulated."""
    prediction = trial.state.prediction
    control, misses = prediction.outlooks[group.control], prediction.misses
    for step in range(at(control.totals)):
        misses[0, step] = misses[1, step] = 1.0
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm):
            _trace_boundary(trial, group, arm, slack)
    least, most, beyond = 0.0, 0.0, control.tails[1:]
    for step in range(at(control.totals)):
        mass = control.tails[step] - beyond[step]
        least, most = least + mass * (1 - misses[0, step]), most + mass * (1 - misses[1, step])
    return least, most


@kernel
def _trace_boundary(trial: Trial, group: Record, arm: int, slack: float) -> None:
    """Split the boxes that the boundary crosses until none holds more than `slack`, and count them into `misses`.

    In a box, the control's steps are `start` to `end` − 1, and the arm's first success is from `low` to `high`.
    """
    prediction = trial.state.prediction
    control, own, boxes = prediction.outlooks[group.control], prediction.outlooks[arm], prediction.boxes
    waiting = _push(boxes, 0, 0, control.totals, 0, own.totals)
    while waiting:
        waiting -= 1
        start, end, low, high = boxes[waiting, 0], boxes[waiting, 1], boxes[waiting, 2], boxes[waiting, 3]
        mass = control.tails[start] - control.tails[end]
        if mass * (own.tails[low] - own.tails[high]) > slack:
            middle = (start + end) // 2
            if group.control != NO_ARM:
                prediction.data.arms[group.control].total = _total(trial, control, middle)
            earliest, latest = _first_success(trial, group, arm, low, high, slack / (4 * mass))
            waiting = _push(boxes, waiting, start, middle, low, latest)
            waiting = _push(boxes, waiting, middle + 1, end, earliest, high)
            start, end, low, high = middle, middle + 1, earliest, latest
        most, least = 1 - own.tails[high], 1 - own.tails[low]
        for step in range(at(start), at(end)):
            prediction.misses[0, step] *= most
            prediction.misses[1, step] *= least


@inline_kernel
def _push(boxes: Record, waiting: int, start: int, end: int, low: int, high: int) -> int:
    boxes[waiting, 0], boxes[waiting, 1], boxes[waiting, 2], boxes[waiting, 3] = start, end, low, high
    return waiting + (start < end)


@inline_kernel
def _total(trial: Trial, outlook: Record, step: int) -> float:
    return outlook.worst + (step if trial.design.higher else -step)


@inline_kernel
def _first_success(trial: Trial, group: Record, arm: int, low: int, high: int, slack: float) -> tuple[int, int]:
    """Narrow the steps between which the arm first succeeds, until they hold no more than `slack`."""
    prediction = trial.state.prediction
    own, known = prediction.outlooks[arm], _boundary(trial, group, arm)
    while own.tails[low] - own.tails[high] > slack:
        step = (low + high) // 2
        total = _total(trial, own, step)
        merit = total if trial.design.higher else -total
        if known.fails < merit < known.succeeds:
            prediction.data.arms[arm].total = total
            new_version(trial.state, prediction.data)
            if succeeding(trial, group, sets.only(arm)):
                known.succeeds = merit
            else:
                known.fails = merit
        low, high = (low, step) if merit >= known.succeeds else (step + 1, high)
    return low, high


@inline_kernel
def _size(design: Record, summary: Record) -> int:
    """For counts, the exposure in millionths of a patient's, since real patients need not have the planned one."""
    if design.outcome == COUNT:
        return int(1e6 * summary.exposure / design.assumed.exposure.first + 0.5)
    return int(summary.outcomes)


@inline_kernel
def _boundary(trial: Trial, group: Record, arm: int) -> Record:
    prediction = trial.state.prediction
    key = random.subkey(random.Key(arm), _size(trial.design, prediction.data.arms[arm]))
    if group.control != NO_ARM:
        control = prediction.data.arms[group.control]
        key = random.subkey(random.subkey(key, _size(trial.design, control)), int(control.total))
    known = prediction.boundaries[key & random.Key(BOUNDARY_SLOTS - 1)]
    if known.key != key:
        known.key, known.fails, known.succeeds = key, -math.inf, math.inf
    return known
