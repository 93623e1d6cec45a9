"""The report of a simulation: its sections, in order."""

from trialdesign.protocol.words.text import counted
from trialdesign.report.page import page
from trialdesign.report.sections import (
    allocation,
    arms,
    characteristics,
    check,
    design,
    estimation,
    estimators,
    examples,
    follow_up,
    limitations,
    priors,
    regret,
    regulator,
    reproduction,
    sample_size,
    scenarios,
    stopping,
    summary,
)
from trialdesign.report.view import View
from trialdesign.study.results import Results

SECTIONS = (
    design.build,
    scenarios.build,
    priors.build,
    characteristics.build,
    stopping.build,
    sample_size.build,
    allocation.build,
    arms.build,
    regret.build,
    estimation.build,
    estimators.build,
    follow_up.build,
    examples.build,
    check.build,
    limitations.build,
    regulator.build,
    reproduction.build,
)


def simulation_page(results: Results) -> str:
    view = View(results)
    extent = (
        f"Simulation report: {counted(len(results.designs), 'design')}, {counted(len(results.scenarios), 'scenario')}, "
        f"{counted(results.trials, 'trial')} of each"
    )
    return page(view.design.trial.name, extent, summary.build(view), (build(view) for build in SECTIONS))
