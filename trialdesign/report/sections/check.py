"""The fast solver held to the design's PyMC model."""

from typing import NamedTuple

from trialdesign.model.check.result import Comparison, DatasetCheck, SolverCheck
from trialdesign.report import numbers
from trialdesign.report.page import Section, section
from trialdesign.report.tables import Table
from trialdesign.report.view import View, some_of, subset_note

COMPARISONS = 20  # of each data set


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


def _gap(comparison: Comparison) -> float:
    """In Monte Carlo standard errors."""
    return abs(comparison.solver - comparison.nuts) / comparison.mcse if comparison.mcse > 0 else 0.0


def diagnostics_table(check: SolverCheck) -> Table:
    def row(dataset: DatasetCheck) -> list[str]:
        found = dataset.diagnostics
        figures = [(found.r_hat, 3), (found.ess_bulk, 0), (found.ess_tail, 0), (found.divergences, 0)]
        figures += [(found.chains, 0), (found.draws, 0), (max(map(_gap, dataset.comparisons), default=None), 1)]
        shown = [numbers.MISSING if value is None else numbers.fixed(value, places) for value, places in figures]
        return [dataset.label, dataset.status.capitalize(), *shown]

    head = [
        "Data set",
        "Result",
        "R-hat",
        "Bulk ESS",
        "Tail ESS",
        "Divergences",
        "Chains",
        "Draws",
        "Largest gap (SEs)",
    ]
    note = "R-hat and the effective sample sizes (ESS) are ArviZ's, the worst over the model's parameters."
    return Table("NUTS refits and their diagnostics", head, [row(dataset) for dataset in check.datasets], 2, note)


def comparisons_table(check: SolverCheck, cells: dict[str, str]) -> Table:
    rows = []
    for dataset in check.datasets:
        widest = sorted(dataset.comparisons, key=_gap)[-COMPARISONS:]
        for each in (each for each in dataset.comparisons if each in widest):
            solver = numbers.fixed(each.solver, numbers.decimals(each.nuts, each.mcse))
            figures = [solver, numbers.with_error(each.nuts, each.mcse), numbers.fixed(_gap(each), 1)]
            rows.append([dataset.label, each.label, cells.get(each.arm, each.arm), *figures])
    total = sum(len(dataset.comparisons) for dataset in check.datasets)
    head = ["Data set", "Quantity", "Arm", "Solver", "NUTS", "Gap (SEs)"]
    return Table(
        "The solver against NUTS", head, rows, 3, subset_note(len(rows), total, "comparisons, the widest apart")
    )
