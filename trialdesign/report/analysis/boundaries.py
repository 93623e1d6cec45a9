"""The counts of responses at which a design's rules fire, as tables."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from trialdesign.protocol.design import Design
from trialdesign.report.analysis.tables import capital
from trialdesign.report.numbers import MISSING
from trialdesign.report.tables import Table


def boundary_tables(design: Design, table: pd.DataFrame) -> list[Table]:
    """One table for a single arm; for two, one for each analysis."""
    first, judged = design.control or next(iter(design.arms)), design.experimental[-1]
    if len(design.arms) == 1:
        rows = {(_analysis_name(design, at), f"{own.outcomes.iloc[0]:,}"): own for at, own in table.groupby("analysis")}
        return [_table(f"Responses on {judged} at which a rule fires", ["Analysis", "Outcomes"], rows)]
    tables = []
    for at, part in table.groupby("analysis"):
        last = part.iloc[-1]
        sizes = f"{last.first_outcomes:,.0f} outcomes on {first} and {last.outcomes:,} on {judged}"
        caption = f"{_analysis_name(design, at)}, with {sizes}: responses on {judged} at which a rule fires"
        by_count = {(f"{count:,.0f}",): own for count, own in part.groupby("first_responses")}
        tables.append(_table(caption, [f"Responses on {first}"], by_count))
    return tables


def _table(caption: str, head: list[str], rows: Mapping[Any, pd.DataFrame]) -> Table:
    """Each row starts with its key, and has a column for each decision."""
    calls = sorted({call for own in rows.values() for call in own.decision})
    body = [
        [*start, *(", ".join(map(_run, own[own.decision == call].itertuples())) or MISSING for call in calls)]
        for start, own in rows.items()
    ]
    return Table(caption, [*head, *map(capital, calls)], body)


def _analysis_name(design: Design, number: int) -> str:
    return "Final" if number == design.analyses else f"Look {number}"


def _run(row: Any) -> str:
    least, most = row.least_responses, row.most_responses
    if least == most:
        return str(least)
    return f"{most} or fewer" if least == 0 else f"{least} or more" if most == row.outcomes else f"{least} to {most}"
