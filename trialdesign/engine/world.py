"""A scenario, as the record that the engine reads, and when patients arrive in it."""

import math

import numpy as np

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.numerics import random
from trialdesign.engine.numerics.random import Key
from trialdesign.engine.solver import MAX_ARMS, MAX_COVARIATES

MAX_PIECES = 26

# Each arrival has this many random numbers of its own, so that using one never shifts another.
LUCK = 8
ARRIVAL, SUBGROUP, ASSIGNMENT, OUTCOME, DELAY, DROPOUT, EXPOSURE, FRAILTY = range(LUCK)

CONSTANT, GAMMA, LOGNORMAL, UNIFORM = range(4)
NO_DRIFT, LINEAR, STEP, SEASONAL = range(4)

# constant: (value, 0). gamma: (shape, scale). lognormal: (mean, SD) of the logarithm. uniform: (start, width).
DURATION = np.dtype([("family", "i8"), ("first", "f8"), ("second", "f8")], align=True)

CURVE = np.dtype(
    [
        ("pieces", "i8"),
        # Event times: from edges[j] on, the cumulative hazard grows by levels[j] × the arm's truth per unit of t^shape.
        # Ordinal: levels[j] is the chance of category j or lower when the arm's truth is 1.
        ("shape", "f8"),
        ("edges", "f8", (MAX_PIECES,)),
        ("levels", "f8", (MAX_PIECES,)),
    ],
    align=True,
)

# A patient's period is the number of `ends` that lie at or before their time of entry, or their row of the table.
PERIODS = np.dtype([("number", "i8"), ("by_time", "i8"), ("ends", "f8", (MAX_PIECES,))], align=True)

WORLD = np.dtype(
    [
        ("key", "u8"),
        ("given", "?"),  # patients are read from `Simulator.give`'s table, not drawn; `in_order` must be off
        ("reassign", "?"),  # given patients are randomised afresh
        ("until", "f8"),  # the final analysis comes at this time at the latest
        ("poisson", "?"),
        ("plain", "?"),  # a constant delay, and no drift, subgroups or covariates
        ("gap", "f8"),  # between arrivals, at the first rate
        ("ramp_up", "f8"),
        ("rate_count", "i8"),
        ("rates", "f8", (MAX_PIECES,)),
        ("rate_starts", "f8", (MAX_PIECES,)),
        ("expected_before", "f8", (MAX_PIECES,)),  # arrivals expected before each rate starts
        ("pause", "f8"),
        ("pause_for_outcomes", "?"),
        ("in_order", "?"),  # outcomes become known in the order of entry
        ("delay", DURATION),
        ("event_delay", DURATION),
        ("delay_by_outcome", "?"),
        ("dropout", "f8"),
        ("missing_value", "f8"),  # NaN, unless a dropout counts as a failure
        ("loss_hazard", "f8"),
        ("follow_up", "f8"),
        ("exposure", DURATION),
        ("dispersion", "f8"),
        ("drift", "i8"),
        ("drift_size", "f8"),
        ("drift_log_ratio", "f8"),
        ("drift_time", "f8"),  # of the step, or the period
        ("subgroups_up_to", "f8", (MAX_ARMS,)),
        ("covariate_count", "i8"),
        ("covariate_chances", "f8", (MAX_COVARIATES,)),  # of a binary one's 1; 0 for a normal one
        ("covariate_effects", "f8", (MAX_COVARIATES,)),  # on the link scale, of the value that a patient's row holds
        ("periods", PERIODS),  # this and the next: in a forecast by a model that has them
        ("period_effects", "f8", (MAX_PIECES,)),
        ("truth", "f8", (MAX_ARMS,)),  # of the trial in hand
        ("sd", "f8", (MAX_ARMS,)),
        ("curves", CURVE, (MAX_ARMS,)),
    ],
    align=True,
)


@inline_kernel
def arrival_time(world: Record, expected: float) -> float:
    """The time by which so many arrivals are expected, pauses aside."""
    piece = 0
    while piece + 1 < world.rate_count and expected > world.expected_before[piece + 1]:
        piece += 1
    elapsed = (expected - world.expected_before[piece]) / world.rates[piece]
    if piece > 0:
        return world.rate_starts[piece] + elapsed
    if 2 * elapsed < world.ramp_up:
        return math.sqrt(2 * elapsed * world.ramp_up)
    return elapsed + world.ramp_up / 2


@inline_kernel
def draw_duration(duration: Record, key: Key, index: int) -> float:
    return duration.first if duration.family == CONSTANT else _random_duration(duration, key, index)


@kernel
def _random_duration(duration: Record, key: Key, index: int) -> float:
    if duration.family == UNIFORM:
        return duration.first + duration.second * random.uniform(key, index)
    if duration.family == LOGNORMAL:
        return math.exp(duration.first + duration.second * random.normal(key, index))
    if duration.first == 1:
        return duration.second * random.exponential(key, index)
    return duration.second * random.gamma(key, index, duration.first)


@kernel
def drift_reached(world: Record, progress: float, entry: float) -> float:
    """How much of the drift applies to a patient who is `progress` of the way from the first to the last."""
    if world.drift == LINEAR:
        return progress
    if world.drift == STEP:
        return 1.0 if entry >= world.drift_time * (1 - 1e-10) else 0.0
    return math.sin(2 * math.pi * entry / world.drift_time)


@inline_kernel
def period_of(periods: Record, row: int, entry: float) -> int:
    place, period = entry * (1 + 1e-10) if periods.by_time else float(row), 0
    for end in range(periods.number - 1):
        period += place >= periods.ends[end]
    return period
