"""The meta-analysis's PyMC model, and its fit by NUTS.

The free variables are the mean and the studies' links, each standardised by its rough posterior given those above it.
That is the centred form for a large study and the non-centred form for a small one, so there is no funnel with either.
The priors are stated on the parameters themselves, so the choice changes no posterior.
"""

from typing import Any, NamedTuple

import numpy as np

from trialdesign.model.quiet import quietly

with quietly():
    import pymc as pm
    import pytensor.tensor as pt

from trialdesign.model.evidence.distributions import Array
from trialdesign.model.evidence.studies import Curves, Studies
from trialdesign.model.sampling.chains import Chains, Effort, own_settings
from trialdesign.model.sampling.diagnostics import Diagnostics, diagnose, effective_draws

CHAINS = 4


class Draws(NamedTuple):
    """By chain and draw, on the standardised link scale."""

    mean: Array
    tau: Array
    links: Array  # and by study
    diagnostics: Diagnostics


def build_model(studies: Studies, curves: Curves) -> pm.Model:
    """Every number is held as data, so that PyTensor's compiled code serves other studies too."""
    with pm.Model(model=None, check_bounds=False) as model:
        prior_mean, prior_sd, tau_scale = (
            pm.Data(f"prior_{key}", value) for key, value in studies.prior._asdict().items()
        )
        held = Curves(pm.Data("pull", curves.pull), pm.Data("precision", curves.precision))
        tau = pm.HalfNormal("tau", tau_scale)
        centre, spread = held.mean(tau, prior_mean, prior_sd)
        mean = centre + spread * pm.Flat("standardised_mean")
        centres, spreads = held.effects(mean, tau)
        effects = centres + spreads * pm.Flat("standardised_effects", shape=len(studies.values))
        pm.Potential("mean", pm.logp(pm.Normal.dist(prior_mean, prior_sd), mean) + pt.log(spread))
        pm.Potential("effects", (pm.logp(pm.Normal.dist(), effects) + pt.log(spreads)).sum())
        pm.Potential(
            "likelihood", pm.logp(_outcomes(studies, mean + tau * effects), pm.Data("seen", studies.values)).sum()
        )
    return model


def _outcomes(studies: Studies, links: Any) -> Any:
    sizes = pm.Data("sizes", studies.sizes)
    if studies.kind == "binary":
        return pm.Binomial.dist(sizes, logit_p=pm.Data("origin", studies.origin) + links)
    if studies.kind == "normal":
        return pm.Normal.dist(links, sizes**-0.5)
    if studies.dispersions.any():
        return pm.NegativeBinomial.dist(mu=sizes * pt.exp(links), alpha=pm.Data("alpha", 1 / studies.dispersions))
    return pm.Poisson.dist(sizes * pt.exp(links))


def sample(studies: Studies, typical_tau: float, draws: int, target_accept: float, seed: int) -> Draws:
    curves = studies.curves(typical_tau)
    with own_settings(), np.errstate(all="ignore"):
        chains = Chains(build_model(studies, curves))
        chains.start[0] = np.log(typical_tau)
        free, divergences = chains.run(CHAINS, draws, np.random.default_rng(seed), Effort(draws // 2, 8, target_accept))
        tau, free_mean, free_effects = np.exp(free[..., 0]), free[..., 1], free[..., 2:]
        centre, spread = curves.mean(tau[..., None], *studies.prior[:2])
        mean = centre + spread * free_mean
        centres, spreads = curves.effects(mean[..., None], tau[..., None])
        links = mean[..., None] + tau[..., None] * (centres + spreads * free_effects)
        return Draws(mean, tau, links, diagnose(np.dstack([mean, tau, links]), divergences))


def standard_error(values: Array) -> float:
    """Of the mean of values by chain and draw."""
    return float(values.std() / np.sqrt(effective_draws(values, "mean") or 1.0))
