from trialdesign.engine.jit import Record, kernel
from trialdesign.engine.numerics import random
from trialdesign.engine.world import OUTCOME


@kernel
def draw(curve: Record, odds: float, key: random.Key, luck: int) -> float:
    """`odds` moves the patient's place on the latent logistic scale."""
    place = random.uniform(key, luck + OUTCOME)
    place = place * odds / (1 - place + place * odds)
    category = 0.0
    for boundary in range(curve.pieces - 1):
        category += place > curve.levels[boundary]
    return category
