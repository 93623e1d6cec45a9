"""Decision rules in words."""

import math
from collections.abc import Iterator

from trialdesign.protocol.bounds import P_VALUES, PREDICTIVE, applies, crosses_above, stated_bounds
from trialdesign.protocol.claims import Null, no_effect, nulls, predictive_is_exact, stated_margin
from trialdesign.protocol.design import Design
from trialdesign.protocol.rules import Condition, Rule, Section
from trialdesign.protocol.words.priors import PARAMETERS
from trialdesign.protocol.words.text import Phrase, Sentence, about, abridged, by_default, number, say, setting

_SPENDING = {
    "obrien_fleming": "the O'Brien–Fleming-type (Lan–DeMets) spending function",
    "pocock": "the Pocock-type (Lan–DeMets) spending function",
    "classical_obrien_fleming": "the classical O'Brien–Fleming boundary",
    "classical_pocock": "the classical Pocock boundary",
}
_Z_TESTS = {
    "count": "z-test of the rates",
    "time_to_event": "constant-hazard score test",
    "ordinal": "Wilcoxon rank test",
}
_RANKS = {"best": "the best arm", "worst": "the worst arm", "best_experimental": "the best experimental arm"}
_VERDICTS = {
    "efficacy": "An arm is declared effective",
    "harm": "An arm is declared harmful and closed",
    "equivalence": "An arm is declared equivalent and closed",
    "futility": "An arm is closed for futility",
}


def rule_sentences(rule: Rule, section: Section, design: Design, hide_bounds: bool) -> Iterator[Sentence]:
    tried = [index for index, used in enumerate(applies(rule, design.analyses)) if used]
    stops_enrolment = section == "efficacy" and any(each.probability == "success_now" for each in rule.conditions)
    conditions = [_condition(each, section, design, tried, hide_bounds) for each in rule.conditions]
    verdict = "Enrolment stops for expected success" if stops_enrolment else _VERDICTS[section]
    yield say(
        f"{{}} {{}} if {'; and also '.join(['{}'] * len(conditions))}.", verdict, _when(tried, design), *conditions
    )
    for condition in rule.conditions:
        yield from _notes(condition, section, design, tried)
    if stops_enrolment:
        yield say("Later looks are then cancelled, and the final analysis decides once follow-up is complete.")
    elif section == "efficacy" and tried[0] < design.analyses - 1:
        yield say("At an interim look, {}.", setting(rule, "then", _consequence(rule, design)))
    elif rule.then == "replace_control":
        yield say("Then {}.", _consequence(rule, design))
    if section == "futility":
        binding = "binding: type I error counts on its being followed"
        free = "not binding: simulated trials follow it, but type I error is also measured with it ignored"
        yield say("This rule is {}.", setting(rule, "binding", binding if rule.binding else free))
    if rule.first_control_only:
        yield say("This rule lapses once the control is replaced.")


def _consequence(rule: Rule, design: Design) -> str:
    return {
        "stop_trial": f"a claim ends {'enrolment in that subgroup' if design.subgroups else 'the trial'}",
        "stop_arm": "a claim closes that arm, and any others go on",
        "replace_control": "the likeliest of the arms claimed becomes the control, and the old control closes",
    }[rule.then]


def _when(tried: list[int], design: Design) -> str:
    last = design.analyses - 1
    looks = [index + 1 for index in tried if index < last]
    if len(looks) == last > 1:
        where = "at any interim look"
    else:
        where = "at the interim look" if last == 1 else f"at look{'s' * (len(looks) > 1)} {abridged(looks)}"
    return " or ".join([where] * bool(looks) + ["at the final analysis"] * (tried[-1] == last))


def _condition(condition: Condition, section: Section, design: Design, tried: list[int], hide_bounds: bool) -> Sentence:
    side = ">" if crosses_above(condition, section) else "<"
    bound = "a calibrated bound" if hide_bounds else _bounds(condition, design, tried)
    return say("{} {} {}", quantity_words(condition, section, design), side, bound)


def _bounds(condition: Condition, design: Design, tried: list[int]) -> Phrase:
    if condition.spending:
        level = design.trial.alpha / design.trial.sides
        return say("the level that {} gives for a total of {}", _SPENDING[condition.spending], level)
    stated = stated_bounds(condition, design.analyses)
    bounds = [stated[index] or 0.0 for index in tried]
    if len(set(bounds)) == 1:
        return bounds[0]
    ends = tried[-1] == design.analyses - 1
    interim = bounds[:-1] if ends else bounds
    at_looks = number(interim[0]) if len(set(interim)) == 1 else f"{abridged(interim)} in turn"
    return f"{at_looks} (at the final analysis, {number(bounds[-1])})" if ends else at_looks


