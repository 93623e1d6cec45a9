"""What does a setting change?"""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
from markupsafe import Markup

from trialdesign.protocol.problems import listed
from trialdesign.protocol.settings import read_key
from trialdesign.protocol.words.text import counted, number
from trialdesign.report import charts, numbers, palette
from trialdesign.report.blocks import Answer, Sections, Tone
from trialdesign.report.phrases import labels, options
from trialdesign.report.planning.account import Account
from trialdesign.report.planning.parts import (
    headings,
    metric_table,
)
from trialdesign.report.subsets import spread, subset_note
from trialdesign.report.tables import Table
from trialdesign.study.planning.sweeping import Sweep

Parts = dict[palette.Style, pd.DataFrame]  # the rows of each line

MOST_SCENARIOS, MOST_FIGURES = 8, 3  # after the first screen


def account(result: Sweep) -> Account:
    names = {name: name for name in result.metrics.scenario} | labels(result.selection.scenarios)
    whole = result.metrics[(result.metrics.arm == "") & result.metrics.metric.isin(list(_headings(result)))]
    focus, keys = _focus(result, whole), [*result.grid, "design", "scenario", "metric"]
    worst = result.verdicts[keys].merge(result.metrics, on=keys) if len(result.verdicts) else whole[:0]
    worst = worst.assign(metric="type_1_error")
    own = whole[(whole.scenario == focus) & ((whole.metric != "type_1_error") | worst.empty)]
    first = pd.concat([part for part in (worst, own) if len(part)])
    note = "Type I error is the worst over the null scenarios, with futility followed or ignored." * (not worst.empty)
    shown = spread(list(dict.fromkeys(whole.scenario)), MOST_SCENARIOS)
    rows = {name: whole[whole.scenario == name] for name in shown}
    charted = spread([name for name in shown if name != focus], MOST_FIGURES)
    sections: Sections = {
        "Other scenarios": [_figure(result, rows[name], f"“{names[name]}”") for name in charted],
        "Each point": [
            *(_table(result, rows[name], names[name]) for name in shown),
            subset_note(len(shown), whole.scenario.nunique()),
        ],
    }
    answer = Answer(*_verdict(result, own, names[focus]), _table(result, first, names[focus], note))
    caption = f"“{names[focus]}”{', and the worst null scenario for type I error' * (not worst.empty)}"
    return Account("sweep", [result.source], _options(result), answer, _figure(result, first, caption), sections)


def _options(result: Sweep) -> list[str]:
    chosen, swept = result.selection, " ".join(result.grid)
    asked = {
        "set": list(result.settings),
        "design": list(chosen.designs),
        "scenario": list(chosen.scenarios) if len(chosen.scenarios) < len(result.source.scenarios) else None,
        "trials": None if "simulation" in swept else chosen.trials,
        "seed": None if "simulation" in swept else chosen.seed,
    }
    return options(asked) + ["--calibrate"] * result.calibrated


def _focus(result: Sweep, whole: pd.DataFrame) -> str:
    """A scenario that is swept; else the first with power; else the first."""
    swept = [key[1] for key in map(read_key, result.grid) if key[0] == "scenarios" and len(key) > 1]
    run = list(whole.scenario)
    return str(next(name for name in [*swept, *whole.scenario[whole.metric == "power"], *run] if name in run))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else number(value)


def _keys(result: Sweep) -> dict[str, str]:
    return ({"design": "Design"} if len(result.selection.designs) > 1 else {}) | {key: key for key in result.grid}


def _headings(result: Sweep) -> dict[str, str]:
    return headings(next(iter(result.selection.designs.values())))


def _table(result: Sweep, rows: pd.DataFrame, scenario: str, note: str = "") -> Table:
    """Design by design."""
    order = {name: place for place, name in enumerate(dict.fromkeys(result.metrics.design))}
    rows = rows.sort_values("design", key=lambda column: column.map(order), kind="stable")
    rows = rows.assign(**{key: rows[key].map(_text) for key in result.grid})
    return metric_table(f"In “{scenario}”", rows, _keys(result), _headings(result), note)


def _place(result: Sweep, row: pd.Series) -> str:
    design = [row.design] if len(result.selection.designs) > 1 else []
    return ", ".join([*(f"{key} = {_text(row[key])}" for key in result.grid), *design])


