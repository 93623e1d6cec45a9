"""The axis along which arms are integrated: its tracks, and where a point of the link scale lies on it."""

import math

from trialdesign.engine.exact.layout import LOWER, UPPER
from trialdesign.engine.jit import Record, kernel
from trialdesign.engine.numerics.elementary import logistic
from trialdesign.engine.solver import BINARY, IDENTITY, LOG, NORMAL


@kernel
def is_link(state: Record, scale: int) -> bool:
    if state.outcome == BINARY:
        return scale not in (IDENTITY, LOG)
    return state.outcome == NORMAL or scale == LOG


@kernel
def to_link(state: Record, scale: int, value: float) -> float:
    """The x at which g(θ) is `value`; infinite if that is out of range."""
    if is_link(state, scale):
        return value - state.origin
    if scale == LOG:
        return value - math.log(-math.expm1(value)) if value < 0 else math.inf
    if value <= 0:
        return -math.inf
    if state.outcome != BINARY:
        return math.log(value)
    return math.log(value / (1 - value)) if value < 1 else math.inf


@kernel
def from_link(state: Record, scale: int, x: float) -> float:
    if is_link(state, scale):
        return x + state.origin
    if state.outcome != BINARY:
        return math.exp(x)
    return logistic(x)[0] if scale == IDENTITY else min(x, 0.0) - math.log1p(math.exp(-abs(x)))


@kernel
def begin(state: Record, job: int) -> None:
    """Start a job with no tracks, running upwards over the whole link scale."""
    state.job, state.track_count, state.direction, state.stop = job, 0, 1.0, math.inf
    for side in range(2):
        state.sides[side].shift = state.sides[side].bend = 0.0


@kernel
def add_track(state: Record, arm: int, side: int) -> Record:
    track = state.tracks[state.track_count]
    state.track_count += 1
    track.arm, track.first, track.last, track.side, track.power = arm, 0, state.arms[arm].count, side, 0
    track.total = track.result = 0.0
    return track


@kernel
def separate_sides(state: Record, scale: int, gap: float) -> None:
    """Make g(θ) on the upper side exceed that on the lower by `gap` ≥ 0 all along the axis.

    The axis then spans just the values at which both are in range, so the ends of the range leave no kink on it.
    """
    lower, upper = state.sides[LOWER], state.sides[UPPER]
    if gap == 0 or is_link(state, scale):
        upper.shift = gap
    elif scale == LOG:
        lower.bend, lower.floor, lower.shift = -1.0, math.log(-math.expm1(-gap)), -gap
    else:
        upper.bend, upper.floor = 1.0, math.log(gap)
        if state.outcome == BINARY:
            upper.shift = -math.log1p(-gap)
            lower.bend, lower.floor, lower.shift = -1.0, upper.floor, -upper.shift


@kernel
def on_axis(side: Record, x: float, width: float, depth: float) -> float:
    """Where x lies on the axis; but no nearer the end of a bent side's range than exp(−depth) widths."""
    if side.bend == 0:
        return x - side.shift
    beyond = max(side.bend * (x - side.shift) - side.floor, min(width, 1.0) * math.exp(-depth))
    return side.bend * (side.floor + beyond + math.log(-math.expm1(-beyond)))
