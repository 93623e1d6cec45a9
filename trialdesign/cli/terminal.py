"""What every command shares at the terminal: consoles, a progress bar, and errors without tracebacks."""

import os
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path, PurePath
from typing import ParamSpec

import typer
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

from trialdesign.cli import BAD_INPUT, FAILED, INTERRUPTED
from trialdesign.errors import RequestError, RunError
from trialdesign.protocol import Protocol, ProtocolError
from trialdesign.protocol.doubts import doubts
from trialdesign.protocol.settings import load_with

Arguments = ParamSpec("Arguments")

STYLES = {"good": "green", "open": "yellow", "bad": "bold red", "none": ""}  # by the tone of an answer

# Users' names may look like Rich's markup, so none is read.
out = Console(markup=False, highlight=False, emoji=False)
err = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)


def command_line(command: str, path: PurePath, *options: str) -> str:
    """As it can be typed."""
    return shlex.join(["trialdesign", command, path.as_posix(), *options])


def set_options(settings: list[str] | None) -> list[str]:
    return [word for setting in settings or () for word in ("--set", setting)]


def design_option(design: str) -> list[str]:
    """For a command that takes one design."""
    return [] if design == "proposed" else ["--design", design]


def read_protocol(path: Path, settings: list[str] | None) -> Protocol:
    protocol = load_with(path, settings)
    print_cautions(doubts(protocol))
    return protocol


def print_cautions(cautions: Iterable[str]) -> None:
    for caution in cautions:
        err.print(f"Caution: {caution}", style=STYLES["open"])


def reporting_errors(command: Callable[Arguments, None]) -> Callable[Arguments, None]:
    @wraps(command)
    def guarded(*args: Arguments.args, **kwargs: Arguments.kwargs) -> None:
        try:
            command(*args, **kwargs)
        except (ProtocolError, RequestError) as error:
            err.print(str(error))
            raise typer.Exit(BAD_INPUT) from None
        except RunError as error:
            err.print(str(error))
            raise typer.Exit(FAILED) from None
        except BrokenPipeError:
            raise
        except OSError as error:
            err.print(f"{error.filename or 'Could not write'}: {error.strerror}. Earlier files are untouched.")
            raise typer.Exit(FAILED) from None
        except KeyboardInterrupt:
            err.print("Interrupted. Earlier files are untouched.")
            sys.stdout.flush()
            os._exit(INTERRUPTED)  # a normal exit would wait for the batches in hand

    return guarded


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float | None], None]]:
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bar:
        tasks = {"Starting": bar.add_task("Starting", total=None)}

        def show(stage: str, done: float | None) -> None:
            if stage not in tasks:
                bar.remove_task(tasks.popitem()[1])
                tasks[stage] = bar.add_task(stage, total=None if done is None else 1.0)
            bar.update(tasks[stage], completed=done)

        yield show
