import subprocess
import sys

import numpy as np
import pytest

from tests.model.builders import FIVE_GRADES, HAZARDS, INCOME, ROBUST, beta, design_of
from trialdesign.engine.solver import LOST, PENDING
from trialdesign.errors import RequestError
from trialdesign.model.datasets import analysed_patients, dataset_from_outcomes
from trialdesign.model.identity import model_key
from trialdesign.model.solvers import choose_solver

COUNTS = design_of({"type": "count", "exposure": 2, "dispersion": 0.5}, [None])


def test_unknown_outcomes_are_pending():
    _, data, patients = dataset_from_outcomes(INCOME, "abaaa", [1.0, None, 4.0, np.nan, 7.0])
    assert data["arms"][["outcomes", "total", "squares"]][:2].tolist() == [(3, 12, 18), (0, 0, 0)]
    assert patients["seen"].tolist() == [0, PENDING, 1, PENDING, 2]


@pytest.mark.parametrize(
    ("design", "arguments", "message"),
    [
        (ROBUST, ("az", [0, 1]), "unknown arm 'z'"),
        (ROBUST, ("ab", [0]), "2 arms but 1 outcomes"),
        (ROBUST, ("ab", [0, 2]), "0 or 1, not 2"),
        (ROBUST, ("a", [0], [1.0]), "no exposure"),
        (INCOME, ("a", [np.inf]), "finite"),
        (COUNTS, ("a", [1.5]), "whole number"),
        (COUNTS, ("a", [-1]), "whole number"),
        (COUNTS, ("a", [1], [3.0]), "must be the protocol's, 2"),
        (HAZARDS, ("a", [1]), "time at risk"),
        (HAZARDS, ("a", [1], [-1.0]), "positive"),
        (FIVE_GRADES, ("a", ["9"]), "unknown category '9'"),
    ],
)
def test_bad_data_are_refused(design, arguments, message):
    with pytest.raises(RequestError, match=message):
        dataset_from_outcomes(design, *arguments)


def test_the_key_follows_the_model_and_not_the_rules():
    assert model_key(ROBUST) == model_key(ROBUST.model_copy(update={"efficacy": (), "name": "other"}))
    others = [design_of({"type": "binary"}, [beta(7.5, 17.5, robust=weight), None, None, None]) for weight in (0, 0.1)]
    assert len({model_key(design) for design in (ROBUST, INCOME, FIVE_GRADES, *others)}) == 5


@pytest.mark.parametrize(
    ("outcome", "change"),
    [
        ({"type": "normal", "sd": 2}, {"sd_known": True}),
        ({"type": "normal", "sd": 2}, {"sd": 3}),
        ({"type": "count"}, {"dispersion": 0.5}),
        ({"type": "count", "dispersion": 0.5}, {"exposure": 2}),
    ],
)
def test_the_key_follows_the_likelihood(outcome, change):
    assert model_key(design_of(outcome, [None])) != model_key(design_of(outcome | change, [None]))


def test_the_model_sees_no_event_or_time_at_risk_that_is_still_to_come():
    dataset = dataset_from_outcomes(HAZARDS, "aaa", [1, 1, 0], [2.0, 30.0, 1.5], entries=[0, 4, 5])
    dataset.data["now"], dataset.patients["seen"] = 10, [0, PENDING, LOST]
    assert analysed_patients(HAZARDS, dataset)[1][["value", "exposure"]].tolist() == [(1, 2), (0, 6), (0, 1.5)]


@pytest.mark.parametrize(("design", "name"), [(ROBUST, "laplace"), (FIVE_GRADES, "exact"), (ROBUST, "fast")])
def test_a_solver_that_does_not_fit_is_refused(design, name):
    with pytest.raises(RequestError, match=f"'{name}' cannot analyse"):
        choose_solver(design, name, 1)


def test_fast_solvers_do_without_pymc(pytestconfig):
    script = """
import sys
from tests.model.builders import FIVE_GRADES, ROBUST
from trialdesign.model.solvers import choose_solver
print([choose_solver(design, "auto", 1).name for design in (ROBUST, FIVE_GRADES)], "pytensor" in sys.modules)
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=pytestconfig.rootpath)
    assert (result.stdout, result.stderr) == ("['exact', 'laplace'] False\n", "")
