import math
import subprocess
import sys

import numpy as np
import pytest

from trialdesign.protocol import block_counts
from trialdesign.protocol.claims import is_null, predictive_is_exact
from trialdesign.protocol.truth import true_values


def test_the_package_imports_no_numerics():
    code = "import sys, trialdesign.protocol; print({'numpy', 'scipy', 'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_spelling_and_number_types_are_settled(build):
    design = build(
        'TIMED; outcome.type = " Time-to-Event"; allocation = { rule = "Thompson", power = "N/2n" }; '
        "trial.max_patients = 1e3; trial.sides = 1.0"
    ).designs["proposed"]
    assert (design.outcome.type, design.allocation.rule, design.allocation.power) == (
        "time_to_event",
        "thompson",
        "n/2N",
    )
    assert repr((design.trial.max_patients, design.trial.sides, design.accrual.rate)) == "(1000, 1, 5.0)"


def test_a_design_replaces_sections_and_merges_keys(build):
    designs = build(
        'FUTILE; trial.alpha = 0.05; efficacy.final = 0.9; arms.control.prior = { dist = "beta", a = 3, b = 7 }; '
        "designs.fixed = { looks = false, futility = false }; "
        'designs.d = { trial = { max_patients = 80 }, arms = { control = { prior = false, label = "C" } }, '
        'futility = { probability = "best", below = 0.1 } }'
    ).designs
    assert list(designs) == ["proposed", "d", "fixed"]
    proposed, changed, fixed = designs.values()
    assert (changed.trial.max_patients, changed.trial.alpha, proposed.trial.max_patients) == (80, 0.05, 100)
    assert (changed.control, changed.arms["control"].prior, proposed.arms["control"].prior.a) == ("control", None, 3)
    assert [rule.probability for rule in changed.futility] == ["best"]
    assert (fixed.automatic, fixed.looks, fixed.futility) == (False, None, ())


def test_a_body_key_may_serve_another_design_only(build):
    protocol = build("EVEN; accrual.pause = 3; -looks; designs.d.looks.outcomes = [50]")
    assert [design.accrual.pause for design in protocol.designs.values()] == [3, 3, 0]


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ("looks.outcomes = [50, 100]", (50,)),
        ("looks.outcomes = [100]", ()),
        ("looks.outcomes = { start = 40, every = 20 }", (40, 60, 80)),
        ("looks.outcomes = { start = 40, every = 25 }", (40, 65, 90)),
        ("looks.outcomes = { start = 40, every = 20, until = 60 }", (40, 60)),
        ("looks = { enrolled = [50, 100] }", (50,)),
        ("looks = { enrolled = [50, 100] }; EVEN; scenarios.s.delay = 1", (50, 100)),
        ("looks = { enrolled = [50, 100] }; EVEN; outcome.delay = 1; accrual.pause = 'until_outcomes'", (50,)),
        ("looks = { enrolled = [50, 100] }; TIMED", (50, 100)),
        ("looks = { events = { start = 20, every = 20 } }; TIMED; trial.max_events = 60", (20, 40)),
        ("looks = { events = [150] }; COUNT", (150,)),
        ("looks = { time = [20, 53] }; EVEN; outcome.delay = 3", (20,)),
        ("looks = { time = [20, 53] }; accrual.rate = 2; outcome.delay = 3", (20, 53)),
        ("looks = { time = [20, 55] }; EVEN; accrual.ramp_up = 10", (20,)),
        ("looks = { time = [20, 30] }; EVEN; accrual.rate = [2, 4]; accrual.changes_at = [10]", (20,)),
        ("looks = { time = { start = 0.1, every = 0.1 } }; EVEN; accrual.rate = 250", (0.1, 0.2, 0.3)),
    ],
)
def test_looks_are_the_interim_ones(edits, expected, build):
    assert build(edits).designs["proposed"].schedule[1] == expected


