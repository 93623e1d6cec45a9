"""Any result to its files, and a protocol to its own."""

import codecs
from os import PathLike
from pathlib import Path

from trialdesign.api.monitoring import write_analysis
from trialdesign.errors import RequestError
from trialdesign.protocol import Protocol
from trialdesign.protocol.rewriting import text_for
from trialdesign.report.files import csv_bytes, write_atomically
from trialdesign.study.monitoring.results import Analysis
from trialdesign.study.planning.results import Planned
from trialdesign.study.results import Results
from trialdesign.study.storage.saved import to_json


def write_report(
    results: Results | Planned | Analysis, folder: str | PathLike[str] = "reports", name: str | None = None
) -> Path:
    """Write the files that the command of the same job writes, and return the page's path.

    They are named after the protocol file, unless `name` is given.
    """
    if isinstance(results, Results):
        name = name or (results.protocol.path.stem if results.protocol.path else "report")
        files = report_files(results, folder, name) | {Path(folder, f"{name}.json"): to_json(results)}
        write_atomically(files)
        return next(iter(files))
    if isinstance(results, Analysis):
        return write_analysis(results, folder, name)
    if isinstance(results, Planned):
        return write_planning_report(results, folder, name)
    raise RequestError(f"A report is of a simulation, a planning result or an analysis, not {type(results).__name__}.")


def report_files(results: Results, folder: str | PathLike[str], name: str) -> dict[Path, bytes]:
    from trialdesign.report import render

    page, table = Path(folder, f"{name}.html"), Path(folder, f"{name}.csv")
    return {page: render(results).encode(), table: csv_bytes(results.metrics)}


def write_planning_report(result: Planned, folder: str | PathLike[str] = "reports", name: str | None = None) -> Path:
    """Write NAME.html and NAME.csv, and return the former's path. NAME is as in drug_x-calibrate by default."""
    from trialdesign.report.planning.pages import account_of, write

    return write(account_of(result), result, Path(folder), name)


def write_protocol(protocol: Protocol, path: str | PathLike[str]) -> None:
    """Save a protocol's text, such as a calibration's, with the byte-order mark of the file that it came from."""
    if not isinstance(protocol, Protocol):
        raise RequestError(f"Give a protocol, such as a result's `.protocol`, not {type(protocol).__name__}.")
    source = protocol.path
    marked = source is not None and source.is_file() and source.read_bytes().startswith(codecs.BOM_UTF8)
    text = text_for(protocol, Path(path).parent)
    write_atomically({Path(path).resolve(): text.encode("utf-8-sig" if marked else "utf-8")})
