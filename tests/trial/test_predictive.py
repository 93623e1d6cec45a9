"""Predictive probabilities, against published figures, brute force and closed forms."""

import math
from functools import cache

import numpy as np
import pytest
from scipy import special, stats

from tests.trial.helpers import NORMAL, SURVIVAL, Metrics, after_look, job_of, protocol, responses
from trialdesign.engine.predictive.event_times import spend_hazard
from trialdesign.engine.predictive.totals import binomial
from trialdesign.engine.solver import PENDING
from trialdesign.engine.world import CURVE
from trialdesign.study.examples import walk

EVEN = '[accrual]\nrate = 1\nprocess = "even"\n'


def rules(look, final, futility='probability = "success_at_max"'):
    return f"[looks]\n{look}\n[efficacy]\n{final}\n[futility]\n{futility}\nbelow = 0.001\n"


def within_error(chance, draws):
    return pytest.approx(chance, abs=4.5 * math.sqrt(chance * (1 - chance) / draws))


def test_lee_and_liu():
    rest = rules("outcomes = [23]", 'probability = "better"\nthan = 0.6\nfinal = 0.9')
    loaded = protocol(40, {"a": 0.6}, rest, arms={"a": 'prior = { dist = "beta", a = 0.6, b = 0.4 }'})
    assert after_look(loaded, *responses((16, 23)))["measured"][1, 0] == pytest.approx(0.5655589, abs=1e-7)


@cache
def beats(events, size, control_events, control_size):
    a, b, c, d = 1 + events, 1 + size - events, 1 + control_events, 1 + control_size - control_events
    i = np.arange(a)
    return np.exp(special.betaln(c + i, b + d) - np.log(b + i) - special.betaln(1 + i, b) - special.betaln(c, d)).sum()


def brute_force(counts, further, higher=True):
    """Each experimental arm's chance, and that of any."""
    futures = [
        stats.betabinom(more, 1 + y, 1 + n - y).pmf(range(more + 1))
        for (y, n), more in zip(counts, further, strict=True)
    ]
    chances = np.zeros((len(futures[0]), len(counts) - 1))
    for y0, arm in np.ndindex(chances.shape):
        (events, size), future = counts[arm + 1], futures[arm + 1]
        final = [
            beats(events + y, size + len(future) - 1, counts[0][0] + y0, counts[0][1] + further[0])
            for y in range(len(future))
        ]
        chances[y0, arm] = future @ ((np.array(final) if higher else 1 - np.array(final)) > 0.9)
    return futures[0] @ chances, futures[0] @ (1 - np.prod(1 - chances, axis=1))


COUNTS, THREE = ((3, 10), (6, 11), (2, 9)), dict.fromkeys(["control", "a", "b"], 0.3)
FINAL = 'probability = "better"\nfinal = 0.9'


@pytest.mark.parametrize("better", ["higher", "lower"])
@pytest.mark.parametrize("scope", ["arm", "trial"])
def test_sums_over_several_arms(better, scope):
    rest = rules("outcomes = [30]", FINAL, f'probability = "success_at_max"\nscope = "{scope}"')
    rest += "[allocation]\nratio = { control = 2, a = 1, b = 1 }"
    loaded = protocol(90, THREE, rest, f'type = "binary"\nbetter = "{better}"')
    each, either = brute_force(COUNTS, (30, 15, 15), better == "higher")
    expected = pytest.approx(each if scope == "arm" else [either] * 2, abs=1e-8)
    assert after_look(loaded, *responses(*COUNTS))["measured"][1, 1:3] == expected
    simulated = after_look(loaded, *responses(*COUNTS), summable=False, curtail=False)["measured"][1, 1]
    assert simulated == within_error(each[0] if scope == "arm" else either, 1000)


def test_success_now_counts_the_pending_less_dropouts():
    rest = EVEN + rules("outcomes = [30]", FINAL, 'probability = "success_now"')
    loaded = protocol(90, THREE, rest, 'type = "binary"\nbetter = "higher"\ndelay = 30\ndropout = 0.2')
    state = after_look(loaded, *responses(*COUNTS), pending=[0] * 10 + [1] * 15 + [2] * 5)
    assert state["measured"][1, 1] == pytest.approx(brute_force(COUNTS, (8, 12, 4))[0][0], abs=1e-8)