def _verdict(result: Sweep, own: pd.DataFrame, scenario: str) -> tuple[Tone, str, list[str]]:
    varying = [
        each for each in ("sample_size", "patients_on_inferior") if own.estimate[own.metric == each].nunique() > 1
    ]
    metric = "power" if (own.metric == "power").any() else next(iter(varying), "sample_size")
    rows = own[own.metric == metric]
    low, high = rows.loc[rows.estimate.idxmin()], rows.loc[rows.estimate.idxmax()]
    show = numbers.percent if metric == "power" else numbers.estimate
    ends = list(dict.fromkeys(show(row.estimate, row.mcse) for row in (low, high)))
    course = f"runs from {ends[0]} to {ends[1]}" if len(ends) > 1 else f"stays at {ends[0]}"
    noun = "The number on inferior arms" if metric == "patients_on_inferior" else _headings(result)[metric]
    sentences = [f"It is lowest at {_place(result, low)} and highest at {_place(result, high)}."] * (len(ends) > 1)
    sentences.append(" ".join(_errors(result)))
    if result.left_out:
        sentences.append(f"Left out at the points where they have no effect: {listed(result.left_out)}.")
    exceeding = (result.verdicts.status == "exceeds").any()
    return "open" if exceeding else "none", f"{noun} in “{scenario}” {course} across {listed(result.grid)}", sentences


def _errors(result: Sweep) -> Iterator[str]:
    verdicts = result.verdicts
    yield f"Each point has {counted(result.selection.trials, 'trial')} a scenario, on the same patients."
    if result.calibrated:
        yield "The bounds are calibrated to alpha at every point."
    if len(exceeding := verdicts[verdicts.status == "exceeds"]):
        worst = exceeding.loc[exceeding.type_1_error.idxmax()]
        yield f"Type I error exceeds alpha in {len(exceeding):,} of {len(verdicts):,} runs."
        yield f"It is highest at {_place(result, worst)}."
    elif len(verdicts):
        yield "Type I error is nowhere shown to exceed alpha."
    if len(verdicts) and not result.calibrated and verdicts.lower.max() > verdicts.upper.min():
        yield "The error differs from point to point, so power is not directly comparable; --calibrate makes it so."


def _figure(result: Sweep, rows: pd.DataFrame, caption: str) -> charts.Figure:
    """The key with the most values runs along the x axis, numbers before words; the rest make the lines."""
    numeric = {key: not any(isinstance(value, str) for value in values) for key, values in result.grid.items()}
    across = max(result.grid, key=lambda key: (numeric[key], len(result.grid[key])))
    others = [key for key in _keys(result) if key != across]
    line = [
        ", ".join(row[key] if key == "design" else f"{key} = {_text(row[key])}" for key in others)
        for row in rows.to_dict("records")
    ]
    rows, lines = rows.assign(line=line), list(dict.fromkeys(line))
    styles = dict(zip(spread(lines, len(palette.DESIGNS)), palette.DESIGNS, strict=False))
    alpha = result.verdicts.alpha.iloc[0] if result.verdicts.alpha.nunique() == 1 else None
    panels = []
    for metric, heading in _headings(result).items():
        own = rows[(rows.metric == metric) & rows.line.isin(list(styles))]
        if own.estimate.nunique() > 1:
            parts = {style: own[own.line == name] for name, style in styles.items()}
            axis = charts.Axis(heading.partition(" (")[0], kind="share" if numbers.is_probability(metric) else "number")
            level = alpha if metric == "type_1_error" else None
            chart = (_lines if numeric[across] else _dots)(parts, across, result.grid[across], axis, level)
            panels.append(charts.Panel(heading, chart))
    marked = alpha is not None and any(panel.title == "Type I error" for panel in panels)
    notes = [charts.BANDS if numeric[across] else charts.WHISKERS, "The black dotted line is alpha." * marked]
    note = " ".join([*notes, subset_note(len(styles), len(lines), "lines")])
    legend = styles if others else {}
    return charts.Figure(f"By {across}: {caption}", panels, legend, note, "line" if numeric[across] else "dot")


def _lines(parts: Parts, key: str, values: Sequence[Any], axis: charts.Axis, level: float | None) -> Markup:
    ordered = {style: part.sort_values(key) for style, part in parts.items()}
    series = [charts.Series(style, part[key], part.estimate, part.mcse) for style, part in ordered.items()]
    series += [] if level is None else [charts.level(level, values)]
    whole = all(isinstance(value, int) for value in values)
    return charts.lines(series, charts.Axis(key, kind="count" if whole else "number"), axis, points=True)


def _dots(parts: Parts, key: str, values: Sequence[Any], axis: charts.Axis, level: float | None) -> Markup:
    series = [
        charts.Series(style, part[key].map(values.index), part.estimate, part.mcse) for style, part in parts.items()
    ]
    return charts.dots(series, [_text(value) for value in values], axis, level)
