"""The fast solver held to the design's PyMC model."""

from typing import NamedTuple

from trialdesign.model.check.result import SolverCheck
from trialdesign.report import numbers
from trialdesign.report.page import Section, section
from trialdesign.report.solver_check import comparisons_table, diagnostics_table
from trialdesign.report.subsets import some_of
from trialdesign.report.tables import Table
from trialdesign.report.view import View


class Checked(NamedTuple):
    designs: str
    check: SolverCheck
    gap: str
    diagnostics: Table
    comparisons: Table


def build(view: View) -> Section:
    results = view.results
    sharing: dict[SolverCheck, list[str]] = {}
    for name, check in results.checks.items():
        sharing.setdefault(check, []).append(name)
    checked = [
        Checked(
            some_of(names),
            check,
            numbers.plain(check.log_density_gap, 1),
            diagnostics_table(check),
            comparisons_table(check, view.cells(names[0])),
        )
        for check, names in sharing.items()
    ]
    by_nuts = [name for name, solver in results.solvers.items() if solver == "nuts"]
    skipped = {name: solver for name, solver in results.solvers.items() if name not in (*results.checks, *by_nuts)}
    context = {
        "checked": checked,
        "by_nuts": some_of(by_nuts),
        "skipped": some_of(skipped),
        "solvers": some_of(dict.fromkeys(skipped.values())),
    }
    return section("check", "The check against PyMC", context)
