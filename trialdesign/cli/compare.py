from pathlib import Path
from typing import Annotated

import typer

import trialdesign
from trialdesign.cli import options, planning
from trialdesign.cli.settings import Settings
from trialdesign.protocol.settings import load_with


def compare(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PROTOCOL...", help="One or more protocol files.", show_default=False)
    ],
    designs: Annotated[
        list[str] | None,
        typer.Option(
            "--design",
            metavar="NAME",
            help="A design to run; repeatable. The first is the one in question.",
            show_default="all",
        ),
    ] = None,
    scenarios: options.Scenarios = None,
    settings: Settings = None,
    trials: options.Trials = None,
    seed: options.Seed = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
    fresh: options.Fresh = False,
    folder: options.Out = options.REPORTS,
) -> None:
    """Is adapting worth it? Compare designs at equal error, on the same patients."""
    protocols = [load_with(path, settings) for path in paths]
    planning.run(
        folder,
        lambda progress: trialdesign.compare(
            protocols,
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
