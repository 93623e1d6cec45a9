"""From a patient file to the engine's table."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.solver import PATIENT
from trialdesign.engine.state import MAX_PATIENTS
from trialdesign.errors import RequestError
from trialdesign.plan.design import lower_design
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import centre_and_scale
from trialdesign.protocol.problems import listed
from trialdesign.protocol.words.text import counted, period, unit
from trialdesign.protocol.world import DelayByOutcome, mean_duration
from trialdesign.sheets import Sheet, SheetError
from trialdesign.study.monitoring.clock import (
    DAYS,
    Clock,
    Times,
    counts_time,
    needs_order,
    read_dates,
    read_times,
    uses_calendar,
)
from trialdesign.study.monitoring.columns import (
    Flags,
    Floats,
    check_ids,
    read_cells,
    read_columns,
    read_covariate,
    read_numbers,
    read_outcomes,
    refuse,
)
from trialdesign.study.monitoring.patients import Patients
from trialdesign.study.monitoring.request import Layout

Table = NDArray[Any]


def read_patients(path: Path, design: Design, layout: Layout) -> tuple[Patients, list[str]]:
    """The patients, and sentences on whatever was assumed or left out in reading them."""
    sheet = read_columns(path, design, layout)
    if not sheet.rows:
        raise SheetError(sheet.file, [f"it has 0 patients; 1 to {MAX_PATIENTS:,} are read"])
    check_ids(sheet)
    notes = list(sheet.skipped)
    if sheet.unused:
        notes.append(f"Columns not read: {listed(sheet.unused)}.")
    table = np.zeros(len(sheet.rows), PATIENT)
    table["arm"] = read_cells(sheet, design, layout)
    table["value"], lost = read_outcomes(sheet, design, layout)
    _read_covariates(sheet, design, layout, table)
    shares = read_numbers(sheet, "probability")
    refuse(sheet, "probability", (shares <= 0) | (shares > 1), "is not the probability of an arm that was given")
    times = _times(sheet, design, layout, notes)
    if times and _lacks_unit(design, times, lost | ~np.isnan(table["value"])):
        notes.append(f"The dates are checked but not used, as trial.time_unit is not {listed(DAYS, 'or')}.")
        times = None
    guessed = None
    if design.outcome.type == "time_to_event":
        until = _follow_events(sheet, design, table, lost, times, notes)
    else:
        until, guessed = _follow_outcomes(sheet, design, table, lost, times, notes)
    order = _order_of_entry(sheet, table, layout) if times else slice(None)
    clock, guessed = times.clock if times else None, None if guessed is None else guessed[order]
    return Patients(table[order], lost[order], shares[order], until, clock, guessed, _dry_run(sheet)), notes


def _read_covariates(sheet: Sheet, design: Design, layout: Layout, table: Table) -> None:
    most = design.trial.max_patients
    if design.adjusted_covariates and len(table) > most:
        raise RequestError(
            f"{sheet.file} has {len(table):,} patients, and a model with covariates has room for the protocol's "
            f"{most:,}. Give --set trial.max_patients={len(table)}."
        )
    for place in design.adjusted_covariates:
        name, covariate = list(design.covariates.items())[place]
        centre, scale = centre_and_scale(covariate)
        standard = (read_covariate(sheet, name, covariate.dist == "binary", layout) - centre) / scale
        refuse(sheet, name, np.abs(standard) > 50, "lies over 50 SDs from the protocol's mean; is it in the same unit?")
        table["covariates"][:, place] = standard


def _times(sheet: Sheet, design: Design, layout: Layout, notes: list[str]) -> Times | None:
    if "entry" in sheet:
        if layout.in_order:
            raise RequestError("--in-order is for a file without times of entry, and this one has them.")
        times = read_times(sheet, design, layout)
        if times.clock.resolution and layout.start is None and uses_calendar(design):
            notes.append(f"Time counts from the first entry, {times.clock.show(0)}; --start sets another day.")
        return times
    dated, _ = read_dates(sheet, layout)
    if (layout.dates and not dated) or layout.start is not None:
        raise RequestError(f"--dates and --start are for times of entry, and {sheet.file} has no column “entry”.")
    notes += [f"“{sheet.headings[name]}” is of no use without times of entry." for name in dated]
    if layout.in_order:
        if uses_calendar(design) or design.outcome.type == "time_to_event":
            raise RequestError("This design runs by the calendar, so --in-order cannot stand in for times of entry.")
        if design.outcome.delay != 0:
            notes.append("Patients are taken to have entered evenly at the planned rate, in the order of the rows.")
        count = len(sheet.rows)
        entry = np.arange(1, count + 1) / np.atleast_1d(design.accrual.rate)[-1]
        return Times(Clock(unit(design)), entry, np.full(count, np.nan), math.nan)
    if needs_order(design):
        raise RequestError(
            f"This design depends on the order of entry, and {sheet.file} has no column “entry”. "
            "Add one, or give --in-order if the rows are in that order."
        )
    return None


def _lacks_unit(design: Design, times: Times, finished: Flags) -> bool:
    """Whether a length of time in the protocol has to be set against dates, and its unit is unknown."""
    if not times.clock.resolution or unit(design) in DAYS or not counts_time(design):
        return False
    undated = np.isnan(times.outcome[finished]).any()
    return bool(undated or design.trial.follow_up or design.outcome.type == "time_to_event")


def _follow_outcomes(
    sheet: Sheet, design: Design, table: Table, lost: Flags, times: Times | None, notes: list[str]
) -> tuple[float, Flags | None]:
    """Fill in when each outcome became known. Returns the data cut, and whose outcomes are dated by a mean delay."""
    known = ~np.isnan(table["value"])
    lost &= ~known
    if design.outcome.type == "count":
        table["exposure"] = _exposures(sheet, design, known)
    table["value"][lost] = lower_design(design)["assumed"]["missing_value"]
    if times is None:
        table["exit"] = np.where(known | lost, 1.0, np.inf)
        return 1.0, None
    delay = design.outcome.delay
    delays = (delay.no_event, delay.event) if isinstance(delay, DelayByOutcome) else (delay, delay)
    planned = times.entry + np.where(table["value"] == 1, mean_duration(delays[1]), mean_duration(delays[0]))
    undated = np.isnan(times.outcome)
    exits = np.where(undated, np.fmax(np.fmin(planned, times.cutoff), times.entry), times.outcome)
    until = float(np.fmax(times.cutoff, max(times.entry.max(), exits[known | (lost & ~undated)].max(initial=0))))
    table["entry"], table["exit"] = times.entry, np.where(known | lost, np.minimum(exits, until), np.inf)
    if delay != 0 and (count := int((known & undated).sum())):
        notes.append(
            f"Without a date of their own, {counted(count, 'outcome')} count from entry plus the planned delay."
        )
    return until, None if all(isinstance(each, float) for each in delays) else known & undated


def _exposures(sheet: Sheet, design: Design, known: Flags) -> Floats:
    planned = mean_duration(design.outcome.exposure)
    if "exposure" not in sheet:
        if not isinstance(design.outcome.exposure, float):
            raise SheetError(sheet.file, ["exposure varies by the protocol, so the file needs a column “exposure”"])
        return np.full(len(known), planned)
    exposures = read_numbers(sheet, "exposure")
    refuse(sheet, "exposure", known & ~(exposures > 0), "is no exposure for a count, which needs one above 0")
    if design.outcome.dispersion:
        reason = f"is not the protocol's {planned:g}; with a dispersion, the model needs equal exposures"
        refuse(sheet, "exposure", known & ~np.isclose(exposures, planned, atol=0), reason)
    return np.where(known, exposures, planned)


def _follow_events(
    sheet: Sheet, design: Design, table: Table, lost: Flags, times: Times | None, notes: list[str]
) -> float:
    """Fill in each time at risk. Whoever has had no event is still in follow-up, unless lost or at its end."""
    at_risk, event = _times_at_risk(sheet, design, times), table["value"] == 1
    refuse(sheet, "outcome", ~np.isnan(table["value"]) & np.isnan(at_risk), "has no time to go with it")
    at_risk, longest = np.nan_to_num(at_risk), design.outcome.follow_up or math.inf
    slack = max(1e-9 * longest, times.clock.resolution if times else 0.0) if design.outcome.follow_up else 0.0
    late = event & (at_risk > longest + 0.999 * slack)
    if count := int(late.sum()):
        notes.append(f"Not counted, as after the {period(longest, design)} of follow-up: {counted(count, 'event')}.")
    event &= ~late
    finished = event | (at_risk > longest - 0.999 * slack)
    lost &= ~finished
    table["entry"], table["exposure"] = times.entry if times else 0.0, np.minimum(at_risk, longest)
    ends = table["entry"] + table["exposure"]
    table["exit"], table["value"] = np.where(finished | lost, ends, np.inf), np.where(finished, event, np.nan)
    if times and "time" in sheet:
        reason = f"runs past the file's own data cut; times are read in {unit(design, plural=True)}"
        refuse(sheet, "time", ends > times.cutoff * (1 + 1e-9) + _rounding(times, at_risk), reason)
    return float(np.fmax(ends.max(), times.cutoff if times else math.nan))


def _rounding(times: Times, at_risk: Floats) -> Floats:
    """Room for a count of days that includes both ends, for months of 30 days, and for one decimal place."""
    return 1.5 * times.clock.resolution + 0.02 * at_risk + 0.05


def _times_at_risk(sheet: Sheet, design: Design, times: Times | None) -> Floats:
    if "time" not in sheet and not (times and "outcome_date" in sheet):
        raise SheetError(sheet.file, ["event times need a column “time”, or both “entry” and “outcome_date”"])
    stated = read_numbers(sheet, "time")
    refuse(sheet, "time", stated < 0, "is negative: the outcome would come before entry")
    if times is None:
        return stated
    by_dates = times.outcome - times.entry
    reason = f"does not match the patient's dates; times are read in {unit(design, plural=True)}"
    refuse(sheet, "time", np.abs(stated - by_dates) > _rounding(times, stated), reason)
    return np.where(np.isnan(by_dates) | (np.abs(stated - by_dates) < 1e-9), stated, by_dates)


def _order_of_entry(sheet: Sheet, table: Table, layout: Layout) -> NDArray[np.intp]:
    """Patients of one day go by their ids, so that sorting the file changes nothing."""
    if "id" not in sheet or layout.in_order:
        return np.argsort(table["entry"], kind="stable")
    ids = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), text.casefold()) for text in sheet.texts("id")]
    by_id = np.array(sorted(range(len(ids)), key=ids.__getitem__))
    return by_id[np.argsort(table["entry"][by_id], kind="stable")]


def _dry_run(sheet: Sheet) -> tuple[int, int] | None:
    marks = set(sheet.texts("dry_run")) if "dry_run" in sheet else set()
    match = re.fullmatch(r"k([0-9a-f]{16})t(\d{1,9})", marks.pop()) if len(marks) == 1 else None
    return (int(match[1], 16), int(match[2])) if match else None
