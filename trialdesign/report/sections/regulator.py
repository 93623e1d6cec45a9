"""Where to find what regulators look for in a simulation report, or the command that adds it."""

from trialdesign.report.page import Section, section
from trialdesign.report.view import View


def build(view: View) -> Section:
    results, design = view.results, view.design
    context = {
        "claims": bool(design.efficacy),
        "benchmark": "fixed" in results.designs,
        "stops": bool(view.stopping_designs),
        "conflict": not results.conflict.empty,
        "examples": not results.examples.empty,
        "drift": any(scenario.drift for scenario in view.nulls.values()),
    }
    return section("regulator", "What a regulator looks for", context)
