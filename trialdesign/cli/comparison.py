"""The short table that `simulate` ends with."""

from rich import box
from rich.table import Column, Table
from rich.text import Text

from trialdesign.cli.terminal import out
from trialdesign.protocol.words.text import counted
from trialdesign.report import numbers
from trialdesign.report.verdict import findings, unequal_errors
from trialdesign.report.view import View
from trialdesign.study.results import Results

HEADINGS = {
    "type_1_error": "Type I\nerror",
    "power": "Power",
    "sample_size": "Sample\nsize",
    "duration": "Duration",
    "patients_on_inferior": "On inferior\narms",
}
STYLES = {"good": "green", "open": "yellow", "bad": "bold red", "none": ""}
MOST_SCENARIOS = 12


def print_comparison(results: Results) -> None:
    whole = results.metrics[(results.metrics.arm == "") & results.metrics.metric.isin(list(HEADINGS))]
    cells = {
        (row.scenario, row.design, row.metric): (
            numbers.percent if numbers.is_probability(row.metric) else numbers.estimate
        )(row.estimate, row.mcse)
        for row in whole.itertuples()
    }
    shown = [metric for metric in HEADINGS if metric in set(whole.metric)]
    names = Column("Scenario", overflow="fold"), Column("Design", overflow="fold")
    figures = (Column(HEADINGS[metric], justify="right", no_wrap=True) for metric in shown)
    table = Table(*names, *figures, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for scenario in list(results.scenarios)[:MOST_SCENARIOS]:
        for place, design in enumerate(results.designs):
            row = (cells.get((scenario, design, metric), "") for metric in shown)
            table.add_row(Text("" if place else scenario), Text(design), *row)
    name = next(iter(results.designs.values())).trial.name
    out.print(f"{name}: {counted(results.trials, 'trial')} a scenario", style="bold")
    out.print(table)
    if len(results.scenarios) > MOST_SCENARIOS:
        out.print(f"The report has the other {len(results.scenarios) - MOST_SCENARIOS:,} scenarios.")
    view, unbound = View(results), results.verdicts[results.verdicts.metric == "type_1_error_nonbinding"]
    for design, finding in findings(view).items():
        ignoring = " (non-binding futility ignored)" if design in set(unbound.design) else ""
        out.print(Text.assemble(f"{design}: worst type I error{ignoring} ", (finding.brief, STYLES[finding.tone])))
    if warning := unequal_errors(view):
        out.print(warning)
