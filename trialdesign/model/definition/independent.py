"""The model in which each cell has its own prior and shares nothing.

Its free variables are standardised by a rough posterior, held as data, so NUTS meets the same shape at any origin,
unit and sample size. The priors are stated on the parameters themselves, so that choice changes no posterior.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import disconnected_grad

from trialdesign.model.datasets import Dataset
from trialdesign.model.definition import landmarks
from trialdesign.model.definition.landmarks import Landmark, is_improper
from trialdesign.model.definition.likelihood import has_data, observe, rough_likelihood, statistics, variance_about
from trialdesign.model.definition.structure import (
    ARM,
    SD,
    UNBOUNDED,
    Array,
    Structure,
    Tensor,
    Values,
    constant,
    per_arm,
)
from trialdesign.model.definition.tails import at_log, at_log_odds
from trialdesign.model.priors import arm_prior
from trialdesign.model.sampling.jumps import Block
from trialdesign.protocol.design import Design
from trialdesign.protocol.priors import DEFAULTS, Component

Priors = list[tuple[Component, ...]]


def _priors(design: Design) -> Priors:
    return [arm_prior(design, cell.arm) for cell in design.cells]


def _estimates_sd(design: Design) -> bool:
    return design.outcome.type == "normal" and not design.outcome.sd_known


def _values(design: Design, dataset: Dataset) -> Values:
    outcome, priors, values = design.outcome, _priors(design), statistics(design, dataset)
    improper = np.array([is_improper(parts[0]) for parts in priors])
    if outcome.dispersion:  # so few outcomes leave the default prior improper, and so count as none
        too_few = improper & (values["outcomes"] <= DEFAULTS["count"].parameters[0] * outcome.dispersion)
        values = {name: value * ~too_few for name, value in values.items()}
    unbounded = improper * (1 - has_data(values))
    marks = [
        landmarks.very_wide(outcome, values) if unbounded[cell] else landmarks.overall(parts, outcome, values, cell)
        for cell, parts in enumerate(priors)
    ]
    values["centre"], values["spread"] = np.transpose(marks).copy()
    if improper.any():
        values[UNBOUNDED] = unbounded
    if _estimates_sd(design):
        variances = [variance_about(outcome, values, cell, mark.centre) for cell, mark in enumerate(marks)]
        values["variance_centre"] = np.log(variances)
        values["variance_spread"] = np.sqrt(2 / (0.5 + values["outcomes"]))
        # Under a flat prior the mean's spread is proportional to the SD. Saying so removes a funnel.
        values["follows_sd"] = improper - unbounded
    return values


def _define(design: Design, values: Values) -> Tensor:
    cells = len(design.cells)
    standardised = pm.Flat("standardised", dims=ARM, shape=cells)
    spread, log_variance = per_arm("spread", values), pt.zeros_like(standardised)
    if _estimates_sd(design):
        offset = per_arm("variance_spread", values) * pm.Flat("standardised_variance", dims=ARM, shape=cells)
        log_variance = per_arm("variance_centre", values) + offset
        log_stretch = per_arm("follows_sd", values) * offset / 2
        spread *= pt.exp(log_stretch)
        pm.Potential("variance_prior", (log_prior_of_variance(log_variance) + log_stretch).sum())
    if design.outcome.type == "normal":
        pm.Deterministic(SD, design.outcome.sd * pt.exp(log_variance / 2), dims=ARM)
    link = per_arm("centre", values) + spread * standardised
    log_prior = log_prior_of_link(_priors(design), link)
    if UNBOUNDED in values:
        log_prior = pt.switch(per_arm(UNBOUNDED, values), pm.logp(pm.Normal.dist(), standardised), log_prior)
    pm.Potential("prior", log_prior.sum())
    observe(design.outcome, values, link, log_variance)
    return link


def log_prior_of_variance(log_variance: Tensor) -> Tensor:
    """On the log scale, in units of the planning variance, at which it is worth one patient."""
    return pm.logp(pm.InverseGamma.dist(0.5, 0.5), pt.exp(log_variance)) + log_variance


def log_prior_of_link(priors: Priors, link: Tensor) -> Tensor:
    """Each cell's log prior density on the link scale. The graph grows with the families used, not with the arms."""
    families = sorted({_family(part) for parts in priors for part in parts})
    terms = []
    for family in families:
        log_weights, parameters = _table([[part for part in parts if _family(part) == family] for parts in priors])
        log_weight, *held = (
            constant(f"prior_{family}_{row}", values) for row, values in enumerate((log_weights, *parameters))
        )
        terms.append(log_weight + _log_density(family, held, link[:, None]))
    if len(terms) == 1 and all(len(parts) == 1 for parts in priors):
        return terms[0][:, 0]
    joined = pt.concatenate(terms, axis=1)
    largest = disconnected_grad(joined.max(axis=1))
    return largest + pt.log(pt.exp(joined - largest[:, None]).sum(axis=1))


