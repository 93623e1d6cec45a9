import numpy as np
import pytest
from scipy import stats

import trialdesign as td
from tests.planning.helpers import BINARY, EFFICACY, NORMAL, chance_of_claim, figure, one_arm, two_arms
from trialdesign.protocol.truth import true_values
from trialdesign.study.planning.tilt import tilt_bound

ADAPTIVE = '[allocation]\nrule = "thompson"\nburn_in = 4\nupdate_every = 1\npower = "n/2N"\nmin = 0.1\n'
EVENTS = 'type = "time_to_event"\nbetter = "longer"'
ACCRUAL = "[accrual]\nrate = 2\n"


def test_the_map_and_the_tilt_bound_against_exact_enumeration():
    protocol = two_arms(EFFICACY + ADAPTIVE + "[looks]\noutcomes = [8]", 14)
    result = td.stress(protocol, control_range=(0.2, 0.6), points=12, trials=10_000)

    def exact(value):
        return chance_of_claim((value, value), {8: 0.975, 14: 0.975}, 4, 14)

    assert (result.tiles.low.min(), result.tiles.high.max()) == (0.2, 0.6)
    assert list(result.tiles.low[1:]) == list(result.tiles.high[:-1])
    for tile in result.tiles.itertuples():
        row = figure(result.errors, scenario=tile.scenario, run="map")
        assert abs(row.type_1_error - exact(tile.control_value)) < 4 * row.mcse
        highest = max(map(exact, np.linspace(tile.low, tile.high, 4)))
        assert highest < tile.bound < 2.5 * highest


TAILS = {  # of the total of 20 patients: the most powerful tests, which come nearest to the bound
    BINARY: lambda value: stats.binom.sf(10, 20, value),
    NORMAL: lambda value: stats.norm.sf(0.75, value, 20**-0.5),
    'type = "count"\nbetter = "higher"\nexposure = 2': lambda value: stats.poisson.sf(19, 40 * value),
    EVENTS: lambda value: stats.gamma.cdf(40, 20, scale=1 / value),
}


@pytest.mark.parametrize("outcome", TAILS)
def test_the_bound_holds_for_the_steepest_event_and_is_not_much_above_it(outcome):
    truth = ["{ hazard = 0.3 }"] * 2 if outcome == EVENTS else (0.3, 0.3)
    protocol, tail = two_arms(EFFICACY + ACCRUAL, 20, outcome, truth), TAILS[outcome]
    design, scenario = protocol.designs["proposed"], protocol.scenarios["works"]
    for end in (0.301, 0.32, 0.4):
        bound = tilt_bound(design, scenario, tail(0.3), [0.3, 0.3], [[0.3, 0.3], [0.3, end]])
        assert tail(end) < bound < tail(0.3) * (tail(end) / tail(0.3)) ** 1.6


def test_prior_conflict_is_named_as_the_worst_case_and_can_be_added():
    protocol = two_arms(EFFICACY, 40, NORMAL, (0, 1), control='prior = { dist = "normal", mean = 0, sd = 0.25 }')
    result = td.stress(protocol, control_range=(-0.1, 0.1), points=2, trials=2_000)
    worst, weight = result.worst, 20 / 36  # of the control's own data
    assert (result.status, worst.family, worst.label[:13]) == ("exceeds", "prior_conflict", "Truth 1, 4 SD")
    exact = stats.norm.sf((1.96 * np.sqrt(1 / 36 + 1 / 20) - (1 - weight)) / np.sqrt((1 + weight**2) / 20))
    assert abs(worst.type_1_error - exact) < 4 * worst.mcse
    added = td.parse(result.protocol.text).scenarios
    assert {"null", "works", worst.scenario} <= set(added)
    assert worst.scenario == "truth_1_4_sd_above_the_prior_of_control"
    assert added[worst.scenario].truth == {"control": 1, "treatment": 1}


