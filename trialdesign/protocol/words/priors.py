"""Priors, and distributions of the truth, in words."""

from trialdesign.protocol.priors import (
    Beta,
    Component,
    Distribution,
    Gamma,
    Mixture,
    Normal,
    Prior,
    component,
    components,
)
from trialdesign.protocol.words.text import Sentence, about, by_default, counted, number, say, series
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
        return by_default(kind[default.family] + ("" if default.family == "flat" else _formula(default)))
    if isinstance(prior, Mixture):
        parts = (say("{} with weight {}", _name(part), part.weight or 0.0) for part in prior.mixture)
        stated = say("a mixture of {}", series(parts))
    else:
        stated = say("{}{}", _name(prior), _worth(prior))
    if not prior.robust:
        return stated
    vague = _formula(components(prior, outcome)[-1])
    return say("{}; made robust by giving weight {} to the vague {}", stated, prior.robust, vague)


def describe_draw(distribution: Distribution) -> str:
    return f"drawn for each trial from {_name(distribution)}"


def _name(part: Distribution) -> str:
    formula = _formula(component(part))
    if isinstance(part, Normal) and part.dist != "normal":
        return f"{formula} on the {'logarithm' if part.dist == 'lognormal' else 'log odds'}"
    return formula


def _formula(part: Component) -> str:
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
