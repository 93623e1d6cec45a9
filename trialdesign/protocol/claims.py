"""What an efficacy rule claims of an arm, and whether that is so. Truths may be floats or arrays."""

from collections.abc import Callable
from functools import cache, reduce
from operator import and_
from typing import NamedTuple

from trialdesign.protocol.bounds import applies
from trialdesign.protocol.design import Design
from trialdesign.protocol.rules import Condition, Rule
from trialdesign.protocol.scenario import Relative, Scenario
from trialdesign.protocol.truth import Values, is_drawn, reference_cell, times_odds, tolerance, truth_by_cell
from trialdesign.protocol.world import Outcome, Scale


class Null(NamedTuple):
    """The boundary that a claim of `better` says is passed: a margin from the control, or from a fixed value."""

    scale: Scale
    margin: float
    than: float | None = None


def no_effect(scale: Scale) -> float:
    return 0.0 if scale == "difference" else 1.0


def stated_margin(condition: Condition, outcome: Outcome) -> Null:
    scale = condition.scale or outcome.scale
    return Null(scale, no_effect(scale) if condition.margin is None else condition.margin, condition.than)


def boundary(null: Null, comparator: Values, outcome: Outcome) -> Values:
    """The value at which an arm lies exactly on the null."""
    base = comparator if null.than is None else null.than
    if null.scale == "difference":
        return base + (null.margin if outcome.higher_is_better else -null.margin)
    if null.scale == "odds_ratio" and outcome.type == "binary":
        return times_odds(base, null.margin)
    return base * null.margin


def beats(value: Values, other: Values, outcome: Outcome) -> Values:
    """Strictly, and by more than rounding error."""
    gain = value - other if outcome.higher_is_better else other - value
    if outcome.scale == "difference":
        return gain > tolerance(outcome) + 1e-15 * abs(other)
    return gain > 1e-9 * abs(other)


def nulls(rule: Rule, design: Design) -> list[Null]:
    """One for each condition of an efficacy rule that compares the arm with the control or a fixed value."""
    outcome, found = design.outcome, []
    for condition in rule.conditions:
        if condition.probability != "better" and condition.test is None:
            continue
        null = stated_margin(condition, outcome)
        level = no_effect(null.scale)
        if design.trial.null_margin is not None:
            null = Null(outcome.scale, design.trial.null_margin, null.than)
        elif null.scale == "difference" or outcome.higher_is_better:  # asking for more does not move the null
            null = null._replace(margin=min(null.margin, level))
        else:
            null = null._replace(margin=max(null.margin, level))
        found.append(null)
    return found


def claiming_rules(design: Design) -> list[Rule]:
    """A rule on `success_now` only stops enrolment."""
    return [rule for rule in design.efficacy if all(each.probability != "success_now" for each in rule.conditions)]


def final_rules(design: Design) -> list[Rule]:
    """The efficacy rules of the final analysis, whose success a predictive probability predicts."""
    return [rule for rule in claiming_rules(design) if applies(rule, design.analyses)[-1]]


def predictive_is_exact(design: Design) -> bool:
    """Whether predictive probabilities are summed over every possible future, rather than simulated."""
    outcome = design.outcome
    poisson = outcome.type == "count" and not outcome.dispersion and isinstance(outcome.exposure, float)
    concurrent = design.has_concurrent_controls
    quantities = {each.quantity for rule in final_rules(design) for each in rule.conditions}
    sizes_are_known = not (concurrent or design.trial.max_events)
    independent_totals = (poisson or outcome.type == "binary") and not (design.model or design.own_model)
    return independent_totals and sizes_are_known and quantities <= {"better", "z", "responses"}


def rivals(design: Design, cell: int) -> list[int]:
    first = cell - cell % len(design.arms)
    return [other for other in range(first, first + len(design.arms)) if other != cell]


def claim_is_true(rule: Rule, design: Design, values: list[Values], cell: int, comparator: int) -> Values:
    """Of several conditions on one comparator, the most lenient is the claim; the others qualify the evidence."""
    return _holds(rule, design, values.__getitem__, cell, comparator)


def _holds(rule: Rule, design: Design, value: Callable[[int], Values], cell: int, comparator: int) -> Values:
    outcome, parts = design.outcome, []
    for with_control in (True, False):
        group = [null for null in nulls(rule, design) if (null.than is None) == with_control]
        passed = [beats(value(cell), boundary(null, value(comparator), outcome), outcome) for null in group]
        if passed:
            parts.append(sum(passed) > 0)
    if any(condition.probability == "best" for condition in rule.conditions):
        parts += [beats(value(cell), value(other), outcome) for other in rivals(design, cell)]
    return reduce(and_, parts, True)


def experimental_cells(design: Design) -> list[int]:
    control = design.control
    return [index for index, cell in enumerate(design.cells) if cell.arm != control]


def is_null(design: Design, scenario: Scenario) -> bool:
    """Whether the design makes efficacy claims and none could be true here."""
    rules, value = claiming_rules(design), cache(truth_by_cell(design, scenario))
    truths = [scenario.truth[cell.name] for cell in design.cells]
    against_value = any(each.than is not None for rule in rules for each in rule.conditions)
    for cell in experimental_cells(design):
        reference = reference_cell(design, cell)
        # A drawn control leaves an effect fixed only where the arm is stated, and judged, relative to it.
        relative = isinstance(truths[cell], Relative)
        if is_drawn(truths[cell]) or (is_drawn(truths[reference]) and relative == against_value):
            return False
        if any(_holds(rule, design, value, cell, reference) for rule in rules):
            return False
    return bool(rules)
