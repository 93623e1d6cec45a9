"""A joint model as independent latent variables, in which all else is linear. PyMC and the solvers both read this.

The *outputs* are each cell's link, and then the adjustments: the effects of each period, of each covariate and of
each piece of follow-up. A patient's link is the sum of their cell's and of the adjustments that apply to them.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.model.priors import arm_prior
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import Ed50, Model, Spread, period_ends, unit_sd
from trialdesign.protocol.priors import Component, components

Array = NDArray[np.float64]


class Latent(NamedTuple):
    prior: tuple[Component, ...]  # empty if it is normal about 0, with the spread as its SD
    loadings: dict[int, float]  # by output
    is_level: bool = False  # it sets the level of the cells that it loads on


class Latents(NamedTuple):
    each: tuple[Latent, ...]
    focus: int  # so many come first, and make the links
    periods: int
    covariates: int
    pieces: int
    loadings: Array  # (output, latent)
    hyperprior: Spread | Ed50 | None
    curve: int  # an Emax curve: the first of its effects, one for each subgroup, whose loadings follow the ED50; else 0

    @property
    def cells(self) -> int:
        return len(self.loadings) - self.periods - self.covariates - self.pieces

    @property
    def choices(self) -> int:
        """The ways to take one component of each prior."""
        return math.prod(len(latent.prior) or 1 for latent in self.each)


def doses(design: Design) -> Array:
    return np.array([arm.dose or 0.0 for arm in design.arms.values()])


def hazard_edges(design: Design) -> tuple[float, ...]:
    """Of the pieces of follow-up, from 0 to infinity."""
    pieces = design.model and design.model.baseline_hazard
    return 0.0, *(pieces.changes_at if pieces else ()), np.inf


def latents_of(design: Design) -> Latents:
    model, outcome, cells = design.model, design.outcome, len(design.cells)
    assert model is not None
    levels, effects = _levels(model, design), _effects(model, design)
    periods = 1 + (len(period_ends(model.periods, design.trial.max_patients)) if model.periods else 0)
    covariates, pieces = (
        len(model.covariates),
        1 + len(model.baseline_hazard.changes_at if model.baseline_hazard else ()),
    )
    each = [*levels, *effects, *_walk(cells, periods, model.period_sd(outcome))]
    each += [Latent(_normal(0, unit_sd(outcome)), {cells + periods + index: 1.0}) for index in range(covariates)]
    each += _walk(cells + periods + covariates, pieces, model.baseline_hazard.sd) if model.baseline_hazard else []
    loadings = np.zeros((cells + periods + covariates + pieces, len(each)))
    for index, latent in enumerate(each):
        loadings[list(latent.loadings), index] = list(latent.loadings.values())
    is_emax = model.dose_response == "emax"
    hyperprior = model.spread_prior(outcome) if model.has_spread else None
    return Latents(
        tuple(each),
        len(levels) + len(effects),
        periods,
        covariates,
        pieces,
        loadings,
        model.ed50_prior(doses(design).max()) if is_emax else hyperprior,
        len(levels) * is_emax,
    )


def _normal(mean: float, sd: float) -> tuple[Component, ...]:
    return (Component(1.0, "normal", (mean, sd)),)


def _walk(first: int, length: int, sd: float) -> list[Latent]:
    """A random walk from 0."""
    return [
        Latent(_normal(0, sd), dict.fromkeys(range(first + step, first + length), 1.0)) for step in range(1, length)
    ]


def _table(design: Design) -> NDArray[np.int64]:
    """The cells, by subgroup and arm."""
    return np.arange(len(design.cells)).reshape(-1, len(design.arms))


def _sharing(model: Model, design: Design) -> NDArray[np.int64]:
    """A row for each set of experimental cells whose values or effects have one centre."""
    treated = _table(design)[:, [not arm.control for arm in design.arms.values()]]
    return {"arms": treated, "subgroups": treated.T, None: treated.reshape(-1, 1)}[model.borrow]


def _levels(model: Model, design: Design) -> list[Latent]:
    outcome = design.outcome
    if not model.links_arms:
        priors = [arm_prior(design, cell.arm) for cell in design.cells]
        return [Latent(prior, {cell: 1.0}, True) for cell, prior in enumerate(priors)]
    if design.arms_with_priors:
        prior, sets = arm_prior(design, design.reference), _table(design)
    else:
        prior, sets = components(model.centre_prior(outcome), outcome), _sharing(model, design)
    return [Latent(prior, dict.fromkeys(cells.tolist(), 1.0), True) for cells in sets]


def _effects(model: Model, design: Design) -> list[Latent]:
    stated = model.effect_prior(design.outcome)
    prior = _normal(stated.mean, stated.sd)
    if model.dose_response:
        return _curves(model, design, prior)
    sets = _sharing(model, design).tolist()
    centres = [Latent(prior, dict.fromkeys(cells, 1.0)) for cells in sets if model.links_arms and design.control]
    return centres + [Latent((), {cell: 1.0}) for cells in sets for cell in cells if model.borrow]


def _curves(model: Model, design: Design, prior: tuple[Component, ...]) -> list[Latent]:
    """The highest dose's effect, and for a smooth curve a Brownian bridge with the spread as its SD half-way."""
    given, table = doses(design), _table(design)
    places = (given - given.min()) / np.ptp(given)
    found = [Latent(prior, dict(zip(cells.tolist(), places, strict=True))) for cells in table]
    if model.dose_response == "smooth":
        inner = np.flatnonzero((places > 0) & (places < 1))
        between = places[inner]
        bridge = 2 * np.linalg.cholesky(np.minimum.outer(between, between) - np.outer(between, between))
        for cells in table:
            found += [Latent((), dict(zip(cells[inner].tolist(), column, strict=True))) for column in bridge.T]
    return found
