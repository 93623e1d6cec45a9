"""What each scenario takes to be true."""

from trialdesign.protocol import describe_scenario
from trialdesign.report.page import Section, section
from trialdesign.report.view import View

TRUTHS = 300


def build(view: View) -> Section:
    results, shown = view.results, view.fitting(max(len(view.design.cells), 5), TRUTHS)
    described = [
        (view.scenarios[name], name, describe_scenario(results.protocol, results.scenarios[name])) for name in shown
    ]
    return section("scenarios", "Scenarios", {"scenarios": described, "note": view.note(shown)})
