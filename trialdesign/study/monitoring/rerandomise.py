"""The re-randomisation test: the same patients and outcomes, put through the design's own rules again and again.

If no arm makes a difference to anyone, each replay is a trial that might have happened, whatever the time trend.
"""

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from trialdesign.engine import design as codes
from trialdesign.engine.jit import Record
from trialdesign.engine.numerics.random import root_key
from trialdesign.engine.simulator import Batch, Simulator
from trialdesign.engine.state import NEVER
from trialdesign.study.monitoring.history import History
from trialdesign.study.monitoring.patients import Patients
from trialdesign.study.monitoring.stepper import given_world
from trialdesign.study.running.jobs import BATCH_MICROSECONDS, Plan
from trialdesign.study.running.threads import threads
from trialdesign.study.scoring.precision import share_error

REPLAYS = (9_999, 1_999, 499, 199)  # the most of these that fits the budget
BUDGET_MICROSECONDS = 3e6
BATCH = 1_000
TIE = 1e-6  # the solver's accuracy
COLUMNS = ["arm", "versus", "p_value", "mcse", "replays"]


class Rerandomisation(NamedTuple):
    table: pd.DataFrame
    note: str  # why there is no test, or how it departs from the design


def rerandomise(plan: Plan, patients: Patients, history: History, replays: int | None = None) -> Rerandomisation:
    """One-sided p-values for benefit, of each arm against the control or else the first arm."""
    design = plan.design
    cost = plan.microseconds * min(1.0, len(patients) / design.trial.max_patients) + 0.08 * len(patients)
    if replays is None:
        replays = next((count for count in REPLAYS if count * cost <= BUDGET_MICROSECONDS), -1)
    if reason := _why_not(plan, patients, history, replays):
        return Rerandomisation(pd.DataFrame([], columns=COLUMNS), reason)
    record = _as_run(plan, patients, history)
    run = _replayer(plan, record, patients)
    size = max(min(BATCH, int(BATCH_MICROSECONDS / cost)), 1)
    with threads(None if replays > size else 1) as workers:
        observed = workers.pool.submit(run, range(1)).result()[0]
        batches = (range(start, min(start + size, replays + 1)) for start in range(1, replays + 1, size))
        found = workers.pool.map(
            lambda each: (np.nan_to_num(run(each), nan=0.5) >= observed - TIE).sum(axis=0), batches
        )
        as_strong = np.sum(list(found), axis=0)
    p_values, against = (as_strong + 1) / (replays + 1), list(design.arms)[record["estimate_against"]]
    rows = [
        (cell.name, against, p, share_error(p, replays), replays)
        for cell, p, own in zip(design.cells, p_values, observed, strict=True)
        if not math.isnan(own)
    ]
    note = "" if patients.clock else "Without times of entry, arms are redrawn singly in the ratio, not in blocks."
    return Rerandomisation(pd.DataFrame(rows, columns=COLUMNS), note)


def _replayer(plan: Plan, record: Record, patients: Patients) -> Callable[[range], NDArray[np.float64]]:
    """Gives the evidence for each arm in these replays, on any thread. Number 0, asked for alone, is the real trial."""
    table, own = patients.table.copy(), threading.local()
    table["exit"] = np.minimum(table["exit"], patients.until)
    if plan.design.outcome.type == "time_to_event":
        table["exit"] = np.minimum(table["exit"], table["entry"] + table["exposure"])

    def run(numbers: range) -> NDArray[np.float64]:
        if not hasattr(own, "simulator"):
            own.simulator = Simulator(record, plan.solver)
            own.simulator.give(table)
        world = given_world(plan, int(root_key(plan.seed, "re-randomisation")))
        world["reassign"] = numbers.start > 0
        truths = np.full((len(numbers), len(plan.design.cells)), 0.5)  # with equal ones, `truth_tail` is P(higher)
        return _evidence(record, own.simulator.run(world, numbers.start, truths))

    return run


def _why_not(plan: Plan, patients: Patients, history: History, replays: int) -> str:
    design = plan.design
    if len(design.arms) == 1:
        return "With one arm there is nothing to re-randomise."
    if replays <= 0:
        how = "It is switched off" if replays == 0 else "It would take long on these data"
        return f"The re-randomisation test was not run. {how}; --replays N runs it."
    if patients.clock is None and design.allocation.rule != "fixed":
        return "Replaying adaptive allocation needs the order of entry: add a column “entry”, or give --in-order."
    in_part = any(
        past.overridden and not all(past.overridden >> cell & 1 for cell in past.calls) for past in history.looks
    )
    if history.stated_closed or in_part:
        return "Arms closed in a way that the rules do not give, so the design cannot be replayed for a test."
    return ""


def _as_run(plan: Plan, patients: Patients, history: History) -> Record:
    """The design with its earlier looks at their real times, and no rules at those that were overridden."""
    record = plan.record.copy()
    record["trigger"], record["looks"], record["estimates"] = codes.BY_TIME, math.inf, True
    record["max_patients"], record["screens"] = max(record["max_patients"], len(patients)), False
    record["estimate_against"] = max(record["control"], 0)
    record["allocation"]["blocks"] &= patients.clock is not None
    followed = [past.look for past in history.looks if not past.overridden]
    record["rules"]["applies"][:, np.setdiff1d(np.arange(record["look_count"]), followed)] = False
    for past in reversed(history.looks):  # a look that was never held merges with the next
        record["looks"][: past.look + 1] = past.time
    return record


def _evidence(record: Record, batch: Batch) -> NDArray[np.float64]:
    """Larger for an arm that did better: the sooner claimed, or the later dropped, and then by P(better).

    This stagewise order needs no data past the analysis at which the real trial stopped.
    """
    arms, final = batch.arms, int(record["look_count"])
    better = arms["truth_tail"] if record["higher"] else 1 - arms["truth_tail"]
    claimed = (arms["claimed_at"] != NEVER) * (final - arms["claimed_at"])
    dropped = np.isin(arms["verdict"], (codes.FUTILITY, codes.HARM)) * (final - arms["closed_at"])
    return better + 2.0 * np.where(claimed > 0, claimed, -dropped)
