"""The fast rule: the trapezoid rule on one sinh-stretched grid. It declines whatever it might not resolve."""

import math

import numpy as np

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
from trialdesign.engine.exact.elementary import exp_and_expm1
from trialdesign.engine.exact.layout import CONTEST, LOWER, MAX_NODES, PADDING, RANGE
from trialdesign.engine.exact.parts import change, reach
from trialdesign.engine.jit import Record, kernel, vector_kernel
from trialdesign.engine.solver import NORMAL

_DEPTH = 17.0
_TAPS = 6
_FINENESS = 0.78  # the spacing, in widths of a bell curve
_RIPPLE = 1e-4  # the most of the wave below that a track may hold. Errors go roughly as its square
_BATCH = 4  # the number of nodes is a multiple of this, so that vector loops have no remainder
_WIDEST = 2.5  # a part wider than this on the log or log-odds scale has corners far from its mode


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


@kernel
def _add_peak(state: Record, side: Record, x: float, width: float, power: float) -> None:
    """Note where a peak lies on the axis, its width, and the smaller width of a bell curve as hard to resolve."""
    peak = state.peaks[state.peak_count]
    state.peak_count += 1
    peak.place = on_axis(side, x, width, 1.0)
    if side.bend:
        width = min(width / -math.expm1(-max(side.bend * (x - side.shift) - side.floor, 0.0) - 2 * width), 1.0)
    peak.width = width
    peak.detail = width / math.sqrt(1 + (2 / power if state.outcome == NORMAL else 1.5 * width * width))


@kernel
def _add_peaks(state: Record, side: Record, part: Record) -> None:
    least_power = min(part.power if part.power else math.inf, part.prior_power if part.prior_power else math.inf)
    _add_peak(state, side, part.mode, part.width, least_power)
    if abs(part.second_mode - part.mode) > 0.1 * part.width:
        _add_peak(state, side, part.second_mode, part.second_width, least_power)
    power, location, spread = part.power, part.location, part.spread
    for _ in range(2):  # a Student factor that makes no peak can still make a sharp shoulder
        if power > 0 and abs(location - part.mode) > part.width and change(part, location) > -_DEPTH:
            _add_peak(state, side, location, spread / math.sqrt(2 * power), power)
        power, location, spread = part.prior_power, part.prior_location, part.prior_spread


@kernel
def _plan(state: Record, fineness: float) -> tuple[float, float, float, int]:
    """Node i will be at state.base + scale × sinh(first + i × step). Returns those and the number of nodes, or 0."""
    low, high, narrowest, state.peak_count = math.inf, -math.inf, math.inf, 0
    arm_depth = _DEPTH + min(state.track_count / 8, 4.0)  # the tails left out add up
    for index in range(state.track_count):
        track = state.tracks[index]
        side = state.sides[track.side]
        for j in range(track.last):
            part = state.arms[track.arm].parts[j]
            if part.weight < NEGLIGIBLE:
                continue
            if part.width > _WIDEST and state.outcome != NORMAL:
                return 0.0, 0.0, 0.0, 0
            depth = arm_depth if track.last == 1 else max(arm_depth + 1 + math.log(part.weight), 4.0)
            low = min(low, on_axis(side, reach(part, -1.0, depth), part.width, _DEPTH))
            high = max(high, on_axis(side, reach(part, 1.0, depth), part.width, _DEPTH))
            _add_peaks(state, side, part)
    for index in range(state.peak_count):
        if state.peaks[index].detail < narrowest:
            narrowest, state.base = state.peaks[index].detail, state.peaks[index].place
    # The spacing at a distance d from the base is hypot(finest, step × d). It must suit each peak and its flanks.
    finest, step = 0.8 * fineness * narrowest, 1.0
    for index in range(state.peak_count):
        peak = state.peaks[index]
        distance = abs(peak.place - state.base) + 1.5 * peak.width
        step = min(step, ((fineness * peak.detail) ** 2 - finest * finest) / (distance * distance))
    step = math.sqrt(step)
    scale = finest / step
    first, last = _asinh((low - state.base) / scale), _asinh((high - state.base) / scale)
    nodes = _node_count(last - first, step)
    return scale, first if state.direction > 0 else last, state.direction * (last - first) / (nodes - 1), nodes


