"""The numbers of an analysis, against calculations that share no code with it."""

import numpy as np
import pytest
from scipy import integrate, optimize, stats

from tests.monitoring.trials import analyze, protocol, rows
from trialdesign.api.monitoring import boundaries
from trialdesign.errors import RequestError

GRID = np.linspace(0, 1, 4001)


def beats(own, other, margin=0.0):
    return integrate.simpson(other.pdf(GRID) * own.sf(GRID + margin), x=GRID)


def test_indomethacin_after_ercp(file):
    """Elmunzer and others, 2012: pancreatitis in 27 of 295 against 52 of 307."""
    change = 'trial = { name = "T", max_patients = 602 }\noutcome = { type = "binary", better = "lower" }'
    analysis = analyze(protocol(change), file(rows(control=(52, 255), drug=(27, 268))), replays=4999)
    control, drug, found = stats.beta(53, 256), stats.beta(28, 269), analysis.arms.iloc[1]
    assert analysis.decision == "efficacy"
    assert found[["mean", "lower", "upper"]].tolist() == pytest.approx([drug.mean(), *drug.interval(0.95)], abs=1e-6)
    assert [found.prob_better, found.prob_best] == pytest.approx([beats(control, drug)] * 2, abs=1e-6)
    tails = [beats(drug, control, end) for end in (found.effect_lower, found.effect_upper)]
    assert tails == pytest.approx([0.975, 0.025], abs=1e-5)
    wald = 1.96 * np.sqrt(27 * 268 / 295**3 + 52 * 255 / 307**3)
    plain = analysis.estimates.iloc[0]
    assert [plain.estimate, plain.upper - plain.estimate] == pytest.approx([27 / 295 - 52 / 307, wald], rel=2e-3)
    test = analysis.rerandomisation.iloc[0]
    assert abs(test.p_value - stats.fisher_exact([[27, 268], [52, 255]], "less").pvalue) < 3 * test.mcse


def test_streptomycin_for_tuberculosis(file):
    """The Medical Research Council's trial of 1948, against maximum likelihood, which so vague a prior barely moves."""
    counts = {"control": [14, 6, 12, 3, 13, 4], "drug": [4, 6, 5, 2, 10, 28]}
    change = """
    trial = { name = "T", max_patients = 107 }
    outcome = { type = "ordinal", better = "higher", categories = ["a", "b", "c", "d", "e", "f"] }
    scenarios.s.truth = { control = [0.2, 0.1, 0.2, 0.1, 0.3, 0.1], drug = 3 }
    """
    lines = [f"{arm},{level}" for arm, own in counts.items() for level in np.repeat(np.arange(1, 7), own)]
    drug = analyze(protocol(change), file("\n".join(["arm,outcome", *lines]))).arms.iloc[1]

    def deviance(point):
        cuts = np.cumsum([point[1], *np.exp(point[2:])])
        shares = [np.diff([0, *stats.logistic.cdf(cuts - shift), 1]) for shift in (0, point[0])]
        return -(np.log(shares) * list(counts.values())).sum()

    fit = optimize.minimize(deviance, np.zeros(6))
    expected = fit.x[0] + np.array([0, -1.96, 1.96]) * np.sqrt(fit.hess_inv[0, 0])
    assert np.log(drug[["effect", "effect_lower", "effect_upper"]].tolist()) == pytest.approx(expected, abs=0.04)
    assert (drug.status, drug.total) == ("efficacy", 202)


def test_event_times_count_exposure_to_the_last_contact(file):
    change = """
    outcome = { type = "time_to_event", better = "longer" }
    accrual = { rate = 1 }
    scenarios.s.truth = { control = { median = 8 }, drug = { median = 9 } }
    efficacy = [{ probability = "better", above = 0.99 }, { test = "log_rank", below = 0.01 }]
    """
    data = {"control": [(0, 2, 1), (1, 3, 1), (2, 4.5, 0), (3, 1, 1)], "drug": [(0, 9, 0), (1, 5, 1), (4, 2.5, 0)]}
    lines = [(arm, *patient) for arm, own in data.items() for patient in own]
    samples = [
        stats.CensoredData.right_censored([t for _, t, _ in own], [not e for *_, e in own]) for own in data.values()
    ]
    for head in ("arm,entry,time,event", "arm,site,time,event"):
        path = file("\n".join([head, *(",".join(map(str, line)) for line in lines)]))
        analysis = analyze(protocol(change), path, look=1)
        assert analysis.arms["mean"].tolist() == pytest.approx([3.5 / 10.5, 1.5 / 16.5])
        assert analysis.arms.pending.tolist() == [1, 2]
        expected = stats.beta(1.5, 3.5).cdf(16.5 / 27), stats.logrank(*samples, alternative="greater").pvalue
        assert analysis.rules.value.tolist() == pytest.approx(expected, abs=1e-6)


