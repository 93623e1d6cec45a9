"""The present analysis: each rule beside its bound, what the engine decides, and that in words."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from trialdesign.engine import design as codes
from trialdesign.engine.measure import EQUAL
from trialdesign.protocol.claims import final_rules, predictive_is_exact
from trialdesign.protocol.design import Design
from trialdesign.protocol.problems import listed
from trialdesign.protocol.words.decisions import quantity_words
from trialdesign.study.monitoring.history import History, calls_between
from trialdesign.study.monitoring.stepper import Floats, Standing, Stepper, cells_of
from trialdesign.study.scoring.summary import REASONS

RULE_COLUMNS = ["section", "rule", "condition", "quantity", "arm", "value", "side", "bound", "crossed", "met"]
SUCCESS_DRAWS = 2_000
FORECAST_MICROSECONDS = 3e6  # over all draws, which bounds the time for a very large trial or a slow solver
HEADLINES = {
    "efficacy": "Stop the trial for efficacy",
    "harm": "Stop the trial for harm",
    "equivalence": "Stop the trial for equivalence",
    "futility": "Stop the trial for futility",
    "expected_success": "Stop enrolling, and follow up for the final analysis",
    "one_arm_left": "Stop enrolling, as one arm is left",
    "continue": "Continue the trial",
    "between_looks": "No planned analysis is due, so no bound is applied",
}
FINDINGS = {
    "efficacy": "Declare {} effective.",
    "harm": "Declare {} harmful.",
    "equivalence": "Declare {} equivalent.",
    "futility": "Close {} for futility.",
    "replaced": "Close the old control, {}.",
}


class Forecast(NamedTuple):
    arms: Floats
    trial: float
    draws: int


class Decision(NamedTuple):
    name: str
    headline: str
    sentences: list[str]
    statuses: list[str]  # by cell
    rules: pd.DataFrame


def forecast(stepper: Stepper, history: History) -> Forecast:
    """The predictive probability of success at the final analysis, if the trial runs on at the current shares."""
    design = stepper.design
    possible = final_rules(design) and not design.subgroups and stepper.plan.solver.name != "nuts"
    possible = possible and not any(rule.then == "replace_control" for rule in design.efficacy)
    if not possible or not stepper.alive or history.analysis == design.analyses - 1:
        return Forecast(np.full(len(design.cells), np.nan), math.nan, 0)
    condition = np.zeros(1, codes.CONDITION)[0]
    stated = [
        each.draws for _, rule in design.rules for each in rule.conditions if each.probability == "success_at_max"
    ]
    cost = 0.1 * design.trial.max_patients + stepper.plan.microseconds / stepper.plan.posteriors
    draws = int(min(stated[0] if stated else SUCCESS_DRAWS, max(100, FORECAST_MICROSECONDS // cost // 100 * 100)))
    condition["measure"], condition["draws"] = codes.SUCCESS_AT_MAX, draws
    stepper.state["result"]["simulated_prediction"] = False
    arms = stepper.probe(condition)
    condition["any_arm"] = True
    trial = stepper.probe(condition) if np.isfinite(arms).sum() > 1 else arms
    exact = predictive_is_exact(design) and not stepper.state["result"]["simulated_prediction"]
    return Forecast(arms, float(np.fmax.reduce(trial)), 0 if exact else draws)


def decide(stepper: Stepper, history: History) -> Decision:
    design, before, analysis = stepper.design, stepper.standing, history.analysis
    rows: list[tuple[Any, ...]] = []
    if analysis is not None:
        record = stepper.plan.record
        tried = [index for index in range(record["rule_count"]) if record["rules"][index]["applies"][analysis]]
        wanted = [part for index in tried for part in range(*record["rules"][["first", "last"]][index])]
        values = {part: stepper.probe(record["conditions"][part]) for part in wanted}
        measured = stepper.decide(analysis)
        for part, probed in values.items():  # a rule is tried afresh once an arm closes; a dry run's draws stop early
            if record["conditions"]["measure"][part] < codes.SUCCESS_NOW or stepper.patients.dry_run is None:
                values[part] = np.where(np.isnan(measured[part]), probed, measured[part])
        rows = [row for index in tried for row in _rule_rows(stepper, before, index, analysis, values)]
    after = stepper.standing
    name, calls = _name(stepper, history, after), calls_between(before, after)
    statuses = [_status(design, history, after, cell) for cell in range(len(design.cells))]
    sentences = list(_sentences(design, history, before, after, calls))
    if name in ("continue", "between_looks") and not stepper.enrolling:
        sentences.append("Enrolment is complete; follow-up goes on.")
    return Decision(
        name, _headline(design, history, name, calls), sentences, statuses, pd.DataFrame(rows, columns=RULE_COLUMNS)
    )


def _rule_rows(
    stepper: Stepper, before: Standing, index: int, analysis: int, values: dict[int, Floats]
) -> Iterator[tuple[Any, ...]]:
    design, record = stepper.design, stepper.plan.record
    section, rule = design.rules[index]
    number = [each for each, _ in design.rules[: index + 1]].count(section)
    for cell in cells_of(before.mask("open") & ~before.controls):
        group = before.groups[cell // len(design.arms)]
        if rule.first_control_only and group["control"] != group["first"] + record["control"]:
            continue
        rows = []
        for place, condition in enumerate(rule.conditions):
            part = record["rules"][index]["first"] + place
            value, above = float(values[part][cell]), bool(record["conditions"]["above"][part])
            bound = float(record["conditions"]["bounds"][part, analysis])
            tie = EQUAL * bound if condition.test not in (None, "responses") else EQUAL
            quantity = str(quantity_words(condition, section, design)).removesuffix(", is")
            crossed = (value - bound if above else bound - value) > tie
            rows.append(
                (section, number, place + 1, quantity, design.cells[cell].name, value, "<>"[above], bound, crossed)
            )
        yield from ((*row, all(each[-1] for each in rows)) for row in rows)


def _name(stepper: Stepper, history: History, after: Standing) -> str:
    final = history.analysis == stepper.design.analyses - 1
    if final or not stepper.alive:
        if after.results["claim_rules"].any() or (after.results["verdict"] == codes.EFFICACY).any():
            return "efficacy"
        if after.mask("open") & ~after.controls:
            return "undecided"
        ruled = after.reason in (codes.HARM, codes.EQUIVALENCE, codes.FUTILITY)
        return REASONS[after.reason] if ruled else "ended"
    if not stepper.enrolling and after.reason in (codes.EXPECTED_SUCCESS, codes.ONE_ARM_LEFT):
        return REASONS[after.reason]
    return "between_looks" if history.analysis is None else "continue"


def _headline(design: Design, history: History, name: str, calls: dict[int, str]) -> str:
    if history.analysis == design.analyses - 1:
        claim = {"efficacy": "efficacy is shown", "harm": "harm is shown", "equivalence": "equivalence is shown"}
        return f"Final analysis: {claim.get(name, 'efficacy is not shown')}"
    if history.analysis is None and name in REASONS.values() and not history.looks_cancelled and name != "one_arm_left":
        return f"The trial has already stopped for {name}"
    if name == "continue" and calls:
        return "Continue the trial, with changes to its arms"
    return HEADLINES.get(name, "The trial has ended")


def _status(design: Design, history: History, after: Standing, cell: int) -> str:
    verdict = after.results["verdict"][cell]
    if history.stated_closed >> cell & 1:
        return "closed"
    if after.mask("waiting") >> cell & 1:
        return "waiting"
    if verdict != codes.UNDECIDED:
        return REASONS[verdict]
    return "open" if after.mask("open") >> cell & 1 and history.analysis != design.analyses - 1 else "undecided"


def _sentences(
    design: Design, history: History, before: Standing, after: Standing, calls: dict[int, str]
) -> Iterator[str]:
    names = [cell.name for cell in design.cells]
    for call, template in FINDINGS.items():
        if cells := [cell for cell in calls if calls[cell] == call]:
            final_futility = call == "futility" and history.analysis == design.analyses - 1
            yield ("The futility rule holds for {}." if final_futility else template).format(
                listed(names[c] for c in cells)
            )
    if successors := cells_of(after.controls & ~before.controls):
        yield f"Declare {listed(names[cell] for cell in successors)} effective, and make it the control."
    interim = history.analysis not in (None, design.analyses - 1)
    if interim and "futility" in calls.values() and not any(rule.binding for rule in design.futility):
        yield "The futility rule is not binding: the committee may override it without raising type I error."
    if interim and not calls:
        yield "No rule is met."
    for past in history.looks:
        for call in FINDINGS:
            if cells := [c for c, own in past.calls.items() if own == call and not past.overridden >> c & 1]:
                yield f"Closed at look {past.look + 1} ({call}): {listed(names[cell] for cell in cells)}."
    if history.stated_closed:
        yield f"Closed earlier, as stated: {listed(names[cell] for cell in cells_of(history.stated_closed))}."
