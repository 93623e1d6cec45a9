"""What `analyze` and `boundaries` show at the terminal."""

import pandas as pd
from rich import box
from rich.table import Column
from rich.table import Table as RichTable
from rich.text import Text

from trialdesign.cli.terminal import out
from trialdesign.protocol import Design
from trialdesign.report import numbers
from trialdesign.report.analysis import tables
from trialdesign.report.analysis.boundaries import boundary_tables
from trialdesign.report.tables import Table, trimmed
from trialdesign.study.monitoring.results import Analysis
from trialdesign.study.monitoring.schedule import amount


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


def print_responses(design: Design, table: pd.DataFrame, as_planned: bool) -> None:
    for shown in boundary_tables(design, table):
        print_table(shown)
    out.print("\nA response is an outcome of 1. No rule fires at any number, or analysis, that is not shown.")
    if len(design.arms) == 2 and as_planned:
        out.print("The arms are split by the ratio. For any other split, give --look and --outcomes.")
    if table.pending.any() and design.predictive_conditions:
        out.print("Predictive rules count the patients pending at the planned rate and delay, as in the CSV file.")


def print_levels(design: Design, table: pd.DataFrame) -> None:
    moments = [f"Look {look}: {amount(design, at)}" for look, at in enumerate(design.schedule[1], 1)] + ["Final"]
    for (section, _, quantity), own in table.groupby(["section", "rule", "quantity"], sort=False):
        rows = [
            [moments[row.analysis - 1], f"{row.side} {numbers.bound(row.bound)}", numbers.fixed(row.z, 3)]
            for row in own.itertuples()
        ]
        print_table(trimmed(f"{section.capitalize()}: {quantity}", ["Analysis", "Bound", "z"], rows, 1))
    out.print()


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
