"""Whether each design holds its type I error."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from trialdesign.protocol.design import Design
from trialdesign.protocol.scenario import Scenario
from trialdesign.study.scoring.precision import lower_limit, upper_limit
from trialdesign.study.thresholds import null_scenarios

COLUMNS = ["design", "scenario", "metric", "type_1_error", "lower", "upper", "alpha", "null_scenarios", "status"]
TAIL = 0.025


def verdicts(
    metrics: pd.DataFrame, designs: dict[str, Design], scenarios: dict[str, Scenario], trials: int
) -> pd.DataFrame:
    """One row for each design that was run in a null scenario: its worst error, with futility followed or ignored."""
    return pd.DataFrame(_rows(metrics, designs, scenarios, trials), columns=COLUMNS)


def _rows(
    metrics: pd.DataFrame, designs: dict[str, Design], scenarios: dict[str, Scenario], trials: int
) -> Iterator[tuple[Any, ...]]:
    errors = metrics[metrics.metric.isin(["type_1_error", "type_1_error_nonbinding"])]
    for name, design in designs.items():
        nulls = null_scenarios(design, scenarios)
        own = errors[(errors.design == name) & errors.scenario.isin(list(nulls))]
        if not own.empty:
            worst, alpha = own.loc[own.estimate.idxmax()], design.trial.alpha
            lower, upper = interval(round(worst.estimate * trials), trials, len(nulls))
            status = "holds" if upper <= alpha else "exceeds" if lower > alpha else "needs more trials"
            yield name, worst.scenario, worst.metric, worst.estimate, lower, upper, alpha, len(nulls), status


def interval(errors: int, trials: int, scenarios: int = 1) -> tuple[float, float]:
    """Clopper and Pearson's, at 95%. Its lower end allows for this being the worst of several scenarios."""
    return lower_limit(errors, trials, 1 - TAIL / scenarios), upper_limit(errors, trials, 1 - TAIL)
