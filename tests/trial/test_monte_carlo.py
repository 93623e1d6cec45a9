"""Which runs are independent of each other, and the tables other than the metrics."""

import itertools

import numpy as np
import pytest

import trialdesign as td
from tests.trial.helpers import NORMAL, Metrics, job_of, protocol
from trialdesign.study.running import jobs

NULL = {"control": 0, "drug": 0}
EFFICACY = '[efficacy]\nprobability = "better"\nfinal = 0.9\n'


def test_scenarios_meet_different_patients():
    loaded = protocol(10, NULL, "[scenarios.same]\ntruth = { control = 0, drug = 0 }", NORMAL)
    first, second = (Metrics(loaded, 20, scenario=name)("bias", "drug") for name in ("s", "same"))
    assert first != second


def test_the_fixed_bound_is_judged_on_other_trials_than_those_that_set_it():
    """On the same ones, the count of errors would be the allowance itself, less a few for rounding."""
    loaded = protocol(2, NULL, EFFICACY, NORMAL)

    def gap(seed):
        trials = Metrics(loaded, 1, "fixed", seed=seed).results.thresholds["fixed"].trials
        return abs(Metrics(loaded, trials, "fixed", seed=seed)("type_1_error") - 0.025) / np.sqrt(0.025 / trials)

    assert any(gap(seed) > 0.3 for seed in range(5))


def test_calibration_takes_no_credit_for_futility_that_does_not_bind():
    rest = f'[looks]\noutcomes = [4]\n{EFFICACY}[futility]\nprobability = "better"\nbelow = 0.7\nat = [1]'
    found = td.calibrate(protocol(40, NULL, rest, NORMAL), trials=20_000)
    assert 0.975 < found.protocol.designs["proposed"].efficacy[0].final < 0.98
    assert len(found.confirmation) == 2  # with futility ignored and followed: no second search was needed


def test_errors_of_stopping_and_of_shares_are_binomial():
    rest = '[allocation]\nmethod = "simple"\nratio = { drug = 3 }\n' + EFFICACY
    results = Metrics(protocol(100, {"control": 0, "drug": 0.6}, rest, NORMAL), 2000).results
    chance = results.stopping.probability
    assert results.stopping.mcse.tolist() == pytest.approx(np.sqrt(chance * (1 - chance) / 2000).tolist(), rel=1e-3)
    assert results.allocation.mcse.to_numpy() == pytest.approx(np.sqrt(0.25 * 0.75 / (4 * 2000)), rel=0.1)


def test_analyses_handed_to_nuts_are_counted_over_all_batches(monkeypatch, tmp_path):
    loaded = protocol(10, NULL, "", NORMAL)
    assert Metrics(loaded, 10).results.rescues.empty
    monkeypatch.setattr(jobs, "refit_count", itertools.count(step=3).__next__)  # three in each batch
    trials = 2 * job_of(loaded).plan.batch_size
    results = td.simulate(loaded, trials=trials, designs=["proposed"], jobs=1, check=False, fresh=True)
    saved = td.load_results(td.write_report(results, tmp_path).with_suffix(".json"))
    assert saved.rescues.to_numpy().tolist() == [["proposed", "s", 6]]
