"""The exact solver's entry point."""

import math

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.exact.arms import find_moments, has_form, is_improper, log_density, tail, update, weigh
from trialdesign.engine.exact.axis import add_track, begin, from_link, to_link
from trialdesign.engine.exact.compare import bends, collect, lay_tracks
from trialdesign.engine.exact.draws import draw, draw_sd
from trialdesign.engine.exact.duel import ANSWERED, DECLINED, WANTS_ANSWER, answer_duel, learn_duel
from trialdesign.engine.exact.future import predict
from trialdesign.engine.exact.grid import sum_on_grid
from trialdesign.engine.exact.layout import ENVELOPE, LOWER, OTHER, STATE, STATE_SIZE
from trialdesign.engine.exact.panels import march
from trialdesign.engine.exact.screen import screen
from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.numerics import sets
from trialdesign.engine.numerics.random import subkey
from trialdesign.engine.solver import (
    DRAW,
    DRAW_SD,
    EXCEEDS,
    FUTURE,
    HIGHEST,
    IDENTITY,
    LOWEST,
    MEAN,
    NO_ARM,
    VARIANCE,
    WITHIN,
)

LOG_DENSITY = -1  # a quantity beyond the contract: at `shift` on the link scale, up to a constant


@inline_kernel
def _compares(query: Record) -> bool:
    return query.quantity in (HIGHEST, LOWEST, WITHIN) or (query.quantity == EXCEEDS and query.control != NO_ARM)


@inline_kernel
def _involved(query: Record) -> int:
    if query.quantity == EXCEEDS:
        return query.arms | sets.only(query.control)
    return query.among if _compares(query) else query.arms


@kernel
def _compare(state: Record, query: Record, precise: bool, out: Record) -> None:
    """On the grid if it will do, and otherwise by panels."""
    bent, involved = bends(state, query), _involved(query)
    for by_panels in range(1 if precise else 0, 2):
        for k in range(state.arm_count):
            arm = state.arms[k]
            if involved >> k & 1 and not is_improper(arm):
                if not arm.weighed and (by_panels or bent or arm.count > 1):
                    weigh(state, k)
                arm.off_axis = 0.0
                if query.quantity == WITHIN and bent and query.scale == IDENTITY:
                    arm.off_axis = 1 - tail(state, k, to_link(state, IDENTITY, query.shift))
        lay_tracks(state, query, out)
        if state.track_count == 0:
            return
        if by_panels:
            state.tolerance = (5e-10 if precise else 2e-6) / state.track_count
            march(state)
        elif sum_on_grid(state):
            break
    collect(state, query, out)


@kernel
def _describe(state: Record, query: Record, out: Record) -> None:
    """Answer a query that concerns each arm alone."""
    quantity = query.quantity
    for k in range(state.arm_count):
        if not query.arms >> k & 1:
            continue
        arm = state.arms[k]
        improper = is_improper(arm)
        if not (arm.weighed or improper or (arm.count == 1 and quantity in (MEAN, VARIANCE))):
            weigh(state, k)
        if quantity == EXCEEDS:
            out[k] = tail(state, k, to_link(state, query.scale, query.shift))
        elif quantity in (MEAN, VARIANCE):
            if arm.moment_scale != query.scale:
                find_moments(state, k, query.scale)
            out[k] = arm.mean if quantity == MEAN else arm.variance
        elif quantity in (DRAW, DRAW_SD):
            if not arm.cells and has_form(arm, OTHER):
                begin(state, ENVELOPE)
                add_track(state, k, LOWER)
                state.tolerance = 1e-9
                march(state)
            key = subkey(query.key, k)
            x = math.nan if improper else draw(state, k, key)
            out[k] = draw_sd(state, k, key, x) if quantity == DRAW_SD else from_link(state, IDENTITY, x)
        elif quantity == FUTURE:
            predict(state, k, query.shift, out)
        elif quantity == LOG_DENSITY:
            out[k] = log_density(arm, query.shift - state.origin)
        else:
            raise ValueError("The exact solver cannot answer this query.")


def solve(memory: NDArray[np.uint8], data: Record, patients: Record, query: Record, out: NDArray[np.float64]) -> None:
    state = memory[:STATE_SIZE].view(STATE)[0]
    duel = DECLINED if query.precise else answer_duel(state, data, query, out)
    if duel == ANSWERED:
        return
    update(state, data, _involved(query))
    asked, precise = query.arms, query.precise != 0 or duel == WANTS_ANSWER
    if query.bound and query.quantity == EXCEEDS and not precise:
        query.sided = screen(state, query, out)
        query.arms &= ~query.sided
    if query.arms and _compares(query):
        _compare(state, query, precise, out)
    elif query.arms:
        _describe(state, query, out)
    query.arms = asked
    if duel == WANTS_ANSWER:
        learn_duel(state, query, out)