def test_open_ended_looks_outlast_every_trial(build):
    def last_look(edits):
        return build(edits).designs["proposed"].schedule[1][-1]

    random = np.random.default_rng(1)
    entries = random.exponential(1 / 5, (5_000, 100)).cumsum(axis=1)
    by_time = "looks = { time = { start = 2, every = 2 } }; "
    ends = (entries + random.gamma(4, 1.5, entries.shape)).max()
    assert (
        ends < last_look(by_time + "accrual.rate = 5; outcome.delay = { dist = 'gamma', mean = 6, sd = 3 }") < 3 * ends
    )
    ends = (entries + random.exponential(20 / math.log(2), entries.shape)).max()
    assert ends < last_look(by_time + "TIMED; truth.drug.hazard_ratio = 0.5") < 3 * ends
    # The added null has the highest rate here.
    totals = random.poisson(0.3 * 4 * 100, 5_000).max()
    by_events = "COUNT; looks = { events = { start = 2, every = 2 } }; outcome.better = 'lower'; efficacy.margin = 4"
    assert totals < last_look(by_events) < 3 * totals


def test_a_scenario_lays_its_accrual_over_the_bodys(build):
    scenario = build(
        "accrual = { rate = [1, 2], changes_at = [5], process = 'even' }; scenarios.s.accrual.rate = 7; drift = 0.1"
    ).scenarios["s"]
    assert (scenario.accrual.rate, scenario.accrual.changes_at, scenario.accrual.process) == (7, (), "even")
    assert (scenario.drift.shape, scenario.drift.size) == ("linear", 0.1)


def test_subgroups_key_the_truth_by_cell(build):
    scenarios = build("SUBGROUPS; truth = { control = { mild = 0.2, severe = 0.4 }, drug = 0.5 }").scenarios
    assert scenarios["s"].truth == {
        "control / mild": 0.2,
        "control / severe": 0.4,
        "drug / mild": 0.5,
        "drug / severe": 0.5,
    }
    assert (scenarios["null"].truth["drug / mild"], scenarios["null"].truth["drug / severe"]) == (0.2, 0.4)


DRAWN = "truth.control = { dist = 'beta', a = 3, b = 7 }"


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ("truth.drug = 0.5", [0.3, 0.3]),
        ("truth.drug = 0.5; efficacy.margin = 0.1", [0.3, 0.3]),
        ("truth.drug = 0.5; trial.null_margin = 0.1", [0.3, 0.4]),
        ("efficacy.margin = -0.1", [0.3, 0.2]),
        ("efficacy.margin = -0.1; outcome.better = 'lower'", [0.3, 0.4]),
        ("efficacy.margin = 0.5; efficacy.scale = 'odds_ratio'", [0.3, 3 / 17]),
        ("efficacy.margin = -0.1; efficacy.and = { probability = 'best', above = 0.5 }; truth.drug = 0.5", [0.3, 0.3]),
        ("efficacy = [{ probability = 'best', above = 0.9 }, { test = 'z', margin = -0.1, below = 0.01 }]", [0.3, 0.2]),
        ("NO_CONTROL; THREE; truth.control = 0.6", [0.6, 0.6, 0.6]),
        ("SINGLE; truth.drug = 0.5", [0.3]),
        ("efficacy.than = 0.2", [0.3, 0.2]),
        ("COUNT; outcome.better = 'lower'; efficacy.margin = 1.25", [0.3, 0.375]),
        ("TIMED; truth.control = { hazard = 0.1 }; efficacy.margin = 1.3", [0.1, 0.13]),
        (
            "TIMED; truth.control = { hazard = 0.1 }; efficacy.margin = -0.02; efficacy.scale = 'difference'",
            [0.1, 0.12],
        ),
        ("TIMED; SINGLE; truth.drug = { median = 10 }", [0.3]),
        ("ORDINAL; efficacy.margin = 0.8", [1, 0.8]),
        (DRAWN, [0.3, 0.3]),
        (f"{DRAWN}; efficacy.margin = -0.1", [0.3, 0.2]),
        (f"{DRAWN}; NO_CONTROL", [0.3, 0.3]),
        (f"{DRAWN}; efficacy.than = 0.4; truth.drug = {{ odds_ratio = 1 }}", [0.3, 0.4]),
    ],
)
def test_the_added_null_lies_on_the_boundary(edits, expected, build):
    protocol = build(edits)
    null, design = protocol.scenarios["null"], protocol.designs["proposed"]
    assert null.origin == "added"
    assert true_values(design, null) == pytest.approx(expected)
    assert all(is_null(each, null) for each in protocol.designs.values())


