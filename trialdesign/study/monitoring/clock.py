"""Dates, as times since the trial's start in the protocol's unit."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import NamedTuple

import numpy as np

from trialdesign.errors import RequestError
from trialdesign.protocol.design import Design, Opening
from trialdesign.protocol.words.text import unit
from trialdesign.sheets import Cell, Sheet, SheetError, is_blank, text_of
from trialdesign.sheets.dates import orders_shown, read_date
from trialdesign.sheets.numbers import read_number
from trialdesign.study.monitoring.columns import Floats, refuse
from trialdesign.study.monitoring.request import Layout, Moment

DAYS = {"minute": 1 / 1440, "hour": 1 / 24, "day": 1, "week": 7, "month": 30.4375, "quarter": 91.3125, "year": 365.25}
EXCEL_EPOCH = datetime(1899, 12, 30)
LIKE_A_SERIAL = 10_000  # Excel, SAS and R all keep recent dates as larger numbers of days


@dataclass(frozen=True)
class Clock:
    unit: str
    origin: datetime | float = 0.0
    length: timedelta = timedelta(days=1)  # of the unit, where the file has dates
    orders: frozenset[str] = frozenset()
    whole_days: bool = True

    @property
    def resolution(self) -> float:
        return timedelta(days=1) / self.length if isinstance(self.origin, datetime) else 0.0

    def since_start(self, moment: datetime | float) -> float:
        """Raises ValueError with the reason, if the moment is of the other kind."""
        if isinstance(moment, datetime) and isinstance(self.origin, datetime):
            return (moment - self.origin) / self.length
        if isinstance(moment, datetime) or isinstance(self.origin, datetime):
            raise ValueError(f"must be {'a date' if self.resolution else 'a number'}, as the first time of entry is")
        return moment - self.origin

    def read(self, option: str, given: Moment) -> float:
        """A data cut. A date without a time of day means its end."""
        moment = _read_option(option, given, set(self.orders))
        if isinstance(moment, datetime) and moment.time() == time() and not self.whole_days:
            moment = datetime.combine(moment, time.max)
        try:
            return self.since_start(moment)
        except ValueError as error:
            raise RequestError(f"{option} {given}: {error}.") from None

    def show(self, elapsed: float) -> str:
        if isinstance(self.origin, datetime):
            return f"{self.origin + elapsed * self.length + timedelta(microseconds=0.6):%Y-%m-%d}"
        moment = self.origin + elapsed
        shown = f"{round(moment, 2):,.12g}" if abs(moment) >= 1 else f"{moment:.3g}"
        return f"{self.unit} {shown}".replace("time unit", "time")


class Times(NamedTuple):
    clock: Clock
    entry: Floats
    outcome: Floats  # NaN where not given
    cutoff: float  # likewise


def uses_calendar(design: Design) -> bool:
    """Whether anything happens at a set time after the start."""
    opens = any(isinstance(arm.opens, Opening) and arm.opens.time for arm in design.arms.values())
    periods = design.model and design.model.periods and design.model.periods.time
    return opens or bool(periods) or design.schedule[0] == "time"


def needs_order(design: Design) -> bool:
    """Whether the analysis itself depends on the order of entry."""
    return bool(design.is_platform or design.allocation.window or (design.model and design.model.periods))


def counts_time(design: Design) -> bool:
    """Whether the protocol states a length of time after a patient's entry."""
    return design.outcome.delay != 0 or design.outcome.type == "time_to_event"


def read_dates(sheet: Sheet, layout: Layout) -> tuple[dict[str, list[datetime | float | None]], set[str]]:
    """Each column of dates or times that the file has, and the orders within its dates."""
    names = [name for name in ("entry", "outcome_date", "cutoff") if name in sheet]
    stated = layout.dates in ("dmy", "mdy", "ymd")
    orders = {str(layout.dates)} if stated else orders_shown(cell for name in names for cell in sheet.columns[name])
    return {name: _read_moments(sheet, name, orders, layout) for name in names}, orders


