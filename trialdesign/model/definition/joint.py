"""The PyMC model of every `[model]`: priors on the latent variables, the links that they make, and the likelihood.

As in the independent model, the free variables are standardised by data, and the priors are stated on the
parameters themselves.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from trialdesign.model.datasets import Dataset
from trialdesign.model.definition import landmarks
from trialdesign.model.definition.independent import log_prior_of_link, log_prior_of_variance
from trialdesign.model.definition.landmarks import Landmark
from trialdesign.model.definition.likelihood import has_data, observe, statistics
from trialdesign.model.definition.rows import regression_rows
from trialdesign.model.definition.standardising import standardisation, typical_hyperparameter
from trialdesign.model.definition.structure import ADJUSTMENTS, ARM, SD, UNBOUNDED, Structure, Tensor, Values, constant
from trialdesign.model.latents import Latent, Latents, doses, latents_of
from trialdesign.model.sampling.jumps import Block
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import Ed50, HalfNormal, InverseGamma

_BY_ROW = ("outcomes", "events", "exposure", "mean", "squares")


class Placed(NamedTuple):
    latent: Tensor
    hyperparameter: Tensor
    log_jacobian: Tensor  # of the latents and the hyperparameter's logarithm, up to a constant


def _times(matrix: Tensor, vector: Tensor) -> Tensor:
    return (matrix * vector).sum(axis=1)  # needs no BLAS


def place(latents: Latents, values: Values, free: Tensor, maths: ModuleType) -> Placed:
    """From the free coordinates. `maths` is NumPy or PyTensor."""
    shared, size = sum(bool(latent.prior) for latent in latents.each), len(latents.each)
    value = typical_hyperparameter(latents)
    if "hyper_place" in values:
        value = maths.exp(values["hyper_place"][0] + values["hyper_place"][1] * free[size])
    latent = values["centre"] + _times(values["basis"], free[:shared])
    if shared == size:
        return Placed(latent, value, 0.0)
    variances = 1 / (values["axis_precisions"] + value**-2)
    along = values["axis_pulls"] * variances + maths.sqrt(variances) * free[shared:size]
    return Placed(latent + _times(values["axes"], along), value, maths.log(variances).sum() / 2)


def loadings_at(design: Design, latents: Latents, ed50: Tensor) -> Tensor:
    """An Emax curve's effects load by the share of the highest dose's effect that each dose has."""
    if not (design.model and latents.curve):
        return latents.loadings
    hill, given = design.model.hill, doses(design)
    powers = np.resize(given / given.max(), len(latents.loadings)) ** hill
    half, least = (ed50 / given.max()) ** hill, powers.min()
    shares = (powers - least) * (1 + half) / ((powers + half) * (1 - least))
    on_curve = np.zeros(latents.loadings.shape)
    on_curve[np.arange(latents.cells), latents.curve + np.arange(latents.cells) // len(given)] = 1
    return shares[:, None] * on_curve + latents.loadings * (1 - on_curve)


def _mark(design: Design, latents: Latents, latent: Latent, cells: Values) -> Landmark:
    """A rough prior. An improper one is marked as very wide, and stands as that if its cells have no data."""
    if not latent.prior:
        return Landmark(0.0, typical_hyperparameter(latents))
    if landmarks.is_improper(latent.prior[0]):
        return landmarks.very_wide(design.outcome, cells)
    return landmarks.mixed([landmarks.of_prior(part) for part in latent.prior], [part.weight for part in latent.prior])


def _values(design: Design, dataset: Dataset) -> Values:
    latents, cells, outcome = latents_of(design), statistics(design, dataset), design.outcome
    values, informed = regression_rows(design, latents, dataset), has_data(cells)
    marks = [_mark(design, latents, latent, cells) for latent in latents.each]
    improper = [bool(latent.prior) and landmarks.is_improper(latent.prior[0]) for latent in latents.each]
    values |= standardisation(
        outcome, latents, values, marks, loadings_at(design, latents, typical_hyperparameter(latents))
    )
    if any(improper):
        idle = [
            own and not informed[list(each.loadings)].any() for own, each in zip(improper, latents.each, strict=True)
        ]
        values["stand_in_sds"] = np.array([mark.spread for mark in marks]) * idle
        if design.model and not design.model.links_arms:
            values[UNBOUNDED] = np.array(idle[: latents.cells], float)
    if outcome.sd and not outcome.sd_known:
        values["variance_centre"] = np.log((1 + cells["squares"] / outcome.sd**2) / np.maximum(cells["outcomes"], 1))
        values["variance_spread"] = np.sqrt(2 / (0.5 + cells["outcomes"]))
    return values


def _define(design: Design, values: Values) -> Tensor:
    latents, outcome = latents_of(design), design.outcome
    data = {
        name: pm.Data(name, value, shape=(None, value.shape[1]) if name == "terms" else value.shape)
        for name, value in values.items()
        if name not in _BY_ROW
    }
    placed = place(latents, data, pm.Flat("standardised", shape=len(latents.each) + ("hyper_place" in values)), pt)
    pm.Potential("prior", _log_prior(latents, data, placed) + placed.log_jacobian)
    outputs = _times(loadings_at(design, latents, placed.hyperparameter), placed.latent)
    _name_parts(design, latents, outputs)
    log_variance = pt.zeros_like(outputs[: latents.cells])
    if "variance_centre" in data:
        free = pm.Flat("standardised_variance", dims=ARM, shape=latents.cells)
        log_variance = data["variance_centre"] + data["variance_spread"] * free
        pm.Potential("variance_prior", log_prior_of_variance(log_variance).sum())
    if outcome.sd:
        pm.Deterministic(SD, outcome.sd * pt.exp(log_variance / 2), dims=ARM)
    terms = data["terms"]
    observe(outcome, values, _times(terms, outputs), _times(terms[:, : latents.cells], log_variance), _by_row)
    return outputs[: latents.cells]


def _by_row(name: str, values: Values) -> Tensor:
    return pm.Data(name, values[name])


def _log_prior(latents: Latents, data: Values, placed: Placed) -> Tensor:
    stated = [index for index, latent in enumerate(latents.each) if latent.prior]
    deviations = [index for index, latent in enumerate(latents.each) if not latent.prior]
    each = log_prior_of_link([latents.each[index].prior for index in stated], placed.latent[stated])
    if "stand_in_sds" in data:
        sds = data["stand_in_sds"][stated]
        each = pt.switch(sds > 0, pm.logp(pm.Normal.dist(0, pt.switch(sds > 0, sds, 1.0)), placed.latent[stated]), each)
    value, total = placed.hyperparameter, each.sum()
    if deviations:
        pm.Deterministic("spread", pt.as_tensor(value))
        total += pm.logp(pm.Normal.dist(0, value), placed.latent[deviations]).sum()
    match latents.hyperprior:
        case HalfNormal(scale=scale):
            return total + pm.logp(pm.HalfNormal.dist(constant("hyperprior", scale)), value) + pt.log(value)
        case InverseGamma(shape=shape, scale=scale):
            held = constant("hyperprior", np.array([shape, scale]))
            return total + pm.logp(pm.InverseGamma.dist(held[0], held[1]), value**2) + 2 * pt.log(value)
        case Ed50(median=median, sd=sd):
            held = constant("hyperprior", np.array([np.log(median), sd]))
            return total + pm.logp(pm.LogNormal.dist(held[0], held[1]), pm.Deterministic("ed50", value)) + pt.log(value)
    return total


def _name_parts(design: Design, latents: Latents, outputs: Tensor) -> None:
    adjustments = pm.Deterministic(ADJUSTMENTS, outputs[latents.cells :])
    if latents.periods > 1:
        pm.Deterministic("period_effect", adjustments[: latents.periods])
    if design.model and design.model.covariates:
        pm.modelcontext(None).add_coord("covariate", design.model.covariates)
        pm.Deterministic("covariate_effect", adjustments[latents.periods : -latents.pieces], dims="covariate")
    if latents.pieces > 1:
        pm.Deterministic("piece_effect", adjustments[-latents.pieces :])


def _blocks(design: Design, values: Values) -> list[Block]:
    """A mixture prior can give the posterior several modes, which lie near its components or near the data."""
    blocks, coordinates = [], list(range(values["basis"].shape[1]))
    for latent, direction, centre in zip(latents_of(design).each, values["basis"], values["centre"], strict=True):
        if len(latent.prior) > 1:
            gaps = [0.0, *(landmarks.of_prior(part).centre - centre for part in latent.prior)]
            centres = np.outer(gaps, direction / (direction @ direction))
            blocks.append(Block(coordinates, centres, np.ones_like(centres), True))
    return blocks


JOINT = Structure(_values, _define, _blocks)
