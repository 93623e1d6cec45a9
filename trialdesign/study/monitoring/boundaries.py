"""The bounds of each analysis: as numbers of responses where those alone decide, and otherwise as levels."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import groupby, pairwise

import numpy as np
import pandas as pd
from scipy.special import ndtri

from trialdesign.engine.solver import PATIENT
from trialdesign.errors import RequestError
from trialdesign.plan.levels import bounds_by_analysis, information_fractions
from trialdesign.protocol.bounds import P_VALUES, crosses_above
from trialdesign.protocol.design import Design
from trialdesign.protocol.words.decisions import quantity_words
from trialdesign.protocol.world import DelayByOutcome, mean_duration
from trialdesign.study.monitoring.history import calls_between
from trialdesign.study.monitoring.patients import Patients
from trialdesign.study.monitoring.stepper import Stepper
from trialdesign.study.running.jobs import Plan
from trialdesign.study.running.runner import Progress, quiet

COLUMNS = [
    *("analysis", "first_outcomes", "first_responses", "outcomes", "pending"),
    *("least_responses", "most_responses", "decision"),
]
MOST_ROWS = 20_000


def goes_by_responses(design: Design) -> bool:
    simple = design.outcome.type == "binary" and len(design.cells) <= 2 and not (design.subgroups or design.is_platform)
    return simple and not (design.model and design.model.adjusts)


def level_table(design: Design, analysis: int | None = None) -> pd.DataFrame:
    """Each condition's bound at each analysis, with spending and multiplicity worked in; for a p-value, its z too."""
    rows = []
    for place, (section, rule) in enumerate(design.rules):
        number = [each for each, _ in design.rules[: place + 1]].count(section)
        for condition in rule.conditions:
            about = section, number, str(quantity_words(condition, section, design)).removesuffix(", is")
            for index, bound in enumerate(bounds_by_analysis(condition, rule, design)):
                if not math.isnan(bound) and analysis in (None, index):
                    z = -ndtri(bound) if condition.test in P_VALUES else math.nan
                    rows.append((index + 1, *about, "<>"[crosses_above(condition, section)], bound, z + 0.0))
    if not rows:
        raise RequestError("No rule applies, so there is no bound to show.")
    return pd.DataFrame(rows, columns=["analysis", "section", "rule", "quantity", "side", "bound", "z"])


def boundary_table(
    plan: Plan, analysis: int | None = None, outcomes: Sequence[int] | None = None, progress: Progress = quiet
) -> pd.DataFrame:
    """Each run of the judged arm's responses that stops something, for each number on the control (or first arm).

    `outcomes` gives each arm's, in the protocol's order, for one analysis; by default they are the planned ones.
    """
    design = plan.design
    if not goes_by_responses(design):
        raise RequestError("--outcomes needs a binary design of one or two arms, in which the responses alone decide.")
    if outcomes is not None and analysis is None:
        raise RequestError("--outcomes are those of one analysis: say which with --look.")
    analyses = range(design.analyses) if analysis is None else [analysis]
    sizes = {each: _sizes(design, each, outcomes) for each in analyses}
    total = sum(seen[arm_order(design)[0]] + 1 if len(seen) == 2 else 1 for seen, _ in sizes.values())
    if total > MOST_ROWS:
        raise RequestError(f"The table would have {total:,} rows. Choose one analysis with --look.")
    stepper, rows = Stepper(plan), list[tuple[object, ...]]()
    for each, (seen, pending) in sizes.items():
        progress("Trying the rules", each / design.analyses)
        rows += _rows(stepper, each, seen, pending)
    return pd.DataFrame(rows, columns=COLUMNS)


def arm_order(design: Design) -> list[int]:
    """The places of the arms, the control first."""
    return sorted(range(len(design.arms)), key=lambda place: list(design.arms)[place] != design.control)


