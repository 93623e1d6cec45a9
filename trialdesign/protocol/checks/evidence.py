"""Checks of priors that come from earlier studies or from an expert's statement."""

import math

from trialdesign.protocol.checks.common import OUTCOME_NAMES, increases, required, unused
from trialdesign.protocol.evidence import LINKS, MAX_STUDIES, hyperprior, pooled, rough_estimate
from trialdesign.protocol.priors import Elicited, Evidence, Historical, Study
from trialdesign.protocol.problems import Faults, gather, listed, under
from trialdesign.protocol.reading import percent_hint
from trialdesign.protocol.world import Outcome

_FIGURES = ("patients", "events", "exposure", "mean", "sd", "se")
_CONTRADICTION = 3.0  # standard deviations
_WIDEST_LOG = 10.0  # a `tau_scale` past this lets studies differ by more than floating point holds
_NARROWEST = 1e-6  # on the link scale, in a normal outcome's SDs
_MOST_QUANTILES = 20


def check_evidence(part: Evidence, outcome: Outcome) -> Faults:
    if isinstance(part, Elicited):
        yield from _elicited(part, outcome)
        return
    faults = list(under(("studies",), _studies(part.rows, outcome)))
    yield from faults
    if isinstance(part, Historical) and not faults:
        yield from _hyperprior(part, outcome)


def study_keys(outcome: Outcome) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The figures that a study must give, and those that it may."""
    if outcome.type == "binary":
        return ("patients", "events"), ()
    if outcome.type == "normal":
        return ("mean",), ("patients", "sd", "se")
    if outcome.type == "count" and not outcome.given("exposure"):  # each patient is one unit of exposure
        return ("events",), ("exposure", "patients")
    return ("events", "exposure"), ("patients",)


def check_study(study: Study, outcome: Outcome) -> Faults:
    needed, optional = study_keys(outcome)
    reason = f"with {OUTCOME_NAMES[outcome.type]}"
    for key in needed:
        yield from required(study, key, reason)
    foreign = [key for key in _FIGURES if key not in (*needed, *optional)]
    yield from unused(study, foreign, f"{reason}, whose studies give {listed((*needed, *optional))}")
    if outcome.type == "normal" and not study.given("se"):
        yield from required(study, "patients", "unless the study gives `se`")
    if outcome.type == "count" and "exposure" in optional and not study.given("patients"):
        yield from required(study, "exposure", "unless the study gives `patients`")
    if outcome.type in ("binary", "time_to_event") and study.patients and (study.events or 0) > study.patients:
        yield ("events",), f"is more than the study's {study.patients:,} patients"
    if study.se and study.sd and study.patients and not 0.5 < study.se * math.sqrt(study.patients) / study.sd < 2:
        yield ("se",), f"is far from sd / √patients, which is {study.sd / math.sqrt(study.patients):.3g}"


def _studies(studies: tuple[Study, ...], outcome: Outcome) -> Faults:
    if not 1 <= len(studies) <= MAX_STUDIES:
        yield (), f"must hold from 1 to {MAX_STUDIES} studies"
        return
    faults = [fault for at, study in enumerate(studies) for fault in under((at,), gather(check_study(study, outcome)))]
    yield from faults
    if not faults:
        for study in studies:  # an unsound figure stops the checks that rest on all of them
            _ = [getattr(study, key) for key in _FIGURES]


def _hyperprior(part: Historical, outcome: Outcome) -> Faults:
    mean, mean_sd, tau_scale = hyperprior(part, outcome)
    level, variance = rough_estimate(pooled(part.rows, outcome), outcome)
    link, least = LINKS[outcome.type], _NARROWEST * (outcome.sd or 1.0)
    if narrow := [key for key in ("mean_sd", "tau_scale") if (getattr(part, key) or least) < least]:
        yield (narrow[0],), f"must be at least {least:g}, which is as good as 0"
    elif outcome.type != "normal" and (part.tau_scale or 0) > _WIDEST_LOG:
        yield ("tau_scale",), f"is on the scale of the {link}, where 1 is already large; the limit is {_WIDEST_LOG:g}"
    elif outcome.type != "normal" and abs(mean - level) > 5 * _WIDEST_LOG:
        yield ("mean" if part.given("mean") else "mean_sd",), f"is too far from the studies' {link}, about {level:.3g}"
    elif abs(level - mean) > _CONTRADICTION * math.sqrt(mean_sd**2 + tau_scale**2 + variance):
        yield (
            ("mean_sd",),
            f"Normal({mean:g}, {mean_sd:g}) contradicts the studies, whose {link} is about {level:.4g}, and would drag "
            "the prior away from them; centre it with `mean`, widen it, or leave both out",
        )


def _elicited(part: Elicited, outcome: Outcome) -> Faults:
    interval, quantiles = ("most_likely", "between", "probability"), ("quantiles", "probabilities")
    given = tuple(key for key in (*interval, *quantiles) if part.given(key))
    if given not in (interval, quantiles):
        yield (
            (),
            "an elicited prior takes `most_likely`, `between` and `probability`, or `quantiles` and `probabilities`",
        )
    elif part.quantiles is not None and part.probabilities is not None:
        yield from _values("quantiles", part.quantiles, outcome, inside=True)
        if not increases(part.probabilities):
            yield ("probabilities",), "must increase"
        if len(part.quantiles) != len(part.probabilities) or not 2 <= len(part.quantiles) <= _MOST_QUANTILES:
            yield ("quantiles",), f"must hold from 2 to {_MOST_QUANTILES} values, one for each of `probabilities`"
    elif part.between is not None and part.most_likely is not None:
        faults = list(_values("between", part.between, outcome, inside=False))
        yield from faults
        if len(part.between) != 2:
            yield ("between",), "must hold two values, as [low, high]"
        elif not faults and not part.between[0] < part.most_likely < part.between[1]:
            yield ("most_likely",), "must lie inside `between`"


def _values(key: str, values: tuple[float, ...], outcome: Outcome, inside: bool) -> Faults:
    """`inside`: not even at an end of the parameter's range."""
    if not increases(values):
        yield (key,), "must increase"
    if outcome.type == "normal" or not values:
        return
    highest = 1 if outcome.type == "binary" else math.inf
    if min(values) < 0 or max(values) > highest or (inside and (min(values) == 0 or max(values) == highest)):
        hint = percent_hint(max(values)) if highest < max(values) <= 100 else ""
        yield (key,), f"must lie between 0 and 1{hint}" if outcome.type == "binary" else "must be positive"
