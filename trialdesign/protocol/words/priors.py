"""Priors, and distributions of the truth, in words."""

from trialdesign.protocol.design import Design
from trialdesign.protocol.evidence import discounted
from trialdesign.protocol.priors import (
    DEFAULTS,
    Beta,
    Component,
    Distribution,
    Elicited,
    Evidence,
    Gamma,
    Historical,
    Mixture,
    Normal,
    Part,
    Power,
    Prior,
    component,
    components,
    parts_of,
)
from trialdesign.protocol.words.evidence import describe_elicited, describe_historical, describe_studies
from trialdesign.protocol.words.text import (
    Phrase,
    Sentence,
    about,
    by_default,
    counted,
    number,
    percent,
    say,
    series,
    setting,
)
from trialdesign.protocol.world import Outcome

PARAMETERS = {
    "binary": "rate",
    "normal": "mean",
    "count": "mean count",
    "time_to_event": "hazard",
    "ordinal": "odds of a higher category",
}


def describe_prior(prior: Prior | None, outcome: Outcome) -> Sentence:
    """A phrase, such as "Beta(6, 14), with mean 0.3 and worth 20 patients"."""
    if outcome.type == "ordinal":
        return by_default("a weak prior on the category probabilities and the odds ratio")
    if prior is None:
        (default,) = components(None, outcome)
        kind = {"beta": "uniform, ", "gamma": "Jeffreys' prior, ", "flat": "flat, carrying no information"}
        return by_default(kind[default.family] + ("" if default.family == "flat" else formula(default)))
    if isinstance(prior, Mixture):
        parts = (say("{} with weight {}", _part(part, outcome), part.weight or 0.0) for part in prior.mixture)
        stated = say("a mixture of {}", series(parts))
    else:
        stated = say("{}{}", _part(prior, outcome), "" if isinstance(prior, Evidence) else _worth(prior))
    if not prior.robust:
        return stated
    if outcome.type == "binary":
        vague = f"the vague {formula(DEFAULTS['binary'])}"
    elif any(isinstance(part, Evidence) for part in parts_of(prior)):
        vague = "a vague component, worth one patient, at its mean"
    else:
        vague = f"the vague {formula(components(prior, outcome)[-1])}"
    return say("{}; made robust by giving weight {} to {}", stated, setting(prior, "robust"), vague)


def describe_arm_prior(design: Design, arm: str) -> Sentence:
    if arm not in design.arms_with_priors:
        return say("set by the design's joint model")
    return describe_prior(design.arms[arm].prior, design.outcome)


def describe_draw(distribution: Distribution) -> str:
    return f"drawn for each trial from {_name(distribution)}"


def _part(part: Part, outcome: Outcome) -> Phrase:
    match part:
        case Historical():
            return describe_historical(part, outcome)
        case Power():
            studies, result = describe_studies(part, outcome), formula(discounted(part, outcome))
            return say("{}, a power prior that gives {} of full weight to {}", result, percent(part.fraction), studies)
        case Elicited():
            return describe_elicited(part)
    return _name(part)


def _name(part: Distribution) -> str:
    written = formula(component(part))
    if isinstance(part, Normal) and part.dist != "normal":
        return f"{written} on the {'logarithm' if part.dist == 'lognormal' else 'log odds'}"
    return written


def formula(part: Component) -> str:
    template = {
        "beta": "Beta({}, {})",
        "gamma": "Gamma(shape {}, rate {})",
        "normal": "Normal(mean {}, SD {})",
        "student_t": "Student-t(centre {}, scale {}, {} degrees of freedom)",
    }[part.family]
    return template.format(*(number(about(value, 7)) for value in part.parameters))


def _worth(part: Distribution) -> str:
    first, second, *_ = component(part).parameters
    if isinstance(part, Beta):
        return f", with mean {number(about(first / (first + second)))} and worth {counted(first + second, 'patient')}"
    if isinstance(part, Gamma):
        return f", with mean {number(about(first / second))} and worth {counted(first, 'event')}"
    return ""
