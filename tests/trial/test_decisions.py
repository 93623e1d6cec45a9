"""Decision rules, against exact sums, closed forms and published designs."""

import math

import numpy as np
import pytest
from scipy import integrate, stats

from tests.trial.helpers import BINARY, NORMAL, SURVIVAL, Metrics, after_look, protocol, responses
from trialdesign.engine.design import EFFICACY, FUTILITY, UNDECIDED

CONTROL, DRUG = stats.beta(4, 10), stats.beta(8, 4)  # 3 of 12 and 7 of 10
ERROR = 2 * math.sqrt(2 / 50)  # of a difference between two arms of 50 with SD 2
Z = stats.norm.ppf(0.975)


def above(boundary):
    return integrate.quad(lambda x: CONTROL.pdf(x) * DRUG.sf(boundary(x)), 0, 1, epsabs=1e-10)[0]


def measured(section, condition, better="higher"):
    rest = f"[looks]\noutcomes = [22]\n[{section}]\n{condition}"
    loaded = protocol(50, {"control": 0.3, "drug": 0.3}, rest, f'type = "binary"\nbetter = "{better}"')
    return after_look(loaded, *responses((3, 12), (7, 10)))["measured"][0, 1]


@pytest.mark.parametrize(
    ("condition", "better", "expected"),
    [
        ("margin = 0.2", "higher", above(lambda x: x + 0.2)),
        ("margin = -0.2", "lower", 1 - above(lambda x: x + 0.2)),
        ('margin = 2\nscale = "ratio"', "higher", above(lambda x: 2 * x)),
        ('margin = 2\nscale = "ratio"', "lower", 1 - above(lambda x: 2 * x)),
        ('margin = 3\nscale = "odds_ratio"', "higher", above(lambda x: 3 * x / (1 + 2 * x))),
        ("than = 0.4\nmargin = 0.1", "higher", DRUG.sf(0.5)),
        ("than = 0.6\nmargin = 0.1", "lower", DRUG.cdf(0.5)),
    ],
)
def test_margins_and_scales(condition, better, expected):
    assert measured("futility", f'probability = "better"\n{condition}\nbelow = 0.001', better) == pytest.approx(
        expected, abs=1e-6
    )


def test_equivalence_and_worst():
    within = above(lambda x: x - 0.3) - above(lambda x: x + 0.3)
    assert measured("equivalence", 'probability = "equivalent"\nmargin = 0.3\nabove = 0.9') == pytest.approx(
        within, abs=2e-6
    )
    assert measured("futility", 'probability = "worst"\nabove = 0.9') == pytest.approx(1 - above(lambda x: x), abs=1e-6)


@pytest.mark.parametrize(("bound", "verdict"), [(0.95, UNDECIDED), (0.94999999, EFFICACY)])
def test_a_probability_of_exactly_19_in_20(bound, verdict):
    rest = f'[looks]\noutcomes = [5]\n[efficacy]\nprobability = "better"\nabove = {bound}'
    loaded = protocol(20, {"control": 0.3, "a": 0.3, "b": 0.3}, rest)
    assert after_look(loaded, *responses((0, 2), (2, 2), (0, 1)))["results"]["verdict"][1] == verdict


TWO_SIDED = '[efficacy]\nprobability = "better"\nabove = 0.975\n[harm]\nprobability = "better"\nbelow = 0.025'


@pytest.mark.parametrize("effect", [0, 0.3, -0.3])
def test_two_sides_count_false_claims_of_harm(effect):
    metrics = Metrics(protocol(100, {"control": 0, "drug": effect}, TWO_SIDED, NORMAL, "sides = 2\nalpha = 0.05"))
    wins, harms = stats.norm.sf(Z - effect / ERROR), stats.norm.sf(Z + effect / ERROR)
    metrics.near(harms, "prob_harm")
    metrics.near(wins * (effect <= 0) + harms * (effect >= 0), "type_1_error")


def test_rules_apply_only_at_their_looks():
    rest = '[looks]\noutcomes = [20, 40, 60]\n[[efficacy]]\nprobability = "better"\nabove = 0.9\nat = [2]\n'
    metrics = Metrics(protocol(100, {"control": 0, "drug": 0}, rest, NORMAL))
    metrics.near(0.1, "prob_stop_efficacy_look_2")
    metrics.near(0.9, "prob_stop_undecided_final")


