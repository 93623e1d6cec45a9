"""Sentences that know which of their parts are defaults, and the phrases that they are made of."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from typing import NamedTuple

from trialdesign.protocol.base import Table
from trialdesign.protocol.design import Design
from trialdesign.protocol.problems import listed

_LONGEST_LIST = 8
_UNITS = ("time unit", "minute", "hour", "day", "week", "month", "quarter", "year", "cycle")


class Span(NamedTuple):
    text: str  # plain, and may hold the user's own words: escape it for markup
    default: bool = False  # it states a value that the file leaves to its default


@dataclass(frozen=True)
class Sentence:
    spans: tuple[Span, ...]

    def __str__(self) -> str:
        return "".join(span.text for span in self.spans)


class Paragraph(NamedTuple):
    heading: str
    sentences: tuple[Sentence, ...]


Phrase = Sentence | str | float


def say(template: str, *phrases: Phrase) -> Sentence:
    """Fill each {} in turn. The user's words go in `phrases`, never in the template."""
    first, *rest = template.split("{}")
    spans = [Span(first)]
    for phrase, text in zip(phrases, rest, strict=True):
        if isinstance(phrase, Sentence):
            spans += phrase.spans
        else:
            spans.append(Span(phrase if isinstance(phrase, str) else number(phrase)))
        spans.append(Span(text))
    runs = groupby((span for span in spans if span.text), key=lambda span: span.default)
    return Sentence(tuple(Span("".join(span.text for span in run), default) for default, run in runs))


def by_default(phrase: Phrase) -> Sentence:
    return Sentence((Span(str(say("{}", phrase)), default=True),))


def setting(table: Table, key: str, phrase: Phrase | None = None) -> Sentence:
    """The words for a key (without `phrase`, its value), marked if the file leaves the key out."""
    words = getattr(table, key) if phrase is None else phrase
    return say("{}", words) if table.given(key) else by_default(words)


def series(phrases: Iterable[Phrase], last: str = "and") -> Sentence:
    phrases = list(phrases)
    return say(listed(["{}"] * len(phrases), last), *phrases)


def number(value: float) -> str:
    """With every digit that a file is likely to give, and none from rounding error."""
    return f"{value + 0:,.10g}".replace("-", "−")


def about(value: float, digits: int = 3) -> float:
    """A derived figure, rounded."""
    return float(f"{value:.{digits}g}")


def percent(share: float) -> str:
    return f"{number(100 * share)}%"


def counted(count: float, noun: str) -> str:
    return f"{number(count)} {noun}{'s' * (count != 1)}"


def abridged(values: Sequence[float]) -> str:
    if len(values) <= _LONGEST_LIST:
        return listed(map(number, values))
    steps = {number(later - earlier) for earlier, later in pairwise(values)}
    if len(steps) == 1 and values[0] < values[1]:
        return f"{number(values[0])} to {number(values[-1])} in steps of {steps.pop()}"
    return f"{', '.join(map(number, values[:4]))}, …, {listed(map(number, values[-2:]))}"


def unit(design: Design, plural: bool = False) -> str:
    """A unit that is not plain English, such as "d" or "mois", stays as the file has it."""
    name = (design.trial.time_unit or "").strip() or "time unit"
    singular = name.lower().removesuffix("s")
    return singular + "s" * plural if singular in _UNITS else name


def period(length: float, design: Design) -> str:
    return f"{number(length)} {unit(design, plural=length != 1)}"
