"""What becomes of each arm."""

from trialdesign.protocol import Design
from trialdesign.protocol.rules import SECTIONS
from trialdesign.report.page import Section, section
from trialdesign.report.view import View


def build(view: View) -> Section | None:
    if len(view.design.cells) == 1:
        return None
    designs = view.results.designs
    tables = {name: view.arm_table("Results by arm", _columns(designs[name]), name) for name in view.designs}
    return section("arms", "Results by arm", {"tables": tables})


def _columns(design: Design) -> dict[str, str]:
    decisions = {
        f"prob_{kind}": "Claimed effective" if kind == "efficacy" else f"Closed for {kind}"
        for kind in SECTIONS
        if getattr(design, kind)
    }
    return {"patients": "Mean patients", **decisions, "prob_selected": "Selected"}
