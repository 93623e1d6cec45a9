"""Checks of the decision rules: what each section may hold, and what the rules need of each other."""

from trialdesign.protocol.base import MAX_CONDITIONS
from trialdesign.protocol.bounds import P_VALUES, PREDICTIVE, crosses_above
from trialdesign.protocol.checks.common import Idle, exactly_one, unused
from trialdesign.protocol.checks.quantities import check_quantity
from trialdesign.protocol.checks.thresholds import (
    BOUND_KEYS,
    bound_key,
    check_at,
    check_bound_keys,
    check_length,
    check_overlap,
    check_range,
    check_reach,
    condition_key,
)
from trialdesign.protocol.checks.trial import check_slots_free
from trialdesign.protocol.claims import final_rules, predictive_is_exact
from trialdesign.protocol.design import Design
from trialdesign.protocol.problems import Faults, gather, holds, listed, shown, under
from trialdesign.protocol.rules import SECTIONS, Condition, Rule, Section

# What can carry each verdict, and whether it does so by being above its bound.
_GROUNDS: dict[Section, dict[str, bool]] = {
    "efficacy": {"better": True, "best": True, "success_now": True, "responses": True} | dict.fromkeys(P_VALUES, False),
    "harm": {"better": False, "worst": True} | dict.fromkeys(P_VALUES, False),
    "equivalence": {"equivalent": True},
    "futility": dict.fromkeys(
        ("better", "best", "best_experimental", "lowest_nearly_best", "responses", *PREDICTIVE), False
    )
    | dict.fromkeys(("worst", "equivalent", *P_VALUES), True),
}


def check_rules(design: Design, open_ended: bool) -> Faults:
    """Later checks see only the sections that the earlier ones found sound."""
    if holds(lambda: sum(len(rule.conditions) for _, rule in design.rules) > MAX_CONDITIONS):
        yield (design.rules[-1][0],), f"the rules have more than the limit of {MAX_CONDITIONS} conditions in all"
        return
    for section in SECTIONS:
        faults = list(under((section,), gather(_section(section, design, open_ended))))
        yield from faults
        if not all(isinstance(message, Idle) for _, message in faults):
            design = design.without(section)
    yield from gather(check_overlap(design), check_slots_free(design))
    for section in SECTIONS:
        yield from gather(_across(section, design))


def _section(section: Section, design: Design, open_ended: bool) -> Faults:
    for index, rule in enumerate(getattr(design, section)):
        checks = (_conditions(rule, section, design, open_ended), _keys(rule, section), check_at(rule, design))
        faults = list(gather(*checks, _replacement(rule, design)))
        yield from under((index,), faults or gather(check_reach(rule, design)))


def _conditions(rule: Rule, section: Section, design: Design, open_ended: bool) -> Faults:
    named = True
    for index, condition in enumerate(rule.conditions):
        unnamed = list(exactly_one(condition, ("probability", "test")))
        faults = gather(
            unnamed or check_quantity(condition, section, design),
            check_bound_keys(condition),
            *(check_range(condition, key, design) for key in BOUND_KEYS),
            check_length(condition, design, open_ended),
        )
        yield from under(condition_key(index), faults)
        named = named and not unnamed
    if named:
        yield from _grounds(rule, section, design)


def _grounds(rule: Rule, section: Section, design: Design) -> Faults:
    """A rule needs a condition that bears out its verdict. Others may qualify it, but none may oppose a claim."""
    grounds = dict(_GROUNDS[section])
    if "responses" in grounds and holds(lambda: not design.outcome.higher_is_better):
        grounds["responses"] = not grounds["responses"]
    bearing = {index: each for index, each in enumerate(rule.conditions) if each.quantity in grounds}
    misplaced = [
        index for index, each in enumerate(rule.conditions) if each.probability in PREDICTIVE and index not in bearing
    ]
    for index in misplaced:
        homes = "[futility]" if rule.conditions[index].probability == "success_at_max" else "[efficacy] or [futility]"
        yield (*condition_key(index), "probability"), f"belongs in {homes}"
    if not bearing and not misplaced:
        choices = listed((shown(name) for name in grounds if name not in (*P_VALUES, "responses")), "or")
        tests = ", or a test" * ("z" in grounds)
        yield ("test" if rule.test else "probability",), f"cannot show {section} alone; the rule needs {choices}{tests}"
    wrong = [index for index, each in bearing.items() if crosses_above(each, section) != grounds[each.quantity]]
    for index in wrong if section in ("efficacy", "harm") or len(wrong) == len(bearing) else ():
        name = bearing[index].quantity
        what = f'the p-value of "{name}"' if name in P_VALUES else f'"{name}"'
        side = "above" if grounds[name] else "below"
        key = (*condition_key(index), bound_key(bearing[index]))
        yield key, f"points the wrong way: {what} shows {section} when it is `{side}` a bound"


def _keys(rule: Rule, section: Section) -> Faults:
    if section != "efficacy":
        yield from unused(rule, ["then"], f"in [{section}], which always closes the arm")
    elif any(condition.probability == "success_now" for condition in rule.conditions):
        yield from unused(rule, ["then"], 'on a "success_now" rule, which always stops enrolment')
    if section != "futility":
        yield from unused(rule, ["binding"], "outside [futility]")


def _replacement(rule: Rule, design: Design) -> Faults:
    if rule.then != "replace_control":
        return
    if design.control is None or len(design.experimental) < 2:
        yield ("then",), "needs a control and at least two experimental arms"
    elif not any((each.test or each.probability == "better") and each.than is None for each in rule.conditions):
        yield ("then",), 'needs a condition that compares the arm with the control: "better" or a test, without `than`'


def _across(section: Section, design: Design) -> Faults:
    for index, rule in enumerate(getattr(design, section)):
        yield from under((section, index), gather(_needs_efficacy(rule, design)))
        for place, condition in enumerate(rule.conditions):
            if condition.probability in PREDICTIVE:
                yield from under((section, index, *condition_key(place)), gather(_predictive(condition, design)))


def _replaces_control(design: Design) -> bool:
    return any(rule.then == "replace_control" for rule in design.efficacy)


def _needs_efficacy(rule: Rule, design: Design) -> Faults:
    if rule.given("first_control_only") and not _replaces_control(design):
        yield ("first_control_only",), Idle('has no effect unless an efficacy rule has then = "replace_control"')
    if rule.given("binding") and not (design.efficacy or design.trial.sides == 2):
        yield ("binding",), Idle("has no effect without an [efficacy] rule, whose type I error it bears on")


def _predictive(condition: Condition, design: Design) -> Faults:
    if design.subgroups or _replaces_control(design):
        yield ("probability",), 'a predictive probability is not available with subgroups or "replace_control"'
    elif not final_rules(design):
        yield (
            ("probability",),
            "predicts success at the final analysis, so it needs an [efficacy] rule that applies there",
        )
    elif condition.given("draws") and predictive_is_exact(design):
        yield ("draws",), Idle("has no effect: this predictive probability is an exact sum")
