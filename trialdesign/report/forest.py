"""The forest plot of a meta-analysis."""

import math

import numpy as np
from markupsafe import Markup

from trialdesign.model.evidence.result import Interval
from trialdesign.protocol.words.priors import PARAMETERS
from trialdesign.protocol.world import Outcome
from trialdesign.report import charts, numbers, palette
from trialdesign.report.priors import located
from trialdesign.report.subsets import subset_note
from trialdesign.report.tables import Table
from trialdesign.study.priors import Forest

Row = tuple[str, Interval | None, Interval]  # label, observed, modelled

OBSERVED, MODELLED = palette.Style("#8a9099"), palette.DESIGNS[0]
LEGEND = {"Observed, with its 95% confidence interval": OBSERVED, "Modelled: median and 95% interval": MODELLED}
STUDIES, PANELS = 10, 8  # in a panel; in the figure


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
    low, high = (math.log10(end) if logarithmic else end for end in (min(ends), max(ends)))
    title = f"The {PARAMETERS[outcome.type]}{' (logarithmic scale)' * logarithmic}"
    axis = charts.Axis(title, (low, high), ticks=_log_ticks(min(ends), max(ends)) if logarithmic else None)
    panels = [
        charts.Panel(heading if len(pages) > 1 else "The studies and what they predict", _chart(page, axis))
        for heading, page in zip(titles, pages, strict=True)
    ]
    return charts.Figure(
        f"Meta-analysis for {arms}", panels, LEGEND, subset_note(len(shown), len(studies), "studies"), "dot"
    )


def table(arms: str, forest: Forest) -> Table:
    rows = [[label, _text(observed) if observed else "", _text(own)] for label, observed, own in _rows(forest)]
    return Table(f"Meta-analysis for {arms}", ["Study", "Observed (95% limits)", "Modelled (95% interval)"], rows)


def _rows(forest: Forest) -> list[Row]:
    fit = forest.fit
    studies = zip(forest.names, forest.observed, fit.studies, strict=True)
    return [*studies, ("Their average", None, fit.mean), ("A new trial", None, fit.prediction)]


def _chart(page: list[Row], axis: charts.Axis) -> Markup:
    """An axis with its own ticks is logarithmic, and a zero lies at its left end."""
    assert axis.domain
    series = []
    for style, intervals in ((OBSERVED, [row[1] for row in page]), (MODELLED, [row[2] for row in page])):
        values = np.array([interval or [math.nan] * 3 for interval in intervals]).T
        lower, median, upper = np.log10(np.maximum(values, 10 ** axis.domain[0])) if axis.ticks else values
        series.append(charts.Series(style, range(len(page)), median, limits=(lower, upper)))
    return charts.dots(series, [row[0] for row in page], axis)


def _log_ticks(low: float, high: float) -> dict[float, str]:
    """Round values, few enough for their labels; the ends, where the scale is too short to hold two."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    digits = (1, 2, 5) if high < 100 * low else (1,)
    ticks = [tick for power in powers for digit in digits if low <= (tick := float(f"{digit}e{power}")) <= high]
    ticks = ticks[:: math.ceil(len(ticks) / 4)] if len(ticks) > 1 else [low, high]
    return {math.log10(tick): located(tick, high - low) for tick in ticks}


def _text(interval: Interval) -> str:
    return numbers.interval(interval.median, interval.lower, interval.upper)
