"""What each arm's prior says, and what it is worth."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from trialdesign.model.evidence import distributions, worth
from trialdesign.model.evidence.cache import meta_analysis
from trialdesign.model.evidence.result import LEVELS, Interval, MetaAnalysis
from trialdesign.model.priors import arm_prior
from trialdesign.protocol.design import Design
from trialdesign.protocol.evidence import LINKS, hyperprior, rough_estimate, seen
from trialdesign.protocol.priors import Component, Elicited, Historical, Study, parts_of
from trialdesign.protocol.words.priors import formula
from trialdesign.protocol.world import Outcome

FIGURES = ("mean", "sd", "lower", "median", "upper", "ess", "moment_ess")
_SURPRISING_TAU = 2.5  # times `tau_scale`: its prior gave anything larger about 1%


@dataclass(frozen=True)
class Forest:
    """A meta-analysis beside what its studies saw."""

    names: tuple[str, ...]
    observed: tuple[Interval, ...]  # each study's estimate, between its 95% confidence limits
    fit: MetaAnalysis


@dataclass(frozen=True)
class PriorSummary:
    """On the scale of the arm's own parameter. A figure that does not exist is None, and a remark says why."""

    mixture: tuple[Component, ...] = ()
    mean: float | None = None
    sd: float | None = None
    lower: float | None = None  # of the central 95%
    median: float | None = None
    upper: float | None = None
    ess: float | None = None  # ELIR, in `ess_unit(outcome)`
    moment_ess: float | None = None
    remarks: tuple[str, ...] = ()
    forests: tuple[Forest, ...] = ()  # one for each historical part


def ess_unit(outcome: Outcome) -> str:
    return "events" if outcome.type == "time_to_event" else "patients"


def summarise_priors(design: Design) -> dict[str, PriorSummary]:
    """By arm."""
    return summarise_designs({design.name: design})[design.name]


def summarise_designs(designs: dict[str, Design]) -> dict[str, dict[str, PriorSummary]]:
    """By design and arm. The designs of one protocol share their outcome."""
    owners = {design.arms[arm].prior: (design, arm) for design in designs.values() for arm in design.arms_with_priors}
    known = {prior: _summary(*owner) for prior, owner in owners.items()}
    linked = PriorSummary(remarks=("It has no figures of its own; the design in words gives the model's priors.",))
    return {
        name: dict.fromkeys(design.arms, linked)
        | {arm: known[design.arms[arm].prior] for arm in design.arms_with_priors}
        for name, design in designs.items()
    }


def prior_table(summaries: dict[str, PriorSummary]) -> pd.DataFrame:
    rows = [[getattr(summary, figure) for figure in FIGURES] for summary in summaries.values()]
    table = pd.DataFrame(rows, pd.Index(list(summaries), name="arm"), list(FIGURES), dtype=float)
    return table.assign(remarks=[" ".join(summary.remarks) for summary in summaries.values()])


def _summary(design: Design, arm: str) -> PriorSummary:
    outcome = design.outcome
    if outcome.type == "ordinal":
        return PriorSummary(remarks=("The arms of an ordinal outcome have no priors of their own.",))
    parts = arm_prior(design, arm)
    if not all(map(distributions.is_proper, parts)):
        remark = "The prior is improper (its area is infinite), so it has no mean, interval or effective sample size."
        return PriorSummary(parts, remarks=(remark,))
    mean, sd = map(_finite, worth.moments(parts, outcome))
    lower, median, upper = map(_finite, distributions.from_link(distributions.quantiles(parts, LEVELS), outcome.type))
    ess, remark = worth.elir(parts, outcome)
    remarks, forests = [remark] if remark else [], []
    if sd is None:
        remarks.append(
            f"The tails are so heavy that the prior has no finite {'SD' if mean is not None else 'mean or SD'}."
        )
    for part in parts_of(design.arms[arm].prior):
        if isinstance(part, Elicited) and part.weight != 0:
            remarks.append(_implications(part, outcome))
        elif isinstance(part, Historical) and part.weight != 0:
            forests.append(_forest(part, outcome))
            remarks += _heterogeneity(part, forests[-1].fit, outcome)
    moment_ess = None if sd is None else _finite(worth.moment_ess(parts, outcome))
    return PriorSummary(parts, mean, sd, lower, median, upper, _finite(ess), moment_ess, tuple(remarks), tuple(forests))


def _finite(value: float | None) -> float | None:
    return float(value) if value is not None and math.isfinite(value) else None


def _implications(statement: Elicited, outcome: Outcome) -> str:
    from trialdesign.model.evidence.elicitation import elicited

    part, values = elicited(statement, outcome.type), np.array(statement.between or statement.quantiles)
    below = distributions.cumulative(part, distributions.to_link(values, outcome.type))
    chances = [f"{chance:.1%} below {value:,.10g}" for chance, value in zip(below, values, strict=True)]
    if statement.between:
        chances[1] = f"{1 - below[1]:.1%} above {values[1]:,.10g}"
    scale = f" on the {LINKS[outcome.type]}" if part.family == "normal" and outcome.type != "normal" else ""
    return f"The statement gives {formula(part)}{scale}, which puts {', '.join(chances[:-1])} and {chances[-1]}."


def _heterogeneity(prior: Historical, fit: MetaAnalysis, outcome: Outcome) -> list[str]:
    scale = hyperprior(prior, outcome).tau_scale
    if fit.tau.median <= _SURPRISING_TAU * scale:
        return []
    return [
        f"The studies differ more than tau_scale = {scale:.4g} expects (tau is about {fit.tau.median:.3g}), so the "
        "prior may be too sure. Check the studies, or raise tau_scale."
    ]


def _forest(prior: Historical, outcome: Outcome) -> Forest:
    names = tuple(study.name or f"Study {place}" for place, study in enumerate(prior.rows, 1))
    return Forest(names, tuple(_observed(study, outcome) for study in prior.rows), meta_analysis(prior, outcome))


def _observed(study: Study, outcome: Outcome) -> Interval:
    """Exact limits: Clopper and Pearson's for a probability, and Garwood's for a rate, widened for overdispersion."""
    data, low, high = seen(study, outcome), LEVELS[0], LEVELS[-1]
    if outcome.type == "normal":
        centre, variance = rough_estimate(data, outcome)
        return Interval(*(centre + math.sqrt(variance) * special.ndtri(LEVELS)).tolist())
    events, size = (each / (1 + data.dispersion * data.value) for each in data[:2])
    if outcome.type == "binary":
        lower = special.betaincinv(events, size - events + 1, low) if events else 0.0
        upper = special.betaincinv(events + 1, size - events, high) if events < size else 1.0
    else:
        lower = special.gammaincinv(events, low) / size if events else 0.0
        upper = special.gammaincinv(events + 1, high) / size
    return Interval(float(lower), events / size, float(upper))
