"""How well the trial's estimates match the truth."""

from trialdesign.protocol import Design
from trialdesign.protocol.words.priors import PARAMETERS
from trialdesign.report.page import Section, section
from trialdesign.report.phrases import RATIOS
from trialdesign.report.view import View

MEASURES = {"bias": "Bias", "rmse": "Root mean squared error", "coverage": "Coverage of the 95% interval"}


def build(view: View) -> Section:
    tables = {name: view.arm_table("Estimates", MEASURES, name) for name in view.designs}
    selected = None
    if len(view.design.experimental) > 1:
        columns = {"bias_selected": "Bias of the selected arm, in trials that select one"}
        selected = view.design_table("Bias after selection", columns, list(view.designs))
    context: dict[str, object] = {"estimand": _estimand(view.design), "tables": tables, "selected": selected}
    context |= {"may_vary": view.design.outcome.type in ("time_to_event", "ordinal")}
    return section("estimation", "Bias and coverage", context)


def _estimand(design: Design) -> str:
    kind = design.outcome.type
    if design.control is None:
        return "log odds ratio against the first arm" if kind == "ordinal" else f"own {PARAMETERS[kind]}"
    if kind in RATIOS:
        return f"log {RATIOS[kind]} against the control"
    return f"difference in {PARAMETERS[kind]} from the control"
