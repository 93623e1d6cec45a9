import difflib

import numpy as np
import pytest
from scipy import stats

import trialdesign as td
from tests.planning.helpers import EFFICACY, NORMAL, chance_of_claim, one_arm, two_arms
from trialdesign.report.planning.pages import account_of
from trialdesign.study.planning import calibration
from trialdesign.study.planning.bounds import Search, find_bounds, path_depends_on_bounds
from trialdesign.study.planning.rates import rates
from trialdesign.study.running.jobs import without_optional_futility
from trialdesign.study.running.runner import Runner
from trialdesign.study.thresholds import null_scenarios

SEQUENTIAL = """
[allocation]
rule = "thompson"
burn_in = 20
update_every = 1
power = "n/2N"
min = 0.1
[looks]
outcomes = [40, 60, 80]
[efficacy]
probability = "better"
above = 0.995  # early
final = 0.98
[futility]
probability = "better"
below = 0.1
"""


def exact_error(rule, futility=-1):
    return chance_of_claim((0.3, 0.3), dict.fromkeys((40, 60, 80), rule.above) | {100: rule.final}, 20, 100, futility)


def test_the_exact_error_of_the_calibrated_sequential_trial_is_just_under_alpha():
    protocol = two_arms(SEQUENTIAL, 100, truth=(0.3, 0.55))
    result = td.calibrate(protocol)
    stated, found = (each.designs["proposed"].efficacy[0] for each in (protocol, result.protocol))
    assert exact_error(stated, 0.1) == pytest.approx(0.023534509, abs=1e-8)  # the reference case's own figure
    error = exact_error(found)
    assert 0.021 <= error <= 0.025
    confirmed = result.confirmed("proposed").iloc[0]
    assert (confirmed.trials, confirmed.futility) == (100_000, "ignored")
    assert abs(confirmed.type_1_error - error) < 4 * confirmed.mcse
    moves = [
        stats.logistic.ppf(getattr(found, key)) - stats.logistic.ppf(getattr(stated, key)) for key in ("above", "final")
    ]
    assert moves[0] == pytest.approx(moves[1], abs=2e-3)
    changed = [
        line
        for line in difflib.ndiff(*(each.text.splitlines() for each in (protocol, result.protocol)))
        if line[0] == "+"
    ]
    assert changed == [f"+ above = {found.above}  # early", f"+ final = {found.final}"]


def test_the_worst_null_sets_the_bound():
    nulls = "".join(f"[scenarios.at_{n}]\ntruth = {{ control = {n}, treatment = {n} }}\n" for n in (-1, 0, 1))
    prior = 'prior = { dist = "normal", mean = 0, sd = 0.5 }'
    result = td.calibrate(two_arms(EFFICACY + nulls, 32, NORMAL, (0, 1), control=prior), trials=20_000)
    # The control's posterior mean is 0.8 of its sample mean, with variance 1/20; the treatment's variance is 1/16.
    critical = stats.norm.ppf(result.protocol.designs["proposed"].efficacy[0].above) * np.sqrt(1 / 20 + 1 / 16)
    assert 0.02 < stats.norm.sf((critical - 0.2) / np.sqrt(1.64 / 16)) <= 0.025
    assert result.searches["proposed"].worst_scenario == "at_1"


def test_a_bound_on_responses_is_the_binomial_critical_value():
    result = td.calibrate(one_arm('[efficacy]\ntest = "responses"\nthan = 0.25\nabove = 20', 40), trials=10_000)
    assert f"above = {stats.binom.isf(0.05, 40, 0.25):.0f}\n" in result.protocol.text


PATH_DEPENDENT = {
    "success_now": two_arms(
        '[accrual]\nrate = 1\n[looks]\nenrolled = [20, 30]\n[[efficacy]]\nprobability = "better"\nfinal = 0.9\n'
        '[[efficacy]]\nprobability = "success_now"\nabove = 0.5',
        40,
        'type = "binary"\nbetter = "higher"\ndelay = 10',
    ),
    "binding": two_arms(
        '[looks]\noutcomes = [14, 28]\n[efficacy]\nprobability = "better"\nfinal = 0.999\n'
        '[futility]\nprobability = "success_at_max"\nbelow = 0.3\nbinding = true',
        40,
    ),
    "true_harm": two_arms(
        '[looks]\noutcomes = [10, 20]\n[efficacy]\nprobability = "better"\nmargin = -0.3\nabove = 0.99\n'
        '[harm]\nprobability = "better"\nbelow = 0.2',
        40,
        NORMAL,
        (0, 0),
        "sides = 2\nalpha = 0.05",
    ),
}


