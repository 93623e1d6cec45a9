"""A schedule of looks as written, into the list of interim looks."""

import math
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

from trialdesign.protocol.base import MAX_LOOKS
from trialdesign.protocol.design import Design
from trialdesign.protocol.extent import delay_in, fixed_end, latest_end, most_events
from trialdesign.protocol.rules import Every, Looks
from trialdesign.protocol.scenario import Scenario

_ROUNDING = 1e-9


class ScheduleError(Exception):
    """The looks cannot be listed, for the reason given."""


class Resolved(NamedTuple):
    looks: Looks | None
    open_ended: bool = False  # the number of looks is no choice of the user's, so no list can match it


class _End(NamedTuple):
    value: float  # no look comes later
    is_final: bool  # a look at that value is the final analysis
    is_planned: bool  # a trial is meant to get that far
    name: str = ""


def resolve_looks(design: Design, trigger: str, scenarios: Collection[Scenario]) -> Resolved:
    schedule = getattr(design.looks, trigger)
    if trigger == "events" and design.outcome.type in ("normal", "ordinal"):
        raise ScheduleError(f"{design.outcome.type} outcomes have no events; look by `outcomes`")
    written = (schedule.start, schedule.until or 0) if isinstance(schedule, Every) else schedule
    if trigger != "time" and any(value != int(value) for value in (*written, getattr(schedule, "every", 1))):
        raise ScheduleError("looks are counted in whole numbers, not as fractions of the trial")
    end = _end_in_time(design, scenarios) if trigger == "time" else _end_in_count(design, trigger, scenarios)
    if end.name and max(written, default=0) > end.value:
        raise ScheduleError(f"a look lies past {end.name} ({end.value:,.0f}), so it would never come")
    if isinstance(schedule, Every):
        points = _expand(schedule, schedule.until or _reach(design, trigger, schedule, end, scenarios))
    elif any(later <= earlier for earlier, later in pairwise(schedule)):
        raise ScheduleError("looks must increase from each to the next")
    else:
        points = schedule
    if points and end.is_final and math.isclose(points[-1], end.value, rel_tol=_ROUNDING):
        points = points[:-1]
    if len(points) > MAX_LOOKS:
        raise ScheduleError(f"gives more than the limit of {MAX_LOOKS:,} looks")
    open_ended = isinstance(schedule, Every) and schedule.until is None and not end.is_planned
    return Resolved(Looks.model_construct(None, **{trigger: points}) if points else None, open_ended)


def _end_in_count(design: Design, trigger: str, scenarios: Collection[Scenario]) -> _End:
    trial, timed = design.trial, design.outcome.type == "time_to_event"
    if trigger == "events" and trial.max_events:
        return _End(trial.max_events, True, True, "trial.max_events")
    if trigger == "events" and design.outcome.type == "count":
        return _End(math.inf, False, False)
    is_final = trigger != "enrolled" or all(
        (scenario.accrual or design.accrual).pause == "until_outcomes" or not (timed or delay_in(design, scenario))
        for scenario in scenarios
    )
    return _End(trial.max_patients, is_final, trigger != "events", "trial.max_patients")


def _end_in_time(design: Design, scenarios: Collection[Scenario]) -> _End:
    """Where scenarios end at different set times, the latest: the others skip the looks that they do not reach."""
    ends = [end for scenario in scenarios if (end := fixed_end(design, scenario)) is not None]
    return _End(max(ends), True, True) if ends and len(ends) == len(scenarios) else _End(math.inf, False, False)


def _reach(design: Design, trigger: str, schedule: Every, end: _End, scenarios: Collection[Scenario]) -> float:
    reach = end.value
    if reach == math.inf:
        reaches = (
            latest_end(design, scenario, schedule.every) if trigger == "time" else most_events(design, scenario)
            for scenario in scenarios
        )
        reach = max(reaches, default=schedule.start)
    if not end.is_planned and reach > schedule.start + MAX_LOOKS * schedule.every:
        raise ScheduleError(
            f"the trial's end is random, and the limit of {MAX_LOOKS:,} looks might not reach it; "
            "give the last look as `until`, or look less often"
        )
    return reach


def _expand(schedule: Every, last: float) -> tuple[float, ...]:
    if schedule.start > last * (1 + _ROUNDING):
        raise ScheduleError(f"the first look comes after {'`until`' if schedule.until else 'the trial has ended'}")
    steps = min((last - schedule.start) / schedule.every + _ROUNDING, MAX_LOOKS + 1)
    points = tuple(float(f"{schedule.start + step * schedule.every:.15g}") for step in range(int(steps) + 1))
    if len(set(points)) < len(points):
        raise ScheduleError("`every` is too small to tell one look from the next")
    return points