def test_which_nulls_are_added(build):
    assert list(build().scenarios) == ["s"]
    assert list(build("-efficacy; truth.drug = 0.5").scenarios) == ["s"]
    assert "null_proposed" in build("truth.drug = 0.5; scenarios.null.truth = { control = 0.1, drug = 0.2 }").scenarios
    each = build("truth.drug = 0.5; designs.ni.efficacy = { probability = 'better', margin = -0.1, above = 0.9 }")
    assert {name: each.scenarios[name].truth["drug"] for name in each.scenarios} == {
        "null": 0.3,
        "null_ni": 0.2,
        "s": 0.5,
    }
    null = build("truth.drug = 0.5; drift = 0.1; scenarios.s.dropout = 0.2").scenarios["null"]
    assert (null.drift, null.dropout) == (None, 0.2)


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ("efficacy.final = 0.9", [("better", 0.9, None)]),
        ("efficacy.above = [0.99, 0.95]", [("better", 0.95, None)]),
        ("efficacy.above = [0.99, 0.95]; efficacy.at = [1]", [("better", 0.99, None)]),
        ("efficacy = { test = 'z', final = 0.02 }", [(None, None, 0.02)]),
        ("SPEND; THREE; efficacy.adjust = 'dunnett'", [(None, None, 0.025)]),
        ("SPEND; trial.sides = 2; harm = { test = 'z', spending = 'pocock' }", [(None, None, 0.0125)] * 2),
        (
            "efficacy = [{ probability = 'success_now', above = 0.9 }, "
            "{ probability = 'best', above = 0.999, at = [1] }, { probability = 'better', final = 0.97 }]",
            [("better", 0.97, None)],
        ),
    ],
)
def test_the_fixed_design_keeps_the_final_bounds(edits, expected, build):
    fixed = build(f"FUTILE; {edits}").designs["fixed"]
    assert (fixed.automatic, fixed.analyses, fixed.efficacy[0].then) == (True, 1, "stop_arm")
    assert [(rule.probability, rule.above, rule.below) for _, rule in fixed.rules] == expected
    assert {(rule.final, rule.at, rule.spending, rule.adjust) for _, rule in fixed.rules} == {
        (None, None, None, "none")
    }


def test_the_fixed_design_keeps_the_ratio_in_blocks(build):
    edits = "allocation = { rule = 'thompson', method = 'simple', ratio = { drug = 1.5, control = 1 } }"
    fixed = build(edits).designs["fixed"]
    assert (fixed.allocation.rule, fixed.allocation.method) == ("fixed", "blocks")
    assert list(block_counts(fixed).items()) == [("control", 2), ("drug", 3)]
    assert build(f"{edits}; allocation.ratio.drug = 1.41421356").designs["fixed"].allocation.method == "simple"


def test_no_arm_of_the_fixed_design_waits_for_a_look(build):
    queue = "THREE; FUTILE; trial.slots = 1; arms.other.opens = 'when_slot_frees'"
    opened, queued = (build(edits).designs["fixed"] for edits in (queue, f"{queue}; arms.drug.max_patients = 20"))
    assert (opened.trial.slots, opened.arms["other"].opens) == (None, None)
    assert (queued.trial.slots, queued.arms["other"].opens) == (1, "when_slot_frees")


def test_block_size_repeats_the_smallest_block(build):
    design = build("THREE; allocation = { ratio = { control = 0.4, drug = 0.3, other = 0.3 }, block_size = 20 }")
    assert block_counts(design.designs["proposed"]) == {"control": 8, "drug": 6, "other": 6}


@pytest.mark.parametrize(
    ("edits", "exact"),
    [
        ("Z", True),
        ("COUNT", True),
        ("COUNT; outcome.dispersion = 1", False),
        ("NORMAL", False),
        ("trial.max_events = 60", False),
        ("NO_CONTROL", False),
        ("arms.drug.max_patients = 40", False),
        ("arms.drug.max_patients = 40; trial.controls = 'all'", True),
    ],
)
def test_which_predictive_probabilities_are_sums(edits, exact, build):
    assert predictive_is_exact(build(f"PREDICT; {edits}").designs["proposed"]) is exact
