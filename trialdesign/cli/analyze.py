import json
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from trialdesign.cli import options
from trialdesign.cli.terminal import err, out, print_cautions, progress_bar, read_protocol, set_options
from trialdesign.errors import RequestError

STATE, FILE, OUTPUT = "Where the trial stands", "Reading the file", "Output"
CODED = ("arm", "subgroup", "outcome", "event", "lost")


class Dates(StrEnum):
    dmy = "dmy"
    mdy = "mdy"
    ymd = "ymd"
    excel = "excel"
    elapsed = "elapsed"


def _option(name: str, metavar: str | None, panel: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, rich_help_panel=panel, help=text, show_default=False)


def analyze(
    path: options.ProtocolFile,
    data: Annotated[Path, typer.Argument(metavar="DATA", help="CSV or Excel, one row a patient.", show_default=False)],
    design: options.OneDesign = "proposed",
    settings: options.Settings = None,
    as_of: Annotated[
        str | None, _option("--as-of", "DATE", STATE, 'Hide what came after this date, time or "look N".')
    ] = None,
    look: Annotated[str | None, _option("--look", "N", STATE, 'Apply the bounds of this look, or of "final".')] = None,
    closed: Annotated[
        list[str] | None, _option("--closed", "ARM", STATE, "An arm that closed earlier; repeatable.")
    ] = None,
    kept_open: Annotated[
        list[str] | None, _option("--open", "ARM", STATE, "An arm kept open against an earlier look; repeatable.")
    ] = None,
    control: Annotated[str | None, _option("--control", "ARM", STATE, "The arm that has replaced the control.")] = None,
    held: Annotated[
        list[str] | None, _option("--held", "N=DATE", STATE, "An earlier look's real data cut, or N=never; repeatable.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        _option("--column", "NAME=HEADING", FILE, "A column under another heading, as in arm=rx; repeatable."),
    ] = None,
    codes: Annotated[
        list[str] | None,
        _option("--code", "CODE=MEANING", FILE, "What a code means, as in cured=1 or arm:A=placebo; repeatable."),
    ] = None,
    dates: Annotated[
        Dates | None,
        _option(
            "--dates",
            None,
            FILE,
            "The order of day, month and year; or whether numbers are Excel's dates or times elapsed.",
        ),
    ] = None,
    start: Annotated[
        str | None, _option("--start", "DATE", FILE, "The trial's time 0, if not the first entry.")
    ] = None,
    in_order: Annotated[
        bool, _option("--in-order", "", FILE, "There are no dates, but the rows are in order of entry.")
    ] = False,
    worksheet: Annotated[
        str | None, _option("--worksheet", "NAME", FILE, "The worksheet to read, if several hold patients.")
    ] = None,
    folder: Annotated[
        Path | None, _option("--out", "DIR", OUTPUT, "Folder for the report; reports by default.")
    ] = None,
    as_json: Annotated[
        bool, _option("--json", "", OUTPUT, "Print only JSON, and write a report only with --out.")
    ] = False,
    posterior: Annotated[
        Path | None, _option("--save-posterior", "FILE", OUTPUT, "Save draws for ArviZ, as netCDF.")
    ] = None,
    replays: Annotated[
        int | None, _option("--replays", "N", OUTPUT, "Replays in the re-randomisation test; 0 skips it.")
    ] = None,
    no_check: Annotated[bool, _option("--no-check", "", OUTPUT, "Skip the check of the solver against PyMC.")] = False,
) -> None:
    """Analyse a real trial's patients by the protocol's own rules, for its monitoring committee."""
    protocol = read_protocol(path, settings)
    if posterior and posterior.suffix.lower() != ".nc":  # a slip could otherwise overwrite the patient file
        raise RequestError(f"--save-posterior {posterior}: the file is netCDF, so its name must end in .nc")
    with progress_bar() as progress:
        from trialdesign.api import monitoring as api
        from trialdesign.cli.monitoring import print_analysis
        from trialdesign.study.monitoring.request import Conduct, Layout

        order: Any = dates and dates.value
        layout = Layout(
            _pairs("--column", columns),
            _codes(codes, (*CODED, *next(iter(protocol.designs.values())).covariates)),
            order,
            worksheet,
            start,
            in_order,
        )
        cuts: Any = _pairs("--held", held)
        conduct = Conduct(look, closed or (), kept_open or (), control, cuts)
        analysis = api.analyze(
            protocol,
            data,
            design=design,
            as_of=as_of,
            layout=layout,
            conduct=conduct,
            replays=replays,
            check=not no_check,
            progress=progress,
        )
        stated = (*set_options(settings), *analysis.provenance.options)
        analysis = replace(analysis, provenance=replace(analysis.provenance, options=stated))
        progress("Writing the report", None)
        written = (
            {} if as_json and folder is None else {"Report": api.write_analysis(analysis, folder or options.REPORTS)}
        )
        if posterior:
            progress("Sampling the posterior", None)
            api.save_posterior(analysis, posterior)
            written["Posterior"] = posterior
    if as_json:
        typer.echo(json.dumps(analysis.to_dict(), indent=2, allow_nan=False))
        print_cautions(analysis.cautions)
    else:
        print_analysis(analysis)
    for name, file in written.items():
        (err if as_json else out).print(f"{name}: {file}", soft_wrap=True)


def _pairs(option: str, given: list[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for text in given or ():
        key, sign, value = (part.strip() for part in text.partition("="))
        if not (key and sign and value):
            example = {"--column": "arm=rx", "--code": "cured=1 or arm:A=placebo", "--held": "1=2024-01-31"}[option]
            raise RequestError(f"{option} {text}: write it as in {example}")
        if pairs.setdefault(key, value) != value:
            raise RequestError(f"{option}: {key} is given twice, as {pairs[key]} and as {value}")
    return pairs


def _codes(given: list[str] | None, columns: tuple[str, ...]) -> dict[str, dict[str, str]]:
    """A code is the outcome's, unless it starts with another column's name."""
    codes: dict[str, dict[str, str]] = {}
    for key, meaning in _pairs("--code", given).items():
        column, colon, code = key.partition(":")
        column, code = (column, code) if colon and column in columns else ("outcome", key)
        codes.setdefault(column, {})[code] = meaning
    return codes
