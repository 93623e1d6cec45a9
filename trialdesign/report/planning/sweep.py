"""What does a setting change?"""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from trialdesign.protocol.problems import listed
from trialdesign.protocol.settings import read_key
from trialdesign.protocol.words.text import counted, number
from trialdesign.report import charts, numbers, palette
from trialdesign.report.planning.account import (
    HEADINGS,
    Account,
    Answer,
    Sections,
    labels,
    metric_table,
    options,
)
from trialdesign.report.verdict import Tone
from trialdesign.report.view import spread, subset_note
from trialdesign.study.planning.sweeping import Sweep

MOST_SCENARIOS = 8


def account(result: Sweep) -> Account:
    names = {name: name for name in result.metrics.scenario} | labels(result.selection.scenarios)
    whole = result.metrics[(result.metrics.arm == "") & result.metrics.metric.isin(list(HEADINGS))]
    focus = _focus(result, whole)
    worst = result.verdicts.rename(columns={"type_1_error": "estimate"}).assign(metric="type_1_error")
    worst = worst.assign(mcse=(worst.upper - worst.lower) / (2 * numbers.Z))
    own = whole[(whole.scenario == focus) & ((whole.metric != "type_1_error") | worst.empty)]
    first = pd.concat([part for part in (worst, own) if len(part)])
    note = "Type I error is the worst over the null scenarios, with futility followed or ignored." * (not worst.empty)
    table = metric_table(f"In “{names[focus]}”", _worded(result, first), _keys(result), note)
    shown = spread(list(dict.fromkeys(whole.scenario)), MOST_SCENARIOS)
    sections: Sections = {
        "Each scenario": [
            *(_figure(result, whole[whole.scenario == name], names[name]) for name in shown),
            subset_note(len(shown), whole.scenario.nunique()),
        ],
        "Each point": [
            metric_table(names[name], _worded(result, whole[whole.scenario == name]), _keys(result)) for name in shown
        ],
    }
    answer = Answer(*_verdict(result, own, names[focus]), table)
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


def _worded(result: Sweep, rows: pd.DataFrame) -> pd.DataFrame:
    """Design by design."""
    order = {name: place for place, name in enumerate(dict.fromkeys(result.metrics.design))}
    rows = rows.sort_values("design", key=lambda column: column.map(order), kind="stable")
    return rows.assign(**{key: rows[key].map(_text) for key in result.grid})


def _place(result: Sweep, row: pd.Series) -> str:
    design = [row.design] if len(result.selection.designs) > 1 else []
    return ", ".join([*(f"{key} = {_text(row[key])}" for key in result.grid), *design])


def _verdict(result: Sweep, own: pd.DataFrame, scenario: str) -> tuple[Tone, str, list[str]]:
    metric = "power" if (own.metric == "power").any() else "sample_size"
    if (
        metric != "power"
        and (own.metric == "patients_on_inferior").any()
        and own[own.metric == metric].estimate.nunique() == 1
    ):
        metric = "patients_on_inferior"
    rows = own[own.metric == metric]
    low, high = rows.loc[rows.estimate.idxmin()], rows.loc[rows.estimate.idxmax()]
    show = numbers.percent if metric == "power" else numbers.estimate
    ends = list(dict.fromkeys(show(row.estimate, row.mcse) for row in (low, high)))
    course = f"runs from {ends[0]} to {ends[1]}" if len(ends) > 1 else f"stays at {ends[0]}"
    noun = "The number on inferior arms" if metric == "patients_on_inferior" else HEADINGS[metric]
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
        for _, row in rows.iterrows()
    ]
    rows = rows.assign(line=line)
    lines = list(dict.fromkeys(line))
    styles = dict(zip(spread(lines, len(palette.DESIGNS)), palette.DESIGNS, strict=False))
    values, panels = result.grid[across], []
    for metric, heading in HEADINGS.items():
        parts = {name: rows[(rows.metric == metric) & (rows.line == name)] for name in styles}
        if not any(part.estimate.any() for part in parts.values()):
            continue
        axis = charts.Axis(heading, kind="share") if numbers.is_probability(metric) else charts.Axis(heading)
        if numeric[across]:
            ordered = {name: part.sort_values(across) for name, part in parts.items()}
            series = [
                charts.Series(styles[name], part[across], part.estimate, part.mcse) for name, part in ordered.items()
            ]
            if metric == "type_1_error" and result.verdicts.alpha.nunique() == 1:
                series.append(charts.level(result.verdicts.alpha.iloc[0], values))
            chart = charts.lines(series, charts.Axis("Value of the setting"), axis, points=True)
        else:
            series = [
                charts.Series(styles[name], part[across].map(values.index), part.estimate, part.mcse)
                for name, part in parts.items()
            ]
            chart = charts.dots(series, [_text(value) for value in values], axis)
        panels.append(charts.Panel(heading, chart))
    note = "Bands and whiskers are 95% Monte Carlo intervals; a dotted level line is alpha. "
    note += subset_note(len(styles), len(lines), "lines")
    return charts.Figure(f"By {across}: {caption}", panels, styles if others else {}, note)
