"""The committee's report: the recommendation first, and then what it rests on."""

import math

import numpy as np
import pandas as pd
from markupsafe import Markup

from trialdesign.protocol import Design, describe
from trialdesign.protocol.claims import boundary, no_effect, stated_margin
from trialdesign.report import charts, numbers, palette, phrases
from trialdesign.report.analysis import tables
from trialdesign.report.page import page, section
from trialdesign.report.palette import Style
from trialdesign.report.solver_check import comparisons_table, diagnostics_table
from trialdesign.report.subsets import subset_note
from trialdesign.study.monitoring.results import Analysis

TONES = {"efficacy": "good", "expected_success": "good", "harm": "bad", "futility": "bad", "between_looks": "open"}
PANEL_TITLES = {"parameter": "Each arm", "effect": "Against the control"}
PANELS = 6  # subgroups


def analysis_page(analysis: Analysis) -> str:
    design, made, check = analysis.design, analysis.provenance, analysis.check
    context = {
        "analysis": analysis,
        "tables": tables,
        "tone": TONES.get(analysis.decision, "none"),
        "figure": _densities(analysis),
        "paragraphs": [each for each in describe(analysis.protocol, design) if each.heading != "Simulation"],
        "command": phrases.command("analyze", [phrases.file_name(analysis.protocol), made.file, *made.options]),
        "versions": phrases.versions(made.versions),
        "diagnostics": check and diagnostics_table(check),
        "comparisons": check and comparisons_table(check, {}),
        "gap": check and numbers.plain(check.log_density_gap, 1),
    }
    titles = {
        "patients": "Patients and earlier looks",
        "posteriors": "Posteriors and priors",
        "honest": "Checks on adaptation and time",
        "nuts": "The check against PyMC",
        "protocol": "The design",
        "record": "The record",
    }
    opening, *sections = (
        section(f"analysis/{name}", title, context)._replace(anchor=name)
        for name, title in ({"summary": "Recommendation"} | titles).items()
    )
    which = {None: "Status report", design.analyses: "Final analysis"}.get(analysis.look, f"Look {analysis.look}")
    subtitle = f"{which}{f', data to {analysis.as_of}' if analysis.as_of else ''}. Unblinded."
    return page(design.trial.name, subtitle, opening, sections)


def _densities(analysis: Analysis) -> charts.Figure:
    design, curves = analysis.design, analysis.densities
    styles = dict(zip(design.experimental, palette.ARMS, strict=False))
    styles |= {design.control: palette.CONTROL} if design.control else {}
    effect = tables.effect_name(design)
    titles = {"parameter": tables.parameter_name(design), "effect": f"log {effect}" if "ratio" in effect else effect}
    margins, panels = margins_drawn(design), []
    marks = {0.0: palette.REFERENCE} | dict.fromkeys(margins, palette.MARGIN)
    for place, subgroup in enumerate(list(design.subgroups or [""])[:PANELS]):
        cells = {cell.name: styles.get(cell.arm, palette.BACKGROUND) for cell in design.cells if cell.subgroup == place}
        for quantity, title in titles.items():
            own = curves[(curves.quantity == quantity) & curves.arm.isin(cells)]
            if len(own):
                heading = ": ".join(filter(None, [PANEL_TITLES[quantity], subgroup]))
                chart = _chart(own, cells, tables.capital(title), marks if quantity == "effect" else {})
                panels.append(charts.Panel(heading, chart))
    drawn = {cell.arm for cell in design.cells if cell.name in set(curves.arm)}
    legend = {arm: styles[arm] for arm in design.arms if arm in styles and arm in drawn}
    legend |= {"Other arms": palette.BACKGROUND} if drawn - set(styles) else {}
    if (curves.quantity == "effect").any():
        legend |= {"No effect": palette.REFERENCE} | ({"Margin for efficacy": palette.MARGIN} if margins else {})
    note = subset_note(PANELS, len(design.subgroups), "subgroups")
    return charts.Figure("Posterior densities", panels, legend, note)


def margins_drawn(design: Design) -> list[float]:
    """Where the efficacy rules' margins lie on the axis of arm − control, or of the log ratio."""
    outcome, level = design.outcome, no_effect(design.outcome.scale)
    conditions = (each for rule in design.efficacy for each in rule.conditions)
    stated = (stated_margin(each, outcome) for each in conditions if each.test or each.probability == "better")
    places = {boundary(null, level, outcome) for null in stated if null.scale == outcome.scale and null.than is None}
    return sorted(place if outcome.scale == "difference" else math.log(place) for place in places - {level})


def _chart(curves: pd.DataFrame, styles: dict[str, Style], title: str, marks: dict[float, Style]) -> Markup:
    series = [charts.Series(styles[arm], own.value, own.density) for arm, own in curves.groupby("arm", sort=False)]
    top = 1.06 * float(curves.density.max())
    ends = np.array([curves.value.min(), curves.value.max(), *marks])
    series += [charts.Series(style, [place, place], [0.0, top]) for place, style in marks.items()]
    room = 0.02 * np.ptp(ends)
    return charts.lines(
        series, charts.Axis(title, (ends.min() - room, ends.max() + room)), charts.Axis("Density", (0, top))
    )
