from pathlib import Path
from typing import Annotated

import typer

import trialdesign
from trialdesign.cli import options, planning
from trialdesign.cli.settings import Settings
from trialdesign.errors import RunError
from trialdesign.protocol.base import MAX_TRIALS
from trialdesign.protocol.settings import load_with


def size(
    path: options.ProtocolFile,
    power: Annotated[float, typer.Option(help="The power to reach.")] = 0.9,
    scenarios: Annotated[
        list[str] | None,
        typer.Option(
            "--scenario",
            metavar="NAME",
            help="Where to reach it; repeatable.",
            show_default="the first that is not a null",
        ),
    ] = None,
    design: planning.OneDesign = "proposed",
    limit: Annotated[
        int | None,
        typer.Option(min=1, help="The most patients to try.", show_default="20 times the protocol's, or 5,000"),
    ] = None,
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the protocol at that size, with its bounds.")
    ] = None,
    settings: Settings = None,
    trials: Annotated[
        int | None,
        typer.Option(
            min=1, max=MAX_TRIALS // 2, help="Trials for the power at each size.", show_default="up to 100,000"
        ),
    ] = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    folder: options.Out = options.REPORTS,
) -> None:
    """Find the smallest trial that reaches a power, recalibrating at each size."""
    protocol = load_with(path, settings)
    result = planning.run(
        folder,
        lambda progress: trialdesign.size(
            protocol,
            power=power,
            design=design,
            scenarios=scenarios,
            limit=limit,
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
    if result.protocol is None:
        raise RunError("No size reaches the power.")
