"""Small charts as inline SVG.

A figure is a grid of panels whose titles and legend are HTML, so they wrap on any screen and never overlap.
Users' text reaches Vega only as data, never in a field name, title or expression.
`debug_mode(False)` stops Altair checking each part against its schema, which costs more than drawing.
"""

import hashlib
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import altair as alt
import vl_convert
from altair.utils.schemapi import debug_mode
from markupsafe import Markup

from trialdesign.report.numbers import Z
from trialdesign.report.palette import Style

CLIP_ID = re.compile(r'(?<=<clipPath id=")clip\d+|(?<=clip-path="url\(#)clip\d+')
WIDTH, HEIGHT = 208, 150  # of the plotting area; the page scales the whole to its column
LABELLED_WIDTH = 252  # where labels lie inside the plotting area
INK = "#3b4450"
THEME = {
    "font": "Helvetica, Arial, Liberation Sans, sans-serif",
    "aria": False,
    "background": "transparent",
    "padding": 4,
    "view": {"stroke": None},
    "axis": {
        **{"labelColor": INK, "labelFontSize": 11, "labelOverlap": True, "labelSeparation": 6, "labelFlush": True},
        **{"titleColor": INK, "titleFontSize": 11, "titleFontWeight": "normal", "titlePadding": 6},
        **{"gridColor": "#e8eaed", "domainColor": "#9aa1aa", "tickColor": "#9aa1aa", "tickSize": 3},
    },
    "axisX": {"grid": False},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 5},
}


class Panel(NamedTuple):
    title: str
    svg: Markup
    note: str = ""


@dataclass(frozen=True)
class Figure:
    caption: str
    panels: Sequence[Panel]
    legend: Mapping[str, Style]
    note: str = ""

    def __bool__(self) -> bool:
        return bool(self.panels)


class Axis(NamedTuple):
    title: str
    domain: tuple[float, float] | None = None
    format: str = ",.8~g"  # d3's; "~%" for probabilities, ",d" for counts
    ticks: Mapping[float, str] | None = None  # in place of numbers


class Series(NamedTuple):
    style: Style
    x: Iterable[float]
    y: Iterable[float]
    mcse: Iterable[float] | None = None


@debug_mode(False)
def lines(series: Iterable[Series], x: Axis, y: Axis, steps: bool = False, points: bool = False) -> Markup:
    """A line for each series, in a band where it has errors. The first is drawn on top."""
    rows = _rows(reversed(list(series)))
    shape = {"interpolate": "step-after" if steps else "linear", "clip": True}
    base = _base().encode(x=_position(alt.X, "x", x), detail="series:N")
    dash = alt.StrokeDash("dash:N", scale=None)
    layers = [base.mark_line(strokeWidth=1.8, **shape).encode(y=_position(alt.Y, "y", y), strokeDash=dash)]
    if any(row["high"] > row["low"] for row in rows):
        layers.insert(0, base.mark_area(opacity=0.2, **shape).encode(y=_position(alt.Y, "low", y), y2="high:Q"))
    if points:
        layers.append(base.mark_circle(size=26, opacity=1).encode(y=_position(alt.Y, "y", y)))
    return svg(layers, rows)


@debug_mode(False)
def bars(series: Sequence[Series], x: Axis, y: Axis) -> Markup:
    """Bars with whiskers, side by side around each whole number of x."""
    rows, width = _rows(series), 0.8 / len(series)
    for row in rows:
        left = row["x"] - 0.4 + width * row["series"]
        row |= {"left": left, "x": left + width / 2, "right": left + width, "floor": 0}
    columns = _base().mark_rect().encode(x=_position(alt.X, "left", x), x2="right:Q", y2="floor:Q")
    whiskers = alt.Chart().mark_rule(color=INK, clip=True).encode(x=_position(alt.X, "x", x), y2="high:Q")
    return svg([columns.encode(y=_position(alt.Y, "y", y)), whiskers.encode(y=_position(alt.Y, "low", y))], rows)


@debug_mode(False)
def dots(series: Sequence[Series], labels: Sequence[str], value: Axis) -> Markup:
    """Dots with whiskers, in a row under each label. A series' x is the place of its label, and its y the value."""
    rows, pitch = _rows(series), 22 + 5 * len(series)
    for row in rows:
        row["place"] = row["x"] * pitch + 21 + 5 * row["series"]
    rows += [{"place": place * pitch + 9, "label": label} for place, label in enumerate(labels)]
    dividers = {"values": [place * pitch for place in range(len(labels))], "labels": False, "title": None}
    down = alt.Y("place:Q", scale={"domain": [len(labels) * pitch, 0], "nice": False}, axis=dividers)
    base = _base().encode(y=down)
    names = alt.Chart().mark_text(align="left", x=0, fontSize=11, limit=LABELLED_WIDTH, color=INK)
    layers = [
        base.mark_rule(strokeWidth=1.5, clip=True).encode(x=_position(alt.X, "low", value), x2="high:Q"),
        base.mark_circle(size=42, opacity=1).encode(x=_position(alt.X, "y", value)),
        names.encode(y=down, text="label:N").transform_filter("isValid(datum.label)"),
    ]
    return svg(layers, rows, LABELLED_WIDTH, len(labels) * pitch)


def reach(series: Iterable[Series]) -> tuple[float, float]:
    """A domain from zero that holds these series and their errors, for panels that share a scale."""
    return 0.0, 1.04 * max((row["high"] for row in _rows(series)), default=0.0) or 1.0


def svg(layers: Sequence[Any], rows: list[dict[str, Any]], width: int = WIDTH, height: int = HEIGHT) -> Markup:
    """Altair layers over shared rows."""
    spec = alt.layer(*layers, data={"name": "rows"}, width=width, height=height).to_dict(validate=False)
    spec |= {"config": THEME, "datasets": {"rows": rows}}
    drawn = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    # Vega numbers its clip paths across the whole process, which would make the same report come out differently.
    prefix, places = hashlib.sha256(repr((rows, width, height)).encode()).hexdigest()[:8], dict[str, int]()
    return Markup(CLIP_ID.sub(lambda found: f"clip-{prefix}-{places.setdefault(found[0], len(places))}", drawn))


def _base() -> Any:
    return alt.Chart().encode(color=alt.Color("colour:N", scale=None))


def _rows(series: Iterable[Series]) -> list[dict[str, Any]]:
    rows = []
    for number, (style, xs, ys, errors) in enumerate(series):
        values = list(ys)
        for x, y, mcse in zip(xs, values, [0.0] * len(values) if errors is None else errors, strict=True):
            if math.isfinite(y):
                half = Z * mcse if math.isfinite(mcse) else 0.0
                point = {"x": float(x), "y": float(y), "low": float(y - half), "high": float(y + half)}
                rows.append(point | {"series": number, "colour": style.colour, "dash": list(style.dash)})
    return rows


def _position(channel: Any, field: str, axis: Axis) -> Any:
    guide: dict[str, Any] = {"title": axis.title, "format": axis.format, "tickCount": 4}
    if axis.format == ",d":
        guide["tickMinStep"] = 1
    if axis.ticks:
        places = [float(place) for place in axis.ticks]
        guide |= {"values": places, "labelExpr": f"{list(axis.ticks.values())}[indexof({places}, datum.value)]"}
    scale = {"domain": [float(end) for end in axis.domain], "nice": False} if axis.domain else {}
    return channel(field=field, type="quantitative", axis=guide, scale=scale | {"zero": False})
