import numpy as np
import pytest
from scipy import stats

import trialdesign as td
from tests.planning.helpers import EFFICACY, NORMAL, figure, two_arms
from trialdesign.report.planning.pages import account_of
from trialdesign.study.planning import comparison
from trialdesign.study.planning.variants import field_of, written_designs

LOOKS = "[looks]\noutcomes = [20, 40]\n"
THOMPSON = '[allocation]\nrule = "thompson"\n'
EQUAL = '[designs.equal]\nallocation = false\n[designs.equal.efficacy]\nprobability = "better"\n'
PRIOR = 'prior = { dist = "normal", mean = 0, sd = 0.3 }'


@pytest.fixture(scope="module")
def everything():
    return td.compare(two_arms(EFFICACY + LOOKS + THOMPSON, 60, NORMAL, (0, 0.7), control=PRIOR), trials=3_000)


@pytest.mark.parametrize(
    ("rest", "control", "added"),
    [
        (EFFICACY + LOOKS + THOMPSON, PRIOR, ("fixed", "stopping_only", "no_borrowing")),
        (EFFICACY + LOOKS, "", ("fixed",)),
        (EFFICACY.replace("above", "final") + LOOKS + THOMPSON, "", ("fixed",)),
        (EFFICACY, PRIOR, ("no_borrowing",)),
        (EFFICACY + LOOKS + THOMPSON + "[designs.equal]\nallocation = false", "", ("fixed",)),
        (EFFICACY + LOOKS + THOMPSON + EQUAL + "above = 0.99", "", ("fixed",)),
        (EFFICACY + LOOKS + THOMPSON + EQUAL + "above = 0.999\nfinal = 0.97", "", ("fixed", "stopping_only")),
        (EFFICACY + "[model]\neffect = { mean = 0.3, sd = 0.2 }", "", ("no_borrowing",)),
        (EFFICACY + LOOKS + "[designs.fixed]\nlooks = false\ntrial.max_patients = 80", "", ("fixed_added",)),
    ],
)
def test_only_variants_that_differ_are_added(rest, control, added):
    assert field_of(written_designs(two_arms(rest, 60, NORMAL, control=control))).added == added


def test_the_gains_sum_and_pairing_sharpens_them(everything):
    place = {"scenario": "works", "metric": "power"}
    gains = {
        gain: figure(everything.differences, gain=gain, **place) for gain in ("adapting", "stopping", "allocation")
    }
    assert gains["adapting"].estimate == pytest.approx(gains["stopping"].estimate + gains["allocation"].estimate)
    own, fixed = (figure(everything.metrics, design=name, **place) for name in ("proposed", "fixed"))
    assert gains["adapting"].estimate == pytest.approx(own.estimate - fixed.estimate)
    assert 0 < gains["stopping"].mcse < 0.6 * np.hypot(own.mcse, fixed.mcse)


def test_every_design_has_the_same_error(everything):
    errors = everything.metrics[everything.metrics.metric == "type_1_error"]
    assert len(errors) == 4
    assert (abs(errors.estimate - 0.0235) < 4 * errors.mcse).all()


@pytest.fixture(scope="module")
def delayed():
    """Every patient is enrolled before the first look, so looking can only cost."""
    rest = EFFICACY + "[looks]\noutcomes = [10, 20, 30, 40, 50]\n[accrual]\nrate = 100"
    return td.compare(two_arms(rest, 60, NORMAL + "\ndelay = 500", (0, 0.7)), trials=5_000)


def test_a_design_that_loses_is_said_to(delayed):
    answer = account_of(delayed).answer
    assert (answer.tone, answer.headline) == ("bad", "Against fixed, proposed is worse on power")


def test_the_fixed_size_for_the_same_power_is_the_textbook_one(delayed):
    (row,) = delayed.fixed_sizes.itertuples()
    critical = stats.norm.isf(delayed.searches["fixed"].level)
    assert abs(row.patients - 4 * ((critical + stats.norm.ppf(row.power)) / 0.7) ** 2) < 3 * row.mcse < 6


def test_blocks_of_trials_pool_and_identical_files_do_not_differ(monkeypatch):
    monkeypatch.setattr(comparison, "BLOCK", 300)
    result = td.compare([two_arms(EFFICACY, 10, NORMAL)] * 2, trials=1_000)
    assert list(result.designs) == ["1:proposed", "2:proposed"]
    assert not result.differences[["estimate", "mcse"]].to_numpy().any()
    power = figure(result.metrics, design="1:proposed", metric="power")
    assert power.mcse == pytest.approx(np.sqrt(power.estimate * (1 - power.estimate) / 999))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (two_arms(truth=(0.3, 0.5)), 'the scenario "works" differs'),
        (two_arms(outcome='type = "binary"\nbetter = "lower"'), "outcome.better differs"),
        (td.parse(two_arms().text.replace("treatment", "drug")), "the arms differ"),
    ],
)
def test_files_about_other_patients_are_refused(other, words):
    with pytest.raises(td.RequestError, match=words):
        td.compare([two_arms(), other])
