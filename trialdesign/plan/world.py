"""A scenario, lowered to the engine's record."""

import math
from itertools import accumulate

import numpy as np

from trialdesign.engine import world as codes
from trialdesign.engine.jit import Record
from trialdesign.engine.numerics.random import Key
from trialdesign.model.latents import hazard_edges
from trialdesign.model.solvers.lowering import fill_periods
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import centre_and_scale
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.truth import category_probabilities, hazard, times_odds, true_values
from trialdesign.protocol.world import (
    Accrual,
    DelayByOutcome,
    Drift,
    DropoutOverTime,
    Duration,
    Exponential,
    MeanAndSd,
    Outcome,
    Uniform,
)

DRIFTS = {"linear": codes.LINEAR, "step": codes.STEP, "seasonal": codes.SEASONAL}


def lower_world(design: Design, scenario: Scenario, key: Key) -> Record:
    world = np.zeros(1, codes.WORLD)[0]
    world["key"] = key
    changed = {name: getattr(scenario, name) for name in ("delay", "dropout", "dispersion")}
    outcome = design.outcome.model_copy(update={name: value for name, value in changed.items() if value is not None})
    _fill_common(world, design, outcome, scenario.accrual or design.accrual)
    if scenario.sd is not None:
        by_arm = scenario.sd if isinstance(scenario.sd, dict) else dict.fromkeys(design.arms, scenario.sd)
        world["sd"][: len(design.cells)] = [by_arm[cell.arm] for cell in design.cells]
    if scenario.drift:
        _fill_drift(world, scenario.drift)
    _fill_curves(world, design, scenario)
    world["plain"] = world["in_order"] and not scenario.drift and not (design.subgroups or design.covariates)
    for place, (name, covariate) in enumerate(design.covariates.items()):
        effect = (scenario.covariate_effects or {}).get(name, 0.0)
        world["covariate_effects"][place] = effect * centre_and_scale(covariate)[1]
    return world


def fill_assumed_world(world: Record, design: Design) -> None:
    _fill_common(world, design, design.outcome, design.accrual)
    if design.outcome.missing == "failure":  # the posterior is already of the outcome with dropouts counted in
        world["dropout"] = 0.0
    fill_periods(world["periods"], design)
    starts = hazard_edges(design)[:-1]
    world["curves"]["pieces"] = len(design.outcome.categories or starts)
    world["curves"]["edges"][:, : len(starts)] = starts
    world["curves"]["shape"] = world["curves"]["levels"] = 1.0


def _fill_common(world: Record, design: Design, outcome: Outcome, accrual: Accrual) -> None:
    world["until"] = math.inf
    _fill_accrual(world, accrual)
    delay = outcome.delay
    if isinstance(delay, DelayByOutcome):
        world["delay_by_outcome"], world["event_delay"] = True, _duration(delay.event)
    world["delay"] = _duration(delay.no_event if isinstance(delay, DelayByOutcome) else delay)
    world["in_order"] = isinstance(delay, int | float) and outcome.type != "time_to_event"
    if isinstance(outcome.dropout, DropoutOverTime):
        world["loss_hazard"] = -math.log1p(-outcome.dropout.probability) / outcome.dropout.by
    else:
        world["dropout"] = outcome.dropout
    worst = 0 if outcome.higher_is_better else len(outcome.categories or (0, 1)) - 1
    world["missing_value"] = worst if outcome.missing == "failure" else math.nan
    world["follow_up"], world["sd"] = outcome.follow_up or math.inf, outcome.sd or 0.0
    world["exposure"], world["dispersion"] = _duration(outcome.exposure), outcome.dispersion
    chances = [each.probability if each.dist == "binary" else 0.0 for each in design.covariates.values()]
    world["covariate_count"], world["covariate_chances"][: len(chances)] = len(chances), chances
    shares = [subgroup.share for subgroup in design.subgroups.values()]
    world["subgroups_up_to"][: len(shares)] = np.cumsum(shares) / (sum(shares) or 1)


def _fill_accrual(world: Record, accrual: Accrual) -> None:
    rates, starts = np.atleast_1d(accrual.rate), np.array([0.0, *accrual.changes_at])
    arrivals = rates[:-1] * np.diff(starts)
    arrivals[:1] -= rates[0] * accrual.ramp_up / 2
    world["poisson"], world["ramp_up"], world["rate_count"] = accrual.process == "poisson", accrual.ramp_up, len(rates)
    world["rates"][: len(rates)], world["rate_starts"][: len(rates)] = rates, starts
    world["gap"] = 1 / rates[0]
    world["expected_before"][1 : len(rates)] = np.cumsum(arrivals)
    if accrual.pause == "until_outcomes":
        world["pause_for_outcomes"] = True
    else:
        world["pause"] = accrual.pause


def _duration(duration: Duration) -> tuple[int, float, float]:
    match duration:
        case Exponential(mean=mean):
            return codes.GAMMA, 1.0, mean
        case MeanAndSd(dist="gamma", mean=mean, sd=sd):
            return codes.GAMMA, (mean / sd) ** 2, sd**2 / mean
        case MeanAndSd(mean=mean, sd=sd):
            variance = math.log1p((sd / mean) ** 2)
            return codes.LOGNORMAL, math.log(mean) - variance / 2, math.sqrt(variance)
        case Uniform(min=low, max=high):
            return codes.UNIFORM, low, high - low
        case _:
            return codes.CONSTANT, duration, 0.0


def _fill_drift(world: Record, drift: Drift) -> None:
    world["drift"], world["drift_time"] = DRIFTS[drift.shape], drift.at or drift.period or 0.0
    world["drift_size"], world["drift_log_ratio"] = drift.size or 0.0, math.log(drift.ratio or 1.0)


def _fill_curves(world: Record, design: Design, scenario: Scenario) -> None:
    """Each arm's curve is stored for a truth of 1, so that a drawn or drifting truth scales it."""
    for cell, (curve, value) in enumerate(zip(world["curves"], true_values(design, scenario), strict=False)):
        if design.outcome.type == "time_to_event":
            shape, starts, rates = hazard(design, scenario, cell)
            curve["pieces"], curve["shape"] = len(rates), shape
            curve["edges"][: len(rates)] = np.power(starts, shape)
            curve["levels"][: len(rates)] = np.divide(rates, value or 1.0)
        elif design.outcome.type == "ordinal":
            at_most = [
                times_odds(min(total, 1.0), value)
                for total in accumulate(category_probabilities(design, scenario, cell))
            ]
            curve["pieces"], curve["levels"][: len(at_most)] = len(at_most), at_most