def _family(part: Component) -> str:
    return "improper" if is_improper(part) else part.family


def _table(rows: list[list[Component]]) -> tuple[Array, Array]:
    """Log weights (cell, slot) and parameters (parameter, cell, slot), padded with parts of weight 0."""
    longest = max(rows, key=len)
    log_weights = np.full((len(rows), len(longest)), -np.inf)
    parameters = np.tile(longest[0].parameters, (*log_weights.shape, 1))
    for cell, row in enumerate(rows):
        for slot, part in enumerate(row):
            log_weights[cell, slot], parameters[cell, slot] = np.log(part.weight), part.parameters
    return log_weights, np.moveaxis(parameters, -1, 0).copy()


def _log_density(family: str, parameters: list[Tensor], link: Tensor) -> Tensor:
    match family:
        case "beta":
            return at_log_odds(lambda p: pm.logp(pm.Beta.dist(*parameters), p) + pt.log(p * (1 - p)), link, *parameters)
        case "gamma":
            return at_log(lambda rate: pm.logp(pm.Gamma.dist(*parameters), rate) + pt.log(rate), link, parameters[0])
        case "normal":
            return pm.logp(pm.Normal.dist(*parameters), link)
        case "student_t":
            mean, scale, df = parameters
            return pm.logp(pm.StudentT.dist(nu=df, mu=mean, sigma=scale), link)
    return (parameters[0] if parameters else 0.0) * link  # a gamma of rate 0, or flat


def free_coordinates(design: Design, values: Values, cell: int, link: Array) -> tuple[list[int], Array, Array]:
    """The cell's free coordinates, their values at these links, and the log of the links' slope in the first.

    An estimated variance is put at its mode given each link.
    """
    offsets = (link - values["centre"][cell]) / values["spread"][cell]
    if not _estimates_sd(design):
        return [cell], offsets[:, None], np.zeros(len(link))
    variance = np.log(variance_about(design.outcome, values, cell, link)) - values["variance_centre"][cell]
    log_stretch = values["follows_sd"][cell] * variance / 2
    points = np.column_stack([offsets / np.exp(log_stretch), variance / values["variance_spread"][cell]])
    return [cell, len(design.cells) + cell], points, log_stretch


def regions(design: Design, values: Values, cell: int) -> list[Landmark]:
    """Wherever a mode may hide: at each part of the prior, at the data, and between the two."""
    parts = arm_prior(design, design.cells[cell].arm)
    if is_improper(parts[0]):
        return [Landmark(values["centre"][cell], values["spread"][cell])]
    found = [landmarks.of_posterior(part, design.outcome, values, cell) for part in parts]
    centre, precision = rough_likelihood(design.outcome, values, cell)
    if precision and design.outcome.type == "normal":
        found += [*map(landmarks.of_prior, parts), Landmark(centre, precision**-0.5)]
    return found


def _is_awkward(design: Design, parts: tuple[Component, ...]) -> bool:
    """Whether the posterior can have several modes or a very long tail."""
    first = parts[0]
    if len(parts) > 1 or first.family == "student_t":
        return True
    if first.family == "normal":
        return _estimates_sd(design)
    return first.family != "flat" and min(first.parameters[: 2 if first.family == "beta" else 1]) < 0.5


def _blocks(design: Design, values: Values) -> list[Block]:
    blocks = []
    for cell, parts in enumerate(_priors(design)):
        centres, spreads = np.transpose(regions(design, values, cell))
        coordinates, points, _ = free_coordinates(design, values, cell, centres)
        widths = np.ones_like(points)
        widths[:, 0] = spreads / values["spread"][cell]
        blocks.append(Block(coordinates, points, widths, _is_awkward(design, parts)))
    return blocks


INDEPENDENT = Structure(_values, _define, _blocks, jumps_suffice=True)
