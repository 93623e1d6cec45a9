"""Where the fast rule puts its nodes: at state.base + scale × sinh(first + i × step), to suit every peak."""

import math

import numpy as np

from trialdesign.engine.exact.axis import on_axis
from trialdesign.engine.exact.density import NEGLIGIBLE
from trialdesign.engine.exact.layout import MAX_NODES
from trialdesign.engine.exact.parts import change, has_two_peaks, reach
from trialdesign.engine.jit import Record, inline_kernel, kernel, vector_kernel
from trialdesign.engine.numerics.elementary import exp_and_expm1
from trialdesign.engine.solver import NORMAL

WIDEST = 2.5  # a part wider than this on the log or log-odds scale has corners far from its mode
_DEPTH = 17.0
_BATCH = 4  # the number of nodes is a multiple of this, so that vector loops have no remainder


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
    if has_two_peaks(part):
        _add_peak(state, side, part.second_mode, part.second_width, least_power)
    power, location, spread = part.power, part.location, part.spread
    for _ in range(2):  # a Student factor that makes no peak can still make a sharp shoulder
        if power > 0 and abs(location - part.mode) > part.width and change(part, location) > -_DEPTH:
            _add_peak(state, side, location, spread / math.sqrt(2 * power), power)
        power, location, spread = part.prior_power, part.prior_location, part.prior_spread


@inline_kernel
def is_filled(state: Record, index: int) -> bool:
    """Whether the track's rows already hold its arm's posterior, on the mesh that is kept."""
    return state.mesh.kept and state.mesh.stamps[index] == state.arms[state.tracks[index].arm].stamp


@kernel
def _survey(state: Record) -> tuple[float, float]:
    """Note the peaks of the tracks that are to be filled, and return the span that they need; NaN if none will do."""
    low, high, state.peak_count = math.inf, -math.inf, 0
    arm_depth = _DEPTH + min(state.track_count / 8, 4.0)  # the tails left out add up
    for index in range(state.track_count):
        track = state.tracks[index]
        side = state.sides[track.side]
        for j in range(0 if is_filled(state, index) else track.last):
            part = state.arms[track.arm].parts[j]
            if part.weight < NEGLIGIBLE:
                continue
            if part.width > WIDEST and state.outcome != NORMAL:
                return math.nan, math.nan
            depth = arm_depth if track.last == 1 else max(arm_depth + 1 + math.log(part.weight), 4.0)
            low = min(low, on_axis(side, reach(part, -1.0, depth), part.width, _DEPTH))
            high = max(high, on_axis(side, reach(part, 1.0, depth), part.width, _DEPTH))
            _add_peaks(state, side, part)
    return low, high


@inline_kernel
def _flank(state: Record, peak: Record) -> float:
    """The spacing at a distance d from the base is step × hypot(scale, d). It must suit each peak out to this d."""
    return abs(peak.place - state.base) + 1.5 * peak.width


@kernel
def still_suits(state: Record, fineness: float) -> bool:
    """Whether the mesh that is kept will do for the tracks that have changed."""
    mesh = state.mesh
    low, high = _survey(state)
    suits = mesh.low <= low and high <= mesh.high
    for index in range(state.peak_count):
        peak = state.peaks[index]
        suits &= mesh.step**2 * (mesh.scale**2 + _flank(state, peak) ** 2) <= (fineness * peak.detail) ** 2
    return suits


@kernel
def plan_mesh(state: Record, fineness: float, slack: float) -> bool:
    """False if it would take too many nodes. With `slack`, it should suit the next few analyses too."""
    mesh, narrowest, widest = state.mesh, math.inf, 0.0
    mesh.kept, fineness = False, fineness * (1 - slack)
    low, high = _survey(state)
    if math.isnan(low):
        return False
    for index in range(state.peak_count):
        widest = max(widest, state.peaks[index].width)
        if state.peaks[index].detail < narrowest:
            narrowest, state.base = state.peaks[index].detail, state.peaks[index].place
    finest, step = 0.8 * fineness * narrowest, 1.0
    for index in range(state.peak_count):
        peak = state.peaks[index]
        step = min(step, ((fineness * peak.detail) ** 2 - finest * finest) / _flank(state, peak) ** 2)
    step = math.sqrt(step)
    low, high = low - 10 * slack * widest, high + 10 * slack * widest
    mesh.low, mesh.high = low, high
    return lay_mesh(state, finest / step, step, low - state.base, high - state.base, state.direction)


@kernel
def lay_mesh(state: Record, scale: float, step: float, low: float, high: float, direction: float) -> bool:
    """From `low` to `high`, as offsets from the base, with at most this step. False if it takes too many nodes."""
    mesh = state.mesh
    mesh.kept = False
    first, last = _asinh(low / scale), _asinh(high / scale)
    if not 0 < last - first < (MAX_NODES - 1) * step:
        return False
    mesh.nodes = (int((last - first) / step) + _BATCH + 1) // _BATCH * _BATCH
    mesh.scale, mesh.step = scale, direction * (last - first) / (mesh.nodes - 1)
    start = first if direction > 0 else last
    mesh.middle = min(max(int(-start / mesh.step), 0), mesh.nodes - 1)
    _lay_nodes(state, scale, start, mesh.step, mesh.nodes)
    return True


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
