import shlex
from pathlib import Path
from typing import Annotated

import typer

from trialdesign.cli.terminal import out
from trialdesign.errors import RequestError
from trialdesign.protocol import starter_text


def init(path: Annotated[Path, typer.Argument(help="The file to write.")] = Path("protocol.toml")) -> None:
    """Write a commented starter protocol."""
    if path.exists():
        raise RequestError(f"{path} already exists. Name another file.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("x", encoding="utf-8") as file:
        file.write(starter_text())
    out.print(f"Wrote {path}. Edit it, then run:", soft_wrap=True)
    quoted = shlex.quote(path.as_posix())
    out.print(f"  trialdesign check {quoted}\n  trialdesign simulate {quoted}", soft_wrap=True)
