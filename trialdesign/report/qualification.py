"""The report of a qualification: each figure beside its reference."""

from collections.abc import Iterator
from typing import Any

from trialdesign.protocol.words.text import counted
from trialdesign.report import numbers, phrases
from trialdesign.report.blocks import Answer, Block, blocks_page
from trialdesign.report.tables import Table
from trialdesign.study.qualification.figures import SEED, STANDARD_ERRORS, TRIALS
from trialdesign.study.qualification.running import Qualification

Row = Any  # of Qualification.cases or .figures

METHOD = (
    f"Trials are simulated afresh (seed {SEED}), {TRIALS:,} in each scenario unless a case states fewer. "
    f"A figure of a whole trial, or of the check against NUTS, may lie {STANDARD_ERRORS:g} standard errors from its "
    "reference, counting the Monte Carlo error of both. The other cases state their own tolerances.",
    "Agreement shows that this installation gives these figures. It does not cover every design that a protocol can "
    "describe, and is no claim of regulatory compliance.",
)


def answer(result: Qualification) -> Answer:
    cases = result.cases
    failed = cases[~cases.agrees]
    rows = [
        [kind, str(len(own)), str(result.figures.case.isin(own.case).sum()), str((~own.agrees).sum())]
        for kind, own in cases.groupby("kind", sort=False)
    ]
    table = Table("What was run", ["Kind", "Cases", "Figures", "Cases that fail"], rows)
    sentences = [_failure(result, case) for case in failed.itertuples()]
    if result.left_out:
        sentences.append(f"This run left out {counted(result.left_out, 'case')}, so it is not a full qualification.")
    if not result.passed:
        headline = f"This installation fails {len(failed)} of {counted(len(cases), 'reference case')}"
        return Answer("bad", headline, sentences, table)
    headline = f"This installation passes {len(cases)} of {counted(len(cases) + result.left_out, 'reference case')}"
    return Answer("open" if result.left_out else "good", headline, sentences, table)


def qualification_page(result: Qualification) -> str:
    versions = phrases.versions(result.versions)
    parts: dict[str, list[Block]] = {}
    for kind, own in result.cases.groupby("kind", sort=False):
        parts[kind] = [block for case in own.itertuples() for block in _case_blocks(result, case)]
    parts["Software and method"] = [f"Versions: {versions}, on {result.platform}.", *METHOD]
    subtitle = f"trialdesign {result.versions['trialdesign']}, run on {result.time:%Y-%m-%d at %H:%M} UTC"
    return blocks_page("Qualification of this installation", subtitle, answer(result), None, parts)


def _failure(result: Qualification, case: Row) -> str:
    if case.error:
        return f"{case.case} could not run. {case.error}"
    own = result.figures[result.figures.case == case.case]
    wrong = [_cells(figure) for figure in own[~own.agrees].itertuples()]
    told = [f"{name} is {value}, against {reference}" for name, _, value, reference, _ in wrong[:3]]
    return f"{case.case} disagrees in {len(wrong)} of {counted(len(own), 'figure')}: {'; '.join(told)}."


def _case_blocks(result: Qualification, case: Row) -> Iterator[Block]:
    if not case.agrees:
        yield _failure(result, case)
    rows = [_cells(figure) for figure in result.figures[result.figures.case == case.case].itertuples()]
    head = ["Figure", "Result", "Found", "Reference", "Tolerance"]
    yield Table(f"{case.case}: {case.title}", head, rows, 2, f"Reference: {case.source}")


def _cells(figure: Row) -> list[str]:
    """One digit past the tolerance's first, so that the verdict can be read off."""
    places = min(numbers.decimals(figure.reference, figure.tolerance) + 1, 9) if figure.tolerance else 0
    shown = [numbers.fixed(each, places) for each in (figure.value, figure.reference, figure.tolerance)]
    return [figure.figure, "agrees" if figure.agrees else "DISAGREES", *shown]
