import dataclasses
import json
import pickle

import numpy as np
import pytest

from tests.model.builders import (
    AWKWARD,
    FIVE_GRADES,
    HAZARDS,
    INCOME,
    ROBUST,
    beta,
    dataset_of,
    design_of,
    events,
    table_of,
)
from trialdesign.engine.solver import EXCEEDS, HIGHEST, LOWEST, MEAN
from trialdesign.model.check import comparison
from trialdesign.model.check.comparison import check_solver
from trialdesign.model.check.result import SolverDisagreement
from trialdesign.model.sampling import sampler
from trialdesign.model.solvers import exact
from trialdesign.model.solvers import ordinal as laplace
from trialdesign.model.solvers.exact import exact_solver

pytestmark = pytest.mark.pymc

TRIAL = dataset_of(ROBUST, [events(12, 30), events(9, 28), [], events(6, 31)])._replace(label="look 2")
GRADES = table_of(FIVE_GRADES, [[9, 5, 0, 3, 1], [4, 4, 0, 6, 7], [0] * 5, [0, 0, 0, 0, 6]])


def test_a_right_solver_passes_in_silence(capfd):
    result = check_solver(ROBUST, pickle.loads(pickle.dumps([TRIAL])), 1)
    (only,) = result.datasets
    assert (result.solver, result.status, only.label) == ("exact", "agrees", "look 2")
    assert result.log_density_gap < 1e-9 and only.diagnostics.draws == 1_600
    found = {each.label: each.solver for each in only.comparisons if each.arm == "c"}
    assert list(found)[:4] == ["posterior mean", "P(best)", "P(better)", "P(better, difference 0.05)"]
    assert found["P(better than 0.3)"] == pytest.approx(0.3)
    assert found["P(better)"] > max(found["P(better, difference 0.05)"], found["P(better, odds ratio 0.8)"])
    assert pickle.loads(pickle.dumps(result)) == result
    json.dumps(dataclasses.asdict(result), allow_nan=False)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("design", "dataset"),
    [
        (INCOME, dataset_of(INCOME, [np.linspace(2e5, 3e5, 9), np.linspace(1e5, 4e5, 50_000), [2.6e5], []])),
        (HAZARDS, dataset_of(HAZARDS, [events(5, 40), events(0, 9), events(300, 2_000), []], 20_000)),
        (FIVE_GRADES, GRADES),
    ],
    ids=["normal", "event times", "ordinal"],
)
def test_other_outcomes_pass(design, dataset):
    result = check_solver(design, [dataset], 1)
    assert result.status == "agrees"
    json.dumps(dataclasses.asdict(result), allow_nan=False)


def test_a_pytensor_set_to_single_precision_changes_nothing(monkeypatch):
    monkeypatch.setattr(sampler, "_samplers", {})
    with sampler.pytensor.config.change_flags(floatX="float32"):
        assert check_solver(ROBUST, [TRIAL], 1).log_density_gap < 1e-9


def test_a_slightly_wrong_prior_fails_by_its_density(monkeypatch):
    wrong, right = design_of({"type": "binary"}, [beta(7.5, 17.5, robust=0.201), None, None, None]), exact.log_density
    monkeypatch.setattr(exact, "log_density", lambda design, *rest: right(wrong, *rest))
    with pytest.raises(SolverDisagreement, match="look 2: for arm a, its log-density"):
        check_solver(ROBUST, [TRIAL], 1)


def test_a_miscounted_table_fails_by_its_density(monkeypatch):
    fewer, right = GRADES._replace(patients=GRADES.patients.copy()), laplace.log_density
    fewer.patients["seen"][0] = -1
    monkeypatch.setattr(laplace, "log_density", lambda design, dataset, *rest: right(design, fewer, *rest))
    with pytest.raises(SolverDisagreement, match=r"laplace solver .* log-density"):
        check_solver(FIVE_GRADES, [GRADES], 1)


def spoiled(quantities, change):
    solver = exact_solver(ROBUST)

    def solve(memory, data, patients, query, out):
        solver.solve(memory, data, patients, query, out)
        if query["quantity"] in quantities:
            out[1] = change(out[1])

    return solver._replace(solve=solve)


@pytest.mark.parametrize(
    ("quantities", "change", "label"),
    [
        ([MEAN], lambda value: value + 0.02, "posterior mean"),
        ([EXCEEDS], lambda value: value + 0.1, r"P\(better"),
        ([HIGHEST, LOWEST], lambda value: np.nan, r"P\(best"),
    ],
)
def test_wrong_answers_from_a_right_density_fail_against_nuts(quantities, change, label, monkeypatch):
    monkeypatch.setattr(comparison, "STAGES", ((800, 6.0),))
    with pytest.raises(SolverDisagreement, match=f"for arm b, it gives {label}"):
        check_solver(ROBUST, [TRIAL], 1, spoiled(quantities, change))


def test_an_error_of_a_few_hundredths_survives_the_longer_run():
    with pytest.raises(SolverDisagreement, match="for arm b"):
        check_solver(ROBUST, [TRIAL], 1, spoiled([EXCEEDS], lambda value: value + 0.06))


def test_a_suspicious_gap_is_judged_on_a_longer_run(monkeypatch):
    monkeypatch.setattr(comparison, "STAGES", ((400, 0.1), (600, 6.0)))
    (only,) = check_solver(ROBUST, [TRIAL], 1).datasets
    assert (only.status, only.diagnostics.draws) == ("agrees", 2_400)


def test_where_nuts_is_lost_the_check_is_inconclusive():
    result = check_solver(AWKWARD, [dataset_of(AWKWARD, [events(2, 4), events(0, 20), [1], [0]])], 1)
    assert result.status == "inconclusive" and result.log_density_gap < 1e-9


def test_chains_that_disagree_convict_nobody(monkeypatch):
    def split(*arguments):
        result = fit(*arguments)
        result.free[0] += 5
        return result._replace(link=result.link + 1)

    fit = sampler.Sampler.fit
    monkeypatch.setattr(sampler.Sampler, "fit", split)
    assert check_solver(ROBUST, [TRIAL], 1).status == "inconclusive"
