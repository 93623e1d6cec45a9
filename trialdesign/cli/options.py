"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from trialdesign.protocol.base import MAX_TRIALS


def flag(name: str, text: str) -> Any:
    """Without a metavar, Typer's help shows a flag as if it took a value."""
    return typer.Option(name, metavar="", help=text)


ProtocolFile = Annotated[Path, typer.Argument(metavar="PROTOCOL", help="The protocol file (TOML).", show_default=False)]
Trials = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, max=MAX_TRIALS, help="Trials in each scenario.", show_default="the protocol's"),
]
Seed = Annotated[int | None, typer.Option(metavar="N", min=0, help="Random seed.", show_default="the protocol's")]
Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a key of the protocol for this run, as in trial.max_patients=300; repeatable.",
        show_default=False,
    ),
]
OneDesign = Annotated[str, typer.Option("--design", metavar="NAME", help="The design to use.")]
Designs = Annotated[
    list[str] | None, typer.Option("--design", metavar="NAME", help="A design to run; repeatable.", show_default="all")
]
Scenarios = Annotated[
    list[str] | None,
    typer.Option("--scenario", metavar="NAME", help="A scenario to run; repeatable.", show_default="all"),
]
Jobs = Annotated[
    int | None,
    typer.Option(metavar="N", min=1, max=1024, help="Threads. Results do not depend on it.", show_default="one a core"),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        help="A Dask scheduler, such as tcp://head:8786, to run on. Results do not depend on it.",
        show_default="this machine",
    ),
]
Fresh = Annotated[bool, flag("--fresh", "Neither reuse nor keep the finished batches of long runs.")]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="Folder for the report and its files.")]
REPORTS = Path("reports")
