"""The meta-analysis's PyMC model, and its fit by NUTS.

The free variables are the mean and the studies' links, each standardised by its rough posterior given those above it.
That is the centred form for a large study and the non-centred form for a small one, so there is no funnel with either.
The priors are stated on the parameters themselves, so the choice changes no posterior.
"""

from typing import Any, NamedTuple

import numpy as np

from trialdesign.model.quiet import quietly

with quietly():
    import arviz as az
    import pymc as pm
    import pytensor
    import pytensor.tensor as pt

    from trialdesign.model.sampling.diagnostics import diagnose

from trialdesign.model.evidence.distributions import Array
from trialdesign.model.evidence.studies import Curves, Studies
from trialdesign.model.sampling.diagnostics import Diagnostics

CHAINS = 4
_FREE = ("tau", "standardised_mean", "standardised_effects")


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
    # numba comes with the engine, so no C compiler is needed or tried.
    with quietly(), np.errstate(all="ignore"), pytensor.config.change_flags(cxx=""):
        model = build_model(studies, curves)
        trace = pm.sample(
            draws,
            tune=draws // 3,
            chains=CHAINS,
            cores=1,
            model=model,
            step=pm.NUTS(model=model, target_accept=target_accept, max_treedepth=8, compile_kwargs={"mode": "NUMBA"}),
            initvals=[{"tau": typical_tau * factor} for factor in np.geomspace(0.5, 2, CHAINS)],
            random_seed=seed,
            nuts_sampler="pymc",
            progressbar=False,
            compute_convergence_checks=False,
        )
        tau, free_mean, free_effects = (trace.posterior[name].to_numpy() for name in _FREE)
        centre, spread = curves.mean(tau[..., None], *studies.prior[:2])
        mean = centre + spread * free_mean
        centres, spreads = curves.effects(mean[..., None], tau[..., None])
        links = mean[..., None] + tau[..., None] * (centres + spreads * free_effects)
        divergences = int(trace.sample_stats["diverging"].sum())
        return Draws(mean, tau, links, diagnose(np.dstack([mean, tau, links]), divergences))


def standard_error(values: Array) -> float:
    """Of the mean of values by chain and draw."""
    with quietly():
        return float(values.std() / np.sqrt(min(az.ess(values, method="mean"), values.size)))
