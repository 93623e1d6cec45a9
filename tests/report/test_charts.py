"""What is drawn, read back against the chart's own axes."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest

from trialdesign.report import charts, drawing, palette

STYLE = palette.DESIGNS[0]


def number(label):
    return float(label.replace("−", "-").replace(",", "").rstrip("%")) / (100 if "%" in label else 1)


def reader(svg, side, coordinate):
    """From a position to the value that the axis's labels give it."""
    labels = svg.findall(f".//g[@class='axis {side}']/g/text")
    return np.poly1d(np.polyfit([float(each.get(coordinate)) for each in labels], [number(e.text) for e in labels], 1))


def points(path):
    return np.array([float(word) for word in path.get("d").split() if word not in "ML"]).reshape(-1, 2).T


def test_a_line_and_its_band_lie_where_the_axes_say():
    series = charts.Series(STYLE, [-30, 5, 10, 2000], [0.2, np.nan, 0.9, 0.4], [0.01, 0.5, 0.03, 0.02])
    svg = ET.fromstring(charts.lines([series], charts.Axis("x"), charts.Axis("y", kind="share")))
    x, y = reader(svg, "bottom", "x"), reader(svg, "left", "y")
    band, line = map(points, svg.iter("path"))
    assert x(line[0]) == pytest.approx([-30, 10, 2000], abs=2)
    assert y(line[1]) == pytest.approx([0.2, 0.9, 0.4], abs=1e-3)
    assert y(band[1]) == pytest.approx([0.1804, 0.8412, 0.3608, 0.4392, 0.9588, 0.2196], abs=1e-3)


def test_a_step_rises_at_its_own_x():
    svg = ET.fromstring(charts.lines([charts.Series(STYLE, [0, 4, 9], [1, 2, 5])], *[charts.Axis("a")] * 2, steps=True))
    across, up = points(svg.find(".//path"))
    assert reader(svg, "bottom", "x")(across) == pytest.approx([0, 4, 4, 9, 9], abs=0.01)
    assert reader(svg, "left", "y")(up) == pytest.approx([1, 1, 2, 2, 5], abs=0.01)


def test_each_dot_lies_under_its_own_label():
    labels = ["first " * 12, "empty", "last"]
    svg = ET.fromstring(charts.dots([charts.Series(STYLE, [2, 0], [7, -3])], labels, charts.Axis("x")))
    texts = {float(each.get("y")): each.text for each in svg.findall(".//g[@class='labels']/text") if each.text}
    found = {
        texts[max(y for y in texts if y < float(dot.get("cy")))].split()[0]: float(dot.get("cx"))
        for dot in svg.iter("circle")
    }
    assert reader(svg, "bottom", "x")([found["first"], found["last"]]) == pytest.approx([-3, 7], abs=0.01)


@pytest.mark.parametrize("kind", ["number", "share", "count"])
def test_ticks_say_their_values_at_any_scale(kind):
    random = np.random.default_rng(1)
    for _ in range(300):
        span = 10 ** random.uniform(0.4 if kind == "count" else -12, 0 if kind == "share" else 12)
        low = span * random.choice([0, random.normal(0, 3), random.normal(0, 1e5)])
        ticks = drawing.round_ticks(drawing.Axis("", (low, low + span), kind), 28)
        assert 2 <= len(set(ticks.values())) == len(ticks) <= drawing.MOST_TICKS
        assert [number(label) for label in ticks.values()] == pytest.approx(list(ticks), rel=0, abs=1e-3 * span)


@pytest.mark.parametrize("values", [[], [np.nan], [0.0], [5.0, 5.0]])
def test_data_with_no_spread_still_draws(values):
    series = [charts.Series(STYLE, range(len(values)), values)]
    for svg in (charts.lines(series, *[charts.Axis("a")] * 2), charts.dots(series, ["a", "b"], charts.Axis("a"))):
        assert "nan" not in svg and len(ET.fromstring(svg).findall(".//g[@class='axis bottom']/g")) >= 2
