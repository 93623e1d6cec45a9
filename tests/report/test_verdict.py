"""The verdict's words, on a real run whose error rates are replaced by chosen ones."""

import re
from dataclasses import replace

import pytest

from tests.report.runs import run
from trialdesign.report.verdict import findings, unequal_errors
from trialdesign.report.view import View
from trialdesign.study.verdicts import interval, verdicts


def view_with(changes, trials=10_000, scenarios=None):
    """Every error is 1%, but for `changes`: by (design, scenario, metric)."""
    results = run("doses", scenarios=scenarios)
    metrics = results.metrics.copy()
    for index, row in metrics[metrics.metric.str.startswith("type_1_error")].iterrows():
        error = changes.get((row.design, row.scenario, row.metric), 0.01)
        metrics.loc[index, ["estimate", "mcse"]] = error, (error * (1 - error) / trials) ** 0.5
    judged = verdicts(metrics, results.designs, results.scenarios, trials)
    return View(replace(results, trials=trials, metrics=metrics, verdicts=judged))


def told(view, design="proposed"):
    finding = findings(view)[design]
    return finding.tone, " ".join([finding.status, *finding.sentences])


def worst(error):
    return {("proposed", "null", "type_1_error"): error}


def test_holds():
    tone, words = told(view_with(worst(0.015)))
    assert tone == "good"
    assert words.startswith("holds the one-sided alpha of 2.5% In “Nothing works”, the worst of 2 null scenarios")
    assert "it is 1.5% (95% interval 1.2% to 1.8%)" in words


def test_the_figure_with_futility_ignored_decides_and_says_so():
    tone, words = told(view_with({("proposed", "null_low", "type_1_error_nonbinding"): 0.04}))
    assert tone == "bad"
    assert "“null_low”" in words and "it is 4.0%" in words
    assert "futility ignored; with it followed, the error there is 1.0%" in words


@pytest.mark.parametrize("error", [0.023, 0.027])
def test_the_trials_suggested_would_settle_it(error):
    tone, words = told(view_with(worst(error)))
    needed = int(re.search(r"roughly ([\d,]+) trials", words)[1].replace(",", ""))
    assert tone == "open"
    lower, upper = interval(round(error * needed), needed, 2)
    assert not lower <= 0.025 < upper
    lower, upper = interval(round(error * needed / 4), needed // 4, 2)
    assert lower <= 0.025 < upper


def test_an_error_equal_to_alpha_cannot_be_settled():
    assert "no number of trials may settle it" in told(view_with(worst(0.025)))[1]


@pytest.mark.parametrize(("errors", "trials"), [(219, 10_000), (220, 10_000), (287, 10_000), (12, 200), (0, 150)])
def test_the_printed_interval_never_contradicts_the_status(errors, trials):
    changes = {("proposed", s, m): errors / trials for s in ("null", "null_low") for m in ("type_1_error",)}
    changes |= {("proposed", s, "type_1_error_nonbinding"): 0 for s in ("null", "null_low")}
    tone, words = told(view_with(changes, trials))
    lower, upper = map(float, re.search(r"interval ([\d.]+)% to ([\d.]+)%", words).groups())
    assert tone == ("good" if upper <= 2.5 else "bad" if lower > 2.5 else "open")


def test_leaving_out_a_null_scenario_is_never_a_pass():
    tone, words = told(view_with({}, scenarios=("null", "works")))
    assert tone == "open"
    assert "only some null scenarios were run" in words and "left out 1 null scenario (null_low)" in words


def test_leaving_out_every_null_scenario():
    tone, words = told(view_with({}, scenarios=("works",)))
    assert tone == "open"
    assert "was not assessed" in words and "(null and null_low)" in words


def test_false_claims_outside_the_nulls():
    tone, words = told(view_with({("proposed", "works", "type_1_error"): 0.05}))
    assert tone == "bad"
    assert "“The high dose works”, which is not a null scenario, the chance of a false claim is 5.0%" in words
    tone, words = told(view_with({("proposed", "works", "type_1_error"): 0.026}))
    assert tone == "open"
    assert "above alpha, though within Monte Carlo error" in words


def test_only_the_automatic_design_is_said_to_be_calibrated():
    view = view_with({})
    assert "set by calibration" in told(view, "fixed")[1] and "400 separate trials" in told(view, "fixed")[1]
    assert "calibration" not in told(view)[1]


def test_no_claims():
    assert told(View(run("bandits")))[0] == "none"


def test_unequal_errors_are_flagged_only_beyond_chance():
    assert unequal_errors(view_with(worst(0.012))) == ""
    assert "proposed (2.0%) differs beyond Monte Carlo error from that of fixed (1.0%)" in unequal_errors(
        view_with(worst(0.02))
    )


@pytest.mark.parametrize(("error", "is_told"), [(0.12, True), (0.04, False)])
def test_a_conflict_with_the_prior_is_told_if_clear_and_leaves_the_tone(error, is_told):
    results = view_with({}).results
    rows = results.conflict.assign(estimate=0.01, mcse=0.01)
    control = rows.control.max()
    rows.loc[rows.borrowing & (rows.control == control) & (rows.metric == "type_1_error"), "estimate"] = error
    view = View(replace(results, conflict=rows))
    tone, words = told(view)
    assert tone == "good"
    assert (f"true rate is {control:g}, the error with its prior is 12% ± 1, above alpha" in words) == is_told
    assert ("its prior" in words) == is_told
    assert "its prior" not in told(view, "fixed")[1]