def test_by_default_trials_go_where_the_error_is_highest_or_in_doubt():
    prior = 'prior = { dist = "normal", mean = 0, sd = 0.5 }'
    result = td.stress(two_arms(EFFICACY, 8, NORMAL, (0, 1), control=prior), points=15)
    mapped = result.errors[result.errors.run == "map"]
    for row in mapped[mapped.family == "control"].itertuples():  # the prior and the control's data weigh the same
        exact = stats.norm.sf((1.96 * np.sqrt(1 / 8 + 1 / 4) - row.control_value / 2) / np.sqrt(1.25 / 4))
        assert abs(row.type_1_error - exact) < 4 * np.sqrt(exact / row.trials)
        assert figure(result.tiles, scenario=row.scenario).bound > exact
    short = mapped[mapped.trials < 10_000]
    assert len(short) > len(mapped) / 3
    assert not ((short.lower < 0.025) & (short.upper > 0.025)).any()
    assert (mapped.loc[mapped.groupby("family").type_1_error.idxmax()].trials == 10_000).all()


def test_one_run_stands_for_every_mean_where_the_origin_cannot_matter():
    result = td.stress(two_arms(EFFICACY, 8, NORMAL, (50, 51)), trials=4_000)
    planned = figure(result.errors, family="planned", run="map")
    assert set(result.errors[result.errors.family == "control"].type_1_error) == {planned.type_1_error}
    assert 0.025 < result.tiles.bound.max() < planned.upper


THREE = """[trial]
name = "Three"
max_patients = 24
[outcome]
{outcome}
[accrual]
rate = 2
[arms.a]
{control}
[arms.b]
[arms.c]
[efficacy]
probability = "{probability}"
above = 0.9
{rest}
[scenarios.works]
truth = {{ a = {truth[0]}, b = {truth[1]}, c = {truth[1]} }}
"""
OUTCOMES = {
    "binary": (BINARY, (0.3, 0.5)),
    "normal": ('type = "normal"\nbetter = "lower"\nsd = 4', (100, 97)),
    "count": ('type = "count"\nbetter = "lower"\ndispersion = 0.5', (2, 1)),
    "weibull": (
        EVENTS + "\ndropout = { probability = 0.1, by = 9 }",
        ("{ median = 9, shape = 2 }", "{ hazard_ratio = 0.5 }"),
    ),
    "ordinal": ('type = "ordinal"\nbetter = "higher"\ncategories = ["x", "y", "z"]', ("[0.5, 0.3, 0.2]", 2)),
}


@pytest.mark.parametrize("control", [True, False])
@pytest.mark.parametrize("kind", OUTCOMES)
def test_every_outcome_gets_every_kind_of_valid_scenario(kind, control):
    outcome, truth = OUTCOMES[kind]
    subgroups = "[subgroups.u]\nshare = 0.5\n[subgroups.v]\nshare = 0.5" * (kind == "binary")
    text = THREE.format(
        outcome=outcome,
        truth=truth,
        control="control = true" * control,
        probability="better" if control else "best",
        rest=subgroups,
    )
    result = td.stress(td.parse(text), points=2, trials=2)
    mapped = result.errors[result.errors.run == "map"]
    assert {"planned", "control", "partial_null", "drift", "accrual", "dropout"} <= set(mapped.family)
    assert not result.skipped
    assert (result.no_bound is None) == (kind in ("binary", "normal"))
    for row in mapped[~mapped.family.isin(["partial_null", "protocol"])].itertuples():
        values = true_values(result.design, result.scenarios[row.scenario])
        assert row.is_null
        assert values == pytest.approx([values[0]] * len(values))
        assert (
            np.isnan(row.control_value)
            or kind in ("weibull", "ordinal")
            or values[0] == pytest.approx(row.control_value)
        )


def test_a_margin_keeps_the_range_where_the_null_is_possible():
    protocol = two_arms(EFFICACY + "margin = -0.15", 20, truth=(0.3, 0.3))
    result = td.stress(protocol, points=3, trials=10)
    assert result.tiles.low.min() >= 0.15
    for tile in result.tiles.itertuples():
        assert result.scenarios[tile.scenario].truth["treatment"] == pytest.approx(tile.control_value - 0.15)
    with pytest.raises(td.RequestError, match="every arm can be null"):
        td.stress(protocol, control_range=(0.1, 0.5))


def test_a_single_arm_is_tried_on_the_null_side_only():
    result = td.stress(one_arm('[efficacy]\nprobability = "better"\nthan = 0.2\nabove = 0.95'), points=3, trials=10)
    assert result.tiles.high.max() == 0.2
    assert result.errors.is_null.all()
