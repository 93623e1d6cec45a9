import tempfile
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from trialdesign.cli import options
from trialdesign.cli.terminal import err, out, progress_bar
from trialdesign.protocol import Protocol, load

UNITS = ((86_400, "days"), (3_600, "hours"), (60, "minutes"), (1, "seconds"))


class SolverName(StrEnum):
    auto = "auto"
    exact = "exact"
    laplace = "laplace"
    nuts = "nuts"


def simulate(
    path: options.ProtocolFile,
    trials: options.Trials = None,
    seed: options.Seed = None,
    designs: options.Designs = None,
    scenarios: options.Scenarios = None,
    jobs: options.Jobs = None,
    folder: options.Out = options.REPORTS,
    solver: Annotated[
        SolverName, typer.Option(help="How posteriors are computed; nuts is very slow.")
    ] = SolverName.auto,
    no_check: Annotated[bool, typer.Option("--no-check", help="Skip the check of the solver against PyMC.")] = False,
) -> None:
    """Simulate each design in each scenario, and write the report."""
    protocol = load(path)
    ensure_writable(folder)
    with progress_bar() as progress:
        from trialdesign import api
        from trialdesign.cli.comparison import print_comparison

        if solver == SolverName.nuts:
            progress("Timing one NUTS fit", None)
            _announce_nuts(protocol, designs, scenarios, trials)
        results = api.simulate(
            protocol,
            trials=trials,
            seed=seed,
            designs=designs,
            scenarios=scenarios,
            jobs=jobs,
            solver=solver.value,
            check=not no_check,
            progress=progress,
        )
        progress("Writing the report", None)
        page = api.write_report(results, folder)
    print_comparison(results)
    out.print(f"\nReport: {page}\nTable:  {page.with_suffix('.csv')}", soft_wrap=True)


def _announce_nuts(
    protocol: Protocol, designs: list[str] | None, scenarios: list[str] | None, trials: int | None
) -> None:
    from trialdesign.study.selection import select
    from trialdesign.study.simulation import nuts_workload

    fits, seconds = nuts_workload(select(protocol, designs, scenarios, trials))
    size, unit = next((size, unit) for size, unit in UNITS if seconds >= 2 * size or size == 1)
    err.print(
        f"NUTS refits the model at every analysis: up to {fits:,} fits, which will take up to about "
        f"{seconds / size:,.0f} {unit}. --trials, --design and --scenario shorten that; Ctrl-C stops it."
    )


def ensure_writable(folder: Path) -> None:
    """Fail before a long run, not after it."""
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
