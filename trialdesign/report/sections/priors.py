"""The priors that the analysis uses, plotted where they can be."""

from collections import defaultdict

from markupsafe import Markup

from trialdesign.protocol import describe_prior
from trialdesign.protocol.priors import Component, Prior, components
from trialdesign.protocol.words.priors import PARAMETERS
from trialdesign.protocol.world import Outcome
from trialdesign.report import charts, densities, palette
from trialdesign.report.page import Section, section
from trialdesign.report.palette import Style
from trialdesign.report.view import View, some_of, subset_note

MOST = 8


def build(view: View) -> Section:
    outcome, users = view.design.outcome, _users(view)
    unplotted, plotted = [], []
    for prior, (title, style) in users.items():
        if outcome.type != "ordinal" and all(map(densities.is_proper, parts := components(prior, outcome))):
            plotted.append((title, parts, style, str(describe_prior(prior, outcome))))
        else:
            unplotted.append((title, describe_prior(prior, outcome)))
    panels = [
        charts.Panel(title, _chart(parts, style, outcome), words[0].upper() + words[1:] + ".")
        for title, parts, style, words in plotted[:MOST]
    ]
    mixed = any(len(parts) > 1 for _, parts, _, _ in plotted[:MOST])
    legend = {"Components of a mixture, by their weight": palette.REFERENCE} if mixed else {}
    figure = charts.Figure("Prior densities", panels, legend, subset_note(len(panels), len(plotted), "priors"))
    context = {"figure": figure, "unplotted": unplotted, "improper": outcome.type != "ordinal"}
    return section("priors", "Priors", context)


def _users(view: View) -> dict[Prior | None, tuple[str, Style]]:
    """Each distinct prior, with who has it. A further design is named only where it departs from the first."""
    found: dict[Prior | None, dict[str, str]] = defaultdict(dict)
    for name in view.designs:
        for arm, settings in view.results.designs[name].arms.items():
            label = view.arms.get(arm, arm)
            if name == view.lead:
                found[settings.prior][label] = arm
            elif arm not in view.arms or settings.prior != view.design.arms[arm].prior:
                found[settings.prior][f"{label} in {name}"] = arm
    users = {}
    for prior, arms in found.items():
        styles = {view.arm_styles.get(arm, palette.BACKGROUND) for arm in arms.values()}
        style = styles.pop() if len(styles) == 1 and palette.BACKGROUND not in styles else palette.NEUTRAL
        users[prior] = some_of(arms), Style(style.colour)
    return users


def _chart(parts: tuple[Component, ...], style: Style, outcome: Outcome) -> Markup:
    points, heights = densities.curves(parts, outcome.type)
    series = [charts.Series(style, points, heights.sum(axis=0))]
    series += [charts.Series(palette.REFERENCE, points, own) for own in heights if len(parts) > 1]
    half = (points[1] - points[0]) / 2
    x = charts.Axis(f"The arm's true {PARAMETERS[outcome.type]}", (points[0] - half, points[-1] + half * 1.001))
    return charts.lines(series, x, charts.Axis("Density", (0, 1.1 * charts.reach(series)[1])))
