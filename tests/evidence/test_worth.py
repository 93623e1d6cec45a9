"""Moments, intervals and effective sample sizes, through the API."""

import numpy as np
import pytest
from scipy import integrate, special, stats

from tests.evidence.builders import design, studies, text
from trialdesign import RequestError, parse, priors
from trialdesign.model.evidence.worth import elir
from trialdesign.model.priors import arm_prior
from trialdesign.protocol.priors import Component, components


def summary(prior, kind="binary", outcome=""):
    return priors(parse(text(prior, kind, outcome))).arms["control"]


def test_the_published_elirs():
    assert summary('dist = "beta", a = 10, b = 2, robust = 0.2').ess == pytest.approx(7.65152, abs=1e-5)
    parts = '{ weight = 0.5, dist = "normal", mean = 0, sd = 2 }, { weight = 0.5, dist = "normal", mean = 3, sd = 4 }'
    assert summary(f"mixture = [{parts}]", "normal").ess == pytest.approx(10.82796, abs=1e-5)


@pytest.mark.parametrize(
    ("prior", "kind", "outcome", "reference", "ess"),
    [
        ('dist = "beta", a = 5, b = 15', "binary", "", stats.beta(5, 15), 20),
        ('dist = "normal", mean = -3, sd = 2', "normal", "", stats.norm(-3, 2), 25),
        ('dist = "student_t", df = 5, mean = 1, scale = 2', "normal", "", stats.t(5, 1, 2), 25 * 6 / 8),
        ('dist = "gamma", shape = 12, rate = 8', "count", "exposure = 2", stats.gamma(12, scale=1 / 8), 4),
        ('dist = "gamma", shape = 12, rate = 8', "count", "dispersion = 0.5", stats.gamma(12, scale=1 / 8), 14),
        ('dist = "gamma", shape = 12, rate = 1e6', "time_to_event", "", stats.gamma(12, scale=1e-6), 12),
        ('dist = "lognormal", mean = -2, sd = 0.25', "time_to_event", "", stats.lognorm(0.25, scale=np.exp(-2)), 16),
    ],
)
def test_single_distributions(prior, kind, outcome, reference, ess):
    found = summary(prior, kind, outcome)
    expected = (reference.mean(), reference.std(), *reference.ppf([0.025, 0.5, 0.975]), ess)
    assert (found.mean, found.sd, found.lower, found.median, found.upper, found.ess) == pytest.approx(expected)


def test_mixed_families_follow_the_definition():
    parts = (
        '{ weight = 0.6, dist = "logit_normal", mean = -1, sd = 0.4 }, { weight = 0.4, dist = "beta", a = 9, b = 4 }'
    )
    found, p = summary(f"mixture = [{parts}]"), np.linspace(1e-4, 1 - 1e-4, 20_001)
    density = 0.6 * stats.norm.pdf(special.logit(p), -1, 0.4) / (p * (1 - p)) + 0.4 * stats.beta.pdf(p, 9, 4)
    information = -np.gradient(np.gradient(np.log(density), p), p)
    assert found.ess == pytest.approx(integrate.trapezoid(density * information * p * (1 - p), p), rel=1e-4)
    assert found.mean == pytest.approx(integrate.trapezoid(density * p, p), rel=1e-6)


def test_elir_is_predictively_consistent_for_counts():
    """On average, n more patients add n to it."""
    outcome, counts, patients = design("", "count").outcome, np.arange(70), 3
    parts = [Component(0.7, "gamma", (30.0, 20.0)), Component(0.3, "gamma", (4.0, 2.0))]
    joint = np.array([w * stats.nbinom.pmf(counts, a, b / (b + patients)) for w, _, (a, b) in parts])
    after = 0.0
    for count, weights in zip(counts, joint.T, strict=True):
        updated = [(a + count, b + patients) for _, _, (a, b) in parts]
        posterior = [Component(w / weights.sum(), "gamma", each) for w, each in zip(weights, updated, strict=True)]
        after += weights.sum() * elir(posterior, outcome).ess
    assert after == pytest.approx(elir(parts, outcome).ess + patients, rel=1e-5)


@pytest.mark.parametrize(
    ("prior", "kind", "missing", "reason"),
    [
        ("", "normal", ("mean", "sd", "lower", "ess"), "improper"),
        ("", "count", ("mean", "sd", "upper", "ess"), "improper"),
        ('dist = "beta", a = 0.5, b = 1', "binary", ("ess",), "ELIR does not exist"),
        ('dist = "beta", a = 0.001, b = 0.001', "binary", ("ess",), "ELIR does not exist"),
        ('dist = "gamma", shape = 0.8, rate = 4, robust = 0.2', "count", ("ess",), "ELIR does not exist"),
        ('dist = "logit_normal", mean = 0, sd = 100', "binary", ("ess",), "so wide"),
        ('dist = "lognormal", mean = 0, sd = 100', "count", ("mean", "sd", "ess"), "no finite mean"),
        ('dist = "student_t", df = 1, mean = 0, scale = 1', "normal", ("mean", "sd"), "no finite mean"),
        ('dist = "student_t", df = 2, mean = 0, scale = 1', "normal", ("sd",), "no finite SD"),
    ],
)
def test_what_does_not_exist_is_said(prior, kind, missing, reason):
    found = summary(prior, kind)
    assert [getattr(found, name) for name in missing] == [None] * len(missing)
    assert reason in " ".join(found.remarks)


