"""Joint models held to their PyMC definitions, and the user's own model."""

import numpy as np
import pytest
from scipy.stats import beta as beta_distribution

import trialdesign as td
from benchmarks.solver_accuracy import CASES
from tests.model.builders import dataset_of, design_of, events, solve
from trialdesign.api.simulation import export_trials, load_results
from trialdesign.engine.solver import DRAW_SHAPE, EXCEEDS
from trialdesign.errors import RequestError
from trialdesign.model import own
from trialdesign.model.check.comparison import check_solver
from trialdesign.model.check.result import SolverDisagreement
from trialdesign.model.datasets import dataset_from_outcomes
from trialdesign.model.solvers import choose_solver, regression

pytestmark = pytest.mark.pymc

EVERYTHING = design_of(
    {"type": "time_to_event", "better": "longer"},
    [{"dist": "gamma", "shape": 10, "rate": 20, "robust": 0.3}, None, None],
    covariates={"x": {"dist": "normal", "mean": 1, "sd": 2}},
    model={
        "borrow": "arms",
        "covariates": ["x"],
        "periods": {"enrolled": [40]},
        "baseline_hazard": {"changes_at": [1]},
    },
)


def survival_data():
    rng = np.random.default_rng(1)
    arms, x = ["abc"[index % 3] for index in range(90)], rng.normal(1, 2, 90)
    times = rng.exponential(np.exp(0.2 * x))
    return dataset_from_outcomes(EVERYTHING, arms, 1.0 * (times < 2), times.clip(0, 2), covariates={"x": x})


@pytest.mark.parametrize("name", ["arms_normal", "emax"])
def test_the_check_agrees(name):
    case = CASES[name]
    assert check_solver(case.design, [case.simulate(np.random.default_rng(3), case.design)[0]], 1).status == "agrees"


def test_a_model_with_every_part_agrees_and_a_wrong_prior_does_not(monkeypatch):
    assert check_solver(EVERYTHING, [survival_data()], 1).status == "agrees"
    right = regression.prior_term
    monkeypatch.setattr(regression, "prior_term", lambda part: right(part._replace(weight=part.weight**1.1)))
    with pytest.raises(SolverDisagreement, match="log-density"):
        check_solver(EVERYTHING, [survival_data()], 1)


def test_poor_weights_go_to_nuts():
    data, fast, failing = survival_data(), *(choose_solver(EVERYTHING, "auto", 0) for _ in range(2))
    state = failing.memory[: regression.STATE.itemsize].view(regression.STATE)[0]
    state["strata"]["step"] = 1e-4  # no ladder of such rungs reaches the top
    found, expected = (solve(solver, data, EXCEEDS, [1], control=0)[1] for solver in (failing, fast))
    assert state["rescued"]
    assert found == pytest.approx(expected, abs=0.05)
    hazards = [
        np.mean([solve(each, data, DRAW_SHAPE, [1], key=key)[:2] for key in range(300)], 0) for each in (failing, fast)
    ]
    assert hazards[0] == pytest.approx(hazards[1], rel=0.12)


PROTOCOL = """
trial = { name = "Own", max_patients = 40 }
outcome = { type = "binary", better = "higher" }
arms = { a = { control = true }, b = {} }
efficacy = { probability = "better", above = 0.9 }
scenarios.s.truth = { a = 0.1, b = 0.9 }
"""
CODE = """
import pymc as pm

def model(data):
    link = pm.math.logit(pm.Beta("rate", [3, 1], [9, 4], dims="arm"))
    pm.Bernoulli("response", logit_p=link[data.arm], observed=data.value)
    return link
"""


def test_the_users_model_drives_the_trial_and_is_never_saved(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(CODE)
    protocol = own.with_own_model(td.parse(PROTOCOL), tmp_path / "mine.py")
    design = protocol.designs["proposed"]
    found = solve(choose_solver(design, "auto", 1), dataset_of(design, [events(2, 5), []]), EXCEEDS, [0, 1], shift=0.3)
    assert found[:2] == pytest.approx(beta_distribution.sf(0.3, [5, 1], [12, 4]), abs=0.08)
    results = td.simulate(protocol, trials=2, scenarios=["s"], check=False)
    assert results.solvers == {"proposed": "nuts", "fixed": "exact"}
    assert results.table().power["s", "proposed"] == 1
    saved = td.write_report(results, tmp_path).with_suffix(".json")
    assert "Bernoulli" not in saved.read_text()
    assert all(words in saved.with_suffix(".html").read_text() for words in ("mine.py", "not your own"))
    monkeypatch.setattr(own, "_definitions", {})
    with pytest.raises(RequestError, match="do not hold"):
        export_trials(load_results(saved), tmp_path / "trials.csv")


@pytest.mark.parametrize(
    ("code", "extra", "words"),
    [
        ("x = 1", "", "must define a function"),
        ("1 / 0", "", "ZeroDivisionError"),
        (CODE.replace("return link", "return link[0]"), "", "a link for each of 2 arms"),
        (CODE.replace("    pm.Bernoulli", "    # "), "", "no likelihood"),
        (CODE.replace("    return", "    pm.Poisson('k', 1)\n    return"), "", "discrete"),
        (CODE.replace("    return", "    pm.Normal('u', shape=data.value.shape)\n    return"), "", "for each patient"),
        (CODE, "model.effect.sd = 1", "would replace"),
        (CODE, "designs.x.arms.a.prior = { dist = 'beta', a = 1, b = 2 }", "would be ignored"),
    ],
)
def test_an_unusable_model_is_refused_in_words(code, extra, words, tmp_path):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(RequestError, match=words):
        td.simulate(td.parse(PROTOCOL + extra), model=tmp_path / "mine.py", trials=1, designs=["proposed"], check=False)
