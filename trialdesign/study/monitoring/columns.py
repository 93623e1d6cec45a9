"""The columns of a patient file, and the codes in them."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from trialdesign.errors import RequestError
from trialdesign.protocol.design import Design
from trialdesign.protocol.problems import listed
from trialdesign.protocol.words.text import unit
from trialdesign.sheets import Cell, Sheet, SheetError, heading_key, is_blank, name_key, read_sheet, text_of
from trialdesign.sheets.numbers import readings
from trialdesign.study.monitoring.request import Layout

T = TypeVar("T")
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


def _spellings(words: str, *forms: str) -> tuple[str, ...]:
    return tuple(form.format(word) for word in words.split() for form in forms)


HEADINGS = {
    "id": (
        *("id", "usubjid", "subjid", "pid", "record_id"),
        *_spellings("patient subject participant", "{}", "{}_id", "{}_no", "{}_number"),
    ),
    "arm": ("arm", "treatment", "treatment_arm", "treatment_group", "study_arm", "trt"),
    "subgroup": ("subgroup",),
    "outcome": ("outcome", "response"),
    "entry": (
        *_spellings("entry enrolment enrollment", "{}", "{}_date", "{}_time", "date_of_{}"),
        *_spellings("randomisation randomization", "{}_date", "date_of_{}"),
        *_spellings("entered enrolled randomised randomized", "{}", "{}_date", "{}_on", "{}_at", "date_{}"),
        *("enrol_date", "enroll_date", "rand_date", "randdt", "inclusion_date"),
    ),
    "outcome_date": (
        *_spellings("outcome response", "{}_date", "date_of_{}"),
        *("outcome_time", "outcome_on", "outcome_at", "event_date", "date_of_event", "exit", "exit_date"),
    ),
    "time": ("time", "time_to_event", "follow_up", "follow_up_time", "survival_time"),
    "exposure": ("exposure",),
    "lost": ("lost", "dropout", "withdrawn", "lost_to_follow_up"),
    "patient_status": ("patient_status", "status", "disposition"),
    "probability": (
        *_spellings("allocation randomisation randomization alloc", "{}_probability", "{}_prob"),
        "probability",
    ),
    "cutoff": ("cutoff", "cutoff_date", "data_cut"),
    "dry_run": ("dry_run",),
}
CODED = ("arm", "subgroup", "outcome", "lost")
YES, NO = ("1", "yes", "y", "true"), ("0", "no", "n", "false")
LOST_WORDS = ("lost", "lost to follow up", "ltfu", "dropout", "dropped out", "withdrawn")
PENDING_WORDS = ("pending", "ongoing")
LOST = -math.inf  # stands for a word of LOST_WORDS among the outcomes


def read_columns(path: Path, design: Design, layout: Layout) -> Sheet:
    kind = design.outcome.type
    used = {"time": kind == "time_to_event", "exposure": kind == "count", "subgroup": bool(design.subgroups)}
    wanted: dict[str, tuple[str, ...]] = {name: each for name, each in HEADINGS.items() if used.get(name, True)}
    if kind == "time_to_event":
        wanted["outcome"] = ("event", "outcome", "status")
        wanted["time"] += _spellings(unit(design, plural=True), "time_{}", "time_in_{}", "follow_up_{}")
        wanted["patient_status"] = tuple(each for each in HEADINGS["patient_status"] if each != "status")
    covariates = design.model.covariates if design.model else ()
    if clash := [name for name in covariates if name in (*wanted, "event")]:
        raise RequestError(f'A patient file has its own use for a column "{clash[0]}": rename that covariate.')
    wanted |= {name: (name,) for name in covariates}
    columns = {name: name for name in covariates}
    columns |= {_column_name(name, wanted): heading for name, heading in layout.columns.items()}
    taken = set(map(heading_key, columns.values()))
    wanted = {
        name: tuple(h for h in each if heading_key(h) not in taken) or (f"<{name}>",) for name, each in wanted.items()
    }
    wanted |= {name: (heading,) for name, heading in columns.items()}
    required = ["arm", "outcome", *(["subgroup"] if design.subgroups else []), *columns]
    try:
        sheet = read_sheet(path, wanted, required, layout.worksheet)
    except SheetError as error:
        if " column " in str(error):
            error.args = (f"{error}\nName a column by its heading with --column, as in --column arm=rx.",)
        raise
    untimed = kind == "time_to_event" and "time" not in sheet and "outcome_date" not in sheet
    if untimed and "outcome" in map(
        heading_key, sheet.unused
    ):  # beside "event", it is the time, unless it too is a flag
        timed = read_sheet(path, wanted | {"time": ("outcome",)}, required, layout.worksheet)
        sheet = sheet if set(map(_key, timed.columns["time"])) <= {*YES, *NO, ""} else timed
    for name in layout.codes:
        if (own := _column_name(name, wanted)) not in sheet or own not in (*CODED, *covariates):
            raise RequestError(f"--code {name}:…: codes are for the file's {listed((*CODED, *covariates), 'or')}.")
    return sheet


def _column_name(name: str, wanted: Mapping[str, object]) -> str:
    name = "outcome" if name == "event" else name
    if name not in wanted:
        raise RequestError(f'This design reads no column "{name}". It reads {listed(wanted)}.')
    return name


def _key(cell: Cell) -> str:
    """One key for 1, 1.0 and 1,0, and for a name with the apostrophe that keeps it from being a formula."""
    text = text_of(cell).removeprefix("'")
    numbers = set(readings(text).values())
    return text_of(numbers.pop()) if len(numbers) == 1 else name_key(text)


def _recoded(sheet: Sheet, name: str, layout: Layout, read: Callable[[Cell], T]) -> list[T]:
    given = [
        codes for column, codes in layout.codes.items() if column == name or (column, name) == ("event", "outcome")
    ]
    codes = {_key(str(code)): str(meaning) for each in given for code, meaning in each.items()}
    return sheet.convert(name, lambda cell: read(codes.get(_key(cell), cell) if codes else cell))


def _finder(labels: Mapping[str, str | None]) -> Callable[[Cell], int | None]:
    """The place of a name or a label. Where two differ only in case or spacing, they must be spelled exactly."""
    spellings = [(text, place) for place, pair in enumerate(labels.items()) for text in pair if text]
    loose = {(_key(text), place) for text, place in spellings}
    uses = Counter(key for key, _ in loose)
    by_key = {key: place for key, place in loose if uses[key] == 1}
    exact = {name: place for place, name in enumerate(labels)}
    return lambda cell: exact.get(text_of(cell), by_key.get(_key(cell)))


def _places(sheet: Sheet, name: str, labels: Mapping[str, str | None], layout: Layout) -> NDArray[np.int64]:
    find = _finder(labels)

    def read(cell: Cell) -> int:
        if (place := find(cell)) is None:
            hint = f"; map a code with --code {name}:CODE=NAME" if cell != "" else ""
            raise ValueError(f"is no {name} of the protocol, which has {listed(labels)}{hint}")
        return place

    return np.array(_recoded(sheet, name, layout, read), np.int64)


def read_cells(sheet: Sheet, design: Design, layout: Layout) -> NDArray[np.int64]:
    """Each patient's place in `design.cells`."""
    arms = _places(sheet, "arm", {name: arm.label for name, arm in design.arms.items()}, layout)
    if not design.subgroups:
        return arms
    subgroups = {name: subgroup.label for name, subgroup in design.subgroups.items()}
    return arms + len(design.arms) * _places(sheet, "subgroup", subgroups, layout)


