"""Patients whose outcomes are still to come when a trial stops, and what those outcomes change."""

from trialdesign.report.page import Section, section
from trialdesign.report.view import View

COLUMNS = {
    "prob_early_stop": "Stops early",
    "pending_at_stop": "Patients pending, if it does",
    "prob_reversal": "Reversed, of all trials",
    "prob_reversal_given_early_claim": "Reversed, of trials with an early claim",
}


def build(view: View) -> Section | None:
    designs = view.stopping_designs
    if not designs:
        return None
    claims = any(view.results.designs[name].efficacy for name in designs)
    columns = {metric: heading for metric, heading in COLUMNS.items() if claims or "reversal" not in metric}
    table = view.design_table("After an early stop", columns, designs)
    return section("follow_up", "Pending patients and reversals", {"table": table})
