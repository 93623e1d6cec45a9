"""The answer of a planning command, at the terminal."""

from rich import box
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from trialdesign.cli.terminal import STYLES, out
from trialdesign.report.blocks import Answer
from trialdesign.report.tables import Table as ReportTable

MOST_ROWS, LONGEST_WORD = 30, 20


def print_answer(answer: Answer) -> None:
    out.print(answer.headline, style=f"bold {STYLES[answer.tone]}")
    for sentence in answer.sentences:
        out.print(Padding(Text(sentence), (0, 0, 0, 2), expand=False))
    if answer.table:
        _print_table(answer.table)


def _print_table(source: ReportTable) -> None:
    """No number or word is broken: the columns that do not fit are left to the report."""
    rows = [["" if place else row[0], *row[1:]] for group in source.groups for place, row in enumerate(group)]
    shown = [
        [*row[: source.labels], *(cell.replace(" ± ", "±") for cell in row[source.labels :])]
        for row in rows[:MOST_ROWS]
    ]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    room = out.width - 2
    for place, cells in enumerate(zip(source.head, *shown, strict=True)):
        is_label = place < source.labels
        width = min(max(len(word) for cell in cells for word in cell.split() or [""]), LONGEST_WORD)
        width = max(width, min(max(map(len, cells[1 if len(source.head) > 4 else 0 :])), LONGEST_WORD))
        if (room := room - width - 2) < -2 and place > source.labels:
            break
        table.add_column(
            Text(cells[0]),
            overflow="fold",
            justify="left" if is_label else "right",
            width=None if is_label else width,
            min_width=width,
        )
    for row in shown:
        table.add_row(*map(Text, row[: len(table.columns)]))
    out.print(f"\n{source.caption}", style="bold")
    out.print(table)
    is_cut = len(rows) > MOST_ROWS or len(table.columns) < len(source.head)
    if note := f"{source.note.strip()} {'The report has the rest of this table.' * is_cut}".strip():
        out.print(note, style="dim")
