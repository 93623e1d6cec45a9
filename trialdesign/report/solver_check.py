"""The tables of a solver's check against PyMC."""

from trialdesign.model.check.result import Comparison, DatasetCheck, SolverCheck
from trialdesign.report import numbers
from trialdesign.report.subsets import subset_note
from trialdesign.report.tables import Table

COMPARISONS = 20  # of each data set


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
