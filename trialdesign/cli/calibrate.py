from pathlib import Path
from typing import Annotated

import typer

import trialdesign
from trialdesign.cli import options, planning
from trialdesign.cli.settings import Settings
from trialdesign.errors import RunError
from trialdesign.protocol.base import MAX_TRIALS
from trialdesign.protocol.settings import load_with


def calibrate(
    path: options.ProtocolFile,
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save the protocol with the calibrated bounds, comments kept.")
    ] = None,
    designs: options.Designs = None,
    settings: Settings = None,
    trials: Annotated[
        int | None,
        typer.Option(min=1, max=MAX_TRIALS, help="Trials that confirm each null scenario.", show_default="100,000"),
    ] = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    folder: options.Out = options.REPORTS,
) -> None:
    """Find the most lenient efficacy bounds that hold alpha."""
    protocol = load_with(path, settings)
    result = planning.run(
        folder,
        lambda progress: trialdesign.calibrate(
            protocol,
            trials=trials,
            designs=designs,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            fresh=fresh,
            progress=progress,
        ),
        write,
        lambda result: result.protocol if result.reached else None,
    )
    if not result.reached:
        raise RunError("No bound reaches the target.")