@pytest.mark.parametrize("name", PATH_DEPENDENT)
def test_where_the_bound_steers_the_trial_the_search_counts_real_errors(name):
    protocol, runner = PATH_DEPENDENT[name], Runner()
    design = protocol.designs["proposed"]
    nulls = null_scenarios(design, protocol.scenarios)
    assert path_depends_on_bounds(design, nulls)
    found = find_bounds(design, nulls, Search(4_000, 0.04, 1, runner))
    (real,) = rates(without_optional_futility(found.design), nulls, 4_000, 1, runner, "calibration", "").values()
    assert real.error == found.error
    assert 0.03 < real.error.estimate <= 0.04


def test_a_confirmation_that_contradicts_the_search_tightens_the_bound(monkeypatch):
    monkeypatch.setattr(calibration, "safe_level", lambda trials, alpha: 2 * alpha)
    result = td.calibrate(two_arms(EFFICACY, 10, NORMAL), trials=20_000)
    assert result.confirmation["round"].max() > 1
    assert 1 - result.protocol.designs["proposed"].efficacy[0].above < 0.027


def test_it_says_when_only_a_bound_that_is_never_crossed_holds_alpha():
    protocol = one_arm('[efficacy]\nprobability = "better"\nthan = 0.5\nabove = 0.8', 3, 0.9)  # 3 of 3 has chance 1/8
    result = td.calibrate(protocol, trials=2_000)
    assert result.statuses == {"proposed": "unreachable"}
    assert result.protocol.text == protocol.text


def test_a_bound_is_left_alone_where_another_condition_holds_alpha():
    protocol = two_arms(EFFICACY + 'and = [{ probability = "better", margin = 1.5, above = 0.5 }]', 20, NORMAL, (0, 2))
    result = td.calibrate(protocol, trials=2_000)
    assert (result.statuses, result.protocol.text) == ({"proposed": "slack"}, protocol.text)


def test_a_bound_is_not_loosened_past_futility():
    rules = '[efficacy]\nprobability = "better"\nabove = 0.999\n[futility]\nprobability = "better"\nbelow = 0.99'
    result = td.calibrate(two_arms(rules, 10, NORMAL), trials=2_000)
    assert result.statuses == {"proposed": "limited"}
    assert result.protocol.designs["proposed"].efficacy[0].above == pytest.approx(0.99, abs=2e-5)


WRITTEN = {
    "spending": '[looks]\noutcomes = [4, 8]\n[efficacy]\ntest = "z"\nspending = "obrien_fleming"',
    "list": '[looks]\noutcomes = [4, 8]\n[efficacy]\nprobability = "better"\nabove = [1, 0.99, 0.9]',
    "several": '[[efficacy]]\nprobability = "equivalent"\nmargin = 9\nabove = 0.1\n'
    'and = { probability = "better", above = 0.9 }\n'
    '[[efficacy]]\ntest = "z"\nbelow = 0.01',
    "heirs": '[looks]\noutcomes = [4, 8]\n[efficacy]\nprobability = "better"\nabove = 0.99\nfinal = 0.9\n'
    "[designs.once]\nlooks = false\n[designs.same]\ntrial.name = 'Same'\n"
    "[designs.own.efficacy]\nprobability = 'better'\nfinal = 0.5",
}


@pytest.mark.parametrize("name", WRITTEN)
def test_the_text_reloads_to_the_calibrated_bounds(name):
    result = td.calibrate(two_arms(WRITTEN[name], 12, NORMAL), trials=2_000)
    reloaded = td.parse(result.protocol.text)
    for design, found in result.searches.items():
        rows = [list(calibration.bound_rows(found.design, each)) for each in (reloaded.designs[design], found.design)]
        assert rows[0] == rows[1] != list(calibration.bound_rows(found.design, result.source.designs[design]))
    if name == "list":
        assert reloaded.designs["proposed"].efficacy[0].above[0] == 1
    if name == "heirs":
        assert result.protocol.text.count("efficacy") == 3  # only `once` needed a rule of its own


def test_by_default_a_null_far_inside_alpha_gets_a_short_confirmation():
    far = "[scenarios.harmful]\ntruth = { control = 0, treatment = -1 }"
    confirmed = td.calibrate(two_arms(EFFICACY + far, 4, NORMAL, (0, 2))).confirmed("proposed").set_index("scenario")
    assert confirmed.trials.to_dict() == {"null": 100_000, "harmful": 10_000}


def test_a_false_claim_outside_the_nulls_is_pointed_out():
    """Borrowing across arms lets the one that works lift the one that does not."""
    rest = EFFICACY + '[arms.idle]\n[model]\nborrow = "arms"\nspread = 0.05'
    answer = account_of(
        td.calibrate(two_arms(rest, 30, NORMAL, (0, "2, idle = 0")), trials=300, settings=["trial.alpha=0.2"])
    ).answer
    assert answer.tone == "open"
    assert "In “works”, the chance that proposed makes a false claim" in answer.sentences[-1]
