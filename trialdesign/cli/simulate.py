import tempfile
from collections.abc import Iterable
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from trialdesign.cli import options
from trialdesign.cli.terminal import err, out, progress_bar, read_protocol
from trialdesign.errors import RequestError
from trialdesign.protocol import Protocol

SUFFIXES = {"Report": ".html", "Table": ".csv", "Saved": ".json"}
UNITS = ((86_400, "days"), (3_600, "hours"), (60, "minutes"), (1, "seconds"))


class SolverName(StrEnum):
    auto = "auto"
    exact = "exact"
    nested = "nested"
    laplace = "laplace"
    nuts = "nuts"


def simulate(
    path: options.ProtocolFile,
    trials: options.Trials = None,
    seed: options.Seed = None,
    designs: options.Designs = None,
    scenarios: options.Scenarios = None,
    settings: options.Settings = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    folder: options.Out = options.REPORTS,
    export: Annotated[
        Path | None,
        typer.Option("--export-trials", metavar="FILE", help="Also write a CSV row for each trial and arm."),
    ] = None,
    solver: Annotated[
        SolverName, typer.Option(help="How posteriors are computed; nuts is very slow.")
    ] = SolverName.auto,
    model: Annotated[
        Path | None,
        typer.Option("--model", metavar="FILE", help="Run this Python file, and analyse by its PyMC model."),
    ] = None,
    no_check: Annotated[bool, options.flag("--no-check", "Skip the check of the solver against PyMC.")] = False,
) -> None:
    """Simulate each design in each scenario, and write the report."""
    protocol = read_protocol(path, settings)
    outputs = {label: folder / f"{path.stem}{suffix}" for label, suffix in SUFFIXES.items()}
    outputs |= {"Trials": export} if export else {}
    with progress_bar() as progress:
        from trialdesign import api
        from trialdesign.api.simulation import export_trials
        from trialdesign.cli.comparison import print_comparison
        from trialdesign.model.own import with_own_model

        _check_outputs(path, outputs.values())
        protocol = protocol if model is None else with_own_model(protocol, model)
        if model or solver == SolverName.nuts:
            progress("Timing one NUTS fit", None)
            _announce_nuts(protocol, designs, scenarios, trials, own_only=solver != SolverName.nuts)
        results = api.simulate(
            protocol,
            trials=trials,
            seed=seed,
            designs=designs,
            scenarios=scenarios,
            jobs=jobs,
            scheduler=scheduler,
            fresh=fresh,
            solver=solver.value,
            check=not no_check,
            progress=progress,
        )
        progress("Writing the report", None)
        api.write_report(results, folder)
        if export:
            export_trials(results, export, jobs=jobs, scheduler=scheduler, progress=progress)
    print_comparison(results, settings)
    out.print("".join(f"\n{label + ':':<8}{file}" for label, file in outputs.items()), soft_wrap=True)


def _check_outputs(protocol: Path, outputs: Iterable[Path]) -> None:
    from trialdesign.api.simulation import ensure_replaceable

    taken = {protocol.resolve()}
    for file in outputs:
        if file.resolve() in taken:
            raise RequestError(f"{file} would overwrite the protocol or a file of its report. Write it elsewhere.")
        ensure_replaceable(file)
        taken.add(file.resolve())
        ensure_writable(file.parent)


def _announce_nuts(
    protocol: Protocol, designs: list[str] | None, scenarios: list[str] | None, trials: int | None, own_only: bool
) -> None:
    from trialdesign.study.selection import select
    from trialdesign.study.simulation import nuts_workload

    chosen = select(protocol, designs, scenarios, trials)
    by_nuts = {name: design for name, design in chosen.designs.items() if design.own_model or not own_only}
    if not by_nuts:
        raise RequestError("--model would have no effect: none of the designs chosen uses it.")
    fits, seconds = nuts_workload(replace(chosen, designs=by_nuts))
    size, unit = next((size, unit) for size, unit in UNITS if seconds >= 2 * size or size == 1)
    err.print(
        f"NUTS refits the model at every analysis: up to {fits:,} fits, which will take up to about "
        f"{seconds / size:,.0f} {unit}. --trials, --design and --scenario shorten that; Ctrl-C stops it."
    )


def ensure_writable(folder: Path) -> None:
    """Fail before a long run, not after it."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:  # it would name the temporary file
        raise OSError(error.errno, error.strerror, str(folder)) from None
