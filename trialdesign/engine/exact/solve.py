"""The exact solver's entry point."""

import math

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.exact.arms import find_moments, is_improper, log_density, tail, update, weigh
from trialdesign.engine.exact.axis import add_track, begin, separate_sides, to_link
from trialdesign.engine.exact.layout import ABOVE_FIRST, BELOW_FIRST, CONTEST, LOWER, STATE, STATE_SIZE, UPPER
from trialdesign.engine.exact.panels import march
from trialdesign.engine.jit import Record
from trialdesign.engine.solver import BINARY, EXCEEDS, HIGHEST, IDENTITY, LOWEST, MEAN, NO_ARM, VARIANCE

LOG_DENSITY = -1


def solve(memory: NDArray[np.uint8], data: Record, patients: Record, query: Record, out: NDArray[np.float64]) -> None:
    state = memory[:STATE_SIZE].view(STATE)[0]
    update(state, data, -1)
    quantity = query.quantity
    for k in range(state.arm_count):
        if not state.arms[k].weighed and not is_improper(state.arms[k]):
            weigh(state, k)
    if quantity in (HIGHEST, LOWEST):
        begin(state, CONTEST)
        state.direction, state.tolerance = 1.0 if quantity == HIGHEST else -1.0, 1e-11
        improper = 0
        for k in range(state.arm_count):
            if query.among >> k & 1:
                if is_improper(state.arms[k]):
                    improper += 1
                else:
                    add_track(state, k, LOWER)
        if state.track_count:
            march(state)
        for k in range(state.arm_count):
            if query.arms >> k & 1 and improper:
                out[k] = (1 - 0.5**improper if state.track_count else 1.0) / improper
        for index in range(state.track_count):
            track = state.tracks[index]
            if query.arms >> track.arm & 1:
                out[track.arm] = 0.5**improper * min(max(track.result, 0.0), 1.0)
        return
    for k in range(state.arm_count):
        arm = state.arms[k]
        if not query.arms >> k & 1:
            continue
        if quantity == LOG_DENSITY:
            out[k] = log_density(arm, query.shift - state.origin)
        elif quantity in (MEAN, VARIANCE):
            if is_improper(arm):
                out[k] = math.nan if quantity == MEAN else math.inf
            else:
                find_moments(state, k, query.scale)
                out[k] = arm.mean if quantity == MEAN else arm.variance
        elif quantity != EXCEEDS:
            raise ValueError("The exact solver cannot answer this query.")
        elif is_improper(arm) or (query.control != NO_ARM and is_improper(state.arms[query.control])):
            out[k] = 0.5
        elif query.control == NO_ARM:
            x = to_link(state, query.scale, query.shift)
            out[k] = (x < 0) if math.isinf(x) else tail(state, k, x)
        elif k == query.control or (state.outcome == BINARY and query.scale == IDENTITY and abs(query.shift) >= 1):
            out[k] = query.shift < 0
        else:
            above = query.shift >= 0
            begin(state, ABOVE_FIRST if above else BELOW_FIRST)
            state.tolerance = 1e-11
            separate_sides(state, query.scale, abs(query.shift))
            add_track(state, query.control, LOWER if above else UPPER)
            result = add_track(state, k, UPPER if above else LOWER)
            march(state)
            out[k] = min(max(result.result if above else 1 - result.result, 0.0), 1.0)
