"""One cell's moments, and the scales that they may be asked on."""

from trialdesign.engine.draws import rescaled
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.joint.nested.layout import Star, tables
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


@kernel
def moment(star: Star, cell: int, scale: int, centre: float, squared: bool) -> float:
    state, total = star.state, 0.0
    for index in range(state.strata.used):
        share, grid = state.strata.each[index].share, state.grids[index]
        for node in range(grid.nodes if share else 0):
            mass = share * tables(star, grid, cell).marginal[node]
            if mass > 1e-12:
                gap = rescaled(grid.origin + node * grid.step, link_of(state), scale) - centre
                total += mass * (gap * gap if squared else gap)
    return total


@kernel
def mean_of(star: Star, cell: int, scale: int) -> float:
    state, likeliest = star.state, 0
    for index in range(state.strata.used):
        likeliest = index if state.strata.each[index].share > state.strata.each[likeliest].share else likeliest
    near = rescaled(state.grids[likeliest].modes[cell], link_of(state), scale)  # keeps the digits of a far origin
    return near + moment(star, cell, scale, near, False)
