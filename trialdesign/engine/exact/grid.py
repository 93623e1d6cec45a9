"""The fast rule: the trapezoid rule on one sinh-stretched grid. It declines whatever it might not resolve."""

import math

import numpy as np

from trialdesign.engine.exact.density import (
    NEGLIGIBLE,
    add_density,
    add_results,
    fill_basis,
    fill_deviations,
    fill_logs,
    place_nodes,
)
from trialdesign.engine.exact.layout import CONTEST, LOWER, MAX_NODES, PADDING, RANGE
from trialdesign.engine.exact.mesh import WIDEST, is_filled, lay_mesh, plan_mesh, still_suits
from trialdesign.engine.exact.parts import change, has_two_peaks, reach
from trialdesign.engine.jit import Record, inline_kernel, kernel, vector_kernel
from trialdesign.engine.solver import NORMAL

_TAPS = 6
_FINENESS = 0.78  # the spacing, in widths of a bell curve
_RIPPLE = 1e-4  # the most of the wave below that a track may hold. Errors go roughly as its square
_CLOSE = 0.11  # of the outcomes: with so few new ones, a mesh with some slack serves several analyses
_SLACK = 0.05


def _stencil() -> np.ndarray:
    """c such that ∫f up to node i = the trapezoid sum − Σ c[k] (f[i + k + 1] − f[i − k − 1]), at unit spacing.

    The Euler–Maclaurin coefficients are best for frequencies near 0. These are fitted over a bell curve's spectrum.
    """
    frequency = np.linspace(0.01, 3.0, 300)
    weight = np.exp(-1.8 * frequency**2)
    sines = 2 * np.sin(np.outer(frequency, np.arange(1, _TAPS + 1)))
    wanted = 1 / frequency - 0.5 / np.tan(frequency / 2)
    return np.linalg.lstsq(sines * weight[:, None], wanted * weight)[0]


_STENCIL = _stencil()
# A wave just under the highest frequency that the grid can hold: a resolved density has almost none of it.
_COSINE, _SINE = np.cos(0.9 * np.pi * np.arange(MAX_NODES)), np.sin(0.9 * np.pi * np.arange(MAX_NODES))


@vector_kernel
def _total_and_ripple(state: Record, index: int, nodes: int) -> tuple[float, float]:
    density, total, cosine, sine = state.density[index], 0.0, 0.0, 0.0
    for i in range(nodes):
        total += density[PADDING + i]
        cosine += _COSINE[i] * density[PADDING + i]
        sine += _SINE[i] * density[PADDING + i]
    return total, math.sqrt(cosine * cosine + sine * sine)


@vector_kernel
def _accumulate(state: Record, index: int, nodes: int) -> bool:
    """Normalise the track if all of it lies on the axis, and fill in its running integral. Was it resolved?"""
    track, density, below = state.tracks[index], state.density[index], state.below[index]
    for i in range(PADDING):
        density[PADDING + nodes + i] = 0.0
    total = 0.0
    for block in range(nodes >> 2):  # only one addition in four waits for the one before
        partial = 0.0
        for i in range(4):
            partial += density[np.uint64(PADDING + 4 * block + i)]
            below[np.uint64(4 * block + i)] = total + partial
        total += partial
    whole, ripple = state.sides[track.side].bend == 0, _total_and_ripple(state, index, nodes)[1]
    start, scale = track.total, 1 / total if whole else 1.0
    if not scale * ripple < _RIPPLE or (whole and state.arms[track.arm].weighed and abs(total - 1) > 2e-7):
        return False
    for i in range(nodes):  # unsigned indices, or numba's check for negative ones stops the loop from vectorising
        correction = 0.0
        for k in range(_TAPS):
            later, earlier = np.uint64(PADDING + i + k + 1), np.uint64(PADDING + i - k - 1)
            correction += _STENCIL[k] * (density[later] - density[earlier])
        trapezoid = scale * (below[np.uint64(i)] - density[np.uint64(PADDING + i)] / 2)
        value = trapezoid - scale * correction
        # Far out, the stencil's error would swamp the tail, which is convex and so a little under the trapezoid sum.
        below[np.uint64(i)] = start + (value if trapezoid > 2e-7 else 0.6 * trapezoid)
    for i in range(nodes):
        density[PADDING + i] *= scale
    return True


@kernel
def _level(state: Record, arm: Record, part: Record, anchor: float) -> float:
    """The log density at the anchor; or 0, if it will be normalised later and cannot overflow before."""
    distance = abs(anchor - part.mode)
    if not arm.weighed and distance < 8 * part.width and (distance < 1 or state.outcome == NORMAL):
        return 0.0
    return part.height + change(part, anchor)


