"""Faults in a protocol: how checks state them, and how they are shown."""

import difflib
import json
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from trialdesign.protocol.base import UnsoundError

Key = tuple[str | int, ...]
Fault = tuple[Key, str]  # where, and what is wrong there
Faults = Iterator[Fault]
Document = dict[str, Any]

LONGEST_VALUE = 70
MOST_SHOWN = 200
SEPARATORS = r"[\s_\-–'’]"
# What statisticians call a key or a choice, where no likeness of spelling would find it.
OTHER_NAMES = {
    "binary": ("binomial", "bernoulli", "dichotomous", "proportion", "response"),
    "normal": ("continuous", "gaussian"),
    "count": ("poisson", "negative binomial"),
    "time_to_event": ("survival", "tte", "exponential"),
    "ordinal": ("ordered", "categorical"),
    "obrien_fleming": ("obf", "of", "ldof", "asof"),
    "thompson": ("rar", "brar", "adaptive"),
    "fixed": ("equal",),
    "hazard_ratio": ("hr",),
    "odds_ratio": ("or",),
    "ratio": ("rr", "relative risk", "rate ratio"),
    "max_patients": ("n", "size", "sample size"),
    "accrual": ("recruitment", "enrolment", "enrollment"),
    "allocation": ("randomisation", "randomization"),
    "looks": ("interim", "interims", "analyses"),
    "outcome": ("endpoint",),
    "efficacy": ("success", "superiority"),
}


class Problem(NamedTuple):
    key: str  # as the file has it, such as efficacy[2].above; empty for the file as a whole
    value: object  # None where the key is absent
    message: str

    def __str__(self) -> str:
        place = self.key if self.value is None else f"{self.key} = {shown(self.value)}"
        return f"{place}: {self.message}" if place else self.message


class ProtocolError(ValueError):
    """A protocol cannot be used; `problems` holds every reason."""

    def __init__(self, problems: Iterable[Problem], path: Path | None = None) -> None:
        self.problems, self.path = tuple(problems), path
        super().__init__(self.problems, path)

    def __str__(self) -> str:
        count = len(self.problems)
        lines = [f"{self.path or 'The protocol'} has {count} problem{'s' * (count != 1)}:"]
        lines += [f"  {problem}" for problem in self.problems[:MOST_SHOWN]]
        if count > MOST_SHOWN:
            lines.append(f"  and {count - MOST_SHOWN} more")
        return "\n".join(lines)


class IfWritten(str):
    """A part of a key that the file may leave out, as it does a subgroup when one truth serves them all."""


def gather(*checks: Iterable[Fault]) -> Faults:
    """Run each check until it needs a value that is itself at fault."""
    for check in checks:
        with suppress(UnsoundError):
            yield from check


def holds(question: Callable[[], object]) -> bool:
    """False too where the answer rests on a faulty value."""
    try:
        return bool(question())
    except UnsoundError:
        return False


def under(prefix: Key, faults: Iterable[Fault]) -> Faults:
    return (((*prefix, *key), message) for key, message in faults)


def locate(document: Document, key: Key, message: str) -> Problem:
    """The fault under the key that the user wrote, with the value that stands there."""
    text = ""
    value: Any = document
    for part in key:
        if isinstance(part, int):
            if isinstance(value, list) and part < len(value):  # else one table stands for a list of them
                text, value = f"{text}[{part + 1}]", value[part]
        elif isinstance(part, IfWritten) and not (isinstance(value, dict) and part in value):
            continue
        elif value is None or isinstance(value, dict):
            text, value = f"{text}.{_bare(part)}", value.get(part) if value else None
    return Problem(text[1:], value, message)


def shown(value: object) -> str:
    text = _as_toml(value, depth=3)
    return text if len(text) <= LONGEST_VALUE else f"{text[: LONGEST_VALUE - 3]}..."


def _as_toml(value: object, depth: int) -> str:
    if isinstance(value, dict | list | tuple) and depth == 0:
        return "..."
    if isinstance(value, dict):
        pairs = ", ".join(f"{_bare(key)} = {_as_toml(item, depth - 1)}" for key, item in list(value.items())[:20])
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(_as_toml(item, depth - 1) for item in value[:40])}]"
    if isinstance(value, int) and value.bit_length() > 256:  # too long for str()
        return "..."
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str | bool) else str(value)


def _bare(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else json.dumps(key, ensure_ascii=False)


def plain(word: str) -> str:
    """A word without the differences of case, spacing and hyphens that carry no meaning."""
    return re.sub(SEPARATORS, "", word.casefold())


def closest(word: str, known: Iterable[str]) -> str | None:
    spellings = {plain(each): each for each in known}
    for each in spellings.values():
        if plain(word) in map(plain, OTHER_NAMES.get(each, ())):
            return each
    matches = difflib.get_close_matches(plain(word)[:60], spellings, n=1, cutoff=0.65)
    return spellings[matches[0]] if matches else None


def suggestion(word: str, known: Iterable[str], what: str) -> str:
    """The end of a message about an unknown word."""
    known = list(known)
    match = closest(word, known)
    return f'did you mean "{match}"?' if match else f"the {what} are {listed(known)}"


def listed(words: Iterable[str], last: str = "and") -> str:
    *others, final = list(words) or ["none"]
    return f"{', '.join(others)} {last} {final}" if others else final
