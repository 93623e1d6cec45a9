"""The design `fixed`, which is added as the benchmark for the proposed one."""

from typing import Any

from trialdesign.protocol.blocks import smallest_block
from trialdesign.protocol.bounds import applies, crosses_above, stated_bounds
from trialdesign.protocol.claims import claiming_rules
from trialdesign.protocol.design import Design
from trialdesign.protocol.rules import Allocation, Condition, Rule, Section


def fixed_design(proposed: Design) -> Design:
    """The same trial with one analysis and no adaptation. Its efficacy bounds are yet to be calibrated."""
    analyses = proposed.analyses

    def at_end(rules: tuple[Rule, ...]) -> tuple[Rule, ...]:
        return tuple(rule for rule in rules if applies(rule, analyses)[-1])

    kept: dict[Section, tuple[Rule, ...]] = {
        "efficacy": tuple(claiming_rules(proposed)),
        "harm": proposed.harm,
        "equivalence": proposed.equivalence,
    }
    if at_end(kept["efficacy"]):
        kept = {section: at_end(rules) for section, rules in kept.items()}
        if proposed.trial.sides == 2:  # alpha is shared with a rule for harm
            kept["harm"] = kept["harm"] or proposed.harm
    changes: dict[str, Any] = {
        section: tuple(_final_rule(rule, section, proposed, analyses) for rule in rules)
        for section, rules in kept.items()
    }
    if proposed.accrual.pause:
        changes["accrual"] = proposed.accrual.model_copy(update={"pause": 0.0})
    changes |= {"name": "fixed", "automatic": True, "looks": None, "futility": (), "allocation": _in_blocks(proposed)}
    return proposed.model_copy(update=changes | _without_a_queue(proposed))


def _without_a_queue(proposed: Design) -> dict[str, Any]:
    """Where only a look could free a slot, the waiting arms would never open; they open at the start instead."""
    if not proposed.trial.slots or any(arm.max_patients for arm in proposed.arms.values()):
        return {}
    arms = {
        name: arm.model_copy(update={"opens": None}) if arm.opens == "when_slot_frees" else arm
        for name, arm in proposed.arms.items()
    }
    return {"arms": arms, "trial": proposed.trial.model_copy(update={"slots": None})}


def _in_blocks(proposed: Design) -> Allocation:
    settings = {key: value for key in ("ratio", "block_size") if (value := getattr(proposed.allocation, key))}
    if smallest_block(proposed) is None:
        settings["method"] = "simple"
    return Allocation.model_construct(**settings)


def _final_rule(rule: Rule, section: Section, design: Design, analyses: int) -> Rule:
    last = max(index for index, tried in enumerate(applies(rule, analyses)) if tried)

    def settings(condition: Condition) -> dict[str, Any]:
        quantity = ("probability", "test", "margin", "scale", "than")
        nominal = design.trial.alpha / design.trial.sides
        bound = nominal if condition.spending else stated_bounds(condition, analyses)[last]
        side = "above" if crosses_above(condition, section) else "below"
        return {key: getattr(condition, key) for key in quantity if condition.given(key)} | {side: bound}

    also = tuple(Condition.model_construct(**settings(condition)) for condition in rule.also)
    then: dict[str, Any] = {"then": "stop_arm"} if section == "efficacy" else {}
    return Rule.model_construct(**settings(rule), also=also, **then)
