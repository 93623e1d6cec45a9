"""What patients lose by not all being on the best arm."""

import numpy as np

from trialdesign.report import charts, numbers, palette
from trialdesign.report.page import Section, section
from trialdesign.report.subsets import subset_note
from trialdesign.report.view import View
from trialdesign.study.benchmark_rate import lai_robbins_rate

DRAWN = "Lai–Robbins:"
HEADROOM = 4  # by how many times the rate may stretch a chart
UNITS = {
    "binary": "expected good outcomes lost",
    "normal": "the outcome's units",
    "count": "expected counts per unit of exposure",
    "time_to_event": "log hazard ratios",
    "ordinal": "log odds ratios",
}
COLUMNS = {
    "regret": "Regret",
    "regret_at_max": "Regret at full size",
    "prob_inferior_favoured": "An inferior arm gets more patients than the best",
    "failures": "Poor outcomes",
    "events": "Events",
}


def build(view: View) -> Section | None:
    regret = view.results.regret
    losing = set(regret.scenario[regret.regret > 0])
    if not losing:
        return None
    scenarios = view.featured(among=[name for name in view.scenarios if name in losing])
    if not view.shares_move:
        scenarios = []  # every curve would be all but a straight line to the figure in the table
    rates = {name: lai_robbins_rate(view.design, view.results.scenarios[name]) for name in scenarios}
    panels = [_panel(view, *each) for each in rates.items()]
    drawn = any(panel.note.startswith(DRAWN) for panel in panels)
    legend = view.designs | ({"Lai–Robbins rate": palette.REFERENCE} if drawn else {})
    note = f"{charts.BANDS} {subset_note(len(scenarios), len(losing), 'scenarios with regret')}"
    context = {
        "unit": UNITS[view.design.outcome.type],
        "has_rate": any(rates.values()),
        "figure": charts.Figure("Cumulative regret", panels, legend, note),
        "table": view.design_table("Patient benefit", COLUMNS, list(view.designs)),
    }
    return section("regret", "Regret and patient benefit", context)


def _panel(view: View, scenario: str, rate: float | None) -> charts.Panel:
    series = []
    for design, style in view.designs.items():
        values = view.rows("regret", design, scenario)[["enrolled", "regret", "mcse"]].to_numpy(float)
        series.append(charts.Series(style, *np.vstack([np.zeros(3), values]).T))
    most, top = max(each.columns()[0].max() for each in series), charts.reach(series)[1]
    note = ""
    if rate and rate * np.log(most) > HEADROOM * top:
        note = f"The Lai–Robbins rate, {numbers.plain(rate, 3)} × ln(patients), lies far above this chart."
    elif rate:
        patients = np.geomspace(1, most, 40)
        series.append(charts.Series(palette.REFERENCE, patients, rate * np.log(patients)))
        top = charts.reach(series)[1]
        note = f"{DRAWN} {numbers.plain(rate, 3)} × ln(patients)."
    x, y = charts.Axis("Patients enrolled", (0, most), "count"), charts.Axis("Mean regret so far", (0, top))
    return charts.Panel(view.scenarios[scenario], charts.lines(series, x, y), note)
