"""Three kinds of chart. A figure is a grid of panels; their titles and legend are HTML, and wrap on any screen."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike, NDArray

from trialdesign.report import drawing, palette
from trialdesign.report.drawing import LINE_HEIGHT, Area, Dots, Labels, Layer, Line, Point
from trialdesign.report.drawing import Axis as Axis
from trialdesign.report.palette import Style
from trialdesign.study.scoring.precision import Z

BANDS = "Bands are 95% Monte Carlo intervals."
WHISKERS = "Whiskers are 95% Monte Carlo intervals."
DOT_PITCH = 7  # between the series of a row
AROUND_ROWS = 103  # the height that margins and the x axis take
PEN_UP: Point = (None, None)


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
    key: Literal["line", "dot", "bar"] = "line"  # how the legend shows a style

    def __bool__(self) -> bool:
        return bool(self.panels)


class Series(NamedTuple):
    style: Style
    x: ArrayLike
    y: ArrayLike
    mcse: ArrayLike = 0.0
    limits: tuple[ArrayLike, ArrayLike] | None = None  # of an interval that is not a Monte Carlo one

    def columns(self) -> NDArray[np.float64]:
        """x, y and the two ends of its interval, wherever y exists."""
        y, half = np.asarray(self.y, float), Z * np.nan_to_num(np.asarray(self.mcse, float), posinf=0)
        return np.array([self.x, y, *(self.limits or (y - half, y + half))], float)[:, np.isfinite(y)]


def lines(series: Sequence[Series], x: Axis, y: Axis, steps: bool = False, points: bool = False) -> Markup:
    """A line for each series, in a band where it has errors. The first is drawn on top."""
    data = [(each.style, each.columns()) for each in reversed(series)]
    x, y = _fitted(x, [own[0] for _, own in data]), _fitted(y, [own[1:] for _, own in data])
    bands: list[Layer] = []
    curves: list[Layer] = []
    for style, own in data:
        xs, (ys, low, high) = own[0], own[1:]
        if steps:
            xs, (ys, low, high) = xs.repeat(2)[1:], own[1:].repeat(2, axis=1)[:, :-1]
        if style != palette.BACKGROUND and (high > low).any():
            bands.append(([*_points(xs, low), *reversed(_points(xs, high))], Area(style.colour, 0.2)))
        curves.append((_points(xs, ys), Line(style)))
        if points and style != palette.REFERENCE:
            curves.append((_points(xs, ys), Dots(style.colour, 3.2)))
    return drawing.draw([*bands, *curves], x, y)


def bars(series: Sequence[Series], x: Axis, y: Axis) -> Markup:
    """Bars with whiskers, side by side around each whole number of x."""
    width, layers = 0.8 / len(series), list[Layer]()
    for place, each in enumerate(series):
        outline, whiskers = list[Point](), list[Point]()
        for at, value, low, high in each.columns().T.tolist():
            left = at - 0.4 + width * place
            outline += [(left, 0), (left, value), (left + width, value), (left + width, 0)]
            whiskers += [(left + width / 2, low), (left + width / 2, high), PEN_UP]
        layers += [(outline, Area(each.style.colour, 1)), (whiskers, Line(palette.WHISKER, 1.2))]
    return drawing.draw(layers, x, y)


def dots(series: Sequence[Series], labels: Sequence[str], value: Axis, reference: float | None = None) -> Markup:
    """Dots with whiskers, in a row under each label. A series' x is the place of its label, and its y the value."""
    names, data = [drawing.wrapped(label) for label in labels], [each.columns() for each in series]
    value = _fitted(value, [*(own[1:] for own in data), [] if reference is None else [reference]])
    text_heights = LINE_HEIGHT * np.array([len(name) for name in names])
    bottoms = np.cumsum(text_heights + DOT_PITCH * len(series) + 12)
    tops = np.array([0, *bottoms[:-1]])
    texts = [
        (0.0, top + LINE_HEIGHT * place, line)
        for top, name in zip(tops.tolist(), names, strict=True)
        for place, line in enumerate(name, 1)
    ]
    layers: list[Layer] = []
    if reference is not None:
        gaps = zip((tops + text_heights + 4).tolist(), bottoms.tolist(), strict=True)  # between the labels
        marks = [point for start, end in gaps for point in ((reference, start), (reference, end), PEN_UP)]
        layers.append((marks, Line(palette.REFERENCE)))
    for place, (each, (rows, values, low, high)) in enumerate(zip(series, data, strict=True)):
        down = (tops + text_heights)[rows.astype(int)] + 10 + DOT_PITCH * place
        ends = zip(_points(low, down), _points(high, down), strict=True)
        layers.append(([point for pair in ends for point in (*pair, PEN_UP)], Line(Style(each.style.colour), 1.8)))
        layers.append((_points(values, down), Dots(each.style.colour, 4)))
    rows_axis = Axis("", (bottoms[-1], 0), ticks=dict.fromkeys([0, *bottoms.tolist()], ""))
    return drawing.draw([*layers, (texts, Labels())], value, rows_axis, int(bottoms[-1]) + AROUND_ROWS)


def reach(series: Iterable[Series]) -> tuple[float, float]:
    """A domain from zero that holds these series and their errors, for panels that share a scale."""
    return 0.0, 1.04 * max((float(each.columns()[3].max(initial=0)) for each in series), default=0.0) or 1.0


def level(value: float, xs: Iterable[float]) -> Series:
    """A dotted line at this value, as wide as `xs`."""
    ends = sorted(xs)
    return Series(palette.REFERENCE, [ends[0], ends[-1]], [value, value])


def _points(xs: NDArray[np.float64], ys: NDArray[np.float64]) -> list[Point]:
    return list(zip(xs.tolist(), ys.tolist(), strict=True))


def _fitted(axis: Axis, values: Iterable[ArrayLike]) -> Axis:
    """With a domain: unless it has one, a little wider than the values."""
    if axis.domain and axis.domain[0] < axis.domain[1]:
        return axis
    known = np.concatenate([np.ravel(each) for each in values])
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    margin = 0.04 * (high - low) if high - low > 1e-9 * abs(high) else 0.1 * abs(high) or 1.0
    if axis.kind == "share":
        return axis._replace(domain=(max(low - margin, -0.04 * margin), min(high + margin, 1 + 0.04 * margin)))
    return axis._replace(domain=(low - max(margin, axis.kind == "count"), high + margin))
