"""Each trial's true values: the scenario's own, or drawn from its distributions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.numerics.random import Key, root_key
from trialdesign.model.evidence.distributions import component_quantiles
from trialdesign.protocol.design import Design
from trialdesign.protocol.priors import component
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.truth import true_values
from trialdesign.protocol.world import OutcomeType

Floats = NDArray[np.float64]

_LINKED_AS: dict[str, OutcomeType] = {"logit_normal": "binary", "lognormal": "count"}


def draw_truths(design: Design, scenario: Scenario, key: Key, start: int, count: int) -> Floats:
    """One row for each of `count` trials from `start`, one column for each cell."""

    def draw(distribution: Any, cell: int) -> Floats:
        bits = np.random.PCG64(int(root_key(int(key), design.cells[cell].name))).advance(start)
        levels = np.random.Generator(bits).random(count).clip(1e-16)
        return component_quantiles(component(distribution), levels, _LINKED_AS.get(distribution.dist, "normal"))

    truths = np.empty((count, len(design.cells)))
    for cell, value in enumerate(true_values(design, scenario, draw)):
        truths[:, cell] = value
    return truths
