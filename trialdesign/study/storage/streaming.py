"""A CSV file of any length, from tables that come one at a time."""

import csv
import io
from collections.abc import Callable, Iterable, Iterator

import numpy as np
import pandas as pd


def csv_chunks(tables: Iterable[pd.DataFrame], as_text: Callable[[object], object]) -> Iterator[bytes]:
    """UTF-8, under the first table's headings. A missing value is an empty cell."""
    for place, table in enumerate(tables):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator="\n")
        if not place:
            writer.writerow(table.columns)
        writer.writerows(zip(*(_cells(column, as_text) for _, column in table.items()), strict=True))
        yield text.getvalue().encode()


def _cells(column: pd.Series, as_text: Callable[[object], object]) -> list[object]:
    """Each distinct value is formatted once: most repeat, and `to_csv` would take far longer than the trials."""
    codes, values = pd.factorize(column)
    shown = map("%.10g".__mod__ if column.dtype.kind in "iuf" else as_text, values.tolist())
    return np.array([*shown, ""], object)[codes].tolist()  # the code of a missing value is −1
