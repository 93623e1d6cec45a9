"""Checks of [model], of the doses and covariates that it rests on, and of the priors that it replaces."""

import math

from trialdesign.protocol.base import MAX_PIECES
from trialdesign.protocol.checks.common import (
    NEEDS_NEARLY_BEST,
    OUTCOME_NAMES,
    Idle,
    exactly_one,
    increases,
    names,
    required,
    unused,
)
from trialdesign.protocol.checks.priors import check_prior, most_components
from trialdesign.protocol.checks.quantities import margin_fault
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import (
    MAX_COVARIATES,
    MAX_MIXTURES,
    MAX_PARAMETERS,
    Model,
    centre_and_scale,
    period_ends,
)
from trialdesign.protocol.priors import Prior, parts_of
from trialdesign.protocol.problems import Faults, gather, suggestion, under
from trialdesign.protocol.rules import Every
from trialdesign.protocol.scenario import Scenario

_LARGEST_EFFECT = 10  # on a logarithmic scale, a factor of 22,000


def check_model(design: Design) -> Faults:
    yield from gather(_doses(design), _allocation(design))
    if (model := design.model) is None:
        return
    if design.outcome.type == "ordinal":
        yield ("model",), "is not available for an ordinal outcome, which has its own proportional-odds model"
        return
    parts = (_purpose, _effect, _borrow, _centre, _curve, _nearly_best, _periods, _baseline, _adjusted)
    faults = list(under(("model",), gather(*(check(model, design) for check in parts))))
    yield from faults or gather(_arm_priors(design), _size(model, design))


def _purpose(model: Model, design: Design) -> Faults:
    if not (model.links_arms or model.adjusts):
        yield (), "needs `effect`, `borrow`, `dose_response`, `periods`, `baseline_hazard` or `covariates`"
        return
    if not model.has_spread:
        yield from unused(model, ["spread"], 'without `borrow` or dose_response = "smooth"')
    if model.dose_response != "emax":
        yield from unused(model, ["ed50", "hill"], 'without dose_response = "emax"')


def _effect(model: Model, design: Design) -> Faults:
    if model.effect is None:
        return
    if not (design.control or model.dose_response):
        yield ("effect",), "is a prior on arm − control, so it needs an arm with control = true"
    elif design.outcome.type != "normal" and abs(model.effect.mean) > _LARGEST_EFFECT:
        yield ("effect", "mean"), "is the logarithm of a ratio, and too extreme"


def _borrow(model: Model, design: Design) -> Faults:
    if model.borrow and model.dose_response:
        yield ("borrow",), "cannot stand beside `dose_response`, which already links the arms"
    elif model.borrow == "arms" and len(design.experimental) < 2:
        yield ("borrow",), "needs at least two experimental arms"
    elif model.borrow == "subgroups" and not design.subgroups:
        yield ("borrow",), "needs subgroups, each under a heading [subgroups.NAME]"


def _centre(model: Model, design: Design) -> Faults:
    if model.prior is None:
        return
    if design.control or not model.borrow:
        yield ("prior",), "has no effect except with `borrow` and no control; an arm's own prior goes in [arms.NAME]"
    else:
        yield from under(("prior",), gather(check_prior(model.prior, design.outcome), _light_tails(model.prior)))


def _light_tails(prior: Prior | None) -> Faults:
    if prior and any(part.dist == "student_t" for part in parts_of(prior)):
        yield (), 'a [model] takes no "student_t" prior; a normal one with `robust` has heavy tails too'


def _curve(model: Model, design: Design) -> Faults:
    if model.dose_response and len(design.arms) < 3:
        yield ("dose_response",), "needs at least three arms, the control included"


def _doses(design: Design) -> Faults:
    if not (design.model and design.model.dose_response):
        for name, arm in design.arms.items():
            if arm.given("dose"):
                yield ("arms", name, "dose"), Idle("has no effect without a [model] that has `dose_response`")
        return
    highest = 0.0 if design.control else -math.inf
    for name, arm in design.arms.items():
        if arm.control:
            if arm.dose:
                yield ("arms", name, "dose"), "the control is the curve's dose 0"
        elif arm.dose is None:
            yield from under(("arms", name), required(arm, "dose", "by model.dose_response"))
        elif arm.dose <= highest:
            yield ("arms", name, "dose"), f"must be above {highest:g}: list the arms from the lowest dose up"
        else:
            highest = arm.dose


def _nearly_best(model: Model, design: Design) -> Faults:
    if not model.dose_response:
        yield from unused(model, ["nearly_best"], "without `dose_response`")
    elif model.nearly_best and (message := margin_fault(model.nearly_best, design.outcome.scale, design.outcome)):
        yield ("nearly_best",), message
    elif model.nearly_best == 1 and design.outcome.scale != "difference":
        yield ("nearly_best",), "is a ratio here, so it must be other than 1"