def read_times(sheet: Sheet, design: Design, layout: Layout) -> Times:
    moments, orders = read_dates(sheet, layout)
    names = list(moments)
    refuse(sheet, "entry", np.array([moment is None for moment in moments["entry"]]), "gives no time of entry")
    clock = _set_clock(sheet, design, layout, moments, orders)
    times = {name: np.full(len(sheet.rows), np.nan) for name in ("outcome_date", "cutoff")}
    for name in names:
        by_cell = dict(zip(sheet.columns[name], moments[name], strict=True))
        times[name] = np.array(sheet.convert(name, partial(_elapsed, clock, by_cell)))
    refuse(sheet, "entry", times["entry"] < 0, f"is before the trial's start, {clock.show(0)}; give that with --start")
    for row, (entry, outcome) in enumerate(zip(moments["entry"], moments.get("outcome_date", ()), strict=False)):
        if isinstance(entry, datetime) and outcome == datetime.combine(entry, time()):  # that day, with no hour given
            times["outcome_date"][row] = times["entry"][row]
    refuse(sheet, "outcome_date", times["outcome_date"] < times["entry"], "is before the patient's entry")
    cutoff = float(np.fmax.reduce(times["cutoff"]))
    for name in names[:2]:
        refuse(sheet, name, times[name] > _end_of(clock, cutoff), "is after the file's own data cut")
    return Times(clock, times["entry"], times["outcome_date"], cutoff)


def _end_of(clock: Clock, cutoff: float) -> float:
    return cutoff * (1 + 1e-9) + (0.0 if clock.whole_days else clock.resolution)


def _elapsed(clock: Clock, moments: dict[Cell, datetime | float | None], cell: Cell) -> float:
    return math.nan if (moment := moments[cell]) is None else clock.since_start(moment)


def _read_moments(sheet: Sheet, name: str, orders: set[str], layout: Layout) -> list[datetime | float | None]:
    number = sheet.number_reader(name)

    def read(cell: Cell) -> datetime | float | None:
        if is_blank(cell):
            return None
        if layout.dates != "elapsed" and (moment := read_date(cell, orders)):
            return moment
        try:
            value = number(cell)
        except ValueError as error:
            raise ValueError(str(error).replace("not a number", "neither a date nor a number")) from None
        if layout.dates == "excel" and not 1 <= value < 1e6:
            raise ValueError("is not one of Excel's serial dates")
        return EXCEL_EPOCH + timedelta(days=value) if layout.dates == "excel" else value

    return sheet.convert(name, read)


def _set_clock(
    sheet: Sheet, design: Design, layout: Layout, moments: dict[str, list[datetime | float | None]], orders: set[str]
) -> Clock:
    entries = moments["entry"]
    start = None if layout.start is None else _read_option("--start", layout.start, orders)
    if start is not None and isinstance(start, datetime) != isinstance(entries[0], datetime):
        raise RequestError(f"--start {layout.start}: give a date where the file has dates, and else a number.")
    if not isinstance(entries[0], datetime):
        if layout.dates != "elapsed" and min(each for each in entries if isinstance(each, float)) > LIKE_A_SERIAL:
            reason = "could be a serial date or a time since the start; say which with --dates excel or --dates elapsed"
            raise SheetError(sheet.file, [sheet.fault("entry", 0, reason)])
        return Clock(unit(design), start or 0.0)
    dates = [each for name in moments for each in moments[name] if isinstance(each, datetime)]
    first = min(each for each in entries if isinstance(each, datetime))
    clock = Clock("day", start or first, orders=frozenset(orders), whole_days=all(d.time() == time() for d in dates))
    if unit(design) in DAYS:
        return replace(clock, unit=unit(design), length=timedelta(days=DAYS[unit(design)]))
    untimed = design.outcome.type == "time_to_event" and "time" not in sheet
    if uses_calendar(design) or untimed or (needs_order(design) and counts_time(design)):
        raise RequestError(
            f"{sheet.file} has dates, so the protocol's trial.time_unit must be one of: {', '.join(DAYS)}. "
            "Set it, or give times as plain numbers in the protocol's own unit."
        )
    return clock


def _read_option(option: str, given: Moment, orders: set[str]) -> datetime | float:
    if isinstance(given, date):
        given = given.isoformat()
    text = text_of(float(given)) if isinstance(given, int | float) else given.strip()
    try:
        if moment := read_date(text, orders):
            return moment
    except ValueError as error:
        raise RequestError(f"{option} {given}: {str(error).partition(';')[0]}. Write it as 2024-01-31.") from None
    with suppress(ValueError):
        return read_number(text, lambda: {"."})
    raise RequestError(f"{option} {given}: is neither a date, such as 2024-01-31, nor a number.")
