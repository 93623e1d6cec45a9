import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from trialdesign.cli import options
from trialdesign.cli.terminal import err, out, progress_bar, read_protocol
from trialdesign.protocol.words.priors import PARAMETERS, describe_arm_prior

if TYPE_CHECKING:
    from trialdesign.api.evidence import Priors


def prior(
    path: options.ProtocolFile,
    design: options.OneDesign = "proposed",
    as_json: Annotated[bool, options.flag("--json", "Print JSON, by arm, and nothing else.")] = False,
    settings: options.Settings = None,
    folder: Annotated[
        Path | None, typer.Option("--out", metavar="DIR", help="Also write a page with densities and forest plots.")
    ] = None,
) -> None:
    """Show each arm's prior: its mean, interval and effective sample size."""
    protocol = read_protocol(path, settings)
    with progress_bar() as progress:
        progress("Fitting the priors", None)
        from trialdesign.api.evidence import priors

        found = priors(protocol, design)
    if as_json:
        typer.echo(json.dumps({arm: _document(found, arm) for arm in found.arms}, indent=2, allow_nan=False))
    else:
        _print(found)
    if folder:
        from trialdesign.report.files import write_atomically
        from trialdesign.report.priors_page import priors_page

        page = folder / f"{path.stem}-priors.html"
        write_atomically({page: priors_page(protocol, found.design, found.arms).encode()})
        (err if as_json else out).print(f"Report: {page}", soft_wrap=True)


def _document(found: "Priors", arm: str) -> dict[str, Any]:
    from trialdesign.study.priors import FIGURES

    summary = found.arms[arm]
    analyses = [
        {name: getattr(forest.fit, name)._asdict() for name in ("mean", "tau", "prediction")}
        | {"diagnostics": asdict(forest.fit.diagnostics), "studies": len(forest.names)}
        for forest in summary.forests
    ]
    return {figure: getattr(summary, figure) for figure in FIGURES} | {
        "ess_unit": found.ess_unit,
        "description": str(describe_arm_prior(found.design, arm)),
        "remarks": summary.remarks,
        "mixture": [part._asdict() for part in summary.mixture],
        "meta_analyses": analyses,
    }


def _print(found: "Priors") -> None:
    from trialdesign.report import priors as words

    outcome = found.design.outcome
    names, *figures = words.headings(outcome)
    columns = (Column(heading, justify="right", overflow="fold") for heading in figures)
    table = Table(Column(names, overflow="fold"), *columns, box=box.SIMPLE_HEAD, pad_edge=False)
    sharing: dict[str, list[str]] = {}
    for arm, summary in found.arms.items():
        table.add_row(Text(arm), *words.figures(summary))
        fits = [sentence for forest in summary.forests for sentence in words.fit_in_words(forest, outcome)]
        told = " ".join([f"The prior is {describe_arm_prior(found.design, arm)}.", *fits, *summary.remarks])
        sharing.setdefault(told, []).append(arm)
    out.print(f"{found.design.trial.name}: priors on the {PARAMETERS[outcome.type]}", style="bold")
    out.print(table)
    for told, arms in sharing.items():
        out.print(", ".join(arms), style="bold")
        out.print(Padding(Text(told), (0, 0, 0, 2), expand=False))
    out.print(f"\n{words.explanation(outcome)}", style="dim")
