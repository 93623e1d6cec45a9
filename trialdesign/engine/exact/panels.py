"""The rule that copes with everything: Gauss–Lobatto panels, each shortened until it resolves every track."""

import math

import numpy as np
from numpy.polynomial import legendre

from trialdesign.engine.exact.axis import on_axis
from trialdesign.engine.exact.density import (
    NEGLIGIBLE,
    add_density,
    add_results,
    fill_basis,
    fill_deviations,
    fill_logs,
    place_nodes,
)
from trialdesign.engine.exact.layout import ENVELOPE, MAX_CELLS, PADDING
from trialdesign.engine.exact.parts import change, reach
from trialdesign.engine.jit import Record, kernel, vector_kernel

ORDER = 16
MAX_PANELS = 20_000
_DEPTH = 32.0
_TOO_HARD = (
    "The posterior cannot be integrated accurately: a prior's tails are too heavy, or its scale is too extreme. "
    "Use a less extreme prior."
)


def _lobatto() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """On [0, 1]: the nodes; row j, node j's weight in the integral up to each node; the last two Legendre terms."""
    nodes = np.concatenate([[-1], np.sort(legendre.Legendre.basis(ORDER - 1).deriv().roots().real), [1]])
    coefficients = np.linalg.inv(legendre.legvander(nodes, ORDER - 1))
    shares = legendre.legval(nodes, legendre.legint(coefficients, lbnd=-1)) / 2
    return (nodes + 1) / 2, np.ascontiguousarray(shares), coefficients[-2:].copy()


_NODES, _SHARES, _LAST_TERMS = _lobatto()


@kernel
def _end(state: Record, direction: float) -> float:
    """Where the last track dies out in that direction."""
    furthest = -math.inf
    for index in range(state.track_count):
        track = state.tracks[index]
        for j in range(track.first, track.last):
            part = state.arms[track.arm].parts[j]
            if part.weight < NEGLIGIBLE and track.last - track.first > 1:
                continue
            x = reach(part, direction, _DEPTH)
            while track.power == 2 and abs(x) < 1e150:
                state.step[0] = x - part.mode
                fill_deviations(state, part, 1)
                size = abs(state.deviation[0])
                if not change(part, x) + 2 * math.log(size) + math.log(abs(x - part.mode) / part.width) > -25:
                    break
                x += (x - part.mode) / 2
            if not abs(x) < 1e150:
                raise ArithmeticError(_TOO_HARD)
            furthest = max(furthest, direction * on_axis(state.sides[track.side], x, part.width, _DEPTH))
    return direction * furthest


@kernel
def _clear_length(state: Record, length: float) -> float:
    """Shorten the next panel to end on any peak that its nodes could miss."""
    for index in range(state.track_count):
        track = state.tracks[index]
        side = state.sides[track.side]
        for j in range(track.first, track.last):
            part = state.arms[track.arm].parts[j]
            for peak in range(3 if side.bend else 2):
                x, width = (part.mode, part.width) if peak == 0 else (part.second_mode, part.second_width)
                if peak == 2:  # a bend makes a peak of its own
                    x, width = -side.bend * math.inf, min(width, 1.0)
                if length > 6 * width:
                    ahead = state.direction * (on_axis(side, x, width, 2.0) - state.base)
                    if 0.01 * width < ahead < length:
                        length = max(ahead, width)
    return length


@vector_kernel
def _accumulate(state: Record, index: int, length: float) -> float:
    """Fill in the track's running integral over the panel, and return the size of its error."""
    density, below = state.density[index], state.below[index]
    start, last, next_to_last = state.tracks[index].total, 0.0, 0.0
    for i in range(state.panel_nodes):
        total = 0.0
        for j in range(ORDER):
            total += _SHARES[j, np.uint64(i)] * density[PADDING + j]
        below[np.uint64(i)] = start + length * total
    for j in range(ORDER):
        next_to_last += _LAST_TERMS[0, j] * density[PADDING + j]
        last += _LAST_TERMS[1, j] * density[PADDING + j]
    return length * (abs(last) + abs(next_to_last)) / max(1.0, abs(below[ORDER - 1]))


@kernel
def _add_cells(state: Record) -> None:
    """Cover the panel with five steps. The margin allows for a peak between nodes."""
    index = state.tracks[0].arm
    arm, cells = state.arms[index], state.cells[index]
    if arm.cells + 5 > MAX_CELLS:
        raise ArithmeticError(_TOO_HARD)
    for first in range(0, ORDER - 1, 3):
        cell = cells[arm.cells]
        cell.start, cell.length = state.base + state.offset[first], state.offset[first + 3] - state.offset[first]
        cell.height = 0.0
        for i in range(first, first + 4):
            cell.height = max(cell.height, 1.1 * state.density[0, PADDING + i])
        cell.cumulative = cell.height * cell.length + (cells[arm.cells - 1].cumulative if arm.cells else 0.0)
        arm.cells += 1


@kernel
def _fill_panel(state: Record, length: float) -> float:
    """Every track's density and running integral over the next panel. Returns the largest error."""
    for i in range(ORDER):
        state.offset[i] = state.direction * length * _NODES[i]
        state.stretch[i], state.weight[i] = 1.0, length * _SHARES[i, ORDER - 1]
    largest, side, base, nodes = 1e-300, -1, 0.0, state.panel_nodes
    for index in range(state.track_count):
        track = state.tracks[index]
        parts = state.arms[track.arm].parts
        if track.side != side:
            side, base = track.side, place_nodes(state, state.sides[track.side], nodes)
        if track.power:  # the track before is the same, but for one power less
            if track.power == 1:
                state.unit = fill_deviations(state, parts[track.first], nodes)
            for i in range(nodes):
                state.density[index, PADDING + i] = state.density[index - 1, PADDING + i] * state.deviation[i]
        else:
            for j in range(track.first, track.last):  # each has its own basis, as peaks may lie far apart
                fill_basis(state, parts[j].mode, base - parts[j].mode, nodes)
                fill_logs(state, parts[j], parts[j].mode, parts[j].height, nodes)
                add_density(state, index, j == track.first, False, nodes)
        error = _accumulate(state, index, length)
        if math.isnan(error) or length == 0:
            raise ArithmeticError(_TOO_HARD)
        largest = max(largest, error)
    return largest


@kernel
def march(state: Record) -> None:
    """Do the job. The tracks' densities must be normalised, or of about that size if only totals are wanted."""
    direction, state.panel_nodes, state.mesh.kept = state.direction, ORDER, False
    state.base = _end(state, -direction)
    end = min(direction * _end(state, direction), state.stop)
    length = (end - direction * state.base) / 4
    for _ in range(MAX_PANELS):
        remaining = end - direction * state.base
        if remaining <= 0:
            return
        length = _clear_length(state, min(length, remaining))
        following = direction * end if length >= remaining else state.base + direction * length
        length = abs(following - state.base)  # so that rounding leaves no gap between panels
        error = _fill_panel(state, length)
        if error <= state.tolerance:
            for index in range(state.track_count):
                state.tracks[index].total = state.below[index, ORDER - 1]
            add_results(state, state.panel_nodes)
            if state.job == ENVELOPE:
                _add_cells(state)
            state.base = following
        factor = 0.8 * (state.tolerance / error) ** (1 / 13)
        length *= min(factor, 3.0) if error <= state.tolerance else max(min(factor, 0.6), 0.1)
    raise ArithmeticError(_TOO_HARD)
