from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from trialdesign.cli.terminal import command_line, out
from trialdesign.errors import RequestError
from trialdesign.protocol import starter_text


class Kind(StrEnum):
    binary = "binary"
    survival = "survival"
    platform = "platform"


def init(
    path: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write.")] = Path("protocol.toml"),
    kind: Annotated[Kind, typer.Option(case_sensitive=False, help="The kind of trial to start from.")] = Kind.binary,
) -> None:
    """Write a commented starter protocol."""
    if path.exists():
        raise RequestError(f"{path} already exists. Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(starter_text(kind))
    out.print(f"Wrote {path}. Edit it, then run:", soft_wrap=True)
    for command in ("check", "simulate"):
        out.print(f"  {command_line(command, path)}", soft_wrap=True)
