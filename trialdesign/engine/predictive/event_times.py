"""The event times that one arm awaits. They are most of a forecast's work, so each step is a loop that vectorises."""

import math

from trialdesign.engine.adjustments import adjusted
from trialdesign.engine.jit import Record, at, kernel, vector_kernel
from trialdesign.engine.measure import Floats
from trialdesign.engine.numerics import random
from trialdesign.engine.numerics.elementary import log_of
from trialdesign.engine.solver import TIME_TO_EVENT
from trialdesign.engine.world import DELAY, DROPOUT, OUTCOME


@kernel
def draw(design: Record, state: Record, arm: int, key: random.Key) -> None:
    """Fill the arm's durations and values, as `outcomes.time_to_event` would for patients followed so far."""
    world, awaited = state.prediction.world, state.prediction.awaited
    start, end, own = awaited.starts[arm], awaited.starts[arm + 1], random.subkey(key, arm)
    followed, durations, luck = awaited.followed[start:end], awaited.durations[start:end], awaited.values[start:end]
    _exponentials(random.subkey(own, OUTCOME), 1 / world.truth[arm], luck)
    for place in range(end - start if design.draws_adjustments else 0):
        row = awaited.rows[start + place]
        luck[place] /= adjusted(TIME_TO_EVENT, world, 1.0, row, state.prediction.patients[row])
    spend_hazard(world.curves[arm], followed, luck, durations)
    if world.loss_hazard > 0:
        _exponentials(random.subkey(own, DELAY), 1 / world.loss_hazard, luck)
    else:
        luck[:] = math.inf
    for place in range(end - start if world.dropout > 0 else 0):
        if followed[place] == 0 and random.uniform(random.subkey(own, DROPOUT), place) < world.dropout:
            luck[place] = 0.0
    _censor(world.follow_up, followed, durations, luck)


@vector_kernel
def _exponentials(key: random.Key, mean: float, out: Floats) -> None:
    for place in range(len(out)):
        out[place] = random.uniform(key, place)
    for place in range(at(len(out))):
        out[place] = -mean * log_of(out[place], out[place] - 1)


@vector_kernel
def spend_hazard(curve: Record, followed: Floats, hazards: Floats, times: Floats) -> None:
    """The times since entry at which so much more cumulative hazard has been met."""
    for place in range(at(len(times))):
        times[place] = followed[place]
    for piece in range(curve.pieces):
        start, level = curve.edges[piece], curve.levels[piece]
        end = curve.edges[piece + 1] if piece + 1 < curve.pieces else math.inf
        for place in range(at(len(times))):
            spent = min(hazards[place] * (1 / level), max(end - max(start, followed[place]), 0.0))
            times[place] += spent
            hazards[place] -= spent * level


@vector_kernel
def _censor(follow_up: float, followed: Floats, times: Floats, values: Floats) -> None:
    """`values` brings each patient's further time until they would be lost."""
    for place in range(at(len(times))):
        event, loss = times[place], followed[place] + values[place]
        end = min(event, follow_up)
        times[place] = min(end, loss)
        values[place] = math.nan if loss < end else 1.0 if event < follow_up else 0.0


@vector_kernel
def include(awaited: Record, arm: int, end: float, summary: Record) -> None:
    """Add what happens from now until `end`."""
    first, last = awaited.starts[arm], awaited.starts[arm + 1]
    entries, followed = awaited.entries[first:], awaited.followed[first:]
    durations, values = awaited.durations[first:], awaited.values[first:]
    exposure = events = outcomes = 0.0
    for place in range(at(last - first)):
        open_for, value = end - entries[place], values[place]
        known = (durations[place] <= open_for) & (value == value)
        exposure += max(min(durations[place], open_for) - followed[place], 0.0)
        events += value if known else 0.0
        outcomes += 1.0 if known else 0.0
    summary.exposure += exposure
    summary.total += events
    summary.outcomes += outcomes
