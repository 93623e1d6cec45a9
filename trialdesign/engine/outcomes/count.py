from trialdesign.engine.jit import Record, kernel
from trialdesign.engine.numerics import random
from trialdesign.engine.world import EXPOSURE, FRAILTY, OUTCOME, draw_duration


@kernel
def draw(world: Record, rate: float, key: random.Key, luck: int, patient: Record) -> None:
    """Poisson, around a mean that overdispersion varies from patient to patient."""
    patient.exposure = draw_duration(world.exposure, key, luck + EXPOSURE)
    mean = rate * patient.exposure
    if world.dispersion > 0:
        mean *= world.dispersion * random.gamma(key, luck + FRAILTY, 1 / world.dispersion)
    patient.value = random.poisson(key, luck + OUTCOME, mean)
