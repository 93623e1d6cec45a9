"""How far a trial can run, in time or in events: what an open-ended schedule of looks has to cover."""

import math
from itertools import pairwise

from trialdesign.protocol.design import Design
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.truth import hazard, is_drawn, true_values
from trialdesign.protocol.world import Accrual, Delay, DelayByOutcome, Drift, Exponential, MeanAndSd, Uniform

RARE = 21.0  # a bound here is passed in about one trial in e^21, a thousand million


def delay_in(design: Design, scenario: Scenario) -> Delay:
    return design.outcome.delay if scenario.delay is None else scenario.delay


def fixed_end(design: Design, scenario: Scenario) -> float | None:
    """The time of the final analysis, where a trial that does not stop early always has it then."""
    accrual, delay = scenario.accrual or design.accrual, delay_in(design, scenario)
    if accrual.process != "even" or accrual.pause or design.trial.max_events:
        return None
    wait = design.trial.follow_up if design.outcome.type == "time_to_event" else delay
    return arrival(accrual, design.trial.max_patients) + wait if isinstance(wait, float) else None


def latest_end(design: Design, scenario: Scenario, look_every: float) -> float:
    """A time by which every trial is over; infinite where none can be named."""
    accrual, patients = scenario.accrual or design.accrual, design.trial.max_patients
    enrolled = arrival(accrual, patients if accrual.process == "even" else _gamma_bound(patients, RARE))
    if isinstance(accrual.pause, float) and accrual.pause:
        enrolling = 1 - accrual.pause / look_every
        enrolled = (enrolled + accrual.pause) / enrolling if enrolling > 0 else math.inf
    enrolled += max((getattr(arm.opens, "time", None) or 0.0 for arm in design.arms.values()), default=0.0)
    rarity = RARE + math.log(patients)
    if design.outcome.type != "time_to_event":
        return enrolled + _longest(delay_in(design, scenario), rarity)
    limits = [limit for limit in (design.outcome.follow_up, design.trial.follow_up) if limit]
    return enrolled + (min(limits) if limits else _last_event(design, scenario, rarity))


def most_events(design: Design, scenario: Scenario) -> float:
    """A total count that no trial reaches; infinite where none can be named."""
    if any(map(is_drawn, scenario.truth.values())):
        return math.inf
    rarity, drift = RARE + math.log(design.trial.max_patients), scenario.drift
    rate = (max(true_values(design, scenario)) + abs((drift and drift.size) or 0.0)) * _drift_factor(drift)
    dispersion = design.outcome.dispersion if scenario.dispersion is None else scenario.dispersion
    patients, mean = design.trial.max_patients, rate * _longest(design.outcome.exposure, rarity)
    frailty = _gamma_bound(patients / dispersion, RARE) * dispersion if dispersion else patients
    return _gamma_bound(mean * frailty, RARE)


def arrival(accrual: Accrual, patients: float) -> float:
    """The time by which so many patients are expected, pauses aside."""
    rates = accrual.rate if isinstance(accrual.rate, tuple) else (accrual.rate,)
    in_ramp = rates[0] * accrual.ramp_up / 2
    if patients <= in_ramp:
        return math.sqrt(2 * patients * accrual.ramp_up / rates[0])
    return _time_of(patients - in_ramp, (accrual.ramp_up, *accrual.changes_at), rates)


def _time_of(total: float, starts: tuple[float, ...], rates: tuple[float, ...]) -> float:
    """When a piecewise constant rate has added up to `total`."""
    for rate, (start, end) in zip(rates, pairwise((*starts, math.inf)), strict=False):
        if rate and total <= rate * (end - start):
            return start + total / rate
        total -= rate * (end - start)
    return math.inf


def _gamma_bound(shape: float, rarity: float) -> float:
    """A standard gamma (or a Poisson count of this mean) passes this with chance under e^−rarity."""
    return shape + math.sqrt(2 * shape * rarity) + rarity


def _longest(duration: Delay, rarity: float) -> float:
    match duration:
        case DelayByOutcome():
            return max(_longest(duration.event, rarity), _longest(duration.no_event, rarity))
        case Uniform():
            return duration.max
        case Exponential():
            return duration.mean * rarity
        case MeanAndSd(dist="gamma", mean=mean, sd=sd):
            return _gamma_bound((mean / sd) ** 2, rarity) * sd**2 / mean
        case MeanAndSd(mean=mean, sd=sd):
            variance = math.log1p((sd / mean) ** 2)
            return mean * math.exp(math.sqrt(2 * rarity * variance) - variance / 2)
    return duration


def _drift_factor(drift: Drift | None) -> float:
    return max(drift.ratio, 1 / drift.ratio) if drift and drift.ratio else 1.0


def _last_event(design: Design, scenario: Scenario, rarity: float) -> float:
    if any(map(is_drawn, scenario.truth.values())):
        return math.inf
    total = rarity * _drift_factor(scenario.drift)
    curves = {hazard(design, scenario, cell) for cell in range(len(design.cells))}
    powers = [(_time_of(total, tuple(at**shape for at in starts), rates), shape) for shape, starts, rates in curves]
    return max(min(power, 1e30) ** (1 / shape) if shape < 1 else power ** (1 / shape) for power, shape in powers)