def _allocation(design: Design) -> Faults:
    if design.allocation.probability == "lowest_nearly_best" and not (design.model and design.model.nearly_best):
        yield ("allocation", "probability"), NEEDS_NEARLY_BEST


def _periods(model: Model, design: Design) -> Faults:
    if (periods := model.periods) is None:
        return
    if faults := list(exactly_one(periods, ("enrolled", "time"))):
        yield from under(("periods",), faults)
        return
    key, most = ("periods", "time" if periods.given("time") else "enrolled"), design.trial.max_patients
    ends = period_ends(periods, most)
    if isinstance(periods.time, Every) and periods.time.until is None:
        yield key, "needs `until`, the end of the last period but one"
    elif not 0 < len(ends) < MAX_PIECES:
        yield key, f"must make from 2 to {MAX_PIECES} periods"
    elif not increases(ends):
        yield key, "the values must increase"
    elif periods.enrolled and (ends[-1] >= most or any(end % 1 for end in ends)):
        yield key, f"must be whole numbers below trial.max_patients ({most:,})"


def _baseline(model: Model, design: Design) -> Faults:
    if model.baseline_hazard is None:
        return
    key, times, outcome = ("baseline_hazard", "changes_at"), model.baseline_hazard.changes_at, design.outcome
    if outcome.type != "time_to_event":
        yield key[:1], f"has no effect with {OUTCOME_NAMES[outcome.type]}"
    elif not (0 < len(times) < MAX_PIECES and increases(times)):
        yield key, f"must hold from 1 to {MAX_PIECES - 1} times that increase"
    elif outcome.follow_up and times[-1] >= outcome.follow_up:
        yield key, f"must lie before outcome.follow_up ({outcome.follow_up:g}), when every patient is censored"


def _adjusted(model: Model, design: Design) -> Faults:
    for index, name in enumerate(model.covariates):
        if name not in design.covariates:
            yield ("covariates", index), _no_such_covariate(name, design)
        elif name in model.covariates[:index]:
            yield ("covariates", index), "is listed twice"


def _no_such_covariate(name: str, design: Design) -> str:
    hint = suggestion(name, design.covariates, "covariates") if design.covariates else "add a table [covariates.NAME]"
    return f"the trial has no such covariate; {hint}"


def _arm_priors(design: Design) -> Faults:
    for name, arm in design.arms.items():
        if name in design.arms_with_priors:
            yield from under(("arms", name, "prior"), _light_tails(arm.prior))
        elif arm.given("prior"):
            yield ("arms", name, "prior"), Idle("has no effect: the [model] gives this arm its prior")


def _components(prior: Prior | None) -> int:
    return most_components(prior) if prior else 1


def _size(model: Model, design: Design) -> Faults:
    groups, arms = len(design.subgroups) or 1, len(design.arms)
    centres = {"arms": groups, "subgroups": len(design.experimental), None: 0}[model.borrow]
    periods = len(period_ends(model.periods, design.trial.max_patients)) if model.periods else 0
    pieces = len(model.baseline_hazard.changes_at) if model.baseline_hazard else 0
    cells = groups * (2 if model.dose_response == "emax" else arms)
    if (count := cells + centres + periods + pieces + len(model.covariates)) > MAX_PARAMETERS:
        yield ("model",), f"has {count} parameters; the limit is {MAX_PARAMETERS}"
    own = math.prod(_components(design.arms[name].prior) for name in design.arms_with_priors) ** groups
    if (ways := own * _components(model.prior) ** centres) > MAX_MIXTURES:
        yield ("model",), f"the components of its priors can combine in {ways:,} ways; the limit is {MAX_MIXTURES}"


def check_covariates(designs: list[Design], scenarios: dict[str, Scenario]) -> Faults:
    design = designs[0]
    yield from names("covariates", design.covariates)
    if len(design.covariates) > MAX_COVARIATES:
        yield ("covariates",), f"there are {len(design.covariates)} covariates; the limit is {MAX_COVARIATES}"
    used = {name for each in designs if each.model for name in each.model.covariates}
    for scenario_name, scenario in scenarios.items():
        for name, effect in (scenario.covariate_effects or {}).items():
            key = ("scenarios", scenario_name, "covariate_effects", name)
            used.add(name)
            if name not in design.covariates:
                yield key, _no_such_covariate(name, design)
            elif (
                design.outcome.type != "normal"
                and abs(effect) * centre_and_scale(design.covariates[name])[1] > _LARGEST_EFFECT
            ):
                yield key, "is the logarithm of a ratio for each unit of the covariate, and too extreme"
    for name in design.covariates if used <= design.covariates.keys() else ():
        if name not in used:
            yield (
                ("covariates", name),
                "has no effect unless it is in model.covariates or a scenario's covariate_effects",
            )
