"""Numbers written with either decimal mark."""

import math
import re
from collections.abc import Callable, Iterable

from trialdesign.sheets.cells import Cell, text_of


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"[1-9]\d{{0,2}}(?:[{thousands} '’]\d{{3}})+|\d+"
    return re.compile(rf"[+-]?(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][+-]?\d+)?")


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = re.compile(r"-?\d+(?:\.(?:\d\d?|\d{4,}))?")  # most numbers, which need no second thought


def readings(text: str) -> dict[str, float]:
    """The number that `text` is under each decimal mark that makes it one."""
    if _PLAIN.fullmatch(text):
        return dict.fromkeys("." if "." in text else ".,", float(text))
    text = text.replace("−", "-").replace("–", "-")
    return {
        mark: float(re.sub(rf"[^\deE+\-{mark}]", "", text).replace(",", "."))
        for mark, pattern in _PATTERNS.items()
        if pattern.fullmatch(text)
    }


def marks_shown(cells: Iterable[Cell]) -> set[str]:
    """The decimal marks of those numbers that can be read in one way only."""
    found = (readings(cell) for cell in set(cells) if isinstance(cell, str))
    return {mark for reading in found if len(reading) == 1 for mark in reading}


def read_number(cell: Cell, marks: Callable[[], set[str]]) -> float:
    """Raises ValueError with the reason. `marks` gives the decimal marks known to be in use."""
    if isinstance(cell, float):
        return cell
    found = readings(text_of(cell))
    values = set(found.values())
    if len(values) > 1 and len(marks()) == 1:
        values = {found[mark] for mark in marks()}
    if len(values) > 1:
        small, large = sorted(values, key=abs)
        raise ValueError(
            f"could be {small:g} or {large:.0f}; leave out thousands separators, or write one more decimal place"
        )
    if not values or not math.isfinite(value := values.pop()):
        raise ValueError("is not a number")
    return value
