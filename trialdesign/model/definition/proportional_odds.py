"""The proportional-odds model of an ordinal outcome. Subgroups share nothing.

Arms' effects on the log odds are exchangeable and normal, and the categories of an arm with their mean effect are
Dirichlet(1, ..., 1). The free baseline is that of the average patient, which the data fix even while an arm is empty.
"""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import digamma, logit, polygamma

from trialdesign.engine.sampled.proportional_odds import EFFECT_SD
from trialdesign.model.datasets import Dataset
from trialdesign.model.definition.structure import ARM, CUTPOINTS, Array, Structure, Tensor, Values
from trialdesign.protocol.design import Design


def _counts(design: Design, dataset: Dataset) -> Array:
    data, patients = dataset.data, dataset.patients
    counts = np.zeros((len(design.cells), len(design.outcome.categories or ())))
    for cell, summary in enumerate(data["arms"][: len(counts)]):
        rows = patients[summary["first"] : min(summary["last"], data["enrolled"])]
        known = rows["value"][(rows["arm"] == cell) & (rows["seen"] >= max(data["oldest"], 0))]
        counts[cell] = np.bincount(known.astype(int), minlength=counts.shape[1])
    return counts


def _rough_posterior(counts: Array) -> Values:
    """Of one subgroup: where its free variables lie, and how widely. Only the speed of sampling rests on this."""
    sizes, pooled = counts.sum(axis=1), counts.sum(axis=0) + 1
    above = pooled[::-1].cumsum()[::-1][1:]
    below = 1 - above / pooled.sum()
    own_below = (counts.cumsum(axis=1)[:, :-1] + below) / (sizes[:, None] + 1)
    effects = np.average(logit(below) - logit(own_below), axis=1, weights=below * (1 - below))
    information = sizes * (1 - ((pooled / pooled.sum()) ** 3).sum()) / 3
    covariance = np.diag(1 / (information + EFFECT_SD**-2))
    contrasts = np.eye(len(sizes))[1:] - np.eye(len(sizes))[0]
    return {
        "patient_shares": (sizes + 1) / (sizes + 1).sum(),
        "effect_centre": effects - effects[0],
        "effect_basis": np.pad(np.linalg.cholesky(contrasts @ covariance @ contrasts.T), ((1, 0), (0, 0))),
        "baseline_centre": digamma(pooled[:-1]) - digamma(above),
        "baseline_spread": np.sqrt(polygamma(1, pooled[:-1]) + polygamma(1, above)),
    }


def _values(design: Design, dataset: Dataset) -> Values:
    counts = _counts(design, dataset)
    rough = [_rough_posterior(table) for table in counts.reshape(-1, len(design.arms), counts.shape[1])]
    return {"counts": counts} | {name: np.array([each[name] for each in rough]) for name in rough[0]}


def _placed(values: Values, effects: Tensor, baseline: Tensor) -> tuple[Tensor, Tensor]:
    """The links, and the log odds of each category against all higher ones. Takes arrays or tensors."""
    link = values["effect_centre"] + (values["effect_basis"] * effects[..., None, :]).sum(axis=-1)
    return link, values["baseline_centre"] + values["baseline_spread"] * baseline


def unstandardised(values: Values, points: Array) -> tuple[Array, Array]:
    """The links and the baseline's log odds, each (point, subgroup, ...), at rows of free coordinates."""
    subgroups, _, contrasts = values["effect_basis"].shape
    effects, baseline = np.split(points, [subgroups * contrasts], axis=1)
    return _placed(values, *(part.reshape(len(points), subgroups, -1) for part in (effects, baseline)))


def _define(design: Design, values: Values) -> Tensor:
    model = pm.modelcontext(None)
    model.add_coord("category", design.outcome.categories)
    dims = {"counts": (ARM, "category")}
    data = {name: pm.Data(name, value, dims=dims.get(name), shape=value.shape) for name, value in values.items()}
    subgroups, arms, _ = values["effect_basis"].shape
    cuts = values["counts"].shape[1] - 1
    effects = pm.Flat("standardised_effects", shape=(subgroups, arms - 1))
    link, steps = _placed(data, effects, pm.Flat("standardised_baseline", shape=(subgroups, cuts)))
    hazard = pt.softplus(steps).cumsum(axis=1)  # minus the log of the chance of a higher category
    log_below = pt.log1mexp(-hazard)
    anchor = (data["patient_shares"] * link).sum(axis=1, keepdims=True)
    cutpoints = pm.Deterministic(CUTPOINTS, log_below + hazard + anchor)
    mean_link = link.mean(axis=1, keepdims=True)
    pm.Potential("effect_prior", pm.logp(pm.Normal.dist(mean_link, EFFECT_SD), link).sum())
    log_jacobian = (-pt.softplus(-steps) - log_below).sum()
    pm.Potential("baseline_prior", _log_prior_of_cutpoints(cutpoints - mean_link, cuts) + log_jacobian)
    counts = data["counts"].reshape((subgroups, arms, cuts + 1))
    table = pm.OrderedMultinomial.dist(eta=link, cutpoints=cutpoints[:, None, :], n=counts.sum(axis=-1))
    pm.Potential("likelihood", pm.logp(table, counts).sum())
    return link.flatten()


def _log_prior_of_cutpoints(cutpoints: Tensor, cuts: int) -> Tensor:
    below = pt.sigmoid(cutpoints)
    shares = pt.concatenate([below[:, :1], below[:, 1:] - below[:, :-1], pt.sigmoid(-cutpoints[:, -1:])], axis=1)
    log_jacobian = -pt.softplus(cutpoints) - pt.softplus(-cutpoints)
    return pm.logp(pm.Dirichlet.dist(np.ones(cuts + 1)), shares).sum() + log_jacobian.sum()


PROPORTIONAL_ODDS = Structure(_values, _define)
