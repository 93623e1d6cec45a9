"""Every quantity of the solver contract, from the tabulated posterior."""

import math

import numpy as np

from trialdesign.engine.draws import rescaled
from trialdesign.engine.jit import Record, inline_kernel, kernel, vector_kernel
from trialdesign.engine.joint.nested.curves import below, condition, cumulate
from trialdesign.engine.joint.nested.layout import PADDING, Star, tables, tie_of
from trialdesign.engine.joint.terms import draw_sd, mark_unbounded
from trialdesign.engine.laplace import Floats
from trialdesign.engine.random import uniform
from trialdesign.engine.solver import (
    BINARY,
    DRAW,
    DRAW_SD,
    DRAW_SHAPE,
    EXCEEDS,
    FUTURE,
    HIGHEST,
    IDENTITY,
    LOG,
    LOGIT,
    LOWEST,
    MEAN,
    NO_ARM,
    NORMAL,
    VARIANCE,
    WITHIN,
)

_FAINT = 1e-6  # a hub node with less of the posterior is left out of comparisons


@inline_kernel
def _link(state: Record) -> int:
    return IDENTITY if state.family.outcome == NORMAL else LOGIT if state.family.outcome == BINARY else LOG


@kernel
def _to_link(value: float, link: int, scale: int) -> float:
    """Infinite for a value beyond the parameter's range."""
    result = rescaled(value, scale, link)
    return result if result == result else -math.inf if scale == IDENTITY and value <= 0 else math.inf


@kernel
def _moment(star: Star, cell: int, scale: int, centre: float, squared: bool) -> float:
    state, total = star.state, 0.0
    for index in range(state.strata.used):
        share, grid = state.strata.each[index].share, state.grids[index]
        for node in range(grid.nodes if share else 0):
            mass = share * tables(star, grid, cell).marginal[node]
            if mass > 1e-12:
                gap = rescaled(grid.origin + node * grid.step, _link(state), scale) - centre
                total += mass * (gap * gap if squared else gap)
    return total


@kernel
def _mean(star: Star, cell: int, scale: int) -> float:
    state, likeliest = star.state, 0
    for index in range(state.strata.used):
        likeliest = index if state.strata.each[index].share > state.strata.each[likeliest].share else likeliest
    near = rescaled(state.grids[likeliest].modes[cell], _link(state), scale)  # keeps the digits of a far origin
    return near + _moment(star, cell, scale, near, False)


@kernel
def _tail(star: Star, cell: int, threshold: float) -> float:
    state, row, total = star.state, star.work[0], 0.0
    for index in range(state.strata.used):
        share, grid = state.strata.each[index].share, state.grids[index]
        if share:
            masses, target = tables(star, grid, cell).marginal, row[PADDING:]
            for node in range(np.uintp(grid.nodes)):
                target[node] = masses[node]
            cumulate(row, grid.nodes, star.work[state.cells])
            total += share * below(row, star.work[state.cells], grid.nodes, (threshold - grid.origin) / grid.step)
    return 0.5 if state.unbounded else min(max(1 - total, 0.0), 1.0)


@vector_kernel
def _add_leads(star: Star, among: int, count: int, highest: bool, weight: float) -> None:
    """Products of the others' distribution functions, as those before a cell times those after it."""
    state, product = star.state, star.state.product[:]
    start, sign = (0.0, 1.0) if highest else (1.0, -1.0)
    for node in range(np.uintp(count)):
        product[node] = 1.0
    for cell in range(state.cells):
        if among >> cell & 1:
            masses, own, kept = star.work[cell][PADDING:], star.work[state.cells + cell], star.work[-1 - cell]
            for node in range(np.uintp(count)):
                kept[node] = product[node] * masses[node]
                product[node] *= start + sign * own[node]
    for node in range(np.uintp(count)):
        product[node] = 1.0
    for cell in range(state.cells - 1, -1, -1):
        if among >> cell & 1:
            own, kept, total = star.work[state.cells + cell], star.work[-1 - cell], 0.0
            for node in range(np.uintp(count)):
                total += kept[node] * product[node]
                product[node] *= start + sign * own[node]
            state.sums[cell] += weight * total


@kernel
def _shifted_overlap(star: Star, cell: int, others: int, first: int, count: int, from_own: bool) -> float:
    """The chance that each of `others` lies under the cell's target, and with `from_own` over the cell itself."""
    state, total = star.state, 0.0
    for node in range(count):
        mass = star.work[cell, PADDING + node]
        for other in range(state.cells if mass > 1e-10 else 0):
            if others >> other & 1:
                cumulative = star.work[state.cells + other]
                under = below(star.work[other], cumulative, count, state.targets[first + node] - first)
                mass *= under - cumulative[node] if from_own else under
        total += mass
    return total


@kernel
def _aim(state: Record, grid: Record, scale: int, shift: float) -> None:
    """For each node, the place on the grid that lies `shift` above it on this scale."""
    link = _link(state)
    for node in range(grid.nodes):
        if scale == link or shift == 0:
            state.targets[node] = node + shift / grid.step
        else:
            target = _to_link(rescaled(grid.origin + node * grid.step, link, scale) + shift, link, scale)
            state.targets[node] = (target - grid.origin) / grid.step


