"""Tables as plain text in rows, for the `table` macro."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

from trialdesign.report.numbers import MISSING

PHONE_CHARACTERS, HEADING_CHARACTERS, PHONE_COLUMNS = 48, 60, 7  # that fit across a phone
SHORTEST_LINE = 12  # characters to which words may wrap


@dataclass(frozen=True)
class Table:
    caption: str
    head: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 1  # leading columns of words; the rest hold numbers
    note: str = ""
    pairs: Sequence[str] = ()  # headings above `head`, each over two columns of numbers

    def __bool__(self) -> bool:
        return bool(self.rows) and len(self.head) > self.labels

    @property
    def groups(self) -> list[list[Sequence[str]]]:
        """Runs of rows that share their first cell, which is shown once."""
        if self.labels == 1:
            return [[row] for row in self.rows]
        return [list(rows) for _, rows in groupby(self.rows, key=lambda row: row[0])]

    @property
    def phone_columns(self) -> int:
        """0 if it fits a phone as it is. Otherwise labels go above their numbers, which take so many columns."""
        width = 0
        for place, (heading, *cells) in enumerate(zip(self.head, *self.rows, strict=True)):
            longest = max(map(len, cells))
            if place < self.labels:
                longest = max([min(longest, SHORTEST_LINE), *map(len, " ".join(cells).split())])
            width += 2 + max([longest, *map(len, heading.split())])
        if width <= PHONE_CHARACTERS:
            return 0
        figures, longest = len(self.head) - self.labels, max(map(len, " ".join(self.head[self.labels :]).split()))
        most = min(max(HEADING_CHARACTERS // longest, 3), PHONE_COLUMNS)
        return len(self.pairs) or math.ceil(figures / math.ceil(figures / most))


def trimmed(caption: str, head: Sequence[str], rows: Iterable[Sequence[str]], labels: int, note: str = "") -> Table:
    """Without the rows and columns that have no number in them."""
    filled = [row for row in rows if any(cell != MISSING for cell in row[labels:])]
    kept = [place for place in range(len(head)) if place < labels or any(row[place] != MISSING for row in filled)]
    cells = [[row[place] for place in kept] for row in filled]
    return Table(caption, [head[place] for place in kept], cells, labels, note)