def _sizes(design: Design, analysis: int, stated: Sequence[int] | None) -> tuple[list[int], list[int]]:
    """Each arm's outcomes, and its patients pending at the planned rate and delay."""
    (trigger, looks), outcome, most = design.schedule, design.outcome, design.trial.max_patients
    final = analysis == len(looks)
    kept = 1 - outcome.dropout if isinstance(outcome.dropout, float) and outcome.missing == "ignore" else 1.0
    if stated is not None:
        if len(stated) != len(design.arms) or min(stated) < 0 or not 0 < sum(stated) <= most:
            raise RequestError(f"--outcomes: give one number for each arm, {most:,} at most in all.")
        seen = list(stated)
    elif (trigger in ("time", "events") and not final) or design.trial.max_events:
        raise RequestError(
            "This design does not fix the outcomes at each analysis: give them with --look and --outcomes."
        )
    elif trigger == "outcomes" and not final:
        seen = _split(design, looks[analysis])
    else:
        seen = _split(design, information_fractions(design)[analysis] * most * kept)
    delay = outcome.delay.no_event if isinstance(outcome.delay, DelayByOutcome) else outcome.delay
    waiting = np.atleast_1d(design.accrual.rate)[-1] * mean_duration(delay)
    waits = not final and design.accrual.pause != "until_outcomes"
    return seen, _split(design, min(waiting, most - sum(seen)) * waits)


def _split(design: Design, total: float) -> list[int]:
    ratio = np.cumsum([design.allocation.parts(arm) for arm in design.arms])
    return np.diff(np.floor(round(total) * ratio / ratio[-1] + 0.5), prepend=0).astype(int).tolist()


def _rows(stepper: Stepper, analysis: int, seen: list[int], pending: list[int]) -> Iterator[tuple[object, ...]]:
    *first, judged = arm_order(stepper.design)
    size = seen[judged]
    for other in range(seen[first[0]] + 1) if first else [None]:
        level = [round(size * other / max(seen[first[0]], 1))] if other is not None else []
        decide = cache(partial(_decision, stepper, analysis, seen, pending, other))
        marks = sorted({*np.linspace(0, size, 5 if first else 33).astype(int).tolist(), *level})
        decisions = [each for ends in pairwise(marks) for each in _fill(decide, *ends)] + [decide(size)]
        for decision, run in groupby(range(size + 1), key=decisions.__getitem__):
            responses = list(run)
            if decision:
                control = (seen[first[0]], other) if first else (math.nan, math.nan)
                yield analysis + 1, *control, size, sum(pending), responses[0], responses[-1], decision


def _fill(decide: Callable[[int], str], low: int, high: int) -> list[str]:
    """The decisions from `low` up to but not `high`. Each rule fires on one run of responses, so bisection serves."""
    if high - low == 1 or decide(low) == decide(high):
        return [decide(low)] * (high - low)
    return _fill(decide, low, (low + high) // 2) + _fill(decide, (low + high) // 2, high)


def _decision(
    stepper: Stepper, analysis: int, seen: list[int], pending: list[int], other: int | None, responses: int
) -> str:
    design, order = stepper.design, arm_order(stepper.design)
    totals = dict(zip(order[::-1], (responses, other or 0), strict=False))
    table = np.zeros(sum(seen) + sum(pending), PATIENT)
    table["arm"] = np.repeat(np.tile(np.arange(len(seen)), 2), seen + pending)
    table["value"], table["exit"] = np.nan, np.inf
    table["value"][: sum(seen)] = np.concatenate([np.arange(size) < totals[arm] for arm, size in enumerate(seen)])
    table["exit"][: sum(seen)] = 1.0
    stepper.start(Patients(table, np.zeros(len(table), bool), np.ones(len(table)), 1.0))
    stepper.advance(1.0)
    before = stepper.standing
    stepper.decide(analysis)
    calls = calls_between(before, stepper.standing)
    if design.control or len(order) == 1:
        return calls.get(order[-1]) or ("efficacy" if "replaced" in calls.values() else "")
    verdicts = {cell: call for cell, call in calls.items() if call not in ("ended", "one_arm_left")}
    return ", ".join(f"{call} ({design.cells[cell].name})" for cell, call in verdicts.items())