def test_a_final_bound_adds_the_final_analysis_to_at():
    rest = '[looks]\noutcomes = [20, 40]\n[efficacy]\nprobability = "better"\nabove = 1\nfinal = 0.9\nat = [1]'
    Metrics(protocol(100, {"control": 0, "drug": 0}, rest, NORMAL)).near(0.1, "prob_stop_efficacy_final")


def test_simon_optimal_design():
    rest = """
        [looks]
        outcomes = [22]
        [efficacy]
        test = "responses"
        than = 0.25
        final = 19
        [futility]
        test = "responses"
        below = 7
        at = [1]
        binding = true
    """
    null = Metrics(protocol(57, {"a": 0.25}, rest), 200_000)
    null.near(0.0469, "type_1_error")
    null.near(32.522, "sample_size")
    Metrics(protocol(57, {"a": 0.45}, rest), 200_000).near(0.9002, "power")


@pytest.mark.parametrize("better", ["higher", "lower"])
def test_t_test_has_the_noncentral_t_power(better):
    outcome, effect = f'type = "normal"\nbetter = "{better}"\nsd = 2', 2 if better == "higher" else -2
    metrics = Metrics(protocol(12, {"control": 0, "drug": effect}, '[efficacy]\ntest = "t"\nbelow = 0.025', outcome))
    metrics.near(stats.nct.sf(stats.t.ppf(0.975, 10), 10, math.sqrt(3)), "power")


def test_obrien_fleming_spending_matches_rpact():
    rest = '[looks]\noutcomes = [200, 400]\n[efficacy]\ntest = "z"\nspending = "obrien_fleming"'
    metrics = Metrics(protocol(600, {"control": 0, "drug": 0.3}, rest, NORMAL))
    metrics.near(0.4455521, "power")
    metrics.near(567.9568, "sample_size")


@pytest.mark.parametrize("bound", ['spending = "pocock"', "final = 0.025"])
def test_dunnett_holds_the_family_wise_error(bound):
    rest = f'[looks]\noutcomes = [20, 40]\n[efficacy]\ntest = "z"\nadjust = "dunnett"\n{bound}'
    Metrics(protocol(80, dict.fromkeys(["control", *"abc"], 0), rest, NORMAL), 200_000).near(0.025, "type_1_error")


def test_log_rank_has_schoenfeld_power():
    truth = {"control": "{ median = 12 }", "drug": "{ hazard_ratio = 0.75 }"}
    rest = '[accrual]\nrate = 20\n[efficacy]\ntest = "log_rank"\nbelow = 0.025'
    metrics = Metrics(protocol(500, truth, rest, SURVIVAL, "max_events = 300"), 10_000)
    metrics.near(stats.norm.cdf(-math.log(0.75) * math.sqrt(75) - Z), "power", error=0.002)  # an approximation


def test_reversals_after_follow_up():
    rest = '[accrual]\nrate = 1\nprocess = "even"\n[looks]\noutcomes = [40]\n'
    rest += '[efficacy]\nprobability = "better"\nabove = 0.9\nfinal = 0.8'
    metrics = Metrics(protocol(200, {"control": 0, "drug": 0}, rest, NORMAL + "\ndelay = 60"), 100_000)
    joint = stats.multivariate_normal(cov=[[1, math.sqrt(0.4)], [math.sqrt(0.4), 1]])
    reversed_ = 0.8 - joint.cdf(stats.norm.ppf([0.9, 0.8]))
    metrics.near(reversed_, "prob_reversal")
    metrics.near(reversed_ / 0.1, "prob_reversal_given_early_claim")
    metrics.near(60, "pending_at_stop")


def test_a_claim_against_a_new_control_is_judged_against_it():
    rest = '[looks]\noutcomes = [30]\n[efficacy]\nprobability = "better"\nabove = 0.9\nthen = "replace_control"'
    metrics = Metrics(protocol(60, {"control": -50, "a": 0, "b": 0}, rest, NORMAL))
    metrics.near(10, "patients", "control")
    metrics.near(1, "power")
    assert 0.01 < metrics("type_1_error") < 0.1  # the arm that looked worse must overtake its equal


def test_selection_and_its_bias():
    rest = '[efficacy]\nprobability = "better"\nabove = 0.9'
    metrics = Metrics(protocol(150, {"control": -50, "a": 0, "b": 0}, rest, NORMAL))
    metrics.near(0.5, "prob_selected", "a")
    metrics.near(2 / math.sqrt(50) / math.sqrt(math.pi), "bias_selected")  # the mean of the larger of two