def test_counts_sum_a_negative_binomial():
    rest = rules("outcomes = [10]", 'probability = "better"\nthan = 2\nfinal = 0.9')
    loaded = protocol(30, {"a": 2}, rest, 'type = "count"\nbetter = "lower"')
    totals = np.arange(300)
    expected = stats.nbinom(16.5, 10 / 30).pmf(totals) @ (stats.gamma(16.5 + totals, scale=1 / 30).cdf(2) > 0.9)
    assert after_look(loaded, [0] * 10, [1, 2, 0, 3, 1, 2, 2, 1, 4, 0])["measured"][1, 0] == pytest.approx(
        expected, abs=1e-8
    )


def test_normal_outcomes_match_the_closed_form():
    rest = rules(
        "outcomes = [40]", 'probability = "better"\nfinal = 0.975', 'probability = "success_at_max"\ndraws = 50_000'
    )
    state = after_look(
        protocol(100, {"control": 0, "drug": 0}, rest, NORMAL), [0, 1] * 20, [0, 0.9] * 20, curtail=False
    )
    z, fraction = 0.9 / (2 * math.sqrt(2 / 20)), 0.4
    expected = stats.norm.cdf((z - 1.959964 * math.sqrt(fraction)) / math.sqrt(1 - fraction))
    assert state["measured"][1, 1] == within_error(expected, 50_000)


@pytest.mark.parametrize(("trial", "events"), [("", 10**6), ("max_events = 40", 40)])
def test_event_times_match_a_plain_simulation(trial, events):
    draws, generator = 20_000, np.random.default_rng(3)
    futility = f'probability = "success_at_max"\ndraws = {draws}'
    rest = EVEN + rules("enrolled = [40]", 'probability = "better"\nthan = 0.07\nfinal = 0.9', futility)
    job = job_of(protocol(80, {"a": "{ hazard = 0.08 }"}, rest, SURVIVAL + "\nfollow_up = 12", trial))
    job.plan.record["curtail"] = False
    state = next(walk(job, 0))
    table, summary = state["patients"][:40], state["data"]["arms"][0]
    entry, hazards = np.arange(1, 81.0), generator.gamma(0.5 + summary["total"], 1 / summary["exposure"], (draws, 1))
    times = (40 - entry).clip(0) + generator.exponential(size=(draws, 80)) / hazards
    done = np.flatnonzero(table["seen"] != PENDING)
    times[:, done] = np.where(table["value"][done] == 1, table["exposure"][done], np.inf)
    event_at = np.where(times < 12, entry + times, np.inf)
    end = np.minimum(np.sort(event_at)[:, [min(events, 80) - 1]], 92) if events < 80 else 92
    exposure = np.minimum(times.clip(0, 12), (end - entry).clip(0)).sum(axis=1)
    expected = (stats.gamma(0.5 + (event_at <= end).sum(axis=1), scale=1 / exposure).cdf(0.07) > 0.9).mean()
    assert 0.05 < expected < 0.95
    assert state["measured"][1, 0] == within_error(expected, draws / 2)


def test_stopping_early_agrees_with_the_closed_form():
    rest = '[looks]\noutcomes = [40]\n[efficacy]\nprobability = "better"\nfinal = 0.975\n'
    rest += '[futility]\nprobability = "success_at_max"\nbelow = 0.2'
    metrics = Metrics(protocol(100, {"control": 0, "drug": 0}, rest, NORMAL), 5000)
    metrics.near(stats.norm.cdf(stats.norm.ppf(0.2) * math.sqrt(0.6) + 1.959964 * math.sqrt(0.4)), "prob_futility")


def test_expected_success_stops_enrolment_and_leaves_the_claim_to_the_end():
    rest = (
        EVEN
        + '[looks]\nenrolled = [30, 40]\n[[efficacy]]\nprobability = "success_now"\nabove = 0.9\n[[efficacy]]\n'
        + FINAL
    )
    metrics = Metrics(
        protocol(100, {"control": 0, "drug": 1}, rest, 'type = "binary"\nbetter = "higher"\ndelay = 10'), 50
    )
    for metric, value in {
        "sample_size": 30,
        "duration": 40,
        "power": 1,
        "prob_stop_expected_success_look_1": 1,
    }.items():
        metrics.near(value, metric)


def test_dropouts_counted_as_failures_are_not_lost_twice():
    rest = rules("outcomes = [30]", FINAL)
    loaded = protocol(90, THREE, rest, 'type = "binary"\nbetter = "higher"\ndropout = 0.5\nmissing = "failure"')
    simulated = after_look(loaded, *responses(*COUNTS), summable=False, curtail=False)["measured"][1, 1]
    assert simulated == within_error(brute_force(COUNTS, (20, 20, 20))[0][0], 1000)


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 0, 2)])
@pytest.mark.parametrize(("patients", "further"), [(61, (10, 10, 11)), (62, (11, 10, 11))])
def test_odd_places_go_to_the_smallest_arms_in_any_order(order, patients, further):
    loaded = protocol(patients, {list(THREE)[arm]: 0.3 for arm in order}, rules("outcomes = [30]", FINAL))
    state = after_look(loaded, *responses(*(COUNTS[arm] for arm in order)))
    assert state["measured"][1, order.index(1)] == pytest.approx(brute_force(COUNTS, further)[0][0], abs=1e-8)


