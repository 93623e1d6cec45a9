from pathlib import Path
from typing import Annotated

import typer

from trialdesign.cli import options
from trialdesign.cli.terminal import out, progress_bar, read_protocol
from trialdesign.errors import RequestError


def boundaries(
    path: options.ProtocolFile,
    design: options.OneDesign = "proposed",
    look: Annotated[str | None, typer.Option(metavar="N", help='One look, or "final".', show_default="all")] = None,
    outcomes: Annotated[
        str | None, typer.Option(metavar="N,N", help="Each arm's outcomes at that look.", show_default="as planned")
    ] = None,
    folder: Annotated[Path, typer.Option("--out", metavar="DIR", help="Folder for the table.")] = options.REPORTS,
    settings: options.Settings = None,
) -> None:
    """Tabulate each rule's bound at each look; for a binary trial of one or two arms, in responses."""
    protocol = read_protocol(path, settings)
    try:
        sizes = None if outcomes is None else [int(size) for size in outcomes.split(",")]
    except ValueError:
        raise RequestError(f"--outcomes {outcomes}: give whole numbers in the order of the arms, as in 40,38") from None
    with progress_bar() as progress:
        from trialdesign.api import monitoring as api
        from trialdesign.cli.monitoring import print_levels, print_responses
        from trialdesign.report.files import csv_bytes, write_atomically

        table = api.boundaries(protocol, design=design, look=look, outcomes=sizes, progress=progress)
    chosen, file = protocol.designs[design], folder / f"{path.stem}-boundaries.csv"
    write_atomically({file: csv_bytes(table)})
    out.print(chosen.trial.name, style="bold")
    if "bound" in table:
        print_levels(chosen, table)
    else:
        print_responses(chosen, table, as_planned=sizes is None)
    out.print(f"Table: {file}", soft_wrap=True)
