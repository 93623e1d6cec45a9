"""How each type of outcome arises. `luck` is the index of the patient's first random number."""

import math

from trialdesign.engine.jit import Record, at, inline_kernel, kernel
from trialdesign.engine.numerics import random
from trialdesign.engine.numerics.random import Key
from trialdesign.engine.outcomes import binary, count, normal, ordinal, time_to_event
from trialdesign.engine.solver import BINARY, COUNT, NORMAL, TIME_TO_EVENT
from trialdesign.engine.world import DELAY, DROPOUT, draw_duration


@inline_kernel
def draw_outcome(outcome: int, world: Record, truth: float, key: Key, luck: int, patient: Record, plain: bool) -> None:
    """Settle a new patient's value, exposure and exit. The value is NaN if it will never be seen."""
    if outcome == TIME_TO_EVENT:
        time_to_event.draw(world, truth, key, luck, patient)
        return
    patient.exposure = 0.0
    if outcome == BINARY:
        patient.value = binary.draw(truth, key, luck)
    elif outcome == NORMAL:
        patient.value = normal.draw(truth, world.sd[at(patient.arm)], key, luck)
    elif outcome == COUNT:
        count.draw(world, truth, key, luck, patient)
    else:
        patient.value = ordinal.draw(world.curves[patient.arm], truth, key, luck)
    delay = world.event_delay if not plain and world.delay_by_outcome and patient.value == 1 else world.delay
    patient.exit = patient.entry + (delay.first if plain else draw_duration(delay, key, luck + DELAY))
    if world.dropout > 0 and random.uniform(key, luck + DROPOUT) < world.dropout:
        patient.value = world.missing_value


@kernel
def drifted(outcome: int, world: Record, truth: float, reached: float) -> float:
    factor = math.exp(world.drift_log_ratio * reached)
    scaled = truth * factor / (1 - truth + truth * factor) if outcome == BINARY else truth * factor
    return scaled + world.drift_size * reached