def test_a_capped_arm_leaves_its_places_to_the_others():
    arms, rest = {"b": "max_patients = 14"}, rules("outcomes = [30]", FINAL)
    state = after_look(protocol(75, THREE, rest, trial='controls = "all"', arms=arms), *responses(*COUNTS))
    assert state["prediction"]["joining"][:3].tolist() == [20, 20, 5]


def test_one_arm_sums_over_its_dropouts():
    rest = rules("outcomes = [20]", 'probability = "better"\nthan = 0.3\nfinal = 0.95')
    loaded = protocol(40, {"a": 0.4}, rest, 'type = "binary"\nbetter = "higher"\ndropout = 0.2')
    expected = 0
    for seen in range(21):
        more = np.arange(seen + 1)
        wins = stats.beta(8 + more, 14 + seen - more).sf(0.3) > 0.95
        expected += stats.binom.pmf(seen, 20, 0.8) * stats.betabinom.pmf(more, seen, 8, 14) @ wins
    assert after_look(loaded, *responses((7, 20)))["measured"][1, 0] == pytest.approx(expected, abs=1e-9)


def test_with_a_control_the_expected_dropouts_come_close():
    loaded = protocol(
        81,
        {"control": 0.3, "a": 0.3},
        rules("outcomes = [21]", FINAL),
        'type = "binary"\nbetter = "higher"\ndropout = 0.2',
    )
    summed, drawn = (
        after_look(loaded, *responses(*COUNTS[:2]), summable=flag, curtail=False)["measured"][1, 1]
        for flag in (True, False)
    )
    assert drawn == within_error(summed, 1000)


@pytest.mark.parametrize(("size", "chance"), [(0, 0.3), (1, 0.9), (7, 0.02), (30, 0.97), (500, 0.3), (9, 0), (9, 1)])
def test_binomial_draws_have_the_binomial_masses(size, chance):
    counts = np.bincount(
        [binomial(place, size, chance) for place in (np.arange(4000) + 0.5) / 4000], minlength=size + 1
    )
    assert counts / 4000 == pytest.approx(stats.binom.pmf(range(size + 1), size, chance), abs=1 / 4000)


@pytest.mark.parametrize(
    ("truth", "outcome", "than", "scope"),
    [
        ({"control": 0.3, "a": 0.35, "b": 0.45}, 'type = "binary"\nbetter = "higher"', "", "arm"),
        ({"control": 0.3, "a": 0.3, "b": 0.2}, 'type = "binary"\nbetter = "lower"', "", "trial"),
        ({"control": 2, "a": 1.8}, 'type = "count"\nbetter = "lower"', "", "arm"),
        ({"a": 0.36}, 'type = "binary"\nbetter = "higher"\ndropout = 0.2', "than = 0.3", "arm"),
    ],
)
def test_enclosing_a_sum_decides_as_the_whole_sum_does(truth, outcome, than, scope):
    rest = f"[looks]\noutcomes = [40, 80, 120]\n[efficacy]\n{FINAL}\n{than}\n"
    rest += f'[futility]\nprobability = "success_at_max"\nscope = "{scope}"\nbelow = [0.1, 0.3, 0.8]'
    job = job_of(protocol(200, truth, rest, outcome), 300)
    enclosed = job.plan.simulator.run(job.world, 0, job.truths(0, 300)).arms["closed_at"]
    assert len(np.unique(enclosed[:, -1])) >= 4
    for number in range(300):
        *_, state = walk(job, number)
        assert state["results"]["closed_at"][: len(truth)].tolist() == enclosed[number].tolist()


