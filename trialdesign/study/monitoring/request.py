"""What a user may say about a patient file, and about how the trial was run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

Moment = str | float | date  # a date, or a time in the protocol's unit
Dates = Literal["dmy", "mdy", "ymd", "excel", "elapsed"]


@dataclass(frozen=True)
class Layout:
    """How to read a patient file."""

    columns: Mapping[str, str] = field(default_factory=dict)  # as in {"arm": "rx"}
    codes: Mapping[str, Mapping[str, str]] = field(default_factory=dict)  # as in {"arm": {"0": "placebo"}}
    dates: Dates | None = None  # the order within dates; or what plain numbers in their place are
    worksheet: str | None = None
    start: Moment | None = None  # the trial's time 0; by default, the first date of entry
    in_order: bool = False  # there are no times of entry, but the rows are in their order


@dataclass(frozen=True)
class Conduct:
    """What the data cannot show, or show only in part."""

    look: int | str | None = None  # the analysis that these data are for: its number from 1, or "final"
    closed: Sequence[str] = ()  # arms that closed earlier
    kept_open: Sequence[str] = ()  # arms that went on, whatever the rules said at earlier looks
    control: str | None = None  # the arm that has replaced the control
    held: Mapping[int, Moment] = field(default_factory=dict)  # earlier looks' real data cuts, or "never"


def as_options(layout: Layout, conduct: Conduct) -> list[str]:
    """The words that say the same on the command line."""
    pairs = [
        *(("--column", f"{name}={heading}") for name, heading in layout.columns.items()),
        *(("--code", f"{name}:{code}={to}") for name, codes in layout.codes.items() for code, to in codes.items()),
        *(("--dates", layout.dates), ("--worksheet", layout.worksheet), ("--start", layout.start)),
        *(("--look", conduct.look), ("--control", conduct.control)),
        *(("--closed", arm) for arm in conduct.closed),
        *(("--open", arm) for arm in conduct.kept_open),
        *(("--held", f"{look}={moment}") for look, moment in conduct.held.items()),
    ]
    return [str(word) for pair in pairs if pair[1] is not None for word in pair] + ["--in-order"] * layout.in_order