def test_giving_up_early_does_not_hide_regret():
    rest = '[looks]\noutcomes = [20]\n[futility]\nprobability = "better"\nmargin = 100\nbelow = 0.5'
    metrics = Metrics(protocol(100, {"control": 0, "drug": 3}, rest, NORMAL), 100)
    metrics.near(30, "regret")
    metrics.near(30 + 80 * 3, "regret_at_max")


def test_patient_benefit_under_simple_randomisation():
    metrics = Metrics(protocol(20, {"control": 0.2, "drug": 0.5}, '[allocation]\nmethod = "simple"', BINARY))
    metrics.near(stats.binom.sf(10, 20, 0.5), "prob_inferior_favoured")
    metrics.near(13, "failures")
    assert metrics.results.regret.regret.iloc[-1] == pytest.approx(metrics("regret"))
    assert np.abs((metrics.results.allocation.share - 0.5) / metrics.results.allocation.mcse).max() < 4.5


def test_a_count_estimate_is_a_log_ratio():
    metrics = Metrics(
        protocol(400, {"control": 2, "drug": 1}, "", 'type = "count"\nbetter = "lower"\ndispersion = 0.5'), 5000
    )
    metrics.near(math.sqrt((0.5 + 0.5 + 1 + 0.5) / 200), "rmse", "drug", error=0.0005)
    metrics.near(0.95, "coverage", "drug")


def test_each_analysis_has_its_own_bound_from_a_list():
    rest = '[looks]\noutcomes = [20, 40, 60]\n[efficacy]\nprobability = "better"\nabove = [1, 0.9, 1, 1]'
    metrics = Metrics(protocol(100, {"control": 0, "drug": 0}, rest, NORMAL), 4000)
    metrics.near(0.1, "prob_efficacy")
    assert metrics.results.stopping.query("reason == 'efficacy'").analysis.tolist() == [2]


@pytest.mark.parametrize(
    ("futility", "verdict"), [('"best"\nbelow = 0.1', EFFICACY), ('"better"\nthan = 0.6\nbelow = 0.3', UNDECIDED)]
)
def test_an_arm_becomes_best_at_once_but_only_if_its_rivals_were_outranked(futility, verdict):
    """Among all three, the first is best with a chance of 0.84."""
    rest = (
        f'[looks]\noutcomes = [30]\n[efficacy]\nprobability = "best"\nabove = 0.9\n[futility]\nprobability = {futility}'
    )
    state = after_look(protocol(60, dict.fromkeys("abc", 0.5), rest), *responses((8, 10), (5, 10), (5, 10)))
    assert state["results"]["verdict"][:3].tolist() == [verdict, FUTILITY, FUTILITY]


@pytest.mark.parametrize(("first", "second", "successor"), [(6, 7, 2), (7, 6, 1)])
def test_the_likeliest_arm_becomes_the_control(first, second, successor):
    rest = '[looks]\noutcomes = [32]\n[efficacy]\nprobability = "better"\nabove = 0.9\nthen = "replace_control"'
    loaded = protocol(60, dict.fromkeys(["control", "a", "b"], 0.5), rest)
    assert after_look(loaded, *responses((2, 12), (first, 10), (second, 10)))["groups"][0]["control"] == successor


@pytest.mark.parametrize(("better", "effect"), [("higher", -0.6), ("lower", 0.6)])
def test_a_test_for_harm_looks_the_other_way(better, effect):
    outcome = NORMAL.replace("higher", better)
    metrics = Metrics(protocol(100, {"control": 0, "drug": effect}, '[harm]\ntest = "z"\nbelow = 0.025', outcome), 4000)
    metrics.near(stats.norm.sf(Z - 0.6 / ERROR), "prob_harm")


def test_error_is_spent_by_the_share_of_the_outcomes_that_will_be_seen():
    rest = '[looks]\noutcomes = [20]\n[efficacy]\ntest = "z"\nspending = "pocock"'
    metrics = Metrics(protocol(100, {"control": 0, "drug": 0}, rest, NORMAL + "\ndropout = 0.6", "alpha = 0.2"), 10_000)
    metrics.near(0.2 * math.log(1 + (math.e - 1) * 20 / 40), "prob_stop_efficacy_look_1")


def test_dunnett_allows_for_a_larger_control():
    rest = '[allocation]\nratio = { control = 4 }\n[efficacy]\ntest = "z"\nadjust = "dunnett"\nbelow = 0.2'
    Metrics(protocol(16, dict.fromkeys(["control", *"abcd"], 0), rest, NORMAL), 10_000).near(0.2, "type_1_error")
