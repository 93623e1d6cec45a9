"""Decision rules, lowered to the engine's records."""

import math

from trialdesign.engine import design as codes
from trialdesign.engine import solver
from trialdesign.engine.jit import Record
from trialdesign.plan.levels import bounds_by_analysis
from trialdesign.protocol.bounds import applies, crosses_above
from trialdesign.protocol.claims import boundary, claiming_rules, predictive_is_exact, stated_margin
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import Model
from trialdesign.protocol.rules import SECTIONS, Condition, Rule, Section
from trialdesign.protocol.world import Outcome

MEASURES = {
    "better": codes.BETTER,
    "best": codes.BEST,
    "worst": codes.WORST,
    "best_experimental": codes.BEST_EXPERIMENTAL,
    "lowest_nearly_best": codes.LOWEST_NEARLY_BEST,
    "equivalent": codes.EQUIVALENT,
    "z": codes.Z_TEST,
    "t": codes.T_TEST,
    "log_rank": codes.LOG_RANK,
    "responses": codes.RESPONSES,
    "success_now": codes.SUCCESS_NOW,
    "success_at_max": codes.SUCCESS_AT_MAX,
}
THEN = {"stop_trial": codes.STOP_TRIAL, "stop_arm": codes.STOP_ARM, "replace_control": codes.REPLACE_CONTROL}


def lead_condition(rule: Rule) -> int:
    """The position of the condition that carries a rule's claim. Of several, it is the strictest."""

    def leniency(place: int) -> float:
        condition = rule.conditions[place]
        if condition.test is not None:
            return 0.0
        if condition.probability not in ("better", "best"):
            return math.inf
        stated = (condition.above, condition.below, condition.final)
        bounds = [
            bound for each in stated for bound in (each if isinstance(each, tuple) else (each,)) if bound is not None
        ]
        return min(bounds[-1], 1 - bounds[-1])

    return min(range(len(rule.conditions)), key=leniency)


def spends_alpha(design: Design, section: Section, rule: Rule) -> bool:
    """Whether a false claim by this rule is a type I error."""
    return design.trial.sides == 2 if section == "harm" else section == "efficacy" and rule in claiming_rules(design)


def fill_rules(record: Record, design: Design, probe: bool) -> None:
    analyses, first = design.analyses, 0
    record["rule_count"] = len(design.rules)
    for lowered, (section, rule) in zip(record["rules"], design.rules, strict=False):
        measures = [condition.quantity for condition in rule.conditions]
        lowered["section"], lowered["first_control_only"] = SECTIONS.index(section), rule.first_control_only
        lowered["first"], lowered["last"], lowered["lead"] = first, first + len(measures), first + lead_condition(rule)
        lowered["then"] = codes.STOP_ARM
        if section == "efficacy":
            lowered["then"] = codes.STOP_ENROLLING if "success_now" in measures else THEN[rule.then]
        lowered["ranks"] = any(name in ("best", "worst", "best_experimental") for name in measures)
        lowered["probed"] = probe and spends_alpha(design, section, rule)
        lowered["applies"][:analyses] = applies(rule, analyses)
        for condition in rule.conditions:
            _fill_condition(record["conditions"][first], condition, section, design.outcome)
            record["conditions"][first]["bounds"][:analyses] = bounds_by_analysis(condition, rule, design)
            first += 1
    replaces = any(rule.then == "replace_control" for rule in design.efficacy)
    record["screens"] = not replaces  # a successor is chosen by the probabilities themselves
    record["interdependent"] = replaces or not all(
        each.test or each.probability == "better" for each in design.conditions
    )
    _fill_prediction(record, design)


def _fill_condition(record: Record, condition: Condition, section: Section, outcome: Outcome) -> None:
    record["measure"], record["above"] = MEASURES[condition.quantity], crosses_above(condition, section)
    record["upward"] = outcome.higher_is_better != (section == "harm" and condition.test is not None)
    record["any_arm"], record["draws"] = condition.scope == "trial", condition.draws
    record["than"] = math.nan
    margin = stated_margin(condition, outcome)
    if margin.scale == "difference":
        record["scale"], record["shift"] = solver.IDENTITY, boundary(margin._replace(than=None), 0.0, outcome)
    else:
        on_odds = margin.scale == "odds_ratio" and outcome.type == "binary"
        record["scale"], record["shift"] = solver.LOGIT if on_odds else solver.LOG, math.log(margin.margin)
    if condition.probability == "equivalent":
        record["shift"] = abs(record["shift"])
        if (than := condition.than) is not None:
            odds = than / (1 - than) if record["scale"] == solver.LOGIT else than
            record["than"], record["than_on_scale"] = than, than if margin.scale == "difference" else math.log(odds)
    elif condition.than is not None:  # a margin from a fixed value is only another fixed value
        record["than"] = record["than_on_scale"] = boundary(margin, None, outcome)
        record["scale"], record["shift"] = solver.IDENTITY, 0.0


def _fill_prediction(record: Record, design: Design) -> None:
    if not design.predictive_conditions:
        return
    record["summable"] = predictive_is_exact(design)
    model = design.model or Model()
    record["needs_patients"] = bool(record["concurrent"] or design.model or design.own_model)
    record["draws_shape"] = design.outcome.type == "ordinal" or model.baseline_hazard is not None
    if model.periods or model.covariates:
        record["draws_adjustments"] = record["assumed"]["periods"]["number"] + len(model.covariates)
        record["adjusted"][: len(model.covariates)] = design.adjusted_covariates
