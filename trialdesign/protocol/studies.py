"""Files of earlier studies, read into the design, so that nothing later depends on them."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from trialdesign.protocol.base import UnsoundError
from trialdesign.protocol.checks.evidence import check_study, study_keys
from trialdesign.protocol.design import Design
from trialdesign.protocol.evidence import MAX_STUDIES
from trialdesign.protocol.priors import FromStudies, Mixture, Study
from trialdesign.protocol.problems import Key, gather, listed
from trialdesign.protocol.reading import Reader
from trialdesign.protocol.world import Outcome
from trialdesign.sheets import Sheet, SheetError, name_key, read_sheet

# No heading that names a unit, such as "patient years": the protocol's time unit may be another.
HEADINGS = {
    "name": ["study", "name", "trial", "study name", "study id", "label", "author"],
    "patients": ["patients", "n", "sample size", "subjects", "participants", "total"],
    "events": ["events", "r", "responders", "responses", "successes"],
    "exposure": ["exposure", "person time", "patient time", "time at risk"],
    "mean": ["mean"],
    "sd": ["sd", "standard deviation", "std", "stdev", "std dev"],
    "se": ["se", "standard error", "sem", "std error"],
    "arm": ["arm", "treatment"],
}
_SUMMARY = re.compile(r"(sub ?|grand )?totals?|overall|pooled|combined|all( studies| trials)?|sum|average|mean")
_TIME = re.compile(r"years|months|weeks|days|time|follow|duration|expos")


def with_studies(design: Design, protocol_path: Path | None, reader: Reader) -> Design:
    """Paths are relative to the protocol. Faults go to `reader`."""
    folder, arms = protocol_path.parent if protocol_path else Path(), {}

    def loaded(prior: Any, key: Key) -> Any:
        if isinstance(prior, Mixture):
            parts = tuple(loaded(part, (*key, "mixture", at)) for at, part in enumerate(prior.mixture))
            return prior.model_copy(update={"mixture": parts})
        if not (isinstance(prior, FromStudies) and isinstance(prior.studies, str)):
            return prior
        try:
            if design.outcome.type != "ordinal":
                studies, remarks = read_studies(folder / prior.studies, design.outcome)
                return prior.model_copy(update={"studies": studies, "source": (Path(prior.studies).name, *remarks)})
        except SheetError as error:
            for line in str(error).splitlines():
                reader.refuse((*key, "studies"), line.removeprefix(f"{Path(prior.studies).name}: "))
        except UnsoundError:
            pass
        return prior.without("studies")

    with suppress(UnsoundError):
        for name, arm in design.arms.items():
            with suppress(UnsoundError):
                if (prior := loaded(arm.prior, ("arms", name, "prior"))) is not arm.prior:
                    arms[name] = arm.model_copy(update={"prior": prior})
    return design.model_copy(update={"arms": design.arms | arms}) if arms else design


def read_studies(path: Path, outcome: Outcome) -> tuple[tuple[Study, ...], tuple[str, ...]]:
    """The studies, and remarks on what was left out. Raises SheetError."""
    if "\0" in str(path):
        raise SheetError(path.name, ["is not the name of a file"])
    needed, optional = study_keys(outcome)
    sheet = read_sheet(
        path, {key: HEADINGS[key] for key in ("name", "arm", *needed, *optional)}, needed, None, MAX_STUDIES
    )
    if not sheet.rows:
        raise SheetError(sheet.file, [f"it has 0 studies; it needs from 1 to {MAX_STUDIES}"])
    columns: dict[str, Sequence[object]] = {key: sheet.numbers(key) for key in (*needed, *optional) if key in sheet}
    if "name" in sheet:
        columns["name"] = [text or None for text in sheet.texts("name")]
    studies, faults = [], []
    for at in range(len(sheet.rows)):
        reader = Reader()
        studies.append(
            reader.table(Study, {key: each[at] for key, each in columns.items() if each[at] is not None}, ())
        )
        for (key, *_), reason in gather(reader.faults, check_study(studies[-1], outcome)):
            faults.append(
                sheet.fault(str(key), at, _for_a_cell(reason)) if str(key) in sheet else f"a column “{key}” {reason}"
            )
    if faults := list(dict.fromkeys(faults)) or [
        *_counted_twice(studies, sheet),
        *_other_arms(sheet),
        *_unread_exposure(sheet, optional),
    ]:
        raise SheetError(sheet.file, faults)
    unused = [f"Not used: the column{'s' * (len(sheet.unused) > 1)} {listed(f'“{each}”' for each in sheet.unused)}."]
    return tuple(studies), (*sheet.skipped, *unused * bool(sheet.unused))


def _for_a_cell(reason: str) -> str:
    return reason.replace("is required", "needs a number", 1)


def _counted_twice(studies: list[Study], sheet: Sheet) -> Iterator[str]:
    for at, study in enumerate(studies):
        if study.name and _SUMMARY.fullmatch(name_key(study.name).rstrip(":")):
            yield sheet.fault("name", at, "looks like a summary, which would count studies twice; remove or rename it")
        elif study.name and study in studies[:at]:
            yield sheet.fault("name", at, f"repeats row {sheet.rows[studies.index(study)]}")
    *others, last = studies
    sums = [
        math.isclose(getattr(last, key), sum(getattr(study, key) or 0 for study in others))
        for key in ("patients", "events", "exposure")
        if getattr(last, key)
    ]
    if not last.name and len(others) > 1 and len(sums) > 1 and all(sums):
        yield f"row {sheet.rows[-1]} is the sum of the rows above it; remove it or, if it is a study, give it a name"


def _unread_exposure(sheet: Sheet, optional: tuple[str, ...]) -> Iterator[str]:
    """Without an exposure each patient counts as one unit, which a column of times would belie."""
    if "exposure" in optional and "exposure" not in sheet:
        for heading in filter(lambda heading: _TIME.search(name_key(heading)), sheet.unused):
            yield f"the column “{heading}” may be the exposure; head it “exposure”, in the trial's units, or drop it"


def _other_arms(sheet: Sheet) -> Iterator[str]:
    """Pooling treated patients into a control's prior would pass unnoticed."""
    arms = {name_key(text): text for text in sheet.texts("arm") if text} if "arm" in sheet else {}
    if len(arms) > 1:
        yield (
            f"the column “{sheet.headings['arm']}” names several arms ({listed(list(arms.values())[:5])}), but a prior "
            "is for one; keep only its rows or, if all belong to it, remove the column"
        )
