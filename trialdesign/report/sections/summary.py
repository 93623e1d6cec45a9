"""The first screen: the verdict, then the design against its benchmark."""

from collections.abc import Callable

import pandas as pd

from trialdesign.protocol.words.text import counted
from trialdesign.report import charts, numbers
from trialdesign.report.page import Section, section
from trialdesign.report.phrases import ERROR_NOTE
from trialdesign.report.tables import Table
from trialdesign.report.verdict import findings, unequal_errors
from trialdesign.report.view import View

ROWS = 6
LABEL_ROOM = 360  # characters of scenario labels that the first screen holds
DOTS = 32  # in a panel
IGNORED = "†"
AXES = {
    "power": charts.Axis("Share of trials", kind="share"),
    "duration": charts.Axis("Mean time to the last analysis"),
}


def build(view: View) -> Section:
    found = findings(view)
    others = [name for name in found if name != view.lead]
    own, gains = found[view.lead], _gains(view)
    headline, sentences = f"{view.lead}: type I error {own.status}", [" ".join(own.sentences), f"{gains}."]
    if own.tone == "none":  # there is no error to lead with
        headline, sentences = f"{view.lead}: {gains[0].lower()}{gains[1:]}", sentences[:1]
    context = {
        "tone": own.tone,
        "headline": headline,
        "sentences": sentences,
        "findings": found,
        "others": sorted(others, key=lambda name: name != view.benchmark),
        "warning": unequal_errors(view),
        "comparison": _comparison(view),
        "figure": _figure(view),
    }
    return section("summary", "Summary", context)


def _gains(view: View) -> str:
    """What the first design achieves where there is something to find: over all scenarios, not only those shown."""
    metrics = view.results.metrics
    own = metrics[(metrics.design == view.lead) & (metrics.arm == "")]
    power, most = own[own.metric == "power"], view.design.trial.max_patients
    own = own[own.scenario.isin(power.scenario)] if len(power) else own
    sizes, inferior = own[own.metric == "sample_size"], own[own.metric == "patients_on_inferior"]
    enrolled = counted(most, "patient")
    if (sizes.estimate < most).any():
        enrolled = f"on average {_span(sizes, _patients)} of at most {enrolled}"
    across = f"the {len(sizes):,} scenarios" if len(sizes) > 1 else f"“{view.scenarios[sizes.scenario.item()]}”"
    if len(power):
        where = f"{across}{' where a claim can be true' * (len(sizes) > 1)}"
        return f"In {where}, {view.headings['power'].lower()} is {_span(power, numbers.percent)}, with {enrolled}"
    lost = f", and puts {_span(inferior, _patients)} on inferior arms" if inferior.estimate.any() else ""
    return f"In {across}, it enrols {enrolled}{lost}"


def _patients(value: float, mcse: float) -> str:
    return numbers.estimate(value, max(mcse, 1))


def _span(rows: pd.DataFrame, shown: Callable[[float, float], str]) -> str:
    ends = rows.loc[[rows.estimate.idxmin(), rows.estimate.idxmax()]]
    return " to ".join(dict.fromkeys(map(shown, ends.estimate, ends.mcse)))


def _scenarios(view: View, most: int = ROWS) -> list[str]:
    scenarios = view.featured(most)
    fit = sum(len(view.scenarios[name]) for name in scenarios) <= LABEL_ROOM
    return scenarios if fit else view.featured(min(most, ROWS // 2))


def _comparison(view: View) -> Table:
    designs, scenarios = [name for name in (view.benchmark, view.lead) if name], _scenarios(view)
    cells = {
        heading: [[_cell(view, design, scenario, metric) for design in designs] for scenario in scenarios]
        for metric, heading in ({"type_1_error": "Type I error"} | view.headings).items()
    }
    cells = {heading: rows for heading, rows in cells.items() if set().union(*rows) != {numbers.MISSING}}
    rows = [
        [view.scenarios[scenario], *(cell for block in cells.values() for cell in block[place])]
        for place, scenario in enumerate(scenarios)
    ]
    notes = [f"{ERROR_NOTE} A dash means that the figure does not arise.", view.note(scenarios)]
    if any(IGNORED in cell for row in rows for cell in row[1:]):
        notes.insert(1, f"{IGNORED} With non-binding futility ignored.")
    if view.benchmark is None:
        return Table(f"At a glance: {view.lead}, the only design run", ["Scenario", *cells], rows, 1, " ".join(notes))
    head = ["Scenario", *designs * len(cells)]
    return Table(f"At a glance: {' against '.join(designs)}", head, rows, 1, " ".join(notes), list(cells))


def _cell(view: View, design: str, scenario: str, metric: str) -> str:
    """Type I error is the larger of the two that the verdict weighs."""
    own = view.metrics(design, scenario)
    ignored = own.get(("type_1_error_nonbinding", ""))
    if metric == "type_1_error" and ignored and ignored.value > own[metric, ""].value:
        return numbers.metric(metric, *ignored).replace("%", f"%{IGNORED}")
    return view.text(design, scenario, metric)


def _figure(view: View) -> charts.Figure:
    featured, panels = _scenarios(view, min(DOTS // len(view.designs), ROWS)), []
    for metric, heading in view.headings.items():
        scenarios = [name for name in featured if _arises(view, name, metric)]
        series = [_series(view, design, scenarios, metric) for design in view.designs]
        if len({value for each in series for value in each.columns()[1]}) > 1:
            axis = AXES.get(metric, charts.Axis("Mean number of patients"))
            panels.append(charts.Panel(heading, charts.dots(series, [view.scenarios[n] for n in scenarios], axis)))
    note = f"{charts.WHISKERS} {view.note(featured)}"
    return charts.Figure("The designs side by side", panels, view.designs, note, "dot")


def _arises(view: View, scenario: str, metric: str) -> bool:
    """Power does not in a null scenario, nor do inferior arms where all are equal."""
    found = [view.metrics(design, scenario).get((metric, "")) for design in view.designs]
    return any(each and (each.value or metric == "power") for each in found)


def _series(view: View, design: str, scenarios: list[str], metric: str) -> charts.Series:
    found = {
        place: estimate
        for place, scenario in enumerate(scenarios)
        if (estimate := view.metrics(design, scenario).get((metric, "")))
    }
    values, errors = [each.value for each in found.values()], [each.mcse for each in found.values()]
    return charts.Series(view.designs[design], list(found), values, errors)
