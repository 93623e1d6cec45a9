from trialdesign.engine.jit import inline_kernel
from trialdesign.engine.numerics import random
from trialdesign.engine.world import OUTCOME


@inline_kernel
def draw(probability: float, key: random.Key, luck: int) -> float:
    return 1.0 * (random.uniform(key, luck + OUTCOME) < probability)
