"""Each arm's share of patients as enrolment goes on."""

from trialdesign.protocol.problems import listed
from trialdesign.report import charts, palette
from trialdesign.report.page import Section, section
from trialdesign.report.subsets import spread, subset_note
from trialdesign.report.view import PANELS, View


def build(view: View) -> Section | None:
    if len(view.arms) == 1 or not view.shares_move:
        return None
    adaptive = view.adaptive_designs
    main, further = (adaptive or [view.lead])[0], adaptive[1:]
    groups = spread(range(len(view.subgroups) or 1), PANELS)
    scenarios = view.featured(2 if len(groups) > 1 else PANELS)
    panels = [(view.scenarios[scenario], main, scenario, group) for scenario in scenarios for group in groups]
    notes = [view.note(scenarios), subset_note(len(groups), len(view.subgroups), "subgroups")]
    figures = [_figure(view, f"Allocation over time: {main}", panels, " ".join(notes))]
    if further:
        last = scenarios[-1]
        caption = f"Allocation under the other adaptive designs, in “{view.scenarios[last]}”"
        figures.append(_figure(view, caption, [(name, name, last, 0) for name in further], ""))
    unrandomised = view.designs_where(lambda design: design.allocation.stops_exploring)
    context = {"figures": figures, "unrandomised": listed(unrandomised) if unrandomised else ""}
    return section("allocation", "Allocation over time", context)


def _figure(view: View, caption: str, wanted: list[tuple[str, str, str, int]], note: str) -> charts.Figure:
    """Each panel is (title, design, scenario, subgroup)."""
    curves = [_curves(view, design, scenario, group) for _, design, scenario, group in wanted]
    y = charts.Axis("Share of new patients", charts.reach(each for own in curves for each in own), "share")
    panels = []
    for (title, design, _, group), own in zip(wanted, curves, strict=True):
        x = charts.Axis("Patients enrolled", (0, view.results.designs[design].trial.max_patients), "count")
        panels.append(charts.Panel(" / ".join([title, *view.subgroups[group:][:1]]), charts.lines(own, x, y)))
    return charts.Figure(caption, panels, view.arm_legend, f"{charts.BANDS} {note}")


def _curves(view: View, design: str, scenario: str, group: int) -> list[charts.Series]:
    rows, curves = view.rows("allocation", design, scenario), []
    arms, values = rows.arm.to_numpy(), rows[["enrolled", "share", "mcse"]].to_numpy()
    for cell in view.results.designs[design].cells:
        if cell.subgroup == group:
            style = view.arm_styles.get(cell.arm, palette.BACKGROUND)
            curves.append(charts.Series(style, *values[arms == cell.name].T))
    return sorted(curves, key=lambda curve: curve.style == palette.BACKGROUND)
