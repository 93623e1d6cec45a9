"""The PyMC model against SciPy's densities of the patients' own outcomes."""

import numpy as np
import pytest
from scipy import special, stats

from tests.model.builders import INCOME, beta, dataset_of, design_of, events, ordinal, table_of
from trialdesign.model.quiet import quietly

with quietly():
    import pymc as pm
    import pytensor

    from trialdesign.model.definition import build_model, set_data

pytestmark = pytest.mark.pymc


def evaluate(design, dataset, names, spread=1.5):
    """logp and the named variables at random points, the data being set after the model is compiled."""
    model = build_model(design)
    with pytensor.config.change_flags(cxx=""):
        outputs = [model.logp(), *model.replace_rvs_by_values([model[name] for name in names])]
        function = model.compile_fn(outputs, inputs=model.value_vars, mode="FAST_COMPILE")
    set_data(model, design, dataset)
    rng = np.random.default_rng(3)
    points = [{var.name: rng.normal(0, spread, var.type.shape) for var in model.value_vars} for _ in range(8)]
    return [np.array(each) for each in zip(*map(function, points), strict=True)]


def test_binary_priors_of_every_family():
    mixture = {"mixture": [beta(3, 9, weight=0.6), {"dist": "logit_normal", "mean": 1, "sd": 0.5, "weight": 0.4}]}
    design = design_of({"type": "binary"}, [mixture, beta(2, 5, robust=0.25), None])
    logp, p = evaluate(design, dataset_of(design, [events(4, 9), [], events(0, 3)]), ["parameter"])
    slope = p * (1 - p)
    first = 0.6 * stats.beta.pdf(p[:, 0], 3, 9) * slope[:, 0] + 0.4 * stats.norm.pdf(special.logit(p[:, 0]), 1, 0.5)
    second = (0.75 * stats.beta.pdf(p[:, 1], 2, 5) + 0.25) * slope[:, 1]
    likelihood = stats.binom.logpmf([4, 0, 0], [9, 0, 3], p).sum(axis=1)
    assert np.ptp(logp - likelihood - np.log(first * second * slope[:, 2])) < 1e-9


@pytest.mark.parametrize("dispersion", [0.0, 0.7])
def test_counts(dispersion):
    priors = [{"dist": "gamma", "shape": 2, "rate": 3}, {"dist": "lognormal", "mean": 0.5, "sd": 2}, None]
    design = design_of({"type": "count", "exposure": 2.5, "dispersion": dispersion}, priors)
    counts = np.array([[0, 4, 9], [1, 0, 0], [7, 2, 3]])
    logp, rate = evaluate(design, dataset_of(design, counts), ["parameter"])
    mean = 2.5 * rate[..., None]
    each = stats.nbinom(1 / dispersion, 1 / (1 + dispersion * mean)) if dispersion else stats.poisson(mean)
    prior = stats.gamma.logpdf(rate[:, 0], 2, scale=1 / 3) + stats.lognorm.logpdf(rate[:, 1], 2, scale=np.exp(0.5))
    prior += np.log(rate[:, 2]) * -0.5 + np.log(rate).sum(axis=1)
    assert np.ptp(logp - prior - each.logpmf(counts).sum(axis=(1, 2))) < 1e-9


@pytest.mark.parametrize("sd_known", [True, False])
def test_normal(sd_known):
    priors = [{"dist": "student_t", "df": 3, "mean": 1, "scale": 2}, {"dist": "normal", "mean": -4, "sd": 3}]
    design = design_of({"type": "normal", "sd": 2, "sd_known": sd_known}, priors)
    values = np.array([[0.3, 5.0, -1.0], [2.0, 2.0, 2.0]])
    logp, mean, sd = evaluate(design, dataset_of(design, values), ["parameter", "sd"])
    expected = stats.t.logpdf(mean[:, 0], 3, 1, 2) + stats.norm.logpdf(mean[:, 1], -4, 3)
    expected += stats.norm.logpdf(values, mean[..., None], sd[..., None]).sum(axis=(1, 2))
    expected += (stats.invgamma.logpdf(sd**2, 0.5, scale=2) + np.log(sd**2)).sum(axis=1)
    assert np.ptp(logp - expected) < 1e-9
    assert (sd == 2).all() == sd_known


def test_the_far_tails_of_vague_priors_are_kept():
    design = design_of({"type": "binary"}, [beta(0.001, 0.002)])
    logp, link = evaluate(design, dataset_of(design, [[]]), ["link"])
    assert link.min() < -800 and link.max() > 40
    assert np.ptp(logp - 0.001 * special.log_expit(link[:, 0]) - 0.002 * special.log_expit(-link[:, 0])) < 1e-9


def test_proportional_odds_has_a_likelihood_for_each_subgroup():
    design = ordinal(2, 3, subgroups={"young": {"share": 0.5}, "old": {"share": 0.5}})
    counts = np.array([[5, 2, 0], [1, 3, 4], [0, 0, 0], [2, 0, 7]])
    likelihood, link, cutpoints = evaluate(design, table_of(design, counts), ["likelihood", "link", "cutpoints"])[1:]
    below = special.expit(np.repeat(cutpoints, 2, axis=1) - link[..., None])
    assert (link[:, [0, 2]] == 0).all()
    assert np.ptp(likelihood - (counts * np.log(np.diff(below, prepend=0, append=1))).sum(axis=(1, 2))) < 1e-9


def test_users_can_sample_it_at_any_origin():
    rng = np.random.default_rng(0)
    values = [rng.normal(250_000, 40_000, 60) for _ in range(4)]
    model = build_model(INCOME, dataset_of(INCOME, values))
    with quietly():
        options = {"chains": 1, "progressbar": False, "compile_kwargs": {"mode": "NUMBA"}, "nuts_sampler": "pymc"}
        trace = pm.sample(400, tune=300, model=model, random_seed=1, **options)
    draws = trace.posterior["parameter"].sel(arm="c")
    assert float(draws.mean()) == pytest.approx(values[2].mean(), abs=4 * stats.sem(values[2]) / 200**0.5)
    assert float(draws.std()) == pytest.approx(stats.sem(values[2]), rel=0.2)
