"""From weights to shares, and from shares to a patient's arm. The simulator and real trials both allocate here."""

import math

from trialdesign.engine.design import CONTROL_ADAPTS, CONTROL_MATCH, CONTROL_SHARE, CONTROL_SQRT
from trialdesign.engine.jit import Record, at, inline_kernel, kernel
from trialdesign.engine.measure import Floats
from trialdesign.engine.numerics import sets
from trialdesign.engine.state import Trial
from trialdesign.engine.weights import weigh

LIGHTEST = 1e-12


@kernel
def allocate(trial: Trial, group: Record) -> None:
    """Set the shares of a group that takes patients: by the adaptive rule once it has begun, else by the ratio."""
    design, state = trial.design, trial.state
    group.shared_among, group.block, group.block_left = group.recruiting, 0, 0
    for arm in range(group.first, group.last):
        state.arms[arm].share = 0.0
    if group.adapting:
        data = state.window if design.allocation.window else trial.data
        _adapt(Trial(design, state, data, trial.patients, trial.solve, trial.memory), group)
    else:
        _follow_ratio(design, state, group)
    up_to = 0.0
    for arm in range(group.first, group.last):
        up_to += state.arms[arm].share
        group.edges[at(arm - group.first)] = up_to
    for place in range(design.width + 4):  # exactly 1 from the last arm with a share
        group.edges[place] = group.edges[place] / up_to if place < design.width else 1.0


@inline_kernel
def assign(group: Record, luck: float) -> int:
    place = 0
    if group.block == 0:
        while luck >= group.edges[at(place + 3)]:  # four at a time, since a loop costs more than its comparisons
            place += 4
        first = place
        for offset in range(3):
            place += luck >= group.edges[at(first + offset)]
        return group.first + place
    if group.block_left == 0:
        group.block_left = group.block
        while group.block_edges[at(place)] >= 0:  # a loop of unknown length is not vectorised, to the gain of few arms
            group.edges_left[at(place)] = group.block_edges[at(place)]
            place += 1
    arm, drawn, place = group.first, int(luck * group.block_left), 0
    while group.block_edges[at(place)] >= 0:
        passed = drawn >= group.edges_left[at(place)]
        group.edges_left[at(place)] += passed - 1
        arm, place = arm + passed, place + 1
    group.block_left -= 1
    return arm


@kernel
def _follow_ratio(design: Record, state: Record, group: Record) -> None:
    """Share by the ratio, and start a new block over the arms now recruiting."""
    divisor = 0
    for arm in range(group.first, group.last):
        state.weights[arm] = design.arms[arm].ratio
        divisor = math.gcd(divisor, design.arms[arm].block if sets.holds(group.recruiting, arm) else 0)
    _spread(state, group, group.recruiting, 1.0, state.weights[:])
    for arm in range(group.first, group.last if design.allocation.blocks else 0):
        if sets.holds(group.recruiting, arm):
            group.block += design.arms[arm].block // (divisor if design.allocation.smallest_blocks else 1)
        group.block_edges[arm - group.first] = group.block if arm + 1 < group.last else -1


@inline_kernel
def _adapt(trial: Trial, group: Record) -> None:
    design, state, allocation = trial.design, trial.state, trial.design.allocation
    weights = state.weights[:]
    experimental = group.recruiting & ~sets.only(group.control)
    weigh(trial, group, group.recruiting if allocation.control == CONTROL_ADAPTS else experimental, weights)
    heaviest = 0.0
    for arm in range(group.first, group.last):
        weights[arm] = max(LIGHTEST, weights[arm])
        heaviest = max(heaviest, weights[arm] if sets.holds(experimental, arm) else 0.0)
    arms, total = group.recruiting, 1.0
    if allocation.control == CONTROL_MATCH:
        weights[group.control] = heaviest
    elif allocation.control == CONTROL_SHARE or allocation.control == CONTROL_SQRT:
        by_root = 1 / (1 + math.sqrt(sets.size(experimental)))
        share = by_root if allocation.control == CONTROL_SQRT else allocation.control_share
        state.arms[group.control].share = share
        arms, total = experimental, 1 - share
    _spread(state, group, arms, total, weights)
    if allocation.suspend_below > 0:
        for arm in range(group.first, group.last):
            faint = (
                state.arms[arm].share < allocation.suspend_below - 1e-9 and weights[arm] < heaviest - 1e-9 * heaviest
            )
            if faint and sets.holds(experimental, arm):
                arms &= ~sets.only(arm)
                state.arms[arm].share = 0.0
        _spread(state, group, arms, total, weights)
    if allocation.bounded:
        _bound(design, state, group, arms, total)


@inline_kernel
def _spread(state: Record, group: Record, arms: int, total: float, weights: Floats) -> None:
    """Share `total` among `arms` in proportion to their weights."""
    weight = 0.0
    for arm in range(group.first, group.last):
        weight += weights[arm] if sets.holds(arms, arm) else 0.0
    for arm in range(group.first, group.last):
        if sets.holds(arms, arm):
            state.arms[arm].share = total * weights[arm] / weight


@kernel
def _bound(design: Record, state: Record, group: Record, arms: int, total: float) -> None:
    """Turn shares into clip(c × weight, min, max), with c such that they keep their total."""
    weights, least, most = state.weights[:], state.values[:], state.spare[:]
    growth = max(1.0, group.starting_size / sets.size(group.recruiting)) if design.allocation.rescale_bounds else 1.0
    least_total = most_total = 0.0
    for arm in range(group.first, group.last):
        least[arm], most[arm] = design.arms[arm].min * growth, 1 - (1 - design.arms[arm].max) * growth
        if sets.holds(arms, arm):
            least_total += least[arm]
            most_total += most[arm]
    impossible = least_total > total + 1e-9 or most_total < total - 1e-9
    if impossible or design.allocation.clip_once:
        for arm in range(group.first, group.last):
            weights[arm] = 1.0 if impossible else min(max(state.arms[arm].share, least[arm]), most[arm])
        _spread(state, group, arms, total, weights)
        return
    # Whichever side is overstepped by more stays so as c moves to make up for it, so those arms can be pinned.
    while arms:
        under = over = 0
        shortfall = 0.0
        for arm in range(group.first, group.last):
            if sets.holds(arms, arm):
                share = state.arms[arm].share
                under |= sets.only(arm) if share < least[arm] else 0
                over |= sets.only(arm) if share > most[arm] else 0
                shortfall += min(max(share, least[arm]), most[arm]) - share
        pinned = (under if shortfall >= 0 else over) or under or over
        if pinned == 0:
            return
        for arm in range(group.first, group.last):
            if sets.holds(pinned, arm):
                state.arms[arm].share = least[arm] if sets.holds(under, arm) else most[arm]
                total -= state.arms[arm].share
        arms &= ~pinned
        _spread(state, group, arms, max(total, 0.0), weights)
