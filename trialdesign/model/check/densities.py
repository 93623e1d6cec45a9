"""Each fast solver's own log-density beside the model's logp. Each pair of arrays must differ by a constant."""

from collections.abc import Iterator

import numpy as np

from trialdesign.model.datasets import Dataset
from trialdesign.model.definition import independent, joint, proportional_odds
from trialdesign.model.definition.structure import UNBOUNDED, Array, Values
from trialdesign.model.latents import latents_of
from trialdesign.model.sampling.sampler import Sampler
from trialdesign.model.solvers import choose_solver, exact, lowering, nested, ordinal
from trialdesign.protocol.design import Design

Pairs = Iterator[tuple[str, Array, Array]]  # what it is about, the solver's values, the model's

_OFFSETS = np.array([-5.0, -2.5, -1.0, 0.0, 0.7, 2.0, 4.5])  # in posterior SDs
_WIDEST = 4.0  # on a logarithmic scale: past five times this, a rate's log-density would overflow


def _exact(design: Design, dataset: Dataset, sampler: Sampler, values: Values) -> Pairs:
    for index, cell in enumerate(design.cells):
        if UNBOUNDED in values and values[UNBOUNDED][index]:
            continue
        links = _links(design, values, index)
        coordinates, own, log_slope = independent.free_coordinates(design, values, index, links)
        points = np.zeros((len(links), sampler.size))
        points[:, coordinates] = own
        # Given the mean, the log variance's density has one shape, so its height at the mode stands for its area.
        logp = np.array([sampler.density(point)[0] for point in points]) - log_slope
        yield f"arm {cell.name}", exact.log_density(design, dataset.data, index, links), logp


def _links(design: Design, values: Values, cell: int) -> Array:
    widest = np.inf if design.outcome.type == "normal" else _WIDEST
    marks = independent.regions(design, values, cell)
    return np.concatenate([centre + min(spread, widest) * _OFFSETS for centre, spread in marks])


def _ordinal(design: Design, dataset: Dataset, sampler: Sampler, values: Values) -> Pairs:
    points = np.random.default_rng(0).normal(scale=1.5, size=(24, sampler.size))
    own = ordinal.log_density(design, dataset, *proportional_odds.unstandardised(values, points))
    yield "the arms together", own, np.array([sampler.density(point)[0] for point in points])


def _joint(design: Design, dataset: Dataset, sampler: Sampler, values: Values) -> Pairs:
    if values.get("stand_in_sds", np.zeros(1)).any():
        return
    latents, solver = latents_of(design), choose_solver(design, "auto", 0)
    own, logp = [], []
    for point in np.random.default_rng(0).normal(scale=1.5, size=(24, sampler.size)):
        placed = joint.place(latents, values, point, np)
        outputs = joint.loadings_at(design, latents, placed.hyperparameter) @ placed.latent
        if "variance_centre" in values:  # as for independent arms, each variance is put at its mode
            point[-latents.cells :] = _variance_modes(design, values, outputs)
        position, spread = placed.latent, placed.hyperparameter
        if solver.name == "nested":
            position, spread = nested.star_point(design, placed.latent, spread)
        own.append(lowering.log_density(solver, dataset, position, spread, latents.choices) + placed.log_jacobian)
        logp.append(sampler.density(point)[0])
    yield "the arms together", np.array(own), np.array(logp)


def _variance_modes(design: Design, values: Values, outputs: Array) -> Array:
    assert design.outcome.sd is not None
    in_cell = values["terms"][:, : len(design.cells)]
    scatter = values["squares"] + values["outcomes"] * (values["mean"] - values["terms"] @ outputs) ** 2
    modes = (1 + scatter @ in_cell / design.outcome.sd**2) / (1 + values["outcomes"] @ in_cell)
    return (np.log(modes) - values["variance_centre"]) / values["variance_spread"]


def density_pairs(design: Design, dataset: Dataset, sampler: Sampler, values: Values) -> Pairs:
    pairs = _joint if design.model else _ordinal if design.outcome.type == "ordinal" else _exact
    return pairs(design, dataset, sampler, values)
