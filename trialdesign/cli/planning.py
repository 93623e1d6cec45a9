"""The commands that take a draft to a defensible design."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

import trialdesign
from trialdesign.cli import options
from trialdesign.cli.running import Run, with_run
from trialdesign.cli.terminal import command_line, design_option, out, read_protocol
from trialdesign.errors import RunError
from trialdesign.protocol.base import MAX_PATIENTS, MAX_TRIALS
from trialdesign.protocol.settings import read_grid


def _write(text: str) -> Any:
    return typer.Option(metavar="FILE", help=text, show_default=False)


def _count(text: str, default: str, most: int | None = None) -> Any:
    return typer.Option(metavar="N", min=most and 1, max=most, help=text, show_default=default)


def _name(option: str, text: str, default: str) -> Any:
    return typer.Option(option, metavar="NAME", help=text, show_default=default)


def _say_next(written: Path | None, what: str, command: str, purpose: str, *words: str) -> None:
    told = f"{command_line(command, written, *words)}   ({purpose})" if written else f"add --write FILE to keep {what}."
    out.print(f"Next:   {told}", soft_wrap=True)


@with_run
def calibrate(
    run: Run,
    path: options.ProtocolFile,
    write: Annotated[Path | None, _write("Save the protocol with the calibrated bounds, comments kept.")] = None,
    designs: Annotated[
        list[str] | None, _name("--design", "A design to calibrate; repeatable.", "those in the file")
    ] = None,
    settings: options.Settings = None,
    trials: Annotated[int | None, _count("Trials that confirm each null scenario.", "100,000", MAX_TRIALS)] = None,
) -> None:
    """Find the most lenient efficacy bounds that hold alpha."""
    protocol = read_protocol(path, settings)
    if not run.answer(partial(trialdesign.calibrate, protocol, trials=trials, designs=designs), write).reached:
        raise RunError("No bound reaches the target.")
    first = designs[0] if designs else "proposed"
    _say_next(write, "these bounds", "stress", "do they hold in other nulls?", *design_option(first))


@with_run
def compare(
    run: Run,
    paths: Annotated[
        list[Path], typer.Argument(metavar="PROTOCOL", help="One or more protocol files.", show_default=False)
    ],
    designs: Annotated[
        list[str] | None, _name("--design", "A design to run; repeatable. The first is the one in question.", "all")
    ] = None,
    scenarios: options.Scenarios = None,
    settings: options.Settings = None,
    trials: options.Trials = None,
) -> None:
    """Is adapting worth it? Compare designs at equal error, on the same patients."""
    protocols = [read_protocol(path, settings) for path in paths]
    run.answer(partial(trialdesign.compare, protocols, trials=trials, designs=designs, scenarios=scenarios))


@with_run
def size(
    run: Run,
    path: options.ProtocolFile,
    power: Annotated[float, typer.Option(metavar="P", help="The power to reach, from 0 to 1.")] = 0.9,
    scenarios: Annotated[
        list[str] | None,
        _name("--scenario", "A scenario in which to reach it; repeatable.", "the first that is not a null"),
    ] = None,
    design: options.OneDesign = "proposed",
    limit: Annotated[
        int | None, _count("The most patients to try.", "20 times the protocol's; at least 5,000", MAX_PATIENTS)
    ] = None,
    write: Annotated[Path | None, _write("Save the protocol at that size, with its bounds.")] = None,
    settings: options.Settings = None,
    trials: Annotated[
        int | None, _count("Trials for the power at each size.", "up to 100,000", MAX_TRIALS // 2)
    ] = None,
) -> None:
    """Find the smallest trial that reaches a power, recalibrating at each size."""
    protocol = read_protocol(path, settings)
    work = partial(trialdesign.size, protocol, power=power, design=design, scenarios=scenarios, limit=limit)
    if run.answer(partial(work, trials=trials), write).protocol is None:
        raise RunError("No size reaches the power.")
    _say_next(write, "the protocol at this size", "simulate", "the full report at this size")


@with_run
def sweep(
    run: Run,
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
    calibrate: Annotated[bool, options.flag("--calibrate", "Calibrate the bounds at every point.")] = False,
    designs: Annotated[list[str] | None, _name("--design", "A design to run; repeatable.", "those in the file")] = None,
    scenarios: options.Scenarios = None,
    trials: options.Trials = None,
) -> None:
    """Simulate a grid of settings or truths, and plot it."""
    protocol, grid = read_protocol(path, None), read_grid(settings)
    work = partial(trialdesign.sweep, protocol, grid, calibrate=calibrate, designs=designs, scenarios=scenarios)
    run.answer(partial(work, trials=trials))


@with_run
def stress(
    run: Run,
    path: options.ProtocolFile,
    design: options.OneDesign = "proposed",
    scenario: Annotated[str | None, _name("--scenario", "The scenario to build on.", "the first null")] = None,
    span: Annotated[
        tuple[float, float] | None,
        typer.Option(
            "--range",
            metavar="LOW HIGH",
            help="True values of the control to cover.",
            show_default="around the scenario's",
        ),
    ] = None,
    points: Annotated[int | None, _count("Points in that range.", "21 to 81")] = None,
    write: Annotated[Path | None, _write("Save the protocol with the worst null of each kind added.")] = None,
    settings: options.Settings = None,
    trials: options.Trials = None,
) -> None:
    """Map type I error over the scenarios that a regulator asks about."""
    protocol = read_protocol(path, settings)
    work = partial(trialdesign.stress, protocol, design=design, scenario=scenario, control_range=span, points=points)
    run.answer(partial(work, trials=trials), write)
    if write:
        _say_next(write, "", "calibrate", "first delete any added null that is not plausible")
