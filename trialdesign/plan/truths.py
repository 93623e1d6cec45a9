"""Each trial's true values: the scenario's own, or drawn from its distributions."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from trialdesign.engine.random import Key, root_key
from trialdesign.protocol.design import Design
from trialdesign.protocol.priors import component
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.truth import true_values

Floats = NDArray[np.float64]


def draw_truths(design: Design, scenario: Scenario, key: Key, start: int, count: int) -> Floats:
    """One row for each of `count` trials from `start`, one column for each cell."""

    def draw(distribution: Any, cell: int) -> Floats:
        bits = np.random.PCG64(int(root_key(int(key), design.cells[cell].name))).advance(start)
        return _quantile(distribution, np.random.Generator(bits).random(count).clip(1e-16))

    truths = np.empty((count, len(design.cells)))
    for cell, value in enumerate(true_values(design, scenario, draw)):
        truths[:, cell] = value
    return truths


def _quantile(distribution: Any, place: Floats) -> Floats:
    _, family, (first, second, *rest) = component(distribution)
    if family == "beta":
        return special.betaincinv(first, second, place)
    if family == "gamma":
        return special.gammaincinv(first, place) / second
    on_link = first + second * (special.stdtrit(rest[0], place) if family == "student_t" else special.ndtri(place))
    if distribution.dist == "logit_normal":
        return special.expit(on_link)
    return np.exp(on_link) if distribution.dist == "lognormal" else on_link
