"""A few single trials, analysis by analysis."""

import numpy as np
import pandas as pd
from scipy import special

from trialdesign.plan.rules import lead_condition
from trialdesign.protocol import Design
from trialdesign.protocol.bounds import applies
from trialdesign.protocol.words.text import about, counted, period
from trialdesign.report import charts, numbers, palette
from trialdesign.report.page import Section, section
from trialdesign.report.sections.design import quantity_name
from trialdesign.report.sections.stopping import ENDINGS
from trialdesign.report.subsets import some_of, spread, subset_note
from trialdesign.report.tables import Table, trimmed
from trialdesign.report.view import TABLE_ROWS, View

MIDDLE = 4.6  # the log odds of 0.99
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
    trials = {
        f"{view.scenarios[str(scenario)]}, trial {number}": rows
        for (scenario, number), rows in examples.groupby(["scenario", "trial"], sort=False)
    }
    tables = {title: _table(view, title, rows) for title, rows in trials.items()}
    stories = {title: _story(view, rows[rows.analysis == rows.analysis.max()]) for title, rows in trials.items()}
    context = {"figure": _figure(view, trials, stories), "stories": stories, "tables": tables}
    return section("examples", "Example trials", context)


def _figure(view: View, trials: dict[str, pd.DataFrame], stories: dict[str, str]) -> charts.Figure | None:
    """Only where efficacy is tried on the same quantity at each of several analyses."""
    examples, (quantity, *others) = view.results.examples, set(_quantities(view.design))
    last, judged = int(examples.analysis.max()), set(examples.arm[examples.value.notna()])
    if others or not quantity or last == 1:
        return None
    cells = [cell for cell in view.design.cells if cell.subgroup == 0 and cell.name in judged]
    styles = {cell.name: view.arm_styles[cell.arm] for cell in cells}
    x = charts.Axis("Analysis", (0.7, last + 0.3), ticks={n: f"{n:,}" for n in spread(range(1, last + 1), 5)})
    is_count = quantity == "responses"
    y = charts.Axis("Responses", kind="count") if is_count else _log_odds_axis(quantity, examples)
    if not is_count:
        trials = {title: _stretched(rows, y) for title, rows in trials.items()}
    panels = [
        charts.Panel(title, charts.lines(_curves(rows, styles), x, y, points=last <= 12), stories[title])
        for title, rows in trials.items()
    ]
    legend = {label: style for label, style in view.arm_legend.items() if style in styles.values()}
    notes = ["The scale is stretched near 0 and 1, and a value beyond it lies at its end."] * (not is_count)
    notes += [f"The lines are those of the subgroup “{name}”." for name in view.subgroups[:1]]
    legend["Efficacy bound"] = palette.REFERENCE
    return charts.Figure(f"Example trials: {view.lead}", panels, legend, " ".join(notes))


def _log_odds_axis(quantity: str, examples: pd.DataFrame) -> charts.Axis:
    """From 0.01 to 0.99, and further to hold the bounds."""
    bounds = special.logit(examples.bound.dropna().clip(1e-6, 1 - 1e-6).to_numpy(float))
    low, high = min([-MIDDLE, *bounds]) - 0.7, max([MIDDLE, *bounds]) + 0.7
    levels = [0.5, *(level for power in range(1, 7) for level in (10.0**-power, 1 - 10.0**-power))]
    ticks = {float(at): numbers.bound(level) for level in levels if low < (at := special.logit(level)) < high}
    return charts.Axis(quantity.partition(" [")[0], (low, high), ticks=ticks)


def _stretched(rows: pd.DataFrame, axis: charts.Axis) -> pd.DataFrame:
    assert axis.domain
    low, high = axis.domain[0] + 0.1, axis.domain[1] - 0.1
    return rows.assign(**{name: special.logit(rows[name].clip(0, 1)).clip(low, high) for name in ("value", "bound")})


def _curves(rows: pd.DataFrame, styles: dict[str, palette.Style]) -> list[charts.Series]:
    shown = rows[rows.analysis.isin(spread(list(rows.analysis.unique()), POINTS))]
    cells, values = shown.arm.to_numpy(), shown[["analysis", "value"]].to_numpy(float)
    series = [charts.Series(style, *values[cells == cell].T) for cell, style in styles.items()]
    series.sort(key=lambda each: each.style == palette.BACKGROUND)
    at, bounds = shown[["analysis", "bound"]].drop_duplicates().to_numpy(float).T
    return [*series, charts.Series(palette.REFERENCE, np.add.outer(at, [-0.3, 0.3]).ravel(), bounds.repeat(2))]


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
