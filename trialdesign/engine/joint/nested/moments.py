"""One cell's own posterior, and its moments."""

from trialdesign.engine.jit import Record, at, inline_kernel, kernel, vector_kernel
from trialdesign.engine.joint.nested.layout import EMPTY_HUB, Star, tables, tie_of, window
from trialdesign.engine.numerics import vectors
from trialdesign.engine.scales import put_on_scale, rescaled
from trialdesign.engine.solver import (
    BINARY,
    IDENTITY,
    LOG,
    LOGIT,
    NORMAL,
)


@inline_kernel
def link_of(state: Record) -> int:
    return IDENTITY if state.family.outcome == NORMAL else LOGIT if state.family.outcome == BINARY else LOG


@vector_kernel
def _receive(star: Star, grid: Record, cell: int) -> None:
    tie, own, out = tie_of(star.state, grid, cell), tables(star, grid, cell).own, tables(star, grid, cell).marginal
    sent, weights = tables(star, grid, cell).messages, star.pool[grid.tables :]
    vectors.fill(0.0, grid.nodes, out)
    for hub in range(grid.hubs):
        if weights[hub] > EMPTY_HUB:
            first, count, place = window(grid, tie, hub)
            vectors.add_multiple(weights[hub] / sent[hub], star.pool[place:], count, out[first:])
    for node in range(at(grid.nodes)):
        out[node] *= own[node]


@kernel
def find_marginals(star: Star) -> None:
    state = star.state
    for index in range(0 if state.has_marginals else state.strata.used):
        for cell in range(state.cells if state.strata.each[index].share else 0):
            _receive(star, state.grids[index], cell)
    state.has_marginals = True


@vector_kernel
def moment(star: Star, cell: int, scale: int, centre: float, squared: bool) -> float:
    state, total = star.state, 0.0
    find_marginals(star)
    for index in range(state.strata.used):
        share, grid = state.strata.each[index].share, state.grids[index]
        count, masses, values = grid.nodes if share else 0, tables(star, grid, cell).marginal, state.points[:]
        vectors.fill_line(grid.origin, grid.step, count, values)
        put_on_scale(values, link_of(state), scale, count, state.product[:])
        for node in range(at(count)):
            mass, gap = share * masses[node], state.product[node] - centre
            total += mass * (gap * gap if squared else gap) if mass > 1e-12 else 0.0
    return total


@kernel
def likeliest_link(state: Record, cell: int) -> float:
    likeliest = 0
    for index in range(state.strata.used):
        likeliest = index if state.strata.each[index].share > state.strata.each[likeliest].share else likeliest
    return state.grids[likeliest].modes[cell]


@kernel
def mean_of(star: Star, cell: int, scale: int) -> float:
    near = rescaled(likeliest_link(star.state, cell), link_of(star.state), scale)  # keeps the digits of a far origin
    return near + moment(star, cell, scale, near, False)
