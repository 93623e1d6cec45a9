"""Every result of the API shows as a table, in which users' text stays text."""

from typing import get_args

import pytest

import trialdesign as td
from trialdesign.api.notebook import Shown

PROTOCOL = td.parse("""
trial = { name = "<script>Trial", max_patients = 60 }
outcome = { type = "normal", better = "higher", sd = 1, sd_known = true }
arms = { control = { control = true }, "<script>drug".prior = { dist = "normal", mean = 0, sd = 4 } }
looks = { outcomes = [30] }
efficacy = { probability = "better", above = 0.99 }
scenarios."<script>null".truth = { control = 0, "<script>drug" = 0 }
scenarios."<script>works".truth = { control = 0, "<script>drug" = 1 }
""")


def analysis(folder):
    td.export_trial(PROTOCOL, folder / "trial.csv", look=1)
    return td.analyze(PROTOCOL, folder / "trial.csv", check=False, replays=0)


RESULTS = {
    "Results": (lambda _: td.simulate(PROTOCOL, trials=200, designs="proposed", check=False), "Type I error"),
    "Priors": (lambda _: td.priors(PROTOCOL), "0.0625"),  # its worth in patients is 1 / 4²
    "Calibration": (lambda _: td.calibrate(PROTOCOL, trials=1000), "Calibrated"),
    "Comparison": (lambda _: td.compare(PROTOCOL, trials=500), "fixed"),
    "Sizing": (lambda _: td.size(PROTOCOL, trials=500), "Power"),
    "Sweep": (lambda _: td.sweep(PROTOCOL, {"efficacy.above": [0.98, 0.995]}, trials=100), "0.995"),
    "Stress": (lambda _: td.stress(PROTOCOL, trials=100, points=3), "Drift"),
    "Analysis": (analysis, "0.99"),
    "Qualification": (lambda _: td.qualify(cases="mixture_worth"), "Priors and analyses"),
}


@pytest.mark.parametrize("kind", RESULTS)
def test_a_result_shows_as_a_table(kind, tmp_path):
    make, expected = RESULTS[kind]
    result = make(tmp_path)
    html = result._repr_html_()
    assert type(result).__name__ == kind
    assert expected in html[html.index("<table") :]
    assert "<script>" not in html
    assert "&lt;script&gt;" in html or kind == "Qualification"


def test_no_result_is_left_out():
    assert {kind.__name__ for kind in get_args(Shown)} == set(RESULTS)
