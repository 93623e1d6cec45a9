"""When the data made each analysis fall due."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.enrolment import SAME_MOMENT
from trialdesign.errors import RequestError
from trialdesign.protocol.design import Design
from trialdesign.protocol.words.text import counted, period
from trialdesign.study.monitoring.patients import Patients
from trialdesign.study.monitoring.request import Moment

Floats = NDArray[np.float64]

NEEDS_ENTRY = 'needs times of entry: a column “entry” and, for dates, a trial.time_unit such as "week".'


def analysis_name(design: Design, analysis: int) -> str:
    return "the final analysis" if analysis == design.analyses - 1 else f"look {analysis + 1}"


def analysis_index(design: Design, look: int | str) -> int:
    """From a number that counts from 1, or "final"."""
    text = str(look).strip().lower()
    if text != "final" and not (text.isascii() and text.isdigit() and 1 <= int(text) <= design.analyses):
        looks = counted(design.analyses - 1, "interim look")
        raise RequestError(f'There is no look {look}: the design has {looks}, and then "final".')
    return design.analyses - 1 if text == "final" else int(text) - 1


def amount(design: Design, value: float) -> str:
    """So much of what triggers the looks, in words."""
    trigger = design.schedule[0]
    if trigger == "time":
        return period(round(value, 2), design)
    return f"{counted(value, 'patient')} enrolled" if trigger == "enrolled" else counted(value, trigger[:-1])


def progress(design: Design, patients: Patients, time: float) -> float:
    """The amount of what triggers the looks, at this time."""
    trigger, table = design.schedule[0], patients.table
    if trigger in ("time", "enrolled"):
        return time if trigger == "time" else patients.entered_by(time)
    seen = patients.known & (table["exit"] <= time * SAME_MOMENT)
    return float(table["value"][seen].sum() if trigger == "events" else seen.sum())


def times_reached(patients: Patients, targets: Floats, by_events: bool) -> Floats:
    """When the outcomes, or the events, first numbered so many; infinite if they never did."""
    known = patients.table[patients.known]
    known = known[np.argsort(known["exit"], kind="stable")]
    counts = np.cumsum(known["value"]) if by_events else np.arange(1, len(known) + 1)
    return np.append(known["exit"], math.inf)[np.searchsorted(counts, targets)]


def due_times(design: Design, patients: Patients) -> Floats:
    """Of each interim look; infinite for those that the data have not reached."""
    trigger, table = design.schedule[0], patients.table
    targets = np.array(design.schedule[1], float)
    if trigger == "time":
        due = targets if patients.clock else targets + math.inf
    elif trigger == "enrolled":
        places = np.minimum(targets.astype(int) - 1, len(table))
        due = np.append(table["entry"], math.inf)[places]
        if design.accrual.pause == "until_outcomes":
            due = np.append(np.maximum.accumulate(table["exit"]), math.inf)[places]
    else:
        due = times_reached(patients, targets, trigger == "events")
    return np.where(due <= patients.until * SAME_MOMENT, due, math.inf)


def still_at(design: Design, patients: Patients, look: int, due: float) -> bool:
    """Whether nothing that counts towards the looks has happened since this one fell due."""
    trigger, now = design.schedule[0], progress(design, patients, patients.until)
    if patients.clock is None:
        return now == design.schedule[1][look]
    if trigger == "time":
        return now <= due * SAME_MOMENT + 0.999 * patients.clock.resolution
    if trigger == "enrolled" and now >= design.trial.max_patients:
        return patients.until <= due * SAME_MOMENT
    return now == progress(design, patients, due)


def cut(design: Design, patients: Patients, as_of: Moment) -> Patients:
    """The data as they stood at a date, at a time, or when a look fell due, as in "look 2"."""
    if patients.clock is None:
        raise RequestError(f"--as-of {NEEDS_ENTRY}")
    if patients.guessed is not None and patients.guessed.any():
        raise RequestError("--as-of needs each outcome's date, as the delay varies: fill a column “outcome_date”.")
    if look := re.fullmatch(r"\s*look[ _-]?(\d+)\s*", str(as_of), re.IGNORECASE):
        time = np.append(due_times(design, patients), math.inf)[analysis_index(design, look[1])]
        if time == math.inf:
            raise RequestError(f"--as-of {as_of}: the data do not reach an interim look of that number.")
    else:
        time = patients.clock.read("--as-of", as_of)
    if time < 0 or not patients.entered_by(time):
        raise RequestError(f"--as-of {as_of}: no patient had entered by then.")
    if time > patients.until + 1e6:
        raise RequestError(f"--as-of {as_of}: lies far beyond the data, which end at {patients.until:g}.")
    return patients.as_of(float(time), design.outcome.type == "time_to_event")
