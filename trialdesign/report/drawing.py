"""Layers on a pair of axes, drawn as inline SVG by leather, with the three shapes that it lacks.

leather lays a chart out for 14-unit text, and page.css restyles it, so leather's global theme is never touched.
Text is set as the text of XML elements, so users' words stay words.
"""

import math
import textwrap
import xml.etree.ElementTree as ET
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import leather
from markupsafe import Markup

from trialdesign.report import numbers
from trialdesign.report.palette import Style

WIDTH, HEIGHT = 330, 270  # the page scales the whole to its column
LINE_HEIGHT, CHARACTERS = 16, 44  # of text; that fit across a chart
DIGITS = 38  # that fit across a chart
MOST_TICKS = 6


class Axis(NamedTuple):
    title: str
    domain: tuple[float, float] | None = None  # by default, that of the data
    kind: str = "number"  # or "share", or "count"
    ticks: Mapping[float, str] | None = None  # in place of round numbers


Point = tuple[float, float] | tuple[None, None]  # the latter lifts the pen
Layer = tuple[Sequence[Any], leather.Shape]  # points, and how they are drawn


class _Scale(leather.Scale):
    """Keeps its domain, where leather's own widens it to the next ticks; and rounds, to keep pages small."""

    def __init__(self, low: float, high: float) -> None:
        self.low, self.span = float(low), float(high - low)

    def contains(self, value: float) -> bool:
        return True  # what lies outside is clipped

    def project(self, value: float, start: float, end: float) -> float:
        return round(10 * (start + (end - start) * (value - self.low) / self.span)) / 10


class _Unlisted:
    """Legends are HTML, which wraps."""

    def legend_to_svg(self, *_: object) -> list[object]:
        return []


class Dots(_Unlisted, leather.Dots):
    pass


class Line(_Unlisted, leather.Line):
    def __init__(self, style: Style, width: float = 2.2) -> None:
        super().__init__(style.colour, width, " ".join(str(1.3 * length) for length in style.dash))

    def to_svg(self, width: float, height: float, *rest: object) -> ET.Element:
        clipped = ET.Element("svg", width=str(width), height=str(height))
        clipped.extend(super().to_svg(width, height, *rest))
        return clipped


class Area(Line):
    """What its points enclose."""

    def __init__(self, colour: str, opacity: float) -> None:
        super().__init__(Style("none"))
        self.fill = {"fill": colour, "fill-opacity": str(opacity)}

    def to_svg(self, width: float, height: float, *rest: object) -> ET.Element:
        drawn = super().to_svg(width, height, *rest)
        for path in drawn:
            path.attrib |= self.fill
        return drawn


class Labels(_Unlisted, leather.Shape):
    """Each point is (x, y, text), and its text starts at the left edge."""

    def validate_series(self, series: leather.Series) -> None:
        pass

    def to_svg(self, width: float, height: float, x: _Scale, y: _Scale, series: Any, _: object) -> ET.Element:
        group = ET.Element("g", {"class": "labels"})
        for point in series.data():
            ET.SubElement(group, "text", y=str(y.project(point.y, height, 0))).text = point.row[2]
        return group


def wrapped(text: str, characters: int = CHARACTERS) -> list[str]:
    """In three lines at most. A longer text loses its middle, since names often differ only at one end."""
    room = characters // 2 if any(ord(letter) > 0x2E80 for letter in text) else characters  # East Asian: twice as wide
    lines = textwrap.wrap(text, room - 6 * text.isupper())
    return lines if len(lines) <= 3 else [lines[0], f"{lines[1]} …", lines[-1]]


def draw(layers: Sequence[Layer], x: Axis, y: Axis, height: float = HEIGHT) -> Markup:
    """Later layers lie on top. Both axes have their domains."""
    assert x.domain and y.domain
    chart, (title, *further) = leather.Chart(), wrapped(x.title, CHARACTERS - 8 * bool(y.title))
    chart.set_x_scale(_Scale(*x.domain))
    chart.set_y_scale(_Scale(*y.domain))
    up = y.ticks or round_ticks(y, math.inf)
    across = x.ticks or round_ticks(x, DIGITS - max(map(len, up.values())) - 6 * bool(y.title))
    chart.add_x_axis(list(across), lambda value, *_: across[value], title)
    chart.add_y_axis(list(up), lambda value, *_: " " * bool(y.title) + up[value], y.title or None)  # clear of its title
    for points, shape in [([(0.0, 0.0, "")], Labels()), *layers]:  # leather refuses a chart with nothing in it
        if points:
            chart.add_series(leather.Series(points), shape)
    drawn = chart.to_svg_group(WIDTH, height)
    drawn.remove(drawn[0])  # the background
    _continue_title(drawn, further)
    # Cropped of the empty legend and margins, but with room for half a label past the end of the x axis.
    box = f"10 24 {WIDTH} {height - 42 + LINE_HEIGHT * len(further)}"
    picture = ET.Element("svg", {"class": "chart", "viewBox": box})
    picture.append(drawn)
    return Markup(ET.tostring(picture, encoding="unicode"))


def _continue_title(drawn: ET.Element, lines: Sequence[str]) -> None:
    (title,) = drawn.findall(".//g[@class='axis bottom']/text")
    title.set("dy", "0.2em")
    for line in lines:
        ET.SubElement(title, "tspan", x=title.attrib["x"], dy=str(LINE_HEIGHT)).text = line


def round_ticks(axis: Axis, digits: float) -> dict[float, str]:
    """The finest steps of 1, 2 or 5 whose labels fit an axis so long. leather's own take no heed of labels."""
    assert axis.domain
    low, high = axis.domain
    finest, unit = math.floor(math.log10((high - low) / MOST_TICKS)), 100 if axis.kind == "share" else 1
    finest = max(finest, 0) if axis.kind == "count" else finest
    ticks: dict[float, str] = {}
    for power, digit in ((finest + more, digit) for more in range(3) for digit in (1, 2, 5)):
        step = digit * 10.0**power
        values = [step * count for count in range(math.ceil(low / step - 1e-9), math.floor(high / step + 1e-9) + 1)]
        if ticks and len(values) < 2:
            break
        ticks = {value: _tick_label(unit * value, unit * step) + "%" * (unit > 1) for value in values}
        if len(ticks) <= MOST_TICKS and max(map(len, ticks.values())) + 1 <= digits * step / (high - low):
            break
    return ticks


def _tick_label(value: float, step: float) -> str:
    if not value:
        return "0"
    if 1e-5 < step < 1e7:
        return numbers.fixed(value, -math.floor(math.log10(step) + 1e-9))
    return numbers.plain(value, 12) if abs(value) < 1e7 else f"{value:.12g}".replace("-", "−")
