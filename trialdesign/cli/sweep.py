from typing import Annotated

import typer

import trialdesign
from trialdesign.cli import options, planning
from trialdesign.protocol.settings import load_with, read_grid


def sweep(
    path: options.ProtocolFile,
    settings: Annotated[
        list[str],
        typer.Option(
            "--set",
            metavar="KEY=A,B,...",
            help="A key and its values, as in allocation.power=0,0.5,1 or trial.max_patients=200:400:50; repeatable.",
            show_default=False,
        ),
    ],
    calibrate: Annotated[bool, typer.Option("--calibrate", help="Calibrate the bounds at every point.")] = False,
    designs: Annotated[
        list[str] | None,
        typer.Option("--design", metavar="NAME", help="A design to run; repeatable.", show_default="those in the file"),
    ] = None,
    scenarios: options.Scenarios = None,
    trials: options.Trials = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    folder: options.Out = options.REPORTS,
) -> None:
    """Simulate a grid of settings or truths, and plot it."""
    protocol, grid = load_with(path, None), read_grid(settings)
    planning.run(
        folder,
        lambda progress: trialdesign.sweep(
            protocol,
            grid,
            calibrate=calibrate,
            trials=trials,
            designs=designs,
            scenarios=scenarios,
            seed=seed,
            jobs=jobs,
            scheduler=scheduler,
            fresh=fresh,
            progress=progress,
        ),
    )
