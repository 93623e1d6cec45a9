"""The short table that `simulate` ends with."""

from rich import box
from rich.table import Column, Table
from rich.text import Text

from trialdesign.cli.terminal import STYLES, command_line, design_option, out, set_options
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
MOST_SCENARIOS = 12
SETTLING_TRIALS = 100_000


def print_comparison(results: Results, settings: list[str] | None) -> None:
    whole = results.metrics[(results.metrics.arm == "") & results.metrics.metric.isin(list(HEADINGS))]
    if len(next(iter(results.designs.values())).arms) == 1:
        whole = whole[whole.metric != "patients_on_inferior"]
    errors = whole.groupby("metric").mcse.max()  # a column is rounded alike, to what its least sure figure supports
    cells = {
        (row.scenario, row.design, row.metric): (
            numbers.percent if numbers.is_probability(row.metric) else numbers.estimate
        )(row.estimate, errors[row.metric])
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
    if step := _next_step(results, set_options(settings)):
        out.print(f"Next: {step}", soft_wrap=True)


def _next_step(results: Results, changes: list[str]) -> str:
    """The command keeps this run's changes, or it would be about another trial."""
    written = [name for name, design in results.designs.items() if not design.automatic]
    statuses, path = set(results.verdicts[results.verdicts.design.isin(written)].status), results.protocol.path
    if not (statuses and path) or any(design.own_model for design in results.designs.values()):
        return ""
    if "exceeds" in statuses:
        calibrated = path.with_stem(f"{path.stem}_calibrated").as_posix()
        return f"{command_line('calibrate', path, *changes, '--write', calibrated)}   (bounds that hold alpha)"
    if "needs more trials" in statuses and results.trials < SETTLING_TRIALS:
        return f"{command_line('simulate', path, *changes, '--trials', str(SETTLING_TRIALS))}   (a surer type I error)"
    return f"{command_line('stress', path, *changes, *design_option(written[0]))}   (type I error in other nulls)"
