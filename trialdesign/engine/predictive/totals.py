"""Complete an arm's summary by drawing it whole, where the final analysis reads nothing else."""

import math

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.numerics import random
from trialdesign.engine.outcomes import normal
from trialdesign.engine.solver import BINARY, COUNT, NORMAL
from trialdesign.engine.world import CONSTANT, DROPOUT, FRAILTY, LUCK, OUTCOME


@inline_kernel
def are_enough(design: Record) -> bool:
    if design.needs_patients or design.max_events < math.inf:
        return False
    return design.outcome in (BINARY, NORMAL) or (
        design.outcome == COUNT and design.assumed.exposure.family == CONSTANT
    )


@kernel
def add_patients(outcome: int, world: Record, arm: int, patients: int, key: random.Key, summary: Record) -> None:
    luck, truth = LUCK * arm, world.truth[arm]
    seen = float(patients - binomial(random.uniform(key, luck + DROPOUT), patients, world.dropout))
    if outcome == NORMAL:
        normal.add_sample(summary, seen, truth, world.sd[arm], key, luck)
        return
    summary.outcomes += seen
    if outcome == BINARY:
        summary.total += binomial(random.uniform(key, luck + OUTCOME), int(seen), truth)
    elif seen:
        frailties = seen
        if world.dispersion > 0:
            frailties = world.dispersion * random.gamma(key, luck + FRAILTY, seen / world.dispersion)
        summary.exposure += seen * world.exposure.first
        summary.total += random.poisson(key, luck + OUTCOME, truth * world.exposure.first * frailties)


@kernel
def binomial(uniform: float, size: int, chance: float) -> int:
    """By inversion, with the counts taken outwards from the likeliest."""
    if not 0 < chance < 1:
        return size if chance > 0 else 0
    low = high = min(int((size + 1) * chance), size)
    log_ways = math.lgamma(size + 1) - math.lgamma(low + 1) - math.lgamma(size - low + 1)
    below = above = math.exp(log_ways + low * math.log(chance) + (size - low) * math.log1p(-chance))
    left, odds = uniform - above, chance / (1 - chance)
    while left > 0 and below + above > 1e-17:
        above *= (size - high) * odds / (high + 1)
        if left <= above:
            return high + 1
        below *= low / ((size - low + 1) * odds)
        left, low, high = left - above - below, max(low - 1, 0), min(high + 1, size)
    return low
