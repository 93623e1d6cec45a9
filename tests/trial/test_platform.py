"""Arms that open late, fill up, and are compared with concurrent controls."""

import math

import numpy as np
import pytest
from scipy import stats

from tests.trial.helpers import NORMAL, SURVIVAL, Metrics, job_of, patients_of, protocol
from trialdesign.study.examples import walk

EVEN = '[accrual]\nrate = 2\nprocess = "even"\n'
THREE = dict.fromkeys(["control", "a", "b"], 0)
EFFICACY = '[efficacy]\nprobability = "better"\nabove = 0.975\nthen = "stop_arm"\n'


@pytest.mark.parametrize("opens", ["{ enrolled = 40 }", "{ time = 20.5 }"])
def test_an_arm_opens_late(opens):
    arms = patients_of(protocol(100, THREE, EVEN, NORMAL, arms={"b": f"opens = {opens}"}))["arm"]
    assert np.bincount(arms[:40], minlength=3).tolist() == [20, 20, 0]
    assert np.bincount(arms[40:]).tolist() == [20, 20, 20]


def test_a_full_arm_frees_its_slot_and_the_last_ends_enrolment():
    arms = {"a": "max_patients = 15", "b": 'opens = "when_slot_frees"\nmax_patients = 10'}
    table = patients_of(protocol(200, THREE, "", NORMAL, "slots = 1", arms=arms))["arm"]
    assert np.bincount(table)[1:].tolist() == [15, 10]
    assert np.flatnonzero(table == 1).max() < np.flatnonzero(table == 2).min()
    assert table[-1] == 2


def test_accrual_waits_for_the_next_arm():
    arms = {"a": "max_patients = 5", "b": "opens = { time = 100 }"}
    entries = patients_of(protocol(30, THREE, EVEN, NORMAL, arms=arms))["entry"]
    assert not ((entries > 5) & (entries < 100)).any()
    assert entries[entries >= 100][:2] == pytest.approx([100, 100.5])


@pytest.mark.parametrize(("controls", "size", "shift"), [("concurrent", 20, 0), ("all", 40, 0.5)])
def test_only_concurrent_controls_withstand_a_step(controls, size, shift):
    scenario, arms = 'drift = { shape = "step", size = 1, at = 20.5 }', {"b": "opens = { enrolled = 40 }"}
    metrics = Metrics(protocol(100, THREE, EVEN + EFFICACY, NORMAL, f'controls = "{controls}"', scenario, arms))
    error = 2 * math.sqrt(1 / 20 + 1 / size)
    metrics.near(stats.norm.sf(1.959964 - shift / error), "prob_efficacy", "b")
    metrics.near(shift, "bias", "b")
    metrics.near(math.hypot(error, shift), "rmse", "b")


def test_closing_the_only_open_arm_does_not_end_a_platform():
    rest = '[looks]\noutcomes = [20]\n[futility]\nprobability = "better"\nbelow = 0.01\n' + EFFICACY
    truth, arms = {"control": 0, "a": -50, "b": 50}, {"b": "opens = { enrolled = 60 }"}
    metrics = Metrics(protocol(100, truth, rest, NORMAL, arms=arms), 20)
    metrics.near(40, "patients", "b")
    metrics.near(1, "power")


def test_controls_who_come_after_an_arm_is_full_are_not_its_own():
    scenario, arms = 'drift = { shape = "step", size = 5, at = 30.2 }', {"a": "max_patients = 20"}
    metrics = Metrics(protocol(160, THREE, EVEN + EFFICACY, NORMAL, "", scenario, arms), 4000)
    metrics.near(0, "bias", "a")
    metrics.near(0.025, "prob_efficacy", "a")


def test_concurrent_controls_are_at_risk_only_up_to_the_look():
    truth, arms = dict.fromkeys(THREE, "{ median = 20 }"), {"b": "opens = { enrolled = 40 }"}
    job = job_of(protocol(200, truth, f"{EVEN}[looks]\ntime = [50]\n{EFFICACY}", SURVIVAL, arms=arms))
    state = next(walk(job, 0))
    table = state["patients"][40 : state["enrolled"]]
    own, control = (table[table["arm"] == arm] for arm in (2, 0))
    shapes = [0.5 + (each["exit"] <= 50).sum() for each in (own, control)]
    exposures = [(each["exit"].clip(max=50) - each["entry"]).sum() for each in (own, control)]
    assert state["measured"][0, 2] == pytest.approx(stats.beta.cdf(exposures[0] / sum(exposures), *shapes), abs=1e-5)


def test_an_arm_is_compared_with_a_later_control_only_over_the_time_that_they_shared():
    rules = EFFICACY.replace("stop_arm", "replace_control") + "[looks]\noutcomes = [200]\n"
    truth, arms = {"control": -50, "a": 0, "b": 0}, {"b": "opens = { enrolled = 100 }"}
    job = job_of(protocol(400, truth, EVEN + rules, NORMAL, arms=arms))
    for number in range(20):
        *_, state = walk(job, number)
        if state["groups"][0]["control"] == 2:
            break
    table = state["patients"][100:400]
    own, control = (table["value"][table["arm"] == arm] for arm in (1, 2))
    z = (own.mean() - control.mean()) / (2 * math.sqrt(1 / len(own) + 1 / len(control)))
    assert state["measured"][0, 1] == pytest.approx(stats.norm.cdf(z), abs=1e-6)