@pytest.mark.parametrize(
    ("kind", "outcome", "keys", "rows", "parameters"),
    [
        ("binary", "", ("patients", "events"), [(40, 10), (60, 22)], (1 + 8, 1 + 17)),
        ("normal", "", ("patients", "mean"), [(40, 1.0), (60, 6.0)], (4.0, 2.0)),
        ("normal", "", ("patients", "mean", "sd"), [(40, 1.0, 20), (60, 6.0, 10)], (3.7 / 0.7, 0.175**-0.5)),
        ("normal", "", ("mean", "se"), [(3.0, 1.5)], (3.0, 3.0)),
        ("count", "", ("patients", "events"), [(40, 100)], (25.5, 10)),
        ("count", "dispersion = 0.4", ("patients", "events"), [(40, 100)], (13, 5)),
        ("time_to_event", "", ("exposure", "events"), [(400, 10), (800, 22)], (8.5, 300)),
    ],
)
def test_a_power_prior_counts_a_fraction_of_the_data(kind, outcome, keys, rows, parameters):
    (part,) = arm_prior(design(f'dist = "power", fraction = 0.25, {studies(rows, keys)}', kind, outcome), "control")
    assert part.parameters == pytest.approx(parameters)


def reference_of(part):
    first, second = part.parameters
    return (
        stats.gamma(first, scale=1 / second)
        if part.family == "gamma"
        else {"beta": stats.beta, "normal": stats.norm}[part.family](first, second)
    )


@pytest.mark.parametrize(
    ("kind", "mode", "ends"),
    [
        ("binary", 0.3, (0.15, 0.5)),
        ("binary", 1e-4, (0, 5e-4)),
        ("normal", 250_000, (249_990, 250_020)),
        ("count", 2, (1, 5)),
        ("time_to_event", 1e-5, (4e-6, 3e-5)),
    ],
)
def test_a_mode_and_an_interval_are_met_exactly(kind, mode, ends):
    found = summary(f'dist = "elicited", most_likely = {mode}, between = {list(ends)}, probability = 0.9', kind)
    reference = reference_of(*found.mixture)
    assert np.diff(reference.cdf(ends)) == pytest.approx([0.9])
    assert np.argmax(reference.pdf(mode + reference.std() * np.array([-1e-4, 0, 1e-4]))) == 1
    assert f"{reference.sf(ends[1]):.1%} above" in found.remarks[-1]


@pytest.mark.parametrize(
    ("kind", "truth"),
    [("binary", stats.beta(0.7, 30)), ("normal", stats.norm(-40, 3)), ("time_to_event", stats.gamma(3, scale=1e-6))],
)
@pytest.mark.parametrize("levels", [[0.1, 0.6], [0.025, 0.25, 0.5, 0.95]])
def test_quantiles_give_their_distribution_back(kind, truth, levels):
    found = summary(f'dist = "elicited", quantiles = {truth.ppf(levels).tolist()}, probabilities = {levels}', kind)
    assert (found.mean, found.sd) == pytest.approx((truth.mean(), truth.std()), rel=1e-5)


def test_quantiles_too_skewed_for_a_gamma_give_a_lognormal():
    (part,) = summary(
        'dist = "elicited", quantiles = [0.05, 1, 20], probabilities = [0.05, 0.5, 0.95]', "count"
    ).mixture
    assert (part.family, part.parameters) == ("normal", pytest.approx((0, np.log(20) / special.ndtri(0.95)), abs=1e-6))


@pytest.mark.parametrize(
    ("statement", "reason"),
    [
        ("most_likely = 0.5, between = [0.05, 0.95], probability = 0.8", "even a flat one is 0.9 sure"),
        ("quantiles = [0.1, 0.11, 0.9], probabilities = [0.05, 0.5, 0.95]", "the closest has"),
    ],
)
def test_a_statement_that_nothing_fits_is_refused(statement, reason):
    with pytest.raises(RequestError, match=f'arm "control".*{reason}'):
        summary(f'dist = "elicited", {statement}')


def test_evidence_can_be_mixed_and_is_never_used_unfitted():
    expert = '{ weight = 0.25, dist = "elicited", quantiles = [0.25, 0.5], probabilities = [0.25, 0.5] }'
    earlier = f'{{ weight = 0.75, dist = "power", fraction = 0.5, {studies([(20, 4)])} }}'
    built = design(f"mixture = [{expert}, {earlier}], robust = 0.2")
    found = [(weight, *parameters) for weight, _, parameters in arm_prior(built, "control")]
    assert np.array(found) == pytest.approx(np.array([(0.2, 1, 1), (0.6, 3, 9), (0.2, 1, 1)]))
    with pytest.raises(TypeError, match="until it is fitted"):
        components(built.arms["control"].prior, built.outcome)


def test_an_arm_that_a_joint_model_links_has_no_figures_of_its_own():
    rest = "[model]\neffect = { mean = 0, sd = 1 }\n[designs.apart]\nmodel = false"
    protocol = parse(text('dist = "beta", a = 5, b = 15', rest=rest))
    linked, apart = priors(protocol).arms, priors(protocol, "apart").arms
    assert (linked["control"].ess, linked["drug"].mean, apart["drug"].mean) == (20, None, 0.5)