def quantity_words(condition: Condition, section: Section, design: Design) -> Phrase:
    if condition.test == "responses":
        return "the number of responses"
    if condition.test:
        tests = {"z": _Z_TESTS.get(design.outcome.type, "z-test"), "t": "t-test", "log_rank": "log-rank test"}
        effect = _effect(condition, design, for_harm=section == "harm")
        return say("the one-sided p-value of the {} for ({})", tests[condition.test], effect)
    if condition.probability in PREDICTIVE:
        whom = setting(condition, "scope", "for any arm" if condition.scope == "trial" else "for that arm")
        plan = "stops now" if condition.probability == "success_now" else "runs to the maximum"
        return say("the predictive probability of final success {}, if enrolment {}, is", whom, plan)
    if condition.probability == "equivalent":
        return say("P({})", _equivalence(condition, design))
    if condition.probability == "lowest_nearly_best":
        return "P(it is the lowest dose that is nearly best)"
    if condition.probability == "better":
        return say("P({})", _effect(condition, design))
    return f"P(it is {_RANKS[str(condition.probability)]} still in the running)"


def _ratio_name(condition: Condition, design: Design) -> str:
    if stated_margin(condition, design.outcome).scale == "odds_ratio":
        return "odds ratio"
    return {"binary": "risk ratio", "count": "rate ratio"}.get(design.outcome.type, "hazard ratio")


def _effect(condition: Condition, design: Design, for_harm: bool = False) -> Sentence:
    """The inequality whose probability is meant, such as "its mean − the control's > 2"."""
    outcome, null = design.outcome, stated_margin(condition, design.outcome)
    higher, own = outcome.higher_is_better, f"its {PARAMETERS[outcome.type]}"
    other = "the control's" if null.than is None else number(null.than)
    side = ">" if higher != for_harm else "<"
    if null.than is not None and condition.margin is None and condition.scale is None:
        return say("{} {} {}", own, side, other)
    margin = setting(condition, "margin", null.margin)
    if null.scale == "difference":
        if not higher and null.than is None:
            own, other = "its own", f"{other} {PARAMETERS[outcome.type]}"
        return say("{} − {} {} {}", *((own, other) if higher else (other, own)), "<" if for_harm else ">", margin)
    against = "the control" if null.than is None else other
    return say("its {} against {} {} {}", _ratio_name(condition, design), against, side, margin)


def _equivalence(condition: Condition, design: Design) -> str:
    null, parameter = stated_margin(condition, design.outcome), PARAMETERS[design.outcome.type]
    other = number(null.than) if null.than is not None else "the control's" if design.control else None
    if null.scale == "difference":
        if other:
            return f"its {parameter} is within {number(null.margin)} of {other}"
        return f"all open arms are within {number(null.margin)} of each other in {parameter}"
    ratio = _ratio_name(condition, design)
    subject = f"its {ratio} against {other}" if other else f"the {ratio} of any two open arms"
    return f"{subject} lies between {number(null.margin)} and 1/{number(null.margin)}"


def _notes(condition: Condition, section: Section, design: Design, tried: list[int]) -> Iterator[Sentence]:
    if condition.test == "responses" and condition.than is not None:
        yield say("The claim is that the response rate is better than {}.", condition.than)
    if condition.adjust != "none":
        template = "That level is family-wise: it is shared among the {} experimental arms by {}'s method."
        yield say(template, len(design.experimental), condition.adjust.title())
    elif condition.test in P_VALUES and section != "futility" and len(design.experimental) > 1 and not design.automatic:
        yield say("The level is {} for testing several arms.", setting(condition, "adjust", "not adjusted"))
    if condition.probability not in PREDICTIVE:
        return
    if predictive_is_exact(design):
        yield say("This predictive probability is an exact sum over all possible pending and future outcomes.")
        if design.control and design.outcome.dropout and design.outcome.missing == "ignore":
            yield say("It takes each arm to lose its expected number of dropouts.")
        return
    stated = stated_bounds(condition, design.analyses)
    bound = min((stated[index] or 0.0 for index in tried), key=lambda bound: abs(bound - 0.5))
    error = about(math.sqrt(bound * (1 - bound) / condition.draws), 2)
    template = "This predictive probability is simulated from up to {} draws, with a standard error of {} at {}."
    yield say(template, setting(condition, "draws"), error, bound)


def error_sentences(design: Design) -> Iterator[Sentence]:
    trial = design.trial
    sides = setting(trial, "sides", "two-sided, counting false claims of harm too" if trial.sides == 2 else "one-sided")
    family = ", over all arms together" * (len(design.experimental) > 1)
    yield say("Type I error is judged against {} ({}){}.", setting(trial, "alpha"), sides, family)
    has_margin = any(condition.margin is not None for rule in design.efficacy for condition in rule.conditions)
    told = dict.fromkeys(_null_words(null) for rule in design.efficacy for null in nulls(rule, design))
    if told and (has_margin or trial.null_margin is not None):
        null = " or ".join(told) + ", as the condition has it" * (len(told) > 1)
        stated = by_default(null) if trial.null_margin is None else null
        yield say("A claim of benefit is false unless the truth is better than {}.", stated)


def _null_words(null: Null) -> str:
    if null.margin == no_effect(null.scale):
        return "no effect"
    if null.scale == "difference":
        return f"a {'benefit' if null.margin > 0 else 'loss'} of {number(abs(null.margin))}"
    return f"{'an odds' if null.scale == 'odds_ratio' else 'a'} ratio of {number(null.margin)}"
