"""Checks of a rule's bounds: their range, their number, and the analyses at which they apply."""

from itertools import product

from trialdesign.protocol.bounds import P_VALUES, PREDICTIVE, applies, crosses_above, stated_bounds
from trialdesign.protocol.checks.common import NEEDS_UNTIL, increases, unused
from trialdesign.protocol.claims import stated_margin
from trialdesign.protocol.design import Design
from trialdesign.protocol.problems import Faults, Key
from trialdesign.protocol.reading import percent_hint
from trialdesign.protocol.rules import Condition, Rule

BOUND_KEYS = ("above", "below", "final")


def condition_key(index: int) -> Key:
    return ("and", index - 1) if index else ()


def bound_key(condition: Condition) -> str:
    return next((key for key in BOUND_KEYS if condition.given(key)), "spending")


def check_bound_keys(condition: Condition) -> Faults:
    if condition.given("above") and condition.given("below"):
        yield ("below",), "cannot stand beside `above`; give one of them"
    elif not condition.given(bound_key(condition)):
        yield (), f"needs a bound: `above`, `below` or `final`{', or `spending`' * (condition.test in P_VALUES)}"
    if condition.probability in PREDICTIVE:
        yield from unused(condition, ["final"], "on a predictive probability, which is not used at the final analysis")
    elif isinstance(condition.above or condition.below, tuple) and condition.given("final"):
        yield ("final",), "cannot stand beside a list of bounds, whose last value is the final one"


def check_range(condition: Condition, key: str, design: Design) -> Faults:
    stated = getattr(condition, key)
    for bound in stated if isinstance(stated, tuple) else () if stated is None else (stated,):
        if condition.test == "responses":
            if bound != int(bound) or not 0 <= bound <= design.trial.max_patients:
                yield (key,), "counts responses, so it must be a whole number from 0 to trial.max_patients"
        elif not 0 <= bound <= 1:
            what = "a p-value" if condition.test else "a probability"
            hint = percent_hint(bound) if 1 < bound <= 100 and not condition.test else ""
            yield (key,), f"bounds {what}, so it must lie from 0 to 1{hint}"


def check_length(condition: Condition, design: Design, open_ended: bool) -> Faults:
    for key in ("above", "below"):
        if not isinstance(stated := getattr(condition, key), tuple):
            continue
        looks = design.analyses - 1
        if open_ended:
            yield (key,), NEEDS_UNTIL
        elif len(stated) != looks + 1 and not (condition.probability in PREDICTIVE and len(stated) == looks > 0):
            wanted = f"{looks + 1}: one for each of the {looks} interim looks, and then one for the final analysis"
            yield (key,), f"has {len(stated)} values, but needs {wanted if looks else '1: there are no interim looks'}"


def check_at(rule: Rule, design: Design) -> Faults:
    if rule.at is None:
        return
    if not rule.at or not increases(rule.at):
        yield ("at",), "must list one or more analyses, in increasing order"
    elif rule.at[-1] > design.analyses:
        yield ("at",), f"numbers the analyses from 1, and the final one is number {design.analyses}"


def check_reach(rule: Rule, design: Design) -> Faults:
    """For a rule that is otherwise sound: it can fire, and each of its bounds has a use."""
    tried = applies(rule, design.analyses)
    if not any(tried):
        predictive = any(condition.probability in PREDICTIVE for condition in rule.conditions)
        why = "a predictive probability is used at interim looks only" if predictive else "`final` is its only bound"
        yield ("at",) if rule.at else (), f"the rule can never apply: {why}"
        return
    if skipped := [number for number in rule.at or () if not tried[number - 1]]:
        yield ("at",), f"the rule has no bound at analysis {skipped[0]}"
    for index, condition in enumerate(rule.conditions):
        if condition.given("final") and not tried[-1]:
            yield (*condition_key(index), "final"), "has no effect: the rule does not apply at the final analysis"


def check_overlap(design: Design) -> Faults:
    """For sound rules: no value of one quantity may mean both efficacy and futility, or efficacy and harm."""
    for section in ("futility", "harm"):
        for wins, (index, loses) in product(design.efficacy, enumerate(getattr(design, section))):
            comparable = not (wins.also or loses.also or (section == "harm" and loses.test))
            if comparable and _quantity(wins, design) == _quantity(loses, design) and not wins.spending:
                yield from _overlap(wins, loses, (section, index), design)


def _quantity(rule: Rule, design: Design) -> tuple[object, ...]:
    null = stated_margin(rule, design.outcome)
    if rule.test == "responses":
        return (rule.test,)
    unshifted = null.margin == (0 if null.scale == "difference" else 1)  # no effect is the same on every scale
    return rule.probability, rule.test, rule.scope, rule.adjust, null.than if unshifted else null


def _overlap(wins: Rule, loses: Rule, key: Key, design: Design) -> Faults:
    analyses, upward = design.analyses, crosses_above(wins, "efficacy")
    slack = 1 if wins.test == "responses" else 1e-9  # no count lies strictly between neighbouring bounds
    both = zip(applies(wins, analyses), applies(loses, analyses), strict=True)
    rows = zip(stated_bounds(wins, analyses), stated_bounds(loses, analyses), both, strict=True)
    for number, (win, lose, tried) in enumerate(rows, 1):
        if all(tried) and win is not None and lose is not None and (lose - win if upward else win - lose) > slack:
            name = "final" if number == analyses and loses.given("final") else bound_key(loses)
            where = "the final analysis" if number == analyses else f"look {number}"
            side = "above" if upward else "below"
            yield (*key, name), f"is {side} the efficacy bound on the same quantity ({win:g}) at {where}"
            return
