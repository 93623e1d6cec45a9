"""Finding the wanted columns of a table among titles, notes and empty rows."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain, islice
from pathlib import Path
from typing import TypeVar

from trialdesign.sheets.cells import Cell, SheetError, heading_key, is_blank, name_key, text_of
from trialdesign.sheets.grids import Grid, read_grids
from trialdesign.sheets.numbers import marks_shown, read_number

T = TypeVar("T")
Row = tuple[int, list[Cell]]

MOST_ROWS = 200_000
_HEADER_WITHIN = _NOTES_WITHIN = 50
_TOTAL = re.compile(r"(grand )?totals?:?|sum:?", re.IGNORECASE)
_NOTE = re.compile(r"[#*†`].*|(notes?|sources?)\b.*|\S+( \S+){2,}", re.IGNORECASE)


@dataclass(frozen=True)
class Sheet:
    """The wanted columns that a table has, by the caller's names for them."""

    file: str
    rows: tuple[int, ...]  # as a spreadsheet numbers them
    columns: Mapping[str, tuple[Cell, ...]]
    headings: Mapping[str, str]  # as the file spells them
    unused: tuple[str, ...]  # the headings of the other columns
    skipped: tuple[str, ...]  # the notes and totals below the table, in words for the user
    separator: str | None

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def fault(self, name: str, index: int, reason: str) -> str:
        """A sentence on the `index`-th cell of a column, which `reason` completes."""
        text = text_of(self.columns[name][index])
        shown = f"“{text[:60]}”" if text else "an empty cell"
        return f"row {self.rows[index]}, column “{self.headings[name]}”: {shown} {reason}"

    def convert(self, name: str, read: Callable[[Cell], T]) -> list[T]:
        """`read` of every cell. It raises ValueError with a reason; all such faults are reported together."""
        values: dict[Cell, T] = {}
        reasons: dict[Cell, str] = {}
        cells = self.columns[name]
        for cell in set(cells):
            try:
                values[cell] = read(cell)
            except ValueError as error:
                reasons[cell] = str(error)
        if reasons:
            counts, faults = Counter(cells), []
            for index, cell in enumerate(cells):
                if (reason := reasons.pop(cell, None)) is not None:  # each wrong value is told once
                    faults.append(self.fault(name, index, reason) + f" ({counts[cell]:,} rows)" * (counts[cell] > 1))
            raise SheetError(self.file, faults)
        return [values[cell] for cell in cells]

    def texts(self, name: str) -> list[str]:
        return self.convert(name, text_of)

    def numbers(self, name: str) -> list[float | None]:
        """A column's numbers, None where blank."""
        read = self.number_reader(name)
        return self.convert(name, lambda cell: None if is_blank(cell) else read(cell))

    def number_reader(self, name: str) -> Callable[[Cell], float]:
        """Reads a column's cells. Whether 1.234 is more than a thousand is settled by the numbers around it."""
        marks = cache(lambda: self._decimal_marks(name))
        return lambda cell: read_number(cell, marks)

    def _decimal_marks(self, name: str) -> set[str]:
        marks = marks_shown(self.columns[name]) or marks_shown(chain(*self.columns.values()))
        if marks or self.separator not in (",", ";"):
            return marks
        # Spreadsheets separate by semicolons just where the comma is the decimal mark.
        usual, other = (".", ",") if self.separator == "," else (",", ".")
        return set() if any(other in text_of(cell) for cell in self.columns[name]) else {usual}


def read_sheet(
    path: str | Path,
    wanted: Mapping[str, Sequence[str]],
    required: Collection[str],
    worksheet: str | None = None,
    most_rows: int = MOST_ROWS,
) -> Sheet:
    """Reads a CSV or Excel table, or raises SheetError.

    `wanted` gives the headings that each column may have; the first of them wins over the others. The header is the
    first row that has every `required` column.
    """
    path = Path(path)
    grid, header = _find_table(path, {name: wanted[name] for name in required}, worksheet)
    places = _places(path.name, header, wanted)
    body = list(islice((row for row in grid.rows if row[1].count("") < len(row[1])), most_rows + _NOTES_WITHIN + 1))
    skipped = _drop_notes(body) if len(body) <= most_rows + _NOTES_WITHIN else ()
    if len(body) > most_rows:
        raise SheetError(path.name, [f"it has more than the limit of {most_rows:,} rows"])
    if grid.separator:
        _check_widths(path.name, header, body, grid.separator)
    return Sheet(
        path.name,
        tuple(number for number, _ in body),
        {name: tuple(row[at] if at < len(row) else "" for _, row in body) for name, at in places.items()},
        {name: text_of(header[at]) for name, at in places.items()},
        tuple(text_of(cell) for at, cell in enumerate(header) if cell != "" and at not in places.values()),
        skipped,
        grid.separator,
    )


