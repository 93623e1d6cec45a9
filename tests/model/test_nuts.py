"""The NUTS solver against closed forms."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from scipy import stats

from tests.model.builders import AWKWARD, HAZARDS, INCOME, ROBUST, dataset_of, events, solve
from trialdesign.engine.solver import (
    DRAW,
    DRAW_SD,
    EXCEEDS,
    FUTURE,
    HIGHEST,
    LOG,
    LOGIT,
    LOWEST,
    MEAN,
    QUERY,
    SOLVE,
    VARIANCE,
    WITHIN,
)
from trialdesign.errors import RunError
from trialdesign.model.sampling import sampler
from trialdesign.model.solvers.nuts import nuts_solver, refit_seconds

pytestmark = pytest.mark.pymc

DRAWS = 3_000
LIMIT = 4 / (DRAWS / 3) ** 0.5  # four standard errors, in SDs of one draw
TRIAL = dataset_of(ROBUST, [events(9, 30), events(3, 10), events(7, 10), events(11, 20)])


def near(chance):
    return pytest.approx(chance, abs=LIMIT * (chance * (1 - chance)) ** 0.5)


def test_every_quantity_of_the_contract():
    solver = nuts_solver(ROBUST, 1, DRAWS)
    p = np.random.default_rng(0).beta([4, 8, 12], [8, 4, 10], (400_000, 3)).T
    odds = p / (1 - p)
    assert solve(solver, TRIAL, EXCEEDS, [2], control=1)[2] == near(56255 / 58786)
    assert solve(solver, TRIAL, EXCEEDS, [2], control=1, shift=0.2)[2] == near((p[1] - p[0] > 0.2).mean())
    assert solve(solver, TRIAL, EXCEEDS, [2], control=1, scale=LOG, shift=1)[2] == near((p[1] / p[0] > np.e).mean())
    assert solve(solver, TRIAL, EXCEEDS, [2], scale=LOGIT, shift=1)[2] == near((odds[1] > np.e).mean())
    assert solve(solver, TRIAL, HIGHEST, [3], [1, 2, 3])[3] == near((p.argmax(axis=0) == 2).mean())
    assert solve(solver, TRIAL, LOWEST, [3], [1, 2, 3])[3] == near((p.argmin(axis=0) == 2).mean())
    assert solve(solver, TRIAL, WITHIN, [1], [1, 2, 3], shift=0.3)[1] == near((np.ptp(p, axis=0) < 0.3).mean())
    assert solve(solver, TRIAL, MEAN, [1])[:3] == pytest.approx([-7, 1 / 3, -7], abs=LIMIT * p[0].std())
    assert solve(solver, TRIAL, VARIANCE, [1], scale=LOGIT)[1] == pytest.approx(np.log(odds[0]).var(), rel=2 * LIMIT)
    drawn = [solve(solver, TRIAL, DRAW, [2], key=key)[2] for key in range(300)]
    assert stats.kstest(drawn, stats.beta(8, 4).cdf).pvalue > 1e-3
    assert solve(solver, TRIAL, FUTURE, [1], shift=5)[1] == 0


def test_comparisons_with_oneself_are_exact():
    solver = nuts_solver(ROBUST, 1)
    assert [solve(solver, TRIAL, EXCEEDS, [1], control=1, shift=shift)[1] for shift in (-0.1, 0, 0.1)] == [1, 0, 0]
    assert [solve(solver, TRIAL, quantity, [2], [2], shift=0.1)[2] for quantity in (HIGHEST, LOWEST, WITHIN)] == [1] * 3


def test_answers_depend_on_the_seed_and_the_content_alone():
    other = dataset_of(ROBUST, [events(1, 3)] * 4)
    renumbered = TRIAL._replace(data=TRIAL.data.copy())
    renumbered.data["version"] = renumbered.data["series"] = 99

    def means(seed, *datasets):
        solver = nuts_solver(ROBUST, seed, 100)
        return [solve(solver, dataset, MEAN, range(4))[:4].tolist() for dataset in datasets][-1]

    with ThreadPoolExecutor(3) as pool:
        jobs = [pool.submit(means, *job) for job in [(1, TRIAL), (1, other, renumbered), (2, TRIAL)]]
    assert jobs[0].result() == jobs[1].result() != jobs[2].result()


def test_compiled_code_refits_once_a_version_and_sees_a_failure(monkeypatch):
    @numba.njit((numba.types.FunctionType(SOLVE), *SOLVE.args), nogil=True, _nrt=False)
    def twice(function, memory, data, patients, query, out):
        for _ in range(2):
            function(memory, data, patients, query, out)

    fits, fit = [], sampler.Sampler.fit
    monkeypatch.setattr(sampler.Sampler, "fit", lambda *arguments: fits.append(1) or fit(*arguments))
    solver, query, out = (
        nuts_solver(ROBUST, 1, 100),
        np.array([(MEAN, 2, 0, 0, 0, 0, 0, 0, 0, 0)], QUERY)[0],
        np.zeros(4),
    )
    twice(solver.solve, solver.memory.copy(), TRIAL.data, TRIAL.patients, query, out)
    assert (len(fits), out[1]) == (1, pytest.approx(1 / 3, abs=0.1))
    monkeypatch.setattr(sampler.Sampler, "fit", lambda *arguments: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        twice(solver.solve, solver.memory.copy(), TRIAL.data, TRIAL.patients, query, out)


def test_a_chain_that_hardly_moves_is_tried_again_and_then_an_error(monkeypatch):
    crawling = sampler.Fit(None, np.tile(np.linspace(0, 1, 400), (4, 1)), np.empty((0, 400)), 0)
    efforts = []
    monkeypatch.setattr(sampler.Sampler, "fit", lambda *arguments: efforts.append(arguments[-1]) or crawling)
    with pytest.raises(RunError, match="NUTS cannot sample"):
        solve(nuts_solver(ROBUST, 1, 400), TRIAL, MEAN, [1])
    assert efforts == [0, 1, 2]


def test_separated_modes_get_their_weights():
    dataset = dataset_of(AWKWARD, [events(2, 3), [], [], []])
    low, high = 0.7 * stats.betabinom.pmf(2, 3, 100, 900), 0.3 * stats.betabinom.pmf(2, 3, 900, 100)
    found = solve(nuts_solver(AWKWARD, 1), dataset, EXCEEDS, range(4), shift=0.3)
    assert found[:4] == pytest.approx([high / (low + high), 0.5, 0.7, 0.7], abs=0.09)


def test_means_far_from_zero_and_arms_without_data():
    values = np.random.default_rng(1).normal(250_000, 60_000, 5)
    dataset, solver = dataset_of(INCOME, [[], values, [], []]), nuts_solver(INCOME, 1, DRAWS)
    squares = 40_000**2 + 5 * values.var()
    posterior = stats.t(5, values.mean(), (squares / 25) ** 0.5)
    assert solve(solver, dataset, EXCEEDS, [1], shift=posterior.ppf(0.9))[1] == near(0.1)
    sds = [solve(solver, dataset, DRAW_SD, [1], key=key)[1] for key in range(300)]
    assert stats.kstest(np.square(sds), stats.invgamma(2.5, scale=squares / 2).cdf).pvalue > 1e-3
    assert solve(solver, dataset, HIGHEST, [1, 2], [1, 2, 3])[1:3].tolist() == [near(1 / 4), near(3 / 8)]
    assert np.isnan([solve(solver, dataset, quantity, [2])[2] for quantity in (MEAN, DRAW)]).all()
    assert solve(solver, dataset, VARIANCE, [2])[2] == np.inf


def test_tiny_hazards():
    dataset, solver = dataset_of(HAZARDS, [[0] * 9, events(6, 30), [], []], 20_000), nuts_solver(HAZARDS, 1, 2_000)
    assert solve(solver, dataset, MEAN, [1])[1] == pytest.approx(6.5 / 600_000, rel=LIMIT / 6.5**0.5)
    assert solve(solver, dataset, EXCEEDS, [0], scale=LOG, shift=-1_000)[0] == near(1 - np.exp(-0.988) * 1.0006)
    assert solve(solver, dataset, EXCEEDS, [2], control=3, shift=1e-6)[2] == near(3 / 8)


def test_the_cost_of_a_refit_is_one_fit(monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    monkeypatch.setattr(sampler.Sampler, "fit", lambda *arguments: clock.__setitem__(0, clock[0] + 0.25))
    clock = [10.0]
    assert refit_seconds(ROBUST, 1) == 0.25
