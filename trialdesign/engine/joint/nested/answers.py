"""Every quantity of the solver contract, from the tabulated posterior."""

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.joint.nested.comparisons import compare
from trialdesign.engine.joint.nested.curves import below, condition_and_cumulate, cover, cumulate
from trialdesign.engine.joint.nested.layout import EMPTY_HUB, PADDING, Star, tables, tie_of
from trialdesign.engine.joint.nested.moments import find_marginals, link_of, mean_of, moment
from trialdesign.engine.joint.terms import draw_sd, mark_unbounded
from trialdesign.engine.numerics import vectors
from trialdesign.engine.numerics.random import uniform
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.scales import rescaled, to_link
from trialdesign.engine.solver import (
    DRAW,
    DRAW_SD,
    DRAW_SHAPE,
    EXCEEDS,
    FUTURE,
    HIGHEST,
    IDENTITY,
    LOWEST,
    MEAN,
    NO_ARM,
    VARIANCE,
    WITHIN,
)


@kernel
def _tail(star: Star, cell: int, threshold: float) -> float:
    state, row, total = star.state, star.work[0], 0.0
    find_marginals(star)
    for index in range(state.strata.used):
        share, grid = state.strata.each[index].share, state.grids[index]
        if share:
            vectors.copy(tables(star, grid, cell).marginal, grid.nodes, row[PADDING:])
            cumulate(row, grid.nodes, 0.0, star.work[state.cells])
            total += share * below(row, star.work[state.cells], grid.nodes, (threshold - grid.origin) / grid.step)
    return 0.5 if state.unbounded else min(max(1 - total, 0.0), 1.0)


@kernel
def _draw(star: Star, query: Record, cell: int) -> float:
    """On the link scale. The key fixes the stratum and the hub's node for all cells."""
    state, left, chosen, hub = star.state, uniform(query.key, 0), 0, 0
    for index in range(state.strata.used):
        if left > 0 and state.strata.each[index].share:
            chosen, left = index, left - state.strata.each[index].share
    grid, left = state.grids[chosen], uniform(query.key, 1)
    for node in range(grid.hubs):
        if left > 0 and star.pool[grid.tables + node] > EMPTY_HUB:
            hub, left = node, left - star.pool[grid.tables + node]
    if tie_of(state, grid, cell).sd == 0:
        return grid.origin + (grid.first_hub + hub) * grid.step
    first, end = cover(state, grid, hub, 1 << cell)
    condition_and_cumulate(star, grid, hub, 1 << cell, first, end)
    low, high, wanted = 0.0, end - first - 1.0, uniform(query.key, 2 + cell)
    for _ in range(24):
        middle = (low + high) / 2
        under = below(star.work[cell], star.work[state.cells + cell], end - first, middle) < wanted
        low, high = (middle, high) if under else (low, middle)
    return grid.origin + (first + low) * grid.step


@inline_kernel
def _describe(star: Star, data: Record, query: Record, cell: int) -> float:
    state, link = star.state, link_of(star.state)
    if query.quantity == EXCEEDS:
        return _tail(star, cell, to_link(query.shift, link, query.scale))
    if query.quantity in (MEAN, VARIANCE):
        mean = mean_of(star, cell, query.scale)
        return mean if query.quantity == MEAN else moment(star, cell, query.scale, mean, True)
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
        compare(star, query, out)
    else:
        for cell in range(star.state.cells):
            if query.arms >> cell & 1:
                out[0 if quantity == DRAW_SHAPE else cell] = _describe(star, data, query, cell)
        mark_unbounded(query, -star.state.unbounded, out)
