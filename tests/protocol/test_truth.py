import math

import numpy as np
import pytest

from trialdesign.protocol.bounds import applies, stated_bounds
from trialdesign.protocol.claims import claim_is_true
from trialdesign.protocol.priors import components
from trialdesign.protocol.truth import category_probabilities, has_true_effect, hazard, true_values


@pytest.fixture
def world(build):
    def world(edits):
        protocol = build(edits)
        return protocol.designs["proposed"], protocol.scenarios["s"]

    return world


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ("truth.drug = { difference = -0.1 }; outcome.better = 'lower'", [0.3, 0.2]),
        ("truth.drug = { ratio = 2 }", [0.3, 0.6]),
        ("truth.drug = { odds_ratio = 2 }", [0.3, 6 / 13]),
        ("arms = { drug = {}, control = { control = true } }; truth.drug = { ratio = 2 }", [0.6, 0.3]),
        ("truth.drug = { dist = 'logit_normal', mean = 1, sd = 1 }", [0.3, 1 / (1 + math.exp(-1))]),
        ("SUBGROUPS; truth = { control = { mild = 0.1, severe = 0.4 }, drug = { ratio = 2 } }", [0.1, 0.2, 0.4, 0.8]),
        ("TIMED; truth.drug.hazard_ratio = 0.5", [math.log(2) / 10, math.log(2) / 20]),
        ("TIMED; outcome.follow_up = 20; truth.control.shape = 2", [math.log(2) / 5] * 2),
        (
            "TIMED; outcome.follow_up = 10; truth.control = { hazard = [0.1, 0.3], changes_at = [4] }; "
            "truth.drug = { hazard_ratio = 0.5, after = 2 }",
            [0.22, 0.12],
        ),
        ("ORDINAL; truth.drug = 2", [1, 2]),
        (f"ORDINAL; truth.drug = [{1 / 9}, {2 / 9}, {2 / 3}]", [1, 2]),
    ],
)
def test_true_values(edits, expected, world):
    assert true_values(*world(edits)) == pytest.approx(expected)


def test_an_odds_ratio_is_exact_within_each_subgroup(world):
    controls = "truth.control = { mild = [0.45, 0.1, 0.45], severe = [0.2, 0.3, 0.5] }"
    values = true_values(*world(f"ORDINAL; SUBGROUPS; {controls}; truth.drug = [{1 / 9}, {2 / 9}, {2 / 3}]"))
    assert values[3] / values[2] == pytest.approx(2)


def test_a_relative_truth_follows_each_draw(world):
    design, scenario = world("truth = { control = { dist = 'beta', a = 1, b = 1 }, drug = { odds_ratio = 3 } }")
    assert true_values(design, scenario, lambda *_: np.array([0.25, 0.5]))[1] == pytest.approx([0.5, 0.75])


def test_a_weibull_arm_has_its_median_and_a_late_effect_starts_late(world):
    given = world("TIMED; truth.control.shape = 2; truth.drug = { hazard_ratio = 0.5, after = 5 }")
    assert hazard(*given, 0).cumulative(10) == pytest.approx(math.log(2))
    assert hazard(*given, 1).cumulative(10) == pytest.approx(math.log(2) * (0.25 + 0.75 / 2))


def test_an_odds_ratio_moves_patients_to_higher_categories(world):
    assert category_probabilities(*world("ORDINAL; truth.drug = 2"), 1) == pytest.approx([1 / 9, 2 / 9, 2 / 3])


@pytest.mark.parametrize(
    ("edits", "exists"),
    [
        ("TIMED; truth.control.shape = 2; truth.drug.hazard_ratio = 0.5", True),
        ("TIMED; truth.drug = { hazard_ratio = 0.5, after = 3 }", False),
        ("TIMED; truth.drug = { median = 10, shape = 2 }", False),
        ("ORDINAL; truth.drug = 2", True),
        ("ORDINAL; truth.drug = [0.3, 0.1, 0.6]", False),
    ],
)
def test_whether_one_ratio_describes_the_effect(edits, exists, world):
    assert has_true_effect(*world(edits), 1) is exists


@pytest.mark.parametrize(
    ("edits", "values", "true"),
    [
        ("", [0.3, 0.3], False),
        ("", [0.3, 0.31], True),
        ("outcome.better = 'lower'", [0.3, 0.31], False),
        ("efficacy.margin = 0.1", [0.3, 0.31], True),
        ("trial.null_margin = 0.1", [0.3, 0.4], False),
        ("trial.null_margin = 0.1", [0.3, 0.41], True),
        ("efficacy.margin = -0.1; outcome.better = 'lower'", [0.3, 0.39], True),
        ("efficacy.margin = -0.1; outcome.better = 'lower'", [0.3, 0.4], False),
        ("efficacy.than = 0.5", [0.3, 0.4], False),
        ("efficacy.and = { probability = 'better', than = 0.5, above = 0.5 }", [0.3, 0.4], False),
        ("efficacy.and = { probability = 'better', margin = 0.2, above = 0.5 }", [0.3, 0.4], True),
        ("TIMED; efficacy.margin = 0.8", [0.1, 0.09], True),
        ("TIMED; efficacy.margin = 1.3", [0.1, 0.13], False),
        ("TIMED; outcome.better = 'shorter'", [0.1, 0.11], True),
        ("NO_CONTROL; THREE", [0.3, 0.5, 0.5], False),
        ("NO_CONTROL; THREE", [0.3, 0.5, 0.4], True),
        ("NORMAL; outcome.sd = 1e-12", [0, 1e-13], True),
    ],
)
def test_claims(edits, values, true, world):
    design, _ = world(edits)
    assert claim_is_true(design.efficacy[0], design, values, 1, 0) == true
    assert list(claim_is_true(design.efficacy[0], design, [np.full(2, value) for value in values], 1, 0)) == [true] * 2


def test_bounds_by_analysis(world):
    design, _ = world(
        "looks.outcomes = [30, 60]; efficacy.final = 0.9; efficacy.at = [2, 3]; PREDICT; futility.below = [0.1, 0.2]"
    )
    assert stated_bounds(design.efficacy[0], 3) == [0.99, 0.99, 0.9]
    assert applies(design.efficacy[0], 3) == [False, True, True]
    assert stated_bounds(design.futility[0], 3) == [0.1, 0.2, None]


@pytest.mark.parametrize(
    ("edits", "prior", "vague"),
    [
        ("", "dist = 'beta', mean = 0.3, ess = 20", (1, 1)),
        ("NORMAL", "dist = 'normal', mean = 5, sd = 0.1", (5, 2)),
        ("COUNT; outcome.exposure = 2", "dist = 'gamma', shape = 30, rate = 10", (6, 2)),
        ("TIMED", "dist = 'gamma', shape = 10, rate = 200", (1, 20)),
    ],
)
def test_the_robust_component_is_worth_one_patient(edits, prior, vague, world):
    design, _ = world(f"{edits}; arms.drug.prior = {{ {prior}, robust = 0.2 }}")
    stated, added = components(design.arms["drug"].prior, design.outcome)
    assert (stated.weight, added.weight, *added.parameters) == pytest.approx((0.8, 0.2, *vague))
