"""The plain arithmetic of earlier studies: rough estimates, the meta-analysis's own priors, and the power prior."""

import math
from collections.abc import Sequence
from statistics import fmean, variance
from typing import NamedTuple

from trialdesign.protocol.priors import DEFAULTS, Component, Historical, Power, Study
from trialdesign.protocol.world import Outcome, mean_duration

MAX_STUDIES = 500
MOST_FITTED = 8  # components of a historical prior, the robust one aside
LINKS = {"binary": "log odds", "normal": "mean", "count": "log mean count", "time_to_event": "log hazard"}


class Seen(NamedTuple):
    """A study's sufficient statistics."""

    value: float  # events, or the mean
    size: float  # patients (binary), exposure, or the mean's precision
    dispersion: float = 0.0  # of the total count: its variance is mean + dispersion × mean²


class Estimate(NamedTuple):
    link: float
    variance: float


class Hyperprior(NamedTuple):
    """The studies' mean ~ Normal(mean, mean_sd), and the SD between them ~ HalfNormal(tau_scale)."""

    mean: float
    mean_sd: float
    tau_scale: float


def seen(study: Study, outcome: Outcome) -> Seen:
    patients, events = study.patients or 0, study.events or 0
    if outcome.type == "binary":
        return Seen(events, patients)
    if outcome.type == "normal":
        assert study.mean is not None and outcome.sd is not None
        return Seen(study.mean, study.se**-2 if study.se else patients / (study.sd or outcome.sd) ** 2)
    exposure = study.exposure or patients
    if not outcome.dispersion:
        return Seen(events, exposure)
    return Seen(events, exposure, outcome.dispersion / (patients or exposure / mean_duration(outcome.exposure)))


def rough_estimate(data: Seen, outcome: Outcome) -> Estimate:
    """With half an event added, so that a study without any has one too."""
    if outcome.type == "normal":
        return Estimate(data.value, 1 / data.size)
    events = data.value + 0.5
    if outcome.type == "binary":
        others = data.size + 1 - events
        return Estimate(math.log(events / others), 1 / events + 1 / others)
    return Estimate(math.log(events / data.size), 1 / events + data.dispersion)


def pooled(studies: Sequence[Study], outcome: Outcome) -> Seen:
    """As if all were one study. Overdispersed counts are scaled to the Poisson counts that they are worth."""
    rows = [seen(study, outcome) for study in studies]
    if outcome.type == "normal":
        precision = math.fsum(row.size for row in rows)
        return Seen(math.fsum(row.value * (row.size / precision) for row in rows), precision)
    rate = math.fsum(row.value for row in rows) / math.fsum(row.size for row in rows)
    worth = [(row, 1 / (1 + row.dispersion * rate * row.size)) for row in rows]
    return Seen(math.fsum(row.value * each for row, each in worth), math.fsum(row.size * each for row, each in worth))


def rough_tau(studies: Sequence[Study], outcome: Outcome) -> float:
    """The SD between the studies that chance does not explain."""
    if len(studies) < 2:
        return 0.0
    estimates = [rough_estimate(seen(study, outcome), outcome) for study in studies]
    return math.sqrt(max(variance(each.link for each in estimates) - fmean(each.variance for each in estimates), 0))


def hyperprior(prior: Historical, outcome: Outcome) -> Hyperprior:
    """Defaults follow the outcome's origin and unit, and widen where the studies would contradict them."""
    level = rough_estimate(pooled(prior.rows, outcome), outcome).link
    one_patient = {"binary": 2.0, "normal": outcome.sd or 1.0}.get(outcome.type, 1.0)  # its SD on the link scale
    tau_scale = prior.tau_scale or max(one_patient, rough_tau(prior.rows, outcome)) / 2
    # Only log odds have a natural origin. A stated `mean_sd` is about 0, as is usual.
    mean = prior.mean if prior.mean is not None else 0.0 if prior.mean_sd or outcome.type == "binary" else level
    usual = 20 * max(tau_scale, one_patient / 2) if outcome.type == "normal" else max(2.0, tau_scale)
    return Hyperprior(mean, prior.mean_sd or max(usual, abs(level - mean) / 2), tau_scale)


def discounted(prior: Power, outcome: Outcome) -> Component:
    value, size, _ = pooled(prior.rows, outcome)
    default, fraction = DEFAULTS[outcome.type], prior.fraction
    if outcome.type == "normal":
        return Component(1.0, "normal", (value, (fraction * size) ** -0.5))
    first, second = default.parameters
    rest = size - value if outcome.type == "binary" else size
    return default._replace(parameters=(first + fraction * value, second + fraction * rest))
