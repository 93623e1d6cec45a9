"""Files as rows of cells, before any row is known to be the header."""

import csv
import io
import warnings
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

from trialdesign.sheets.cells import Cell, SheetError, tidy

_WORKBOOKS = (".xlsx", ".xlsm")
_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".numbers", ".sas7bdat", ".xpt", ".dta", ".sav", ".rds", ".parquet")
_ROWS_AT_ONCE = 100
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
    content = path.read_bytes()

    @cache
    def workbook(computed: bool) -> Any:
        from openpyxl import load_workbook

        with _reading_workbook(path.name):
            return load_workbook(io.BytesIO(content), read_only=True, data_only=computed)

    def rows(title: str, computed: bool) -> Iterator[Sequence[Any]]:
        """Parsed only as they are asked for, so that neither other worksheets nor rows past a limit cost time."""
        worksheet = workbook(computed)[title]
        worksheet.reset_dimensions()  # some programs record a wrong extent, which would cut rows off
        remaining = worksheet.iter_rows()
        while True:
            with _reading_workbook(path.name):
                batch = list(islice(remaining, _ROWS_AT_ONCE))
            if not batch:
                return
            yield from batch

    titles = [worksheet.title for worksheet in workbook(False).worksheets]
    return [Grid(_values(rows(title, False), rows(title, True)), worksheet=title) for title in titles]


@contextmanager
def _reading_workbook(file: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about styles and extensions, which are not read
            yield
    except (BadZipFile, KeyError, ValueError, SyntaxError, OSError, zlib.error):
        raise SheetError(file, [f"it is damaged, locked by a password or not a workbook; {_HOW_TO_SAVE}"]) from None


def _values(written: Iterator[Sequence[Any]], computed: Iterator[Sequence[Any]]) -> Iterator[tuple[int, list[Cell]]]:
    """The results of formulas take a second reading of the worksheet, which goes only as far as the last formula."""
    results = enumerate(computed, 1)
    for number, row in enumerate(written, 1):
        if any(cell.data_type == "f" for cell in row):
            row = list(map(_computed, row, next(cells for at, cells in results if at == number)))
        yield number, [_cell(cell.value) for cell in row]


def _computed(written: Any, computed: Any) -> Any:
    """A formula that was never calculated stays a formula, so that it is refused and not taken for a blank."""
    return written if computed.value is None and computed.data_type == "n" else computed


def _cell(value: object) -> Cell:
    if isinstance(value, datetime):
        return value
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    return "" if value is None else tidy(str(value))
