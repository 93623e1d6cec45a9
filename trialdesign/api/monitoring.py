"""Running the real trial, from Python."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pandas as pd

from trialdesign.api.sources import Source, as_protocol
from trialdesign.errors import RequestError
from trialdesign.protocol import Protocol
from trialdesign.protocol.base import MAX_TRIALS
from trialdesign.report.files import csv_bytes, write_atomically
from trialdesign.study.monitoring import analysis as monitoring
from trialdesign.study.monitoring.boundaries import boundary_table, goes_by_responses, level_table
from trialdesign.study.monitoring.draws import posterior_draws
from trialdesign.study.monitoring.export import patient_file
from trialdesign.study.monitoring.request import Conduct, Layout, Moment
from trialdesign.study.monitoring.results import Analysis
from trialdesign.study.monitoring.schedule import analysis_index
from trialdesign.study.running.jobs import Job, Plan
from trialdesign.study.running.runner import Progress, Runner, quiet
from trialdesign.study.selection import pick, select

if TYPE_CHECKING:
    import xarray as xr

File = str | PathLike[str]


def _plan(protocol: Protocol, design: str, seed: int | None = None) -> Plan:
    chosen = select(protocol, design, seed=seed)
    if chosen.designs[design].automatic:
        raise RequestError(
            f'The design "{design}" is only a comparator, with no bounds of its own. Write it out first.'
        )
    return Plan(chosen.designs[design], chosen.seed)


def analyze(
    protocol: Source,
    data: File | pd.DataFrame,
    *,
    design: str = "proposed",
    as_of: Moment | None = None,
    layout: Layout | None = None,
    conduct: Conduct | None = None,
    replays: int | None = None,
    check: bool = True,
    progress: Progress = quiet,
) -> Analysis:
    """Analyse a CSV file, an Excel file or a data frame of patients by the design's own rules.

    `as_of` is a date, a time or "look 2". `replays` are those of the re-randomisation test; 0 skips it.
    With `check`, the solver is held to NUTS on these data, and a disagreement raises `SolverDisagreement`.
    """
    protocol = as_protocol(protocol)
    if replays is not None and not 0 <= replays <= MAX_TRIALS:
        raise RequestError(f"replays = {replays}: must be from 0 to {MAX_TRIALS:,}")
    with _as_file(data) as path:
        request = monitoring.Request(path, layout or Layout(), conduct or Conduct(), as_of, replays, check)
        return monitoring.analyze(protocol, _plan(protocol, design), request, progress)


@contextmanager
def _as_file(data: File | pd.DataFrame) -> Iterator[Path]:
    """A data frame is read, checked and hashed as the CSV file that it would make."""
    if not isinstance(data, pd.DataFrame):
        yield Path(data)
        return
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "data frame.csv")
        data.to_csv(path, index=data.index.name is not None)
        yield path


def write_analysis(analysis: Analysis, folder: File = "reports", name: str | None = None) -> Path:
    """Write the committee's report, named after the protocol and the analysis by default, and return its path."""
    from trialdesign.report.analysis.page import analysis_page

    stem = analysis.protocol.path.stem if analysis.protocol.path else "trial"
    which = {None: "status", analysis.design.analyses: "final"}.get(analysis.look, f"look-{analysis.look}")
    page = Path(folder, f"{name or f'{stem}-{which}'}.html")
    write_atomically({page: analysis_page(analysis).encode()})
    return page


def posterior(analysis: Analysis, draws: int = 1_000) -> "xr.DataTree":
    """Four chains of NUTS on the design's PyMC model and the analysis's data, in the form that ArviZ takes."""
    return posterior_draws(analysis, draws)


def save_posterior(analysis: Analysis, path: File) -> None:
    """As a netCDF file, which `arviz.from_netcdf` reads."""
    with TemporaryDirectory() as scratch:
        draft = Path(scratch, "posterior.nc")
        posterior(analysis).to_netcdf(draft, engine="h5netcdf")
        write_atomically({Path(path): draft.read_bytes()})


def export_trial(
    protocol: Source,
    path: File | None = None,
    *,
    design: str = "proposed",
    scenario: str | None = None,
    trial: int = 1,
    look: int | str | None = None,
    seed: int | None = None,
    progress: Progress = quiet,
) -> pd.DataFrame:
    """One of `simulate`'s trials, as the patient file of that look or of its last analysis. `path` gets it as CSV."""
    protocol = as_protocol(protocol)
    if not 1 <= trial <= MAX_TRIALS:
        raise RequestError(f"trial = {trial}: must be from 1 to {MAX_TRIALS:,}")
    if path is not None and Path(path).suffix.lower() != ".csv":
        raise RequestError(f"{path}: the file is written as CSV, so its name must end in .csv")
    plan = _plan(protocol, design, seed)
    name, chosen = next(iter(pick("scenario", protocol.scenarios, scenario).items()))
    analysis = None if look is None else analysis_index(plan.design, look)
    Runner(progress=progress).prepare([plan])
    table = patient_file(Job(plan, name, chosen, trial), trial - 1, analysis)
    if path is not None:
        # Every digit is kept, since a rounded time could move a patient across a look.
        floats = table.select_dtypes("float")
        exact = {column: floats[column].map(lambda x: Decimal(repr(x)), na_action="ignore") for column in floats}
        write_atomically({Path(path): csv_bytes(table.assign(**exact))})
    return table


def boundaries(
    protocol: Source,
    *,
    design: str = "proposed",
    look: int | str | None = None,
    outcomes: Sequence[int] | None = None,
    progress: Progress = quiet,
) -> pd.DataFrame:
    """Each rule's bound at each analysis, or at `look`. For a binary design of one or two arms, in responses."""
    plan = _plan(as_protocol(protocol), design)
    analysis = None if look is None else analysis_index(plan.design, look)
    if outcomes is None and not goes_by_responses(plan.design):
        return level_table(plan.design, analysis)
    return boundary_table(plan, analysis, outcomes, progress)