@kernel
def _fill_track(state: Record, index: int) -> bool:
    """Its density and running integral. Was it resolved? Tracks on one side share a basis, anchored at the middle."""
    mesh, track = state.mesh, state.tracks[index]
    arm, empty = state.arms[track.arm], True
    if track.side != mesh.side:
        mesh.side, base = track.side, place_nodes(state, state.sides[track.side], mesh.nodes)
        mesh.anchor = base + state.x[mesh.middle]
        fill_basis(state, mesh.anchor, base - mesh.anchor, mesh.nodes)
    for j in range(arm.count):
        part = arm.parts[j]
        if part.weight >= NEGLIGIBLE:
            fill_logs(state, part, mesh.anchor, _level(state, arm, part, mesh.anchor), mesh.nodes)
            add_density(state, index, empty, True, mesh.nodes)
            empty = False
    mesh.stamps[index] = arm.stamp
    return _accumulate(state, index, mesh.nodes)


@kernel
def _sum_on_mesh(state: Record, rivals: int) -> bool:
    for index in range(state.track_count):
        state.tracks[index].result = 0.0
        if not (is_filled(state, index) or _fill_track(state, index)):
            return False
    add_results(state, state.mesh.nodes)
    total = 0.0
    for index in range(state.track_count):
        total += state.tracks[index].result
    return state.job != CONTEST or abs(total - 1) < 2e-7 + 5e-8 * rivals


@inline_kernel
def _follows_closely(state: Record) -> bool:
    """Whether this is the last job again, in the same trial, with little more data. Notes it for the next."""
    mesh, count, outcomes = state.mesh, state.track_count, 0.0
    if state.tracks[0].side != LOWER or state.tracks[count - 1].side != LOWER:  # only one side's basis is kept
        return False
    for index in range(count):
        outcomes += state.arms[state.tracks[index].arm].outcomes
    job = state.arms[state.tracks[0].arm].series, state.job, count, state.direction, state.origin
    close = job == (mesh.series, mesh.job, mesh.tracks, mesh.direction, mesh.origin)
    close &= abs(outcomes - mesh.outcomes) <= _CLOSE * outcomes
    mesh.series, mesh.job, mesh.tracks, mesh.direction, mesh.origin = job
    mesh.outcomes = outcomes
    return close


@kernel
def sum_on_grid(state: Record) -> bool:
    """Do the job to a few parts in 1e7, or return False. Only mixtures and arms on a bent side need be weighed."""
    rivals = state.track_count if state.job in (CONTEST, RANGE) else 2
    # The highest of many arms is narrower than any of them.
    fineness = _FINENESS / math.sqrt(math.sqrt(math.sqrt(rivals * max(rivals / 8, 1.0))))
    close = _follows_closely(state)
    reuse = close and state.mesh.kept and still_suits(state, fineness)
    for attempt in range(0 if reuse else 1, 3):
        if attempt:
            if not plan_mesh(state, fineness if attempt == 1 else 0.65 * fineness, _SLACK if close else 0.0):
                return False
            state.mesh.side = -1
        if _sum_on_mesh(state, rivals):
            state.mesh.kept = close
            return True
    return False


@kernel
def sum_part_on_grid(state: Record) -> bool:
    """Give the totals of one part's tracks, of powers 0, 1, ..., to about 1e-13, or return False."""
    part = state.arms[state.tracks[0].arm].parts[state.tracks[0].first]
    if has_two_peaks(part) or (part.width > WIDEST and state.outcome != NORMAL):
        return False
    step = 0.1 if state.outcome == NORMAL else 0.1 / math.sqrt(1 + 4 * part.width**2)
    low, high = reach(part, -1.0, 34.0) - part.mode, reach(part, 1.0, 34.0) - part.mode
    if not lay_mesh(state, 3 * part.width, step, low, high, 1.0):
        return False
    nodes = state.mesh.nodes
    place_nodes(state, state.sides[LOWER], nodes)
    fill_basis(state, part.mode, 0.0, nodes)
    fill_logs(state, part, part.mode, part.height, nodes)
    add_density(state, 0, True, False, nodes)
    density = state.density[0]
    for power in range(state.track_count):
        if power == 1:
            state.unit = fill_deviations(state, part, nodes)
        for i in range(nodes if power else 0):
            density[PADDING + i] *= state.deviation[i]
        state.tracks[power].total, ripple = _total_and_ripple(state, 0, nodes)
        ends = abs(density[PADDING]) + abs(density[PADDING + nodes - 1])
        if not ripple / 10**power + 30 * ends < 3e-9 * state.tracks[0].total:
            for index in range(power + 1):
                state.tracks[index].total = 0.0
            return False
    return True
