"""What the planning commands share: the options that say how to run, and the way that a run ends."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from trialdesign.cli import options
from trialdesign.cli.simulate import ensure_writable
from trialdesign.cli.terminal import out, progress_bar
from trialdesign.errors import RequestError
from trialdesign.protocol import Protocol

if TYPE_CHECKING:
    from trialdesign.study.planning.results import Planned

Result = TypeVar("Result", bound="Planned")


@dataclass(frozen=True)
class Run:
    """Its fields are options of every planning command."""

    seed: options.Seed = None
    jobs: options.Jobs = None
    scheduler: options.Scheduler = None
    fresh: options.Fresh = False
    folder: options.Out = options.REPORTS

    def answer(self, work: Callable[..., Result], target: Path | None = None) -> Result:
        """Finish a call of the API behind a progress bar, write its report and any protocol, and print its answer."""
        if target and target.is_dir():
            raise RequestError(f"--write {target}: this is a folder; name a file.")
        for place in (self.folder, target.parent) if target else (self.folder,):
            ensure_writable(place)
        with progress_bar() as progress:
            result = work(seed=self.seed, jobs=self.jobs, scheduler=self.scheduler, fresh=self.fresh, progress=progress)
            progress("Writing the report", None)
            from trialdesign.api.writing import write_protocol
            from trialdesign.cli.answers import print_answer
            from trialdesign.report.planning.pages import account_of, write

            account, protocol = account_of(result), _worth_keeping(result)
            page = write(account, result, self.folder)
            if target and protocol:
                write_protocol(protocol, target)
        print_answer(account.answer)
        out.print(f"\nReport: {page}\nTable:  {page.with_suffix('.csv')}", soft_wrap=True)
        if target:
            out.print(f"Wrote:  {target}" if protocol else f"Not written: {target}", soft_wrap=True)
        return result


def _worth_keeping(result: "Planned") -> Protocol | None:
    return getattr(result, "protocol", None) if getattr(result, "reached", True) else None


def with_run(command: Callable[..., None]) -> Callable[..., None]:
    """Typer reads options from a signature, so the command's first parameter is shown to it as the fields of `Run`."""
    shared, (_, *own) = inspect.signature(Run).parameters, inspect.signature(command).parameters.values()

    @wraps(command)
    def gathered(**given: Any) -> None:
        command(Run(**{name: given.pop(name) for name in shared}), **given)

    parameters = [*own, *shared.values()]
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathered
