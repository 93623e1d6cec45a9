"""The tables and sentences that several planning reports share."""

from collections.abc import Mapping
from itertools import groupby

import pandas as pd

from trialdesign.protocol import Design, Protocol, Scenario, describe_scenario
from trialdesign.protocol.words.text import number
from trialdesign.report import numbers, phrases
from trialdesign.report.blocks import Block, Definitions
from trialdesign.report.subsets import spread, subset_note
from trialdesign.report.tables import Table, trimmed
from trialdesign.study.caveats import worst_excess

MOST_ROWS, MOST_SCENARIOS, MOST_BOUNDS = 120, 30, 8


def headings(design: Design) -> dict[str, str]:
    return {"type_1_error": "Type I error", "power": "Power"} | phrases.cost_headings(design)


def error_text(row: pd.Series, alpha: float) -> str:
    """As "2.41% (95% interval 2.32% to 2.51%)"."""
    return f"{numbers.share(row.type_1_error, row.trials)} ({phrases.error_interval(row.lower, row.upper, alpha)})"


def highest_errors(rows: pd.DataFrame, most: int = MOST_ROWS) -> pd.DataFrame:
    """In their own order."""
    return rows[rows.type_1_error.rank(method="first", ascending=False) <= most]


def highest_note(rows: pd.DataFrame) -> str:
    return subset_note(MOST_ROWS, len(rows), "rows, those with the highest errors")


def partial_null_warning(metrics: pd.DataFrame, designs: Mapping[str, Design], names: Mapping[str, str]) -> list[str]:
    """Bounds are calibrated in the null scenarios, but borrowing can raise the error where only some arms work."""
    if (row := worst_excess(metrics, designs)) is None:
        return []
    return [
        f"In “{names[row.scenario]}”, the chance that {row.design} makes a false claim is "
        f"{numbers.percent(row.estimate, row.mcse)}, above alpha. Calibration holds the error only where no claim "
        "could be true."
    ]


def metric_table(
    caption: str, rows: pd.DataFrame, keys: Mapping[str, str], columns: Mapping[str, str], note: str = ""
) -> Table:
    """A row for each combination of the `keys` columns, and a column for each metric. Both map to their headings."""
    cells: dict[tuple[str, ...], dict[str, str]] = {}
    for *key, metric, value, mcse in rows[[*keys, "metric", "estimate", "mcse"]].to_numpy():
        cells.setdefault(tuple(key), {})[metric] = numbers.metric(metric, value, mcse)
    shown = spread(list(cells), MOST_ROWS)
    body = [[*key, *(cells[key].get(metric, numbers.MISSING) for metric in columns)] for key in shown]
    note = f"{note} {phrases.ERROR_NOTE} {subset_note(len(shown), len(cells), 'rows')}"
    return trimmed(caption, [*keys.values(), *columns.values()], body, len(keys), note)


def bounds_table(bounds: pd.DataFrame, designs: Mapping[str, Design]) -> Table:
    """Looks in a row that share their bounds share a line."""
    rows, total = [], 0
    for (name, kind, rule), own in bounds.groupby(["design", "section", "rule"], sort=False):
        design = designs[name]
        title = f"{kind} {rule}" if len(getattr(design, kind)) > 1 else kind
        cells = {row.analysis: (numbers.bound(row.stated), number(row.calibrated)) for row in own.itertuples()}
        runs = [list(run) for _, run in groupby(cells, key=cells.get)]
        total += len(runs)
        for run in spread(runs, MOST_BOUNDS):
            stated, calibrated = cells[run[0]]
            moments = ("final" if each == design.analyses else f"look {each:,}" for each in spread(run, 2))
            rows.append(
                [name, f"{title}, {' to '.join(moments)}", numbers.MISSING if design.automatic else stated, calibrated]
            )
    return Table("Bounds", ["Design", "Rule", "Stated", "Calibrated"], rows, 2, subset_note(len(rows), total, "bounds"))


def scenarios_told(protocol: Protocol, scenarios: Mapping[str, Scenario]) -> list[Block]:
    names, shown = phrases.labels(scenarios), spread(list(scenarios), MOST_SCENARIOS)
    told = {names[name]: " ".join(map(str, describe_scenario(protocol, scenarios[name]))) for name in shown}
    return [Definitions(told), subset_note(len(shown), len(scenarios))]
