from pathlib import Path
from typing import Annotated

import typer

import trialdesign
from trialdesign.cli import options, planning
from trialdesign.cli.settings import Settings
from trialdesign.protocol.settings import load_with


def stress(
    path: options.ProtocolFile,
    design: planning.OneDesign = "proposed",
    scenario: Annotated[
        str | None, typer.Option(metavar="NAME", help="The scenario to build on.", show_default="the first null")
    ] = None,
    span: Annotated[
        tuple[float, float] | None,
        typer.Option(
            "--range",
            metavar="LOW HIGH",
            help="True values of the control to cover.",
            show_default="around the scenario's",
        ),
    ] = None,
    points: Annotated[int | None, typer.Option(help="Points in that range.", show_default="21 to 81")] = None,
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the protocol with the worst null of each kind added.")
    ] = None,
    settings: Settings = None,
    trials: options.Trials = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    folder: options.Out = options.REPORTS,
) -> None:
    """Map type I error over the scenarios that a regulator asks about."""
    protocol = load_with(path, settings)
    planning.run(
        folder,
        lambda progress: trialdesign.stress(
            protocol,
            design=design,
            scenario=scenario,
            control_range=span,
            points=points,
            trials=trials,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            fresh=fresh,
            progress=progress,
        ),
        write,
        lambda result: result.protocol,
    )
