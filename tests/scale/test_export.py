import dataclasses

import numpy as np
import pandas as pd
import pytest

import trialdesign
from tests.scale.runs import SMALL
from trialdesign import RequestError, RunError
from trialdesign.api.simulation import export_trials

QUANTILES_AND_STOPS = r"prob_stop_|sample_size_|duration_|type_1_error_nonbinding"
SUBGROUPS = """
[trial]
name = "Two subgroups"
max_patients = 40
[outcome]
type = "normal"
better = "lower"
sd = 2
[arms.usual]
control = true
[arms."=1+1"]
[subgroups.young]
share = 0.7
[subgroups."âgé"]
share = 0.3
[efficacy]
probability = "better"
above = 0.9
[scenarios.'@a, "b"']
truth = { usual = -1, "=1+1" = { difference = { dist = "normal", mean = -1, sd = 1 } } }
"""


@pytest.fixture(scope="module")
def results():
    return trialdesign.simulate(SMALL, trials=2050, check=False)


def read(path):
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def test_the_rows_give_every_metric(results, tmp_path):
    rows = read(export_trials(results, tmp_path / "trials.csv"))
    assert len(rows) == len(rows.drop_duplicates(["design", "scenario", "trial", "arm"])) == 2 * 2 * 2050 * 3
    by_job = dict(list(rows.groupby(["design", "scenario"])))
    means = results.metrics[~results.metrics.metric.str.match(QUANTILES_AND_STOPS)]
    assert len(means) > 100
    for design, scenario, arm, metric, estimate, _ in means.itertuples(index=False):
        own = by_job[design, scenario]
        column = {"bias": "arm_error", "rmse": "arm_squared_error"}.get(metric, f"arm_{metric}" if arm else metric)
        mean = own[column][own.arm == arm].mean() if arm else own[column].mean()
        assert mean ** (0.5 if metric == "rmse" else 1) == pytest.approx(estimate, rel=1e-8, abs=1e-10)
    for design, scenario, analysis, reason, probability, _ in results.stopping.itertuples(index=False):
        own = by_job[design, scenario]
        assert ((own.stop_analysis == analysis) & (own.stop_reason == reason)).mean() == pytest.approx(probability)
    high = by_job["fixed", "works"].query("arm == 'high'")
    assert set(high.arm_truth) == {0.7}
    assert high.arm_total.sum() / high.arm_outcomes.sum() == pytest.approx(0.7, abs=4 * (0.21 / 41_000) ** 0.5)
    assert ((high.arm_verdict == "efficacy") == high.arm_prob_efficacy).all()


def test_names_stay_text_and_numbers_stay_numbers(tmp_path):
    protocol = trialdesign.parse(SUBGROUPS)
    results = trialdesign.simulate(protocol, trials=5, designs="proposed", scenarios='@a, "b"', check=False)
    rows = read(export_trials(results, tmp_path / "trials.csv"))
    assert set(rows.scenario) == {'\'@a, "b"'}
    assert list(rows.arm[:4]) == ["usual / young", "'=1+1 / young", "usual / âgé", "'=1+1 / âgé"]
    np.testing.assert_array_equal(rows.arm_truth[::2], -1)
    assert rows.arm_truth[1::2].nunique() == 10


def test_trials_that_are_not_the_results_own_replace_nothing(results, tmp_path):
    (tmp_path / "trials.csv").write_text("earlier")
    with pytest.raises(RunError, match="do not give the results"):
        export_trials(dataclasses.replace(results, seed=2), tmp_path / "trials.csv")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("trials.csv", "earlier")]


def test_a_folder_is_refused(results, tmp_path):
    with pytest.raises(RequestError, match="folder"):
        export_trials(results, tmp_path)
