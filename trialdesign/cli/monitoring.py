"""What `analyze` and `boundaries` show at the terminal."""

from rich import box
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from trialdesign.cli.terminal import out
from trialdesign.report.analysis import tables
from trialdesign.report.tables import Table
from trialdesign.study.monitoring.results import Analysis


def print_table(table: Table) -> None:
    if not table:
        return
    columns = (
        Column(Text(heading), overflow="fold", justify="left" if place < table.labels else "right")
        for place, heading in enumerate(table.head)
    )
    shown = RichTable(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for rows in table.groups:
        for place, (first, *others) in enumerate(rows):
            shown.add_row(*map(Text, ("" if place else first, *others)))
    out.print(f"\n{table.caption}", style="bold")
    out.print(shown)
    if table.note.strip():
        out.print(table.note.strip(), style="dim")


def print_analysis(analysis: Analysis) -> None:
    as_of = f", data to {analysis.as_of}" if analysis.as_of else ""
    out.print(f"{analysis.design.trial.name}{as_of}", style="bold")
    out.print(f"\n{analysis.headline}.", style="bold")
    if analysis.recommendation:
        out.print(" ".join(analysis.recommendation))
    out.print(analysis.position)
    for caution in analysis.cautions:
        out.print(f"Caution: {caution}", style="yellow")
    for make in (tables.rules, tables.patients, tables.categories, tables.history, tables.posteriors, tables.chances):
        print_table(make(analysis))
    if analysis.notes:
        out.print()
    for note in analysis.notes:
        out.print(f"Note: {note}", style="dim")
    out.print()
