"""Every design in every scenario."""

from trialdesign.report.page import Section, section
from trialdesign.report.tables import Table
from trialdesign.report.verdict import findings
from trialdesign.report.view import View

ROWS = 200


def build(view: View) -> Section:
    return section("characteristics", "All designs compared", {"findings": findings(view), "table": table(view)})


def table(view: View) -> Table:
    columns = {"type_1_error": "Type I error", "type_1_error_nonbinding": "Type I error, futility ignored"}
    columns["power"] = view.headings["power"]
    if len(view.design.experimental) > 1:
        columns["power_best"] = "Best arm claimed"
    return view.design_table("Operating characteristics", columns | view.headings, list(view.designs), ROWS)