def read_outcomes(sheet: Sheet, design: Design, layout: Layout) -> tuple[Floats, Flags]:
    """The values, NaN where there is none, and who is lost. An ordinal value is its category's place, from 0."""
    categories = design.outcome.categories or ()
    named = _finder(dict.fromkeys(categories))
    unnamed = _value_reader(sheet, design, layout)

    def read(cell: Cell) -> float:
        if categories and (place := named(cell)) is not None:
            return place
        if is_blank(cell) or name_key(cell) in PENDING_WORDS:
            return math.nan
        return LOST if name_key(cell) in LOST_WORDS else unnamed(cell)

    values = np.array(_recoded(sheet, "outcome", layout, read), float)
    lost = values == LOST
    values[lost] = math.nan
    if "lost" in sheet:
        lost |= np.array(_recoded(sheet, "lost", layout, _read_lost), bool)
    if "patient_status" in sheet:
        lost |= np.array(sheet.convert("patient_status", lambda cell: name_key(cell) in LOST_WORDS), bool)
    return values, lost


def _read_lost(cell: Cell) -> bool:
    if _key(cell) in (*YES, *LOST_WORDS):
        return True
    if is_blank(cell) or _key(cell) in (*NO, *PENDING_WORDS, "completed"):
        return False
    raise ValueError("is neither yes nor no; map a code with --code lost:CODE=yes")


