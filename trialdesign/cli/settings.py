"""The option `--set`, which `protocol.settings.load_with` applies."""

from typing import Annotated

import typer

Settings = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a key of the protocol for this run, as in trial.max_patients=300; repeatable.",
        show_default=False,
    ),
]
