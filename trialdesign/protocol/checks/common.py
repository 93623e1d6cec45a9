"""Patterns that many checks share."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import pairwise

from trialdesign.protocol.base import MAX_PIECES, Table
from trialdesign.protocol.problems import Faults, Key, listed

OUTCOME_NAMES = {
    "binary": "a binary outcome",
    "normal": "a normal outcome",
    "count": "a count outcome",
    "time_to_event": "a time-to-event outcome",
    "ordinal": "an ordinal outcome",
}
NEEDS_NEARLY_BEST = "needs a [model] with `dose_response` and `nearly_best`"
NEEDS_UNTIL = "a list needs a set number of looks; give the last one as `until` in [looks]"


class Idle(str):
    """A message about a key that has no effect in this design, but may stand in the body for another design's sake."""


def unused(table: Table, keys: Iterable[str], reason: str) -> Faults:
    return (((key,), f"has no effect {reason}") for key in keys if table.given(key))


def required(table: Table, key: str, reason: str) -> Faults:
    if not table.given(key):
        yield (key,), f"is required {reason}"


def exactly_one(table: Table, keys: Sequence[str]) -> Faults:
    given = [key for key in keys if table.given(key)]
    if not given:
        yield (), f"needs {listed(keys, 'or')}"
    for key in given[1:]:
        yield (key,), f"cannot stand beside `{given[0]}`; give one of them"


def increases(values: Sequence[float]) -> bool:
    return all(earlier < later for earlier, later in pairwise(values))


def sums_to_one(values: Iterable[float], key: Key, what: str) -> Faults:
    if not math.isclose(total := math.fsum(values), 1, abs_tol=1e-6):
        yield key, f"the {what} sum to {total:.8g}, not 1"


def pieces(table: Table, key: str, changes_at: tuple[float, ...]) -> Faults:
    """A value, or several that apply in turn."""
    values = getattr(table, key)
    count = len(values) if isinstance(values, tuple) else 1
    if not 1 <= count <= MAX_PIECES:
        yield (key,), f"must hold from 1 to {MAX_PIECES} values"
    elif len(changes_at) != count - 1:
        yield ("changes_at",), f"must hold one time fewer than `{key}` has values, that is {count - 1}"
    if not increases(changes_at):
        yield ("changes_at",), "the times must increase"


def names(section: str, given: Iterable[str]) -> Faults:
    for name in given:
        if not name.strip() or any(unicodedata.category(character) == "Cc" for character in name):
            yield (section, name), "a name cannot be blank or hold control characters"
