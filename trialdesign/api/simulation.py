"""The main job, from Python."""

from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from trialdesign.api.sources import Source, as_protocol
from trialdesign.errors import RequestError
from trialdesign.model.own import ModelSource, with_own_model
from trialdesign.protocol.settings import Settings
from trialdesign.report.files import as_text, write_atomically
from trialdesign.study import simulation
from trialdesign.study.results import Results
from trialdesign.study.running.runner import Progress, Runner, quiet
from trialdesign.study.selection import pick, select
from trialdesign.study.storage.saved import read_results
from trialdesign.study.storage.streaming import csv_chunks
from trialdesign.study.storage.trials import trial_tables

if TYPE_CHECKING:
    import pymc as pm


def simulate(
    protocol: Source,
    *,
    trials: int | None = None,
    seed: int | None = None,
    designs: Iterable[str] | None = None,
    scenarios: Iterable[str] | None = None,
    settings: Settings | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    fresh: bool = False,
    solver: str = "auto",
    model: ModelSource | None = None,
    check: bool = True,
    progress: Progress = quiet,
) -> Results:
    """Simulate a protocol, or the protocol file at a path, on `jobs` threads (by default, one a core).

    `settings` change keys of the protocol, as in {"trial.max_patients": 300}. With `scheduler`, the address of a Dask
    scheduler, its workers run the trials. A long run keeps its finished batches and reuses them, unless `fresh`.

    `model` is your own PyMC model: a function of `ModelData`, or a Python file that defines one as `model`.
    With `check`, the solver is held to the design's PyMC model, and a disagreement raises `SolverDisagreement`.
    """
    protocol = as_protocol(protocol, settings)
    protocol = protocol if model is None else with_own_model(protocol, model)
    chosen = select(protocol, designs, scenarios, trials, seed)
    own = any(design.own_model for design in chosen.designs.values())
    if model is not None and not own:
        raise RequestError("Your own model would have no effect: none of the designs chosen uses it.")
    if own and scheduler is not None:
        raise RequestError("Your own model runs on this machine only, so it does not go with --scheduler.")
    return simulation.simulate(protocol, chosen, Runner(jobs, progress, scheduler, fresh or own), solver, check)


def load_results(path: str | PathLike[str]) -> Results:
    """The results in a .json file that `write_report` wrote, in this release or an earlier one."""
    return read_results(Path(path))


def export_trials(
    results: Results,
    path: str | PathLike[str],
    *,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: Progress = quiet,
) -> Path:
    """Write the trials behind the results as a CSV file, one row for each trial and arm.

    They are simulated again as they are written, and `RunError` is raised unless their means are the results' metrics.
    """
    file = Path(path)
    ensure_replaceable(file)
    tables = trial_tables(results, Runner(jobs, progress, scheduler, fresh=True))
    write_atomically({file: csv_chunks(tables, as_text)})
    return file


def ensure_replaceable(file: Path) -> None:
    if file.exists() and not file.is_file():
        raise RequestError(f"{file} cannot be written: it is a folder or a device, not a file.")


def pymc_model(
    protocol: Source,
    design: str = "proposed",
    *,
    arms: Sequence[str] = (),
    outcomes: Sequence[float | str | None] = (),
    exposures: Sequence[float] | None = None,
    entries: Sequence[float] | None = None,
    covariates: Mapping[str, Sequence[float]] | None = None,
) -> "pm.Model":
    """The design's PyMC model, whose posterior drives its allocation and decisions.

    It holds the data given, one entry a patient, with None for an outcome that is not yet known.
    """
    from trialdesign.model.datasets import dataset_from_outcomes
    from trialdesign.model.definition import build_model

    chosen = pick("design", as_protocol(protocol).designs, design)[design]
    if not (len(arms) or len(outcomes)):
        return build_model(chosen)
    return build_model(chosen, dataset_from_outcomes(chosen, arms, outcomes, exposures, "data", entries, covariates))
