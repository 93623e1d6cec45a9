"""The commands. They import what is heavy only when they run, so that `--help` and `check` are instant."""

from collections.abc import Callable
from typing import Annotated

import typer

from trialdesign.cli.analyze import analyze
from trialdesign.cli.boundaries import boundaries
from trialdesign.cli.check import check
from trialdesign.cli.export import export
from trialdesign.cli.init import init
from trialdesign.cli.planning import calibrate, compare, size, stress, sweep
from trialdesign.cli.prior import prior
from trialdesign.cli.qualify import qualify
from trialdesign.cli.report import report
from trialdesign.cli.schema import schema
from trialdesign.cli.simulate import simulate
from trialdesign.cli.terminal import reporting_errors

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
COMMANDS: tuple[Callable[..., None], ...] = (
    init,
    check,
    prior,
    simulate,
    calibrate,
    compare,
    size,
    sweep,
    stress,
    report,
    boundaries,
    export,
    analyze,
    schema,
    qualify,
)
for command in COMMANDS:
    app.command(no_args_is_help=command not in (init, schema, qualify))(reporting_errors(command))


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"trialdesign {version('trialdesign-bayes')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", metavar="", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Plan Bayesian adaptive clinical trials: a protocol file in, operating characteristics out."""
