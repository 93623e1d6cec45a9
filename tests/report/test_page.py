import html
import re
from dataclasses import replace

import pandas as pd
import pytest
from scipy import stats

import trialdesign as td
from tests.report.runs import COMMANDS, PROTOCOLS, page, run
from trialdesign.model.check.result import Comparison, DatasetCheck, SolverCheck
from trialdesign.model.sampling.diagnostics import Diagnostics
from trialdesign.protocol import parse
from trialdesign.report.analysis.page import margins_drawn
from trialdesign.report.planning.pages import account_of
from trialdesign.report.sections import check, regulator, reproduction, sample_size, stopping
from trialdesign.report.view import View


def words(markup):
    return " ".join(html.unescape(re.sub(r"<style>.*?</style>|<[^>]+>", " ", markup, flags=re.S)).split())


def part(name, anchor):
    found = re.search(f'<section id="{anchor}".*?</section>', page(name), re.S)
    return words(found[0]) if found else None


@pytest.mark.parametrize(
    ("name", "trials"), [*((name, 40) for name in [*PROTOCOLS, *COMMANDS]), ("doses", 1), ("assurance", 1)]
)
def test_every_kind_of_trial_renders_without_holes(name, trials):
    markup = page(name, trials)
    assert not re.findall(r"\b(?:nan|NaN|inf|Infinity|None|undefined)\b", markup)
    assert set(re.findall(r'href="#([\w-]+)"', markup)) <= set(re.findall(r'<section id="([\w-]+)"', markup))
    assert len(markup) < 1_000_000


def test_sections_come_in_order():
    assert re.findall(r'<section id="(\w+)"', page("doses")) == [
        *("summary", "design", "scenarios", "priors", "characteristics", "stopping", "sample_size", "allocation"),
        *("arms", "regret", "estimation", "estimators", "follow_up", "examples", "check", "limitations"),
        *("regulator", "glossary", "reproduction"),
    ]


@pytest.mark.parametrize(
    ("name", "anchors"),
    [("one_arm_many_looks", ["allocation", "arms", "regret"]), ("ordinal", ["stopping", "follow_up", "allocation"])],
)
def test_sections_that_do_not_apply_vanish(name, anchors):
    assert [part(name, anchor) for anchor in anchors] == [None] * len(anchors)


@pytest.mark.parametrize(
    ("name", "anchor", "expected"),
    [
        ("assurance", "summary", "Assurance"),
        ("assurance", "glossary", "Power averaged over truths"),
        ("stress", "glossary", "Tilt bound A guaranteed ceiling"),
        ("calibrate", "answer", "Alpha: the highest type I error"),
        ("calibrate", "answer", "efficacy, look 1 to final 0.999"),
        ("bandits", "summary", "it enrols 120 patients, and puts"),
        ("assurance", "priors", "improper"),
        (
            "bandits",
            "allocation",
            "under a_design_with_a_long_name_0 and a_design_with_a_long_name_1 is not randomised",
        ),
        ("bandits", "regret", "Lai–Robbins: 2.5 × ln(patients)"),
        ("crowded", "summary", "of the 50 scenarios"),
        ("crowded", "allocation", "Other arms"),
        ("doses", "priors", "Components of a mixture"),
        ("doses", "limitations", "no null scenario has drift"),
        ("one_arm_many_looks", "design", "Looks 1 to 2,000 1 to 2,000 0.99"),
        ("subgroups", "estimation", "log rate ratio against the control"),
        ("subgroups", "arms", "drug / severe"),
        ("survival", "regret", "log hazard ratios"),
    ],
)
def test_wording(name, anchor, expected):
    assert expected in part(name, anchor)


def test_a_glossary_holds_only_the_terms_used():
    assert "Tilt bound" not in part("doses", "glossary") and "Assurance" not in part("doses", "glossary")


def test_the_first_screen_gives_the_range_of_power_over_scenarios_that_it_does_not_show():
    power = run("crowded").metrics.query("design == 'proposed' and metric == 'power'").estimate
    low, high = re.search(
        r"In the 49 scenarios where a claim can be true, power is (\d+)% to (\d+)%", part("crowded", "summary")
    ).groups()
    assert [int(low), int(high)] == pytest.approx([100 * power.min(), 100 * power.max()], abs=0.5)


def test_a_run_without_the_benchmark_names_the_option_that_adds_it():
    assert "--design fixed" in words(regulator.build(View(run("doses", designs=("proposed",)))).body)
    assert "--design fixed" not in part("doses", "regulator")


