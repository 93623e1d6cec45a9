"""Holding the installed copy to its reference cases, from Python."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from trialdesign.report.files import csv_bytes, write_atomically
from trialdesign.study.qualification import running
from trialdesign.study.qualification.cases import reference_cases
from trialdesign.study.qualification.running import Qualification
from trialdesign.study.running.runner import Progress, Runner, quiet
from trialdesign.study.selection import pick


def qualify(
    *, cases: Iterable[str] | None = None, jobs: int | None = None, progress: Progress = quiet
) -> Qualification:
    """Run the reference cases that ship with the package, or those named. `passed` says whether all agree."""
    known = reference_cases()
    chosen = pick("case", known, cases)
    return running.qualify(chosen, len(known) - len(chosen), Runner(jobs, progress, fresh=True))


def write_qualification(result: Qualification, folder: str | PathLike[str] = "reports") -> Path:
    """Write qualification.html and qualification.csv, and return the former's path."""
    from trialdesign.report.qualification import qualification_page

    page = Path(folder, "qualification.html")
    write_atomically({page: qualification_page(result).encode(), page.with_suffix(".csv"): csv_bytes(result.figures)})
    return page
