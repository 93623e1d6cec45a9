"""What each adaptive rule thinks of each arm. To add a rule, give it a code and a branch in `weigh`."""

import math

from trialdesign.engine.design import (
    BEST,
    BETTER,
    EPSILON_GREEDY,
    INFORMATION,
    LOWEST_NEARLY_BEST,
    SOFTMAX,
    TRIPPA,
    UCB,
)
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.measure import NO_BOUND, Floats, ask, exceeds, lowest_nearly_best, rank
from trialdesign.engine.numerics import sets
from trialdesign.engine.solver import COUNT, IDENTITY, LOG, MEAN, ORDINAL, TIME_TO_EVENT, VARIANCE
from trialdesign.engine.state import Trial


@inline_kernel
def weigh(trial: Trial, group: Record, arms: int, weights: Floats) -> None:
    """Set a weight, of order 1 at most, for each of `arms`."""
    rule = trial.design.allocation.rule
    if rule <= TRIPPA:
        _by_probability(trial, group, arms, weights)
    else:
        _by_mean(trial, group, arms, weights)


@inline_kernel
def _by_probability(trial: Trial, group: Record, arms: int, weights: Floats) -> None:
    design, state = trial.design, trial.state
    allocation = design.allocation
    experimental = group.recruiting & ~sets.only(group.control)
    if allocation.probability == BETTER:
        exceeds(trial, experimental, group.control, _mean_scale(design), 0.0, False, NO_BOUND, weights)
    elif allocation.probability == LOWEST_NEARLY_BEST:
        lowest_nearly_best(trial, group, weights)
    else:
        among = group.recruiting if allocation.probability == BEST else experimental
        rank(trial, group, True, arms & among, among, False, weights)
    power = allocation.powers[state.looks_taken]
    if allocation.power_growth:
        power *= (state.enrolled / design.max_patients) ** allocation.power_growth
    if allocation.probability == BETTER and not design.higher:
        for arm in range(group.first, group.last):
            weights[arm] = 1 - weights[arm]
    if allocation.rule == INFORMATION:
        _favour_uncertain(trial, group, arms, weights)
    if power != 1:
        for arm in range(group.first, group.last):
            if sets.holds(arms, arm):
                weight = max(weights[arm], 0.0)
                weights[arm] = math.sqrt(weight) if power == 0.5 else weight**power
    if allocation.rule == TRIPPA:
        _keep_control_abreast(trial, group, experimental, weights)


@kernel
def _favour_uncertain(trial: Trial, group: Record, arms: int, weights: Floats) -> None:
    """Multiply by the variance that one more patient would remove. Arms of unbounded variance go first."""
    state = trial.state
    ask(trial, VARIANCE, arms, arms, _mean_scale(trial.design), 0.0, False)
    unbounded, largest = 0, 0.0
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm):
            unbounded |= sets.only(arm) if math.isinf(state.answer[arm]) else 0
            weights[arm] *= state.answer[arm] / (state.results[arm].patients + 1)
            largest = max(largest, weights[arm])
    for arm in range(group.first, group.last):
        weights[arm] = 1.0 * sets.holds(unbounded, arm) if unbounded else weights[arm] / (largest or 1.0)


@kernel
def _keep_control_abreast(trial: Trial, group: Record, experimental: int, weights: Floats) -> None:
    """Trippa's rule: the control gains weight as it falls behind the largest experimental arm."""
    results = trial.state.results
    total, largest = 0.0, 0
    for arm in range(group.first, group.last):
        if sets.holds(experimental, arm):
            weights[arm] = max(weights[arm], 1e-300)
            total += weights[arm]
            largest = max(largest, results[arm].patients)
    for arm in range(group.first, group.last):
        weights[arm] /= total
    lag = trial.design.allocation.catch_up * (largest - results[group.control].patients)
    weights[group.control] = math.exp(min(lag, 200.0)) / sets.size(experimental)


@kernel
def _by_mean(trial: Trial, group: Record, arms: int, weights: Floats) -> None:
    design, allocation = trial.design, trial.design.allocation
    if allocation.rule == UCB:
        _upper_bounds(trial, group, weights)
    else:
        ask(trial, MEAN, arms, arms, _mean_scale(design), 0.0, False)
        for arm in range(group.first, group.last):
            mean = trial.state.answer[arm]
            weights[arm] = math.inf if math.isnan(mean) else mean if design.higher else -mean
    top = -math.inf
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm):
            top = max(top, weights[arm])
    tie = 0.0 if math.isinf(top) else design.tolerance + 1e-12 * abs(top)
    leaders = 0
    for arm in range(group.first, group.last):
        leaders |= sets.only(arm) & arms if weights[arm] >= top - tie else 0
    epsilon = _epsilon(allocation, trial.state.enrolled) if allocation.rule == EPSILON_GREEDY else 0.0
    each, each_leader = epsilon / sets.size(arms), (1 - epsilon) / sets.size(leaders)
    for arm in range(group.first, group.last):
        if allocation.rule == SOFTMAX and not math.isinf(top):
            weights[arm] = math.exp((weights[arm] - top) / allocation.temperature)
        else:
            weights[arm] = each + each_leader * sets.holds(leaders, arm)


@inline_kernel
def _upper_bounds(trial: Trial, group: Record, scores: Floats) -> None:
    design, data = trial.design, trial.data
    seen = 0.0
    for arm in range(group.first, group.last):
        seen += data.arms[arm].outcomes
    log_seen = math.log(seen)
    for arm in range(group.first, group.last):
        summary = data.arms[arm]
        per = summary.exposure if design.outcome == COUNT or design.outcome == TIME_TO_EVENT else summary.outcomes
        mean = (summary.total if design.higher else -summary.total) / per
        bonus = design.allocation.exploration * math.sqrt(log_seen / summary.outcomes)
        scores[arm] = mean + bonus if summary.outcomes else math.inf


@inline_kernel
def _epsilon(allocation: Record, enrolled: int) -> float:
    progress = min(1.0, enrolled / allocation.epsilon_over)
    if allocation.epsilon_geometric:
        return allocation.epsilon * (allocation.epsilon_floor / allocation.epsilon) ** progress
    return allocation.epsilon + (allocation.epsilon_floor - allocation.epsilon) * progress


@inline_kernel
def _mean_scale(design: Record) -> int:
    return LOG if design.outcome == ORDINAL else IDENTITY
