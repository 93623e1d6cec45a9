"""How a patient's covariates and period of entry move their truth away from their arm's."""

import math

from trialdesign.engine.jit import Record, kernel
from trialdesign.engine.numerics import random
from trialdesign.engine.solver import BINARY, MAX_COVARIATES, NORMAL
from trialdesign.engine.world import period_of


@kernel
def draw_covariates(world: Record, key: random.Key, number: int, patient: Record) -> None:
    own = random.subkey(key, -1)  # a stream apart, so that a covariate shifts no other luck
    for covariate in range(world.covariate_count):
        index, chance = MAX_COVARIATES * number + covariate, world.covariate_chances[covariate]
        value = (random.uniform(own, index) < chance) - chance if chance else random.normal(own, index)
        patient.covariates[covariate] = value


@kernel
def adjusted(outcome: int, world: Record, truth: float, row: int, patient: Record) -> float:
    shift = world.period_effects[period_of(world.periods, row, patient.entry)]
    for covariate in range(world.covariate_count):
        shift += world.covariate_effects[covariate] * patient.covariates[covariate]
    if outcome == NORMAL:
        return truth + shift
    scaled = truth * math.exp(shift)
    return scaled / (1 - truth + scaled) if outcome == BINARY else scaled
