"""Comparisons between arms: the tracks that a query needs, and its answer from their integrals.

An improper arm lies at +∞ or −∞ with equal chances, which needs no integral.
"""

import math

from trialdesign.engine.exact.arms import has_form, is_improper
from trialdesign.engine.exact.axis import add_track, begin, is_link, separate_sides
from trialdesign.engine.exact.layout import ABOVE_FIRST, BELOW_FIRST, CONTEST, GAUSSIAN, LOWER, RANGE, UPPER
from trialdesign.engine.jit import Record, kernel
from trialdesign.engine.numerics.special import normal_cdf
from trialdesign.engine.solver import BINARY, EXCEEDS, IDENTITY, LOWEST, WITHIN


@kernel
def _beyond_range(state: Record, query: Record) -> bool:
    """Whether no two parameters can differ by as much as the shift."""
    return abs(query.shift) >= (1.0 if state.outcome == BINARY and query.scale == IDENTITY else math.inf)


@kernel
def bends(state: Record, query: Record) -> bool:
    return query.quantity in (EXCEEDS, WITHIN) and query.shift != 0 and not is_link(state, query.scale)


@kernel
def _gaussian_exceeds(arm: Record, control: Record, shift: float) -> float:
    total = 0.0
    for i in range(arm.count):
        for j in range(control.count):
            one, other = arm.parts[i], control.parts[j]
            z = (one.mode - other.mode - shift) / math.sqrt(one.width**2 + other.width**2)
            total += one.weight * other.weight * normal_cdf(z)
    return min(total, 1.0)


@kernel
def _lay_exceeds(state: Record, query: Record, out: Record) -> None:
    above, control, beyond = query.shift >= 0, state.arms[query.control], _beyond_range(state, query)
    gaussian = has_form(control, GAUSSIAN) == control.count and not bends(state, query)
    begin(state, ABOVE_FIRST if above else BELOW_FIRST)
    for k in range(state.arm_count):
        arm = state.arms[k]
        if not query.arms >> k & 1:
            continue
        if k == query.control or beyond:
            out[k] = query.shift < 0
        elif is_improper(arm) or is_improper(control):
            out[k] = 0.5
        elif gaussian and has_form(arm, GAUSSIAN) == arm.count:
            out[k] = _gaussian_exceeds(arm, control, query.shift)
        else:
            if state.track_count == 0:
                separate_sides(state, query.scale, abs(query.shift))
                add_track(state, query.control, LOWER if above else UPPER)
            add_track(state, k, UPPER if above and query.shift else LOWER)


@kernel
def _lay_contest(state: Record, query: Record, out: Record) -> None:
    begin(state, CONTEST)
    state.direction = -1.0 if query.quantity == LOWEST else 1.0
    improper, none_infinite = 0, 1.0
    for k in range(state.arm_count):
        if query.among >> k & 1:
            if is_improper(state.arms[k]):
                improper, none_infinite = improper + 1, none_infinite / 2
            else:
                add_track(state, k, LOWER)
    for k in range(state.arm_count):
        if query.arms >> k & 1:  # a proper arm's is yet to be multiplied by its result
            shared = (1 - none_infinite if state.track_count else 1.0) / max(improper, 1)
            out[k] = shared if is_improper(state.arms[k]) else none_infinite
    if state.track_count == 1:
        state.track_count = 0


@kernel
def _lay_within(state: Record, query: Record, out: Record) -> None:
    begin(state, RANGE)
    improper, all_off_axis = False, 1.0
    for k in range(state.arm_count):
        if query.among >> k & 1:
            improper = improper or is_improper(state.arms[k])
            all_off_axis *= state.arms[k].off_axis
    certain = query.shift > 0 and (query.among & (query.among - 1) == 0 or _beyond_range(state, query))
    for k in range(state.arm_count):
        if query.arms >> k & 1:
            out[k] = 1.0 if certain else 0.0 if improper or query.shift <= 0 else all_off_axis
    if certain or improper or query.shift <= 0:
        return
    separate_sides(state, query.scale, query.shift)
    for side in range(UPPER, LOWER - 1, -1):
        for k in range(state.arm_count):
            if query.among >> k & 1:
                add_track(state, k, side).total = state.arms[k].off_axis if side == UPPER else 0.0


@kernel
def lay_tracks(state: Record, query: Record, out: Record) -> None:
    """Set up the job, which may have no tracks, and write as much of the answer as needs none."""
    if query.quantity == EXCEEDS:
        _lay_exceeds(state, query, out)
    elif query.quantity == WITHIN:
        _lay_within(state, query, out)
    else:
        _lay_contest(state, query, out)


@kernel
def collect(state: Record, query: Record, out: Record) -> None:
    """Complete the answer from the tracks' results."""
    if state.job == RANGE:
        total = 0.0
        for index in range(state.track_count):
            total += state.tracks[index].result
        for k in range(state.arm_count):
            if query.arms >> k & 1:
                out[k] = min(max(out[k] + total, 0.0), 1.0)
        return
    for index in range(0 if state.job == CONTEST else 1, state.track_count):
        k, result = state.tracks[index].arm, min(max(state.tracks[index].result, 0.0), 1.0)
        if query.arms >> k & 1:
            out[k] = out[k] * result if state.job == CONTEST else result if state.job == ABOVE_FIRST else 1 - result