@kernel
def _from_control(star: Star, query: Record) -> bool:
    """Whether to sum over the control's nodes: a margin's boundary must move no faster than the cell summed over."""
    link = _link(star.state)
    if query.scale == link or query.shift == 0:
        return True
    from_lower = link == LOG or (query.scale == IDENTITY and _mean(star, query.control, IDENTITY) < 0.5)
    return from_lower == (query.shift > 0)


@inline_kernel
def _add_node(star: Star, query: Record, grid: Record, hub: int, from_control: bool, weight: float) -> None:
    state, control = star.state, query.control
    cells = query.arms | 1 << control if query.quantity == EXCEEDS else query.among
    first, count = condition(star, grid, hub, cells)
    if query.quantity in (HIGHEST, LOWEST):
        _add_leads(star, cells, count, query.quantity == HIGHEST, weight)
        return
    for cell in range(state.cells):
        if not cells >> cell & 1 or (cell == control and query.quantity == EXCEEDS):
            continue
        if query.quantity == WITHIN:  # each cell in turn is the lowest
            state.sums[0] += weight * _shifted_overlap(star, cell, cells & ~(1 << cell), first, count, True)
        elif from_control:
            state.sums[cell] += weight * (1 - _shifted_overlap(star, control, 1 << cell, first, count, False))
        else:
            state.sums[cell] += weight * _shifted_overlap(star, cell, 1 << control, first, count, False)


@kernel
def _compare(star: Star, query: Record, out: Floats) -> None:
    state, quantity, total = star.state, query.quantity, 0.0
    from_control = quantity != EXCEEDS or _from_control(star, query)
    for cell in range(state.cells):
        state.sums[cell] = 0.0
    for index in range(state.strata.used):
        share, grid = state.strata.each[index].share, state.grids[index]
        if share and quantity in (EXCEEDS, WITHIN):
            _aim(state, grid, query.scale, query.shift if from_control else -query.shift)
        for hub in range(0, grid.hubs if share else 0, max(grid.skip, 1)):
            weight = share * star.pool[grid.tables + hub] * grid.skip
            if weight > _FAINT:
                _add_node(star, query, grid, hub, from_control, weight)
                total += weight
    for cell in range(state.cells):
        if query.arms >> cell & 1:
            out[cell] = min(max(state.sums[0 if quantity == WITHIN else cell] / total, 0.0), 1.0)
            if quantity == EXCEEDS and cell == query.control:
                out[cell] = 1.0 if query.shift < 0 else 0.0


@kernel
def _draw(star: Star, query: Record, cell: int) -> float:
    """On the link scale. The key fixes the stratum and the hub's node for all cells."""
    state, left, chosen, hub = star.state, uniform(query.key, 0), 0, 0
    for index in range(state.strata.used):
        if left > 0 and state.strata.each[index].share:
            chosen, left = index, left - state.strata.each[index].share
    grid, left = state.grids[chosen], uniform(query.key, 1)
    for node in range(grid.hubs):
        if left > 0 and star.pool[grid.tables + node] > 1e-9:
            hub, left = node, left - star.pool[grid.tables + node]
    if tie_of(state, grid, cell).sd == 0:
        return grid.origin + (grid.first_hub + hub) * grid.step
    first, count = condition(star, grid, hub, 1 << cell)
    low, high, wanted = 0.0, count - 1.0, uniform(query.key, 2 + cell)
    for _ in range(24):
        middle = (low + high) / 2
        under = below(star.work[cell], star.work[state.cells + cell], count, middle) < wanted
        low, high = (middle, high) if under else (low, middle)
    return grid.origin + (first + low) * grid.step


@inline_kernel
def _describe(star: Star, data: Record, query: Record, cell: int) -> float:
    state, link = star.state, _link(star.state)
    if query.quantity == EXCEEDS:
        return _tail(star, cell, _to_link(query.shift, link, query.scale))
    if query.quantity in (MEAN, VARIANCE):
        mean = _mean(star, cell, query.scale)
        return mean if query.quantity == MEAN else _moment(star, cell, query.scale, mean, True)
    if query.quantity not in (DRAW, DRAW_SD, DRAW_SHAPE):
        raise ValueError("The nested solver cannot answer this query.")
    drawn, summary = rescaled(_draw(star, query, cell), link, IDENTITY), data.arms[cell]
    if query.quantity != DRAW_SD:
        return drawn
    squares = summary.squares + summary.outcomes * (drawn - state.likelihoods[cell].offset) ** 2
    return draw_sd(state.family, summary.outcomes, squares / state.family.unit**2, query.key, cell)


@kernel
def answer(star: Star, data: Record, query: Record, out: Floats) -> None:
    quantity = query.quantity
    if quantity == FUTURE:
        out[0] = out[1] = 0.0
    elif quantity in (HIGHEST, LOWEST, WITHIN) or (quantity == EXCEEDS and query.control != NO_ARM):
        _compare(star, query, out)
    else:
        for cell in range(star.state.cells):
            if query.arms >> cell & 1:
                out[0 if quantity == DRAW_SHAPE else cell] = _describe(star, data, query, cell)
        mark_unbounded(query, -star.state.unbounded, out)
