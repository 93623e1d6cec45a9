"""The study around the trials: reproducibility, Monte Carlo errors, the fixed comparator and the verdict."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import trialdesign as td
from tests.trial.helpers import NORMAL, Metrics, job_of, patients_of, protocol
from tests.trial.test_predictive import beats
from trialdesign.study.scoring.moments import mean_and_error, moments, pool
from trialdesign.study.verdicts import interval

ADAPTIVE = """
[accrual]
rate = 3
[allocation]
rule = "thompson"
update_every = 1
burn_in = 10
[looks]
outcomes = [30]
[efficacy]
probability = "better"
above = 0.99
[futility]
probability = "success_at_max"
below = 0.1
[designs.plain]
allocation = { rule = "fixed" }
"""
TRIAL = protocol(
    60, {"control": 0.3, "drug": 0.55}, ADAPTIVE, 'type = "binary"\nbetter = "higher"\ndelay = 2\ndropout = 0.1'
)


def simulate(loaded=TRIAL, **options):
    return td.simulate(
        loaded, **{"trials": 3000, "designs": ["proposed", "plain"], "check": False, "fresh": True} | options
    )


def test_results_do_not_depend_on_workers_or_company():
    alone = simulate(jobs=1, designs=["plain"], scenarios=["s"]).metrics
    together = simulate(jobs=3).metrics
    pd.testing.assert_frame_equal(together, simulate(jobs=1).metrics, check_exact=True)
    pd.testing.assert_frame_equal(
        together.query("design == 'plain' and scenario == 's'").reset_index(drop=True), alone, check_exact=True
    )
    assert not together.equals(simulate(seed=2).metrics)


def test_a_trial_does_not_depend_on_its_batch():
    job = job_of(TRIAL)
    whole, part = (job.plan.simulator.run(job.world, start, job.truths(start, 300 - start)) for start in (0, 250))
    for field in ("patients", "verdict", "estimate", "covered"):
        np.testing.assert_array_equal(whole.arms[field][250:], part.arms[field])


def test_designs_meet_the_same_patients():
    truth, accrual = {"control": 0, "drug": 100}, "[accrual]\nrate = 3\n"
    first = patients_of(protocol(50, truth, accrual, NORMAL))
    second = patients_of(protocol(50, truth, accrual + '[allocation]\nmethod = "simple"', NORMAL))
    assert (first["arm"] != second["arm"]).any()
    assert (first["entry"] == second["entry"]).all()
    assert first["value"] - 100 * first["arm"] == pytest.approx(second["value"] - 100 * second["arm"])


def test_monte_carlo_errors_match_the_scatter_between_seeds():
    runs = pd.concat(
        simulate(trials=400, seed=seed, designs=["proposed"], scenarios=["s"]).metrics for seed in range(60)
    )
    summary = runs.groupby(["metric", "arm"]).agg(scatter=("estimate", "std"), stated=("mcse", "mean"))
    wanted = [
        "power",
        "sample_size",
        "duration",
        "duration_median",
        "regret",
        "bias",
        "rmse",
        "coverage",
        "bias_selected",
    ]
    ratios = (summary.scatter / summary.stated).loc[wanted]
    assert np.abs(np.log(ratios)).max() < 4 / math.sqrt(2 * 60)


def test_pooled_moments_equal_those_of_the_whole():
    values = np.random.default_rng(1).normal(1e6, 1, 100)
    values[::7] = np.nan
    mean, error = mean_and_error(pool(moments(values[:30]), moments(values[30:])))
    assert (mean, error) == pytest.approx((np.nanmean(values), stats.sem(values, nan_policy="omit")), rel=1e-9)


def test_memory_does_not_grow_with_trials():
    def peak(trials):
        tracemalloc.start()
        simulate(protocol(4, {"a": 0.3}), trials=trials, designs=["proposed"], jobs=1)
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1_500_000) < peak(150_000) + 3e6


def test_the_fixed_bound_allows_for_multiplicity():
    loaded = protocol(
        90, dict.fromkeys(["control", "a", "b"], 0), '[efficacy]\nprobability = "better"\nabove = 0.6', NORMAL
    )
    bound = stats.norm.ppf(simulate(loaded, trials=10, designs=["fixed"]).designs["fixed"].efficacy[0].above)
    assert 0.0236 < 1 - stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]]).cdf([bound, bound]) < 0.0264


def test_the_fixed_bound_is_the_most_lenient_that_holds_in_every_null():
    rest = '[efficacy]\nprobability = "better"\nabove = 0.9\n[scenarios.even]\ntruth = { control = 0.5, drug = 0.5 }'
    loaded = protocol(24, {"control": 0.1, "drug": 0.1}, rest)
    bound = simulate(loaded, trials=10, designs=["fixed"], scenarios=["s"]).designs["fixed"].efficacy[0].above
    chances = np.array([[beats(drug, 12, control, 12) for drug in range(13)] for control in range(13)])

    def worst(threshold):
        masses = [stats.binom(12, rate).pmf(range(13)) for rate in (0.1, 0.5)]
        return max(mass @ (chances > threshold + 1e-9) @ mass for mass in masses)

    assert worst(bound) <= 0.025 < worst(chances[chances < bound].max() - 1e-6)


@pytest.mark.parametrize(
    ("above", "trials", "status"), [(0.99, 5000, "holds"), (0.95, 5000, "exceeds"), (0.975, 500, "needs more trials")]
)
def test_verdicts(above, trials, status):
    loaded = protocol(20, {"control": 0, "drug": 1}, f'[efficacy]\nprobability = "better"\nabove = {above}', NORMAL)
    assert simulate(loaded, trials=trials, designs=["proposed"]).verdicts.status.tolist() == [status]


def test_the_verdict_ignores_futility_that_does_not_bind():
    rest = '[looks]\noutcomes = [10]\n[efficacy]\nprobability = "better"\nfinal = 0.95\n'
    rest += '[futility]\nprobability = "better"\nbelow = 0.94\n'
    for binding, status in (("false", "exceeds"), ("true", "holds")):
        loaded = protocol(200, {"control": 0, "drug": 0}, f"{rest}binding = {binding}", NORMAL)
        assert simulate(loaded, designs=["proposed"]).verdicts.status.tolist() == [status]


def test_the_interval_is_clopper_and_pearsons():
    assert interval(31, 1000) == pytest.approx(tuple(stats.binomtest(31, 1000).proportion_ci()))


@pytest.mark.parametrize(
    "options", [{"trials": 0}, {"seed": -1}, {"designs": ["propsed"]}, {"solver": "magic"}, {"jobs": 0}]
)
def test_bad_requests_are_refused(options):
    with pytest.raises(td.RequestError):
        simulate(**options)


@pytest.mark.pymc
def test_a_default_run_checks_its_solver():
    check = simulate(trials=50, check=True).checks["plain"]
    assert check.status == "agrees"
    assert len(check.datasets) == 3


@pytest.mark.pymc
def test_nuts_drives_the_same_loop_to_the_same_place():
    rest = '[allocation]\nrule = "thompson"\nmin = 0.2\n[looks]\noutcomes = [20]\n'
    rest += '[efficacy]\nprobability = "better"\nabove = 0.999'
    loaded = protocol(30, {"control": 0.3, "drug": 0.5}, rest)
    exact, nuts = (
        simulate(loaded, trials=2, designs=["proposed"], scenarios=["s"], solver=name) for name in ("exact", "nuts")
    )
    assert nuts.solvers == {"proposed": "nuts"}
    first = [
        results.examples.query("analysis == 1")[["value", "next_share"]].fillna(0).to_numpy()
        for results in (exact, nuts)
    ]
    assert first[1] == pytest.approx(first[0], abs=0.06)
    assert (first[1] != first[0]).any()


def test_a_harmful_drug_does_not_stand_in_for_the_null():
    loaded = protocol(20, {"control": 0, "drug": -1}, '[efficacy]\nprobability = "better"\nabove = 0.9', NORMAL)
    results = simulate(loaded, designs=None)
    assert results.verdicts.status[0] == "exceeds"
    assert results.designs["fixed"].efficacy[0].above == pytest.approx(0.975, abs=0.0012)


@pytest.mark.parametrize(
    ("rest", "control"),
    [
        ("[allocation]\nratio = { drug = 3 }", 25),
        ('[allocation]\nrule = "thompson"\ncontrol = 0.2\nupdate_every = 5\nmethod = "simple"', 20),
        ('[efficacy]\nprobability = "better"\nabove = 1\nfinal = 0.9', 50),
    ],
)
def test_sparse_but_sound_protocols_run(rest, control):
    Metrics(protocol(100, {"control": 0.3, "drug": 0.5}, rest), 2000).near(control, "patients", "control")


def test_ordinal_categories_are_numbered_by_default():
    loaded = protocol(20, {"control": "[0.2, 0.3, 0.5]", "drug": 2}, "", 'type = "ordinal"\nbetter = "higher"')
    assert loaded.designs["proposed"].outcome.categories == ("1", "2", "3")


def test_calibration_moves_significance_and_leaves_relevance():
    rest = '[efficacy]\nprobability = "better"\nmargin = 0.2\nabove = 0.5\n'
    rest += 'and = [{ probability = "better", above = 0.9 }]'
    loaded = protocol(20, {"control": 0, "drug": 0}, rest, NORMAL)
    rule = simulate(loaded, trials=10, designs=["fixed"]).designs["fixed"].efficacy[0]
    assert (rule.above, rule.also[0].above) == (0.5, pytest.approx(0.975, abs=0.0012))
