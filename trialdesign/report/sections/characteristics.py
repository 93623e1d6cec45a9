"""Every design in every scenario."""

from trialdesign.report import charts
from trialdesign.report.page import Section, section
from trialdesign.report.verdict import findings
from trialdesign.report.view import View

DOTS = 32  # in a panel
ROWS = 200
AXES = {"power": "Share of trials", "duration": "Mean time to the last analysis"}


def build(view: View) -> Section:
    designs, headings = list(view.designs), view.headings
    errors = {
        "type_1_error": "Type I error",
        "type_1_error_nonbinding": "Type I error, futility ignored",
        "power": headings["power"],
    }
    costs = {metric: heading for metric, heading in headings.items() if metric != "power"}
    if len(view.arms) == 1:
        del costs["patients_on_inferior"]
    if len(view.design.experimental) > 1:
        errors["power_best"] = "Best arm claimed"
    context = {
        "findings": findings(view),
        "figure": _figure(view, {"power": headings["power"]} | costs),
        "table": view.design_table("Operating characteristics", errors | costs, designs, ROWS),
    }
    return section("characteristics", "All designs compared", context)


def _figure(view: View, metrics: dict[str, str]) -> charts.Figure:
    scenarios, panels = view.featured(min(DOTS // len(view.designs), 10)), []
    for metric, heading in metrics.items():
        series = [_series(view, design, scenarios, metric) for design in view.designs]
        if any(each.x for each in series):
            axis = charts.Axis(AXES.get(metric, "Mean number of patients"), charts.reach(series))
            if metric == "power":
                axis = axis._replace(domain=(0, 1), format="~%")
            panels.append(charts.Panel(heading, charts.dots(series, [view.scenarios[n] for n in scenarios], axis)))
    note = f"Whiskers, often narrower than the dots, are 95% Monte Carlo intervals. {view.note(scenarios)}"
    return charts.Figure("The designs side by side", panels, view.designs, note)


def _series(view: View, design: str, scenarios: list[str], metric: str) -> charts.Series:
    found = {
        place: estimate
        for place, scenario in enumerate(scenarios)
        if (estimate := view.metrics(design, scenario).get((metric, "")))
    }
    values, errors = [each.value for each in found.values()], [each.mcse for each in found.values()]
    return charts.Series(view.designs[design], list(found), values, errors)