def test_a_last_contact_moves_no_one_into_a_later_period(file):
    change = """
    outcome = { type = "time_to_event", better = "longer" }
    accrual = { rate = 1 }
    model = { periods = { time = [5] } }
    scenarios.s.truth = { control = { median = 8 }, drug = { median = 9 } }
    """
    text = "arm,entry,time,event,lost\ncontrol,0,2,1,\ndrug,1,3,0,{0}\ncontrol,6,1,1,\ndrug,7,1,0,{0}\ndrug,8,9,1,"
    at_risk, lost = (analyze(protocol(change, "efficacy = false"), file(text.format(word))) for word in ("no", "yes"))
    assert at_risk.arms.pending.tolist() == [0, 2]
    assert at_risk.arms.effect[1] == pytest.approx(lost.arms.effect[1], rel=1e-6)


def test_a_late_arm_is_compared_with_concurrent_controls(file):
    change = "arms = { control = { control = true }, drug = {}, late = { opens = { enrolled = 10 } } }"
    lines = ["control,1", "drug,0"] * 5 + ["control,0", "drug,0", "late,1"] * 3
    path = file("\n".join(["arm,outcome,entry", *(f"{line},{day}" for day, line in enumerate(lines))]))
    analysis = analyze(protocol(change, "scenarios.s.truth = { control = 0.3, drug = 0.3, late = 0.3 }"), path)
    late = analysis.arms.iloc[2]
    assert [late.effect, late.prob_better] == pytest.approx([0.6, beats(stats.beta(4, 1), stats.beta(1, 4))], abs=1e-6)
    assert analysis.estimates.estimate[analysis.estimates.arm == "late"].tolist()[:2] == [1, 1]


def test_predictive_probability_of_lee_and_liu(file):
    change = """
    trial = { name = "T", max_patients = 40 }
    arms = { drug = { prior = { dist = "beta", a = 0.6, b = 0.4 } } }
    looks = false
    efficacy = { probability = "better", than = 0.6, final = 0.9 }
    scenarios.s.truth = { drug = 0.6 }
    """
    analysis = analyze(protocol(change), file(rows(drug=(16, 7, 3))))
    further = np.arange(18)
    wins = stats.beta(16.6 + further, 24.4 - further).sf(0.6) > 0.9
    assert analysis.prob_success == pytest.approx(stats.betabinom(17, 16.6, 7.4).pmf(further) @ wins)
    assert analysis.arms.prob_better[0] == pytest.approx(stats.beta(16.6, 7.4).sf(0.6), abs=1e-6)


def test_every_condition_is_shown_even_where_the_decision_did_not_need_it(file):
    change = """
    efficacy = { probability = "better", above = 0.999, and = [{ probability = "better", margin = 0.1, above = 0.5 }] }
    futility = { probability = "better", margin = 0.3, below = 0.4 }
    """
    analysis = analyze(protocol(change), file(rows(control=(4, 12), drug=(7, 7))))
    expected = [beats(stats.beta(8, 8), stats.beta(5, 13), margin) for margin in (0, 0.1, 0.3)]
    assert analysis.rules.value.tolist() == pytest.approx(expected, abs=1e-6)
    assert (analysis.rules.crossed.tolist(), analysis.rules.met.tolist()) == ([0, 1, 1], [0, 0, 1])
    assert analysis.decision == "futility"


