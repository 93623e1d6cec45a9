from typing import Annotated

import typer

from trialdesign.cli import FAILED, options
from trialdesign.cli.simulate import ensure_writable
from trialdesign.cli.terminal import out, progress_bar


def qualify(
    cases: Annotated[
        list[str] | None, typer.Option("--case", metavar="NAME", help="A case to run; repeatable.", show_default="all")
    ] = None,
    jobs: options.Jobs = None,
    folder: options.Out = options.REPORTS,
) -> None:
    """Hold this installation to its reference cases, and write a report. A disagreement gives exit status 1."""
    ensure_writable(folder)
    with progress_bar() as progress:
        from trialdesign import api
        from trialdesign.cli.answers import print_answer
        from trialdesign.report.qualification import answer

        result = api.qualify(cases=cases, jobs=jobs, progress=progress)
        page = api.write_qualification(result, folder)
    print_answer(answer(result))
    out.print(f"\nReport: {page}\nTable:  {page.with_suffix('.csv')}", soft_wrap=True)
    if not result.passed:
        raise typer.Exit(FAILED)
