"""The bias of the weighted estimators that the analysis of a real trial reports."""

import pandas as pd

from trialdesign.report import numbers
from trialdesign.report.page import Section, section
from trialdesign.report.phrases import ESTIMATORS
from trialdesign.report.sections.estimation import MEASURES
from trialdesign.report.tables import Table
from trialdesign.report.view import TABLE_ROWS, View


def build(view: View) -> Section | None:
    estimators = view.results.estimators
    if estimators.empty:
        return None
    tables = [_table(view, estimators, measure) for measure in MEASURES]
    context = {"tables": tables, "ordinal": view.design.outcome.type == "ordinal"}
    return section("estimators", "Weighted estimates", context)


def _table(view: View, estimators: pd.DataFrame, measure: str) -> Table:
    design = estimators.design.iloc[0]
    cells, kinds = view.cells(design), [name for name in ESTIMATORS if name in set(estimators.estimator)]
    scenarios = view.featured(max(TABLE_ROWS // 2 // estimators.arm.nunique(), 2), estimators.scenario.unique())
    columns = estimators[["scenario", "arm", "estimator", measure, f"{measure}_mcse"]].to_numpy().tolist()
    found = {
        (scenario, arm, kind): numbers.metric(measure, value, mcse)
        for scenario, arm, kind, value, mcse in columns
        if scenario in scenarios
    }
    rows = [
        [view.scenarios[scenario], cells[arm], *(found.get((scenario, arm, kind), numbers.MISSING) for kind in kinds)]
        for scenario, arm in dict.fromkeys(key[:2] for key in found)
    ]
    note = f"From the first {estimators.trials.max():,} trials of each scenario. {view.note(scenarios)}"
    return Table(
        f"{MEASURES[measure]}, under {design}",
        ["Scenario", "Arm", *(ESTIMATORS[kind] for kind in kinds)],
        rows,
        2,
        note,
    )
