"""Single cells, and how their text is compared."""

import re
import unicodedata
from datetime import datetime
from functools import lru_cache

from trialdesign.errors import RequestError

# A CSV file holds only text; Excel keeps numbers and dates as such. An empty cell is "".
Cell = str | float | datetime

_BLANKS = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", ".", "-", "–", "—"})
_FAULTS_SHOWN = 10


class SheetError(RequestError):
    """A table that cannot be read without guessing."""

    def __init__(self, file: str, faults: list[str]) -> None:
        lines = [f"{file}: {fault}" for fault in faults[:_FAULTS_SHOWN]]
        if len(faults) > _FAULTS_SHOWN:
            lines.append(f"{file}: and {len(faults) - _FAULTS_SHOWN:,} more")
        super().__init__("\n".join(lines))


@lru_cache(maxsize=16_384)  # most cells repeat
def tidy(text: str) -> str:
    """Text with one spelling of each letter and digit, single spaces, and no invisible characters."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub("[\u200b\ufeff\u00ad]", "", text))
        text = re.sub("[\uff01-\uff5e]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    return " ".join(text.replace("\0", "").split())


def text_of(cell: Cell) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return cell if isinstance(cell, str) else cell.isoformat(" ").removesuffix(" 00:00:00")


def is_blank(cell: Cell) -> bool:
    """Whether a cell is empty, or holds what R, SAS, pandas or Excel write for a missing value."""
    return isinstance(cell, str) and cell.lower() in _BLANKS


@lru_cache(maxsize=4096)
def name_key(cell: Cell) -> str:
    """What two spellings of a name share: "Entry date", "entry_date" and "ENTRY-DATE" have one key."""
    return re.sub(r"[\s_]+|(?<=\w)[-.](?=[^\W\d])", " ", tidy(text_of(cell)).casefold()).strip()


def heading_key(cell: Cell) -> str:
    """Looser still, so that "EntryDate", "Patient no." and "Time (weeks)" are found."""
    return re.sub(r"[ .:()]", "", name_key(cell))