def _matches(row: list[Cell], headings: Sequence[str]) -> list[int]:
    keys = [heading_key(cell) for cell in row]
    first, *others = map(heading_key, headings)
    return [at for at, key in enumerate(keys) if key == first] or [at for at, key in enumerate(keys) if key in others]


def _find_table(path: Path, required: Mapping[str, Sequence[str]], worksheet: str | None) -> tuple[Grid, list[Cell]]:
    """The grid is left at the row after its header."""
    found, seen = [], []
    for grid in _chosen(path, worksheet):
        for _, row in islice(grid.rows, _HEADER_WITHIN):
            missing = [name for name, headings in required.items() if not _matches(row, headings)]
            if not missing:
                found.append((grid, row))
                break
            seen.append((missing, [text_of(cell) for cell in row if cell != ""]))
        if found and grid.separator:
            break
    if len(found) > 1:
        titles = ", ".join(f"“{grid.worksheet}”" for grid, _ in found)
        raise SheetError(path.name, [f"several worksheets hold such a table ({titles}); name one, or keep only one"])
    if found:
        return found[0]
    if not any(cells for _, cells in seen):
        raise SheetError(path.name, ["it is empty"])
    missing, cells = min(seen, key=lambda row: (len(row[0]), -len(row[1])))
    lacking = " and ".join(f"no column “{required[name][0]}”" for name in missing)
    raise SheetError(path.name, [f"it has {lacking}; its headings seem to be: {', '.join(cells)[:300]}"])


def _chosen(path: Path, worksheet: str | None) -> list[Grid]:
    grids = read_grids(path)
    if worksheet is None:
        return grids
    titles = [grid.worksheet for grid in grids if grid.worksheet]
    chosen = [grid for grid in grids if grid.worksheet and name_key(grid.worksheet) == name_key(worksheet)]
    if not chosen:
        raise SheetError(path.name, [f"it has no worksheet “{worksheet}”; it has {', '.join(titles) or 'none'}"])
    return chosen


def _places(file: str, header: list[Cell], wanted: Mapping[str, Sequence[str]]) -> dict[str, int]:
    matches = {name: _matches(header, headings) for name, headings in wanted.items()}
    faults = [
        " and ".join(f"column {at + 1} (“{text_of(header[at])}”)" for at in found) + f" could each be “{name}”"
        for name, found in matches.items()
        if len(found) > 1
    ]
    if faults:
        raise SheetError(file, faults)
    return {name: found[0] for name, found in matches.items() if found}


def _drop_notes(body: list[Row]) -> tuple[str, ...]:
    """Removes totals and remarks from the end. Text that also stands in a row above is data, however long."""
    skipped: list[str] = []
    while body:
        number, row = body[-1]
        first, *others = (text_of(cell) for cell in row if cell != "")
        is_note = _TOTAL.fullmatch(first) or (not others and _NOTE.fullmatch(first))
        if not is_note or any(name_key(first) in map(name_key, above) for _, above in body[:-1]):
            break
        skipped.insert(0, f"Row {number} (“{first[:60]}”) is taken for a note or a total, and left out.")
        body.pop()
    return tuple(skipped)


def _check_widths(file: str, header: list[Cell], body: list[Row], separator: str) -> None:
    """A stray separator, such as a decimal comma, moves the cells after it into the wrong columns."""
    width = len(header)
    all_padded = len({len(row) for _, row in body}) == 1
    faults = [
        f"row {number} has {len(row)} cells but the header has {width}; put quotes around a value with {separator!r}"
        for number, row in body
        if len(row) > width and (any(row[width:]) or not all_padded)
    ]
    if faults:
        raise SheetError(file, faults)
