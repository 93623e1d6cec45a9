"""Type I error and power as the control's true value moves away from its prior."""

import pandas as pd

from trialdesign.protocol.words.priors import PARAMETERS
from trialdesign.protocol.words.text import number, percent
from trialdesign.report import charts, numbers, palette, phrases
from trialdesign.report.tables import Table, trimmed
from trialdesign.report.view import View
from trialdesign.study.caveats import worst_conflict

CAPTION = "With and without borrowing, by the control's true value"
METRICS = {"type_1_error": "Type I error", "power": "Power"}
VARIANTS = {True: ("With borrowing", palette.DESIGNS[0]), False: ("Without borrowing", palette.BENCHMARK)}
EFFECTS = phrases.RATIOS | {"binary": "odds ratio", "normal": "difference"}


def context(view: View) -> dict[str, object] | None:
    rows, design = view.results.conflict, view.design
    if rows.empty:
        return None
    label = f"The control's true {PARAMETERS[design.outcome.type]}"
    by_metric = {metric: rows[rows.metric == metric] for metric in METRICS if metric in set(rows.metric)}
    panels = [_panel(metric, own, label, design.trial.alpha) for metric, own in by_metric.items()]
    legend = dict(VARIANTS.values()) | ({"Alpha": palette.REFERENCE} if "type_1_error" in by_metric else {})
    note = f"Each point rests on {rows.trials.iloc[0]:,} trials; bands are 95% Monte Carlo intervals."
    names = {metric: own.scenario.iloc[0] for metric, own in by_metric.items()}
    return {
        "design": view.lead,
        "parameter": PARAMETERS[design.outcome.type],
        "effects": EFFECTS[design.outcome.type],
        "scenario": "power" in names and phrases.labels(view.results.protocol.scenarios)[names["power"]],
        "nonbinding": any(not rule.binding for rule in design.futility),
        "worst": _worst(view),
        "figure": charts.Figure(CAPTION, panels, legend, note),
        "table": _table(rows, label),
    }


def _worst(view: View) -> dict[str, object] | None:
    if (conflict := worst_conflict(view.results)) is None:
        return None
    errors = {"with": conflict.borrowing, "without": conflict.without}
    return {name: numbers.with_error(row.estimate, row.mcse, as_percent=True) for name, row in errors.items()} | {
        "control": number(conflict.borrowing.control),
        "exceeds": conflict.exceeds,
        "at_an_end": conflict.is_at_an_end,
        "alpha": percent(view.design.trial.alpha),
    }


def _panel(metric: str, rows: pd.DataFrame, label: str, alpha: float) -> charts.Panel:
    parts = {style: rows[rows.borrowing == borrowing] for borrowing, (_, style) in VARIANTS.items()}
    series = [charts.Series(style, own.control, own.estimate, own.mcse) for style, own in parts.items()]
    low, high = rows.control.min(), rows.control.max()
    if metric == "type_1_error":
        series.append(charts.level(alpha, rows.control))
    y = charts.Axis(METRICS[metric], (0, min(charts.reach(series)[1], 1.0)), "share")
    return charts.Panel(METRICS[metric], charts.lines(series, charts.Axis(label, (low, high)), y))


def _table(rows: pd.DataFrame, label: str) -> Table:
    cells = {
        (row.control, row.metric, row.borrowing): numbers.metric(row.metric, row.estimate, row.mcse)
        for row in rows.itertuples()
    }
    columns = [(metric, borrowing) for metric in METRICS for borrowing in VARIANTS]
    head = [label, *(f"{METRICS[metric]}, {VARIANTS[borrowing][0].lower()}" for metric, borrowing in columns)]
    body = (
        [number(value), *(cells.get((value, *column), numbers.MISSING) for column in columns)]
        for value in sorted(set(rows.control))
    )
    return trimmed(CAPTION, head, body, 1)
