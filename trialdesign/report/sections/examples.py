"""A few single trials, analysis by analysis."""

import pandas as pd

from trialdesign.plan.rules import lead_condition
from trialdesign.protocol import Design
from trialdesign.protocol.bounds import applies
from trialdesign.protocol.words.text import about, counted, period
from trialdesign.report import charts, numbers, palette
from trialdesign.report.page import Section, section
from trialdesign.report.sections.design import quantity_name
from trialdesign.report.sections.stopping import ENDINGS
from trialdesign.report.tables import Table, trimmed
from trialdesign.report.view import TABLE_ROWS, View, some_of, spread, subset_note

POINTS = 40  # analyses in a chart
OBSERVED = {
    "binary": "Observed proportion",
    "normal": "Observed mean",
    "count": "Observed rate",
    "time_to_event": "Observed hazard",
    "ordinal": "Observed mean category",
}
STATES = ENDINGS | {"undecided": "Open", "waiting": "Not yet open"}


def build(view: View) -> Section | None:
    examples = view.results.examples
    if examples.empty:
        return None
    panels, tables = [], {}
    for (scenario, number), rows in examples.groupby(["scenario", "trial"], sort=False):
        title = f"{view.scenarios[str(scenario)]}, trial {number}"
        tables[title] = _table(view, title, rows)
        if view.design.analyses > 1 and rows.observed.notna().any():
            panels.append(_panel(view, title, rows))
    note = f"The lines are those of the subgroup “{view.subgroups[0]}”." if view.subgroups else ""
    figure = charts.Figure(f"Example trials: {view.lead}", panels, view.arm_legend, note)
    return section("examples", "Example trials", {"figure": figure, "tables": tables})


def _panel(view: View, title: str, rows: pd.DataFrame) -> charts.Panel:
    design, shown = view.design, rows[rows.analysis.isin(spread(list(rows.analysis.unique()), POINTS))]
    charted = design.cells[: len(design.arms)]
    cells, values = shown.arm.to_numpy(), shown[["analysis", "observed"]].to_numpy(float)
    series = [charts.Series(view.arm_styles[cell.arm], *values[cells == cell.name].T) for cell in charted]
    series.sort(key=lambda each: each.style == palette.BACKGROUND)
    last = int(rows.analysis.max())
    x = charts.Axis("Analysis", (0.7, last + 0.3), "count", {n: f"{n:,}" for n in spread(range(1, last + 1), 5)})
    chart = charts.lines(series, x, charts.Axis(OBSERVED[design.outcome.type]), points=last <= 12)
    return charts.Panel(title, chart, _story(view, rows[rows.analysis == last]))


def _story(view: View, final: pd.DataFrame) -> str:
    design, labels, last = view.design, view.cells(view.lead), final.iloc[0]
    when = "the final analysis" if last.analysis == design.analyses else f"look {last.analysis:,}"
    decisions = [
        f"{words}: {some_of(labels[cell] for cell in final.arm[final.status == status])}."
        for status, words in ENDINGS.items()
        if status != "undecided" and (final.status == status).any()
    ]
    ending = f"Ends at {when}, with {counted(int(last.enrolled), 'patient')}, after {period(about(last.time), design)}."
    return " ".join([ending, *(decisions or ["No arm is claimed or closed."])])


def _quantities(design: Design) -> list[str]:
    """At each analysis, what the first efficacy rule that applies there is tried on."""
    rules = [
        (quantity_name(rule.conditions[lead_condition(rule)]), applies(rule, design.analyses))
        for rule in design.efficacy
    ]
    return [next((name for name, tried in rules if tried[index]), "") for index in range(design.analyses)]


def _table(view: View, title: str, rows: pd.DataFrame) -> Table:
    design, labels, analyses = view.design, view.cells(view.lead), list(rows.analysis.unique())
    shown, quantities = spread(analyses, max(min(TABLE_ROWS // len(labels), 8), 2)), _quantities(design)
    names = {quantities[analysis - 1] for analysis in shown} - {""}
    cells = []
    for row in rows[rows.analysis.isin(shown)].to_dict("records"):
        analysis = row["analysis"]
        moment = "Final" if analysis == design.analyses else f"Look {analysis:,}"
        tried = f"; {quantities[analysis - 1]}" if len(names) > 1 and quantities[analysis - 1] else ""
        words = [f"{moment}, {row['enrolled']:,} enrolled{tried}", labels[row["arm"]], STATES[row["status"]]]
        counts = [f"{row['patients']:,}", f"{row['outcomes']:,}", numbers.plain(row["observed"], 3)]
        rule = [numbers.bound(row["value"]), numbers.bound(row["bound"])]
        cells.append([*words, *counts, *rule, numbers.percent(row["next_share"], 0.01)])
    head = ["Analysis", "Arm", "State after", "Patients", "Outcomes", OBSERVED[design.outcome.type]]
    head += [names.pop() if len(names) == 1 else "Efficacy quantity", "Efficacy bound", "Next share"]
    return trimmed(title, head, cells, 3, subset_note(len(shown), len(analyses), "analyses"))
