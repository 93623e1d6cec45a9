"""The first screen: the verdict, then the design against its benchmark."""

from trialdesign.report import charts, numbers
from trialdesign.report.page import Section, section
from trialdesign.report.tables import Table
from trialdesign.report.verdict import findings, unequal_errors
from trialdesign.report.view import View

ROWS = 6
LABEL_ROOM = 360  # characters of scenario labels that the first screen holds
DOTS = 32  # in a panel
IGNORED = "†"
AXES = {"power": "Share of trials", "duration": "Mean time to the last analysis"}


def build(view: View) -> Section:
    found = findings(view)
    others = [name for name in found if name != view.lead]
    context = {
        "lead": view.lead,
        "findings": found,
        "others": sorted(others, key=lambda name: name != view.benchmark),
        "warning": unequal_errors(view),
        "comparison": _comparison(view),
        "figure": _figure(view),
    }
    return section("summary", "Summary", context)


def _comparison(view: View) -> Table:
    designs, scenarios = [name for name in (view.benchmark, view.lead) if name], view.featured(ROWS)
    if sum(len(view.scenarios[name]) for name in scenarios) > LABEL_ROOM:
        scenarios = view.featured(ROWS // 2)
    cells = {
        heading: [[_cell(view, design, scenario, metric) for design in designs] for scenario in scenarios]
        for metric, heading in ({"type_1_error": "Type I error"} | view.headings).items()
    }
    cells = {heading: rows for heading, rows in cells.items() if set().union(*rows) != {numbers.MISSING}}
    rows = [
        [view.scenarios[scenario], *(cell for block in cells.values() for cell in block[place])]
        for place, scenario in enumerate(scenarios)
    ]
    notes = ["± is one Monte Carlo standard error; a dash, that the figure does not arise.", view.note(scenarios)]
    if any(IGNORED in cell for row in rows for cell in row[1:]):
        notes.insert(1, f"{IGNORED} With non-binding futility ignored.")
    if view.drawn.intersection(scenarios):
        notes.append("Where truths are drawn afresh for each trial, power is an average over them: the assurance.")
    caption = " against ".join(designs) if view.benchmark else f"{view.lead}, the only design run"
    spans = [(heading, len(designs)) for heading in cells]
    return Table(f"At a glance: {caption}", ["Scenario", *designs * len(cells)], rows, 1, " ".join(notes), spans)


def _cell(view: View, design: str, scenario: str, metric: str) -> str:
    """Type I error is the larger of the two that the verdict weighs."""
    own = view.metrics(design, scenario)
    ignored = own.get(("type_1_error_nonbinding", ""))
    if metric == "type_1_error" and ignored and ignored.value > own[metric, ""].value:
        return numbers.metric(metric, *ignored).replace("%", f"%{IGNORED}")
    return view.text(design, scenario, metric)


def _figure(view: View) -> charts.Figure:
    scenarios, panels = view.featured(min(DOTS // len(view.designs), ROWS)), []
    for metric, heading in view.headings.items():
        series = [_series(view, design, scenarios, metric) for design in view.designs]
        if len({value for each in series for value in each.columns()[1]}) > 1:
            axis = charts.Axis(AXES.get(metric, "Mean number of patients"), charts.reach(series))
            if metric == "power":
                axis = axis._replace(domain=(0, 1), kind="share")
            panels.append(charts.Panel(heading, charts.dots(series, [view.scenarios[n] for n in scenarios], axis)))
    note = f"Whiskers, often narrower than the dots, are 95% Monte Carlo intervals. {view.note(scenarios)}"
    return charts.Figure("The designs side by side", panels, view.designs, note, "dot")


def _series(view: View, design: str, scenarios: list[str], metric: str) -> charts.Series:
    found = {
        place: estimate
        for place, scenario in enumerate(scenarios)
        if (estimate := view.metrics(design, scenario).get((metric, "")))
    }
    values, errors = [each.value for each in found.values()], [each.mcse for each in found.values()]
    return charts.Series(view.designs[design], list(found), values, errors)