@pytest.mark.parametrize(
    ("outcome", "prior", "values", "tail"),
    [
        ('"binary"', '"beta", a = 6, b = 24, robust = 0.2', [1] * 12 + [0] * 8, stats.betabinom(20, 6, 24).sf(11)),
        ('"count"', '"gamma", shape = 12, rate = 4', [1, 0, 2], stats.nbinom(12, 4 / 7).cdf(3)),
        ('"normal", sd = 2, sd_known = true', '"normal", mean = 1, sd = 1', [2, 3, 4, 5], stats.norm.sf(2.5 / 2**0.5)),
    ],
)
def test_conflict_between_prior_and_data(file, outcome, prior, values, tail):
    arms = f"arms = {{ control = {{ control = true, prior = {{ dist = {prior} }} }}, drug = {{}} }}"
    design = protocol(arms, f'outcome = {{ type = {outcome}, better = "higher" }}')
    analysis = analyze(design, file("\n".join(["arm,outcome", *(f"control,{value}" for value in values)])))
    assert analysis.conflicts.p_value.tolist() == pytest.approx([2 * tail], rel=1e-4)
    assert any("conflict" in caution for caution in analysis.cautions) == (2 * tail < 0.05)


def test_a_single_arms_table_of_responses():
    change = """
    trial = { name = "T", max_patients = 90 }
    arms = { drug = {} }
    efficacy = { probability = "better", than = 0.3, above = 0.99, final = 0.95 }
    futility = { probability = "better", than = 0.4, below = 0.1 }
    scenarios.s.truth = { drug = 0.3 }
    """
    table, expected = boundaries(protocol(change)), []
    for size, bound in ((30, 0.99), (60, 0.99), (90, 0.95)):
        posterior = stats.beta(1 + np.arange(size + 1), 1 + size - np.arange(size + 1))
        wins = int(np.argmax(posterior.sf(0.3) > bound))
        expected += [[0, min(int(np.argmin(posterior.sf(0.4) < 0.1)), wins) - 1, "futility"], [wins, size, "efficacy"]]
    assert table[["least_responses", "most_responses", "decision"]].to_numpy().tolist() == expected


def test_two_arms_table_of_responses():
    change = """
    outcome = { type = "binary", better = "lower" }
    arms = { drug = {}, control = { control = true } }
    harm = { probability = "better", below = 0.02 }
    equivalence = { probability = "equivalent", margin = 0.2, above = 0.75 }
    """
    table = boundaries(protocol(change), look=1, outcomes=[17, 12])
    found = {
        (row.first_responses, responses): row.decision
        for row in table.itertuples()
        for responses in range(row.least_responses, row.most_responses + 1)
    }
    for control, drug in np.ndindex(13, 18):
        pair = stats.beta(1 + control, 13 - control), stats.beta(1 + drug, 18 - drug)
        better, within = beats(*pair), beats(*pair, -0.2) - beats(*pair, 0.2)
        calls = {"efficacy": better > 0.99, "harm": better < 0.02, "equivalence": within > 0.75, None: True}
        assert found.get((control, drug)) == next(call for call, holds in calls.items() if holds)
    with pytest.raises(RequestError, match="binary"):
        boundaries(protocol('outcome = { type = "count", better = "lower" }'), look=1, outcomes=[5, 5])


def test_a_count_s_chance_of_success_follows_the_exposure_seen_since_an_earlier_look(file):
    design = protocol("""
        trial = { name = "T", max_patients = 30 }
        outcome = { type = "count", better = "lower" }
        arms.drug = {}
        looks.outcomes = [10, 20]
        efficacy = { probability = "better", than = 2, final = 0.9 }
        futility = { probability = "success_at_max", below = 0.01 }
        scenarios.s.truth.drug = 2
    """)
    counts = [1, 2, 0, 3, 1, 2, 2, 1, 4, 0, 1, 0, 1, 1, 0, 1, 2, 1, 1, 1]
    lines = [f"drug,{count},{1 if day <= 10 else 0.5},{day}" for day, count in enumerate(counts, 1)]
    found, further = analyze(design, file("\n".join(["arm,outcome,exposure,entry", *lines]))), np.arange(300)
    expected = stats.nbinom(25.5, 15 / 25).pmf(further) @ (stats.gamma(25.5 + further, scale=1 / 25).cdf(2) > 0.9)
    assert [found.rules.value[0], found.arms.prob_success[0]] == pytest.approx([expected] * 2, abs=1e-8)
