"""A joint model and its covariates in words."""

import math
from collections.abc import Iterator

from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.joint import BinaryCovariate, HalfNormal, InverseGamma, Model, period_ends, unit_sd
from trialdesign.protocol.words.priors import PARAMETERS, describe_prior
from trialdesign.protocol.words.text import Sentence, about, abridged, number, percent, say, series, setting, unit

_LINKS = {"binary": "log odds", "normal": "mean", "count": "log mean count", "time_to_event": "log hazard"}
_EFFECTS = {"binary": "odds ratio", "count": "rate ratio", "time_to_event": "hazard ratio"}


def covariate_sentences(design: Design) -> Iterator[Sentence]:
    for name, covariate in design.covariates.items():
        if isinstance(covariate, BinaryCovariate):
            yield say(
                "The covariate {} is 1 for {} of patients, and otherwise 0.", name, percent(covariate.probability)
            )
        else:
            yield say("The covariate {} is normal, with mean {} and SD {}.", name, covariate.mean, covariate.sd)


def effects_sentence(effects: dict[str, float], design: Design) -> Sentence:
    changes = series(say("{} for each unit of {}", effect, name) for name, effect in effects.items())
    template = "A patient's {} changes by {}; the truths are those of a patient with average covariates."
    return say(template, _LINKS.get(design.outcome.type, "log odds of a higher category"), changes)


def model_sentences(protocol: Protocol, design: Design) -> Iterator[Sentence]:
    if design.own_model:
        yield say("The analysis is your own PyMC model, {}, which NUTS fits each time.", design.own_model.name)
    elif design.automatic and protocol.designs["proposed"].own_model:
        yield say(
            "This benchmark uses the built-in model of independent arms, not your own: its calibration takes more "
            "trials than NUTS could fit. To benchmark your own model, write a [designs.fixed] with a stated bound."
        )
    if (model := design.model) is None:
        return
    if model.dose_response:
        yield from _curve(model, design)
    elif model.borrow:
        yield from _borrowing(model, design)
    elif model.effect:
        yield say("Independently for each arm, its effect against the control has {}.", _effect_prior(model, design))
    yield from _adjustments(model, design)


def _effect_prior(model: Model, design: Design) -> Sentence:
    kind, effect = design.outcome.type, model.effect_prior(design.outcome)
    formula = say("Normal(mean {}, SD {})", setting(effect, "mean"), effect.sd)
    low, high = (effect.mean + side * 1.96 * effect.sd for side in (-1, 1))
    if kind == "normal":
        scale, span = "difference in means", f"{number(about(low))} and {number(about(high))}"
    else:
        low, high = (about(math.exp(min(each, 700))) for each in (low, high))
        scale, span = f"log {_EFFECTS[kind]}", f"ratios of {number(low)} and {number(high)}"
    return say("the prior {} on the {}, which puts 95% between {}", setting(model, "effect", formula), scale, span)


def _spread(model: Model, design: Design) -> Sentence:
    spread = model.spread_prior(design.outcome)
    if isinstance(spread, HalfNormal):
        words = say("has a half-normal prior of scale {}", spread.scale)
    elif isinstance(spread, InverseGamma):
        words = say("has the prior InverseGamma(shape {}, scale {}) on its square", spread.shape, spread.scale)
    else:
        words = say("is fixed at {}", spread)
    return setting(model, "spread", words)


def _borrowing(model: Model, design: Design) -> Iterator[Sentence]:
    link = _LINKS[design.outcome.type]
    who = "Subgroups" if model.borrow == "subgroups" else "Experimental arms" if design.control else "Arms"
    what = f"effects on the {link} against the control" if design.control else f"values of the {link}"
    apart = ", one for each arm" if model.borrow == "subgroups" and len(design.experimental) > 1 else ""
    apart += ", one for each subgroup" if model.borrow == "arms" and design.subgroups else ""
    yield say("{} borrow from each other: their {} are normal about a common centre{}.", who, what, apart)
    yield say("The SD about the centre {}.", _spread(model, design))
    if design.control:
        yield say("The centre has {}.", _effect_prior(model, design))
    else:
        parameter = PARAMETERS[design.outcome.type]
        yield say(
            "The prior on the {} at the centre is {}.",
            parameter,
            setting(model, "prior", describe_prior(model.centre_prior(design.outcome), design.outcome)),
        )


def _curve(model: Model, design: Design) -> Iterator[Sentence]:
    link, top = _LINKS[design.outcome.type], max(arm.dose or 0.0 for arm in design.arms.values())
    doses = series(say("{} for {}", arm.dose or 0.0, name) for name, arm in design.arms.items())
    yield say("The doses are {}.", doses)
    if model.dose_response == "emax":
        ed50 = model.ed50_prior(top)
        prior = say("median {} and an SD of {} on its logarithm", ed50.median, setting(ed50, "sd"))
        yield say("The {} follows an Emax curve in the dose, with Hill coefficient {}.", link, setting(model, "hill"))
        yield say("The dose of half the maximal effect has a lognormal prior with {}.", setting(model, "ed50", prior))
    else:
        yield say("The {} follows a curve of no set shape, which wanders about a straight line in the dose.", link)
        yield say("Its SD about that line, half-way along, {}.", _spread(model, design))
    yield say("The effect of the highest dose against {} has {}.", design.reference, _effect_prior(model, design))
    if design.subgroups:
        yield say("Each subgroup has its own curve, and they share the {}.", "SD" if model.has_spread else "ED50")
    if model.nearly_best:
        margin = f"{'a factor of ' * (design.outcome.scale != 'difference')}{number(model.nearly_best)}"
        yield say(
            "A dose is nearly best if its {} is within {} of the best dose's.", PARAMETERS[design.outcome.type], margin
        )


def _adjustments(model: Model, design: Design) -> Iterator[Sentence]:
    outcome = design.outcome
    if model.periods:
        ends = abridged(period_ends(model.periods, design.trial.max_patients))
        when = f"after {ends} {unit(design, plural=True)}" if model.periods.time else f"once enrolment reaches {ends}"
        yield say("The analysis adjusts for the period in which a patient enters; a new one starts {}.", when)
        template = "Then every arm's {} takes the same normal step, of SD {}. An arm's own value is the first period's."
        yield say(template, _LINKS[outcome.type], setting(model.periods, "sd", model.period_sd(outcome)))
    if pieces := model.baseline_hazard:
        when = f"{abridged(pieces.changes_at)} {unit(design, plural=True)}"
        yield say("Hazards are proportional, and constant except for a step at {} after entry.", when)
        template = "Each step in the log hazard is normal with SD {}. An arm's own hazard is that before the first."
        yield say(template, setting(pieces, "sd"))
    if model.covariates:
        yield say("The analysis adjusts for {}.", series(model.covariates))
        template = "A rise of one SD, or from 0 to 1, has an effect on the {} with the prior Normal(mean 0, SD {})."
        yield say(template, _LINKS[outcome.type], unit_sd(outcome))
