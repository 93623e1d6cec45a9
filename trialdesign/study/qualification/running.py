"""Runs reference cases, and records how each came out."""

import platform
from dataclasses import dataclass, replace
from datetime import UTC, datetime

import pandas as pd

from trialdesign.study.qualification.cases import Case
from trialdesign.study.qualification.figures import Figure
from trialdesign.study.running.runner import Runner, quiet
from trialdesign.study.simulation import versions


@dataclass(frozen=True, repr=False)
class Qualification:
    cases: pd.DataFrame  # case, kind, title, source, agrees, error (why it could not run, or "")
    figures: pd.DataFrame  # case, figure, value, reference, tolerance, agrees
    left_out: int  # reference cases that were not asked for
    versions: dict[str, str]
    platform: str
    time: datetime

    @property
    def passed(self) -> bool:
        return bool(self.cases.agrees.all())

    def __repr__(self) -> str:
        return f"<Qualification: {self.cases.agrees.sum()} of {len(self.cases)} cases agree>"


def qualify(cases: dict[str, Case], left_out: int, runner: Runner) -> Qualification:
    outcomes, rows = [], []
    for place, (name, case) in enumerate(cases.items()):
        runner.progress("Running the reference cases (the first use compiles, for a minute or two)", place / len(cases))
        figures, error = _attempt(case, replace(runner, progress=quiet))
        agrees = bool(figures) and all(figure.agrees for figure in figures)
        outcomes.append((name, case.kind, case.title, case.source, agrees, error))
        rows += [(name, figure.figure, *map(float, figure[1:]), figure.agrees) for figure in figures]
    return Qualification(
        cases=pd.DataFrame(outcomes, columns=["case", "kind", "title", "source", "agrees", "error"]),
        figures=pd.DataFrame(rows, columns=["case", *Figure._fields, "agrees"]),
        left_out=left_out,
        versions=versions(),
        platform=platform.platform(),
        time=datetime.now(UTC),
    )


def _attempt(case: Case, runner: Runner) -> tuple[list[Figure], str]:
    try:
        return list(case.figures(runner)), ""
    except Exception as error:  # a broken installation can fail in any way, and the report has to say how
        return [], f"{type(error).__name__}: {error}"
