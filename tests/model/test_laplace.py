"""The proportional-odds solver against dense quadrature of the model as documented."""

import numpy as np
import pytest
from scipy import special, stats

from tests.model.builders import FIVE_GRADES, ordinal, solve, table_of
from trialdesign.engine.solver import DRAW, DRAW_SHAPE, EXCEEDS, HIGHEST, LOG, LOST, MEAN, PENDING, VARIANCE
from trialdesign.model.solvers import nuts
from trialdesign.model.solvers import ordinal as laplace
from trialdesign.model.solvers.ordinal import laplace_solver

PAIR = ordinal(2, 3)
CONTRAST_SD = np.pi * (2 / 3) ** 0.5


def quadrature(counts):
    """A grid of the log odds ratio and its masses. A flat Dirichlet is uniform over the two cumulative chances."""
    nodes, weights = special.roots_sh_legendre(70)
    upper, lower = nodes[:, None], nodes[:, None] * nodes
    effect = np.arange(-9.975, 10, 0.05)[:, None, None]
    logp = stats.norm.logpdf(effect, 0, CONTRAST_SD) + np.log(upper * weights[:, None] * weights)
    for row, own in zip(counts, (-effect / 2, effect / 2), strict=True):
        first, second = special.expit(special.logit(lower) - own), special.expit(special.logit(upper) - own)
        logp = logp + row[0] * np.log(first) + row[1] * np.log(second - first) + row[2] * np.log1p(-second)
    return effect.ravel(), special.softmax(logp).sum(axis=(1, 2))


def test_probabilities_near_bounds_have_a_small_error_of_no_one_sign():
    rng, solver, errors = np.random.default_rng(1), laplace_solver(PAIR), []
    for _ in range(30):
        counts = [rng.multinomial(rng.integers(0, 50), rng.dirichlet([1, 1, 1])) for _ in range(2)]
        (effects, masses), dataset = quadrature(counts), table_of(PAIR, counts)
        for level in (0.01, 0.025, 0.1, 0.9, 0.975, 0.99):
            edge = np.searchsorted(masses.cumsum(), level)
            above = solve(solver, dataset, EXCEEDS, [1], control=0, scale=LOG, shift=effects[edge] + 0.025)[1]
            errors.append((above - masses[edge + 1 :].sum()) * np.sign(0.5 - level))  # positive: tails too light
        mean = effects @ masses
        variance = (effects - mean) ** 2 @ masses
        assert solve(solver, dataset, MEAN, [0, 1], scale=LOG)[:2] == pytest.approx([0, mean], abs=0.02 * variance**0.5)
        assert solve(solver, dataset, VARIANCE, [0, 1], scale=LOG)[:2] == pytest.approx([variance / 4] * 2, rel=0.04)
    assert np.sqrt(np.mean(np.square(errors))) < 0.001
    assert abs(np.mean(errors)) < 0.0003


def test_without_data_it_gives_the_prior():
    solver, dataset = laplace_solver(FIVE_GRADES), table_of(FIVE_GRADES, np.zeros((4, 5), int))
    assert solve(solver, dataset, HIGHEST, range(4), range(4))[:4] == pytest.approx([0.25] * 4, abs=0.012)
    assert solve(solver, dataset, EXCEEDS, [3], control=1, scale=LOG, shift=4)[3] == pytest.approx(
        stats.norm.sf(4 / CONTRAST_SD), abs=0.006
    )


def test_reversing_categories_or_reordering_arms_changes_nothing():
    counts, solver = (
        np.array([[30, 9, 0, 2, 1], [0] * 5, [20, 12, 0, 5, 4], [8, 0, 0, 0, 0]]),
        laplace_solver(FIVE_GRADES),
    )

    def better(table, arm, control):
        return solve(solver, table_of(FIVE_GRADES, table), EXCEEDS, [arm], control=control, scale=LOG)[arm]

    plain = better(counts, 2, 0)
    assert 0.95 < plain < 0.999
    assert [better(counts[:, ::-1], 0, 2), better(counts[[1, 3, 0, 2]], 3, 2)] == pytest.approx([plain] * 2, abs=0.004)


