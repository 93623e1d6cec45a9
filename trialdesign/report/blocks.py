"""Pages that need no templates of their own: an answer, and then sections of paragraphs, tables and figures."""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from trialdesign.report.charts import Figure
from trialdesign.report.page import Section, page, section
from trialdesign.report.tables import Table

Tone = Literal["good", "open", "bad", "none"]
TONES: dict[str, Tone] = {"holds": "good", "needs more trials": "open", "exceeds": "bad"}  # of a verdict


class Answer(NamedTuple):
    """What the first screen says, and the terminal too."""

    tone: Tone
    headline: str
    sentences: Sequence[str]
    table: Table


class Code(NamedTuple):
    code: str


class Definitions(NamedTuple):
    entries: Mapping[str, str]


Block = str | Table | Figure | Code | Definitions | None
Sections = Mapping[str, Sequence[Block]]  # by title


def blocks_page(title: str, subtitle: str, answer: Answer, figure: Figure | None, parts: Sections) -> str:
    """A section with nothing in it is left out."""
    opening = section("answer", "The answer", {"answer": answer, "figure": figure})
    filled = [(heading, blocks) for heading, blocks in parts.items() if any(blocks)]
    return page(title, subtitle, opening, (_section(place, *part) for place, part in enumerate(filled, 1)))


def _section(place: int, title: str, blocks: Sequence[Block]) -> Section:
    return section("blocks", title, {"blocks": blocks})._replace(anchor=f"part-{place}")
