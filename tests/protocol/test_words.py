import re
from pathlib import Path

import pytest

from trialdesign.protocol import describe, from_document, parse, starter_text, to_document
from trialdesign.protocol.base import Table
from trialdesign.protocol.reading import slots

REFERENCE = (Path(__file__).parents[2] / "docs" / "protocol.md").read_text(encoding="utf-8")
EXAMPLES = re.findall(r"```toml\n(.*?)```", REFERENCE, re.DOTALL)


@pytest.mark.parametrize(
    ("edits", "phrase"),
    [
        ("", "P(its rate − the control's > «0») > 0.99."),
        ("", "judged against «0.025»"),
        ("trial.alpha = 0.025", "judged against 0.025"),
        ("outcome.better = 'lower'; efficacy.margin = -0.1", "P(the control's rate − its own > −0.1) > 0.99"),
        ("efficacy.margin = -0.1", "unless the truth is better than «a loss of 0.1»"),
        ("efficacy.margin = 0.1", "unless the truth is better than «no effect»"),
        ("trial.null_margin = 0.05", "unless the truth is better than a benefit of 0.05"),
        ("TIMED; efficacy.margin = 1.3", "unless the truth is better than «a ratio of 1.3»"),
        ("TIMED; efficacy.margin = 0.8", "P(its hazard ratio against the control < 0.8)"),
        ("TIMED; outcome.better = 'shorter'", "P(its hazard ratio against the control > «1»)"),
        ("SINGLE; outcome.better = 'lower'", "P(its rate < 0.3) > 0.99"),
        ("harm = { test = 'z', below = 0.01 }", "z-test for (its rate − the control's < «0») < 0.01"),
        ("efficacy.final = 0.9", "> 0.99 (at the final analysis, 0.9)"),
        ("looks.outcomes = [20, 40, 60]; efficacy.at = [1, 3]", "at looks 1 and 3 if"),
        ("SINGLE; equivalence = { probability = 'equivalent', than = 0.3, margin = 0.1, above = 0.9 }", "0.1 of 0.3"),
        ("FUTILE", "«not binding"),
        ("FUTILE; futility.binding = true", "This rule is binding"),
        ("allocation.rule = 'ucb'", "not randomised"),
        ("PREDICT", "an exact sum"),
        ("PREDICT; NORMAL; futility.draws = 475", "475 draws, with a standard error of 0.01 at 0.05"),
        (
            "looks.outcomes = { start = 10, every = 1 }",
            "90 interim looks, when the outcomes seen reach 10 to 99 in steps",
        ),
        (
            "arms.drug.prior = { dist = 'beta', mean = 0.3, ess = 20 }",
            "Beta(6, 14), with mean 0.3 and worth 20 patients",
        ),
        ("arms.drug.label = '{} <b>'", "drug ({} <b>)"),
        ("EVEN; outcome.delay = 2; trial.time_unit = 'Weeks'", "2 per week"),
        ("EVEN; outcome.delay = 2; trial.time_unit = 'mois'", "2 mois after"),
    ],
)
def test_phrases(edits, phrase, build, words):
    assert phrase in words(build(edits))


def test_the_automatic_bound_is_shown_only_once_calibrated(build):
    protocol = build("efficacy.final = 0.9876")
    before, after = (str(describe(protocol, protocol.designs["fixed"], calibrated)) for calibrated in (False, True))
    assert "0.9876" not in before
    assert "0.9876" in after
    assert "is calibrated" in before


CHANGES = {
    "THREE; EVEN; outcome.dropout = 0.1; FUTILE; efficacy.then = 'replace_control'": "trial.alpha = 0.1; "
    "trial.null_margin = 0.1; trial.max_events = 60; trial.time_unit = 'day'; outcome.name = 'x'; outcome.delay = 2; "
    "outcome.missing = 'failure'; accrual.ramp_up = 2; accrual.pause = 2; accrual.process = 'poisson'; SUBGROUPS; "
    "allocation.block_size = 6; allocation.method = 'simple'; futility.first_control_only = true; "
    "efficacy.scale = 'ratio'; efficacy.then = 'stop_arm'; arms.drug.max_patients = 30; arms.drug.opens.time = 3; "
    "arms.drug.opens.enrolled = 9; drift = 0.1; scenarios.s.delay = 1; scenarios.s.dropout = 0; simulation.seed = 2",
    "THREE; THOMPSON; allocation.min = 0.1": "allocation.burn_in = 9; allocation.update_every = 5; "
    "allocation.window = 9; allocation.power = [2]; allocation.control = 'sqrt'; allocation.max = { drug = 0.5 }; "
    "allocation.bounds = 'clip'; allocation.rescale_bounds = true; allocation.suspend_below = 0.2; "
    "allocation.rule = 'information'; allocation.rule = 'greedy'",
    "THREE; allocation.rule = 'trippa'": "allocation.gamma = 1; allocation.eta = 1; allocation.nu = 1",
    "allocation = { rule = 'softmax', temperature = 1 }": "allocation.temperature = 2",
    "allocation.rule = 'ucb'": "allocation.c = 2",
    "allocation = { rule = 'epsilon_greedy', epsilon = { start = 1, floor = 0.1, over = 9 } }": (
        "allocation.epsilon = 0.1; allocation.epsilon.over = 8; allocation.epsilon.floor = 0.2; "
        "allocation.epsilon.decay = 'geometric'"
    ),
    "NORMAL; PREDICT": "outcome.sd_known = true; scenarios.s.sd = 3; futility.scope = 'trial'; futility.draws = 99",
    "COUNT": "outcome.exposure = 2; outcome.dispersion = 1; scenarios.s.dispersion = 1",
    "TIMED": "outcome.follow_up = 9; trial.follow_up = 9; outcome.dropout = { probability = 0.1, by = 2 }; "
    "truth.control.shape = 2; truth.drug.after = 2; drift = { ratio = 2, shape = 'step', at = 3 }",
    "THREE; SPEND; arms.drug.max_patients = 30": "efficacy.adjust = 'dunnett'; efficacy.spending = 'obrien_fleming'; "
    "trial.controls = 'all'",
}


def each_change():
    for start, changes in CHANGES.items():
        for change in changes.split("; "):
            yield start, change


@pytest.mark.parametrize(("start", "change"), list(each_change()))
def test_every_setting_changes_the_words(start, change, build, words):
    def unmarked(edits):
        return re.sub("[«»]", "", words(build(edits)))

    assert unmarked(f"{start}; {change}") != unmarked(start)


def test_the_starter_is_valid_with_and_without_its_suggested_prior(words):
    assert "Thompson" in words(parse(starter_text()))
    assert "made robust" in words(parse(starter_text().replace("# prior =", "prior =")))


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_examples_of_the_reference_load(example, words):
    assert "is declared effective" in words(from_document(to_document(EXAMPLES[0]) | to_document(example)))


def test_the_reference_names_every_key():
    def descendants(table):
        return [each for child in table.__subclasses__() for each in (child, *descendants(child))]

    code = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", REFERENCE))))
    assert {key for table in descendants(Table) for key in slots(table)} - code == set()
