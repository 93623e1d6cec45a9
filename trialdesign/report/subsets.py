"""Which part to show where all is too much, and the words that say so."""

from collections.abc import Iterable, Sequence
from typing import TypeVar

from trialdesign.protocol.problems import listed

Item = TypeVar("Item")


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """At most so many, evenly spaced from the first to the last."""
    if len(items) <= most:
        return list(items)
    return [items[round(step * (len(items) - 1) / (most - 1)) if most > 1 else -1] for step in range(most)]


def some_of(items: Iterable[str], most: int = 4) -> str:
    """As "a, b and c", or "a, b, c and 7 more"."""
    words = list(items)
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return listed(words) if words else ""


def subset_note(shown: int, total: int, noun: str = "scenarios") -> str:
    return f"Shows {shown:,} of the {total:,} {noun}." if shown < total else ""
