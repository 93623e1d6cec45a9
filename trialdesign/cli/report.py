from pathlib import Path
from typing import Annotated

import typer

from trialdesign.cli import options
from trialdesign.cli.terminal import out
from trialdesign.errors import RequestError


def report(
    saved: Annotated[Path, typer.Argument(metavar="SAVED", help="The .json file that `simulate` wrote.")],
    folder: options.Out = options.REPORTS,
) -> None:
    """Rebuild a report and its table from saved results, without simulating."""
    from trialdesign.api.simulation import load_results
    from trialdesign.api.writing import report_files
    from trialdesign.report.files import write_atomically

    files = report_files(load_results(saved), folder, saved.stem)
    if saved.resolve() in map(Path.resolve, files):
        raise RequestError(f"{saved} would be overwritten. Name another folder with --out.")
    write_atomically(files)
    page, table = files
    out.print(f"Report: {page}\nTable:  {table}", soft_wrap=True)
