import math

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.numerics import random
from trialdesign.engine.world import DELAY, DROPOUT, OUTCOME


@kernel
def draw(world: Record, hazard: float, key: random.Key, luck: int, patient: Record) -> None:
    event = _event_time(world.curves[patient.arm], random.exponential(key, luck + OUTCOME) / hazard)
    loss = math.inf
    if world.loss_hazard > 0:
        loss = random.exponential(key, luck + DELAY) / world.loss_hazard
    if world.dropout > 0 and random.uniform(key, luck + DROPOUT) < world.dropout:
        loss = 0.0
    patient.exposure = min(event, min(loss, world.follow_up))
    patient.exit = patient.entry + patient.exposure
    patient.value = math.nan if loss < min(event, world.follow_up) else 1.0 * (event < world.follow_up)


@inline_kernel
def _event_time(curve: Record, remaining: float) -> float:
    """When the cumulative hazard reaches `remaining`."""
    clock = 0.0
    for piece in range(curve.pieces):
        end = curve.edges[piece + 1] if piece + 1 < curve.pieces else math.inf
        if end > clock:
            wait = remaining / curve.levels[piece]
            if clock + wait <= end:
                return clock + wait if curve.shape == 1 else (clock + wait) ** (1 / curve.shape)
            remaining -= (end - clock) * curve.levels[piece]
            clock = end
    return math.inf
