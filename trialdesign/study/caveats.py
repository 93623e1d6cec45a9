"""What qualifies a verdict on type I error, which rests on the null scenarios alone."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

import pandas as pd

from trialdesign.protocol.design import Design
from trialdesign.study.results import Results
from trialdesign.study.scoring.precision import share_error, shares_differ
from trialdesign.study.verdicts import interval

Row = Any  # of a table
BEYOND_CHANCE = 3  # standard errors
Z_OF_WORST = 2.7  # standard errors: chance takes the highest of seven points so far 2.5% of the time


class Excess(NamedTuple):
    """False claims above alpha, in scenarios that are not nulls."""

    scenario: str  # the worst
    error: float
    is_clear: bool  # beyond Monte Carlo error
    others: int  # scenarios above alpha too


class Conflict(NamedTuple):
    """The highest type I error as the control's truth leaves its prior."""

    borrowing: Row  # of Results.conflict
    without: Row  # at the same truth
    exceeds: bool
    is_at_an_end: bool  # of the truths tried


def is_calibrated(results: Results, verdict: Row) -> bool:
    """The error of an automatic design is alpha, within the Monte Carlo error of this run and of its calibration."""
    threshold = results.thresholds.get(verdict.design)
    if threshold is None or verdict.status == "holds":
        return False
    return bool(verdict.lower <= verdict.alpha + BEYOND_CHANCE * share_error(verdict.alpha, threshold.trials))


def unlike_errors(results: Results, design: str) -> list[Row]:
    """The verdicts whose errors differ from this design's by more than chance explains."""
    rows = list(results.verdicts.itertuples())
    # A calibrated design's error is alpha at most; an estimate above that is chance.
    errors = {row.design: min(row.type_1_error, row.alpha if row.design in results.thresholds else 1) for row in rows}
    return [
        row for row in rows if design in errors and shares_differ(errors[design], errors[row.design], results.trials)
    ]


def excess_outside(results: Results, design: str, nulls: Collection[str]) -> Excess | None:
    """False claims are possible outside the nulls too, as where one dose works and another does not."""
    errors, alpha = results.metrics[results.metrics.metric == "type_1_error"], results.designs[design].trial.alpha
    own = errors[(errors.design == design) & ~errors.scenario.isin(list(nulls))]
    above = own[own.estimate > alpha]
    if above.empty:
        return None
    worst = above.loc[above.estimate.idxmax()]
    lower, _ = interval(round(worst.estimate * results.trials), results.trials, len(own))
    return Excess(worst.scenario, worst.estimate, lower > alpha, len(above) - 1)


def worst_excess(metrics: pd.DataFrame, designs: Mapping[str, Design]) -> Row | None:
    """Of several designs and scenarios, the highest type I error that is above alpha beyond chance."""
    rows = metrics[metrics.metric == "type_1_error"].itertuples()
    above = [row for row in rows if row.estimate - BEYOND_CHANCE * row.mcse > designs[row.design].trial.alpha]
    return max(above, key=lambda row: row.estimate, default=None)


def worst_conflict(results: Results) -> Conflict | None:
    """Of the first design."""
    rows, alpha = results.conflict, next(iter(results.designs.values())).trial.alpha
    if rows.empty or (errors := rows[rows.metric == "type_1_error"]).empty:
        return None
    borrowing = errors[errors.borrowing]
    worst = borrowing.loc[borrowing.estimate.idxmax()]
    without = errors[~errors.borrowing & (errors.control == worst.control)].iloc[0]
    ends = borrowing.control.min(), borrowing.control.max()
    return Conflict(worst, without, worst.estimate - Z_OF_WORST * worst.mcse > alpha, worst.control in ends)
