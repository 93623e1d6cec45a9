"""Files as rows of cells, before any row is known to be the header."""

import csv
import io
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from trialdesign.sheets.cells import Cell, SheetError, tidy

_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".sas7bdat", ".xpt", ".dta", ".sav", ".rds", ".parquet")
_HOW_TO_SAVE = "save it as “CSV UTF-8” or as an Excel workbook (.xlsx)"


@dataclass(frozen=True)
class Grid:
    """One way to see a file: a worksheet, or its text split at one separator. Rows come with their numbers."""

    rows: Iterator[tuple[int, list[Cell]]]
    separator: str | None = None
    worksheet: str | None = None


def read_grids(path: Path) -> list[Grid]:
    if path.suffix.lower() in _OTHER_FORMATS:
        raise SheetError(path.name, [f"{path.suffix} files cannot be read; {_HOW_TO_SAVE}"])
    try:
        if path.suffix.lower() in _WORKBOOKS:
            return _worksheets(path)
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SheetError(path.name, [f"it is not UTF-8 text; {_HOW_TO_SAVE}"]) from None
    except OSError as error:
        raise SheetError(str(path), [f"cannot be read: {error.strerror or error}"]) from None
    return [Grid(_split(text, separator, path.name), separator) for separator in ",;\t|"]


def _split(text: str, separator: str, file: str) -> Iterator[tuple[int, list[Cell]]]:
    # An unclosed quotation mark would swallow every row after it, and this extra last row with them.
    reader = csv.reader(io.StringIO(text + "\n\n"), delimiter=separator, skipinitialspace=separator != "\t")
    number, fields = 0, list[str]()
    try:
        for number, fields in enumerate(reader, 1):
            yield number, list(map(tidy, fields))
    except csv.Error as error:
        raise SheetError(file, [f"row {number + 1}: {error}; is a quotation mark left open?"]) from None
    if fields:
        raise SheetError(file, [f"row {number}: a quotation mark is never closed"])


def _worksheets(path: Path) -> list[Grid]:
    tables = _load(path, computed=False)
    if any(cell.data_type == "f" for rows in tables.values() for row in rows for cell in row):
        for title, rows in _load(path, computed=True).items():
            tables[title] = [list(map(_computed, *pair)) for pair in zip(tables[title], rows, strict=True)]
    return [
        Grid(enumerate([[_cell(cell.value) for cell in row] for row in rows], 1), worksheet=title)
        for title, rows in tables.items()
    ]


def _load(path: Path, computed: bool) -> dict[str, list[list[Any]]]:
    from openpyxl import load_workbook

    try:
        with path.open("rb") as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            worksheets = load_workbook(file, read_only=True, data_only=computed).worksheets
            for worksheet in worksheets:
                worksheet.reset_dimensions()  # some programs record a wrong extent, which would cut rows off
            return {worksheet.title: [list(row) for row in worksheet.iter_rows()] for worksheet in worksheets}
    except (BadZipFile, KeyError, ValueError, SyntaxError):
        fault = f"it is damaged, locked by a password or not a workbook; {_HOW_TO_SAVE}"
        raise SheetError(path.name, [fault]) from None


def _computed(written: Any, computed: Any) -> Any:
    """A formula that was never calculated stays a formula, so that it is refused and not taken for a blank."""
    return written if computed.value is None and computed.data_type == "n" else computed


def _cell(value: object) -> Cell:
    if isinstance(value, datetime):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return "" if value is None else tidy(str(value))