def test_plus_or_minus_is_one_standard_error_in_a_comparison():
    result = td.compare(parse(PROTOCOLS["survival"].replace("late", "works")), trials=400)
    row = result.differences.query("scenario == 'works' and metric == 'sample_size'").iloc[0]
    table = account_of(result).answer.table
    cell = next(cells for cells in table.rows if cells[0] == "works")[table.head.index("Expected sample size")]
    assert float(cell.split(" ± ")[1]) == float(f"{row.mcse:.0e}")


def test_spending_bounds_are_shown_as_numbers():
    first = re.search(r"Look 1 30 (\S+)", part("survival", "design"))[1]
    assert float(first) == pytest.approx(2 * stats.norm.sf(stats.norm.isf(0.0125) * 3**0.5), rel=1e-3)


def test_pooled_looks_lose_no_trial():
    results = run("one_arm_many_looks")
    shares = stopping._shares(View(results), "proposed", "works")
    rows = results.stopping.query("design == 'proposed' and scenario == 'works'")
    assert sum(map(sum, shares.values())) == pytest.approx(1)
    assert shares["efficacy"][1] == pytest.approx(rows.query("500 < analysis <= 1000").probability.sum())


def test_the_size_curve_is_the_distribution():
    results = run("doses")
    curve = sample_size._curve(View(results), "proposed", "works", 200)
    rows = results.sample_sizes.query("design == 'proposed' and scenario == 'works'")
    assert len(curve.x) > 4
    assert curve.y == pytest.approx([rows.probability[rows.patients <= size].sum() for size in curve.x])


def test_the_command_repeats_a_partial_run():
    body = words(reproduction.build(View(run("doses", scenarios=("null", "works")))).body)
    assert "simulate protocol.toml --trials 40 --seed 1 --scenario null --scenario works " in body


def test_analyses_handed_to_nuts_are_counted():
    rescues = pd.DataFrame([("proposed", "works", 3)], columns=["design", "scenario", "analyses"])
    body = words(check.build(View(replace(run("doses"), rescues=rescues))).body)
    assert "proposed The high dose works 3 75" in body
    assert "handed to NUTS" not in part("doses", "check")


def checked(status, r_hat):
    comparisons = (Comparison("P(better)", "low", 0.91234, 0.9061, 0.004),)
    dataset = DatasetCheck("works, trial 1", comparisons, Diagnostics(r_hat, 812.4, None, 0, 4, 2000), status)
    found = SolverCheck("exact", 3e-13, (dataset,), status)
    return words(check.build(View(replace(run("doses"), checks={"proposed": found, "fixed": found}))).body)


def test_the_check_tells_each_of_its_outcomes():
    agrees = checked("agrees", 1.0021)
    assert "agrees with PyMC for proposed and fixed" in agrees and "skipped" not in agrees
    assert "1.002 812 – 0 4 2,000 1.6" in agrees and "P(better) Low dose 0.912 0.906 ± 0.004" in agrees
    assert "inconclusive" in checked("inconclusive", None) and "agrees" not in checked("inconclusive", None)
    assert "skipped" in part("doses", "check") and "NUTS itself" not in part("doses", "check")
    sampled = words(check.build(View(replace(run("doses"), solvers={"proposed": "nuts", "fixed": "nuts"}))).body)
    assert "NUTS itself" in sampled and "skipped" not in sampled


@pytest.mark.parametrize(
    ("outcome", "margin", "places"),
    [
        ('type = "normal", sd = 2, better = "lower"', "margin = -0.8", [0.8]),
        ('type = "binary", better = "higher"', "margin = -0.1", [-0.1]),
        ('type = "count", better = "lower"', "margin = 1.25", [0.22314]),
        ('type = "binary", better = "higher"', 'margin = 0.8, scale = "ratio"', []),
        ('type = "binary", better = "higher"', "margin = 0", []),
    ],
)
def test_a_margin_is_drawn_where_it_lies_on_the_effects_axis(outcome, margin, places):
    protocol = td.parse(f"""
        trial = {{ name = "Non-inferiority", max_patients = 20 }}
        outcome = {{ {outcome} }}
        arms = {{ old = {{ control = true }}, new = {{}} }}
        efficacy = {{ probability = "better", {margin}, above = 0.975 }}
        scenarios.same.truth = {{ old = 0.5, new = 0.5 }}
    """)
    assert margins_drawn(protocol.designs["proposed"]) == pytest.approx(places, abs=1e-5)
