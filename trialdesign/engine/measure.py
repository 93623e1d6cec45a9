"""The probabilities and test statistics that rules are written on."""

import math

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine import frequentist
from trialdesign.engine.design import (
    BEST,
    BEST_EXPERIMENTAL,
    BETTER,
    EQUIVALENT,
    LOG_RANK,
    LOWEST_NEARLY_BEST,
    RESPONSES,
    T_TEST,
    WORST,
    Z_TEST,
)
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.log_rank import log_rank_test
from trialdesign.engine.numerics import sets
from trialdesign.engine.solver import EXCEEDS, FIRST_NEARLY_BEST, HIGHEST, IDENTITY, LOWEST, NO_ARM, ORDINAL, WITHIN
from trialdesign.engine.state import Trial
from trialdesign.engine.summaries import concurrent_data

Floats = NDArray[np.float64]

EQUAL = 1e-9  # values this near are equal, and so cross no bound
DOUBTFUL = 2e-6  # a probability this near a bound is computed again, more finely
NO_BOUND = 0.0  # the value itself is wanted


@inline_kernel
def ask(trial: Trial, quantity: int, arms: int, others: int, scale: int, shift: float, precise: bool) -> None:
    """Leave the solver's answer in `state.answer`. `others` is the control for EXCEEDS, else the set of rivals."""
    _put(trial, quantity, arms, others, scale, shift, precise, NO_BOUND)


@inline_kernel
def _put(
    trial: Trial, quantity: int, arms: int, others: int, scale: int, shift: float, precise: bool, bound: float
) -> None:
    """Rules often follow each other on one probability, so a repeated question is not passed on."""
    state = trial.state
    query = state.asked
    control, among = (others, 0) if quantity == EXCEEDS else (NO_ARM, others)
    if (
        state.asked_version == trial.data.version
        and query.quantity == quantity
        and arms & ~query.arms == 0
        and query.control == control
        and query.among == among
        and query.scale == scale
        and query.shift == shift
        and query.precise == precise
        and (query.bound == bound or arms & query.sided == 0)
    ):
        return
    query.quantity, query.arms, query.control, query.among = quantity, arms, control, among
    query.scale, query.shift, query.precise = scale, shift, precise
    query.bound, query.sided, state.asked_version = bound, 0, trial.data.version
    trial.solve(trial.memory, trial.data, trial.patients, query, state.answer[:])


@inline_kernel
def rank(trial: Trial, group: Record, best: bool, arms: int, among: int, precise: bool, values: Floats) -> None:
    """The probability that each of `arms` is the best, or the worst, of `among`."""
    alone = among & (among - 1) == 0
    if not alone:  # asking about all the rivals lets allocation reuse the answer
        ask(trial, HIGHEST if best == trial.design.higher else LOWEST, among, among, IDENTITY, 0.0, precise)
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm):
            values[arm] = 1.0 if alone else trial.state.answer[arm]


@kernel
def lowest_nearly_best(trial: Trial, group: Record, values: Floats) -> None:
    """For the experimental arms in the running, which are in order of dose; 0 for the others."""
    design, among = trial.design, group.running & ~sets.only(group.control)
    if among:
        ask(trial, FIRST_NEARLY_BEST, among, among, design.nearly_best_scale, design.nearly_best, False)
    for arm in range(group.first, group.last):
        values[arm] = trial.state.answer[arm] if sets.holds(among, arm) else 0.0


@kernel
def exceeds(
    trial: Trial, arms: int, control: int, scale: int, shift: float, precise: bool, bound: float, values: Floats
) -> None:
    """EXCEEDS, with each arm held to the controls that the design allows it."""
    bound = bound if trial.state.screening else NO_BOUND
    separately = trial.design.concurrent and control != NO_ARM
    for arm in range(trial.design.arm_count):
        if sets.holds(arms, arm):
            data = concurrent_data(trial, arm, control) if separately else trial.data
            view = Trial(trial.design, trial.state, data, trial.patients, trial.solve, trial.memory)
            _put(view, EXCEEDS, sets.only(arm) if separately else arms, control, scale, shift, precise, bound)
            values[arm] = trial.state.answer[arm]


