"""What every planning command tells: an answer, which the terminal shows too, and the sections behind it."""

from collections.abc import Sequence
from typing import NamedTuple

from trialdesign.protocol import Protocol
from trialdesign.report import phrases
from trialdesign.report.blocks import Answer, Block, Code, Sections, blocks_page
from trialdesign.report.charts import Figure
from trialdesign.study.simulation import versions


class Account(NamedTuple):
    command: str
    sources: Sequence[Protocol]
    options: Sequence[str]  # that give the same numbers again
    answer: Answer
    figure: Figure | None  # on the first screen
    sections: Sections


def as_page(account: Account) -> str:
    name, subtitle = (
        account.sources[0].designs["proposed"].trial.name,
        f"Planning report: trialdesign {account.command}",
    )
    parts = {**account.sections, "How to reproduce this": _reproduction(account)}
    return blocks_page(name, subtitle, account.answer, account.figure, parts)


def _reproduction(account: Account) -> list[Block]:
    files = [phrases.file_name(each, f"protocol{place}.toml") for place, each in enumerate(account.sources, 1)]
    blocks: list[Block] = [
        "Save the protocol below and run this with the same versions. The results do not depend on the number of "
        "cores.",
        Code(phrases.command(account.command, [*files, *account.options])),
        "This report answers one question. trialdesign simulate writes the one for a regulator: the design in words, "
        "its priors, stopping, bias, example trials and limitations, with the solver checked against PyMC.",
        f"Versions: {phrases.versions(versions())}.",
    ]
    for file, source in zip(files, account.sources, strict=True):
        blocks += [f"{file}:", Code(source.text)]
    return blocks
