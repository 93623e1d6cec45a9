"""The bias of the weighted estimators that the analysis of a real trial reports."""

import pandas as pd

from trialdesign.report import numbers
from trialdesign.report.analysis.tables import ESTIMATORS
from trialdesign.report.page import Section, section
from trialdesign.report.tables import Table
from trialdesign.report.view import TABLE_ROWS, View


def build(view: View, estimators: pd.DataFrame) -> Section | None:
    if estimators.empty:
        return None
    tables = {name: _table(view, name, own) for name, own in estimators.groupby("design", sort=False)}
    context = {"tables": tables, "ordinal": view.design.outcome.type == "ordinal"}
    return section("estimators", "Weighted estimates", context)


def _table(view: View, design: str, estimators: pd.DataFrame) -> Table:
    cells, kinds = view.cells(design), [name for name in ESTIMATORS if name in set(estimators.estimator)]
    scenarios = view.featured(max(TABLE_ROWS // 2 // estimators.arm.nunique(), 2), estimators.scenario.unique())
    found = {(row.scenario, row.arm, row.estimator): row for row in estimators.itertuples()}
    rows = []
    for scenario, arm in dict.fromkeys(key[:2] for key in found if key[0] in scenarios):
        figures = []
        for kind in kinds:
            row = found.get((scenario, arm, kind))
            if row is None:
                figures += [numbers.MISSING] * 3
            else:
                figures.append(numbers.with_error(row.bias, row.bias_mcse))
                figures += [numbers.estimate(row.rmse, row.rmse_mcse), numbers.percent(row.coverage, row.coverage_mcse)]
        rows.append([view.scenarios[scenario], cells[arm], *figures])
    head = ["Scenario", "Arm", *["Bias", "RMSE", "Coverage"] * len(kinds)]
    note = f"From the first {estimators.trials.max():,} trials of each scenario. {view.note(scenarios)}"
    return Table(f"Estimators of each effect under {design}", head, rows, 2, note, [(ESTIMATORS[k], 3) for k in kinds])
