"""The fast solver held to the design's PyMC model."""

from typing import NamedTuple

from trialdesign.model.check.result import SolverCheck
from trialdesign.report import numbers
from trialdesign.report.page import Section, section
from trialdesign.report.solver_check import comparisons_table, diagnostics_table
from trialdesign.report.subsets import some_of, subset_note
from trialdesign.report.tables import Table
from trialdesign.report.view import TABLE_ROWS, View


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
        "rescues": _rescues(view),
    }
    return section("check", "The check against PyMC", context)


def _rescues(view: View) -> Table:
    rescues, trials = view.results.rescues, view.results.trials
    most = [] if rescues.empty else list(rescues.nlargest(TABLE_ROWS, "analyses").sort_index().itertuples())
    rows = [
        [row.design, view.scenarios[row.scenario], f"{row.analyses:,}", numbers.plain(1000 * row.analyses / trials, 2)]
        for row in most
    ]
    note = subset_note(TABLE_ROWS, len(rescues), "rows, those with the most")
    return Table("Analyses handed to NUTS", ["Design", "Scenario", "Analyses", "In each 1,000 trials"], rows, 2, note)
