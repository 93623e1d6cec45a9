"""The null scenario that is added where a design has none."""

import math

from trialdesign.protocol.claims import (
    Null,
    boundary,
    claim_is_true,
    claiming_rules,
    experimental_cells,
    is_null,
    no_effect,
    nulls,
)
from trialdesign.protocol.design import Design
from trialdesign.protocol.scenario import Relative, Scenario, Survival, Truth
from trialdesign.protocol.truth import is_drawn, reference_cell, true_values, typical

NEAR = 1e-3  # allows for a boundary that was typed to three digits


def null_scenario(design: Design, first: Scenario) -> Scenario | None:
    """The first scenario's comparator with every other arm on the null; None where no such truth is possible."""
    cells, values, truth = design.cells, true_values(design, first), {}
    for index, cell in enumerate(cells):
        reference = reference_cell(design, index)
        base, null = values[reference], _binding_null(design, values[reference])
        value = boundary(null, base, design.outcome)
        if not _possible(value, design):
            return None
        stated = first.truth[cells[reference].name]
        follows = is_drawn(stated) and _can_follow_a_draw(null, design)
        if index == reference and (design.control or null.than is None):
            truth[cell.name] = stated if follows else _settled(stated)
        else:
            truth[cell.name] = _on_null(null, value, base, design, follows)
    label = "Null (added)"
    return first.model_copy(update={"label": label, "truth": truth, "drift": None, "origin": "added"})


def lies_on_the_null(design: Design, scenario: Scenario) -> bool:
    """A null scenario in which a slightly better arm would make a claim true. One further in hides type I error."""
    if not is_null(design, scenario):
        return False
    outcome, values = design.outcome, true_values(design, scenario)
    for cell in experimental_cells(design):
        step = NEAR * (outcome.sd or (1.0 if outcome.type == "binary" else values[cell]))
        nudged = [*values[:cell], values[cell] + (step if outcome.higher_is_better else -step), *values[cell + 1 :]]
        reference = reference_cell(design, cell)
        if any(claim_is_true(rule, design, nudged, cell, reference) for rule in claiming_rules(design)):
            return True
    return False


def _binding_null(design: Design, base: float) -> Null:
    """The boundary nearest to a true claim: a rule needs all its kinds of claim, and any rule suffices."""
    outcome = design.outcome
    equal = Null(outcome.scale, no_effect(outcome.scale))
    sign = 1 if outcome.higher_is_better else -1

    def demand(null: Null) -> float:
        return sign * boundary(null, base, outcome)

    by_rule = []
    for rule in claiming_rules(design):
        stated = nulls(rule, design)
        groups = [[null for null in stated if (null.than is None) == kind] for kind in (True, False)]
        if design.control and any(condition.probability == "best" for condition in rule.conditions):
            groups.append([equal])
        if needed := [min(group, key=demand) for group in groups if group]:
            by_rule.append(max(needed, key=demand))
    return min(by_rule, key=demand, default=equal)


def _possible(value: float, design: Design) -> bool:
    if design.outcome.type == "normal":
        return True
    if design.outcome.type == "time_to_event":
        return value > 0
    return -1e-12 <= value <= (1 + 1e-12 if design.outcome.type == "binary" else math.inf)


def _can_follow_a_draw(null: Null, design: Design) -> bool:
    """Whether an arm stays on the null, and in range, whatever is drawn for the control."""
    kind = design.outcome.type
    if not design.control or null.than is not None:
        return False
    if null.scale == "difference":
        return kind == "normal" or null.margin == 0
    return kind != "binary" or null.scale == "odds_ratio" or null.margin <= 1


def _settled(truth: Truth) -> Truth:
    """A drawn truth at its typical value."""
    if isinstance(truth, Survival):
        return truth.model_copy(update={key: typical(value) for key, value in truth if hasattr(value, "dist")})
    return typical(truth) if is_drawn(truth) else truth


def _on_null(null: Null, value: float, base: float, design: Design, follows: bool) -> Truth:
    kind = design.outcome.type
    if kind == "time_to_event":
        if null.than is not None:
            return Survival.model_construct(hazard=value)
        return Relative.model_construct(hazard_ratio=null.margin if null.scale == "ratio" else value / base)
    if kind == "count" and follows and null.scale == "difference":
        return Relative.model_construct(ratio=1.0)
    if kind == "ordinal" or follows:
        return Relative.model_construct(None, **{str(null.scale): null.margin})
    value = float(f"{value:.15g}") if value != base else base  # 0.3 − 0.1 is 0.2
    return value if kind == "normal" else min(max(value, 0.0), 1.0 if kind == "binary" else math.inf)
