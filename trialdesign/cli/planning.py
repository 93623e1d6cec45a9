"""What the planning commands share: the option `--write`, and how they end."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer
from rich import box
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from trialdesign.cli.simulate import ensure_writable
from trialdesign.cli.terminal import out, progress_bar
from trialdesign.errors import RequestError
from trialdesign.protocol import Protocol

if TYPE_CHECKING:
    from trialdesign.report.planning.account import Answer
    from trialdesign.report.tables import Table as ReportTable
    from trialdesign.study.planning.results import Planned
    from trialdesign.study.runner import Progress

Result = TypeVar("Result", bound="Planned")
OneDesign = Annotated[str, typer.Option("--design", metavar="NAME", help="The design to run.")]
MOST_ROWS, LONGEST_WORD = 30, 20


def run(
    folder: Path,
    work: Callable[["Progress"], Result],
    target: Path | None = None,
    kept: Callable[[Result], Protocol | None] = lambda _: None,
) -> Result:
    """Do the work behind a progress bar, write its report and the protocol `kept` of it, and print its answer."""
    if target and target.is_dir():
        raise RequestError(f"--write {target}: this is a folder; name a file.")
    for place in (folder, target.parent) if target else (folder,):
        ensure_writable(place)
    with progress_bar() as progress:
        result = work(progress)
        progress("Writing the report", None)
        from trialdesign.api.planning import write_protocol
        from trialdesign.report.planning.pages import account_of, write

        account = account_of(result)
        page = write(account, result, folder)
        if target and (protocol := kept(result)):
            write_protocol(protocol, target)
    print_answer(account.answer)
    out.print(f"\nReport: {page}\nTable:  {page.with_suffix('.csv')}", soft_wrap=True)
    if target:
        out.print(f"Wrote:  {target}" if kept(result) else f"Not written: {target}", soft_wrap=True)
    return result


def print_answer(answer: "Answer") -> None:
    from trialdesign.cli.comparison import STYLES

    out.print(answer.headline, style=f"bold {STYLES[answer.tone]}")
    for sentence in answer.sentences:
        out.print(Padding(Text(sentence), (0, 0, 0, 2), expand=False))
    if answer.table:
        _print_table(answer.table)


def _print_table(source: "ReportTable") -> None:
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