@kernel
def measure(
    trial: Trial, group: Record, condition: Record, arms: int, precise: bool, bound: float, values: Floats
) -> None:
    """The value of a condition that is not predictive, for each of `arms`; or any on the same side of the bound."""
    kind = condition.measure
    if kind == BEST or kind == WORST or kind == BEST_EXPERIMENTAL:  # noqa: SIM109 (numba)
        among = group.running & ~sets.only(group.control) if kind == BEST_EXPERIMENTAL else group.running
        rank(trial, group, kind != WORST, arms, among, precise, values)
    elif kind == LOWEST_NEARLY_BEST:
        lowest_nearly_best(trial, group, values)
    else:
        _compare(trial, group, condition, arms, precise, bound, values)


@kernel
def _compare(
    trial: Trial, group: Record, condition: Record, arms: int, precise: bool, bound: float, values: Floats
) -> None:
    state, kind = trial.state, condition.measure
    control = group.control if math.isnan(condition.than) else NO_ARM
    centre = 0.0 if math.isnan(condition.than) else condition.than_on_scale
    among_all = kind == EQUIVALENT and control == NO_ARM and math.isnan(condition.than)
    if among_all:
        ask(trial, WITHIN, group.open, group.open, condition.scale, condition.shift, precise)
    elif kind == EQUIVALENT:
        exceeds(trial, arms, control, condition.scale, centre - condition.shift, precise, NO_BOUND, values)
        exceeds(trial, arms, control, condition.scale, centre + condition.shift, precise, NO_BOUND, state.spare[:])
    elif kind == BETTER:
        upward_bound = bound if condition.upward or bound == NO_BOUND else 1 - bound
        exceeds(trial, arms, control, condition.scale, centre + condition.shift, precise, upward_bound, values)
    for arm in range(group.first, group.last):
        if not sets.holds(arms, arm):
            continue
        if among_all:  # a lone arm is equivalent to nothing
            values[arm] = state.answer[arm] if sets.size(group.open) > 1 else math.nan
        elif kind == EQUIVALENT:
            values[arm] -= state.spare[arm]
        elif kind == RESPONSES:
            values[arm] = trial.data.arms[arm].total
        else:
            upward = values[arm] if kind == BETTER else _p_value(trial, condition, arm, control)
            values[arm] = upward if condition.upward else 1 - upward


@kernel
def _p_value(trial: Trial, condition: Record, arm: int, control: int) -> float:
    design, work = trial.design, trial.state.work[:]
    data = concurrent_data(trial, arm, control) if design.concurrent and control != NO_ARM else trial.data
    own, other = data.arms[arm], data.arms[arm if control == NO_ARM else control]
    if condition.measure == LOG_RANK:
        return log_rank_test(trial.patients, data, arm, control, condition.shift, work)
    if condition.measure == T_TEST:
        return frequentist.t_test(own, other, condition.than, condition.shift)
    if design.outcome == ORDINAL:
        return frequentist.rank_test(trial.patients, data, arm, control, design.assumed.curves[0].pieces, work)
    sd, dispersion = design.assumed.sd[0], design.assumed.dispersion
    return frequentist.z_test(design.outcome, own, other, condition.than, condition.shift, sd, dispersion)


@inline_kernel
def crossing(group: Record, condition: Record, bound: float, arms: int, values: Floats) -> int:
    """Those of `arms` whose value is strictly past the bound. An undefined value crosses nothing."""
    crossed, sign = 0, 1.0 if condition.above else -1.0
    tie = EQUAL * bound if Z_TEST <= condition.measure <= LOG_RANK else EQUAL  # an early look's level can be tiny
    for arm in range(group.first, group.last):
        crossed |= int(sign * (values[arm] - bound) > tie) << arm
    return crossed & arms


@inline_kernel
def meeting(trial: Trial, group: Record, condition: Record, bound: float, arms: int, values: Floats) -> int:
    """Those of `arms` that meet a condition which is not predictive."""
    for precise in (False, True):
        measure(trial, group, condition, arms, precise, bound, values)
        doubtful = 0
        for arm in range(group.first, group.last):
            doubtful |= int(abs(values[arm] - bound) < DOUBTFUL) << arm
        if doubtful & arms == 0 or condition.measure > EQUIVALENT:
            break
    return crossing(group, condition, bound, arms, values)
