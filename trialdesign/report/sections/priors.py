"""The priors that the analysis uses: what they say, where they come from, and what happens when they are wrong."""

from collections import defaultdict
from typing import NamedTuple

from markupsafe import Markup

from trialdesign.protocol.priors import Component
from trialdesign.protocol.words.priors import PARAMETERS, describe_arm_prior
from trialdesign.protocol.words.text import Sentence
from trialdesign.protocol.world import Outcome
from trialdesign.report import charts, conflict, densities, forest, palette, priors
from trialdesign.report.page import Section, section
from trialdesign.report.palette import Style
from trialdesign.report.tables import Table
from trialdesign.report.view import View, some_of, subset_note
from trialdesign.study.priors import Forest, PriorSummary, summarise_designs

MOST = 8  # curves, and meta-analyses


class Shared(NamedTuple):
    """A distinct prior."""

    arms: str  # who has it
    style: Style
    words: Sentence
    summary: PriorSummary


def build(view: View) -> Section:
    outcome, distinct = view.design.outcome, _distinct(view)
    proper = [each for each in distinct if each.summary.median is not None]
    rows = [[each.arms, *priors.figures(each.summary)] for each in proper]
    forests = {one: each.arms for each in reversed(distinct) for one in each.summary.forests}
    context = {
        "priors": distinct,
        "table": Table("What each prior is worth", priors.headings(outcome), rows, note=priors.explanation(outcome)),
        "figure": _figure(proper, outcome),
        "meta_analyses": [_meta_analysis(forests[one], one, outcome) for one in list(reversed(forests))[:MOST]],
        "conflict": conflict.context(view),
    }
    return section("priors", "Priors", context)


def _distinct(view: View) -> list[Shared]:
    """A further design is named only where it departs from the first."""
    summaries = view.results.priors or summarise_designs(view.results.designs)
    found: dict[tuple[Sentence, PriorSummary], dict[str, str]] = defaultdict(dict)
    for name in view.designs:
        for arm, summary in summaries[name].items():
            label, prior = view.arms.get(arm, arm), (describe_arm_prior(view.results.designs[name], arm), summary)
            if name == view.lead:
                found[prior][label] = arm
            elif found[prior].get(label) != arm:
                found[prior][f"{label} in {name}"] = arm
    distinct = []
    for prior, arms in found.items():
        styles = {view.arm_styles.get(arm, palette.BACKGROUND) for arm in arms.values()}
        style = styles.pop() if len(styles) == 1 and palette.BACKGROUND not in styles else palette.NEUTRAL
        distinct.append(Shared(some_of(arms), Style(style.colour), *prior))
    return distinct


def _figure(proper: list[Shared], outcome: Outcome) -> charts.Figure:
    panels = [charts.Panel(each.arms, _chart(each.summary.mixture, each.style, outcome)) for each in proper[:MOST]]
    mixed = any(len(each.summary.mixture) > 1 for each in proper[:MOST])
    legend = {"Components of a mixture, by their weight": palette.REFERENCE} if mixed else {}
    return charts.Figure("Prior densities", panels, legend, subset_note(len(panels), len(proper), "priors"))


def _meta_analysis(arms: str, one: Forest, outcome: Outcome) -> dict[str, object]:
    words = " ".join(priors.fit_in_words(one, outcome))
    return {"figure": forest.figure(arms, one, outcome), "table": forest.table(arms, one), "words": words}


def _chart(parts: tuple[Component, ...], style: Style, outcome: Outcome) -> Markup:
    points, heights = densities.curves(parts, outcome.type)
    series = [charts.Series(style, points, heights.sum(axis=0))]
    series += [charts.Series(palette.REFERENCE, points, own) for own in heights if len(parts) > 1]
    half = (points[1] - points[0]) / 2
    x = charts.Axis(f"The arm's true {PARAMETERS[outcome.type]}", (points[0] - half, points[-1] + half * 1.001))
    return charts.lines(series, x, charts.Axis("Density", (0, 1.1 * charts.reach(series)[1])))