def test_a_large_trial_recovers_its_odds_ratios_and_categories():
    effects = np.array([0, 0.4, -3, 1.5])
    chances = np.diff(special.expit(np.array([-2, -0.3, 0, 3]) - effects[:, None]), prepend=0, append=1)
    solver, dataset = laplace_solver(FIVE_GRADES), table_of(FIVE_GRADES, np.rint(50_000 * chances).astype(int))
    assert solve(solver, dataset, MEAN, range(4), scale=LOG)[:4] == pytest.approx(effects, abs=0.002)
    odds = solve(solver, dataset, DRAW, range(4), key=5)[:4]
    shapes = np.array([solve(solver, dataset, DRAW_SHAPE, [arm], key=5)[:5] for arm in range(4)])
    assert shapes == pytest.approx(chances, abs=0.01)
    assert np.exp(special.logit(shapes[0, 0]) - special.logit(shapes[:, 0])) == pytest.approx(odds)


def test_subgroups_are_analysed_apart():
    design = ordinal(2, 3, subgroups={"young": {"share": 0.5}, "old": {"share": 0.5}})
    counts = [[9, 2, 1], [3, 3, 6], [1, 1, 20], [2, 7, 12]]
    solver, dataset, pair = laplace_solver(design), table_of(design, counts), laplace_solver(PAIR)
    apart = [solve(pair, table_of(PAIR, table), MEAN, [0, 1], scale=LOG)[:2] for table in (counts[:2], counts[2:])]
    assert solve(solver, dataset, MEAN, range(4), scale=LOG)[:5].tolist() == [*np.ravel(apart), -7]
    expected = solve(pair, table_of(PAIR, counts[2:]), EXCEEDS, [1], control=0, scale=LOG)[1]
    assert solve(solver, dataset, EXCEEDS, [3], control=2, scale=LOG)[:4].tolist() == [-7, -7, -7, expected]


def partly_seen(design):
    """Of these patients, only [[3, 2, 1], [1, 2, 3]] count."""
    dataset = table_of(design, [[5, 3, 1], [2, 3, 5]])
    dataset.data["oldest"], dataset.data["arms"]["last"][1], dataset.data["enrolled"] = 1, 18, 19
    dataset.data["arms"]["first"][1] = 10
    dataset.patients["seen"][[1, 5, 11, 14]] = PENDING, LOST, 0, PENDING
    return dataset


def test_only_the_outcomes_that_an_analysis_may_see_count():
    solver = laplace_solver(PAIR)
    datasets = partly_seen(PAIR), table_of(PAIR, [[3, 2, 1], [1, 2, 3]])
    first, second = (solve(solver, dataset, MEAN, [1], scale=LOG)[1] for dataset in datasets)
    assert first == second


@pytest.mark.pymc
def test_the_model_counts_the_same_outcomes():
    from trialdesign.model.sampling.sampler import build_model

    assert build_model(PAIR, partly_seen(PAIR))["counts"].get_value().tolist() == [[3, 2, 1], [1, 2, 3]]


@pytest.mark.pymc
def test_poor_weights_hand_the_analysis_to_nuts():
    before = nuts.refit_count()
    dataset = table_of(FIVE_GRADES, [[9, 5, 0, 3, 1], [4, 4, 0, 6, 7], [0] * 5, [0, 0, 0, 0, 6]])
    good, poor = laplace_solver(FIVE_GRADES), laplace_solver(FIVE_GRADES)
    work = poor.memory[: laplace._STATE_SIZE].view(laplace._STATE)[0]["work"]
    work["quantiles"] = np.linspace(-4.4, 4.4, len(work["quantiles"])) ** 9 / 4.4**8  # no longer a normal proposal
    work["quantiles"][::2] = 4.4
    expected = solve(good, dataset, MEAN, [1], scale=LOG)[1]
    assert nuts.refit_count() == before
    assert solve(poor, dataset, MEAN, [1], scale=LOG)[1] == pytest.approx(expected, abs=0.05)
    shapes = [[solve(each, dataset, DRAW_SHAPE, [1], key=key)[:5] for key in range(300)] for each in (good, poor)]
    assert np.mean(shapes[0], axis=0) == pytest.approx(np.mean(shapes[1], axis=0), abs=0.03)
    assert nuts.refit_count() == before + 1