@pytest.mark.parametrize("by_patient", [False, True])
def test_overdispersed_counts_match_a_plain_simulation(by_patient):
    futility, generator = 'probability = "success_at_max"\ndraws = 20_000', np.random.default_rng(5)
    rest = rules("outcomes = [10]", 'test = "z"\nthan = 2.4\nfinal = 0.1', futility)
    loaded = protocol(40, {"a": 2}, rest, 'type = "count"\nbetter = "lower"\ndispersion = 0.7\ndropout = 0.3')
    state = after_look(loaded, [0] * 10, [1, 2, 0, 3, 1, 2, 2, 1, 4, 0], curtail=False, needs_patients=by_patient)
    rates = np.linspace(0.001, 30, 30_000)
    posterior = rates**15.5 / (1 + 0.7 * rates) ** (16 + 10 / 0.7)
    rates = generator.choice(rates, (40_000, 1), p=posterior / posterior.sum())
    seen = generator.random((40_000, 30)) > 0.3
    totals = 16 + (generator.negative_binomial(1 / 0.7, 1 / (1 + 0.7 * rates), seen.shape) * seen).sum(axis=1)
    null = 2.4 * (10 + seen.sum(axis=1))
    expected = ((totals - null) / np.sqrt(null * (1 + 0.7 * 2.4)) < stats.norm.ppf(0.1)).mean()
    assert state["measured"][1, 0] == within_error(expected, 13_000)


def test_a_curve_on_a_normal_outcome_sees_the_imputed_patients():
    futility = 'probability = "success_at_max"\ndraws = 300'
    rest = rules("outcomes = [60]", 'probability = "better"\nfinal = 0.975', futility)
    rest += '[model]\ndose_response = "smooth"\nspread = 30\neffect = { sd = 30 }'
    loaded = protocol(150, {"control": 0, "a": 0, "b": 0}, rest, NORMAL, arms={"a": "dose = 1", "b": "dose = 2"})
    state = after_look(loaded, [0, 1, 2] * 20, [0, 0.4, 1.3] * 20, curtail=False)
    expected = stats.norm.cdf((np.array([0.4, 1.3]) / math.sqrt(0.4) - 1.959964 * math.sqrt(0.4)) / math.sqrt(0.6))
    assert list(state["measured"][1, 1:3]) == [within_error(each, 300) for each in expected]


def log_rank_z(times, events, treated):
    """By draw, for times without ties among the events."""
    order = np.argsort(times, axis=1)
    events, treated = np.take_along_axis(events, order, 1), treated[order]
    share = treated[:, ::-1].cumsum(axis=1)[:, ::-1] / np.arange(times.shape[1], 0, -1)
    return (events * (treated - share)).sum(axis=1) / np.sqrt((events * share * (1 - share)).sum(axis=1))


@pytest.mark.parametrize(("dropout", "loss_hazard"), [("0.3", 1e-12), ("{ probability = 0.5, by = 10 }", 0.0693147)])
def test_a_final_log_rank_test_with_dropout_matches_a_plain_simulation(dropout, loss_hazard):
    draws, generator = 10_000, np.random.default_rng(4)
    futility = f'probability = "success_at_max"\ndraws = {draws}'
    rest = EVEN + rules("enrolled = [60]", 'test = "log_rank"\nfinal = 0.05', futility)
    truth, outcome = {"control": "{ hazard = 0.12 }", "a": "{ hazard = 0.11 }"}, f"{SURVIVAL}\ndropout = {dropout}"
    job = job_of(protocol(120, truth, rest, outcome, "follow_up = 5"))
    job.plan.record["curtail"] = False
    states = (next(walk(job, number)) for number in range(20))
    state = next(state for state in states if 0.2 < state["measured"][1, 1] < 0.8)
    table, summary = state["patients"][:60], state["data"]["arms"][:2]
    entry, arms = np.arange(1, 121.0), np.append(table["arm"], np.arange(60) % 2)
    hazards = generator.gamma(0.5 + summary["total"], 1 / summary["exposure"], (draws, 2))[:, arms]
    event, loss = ((60 - entry).clip(0) + generator.exponential(size=(draws, 120)) / h for h in (hazards, loss_hazard))
    loss[(entry >= 60) & (generator.random(loss.shape) < 0.3 * (dropout == "0.3"))] = 0
    times = np.minimum(np.minimum(event, loss), 125 - entry)
    events, done = times == event, np.flatnonzero(table["seen"] != PENDING)
    times[:, done], events[:, done] = table["exposure"][done], table["value"][done] == 1
    expected = (log_rank_z(times, events, arms) < stats.norm.ppf(0.05)).mean()
    assert state["measured"][1, 1] == within_error(expected, draws / 2)


def test_piecewise_hazards_are_resumed_where_each_patient_stands():
    curve, followed = np.zeros(1, CURVE).view(np.recarray)[0], np.array([0.0, 0.0, 1.5, 2.5, 7.0])
    curve.pieces, curve.edges[:3], curve.levels[:3] = 3, [0, 2, 5], [0.5, 0.1, 2]
    times = np.empty(5)
    spend_hazard(curve, followed, np.array([0.4, 1.2, 1.55, 0.1, 3.0]), times)
    assert times == pytest.approx([0.8, 4, 5.5, 3.5, 8.5])
