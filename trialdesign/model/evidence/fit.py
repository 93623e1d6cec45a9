"""A historical prior: fitted by PyMC, judged by ArviZ, and turned into a conjugate mixture."""

import numpy as np
from scipy import special

from trialdesign.errors import RunError
from trialdesign.model.evidence.distributions import Array, from_link
from trialdesign.model.evidence.mixture import mixture_of
from trialdesign.model.evidence.prediction import Prediction, predict
from trialdesign.model.evidence.result import LEVELS, Interval, MetaAnalysis
from trialdesign.model.evidence.sampling import Draws, sample, standard_error
from trialdesign.model.evidence.studies import Studies, studies_of
from trialdesign.model.sampling.diagnostics import Diagnostics
from trialdesign.protocol.priors import Historical
from trialdesign.protocol.world import Outcome

ATTEMPTS = ((900, 0.9), (2_400, 0.99))  # each chain's draws, and the acceptance rate aimed at
MAX_R_HAT = 1.01
MIN_ESS = 400
MAX_DIVERGENT_SHARE = 0.001
MAX_GAP = 4.5  # between NUTS and quadrature, in Monte Carlo standard errors


def fit(prior: Historical, outcome: Outcome) -> MetaAnalysis:
    """Raises RunError if the fit cannot be trusted."""
    studies = studies_of(prior, outcome)
    prediction = predict(studies)
    mixture, accuracy = mixture_of(studies, prediction)
    draws = _sound_draws(studies, prediction)

    def interval(quantiles: Array) -> Interval:
        return Interval(*from_link(studies.on_link_scale(quantiles), outcome.type).tolist())

    return MetaAnalysis(
        mixture=mixture,
        gap=accuracy.gap,
        studies=tuple(map(interval, np.quantile(draws.links, LEVELS, axis=(0, 1)).T)),
        mean=interval(np.quantile(draws.mean, LEVELS)),
        prediction=interval(prediction.quantiles(LEVELS)),
        tau=Interval(*(studies.unit * np.quantile(draws.tau, LEVELS)).tolist()),
        diagnostics=draws.diagnostics,
    )


def _sound_draws(studies: Studies, prediction: Prediction) -> Draws:
    """The seeds are fixed: a prior must not change with the simulation's."""
    for seed, (count, target_accept) in enumerate(ATTEMPTS, 1):
        draws = sample(studies, prediction.tau, count, target_accept, seed)
        if not (faults := _poor_diagnostics(draws.diagnostics) or _disagreements(draws, prediction)):
            return draws
    raise RunError(
        f"the meta-analysis cannot be trusted, even after a longer and more careful run: {'; '.join(faults)}. "
        "Look for a study that is far from the others or in other units, and at `tau_scale` and `mean_sd`."
    )


def _poor_diagnostics(found: Diagnostics) -> list[str]:
    if found.r_hat is None or found.ess_bulk is None or found.ess_tail is None:
        return ["a chain never moved"]
    least = min(found.ess_bulk, found.ess_tail)
    faults = {
        f"R-hat is {found.r_hat:.3f}, above {MAX_R_HAT}": found.r_hat > MAX_R_HAT,
        f"only {least:.0f} draws are effective, fewer than {MIN_ESS}": least < MIN_ESS,
        f"{found.divergences} of {found.draws:,} draws diverged": found.divergences > MAX_DIVERGENT_SHARE * found.draws,
    }
    return [fault for fault, holds in faults.items() if holds]


def _disagreements(draws: Draws, prediction: Prediction) -> list[str]:
    """Holds the quadrature, which restates the likelihood, to the PyMC model."""
    pairs = {"the studies' mean": (draws.mean, prediction.mean), "tau": (draws.tau, prediction.tau)}
    levels = (0.1, 0.5, 0.9)
    for level, point in zip(levels, prediction.quantiles(levels), strict=True):
        pairs[f"the prediction's {level:.0%} point"] = special.ndtr((point - draws.mean) / draws.tau), level
    gaps = {name: abs(values.mean() - exact) / standard_error(values) for name, (values, exact) in pairs.items()}
    return [
        f"NUTS and quadrature differ on {name} by {gap:.1f} standard errors"
        for name, gap in gaps.items()
        if not gap <= MAX_GAP
    ]
