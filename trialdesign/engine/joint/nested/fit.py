"""Tabulate the posterior, stratum by stratum. A grid widens until its edges hold nothing."""

import math

import numpy as np

from trialdesign.engine.jit import Record, at, inline_kernel, kernel, vector_kernel
from trialdesign.engine.joint.nested.layout import (
    ARM_TIE,
    CONTROL_TIE,
    EMPTY_HUB,
    MAX_NODES,
    Star,
    tables,
    tie_of,
    window,
)
from trialdesign.engine.joint.nested.peaks import approximate, enter
from trialdesign.engine.joint.strata import lay_out, settle
from trialdesign.engine.joint.terms import GAUSSIAN, STUDENT, add_term, rough_peak, set_likelihood, set_term
from trialdesign.engine.numerics import vectors
from trialdesign.engine.numerics.elementary import rough_exp
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.solver import NO_ARM, NORMAL

_REACH = 5.0  # SDs
_EDGE = 4e-6  # the posterior mass that a grid's last node may hold
_SLIGHT = 5e-4  # the share of the posterior that may be left out, in strata too wide for any grid


@kernel
def read_data(state: Record, data: Record) -> float:
    """Returns the least standard error of a cell."""
    family, sharpest = state.family, 0.0
    for cell in range(state.cells):
        summary, term = data.arms[cell], state.likelihoods[cell]
        set_likelihood(term, family, summary.outcomes, summary.total, summary.exposure)
        if family.outcome == NORMAL and not family.sd_known:  # the cell's own SD, integrated out
            weight = summary.outcomes / (family.unit**2 + summary.squares)
            set_term(term, STUDENT, (summary.outcomes + 1) / 2, weight, term.offset)
        sharpest = max(sharpest, rough_peak(term)[1])
    state.unbounded = state.improper and sharpest == 0
    return 1 / math.sqrt(sharpest)


@inline_kernel
def _sharpness(term: Record, curvature: float) -> float:
    """The precision that a grid must resolve: a skewed term is steeper on one side than at the mode."""
    if term.weight == 0 or term.form == GAUSSIAN:
        return max(curvature, term.weight)
    return max(curvature, rough_peak(term)[1] * 1.2) if term.form == STUDENT else curvature + 2


@inline_kernel
def _space(state: Record, grid: Record) -> bool:
    """Choose the nodes. False if there would be too many."""
    hub_precision = _sharpness(state.prior, rough_peak(state.prior)[1]) if state.control == NO_ARM else 0.0
    low, high, sharpest, finest, tightest = math.inf, -math.inf, 0.0, 0.0, 0.0
    for cell in range(state.cells):
        variance, curvature = tie_of(state, grid, cell).sd ** 2, grid.curvatures[cell]
        shrink = 1 / (1 + curvature * variance)
        sd = math.sqrt(variance * shrink + (grid.hub_sd * shrink) ** 2)
        low = min(low, grid.modes[cell] - state.reaches[0] * sd)
        high = max(high, grid.modes[cell] + state.reaches[1] * sd)
        sharp = _sharpness(state.likelihoods[cell], curvature)
        sharp = max(sharp, _sharpness(state.prior, curvature)) if cell == state.control else sharp
        hub_precision, sharpest = hub_precision + sharp / (1 + sharp * variance), max(sharpest, sharp)
        if variance:
            finest, tightest = max(finest, sharp + 1 / variance), max(tightest, 1 / variance)
    is_hub = state.control != NO_ARM and state.effect_sd == 0
    hub_step = (state.fineness if is_hub else 1.4) / math.sqrt(hub_precision + (finest if is_hub else tightest))
    grid.step = min(state.fineness / math.sqrt(finest), hub_step)
    hub_span = (state.reaches[0] + state.reaches[1]) * grid.hub_sd
    least = max(high - low, hub_span * grid.step / hub_step * 2) / (MAX_NODES - 4)
    if not grid.step >= least:
        return False
    grid.origin, grid.nodes = low, int((high - low) / grid.step) + 2
    grid.stride = 1 if is_hub else max(1, int(hub_step / grid.step))
    spacing = grid.stride * grid.step
    grid.first_hub = math.floor((grid.hub - state.reaches[0] * grid.hub_sd - low) / grid.step)
    grid.hubs = int(hub_span / spacing) + 2
    if is_hub:
        grid.first_hub = max(grid.first_hub, 0)
        grid.hubs = min(grid.hubs, grid.nodes - grid.first_hub)
    grid.skip = 1 if is_hub else max(1, int(1.7 / math.sqrt(hub_precision + min(sharpest, tightest)) / spacing))
    return True


@inline_kernel
def _allot(star: Star, grid: Record) -> bool:
    """Find how far each tie must reach, and room in the pool."""
    state, end = star.state, star.state.filled
    for kind in range(ARM_TIE, CONTROL_TIE + 1):
        tie = grid.ties[kind]
        low = high = tie.mean
        for cell in range(state.cells):
            if (cell == state.control) == (kind == CONTROL_TIE) and tie.sd:
                low, high = min(low, grid.modes[cell] - grid.hub), max(high, grid.modes[cell] - grid.hub)
        last_hub = grid.first_hub + (grid.hubs - 1) * grid.stride
        tie.low = math.ceil(max((low - _REACH * tie.sd) / grid.step, -last_hub))
        tie.high = max(tie.low, math.floor(min((high + _REACH * tie.sd) / grid.step, grid.nodes - grid.first_hub)) + 1)
        tie.table, end = end, end + tie.high - tie.low
    grid.tables = end
    return end + grid.hubs + state.cells * (2 * grid.nodes + grid.hubs) <= len(star.pool)


