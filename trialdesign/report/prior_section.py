"""What priors say and where they come from, as tables and figures."""

from typing import NamedTuple

from markupsafe import Markup

from trialdesign.protocol.priors import Component
from trialdesign.protocol.words.priors import PARAMETERS
from trialdesign.protocol.words.text import Sentence
from trialdesign.protocol.world import Outcome
from trialdesign.report import charts, forest, palette, priors
from trialdesign.report.page import Section, section
from trialdesign.report.palette import Style
from trialdesign.report.subsets import subset_note
from trialdesign.study import prior_curves
from trialdesign.study.priors import Forest, PriorSummary

MOST = 8  # curves, and meta-analyses
UNIFORM = (Component(1.0, "beta", (1.0, 1.0)),)  # needs no picture


class Shared(NamedTuple):
    """A distinct prior."""

    arms: str  # who has it
    style: Style
    words: Sentence
    summary: PriorSummary


def prior_section(distinct: list[Shared], outcome: Outcome, conflict: dict[str, object] | None = None) -> Section:
    proper = [each for each in distinct if each.summary.median is not None]
    forests = {one: each.arms for each in reversed(distinct) for one in each.summary.forests}
    context = {
        "priors": distinct,
        "table": priors.table({each.arms: each.summary for each in proper}, outcome),
        "figure": _figure([each for each in proper if each.summary.mixture != UNIFORM], outcome),
        "meta_analyses": [_meta_analysis(forests[one], one, outcome) for one in list(reversed(forests))[:MOST]],
        "conflict": conflict,
    }
    return section("priors", "Priors", context)


def _figure(proper: list[Shared], outcome: Outcome) -> charts.Figure:
    panels = [charts.Panel(each.arms, _chart(each.summary.mixture, each.style, outcome)) for each in proper[:MOST]]
    mixed = any(len(each.summary.mixture) > 1 for each in proper[:MOST])
    legend = {"Components of a mixture, by their weight": palette.REFERENCE} if mixed else {}
    return charts.Figure("Prior densities", panels, legend, subset_note(len(panels), len(proper), "priors"))


def _meta_analysis(arms: str, one: Forest, outcome: Outcome) -> dict[str, object]:
    words = " ".join(priors.fit_in_words(one, outcome))
    return {"figure": forest.figure(arms, one, outcome), "table": forest.table(arms, one), "words": words}


def _chart(parts: tuple[Component, ...], style: Style, outcome: Outcome) -> Markup:
    points, heights = prior_curves.curves(parts, outcome.type)
    series = [charts.Series(style, points, heights.sum(axis=0))]
    series += [charts.Series(palette.REFERENCE, points, own) for own in heights if len(parts) > 1]
    half = (points[1] - points[0]) / 2
    x = charts.Axis(f"The arm's true {PARAMETERS[outcome.type]}", (points[0] - half, points[-1] + half * 1.001))
    return charts.lines(series, x, charts.Axis("Density", (0, 1.1 * charts.reach(series)[1])))