@kernel
def _node_count(span: float, step: float) -> int:
    """0 if there would be too many."""
    return (int(span / step) + _BATCH + 1) // _BATCH * _BATCH if 0 < span < (MAX_NODES - 1) * step else 0


@kernel
def _asinh(x: float) -> float:
    return math.copysign(math.log(abs(x) + math.sqrt(x * x + 1)), x)  # the library's is slower, for digits not needed


@vector_kernel
def _lay_nodes(state: Record, scale: float, first: float, step: float, nodes: int) -> None:
    half, half_step = scale / 2, abs(scale * step) / 2
    for i in range(nodes):
        rising = exp_and_expm1(first + step * np.int32(i))[0]
        falling = 1 / rising
        state.offset[i] = half * (rising - falling)
        state.stretch[i] = half_step * (rising + falling)
        state.weight[i] = 1.0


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
def _fill_tracks(state: Record, middle: int, nodes: int) -> None:
    """Every track's density. Those on one side share a basis, anchored at the middle node."""
    side, anchor = -1, 0.0
    for index in range(state.track_count):
        track = state.tracks[index]
        arm, empty = state.arms[track.arm], True
        if track.side != side:
            side = track.side
            base = place_nodes(state, state.sides[side], nodes)
            anchor = base + state.x[middle]
            fill_basis(state, anchor, base - anchor, nodes)
        for j in range(arm.count):
            part = arm.parts[j]
            if part.weight >= NEGLIGIBLE:
                fill_logs(state, part, anchor, _level(state, arm, part, anchor), nodes)
                add_density(state, index, empty, True, nodes)
                empty = False


@kernel
def sum_on_grid(state: Record) -> bool:
    """Do the job to a few parts in 1e7, or return False. Only mixtures and arms on a bent side need be weighed."""
    rivals = state.track_count if state.job in (CONTEST, RANGE) else 2
    # The highest of many arms is narrower than any of them.
    fineness = _FINENESS / math.sqrt(math.sqrt(math.sqrt(rivals * max(rivals / 8, 1.0))))
    for _ in range(2):
        scale, first, step, nodes = _plan(state, fineness)
        if nodes == 0:
            return False
        _lay_nodes(state, scale, first, step, nodes)
        _fill_tracks(state, min(max(int(-first / step), 0), nodes - 1), nodes)
        resolved, total = True, 0.0
        for index in range(state.track_count):
            state.tracks[index].result = 0.0
            resolved = resolved and _accumulate(state, index, nodes)
        if resolved:
            add_results(state, nodes)
            for index in range(state.track_count):
                total += state.tracks[index].result
            if state.job != CONTEST or abs(total - 1) < 2e-7 + 5e-8 * rivals:
                return True
        fineness *= 0.65
    return False


@kernel
def sum_part_on_grid(state: Record) -> bool:
    """Give the totals of one part's tracks, of powers 0, 1, ..., to about 1e-13, or return False."""
    part = state.arms[state.tracks[0].arm].parts[state.tracks[0].first]
    if abs(part.second_mode - part.mode) > 0.1 * part.width or (part.width > _WIDEST and state.outcome != NORMAL):
        return False
    scale, step = 3 * part.width, 0.1 if state.outcome == NORMAL else 0.1 / math.sqrt(1 + 4 * part.width**2)
    first = _asinh((reach(part, -1.0, 34.0) - part.mode) / scale)
    last = _asinh((reach(part, 1.0, 34.0) - part.mode) / scale)
    nodes = _node_count(last - first, step)
    if nodes == 0:
        return False
    _lay_nodes(state, scale, first, (last - first) / (nodes - 1), nodes)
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
