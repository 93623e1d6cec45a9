from pathlib import Path
from typing import Annotated

import typer

from trialdesign.cli import options
from trialdesign.cli.terminal import command_line, design_option, out, progress_bar, read_protocol, set_options
from trialdesign.errors import RequestError
from trialdesign.protocol.words.text import counted


def export(
    path: options.ProtocolFile,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The CSV file to write.", show_default=False)],
    design: options.OneDesign = "proposed",
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME", help="The scenario to simulate.", show_default="the first")
    ] = None,
    trial: Annotated[int, typer.Option(metavar="N", min=1, help="Which of the simulated trials.")] = 1,
    look: Annotated[
        str | None,
        typer.Option(
            metavar="N", help='The trial as it stood at this look, or at "final".', show_default="its last analysis"
        ),
    ] = None,
    seed: options.Seed = None,
    settings: options.Settings = None,
) -> None:
    """Write one simulated trial as a patient file, for a dry run of analyze."""
    protocol = read_protocol(path, settings)
    if file.exists():  # it could be the real trial's
        raise RequestError(f"{file} already exists. Name another file.")
    with progress_bar() as progress:
        from trialdesign.api.monitoring import export_trial

        table = export_trial(
            protocol, file, design=design, scenario=scenario, trial=trial, look=look, seed=seed, progress=progress
        )
    name = scenario or next(iter(protocol.scenarios))
    out.print(f"Wrote {file}: {counted(len(table), 'simulated patient')} of trial {trial} in {name}.", soft_wrap=True)
    words = file.as_posix(), *design_option(design), *set_options(settings)
    out.print(f"Next: {command_line('analyze', path, *words)}", soft_wrap=True)
