"""The forest plot of a meta-analysis."""

import math
from typing import Any

import altair as alt
from altair.utils.schemapi import debug_mode
from markupsafe import Markup

from trialdesign.model.evidence.result import Interval
from trialdesign.protocol.words.priors import PARAMETERS
from trialdesign.protocol.world import Outcome
from trialdesign.report import charts, palette
from trialdesign.report.priors import located
from trialdesign.report.tables import Table
from trialdesign.report.view import subset_note
from trialdesign.study.priors import Forest

Row = tuple[str, Interval | None, Interval]  # label, observed, modelled

OBSERVED, MODELLED = palette.Style("#8a9099"), palette.DESIGNS[0]
LEGEND = {"Observed, with its 95% confidence interval": OBSERVED, "Modelled: median and 95% interval": MODELLED}
STUDIES, PANELS = 20, 4  # in a panel; in the figure
PITCH = 20  # pixels a row


def figure(arms: str, forest: Forest, outcome: Outcome) -> charts.Figure:
    """The studies fill as many panels as they need, on one scale, and the last ends with the summaries."""
    *studies, average, prediction = _rows(forest)
    shown = studies[: STUDIES * PANELS]
    pages = [shown[start : start + STUDIES] for start in range(0, len(shown), STUDIES)]
    titles = [f"Studies {1 + STUDIES * at} to {STUDIES * at + len(page)}" for at, page in enumerate(pages)]
    pages[-1] += [average, prediction]
    logarithmic = outcome.type in ("count", "time_to_event")
    ends = [end for page in pages for _, *intervals in page for each in intervals if each for end in each]
    ends = [end for end in ends if end > 0 or not logarithmic]
    scale = {"type": "log" if logarithmic else "linear", "domain": [min(ends), max(ends)], "nice": False, "zero": False}
    title = f"The {PARAMETERS[outcome.type]}{' (logarithmic scale)' * logarithmic}"
    panels = [
        charts.Panel(heading if len(pages) > 1 else "The studies and what they predict", _chart(page, title, scale))
        for heading, page in zip(titles, pages, strict=True)
    ]
    return charts.Figure(f"Meta-analysis for {arms}", panels, LEGEND, subset_note(len(shown), len(studies), "studies"))


def table(arms: str, forest: Forest) -> Table:
    rows = [[label, _text(observed) if observed else "", _text(own)] for label, observed, own in _rows(forest)]
    return Table(f"Meta-analysis for {arms}", ["Study", "Observed (95% limits)", "Modelled (95% interval)"], rows)


def _rows(forest: Forest) -> list[Row]:
    fit = forest.fit
    studies = zip(forest.names, forest.observed, fit.studies, strict=True)
    return [*studies, ("Their average", None, fit.mean), ("A new trial", None, fit.prediction)]


@debug_mode(False)
def _chart(page: list[Row], title: str, scale: dict[str, Any]) -> Markup:
    """A zero lies at the left end of a logarithmic scale."""
    rows: list[dict[str, Any]] = []
    for place, (label, observed, modelled) in enumerate(page):
        middle = (place + 0.5) * PITCH
        rows.append({"place": middle, "label": label})
        marks = [(OBSERVED, observed, -3), (MODELLED, modelled, 3)] if observed else [(MODELLED, modelled, 0)]
        for style, interval, offset in marks:
            values = {name: max(value, scale["domain"][0]) for name, value in interval._asdict().items()}
            rows.append(values | {"place": middle + offset, "colour": style.colour, "size": 22 if observed else 70})
    guide: dict[str, Any] = {"title": title, "format": ",.8~g", "tickCount": 4, "grid": True}
    if scale["type"] == "log":
        guide["values"] = _ticks(*scale["domain"])
    down = alt.Y("place:Q", scale={"domain": [len(page) * PITCH, 0], "nice": False}, axis=None)
    base = alt.Chart().encode(y=down, color=alt.Color("colour:N", scale=None)).transform_filter("isValid(datum.median)")
    names = alt.Chart().mark_text(align="right", x=-10, fontSize=11, limit=100, color=charts.INK)
    layers = [
        base.mark_rule(strokeWidth=1.4).encode(x=alt.X("lower:Q", scale=scale, axis=guide), x2="upper:Q"),
        base.mark_circle(opacity=1).encode(
            x=alt.X("median:Q", scale=scale, axis=guide), size=alt.Size("size:Q", scale=None)
        ),
        names.encode(y=down, text="label:N").transform_filter("isValid(datum.label)"),
    ]
    return charts.svg(layers, rows, height=len(page) * PITCH)


def _ticks(low: float, high: float) -> list[float] | Any:
    """Round values, few enough for their labels; Vega's own where the scale is nearly linear."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    digits = (1, 2, 5) if high < 100 * low else (1,)
    ticks = [tick for power in powers for digit in digits if low <= (tick := float(f"{digit}e{power}")) <= high]
    return ticks if len(ticks) > 1 else alt.Undefined


def _text(interval: Interval) -> str:
    lower, median, upper = (located(value, interval.upper - interval.lower) for value in interval)
    return f"{median} ({lower} to {upper})"