def _value_reader(sheet: Sheet, design: Design, layout: Layout) -> Callable[[Cell], float]:
    kind = design.outcome.type
    if design.outcome.categories:
        return _numbered_category(sheet, design.outcome.categories, layout)
    if kind == "normal":
        return _measurement(sheet.number_reader("outcome"))
    if kind == "count":
        return _count(sheet.number_reader("outcome"))
    codes = dict.fromkeys(YES, 1.0) | dict.fromkeys(NO, 0.0)
    codes |= {"event": 1.0, "censored": 0.0} if kind == "time_to_event" else {}

    def read(cell: Cell) -> float:
        if _key(cell) not in codes:
            raise ValueError("is none of 1, 0, yes, no, true or false; map a code with --code CODE=1 or CODE=0")
        return codes[_key(cell)]

    return read


def _measurement(number: Callable[[Cell], float]) -> Callable[[Cell], float]:
    def read(cell: Cell) -> float:
        if abs(value := number(cell)) > 1e100:
            raise ValueError("is too large")
        return value

    return read


def _count(number: Callable[[Cell], float]) -> Callable[[Cell], float]:
    def read(cell: Cell) -> float:
        if not 0 <= (value := number(cell)) <= 1e12 or value % 1:
            raise ValueError("is not a count: a whole number, 0 or more")
        return value

    return read


def _numbered_category(sheet: Sheet, categories: tuple[str, ...], layout: Layout) -> Callable[[Cell], float]:
    """Categories may be numbered from 0 or from 1, if the numbers show which, and no category's name is a number."""
    used = set(_recoded(sheet, "outcome", layout, _key))
    from_zero, from_one = "0" in used, str(len(categories)) in used
    places = {str(place + from_one): float(place) for place in range(len(categories))}
    may_number = not any(readings(name) for name in categories)
    hint = f"map codes with --code, as in --code 1={categories[0]}"

    def read(cell: Cell) -> float:
        if not may_number or _key(cell) not in places:
            raise ValueError(f"is no category of the protocol, which has {listed(categories)}; {hint}")
        if from_zero == from_one:
            raise ValueError(f"could be numbered from 0 or from 1; {hint}")
        return places[_key(cell)]

    return read


def read_covariate(sheet: Sheet, name: str, binary: bool, layout: Layout) -> Floats:
    number = sheet.number_reader(name)

    def read(cell: Cell) -> float:
        if is_blank(cell):
            raise ValueError("gives no value, and the model needs every patient's")
        if binary and _key(cell) not in (*YES, *NO):
            raise ValueError(f"is none of 1, 0, yes, no, true or false; map a code with --code {name}:CODE=1")
        return _key(cell) in YES if binary else number(cell)

    return np.array(_recoded(sheet, name, layout, read), float)


def read_numbers(sheet: Sheet, name: str) -> Floats:
    """NaN where blank, and throughout if the file has no such column."""
    return np.array(sheet.numbers(name), float) if name in sheet else np.full(len(sheet.rows), np.nan)


def refuse(sheet: Sheet, name: str, wrong: Flags, reason: str) -> None:
    if wrong.any():
        raise SheetError(sheet.file, [sheet.fault(name, index, reason) for index in np.flatnonzero(wrong).tolist()])


def check_ids(sheet: Sheet) -> None:
    first: dict[str, int] = {}
    faults = [
        sheet.fault("id", index, f"is also in row {sheet.rows[first[key]]}; give each patient one row")
        for index, cell in enumerate(sheet.columns.get("id", ()))
        if not is_blank(cell) and first.setdefault(key := text_of(cell).casefold(), index) != index
    ]
    if faults:
        raise SheetError(sheet.file, faults)
