"""Dates as people write them. Which comes first, the day or the month, is never guessed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, time
from functools import lru_cache

from trialdesign.sheets.cells import Cell

_WITH_TIME = re.compile(r"(.+?)(?:[ T:]+(\d{1,2}:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[AP]M)?))?", re.IGNORECASE)
_NUMERIC = re.compile(r"(\d{1,4})([-/.]) ?(\d{1,2})\2 ?(\d{1,4})")
_ISO = re.compile(r"\d{4}-\d\d-\d\d.*|(19|20)\d{6}")
_NAMED_MONTH = ("%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%Y %b %d", "%d %b %y")
_CLOCKS = ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M%p", "%I:%M:%S%p")


def orders_shown(cells: Iterable[Cell]) -> set[str]:
    """The orders of those dates that can be read in one way only, such as 31/01/2024."""
    found = (_readings(cell) for cell in set(cells) if isinstance(cell, str) and not _ISO.fullmatch(cell))
    return {order for reading in found if len(reading) == 1 for order in reading} - {"plain"}


def read_date(cell: Cell, orders: set[str]) -> datetime | None:
    """None for what is no date. `orders` are those in use; ValueError gives the reason where they leave a doubt."""
    if not isinstance(cell, str):
        return cell if isinstance(cell, datetime) else None
    found = _readings(cell)
    if "plain" in found or not found:
        return found.get("plain")
    fitting = {date for order, date in found.items() if order in orders}
    if len(orders) == 1 and not fitting:
        raise ValueError(f"is not in the order {orders.copy().pop()}")
    dates = fitting if len(orders) == 1 else set(found.values())
    if len(dates) > 1:
        either = " or ".join(f"{date.day} {date:%B %Y}" for date in sorted(dates))
        raise ValueError(f"could be {either}; give the order with --dates {' or '.join(found)}")
    return dates.pop()


def _readings(text: str) -> dict[str, datetime]:
    """By the order that gives each; "plain" where the order is evident."""
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text)
            return {"plain": moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment}
    if text.replace(".", "", 1).isdigit() or not (parts := _WITH_TIME.fullmatch(text)):
        return {}
    clock = _first_fit(parts[2].replace(" ", ""), _CLOCKS) if parts[2] else datetime.combine(datetime.min, time())
    return {order: datetime.combine(day, clock.time()) for order, day in _days(parts[1]).items() if day and clock}


@lru_cache(maxsize=16_384)  # many rows share a day
def _days(text: str) -> dict[str, datetime | None]:
    if not (numeric := _NUMERIC.fullmatch(text)):
        words = re.findall(r"\d+|[^\W\d]+", text)
        return {"plain": _first_fit(" ".join(words), _NAMED_MONTH)} if len(words) == 3 else {}
    first, _, second, third = numeric.groups()
    if len(first) == 4:
        forms = {"plain": "%Y %m %d"}
    elif len(third) == 4:
        forms = {"dmy": "%d %m %Y", "mdy": "%m %d %Y"}
    else:
        forms = {"dmy": "%d %m %y", "mdy": "%m %d %y", "ymd": "%y %m %d"}
    return {order: _first_fit(f"{first} {second} {third}", (form,)) for order, form in forms.items()}


@lru_cache(maxsize=4096)
def _first_fit(text: str, forms: tuple[str, ...]) -> datetime | None:
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(text, form)
    return None
