"""The designs in sentences, with the numbers that each rule is held to."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from trialdesign.plan.levels import bounds_by_analysis
from trialdesign.protocol import Design, Paragraph, describe
from trialdesign.protocol.bounds import crosses_above
from trialdesign.protocol.rules import SECTIONS, Condition
from trialdesign.protocol.words.text import number
from trialdesign.report import numbers
from trialdesign.report.page import Section, section
from trialdesign.report.subsets import spread, subset_note
from trialdesign.report.tables import Table, trimmed
from trialdesign.report.view import View

ANALYSES = 20
TRIGGERS = {"outcomes": "Outcomes seen", "events": "Events seen", "enrolled": "Enrolled", "time": "Time"}
QUANTITIES = {
    "best_experimental": "P(best experimental arm)",
    "lowest_nearly_best": "P(lowest dose nearly best)",
    "success_now": "P(success if enrolment stops)",
    "success_at_max": "P(success at full size)",
    "z": "z test p-value",
    "t": "t test p-value",
    "log_rank": "log-rank p-value",
    "responses": "responses",
}


class Described(NamedTuple):
    name: str
    paragraphs: list[Paragraph]  # of a further design, those that differ from the first's
    dropped: list[str]  # headings of the first design that this one lacks
    bounds: Table | None


def build(view: View) -> Section:
    results = view.results
    words = {
        name: describe(results.protocol, results.designs[name], calibrated=name in results.thresholds)
        for name in view.designs
    }
    # How this run was simulated is told with how to reproduce it.
    first = [paragraph for paragraph in words.pop(view.lead) if paragraph.heading != "Simulation"]
    first_bounds = _bounds(view.design)
    described = [Described(view.lead, first, [], first_bounds)]
    for name, paragraphs in words.items():
        design, headings = results.designs[name], {paragraph.heading for paragraph in paragraphs}
        dropped = [paragraph.heading.lower() for paragraph in first if paragraph.heading not in headings]
        bounds = _bounds(design)
        repeats = bounds == replace(first_bounds, caption=bounds.caption)
        own = [_news(paragraph, first[0]) for paragraph in paragraphs if paragraph not in first]
        described.append(Described(name, own, dropped, None if repeats else bounds))
    note = subset_note(len(described), len(results.designs), "designs, here and in the sections that follow")
    return section("design", "The design", {"designs": described, "note": note})


def _news(paragraph: Paragraph, opening: Paragraph) -> Paragraph:
    """The opening paragraph lists every arm, so where it only gains a sentence the rest is not told twice."""
    if set(opening.sentences) < set(paragraph.sentences):
        return Paragraph(paragraph.heading, tuple(new for new in paragraph.sentences if new not in opening.sentences))
    return paragraph


def quantity_name(condition: Condition) -> str:
    measure = condition.quantity
    name = QUANTITIES.get(measure, f"P({measure})")
    given = {"against": condition.than, "margin": condition.margin}
    details = ", ".join(f"{word} {number(value)}" for word, value in given.items() if value is not None)
    return f"{name} [{details}]" if details else name


def _columns(design: Design) -> Iterator[tuple[str, list[float]]]:
    for kind in SECTIONS:
        rules = getattr(design, kind)
        for place, rule in enumerate(rules, 1):
            title = kind.title() + f" {place}" * (len(rules) > 1)
            for condition in rule.conditions:
                side = "above" if crosses_above(condition, kind) else "below"
                opening = f"{title}:" if condition is rule else f"{title}, and:"
                yield f"{opening} {quantity_name(condition)} {side}", bounds_by_analysis(condition, rule, design)


def _bounds(design: Design) -> Table:
    (trigger, looks), columns = design.schedule, list(_columns(design))
    cells = [[numbers.bound(bounds[index]) for _, bounds in columns] for index in range(design.analyses)]
    # A long schedule gets one row for each run of looks that share their bounds.
    alike = groupby(range(len(looks)), key=lambda index: cells[index] if len(looks) > ANALYSES else index)
    runs = [spread(list(run), 2) for _, run in alike]
    rows = [
        [
            f"Look{'s' * (len(run) > 1)} " + " to ".join(f"{index + 1:,}" for index in run),
            " to ".join(number(looks[index]) for index in run),
            *cells[run[0]],
        ]
        for run in spread(runs, ANALYSES)
    ]
    head = ["Analysis", TRIGGERS[trigger] if looks else "When", *(heading for heading, _ in columns)]
    note = subset_note(len(rows), len(runs), "sets of interim bounds")
    return trimmed(f"Bounds by analysis: {design.name}", head, [*rows, ["Final", "at the end", *cells[-1]]], 2, note)
