"""Error and power as the control moves away from its prior."""

import numpy as np
import pytest
from scipy import special, stats

from tests.evidence.builders import design, text
from trialdesign import parse
from trialdesign.protocol.truth import true_values
from trialdesign.study.conflict import control_values, prior_conflict, with_control_at
from trialdesign.study.running.jobs import Plan
from trialdesign.study.running.runner import Runner


def conflict(protocol, trials):
    return prior_conflict(Plan(protocol.designs["proposed"], 1), protocol.scenarios, trials, Runner(1))


def test_normal_outcomes_follow_the_closed_form():
    table = conflict(parse(text('dist = "normal", mean = 3, sd = 2', "normal", "sd_known = true")), 20_000)
    variance = 100 / 40  # of an arm's mean
    weight = np.where(table.borrowing, 4 / (4 + variance), 1.0)  # of the control's own data
    effect = np.where(table.metric == "power", 5, 0)
    needed = special.ndtri(0.975) * np.sqrt(variance * (1 + weight))
    exact = stats.norm.sf(needed, effect + (1 - weight) * (table.control - 3), np.sqrt(variance * (1 + weight**2)))
    assert (len(table), set(table.trials), table.control.median()) == (28, {2000}, 3)
    assert (abs(table.estimate - exact) < 4 * np.sqrt(exact * (1 - exact) / 2000) + 1e-3).all()
    assert exact[table.metric == "type_1_error"].max() > 0.2


@pytest.mark.parametrize(
    ("prior", "kind"),
    [
        ("", "binary"),
        ('dist = "beta", a = 1, b = 1', "binary"),
        ('dist = "beta", a = 0.001, b = 0.001', "binary"),
        ('dist = "logit_normal", mean = 0, sd = 100', "binary"),
        ('dist = "normal", mean = 0, sd = 100', "normal"),
        ('dist = "gamma", shape = 0.001, rate = 0.001', "count"),
        ('dist = "lognormal", mean = -9, sd = 10', "count"),
    ],
)
def test_nothing_runs_without_an_informative_prior(prior, kind):
    protocol = parse(text(prior, kind))
    assert prior_conflict(Plan(protocol.designs["proposed"], 1), protocol.scenarios, 10_000, runner=None).empty


@pytest.mark.parametrize(
    ("prior", "kind", "centre"),
    [
        ('dist = "beta", mean = 0.998, ess = 5000, robust = 0.5', "binary", 0.998),
        ('dist = "normal", mean = 250000, sd = 1', "normal", 250_000),
        ('dist = "gamma", shape = 40, rate = 4e6', "time_to_event", 1e-5),
    ],
)
def test_the_values_straddle_the_prior(prior, kind, centre):
    values = control_values(design(prior, kind))
    assert (np.diff(values) > 0).all()
    assert values[2] < centre < values[4]


@pytest.mark.parametrize(
    ("kind", "value", "drug"),
    [("binary", 0.5, 0.7), ("normal", -20.0, -15), ("count", 10.0, 6), ("time_to_event", 0.2, 0.1)],
)
def test_an_arm_keeps_its_effect(kind, value, drug):
    protocol = parse(text("", kind))
    proposed = protocol.designs["proposed"]
    moved = with_control_at(proposed, protocol.scenarios["works"], value)
    assert true_values(proposed, moved) == pytest.approx([value, drug])


def test_the_null_follows_a_non_inferiority_margin():
    written = text('dist = "beta", mean = 0.15, ess = 40').replace("above = 0.975", "above = 0.975\nmargin = -0.1")
    errors = conflict(parse(written), 10_000).query("metric == 'type_1_error' and not borrowing")
    assert errors.control.min() >= 0.1  # below it, no arm can lie on the null
    assert 0.005 < errors.estimate.iloc[-1] < 0.045
