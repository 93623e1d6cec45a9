"""Error spending follows the information that the analyses really had."""

import numpy as np
import pytest
from scipy import stats

from tests.monitoring.trials import analyze, protocol, rows
from trialdesign import boundaries

SPENDING = protocol('efficacy = { test = "z", spending = "pocock" }')  # looks at 30 and 60 outcomes of 100


def spent(share):
    return 0.025 * np.log1p((np.e - 1) * share)


def crossed(levels, outcomes):
    """The chance under the null that any of these bounds is."""
    correlation = np.sqrt(np.minimum.outer(outcomes, outcomes) / np.maximum.outer(outcomes, outcomes))
    return 1 - stats.multivariate_normal(cov=correlation, seed=1, abseps=1e-7).cdf(stats.norm.isf(levels))


@pytest.fixture
def bound(file):
    def at(outcomes, design=SPENDING, **conduct):
        lines = [f"{('control', 'drug')[day % 2]},{day // 2 % 2},{day}" for day in range(1, outcomes + 1)]
        return analyze(design, file("\n".join(["arm,outcome,entry", *lines])), **conduct).rules.bound[0]

    return at


def test_late_looks_and_a_final_analysis_that_overruns_spend_what_the_function_allows(bound):
    levels = [bound(45, look=1), bound(55, look=2, held={1: 45}), bound(130, held={1: 45, 2: 55})]
    assert levels[0] == pytest.approx(spent(0.45))
    assert crossed(levels[:2], [45, 55]) == pytest.approx(spent(0.55), abs=2e-5)
    assert crossed(levels, [45, 55, 130]) == pytest.approx(0.025, abs=2e-5)


def test_a_look_that_was_never_held_and_an_early_end_leave_their_error_to_the_next(bound):
    levels = [bound(60, held={1: "never"}), bound(70, look="final", held={1: "never"})]
    assert levels[0] == pytest.approx(spent(0.6))
    assert crossed(levels, [60, 70]) == pytest.approx(0.025, abs=2e-5)


def test_the_chance_of_success_is_that_of_passing_the_final_bound_as_it_now_stands(file):
    lines = [f"control,{int(day % 10 < 3)},{2 * day}\ndrug,{int(day % 10 < 4)},{2 * day + 1}" for day in range(100)]
    path, trial = file("\n".join(["arm,outcome,entry", *lines])), 'trial = { name = "T", max_patients = 400 }'
    rule = 'efficacy = { test = "z", spending = "pocock" }'
    late = analyze(protocol(trial, rule, "looks.outcomes = [40]"), path, look=1)
    on_time = analyze(protocol(trial, rule, "looks.outcomes = [200]"), path)
    assert late.arms.prob_success[1] == pytest.approx(on_time.arms.prob_success[1], abs=1e-9)


def test_a_file_without_dates_is_spent_by_its_outcomes(file):
    found = analyze(SPENDING, file(rows(control=(5, 15), drug=(9, 11))), look=1)
    assert found.rules.bound[0] == pytest.approx(spent(0.4))
    assert any("40.0% of the planned information" in caution for caution in found.cautions)


def test_boundaries_gives_the_levels_of_a_design_that_responses_do_not_decide():
    normal = """
        outcome = { type = "normal", better = "higher", sd = 1 }
        efficacy = { test = "t", spending = "pocock" }
        futility = { probability = "better", below = 0.2, at = [1] }
    """
    table = boundaries(protocol(normal))
    assert table[["analysis", "section", "side"]].to_numpy().tolist()[2:] == [
        [3, "efficacy", "<"],
        [1, "futility", "<"],
    ]
    assert crossed(stats.norm.sf(table.z[:3]), [30, 60, 100]) == pytest.approx(0.025, abs=2e-5)


def test_stated_bounds_stand(bound):
    assert bound(45, protocol('efficacy = { test = "z", below = [0.001, 0.005, 0.02] }'), look=1) == 0.001
