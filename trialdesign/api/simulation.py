"""The main job, from Python."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from trialdesign.protocol import Protocol, load
from trialdesign.report.files import csv_bytes, write_atomically
from trialdesign.study import simulation
from trialdesign.study.results import Results
from trialdesign.study.runner import Progress, Runner, quiet
from trialdesign.study.selection import pick, select

if TYPE_CHECKING:
    import pymc as pm


Source = Protocol | str | PathLike[str]


def as_protocol(source: Source) -> Protocol:
    return source if isinstance(source, Protocol) else load(Path(source))


def simulate(
    protocol: Source,
    *,
    trials: int | None = None,
    seed: int | None = None,
    designs: Iterable[str] | None = None,
    scenarios: Iterable[str] | None = None,
    jobs: int | None = None,
    solver: str = "auto",
    check: bool = True,
    progress: Progress = quiet,
) -> Results:
    """Simulate a protocol, or the protocol file at a path, on `jobs` threads (by default, one a core).

    With `check`, the solver is held to the design's PyMC model, and a disagreement raises `SolverDisagreement`.
    """
    protocol = as_protocol(protocol)
    chosen = select(protocol, designs, scenarios, trials, seed)
    return simulation.simulate(protocol, chosen, Runner(jobs, progress), solver, check)


def write_report(results: Results, folder: str | PathLike[str] = "reports", name: str | None = None) -> Path:
    """Write NAME.html and NAME.csv, named after the protocol file by default, and return the former's path."""
    from trialdesign.report import render

    name = name or (results.protocol.path.stem if results.protocol.path else "report")
    page, table = Path(folder, f"{name}.html"), Path(folder, f"{name}.csv")
    write_atomically({page: render(results).encode(), table: csv_bytes(results.metrics)})
    return page


def pymc_model(
    protocol: Source,
    design: str = "proposed",
    *,
    arms: Sequence[str] = (),
    outcomes: Sequence[float | str | None] = (),
    exposures: Sequence[float] | None = None,
) -> "pm.Model":
    """The design's PyMC model, whose posterior drives its allocation and decisions.

    It holds the data given, one entry a patient, with None for an outcome that is not yet known.
    """
    from trialdesign.model.datasets import dataset_from_outcomes
    from trialdesign.model.definition import build_model

    chosen = pick("design", as_protocol(protocol).designs, design)[design]
    return build_model(
        chosen, dataset_from_outcomes(chosen, arms, outcomes, exposures) if len(arms) or len(outcomes) else None
    )