@vector_kernel
def _exponentiate(logs: Floats, count: int, out: Floats) -> float:
    """Scaled to a peak of 1, whose logarithm is returned. Clears `logs`."""
    top = -math.inf
    for node in range(at(count)):
        top = logs[node] if logs[node] > top else top
    for node in range(at(count)):
        out[node] = rough_exp(logs[node] - top)
    vectors.fill(0.0, count, logs)
    return top


@vector_kernel
def _tabulate_tie(tie: Record, step: float, out: Floats) -> None:
    if tie.sd == 0:
        out[0] = 1.0
        return
    start, stride = (tie.low * step - tie.mean) / tie.sd, step / tie.sd
    for node in range(at(tie.high - tie.low)):
        score = start + stride * np.int32(node)
        out[node] = rough_exp(-score * score / 2) * (stride / math.sqrt(2 * math.pi))


@vector_kernel
def _send(star: Star, grid: Record, cell: int) -> float:
    """Multiply the hub's weights by the cell's message, and return the factor that brings their sum back to 1."""
    tie, own = tie_of(star.state, grid, cell), tables(star, grid, cell).own
    sent, weights, mass = tables(star, grid, cell).messages, star.pool[grid.tables :], 0.0
    for hub in range(grid.hubs):
        first, count, place = window(grid, tie, hub)
        left, right, total = own[first:], star.pool[place:], 0.0
        for node in range(at(count)):
            total += left[node] * right[node]
        sent[hub] = total
        weights[hub] *= total
        mass += weights[hub]
    vectors.scale(1 / mass, grid.hubs, weights)
    return mass


@inline_kernel
def _tabulate(star: Star, grid: Record) -> float:
    """Returns the log evidence."""
    state = star.state
    points, logs, spacing = state.points[:], state.logs[:], grid.stride * grid.step
    for kind in range(ARM_TIE, CONTROL_TIE + 1):
        if grid.ties[kind].high > grid.ties[kind].low:
            _tabulate_tie(grid.ties[kind], grid.step, star.pool[grid.ties[kind].table :])
    if state.control == NO_ARM:
        vectors.fill_line(grid.origin + grid.first_hub * grid.step, spacing, grid.hubs, points)
        add_term(state.prior, points, grid.hubs, logs)
    evidence = math.log(spacing) + _exponentiate(logs, grid.hubs, star.pool[grid.tables :])
    vectors.fill_line(grid.origin, grid.step, grid.nodes, points)
    for cell in range(state.cells):
        add_term(state.likelihoods[cell], points, grid.nodes, logs)
        if cell == state.control:
            add_term(state.prior, points, grid.nodes, logs)
        evidence += _exponentiate(logs, grid.nodes, tables(star, grid, cell).own)
        evidence += math.log(_send(star, grid, cell))
    return evidence


@inline_kernel
def _mass_at(star: Star, grid: Record, cell: int, node: int) -> float:
    tie, own, total = tie_of(star.state, grid, cell), tables(star, grid, cell), 0.0
    for hub in range(at(grid.hubs)):
        offset, weight = node - grid.first_hub - np.int64(hub) * grid.stride, star.pool[grid.tables :][hub]
        if tie.low <= offset < tie.high and weight > EMPTY_HUB:
            total += weight / own.messages[hub] * star.pool[at(tie.table + offset - tie.low)]
    return total * own.own[node]


@inline_kernel
def _widen(star: Star, grid: Record, share: float) -> bool:
    """Lengthen the reach on each side where too much lies at the edge. False if there is none."""
    state, widened = star.state, False
    for side in range(2):
        edge = star.pool[grid.tables + side * (grid.hubs - 1)] * min(grid.skip, 4)
        for cell in range(state.cells):
            edge = max(edge, _mass_at(star, grid, cell, side * (grid.nodes - 1)))
        if edge * share > _EDGE:
            state.reaches[side] *= 1.3 if edge * share < 10 * _EDGE else 1.7
            widened = True
    return widened


@kernel
def fit(star: Star, data: Record) -> bool:
    """False if the posterior cannot be tabulated as finely as it needs."""
    state, strata = star.state, star.state.strata
    if not lay_out(approximate, star, strata, read_data(state, data)):
        return False
    state.filled, state.reaches[0], state.reaches[1] = 0, _REACH, _REACH
    state.has_marginals, left_out = False, 0.0
    for index in range(strata.used):
        stratum, grid = strata.each[index], state.grids[index]
        if stratum.share == 0:
            continue
        enter(state, grid, stratum.choice, stratum.value)
        while True:
            if not (_space(state, grid) and _allot(star, grid)):
                left_out, stratum.share = left_out + stratum.share, 0.0
                break
            stratum.log_mass = stratum.log_weight + _tabulate(star, grid)
            if not math.isfinite(stratum.log_mass):
                return False
            if not _widen(star, grid, stratum.share):
                break
        if left_out > _SLIGHT:
            return False
        if stratum.share:
            state.filled = grid.tables + grid.hubs + state.cells * (2 * grid.nodes + grid.hubs)
    settle(strata)
    return True
