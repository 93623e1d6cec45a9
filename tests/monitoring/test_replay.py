"""A simulated trial, exported and analysed at each look, must be decided and allocated as the simulator did."""

import numpy as np
import pytest

from tests.monitoring.trials import analyze, protocol
from trialdesign.api.monitoring import export_trial
from trialdesign.engine.design import UNDECIDED
from trialdesign.study.examples import walk
from trialdesign.study.running.jobs import Job, Plan
from trialdesign.study.scoring.summary import REASONS

TRIALS = 4
THREE = """
arms = { control = { control = true }, low = {}, high = {} }
scenarios.s.truth = { control = 0.3, low = 0.25, high = 0.5 }
accrual = { rate = 3 }
futility = { probability = "better", below = 0.25 }
allocation = { rule = "thompson", burn_in = 20, update_every = 7, power = "n/2N" }
outcome = { type = "binary", better = "higher", delay = 4, dropout = 0.1 }
"""
SURVIVAL = """
trial = { name = "Test", max_patients = 100, max_events = 60 }
outcome = { type = "time_to_event", better = "longer", dropout = { probability = 0.1, by = 10 }, follow_up = 30 }
looks = { events = [15, 35] }
scenarios.s.truth = { control = { median = 8 }, low = { median = 8 }, high = { median = 14 } }
"""
ORDINAL = """
outcome = { type = "ordinal", better = "lower", categories = ["none", "-1", "mild", "bad"], delay = 3, dropout = 0.1 }
scenarios.s.truth = { control = [0.2, 0.3, 0.3, 0.2], low = 1.2, high = 0.4 }
allocation = { rule = "thompson" }
"""
PREDICTIVE = """
efficacy = [{ probability = "better", final = 0.95 }, { probability = "success_now", above = 0.7 }]
futility = { probability = "success_at_max", below = 0.2 }
"""
DESIGNS = {
    "binary": [],
    "ties": [
        'accrual = { rate = 1, process = "even" }\nallocation = { rule = "thompson", power = [0.5, 2] }',
        'outcome = { type = "binary", better = "lower", delay = 45, dropout = 0.2, missing = "failure" }',
    ],
    "normal": [
        'outcome = { type = "normal", better = "lower", sd = 2, delay = { dist = "exponential", mean = 5 } }',
        "scenarios.s.truth = { control = 0, low = 0.3, high = -1 }\nlooks = { time = [10, 20, 36] }",
        'allocation = { rule = "softmax", temperature = 1, update_every = 1, window = 25 }',
    ],
    "count": [
        'outcome = { type = "count", better = "lower", delay = 2, exposure = { dist = "uniform", min = 1, max = 2 } }',
        "scenarios.s.truth = { control = 2, low = 2, high = 1.4 }\nlooks = { events = [50, 51, 150] }",
    ],
    "survival": [SURVIVAL],
    "log_rank": [
        SURVIVAL,
        'trial = { name = "Test", max_patients = 100, follow_up = 6 }\nefficacy = { test = "log_rank", below = 0.01 }',
        "looks = { enrolled = [50, 100] }",
    ],
    "ordinal": [ORDINAL],
    "pauses": ['accrual = { rate = 3, pause = "until_outcomes" }\nlooks = { enrolled = [30, 60] }'],
    "predictive_sum": [PREDICTIVE],
    "predictive_survival": [SURVIVAL, PREDICTIVE.replace(" }]", ", draws = 100 }]").replace("2 }", "2, draws = 100 }")],
    "platform": [
        'trial = { name = "Test", max_patients = 150, slots = 1 }\nlooks = { outcomes = [25, 50, 75, 100] }',
        'efficacy = { probability = "better", above = 0.97, then = "stop_arm" }',
        'arms = { control = { control = true }, low = { max_patients = 25 }, high = { opens = "when_slot_frees" } }',
    ],
    "late_arm": ["arms = { control = { control = true }, low = {}, high = { opens = { time = 16 } } }"],
    "replace_control": ['efficacy = { probability = "better", above = 0.9, then = "replace_control" }'],
    "no_control": [
        'arms = { control = {}, low = {}, high = {} }\nefficacy = { probability = "best", above = 0.98 }',
        'futility = { probability = "best", below = 0.15 }',
    ],
    "borrowing": ['model = { borrow = "arms" }'],
    "adjusted": [
        SURVIVAL,
        'covariates = { age = { dist = "normal", mean = 60, sd = 8 }, male = { dist = "binary", probability = 0.4 } }',
        'model = { covariates = ["male", "age"], periods = { time = [10] } }\nallocation = { rule = "thompson" }',
    ],
    "subgroups": [
        "subgroups = { mild = { share = 0.6 }, severe = { share = 0.4 } }",
        'allocation = { rule = "thompson", burn_in = 20 }',
    ],
}


def simulated(design, number):
    """What the simulator has settled after each analysis."""
    job = Job(Plan(design.designs["proposed"], 1), "s", design.scenarios["s"], 1)
    for state in walk(job, number):
        cells, width = np.arange(len(job.design.cells)), len(job.design.arms)
        groups = state["groups"][cells // width]
        rivals = groups["recruiting"] & ~np.where(groups["control"] < 0, 0, 2 ** groups["control"].clip(0))
        enrols = (groups["recruiting"] >> cells & 1 == 1) & (rivals != 0) & (state["next_arrival"] < np.inf)
        yield {
            "look": int(state["analysis"]) + 1,
            "time": float(state["now"]),
            "enrolled": int(state["enrolled"]),
            "verdicts": state["results"]["verdict"][cells].tolist(),
            "shares": state["arms"]["share"][cells] * enrols,
            # The next patient's arrival may still bring an update, or open an arm.
            "settled": state["next_update"] != state["enrolled"] and not groups["waiting"].any(),
            "reason": REASONS[state["result"]["reason"]] if state["over"] else None,
        }


def assert_same(analysis, expected):
    assert analysis.look == expected["look"]
    assert analysis.arms.patients.sum() == expected["enrolled"]
    verdicts = [status if status in REASONS.values() else "undecided" for status in analysis.arms.status]
    assert verdicts == [REASONS[verdict] for verdict in expected["verdicts"]]
    if expected["settled"]:
        np.testing.assert_allclose(analysis.arms.next_share, expected["shares"], atol=1e-7)
    if expected["reason"] is None:
        assert analysis.decision in ("continue", "expected_success", "one_arm_left")
    elif expected["reason"] not in ("expected_success", "one_arm_left"):
        assert analysis.decision == expected["reason"]
    assert [each for each in analysis.cautions if "order of entry" not in each] == []


@pytest.mark.parametrize("name", DESIGNS)
def test_every_look_of_an_exported_trial(name, tmp_path, monkeypatch):
    monkeypatch.setattr("trialdesign.study.monitoring.decision.SUCCESS_DRAWS", 16)  # it is shown, but decides nothing
    design, decided = protocol(THREE, *DESIGNS[name]), set()
    for number in range(TRIALS):
        steps = list(simulated(design, number))
        for step in steps:
            path = tmp_path / f"{number}-{step['look']}.csv"
            export_trial(design, path, scenario="s", trial=number + 1, look=step["look"])
            tied = sum(other["time"] == step["time"] for other in steps) > 1  # only --look can tell these apart
            analysis = analyze(design, path, look=step["look"] if tied else None)
            assert_same(analysis, step)
            decided |= set(step["verdicts"]) - {UNDECIDED}
        for step in steps[:-1]:  # and from the last file alone
            assert_same(analyze(design, path, as_of=f"look {step['look']}", look=step["look"]), step)
    assert decided
