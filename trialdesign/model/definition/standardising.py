"""Coordinates in which a joint model's posterior is nearly standard normal, whatever the spread.

They come from a normal approximation of the likelihood. Only the speed of NUTS rests on them.
"""

import numpy as np
from scipy.special import expit

from trialdesign.model.definition.landmarks import Landmark
from trialdesign.model.definition.likelihood import has_data, rough_likelihood
from trialdesign.model.definition.structure import Array, Values
from trialdesign.model.latents import Latents
from trialdesign.protocol.joint import Ed50, HalfNormal, InverseGamma
from trialdesign.protocol.world import Outcome


def standardisation(outcome: Outcome, latents: Latents, rows: Values, marks: list[Landmark], loadings: Array) -> Values:
    """`marks` has a rough prior for each latent. The deviations are those whose SD is the spread.

    Their likelihood is turned to its principal axes, along which it is independent given any spread.
    The other latents follow them linearly.
    """
    deviates = np.array([not latent.prior for latent in latents.each])
    centres, spreads = np.transpose(marks)
    terms = rows["terms"] @ loadings * spreads  # in units of the prior SDs, about the prior means
    weights, targets = _working_data(outcome, rows, terms, rows["terms"] @ loadings @ centres)
    own, shared = terms[:, ~deviates], terms[:, deviates]
    basis = np.linalg.inv(np.linalg.qr(np.vstack([np.sqrt(weights)[:, None] * own, np.eye(own.shape[1])]), mode="r"))
    gain = basis @ basis.T @ (own.T * weights)
    left, residuals = shared - own @ gain @ shared, targets - own @ gain @ targets
    precisions, axes = np.linalg.eigh((shared.T * weights) @ left)
    follow = np.zeros((len(marks), deviates.sum()))
    follow[~deviates], follow[deviates] = -gain @ shared @ axes, axes
    placed, centre = np.zeros((len(marks), own.shape[1])), np.zeros(len(marks))
    placed[~deviates], centre[~deviates] = basis, gain @ targets
    values = {"centre": centres + spreads * centre, "basis": spreads[:, None] * placed}
    if deviates.any():
        size = spreads[deviates][0]
        values["axes"], values["axis_precisions"] = spreads[:, None] * follow / size, precisions.clip(0) / size**2
        values["axis_pulls"] = axes.T @ (shared.T * weights) @ residuals / size
    return values | _hyperparameter(latents, values)


def _working_data(outcome: Outcome, rows: Values, terms: Array, offsets: Array) -> tuple[Array, Array]:
    """The precision and the centre of each row's likelihood, about the posterior's mode."""
    centres, weights = np.transpose([rough_likelihood(outcome, rows, row) for row in range(len(terms))])
    for _ in range(0 if outcome.type == "normal" else 8):
        pull = terms.T @ (weights * (centres - offsets))
        link = (offsets + terms @ np.linalg.solve((terms.T * weights) @ terms + np.eye(len(pull)), pull)).clip(-30, 30)
        expected = rows["outcomes"] * expit(link) if outcome.type == "binary" else rows["exposure"] * np.exp(link)
        variance = expected * expit(-link) if outcome.type == "binary" else expected
        centres = link + ((rows["events"] - expected) / variance.clip(1e-300)).clip(-3, 30)
        weights = has_data(rows) * variance
        if outcome.dispersion:
            weights /= 1 + outcome.dispersion * expected / np.maximum(rows["outcomes"], 1)
    return weights, centres - offsets


def typical_hyperparameter(latents: Latents) -> float:
    match latents.hyperprior:
        case HalfNormal(scale=scale):
            return scale
        case InverseGamma(shape=shape, scale=scale):
            return float(np.sqrt(scale / shape))
        case Ed50(median=median):
            return median
        case fixed:
            return fixed or 1.0


def _hyperparameter(latents: Latents, values: Values) -> Values:
    """The centre and spread of its logarithm."""
    prior, typical = latents.hyperprior, np.log(typical_hyperparameter(latents))
    if isinstance(prior, Ed50):
        return {"hyper_place": np.array([typical, prior.sd / 2])}
    if not isinstance(prior, HalfNormal | InverseGamma):
        return {}
    logs = typical + np.linspace(-8, 8, 321)
    variances = np.exp(2 * logs)
    stretch = 1 + variances[:, None] * values["axis_precisions"]
    density = (values["axis_pulls"] ** 2 * variances[:, None] / stretch - np.log(stretch)).sum(axis=1) / 2
    if isinstance(prior, HalfNormal):
        density += logs - variances / (2 * prior.scale**2)
    else:
        density -= 2 * prior.shape * logs + prior.scale / variances
    weights = np.exp(density - density.max())
    centre = np.average(logs, weights=weights)
    return {"hyper_place": np.array([centre, max(np.sqrt(np.average((logs - centre) ** 2, weights=weights)), 0.03)])}
