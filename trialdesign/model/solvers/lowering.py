"""What the solvers of joint models share: the outcome and the priors, lowered to the engine's records."""

import math

import numpy as np
from scipy.special import betaln, gammainccinv, gammaln

from trialdesign.engine import solver
from trialdesign.engine.jit import Record
from trialdesign.engine.joint import strata as ladders
from trialdesign.engine.joint.terms import GAUSSIAN, LOGISTIC, POISSON
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.model.datasets import Dataset
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import Ed50, HalfNormal, InverseGamma, Spread, period_ends, unit_sd
from trialdesign.protocol.priors import Component
from trialdesign.protocol.world import Outcome, mean_duration

# A query beyond the contract. `out` brings a point and takes the answer; `control` and `shift` name the stratum.
LOG_DENSITY = -1

OUTCOMES = {
    "binary": solver.BINARY,
    "normal": solver.NORMAL,
    "count": solver.COUNT,
    "time_to_event": solver.TIME_TO_EVENT,
    "ordinal": solver.ORDINAL,
}


def fill_family(family: Record, outcome: Outcome) -> None:
    family["outcome"], family["sd_known"], family["unit"] = OUTCOMES[outcome.type], outcome.sd_known, unit_sd(outcome)
    if outcome.dispersion:
        family["dispersion"] = outcome.dispersion
        family["pivot"] = math.log(outcome.dispersion * mean_duration(outcome.exposure))


def prior_term(part: Component) -> tuple[int, float, float, float, float]:
    """With the constant that weighs it against the other components."""
    log_weight = math.log(part.weight)
    match part.family, part.parameters:
        case "beta", (a, b):
            return LOGISTIC, a, a + b, 0.0, log_weight - betaln(a, b)
        case "gamma", (shape, rate):
            return POISSON, shape, rate, 0.0, log_weight + shape * math.log(rate) - gammaln(shape) if rate else 0.0
        case "normal", (mean, sd):
            return GAUSSIAN, 0.0, sd**-2, mean, log_weight - math.log(sd * math.sqrt(2 * math.pi))
        case "flat", ():
            return GAUSSIAN, 0.0, 0.0, 0.0, 0.0
    raise ValueError(f"A joint model takes no {part.family} prior.")


def fill_strata(strata: Record, hyperprior: Spread | Ed50 | None, choices: int, design: Design) -> None:
    strata["choices"], strata["step"], strata["largest_share"] = choices, 0.4, 0.45
    match hyperprior:
        case HalfNormal(scale=scale):
            strata["prior"], strata["first"], strata["reach"] = ladders.HALF_NORMAL, scale, 2 * scale
        case InverseGamma(shape=shape, scale=scale):
            strata["prior"], strata["first"], strata["second"] = ladders.INVERSE_GAMMA, shape, scale
            strata["start"], strata["reach"] = math.log(scale / gammainccinv(shape, 1e-9)) / 2, unit_sd(design.outcome)
            strata["step"] = min(0.35, 0.5 / math.sqrt(shape))
        case Ed50(median=median, sd=sd):
            # Given the ED50 a low dose is pinned to the others, so the rungs must be close.
            strata["prior"], strata["first"], strata["second"] = ladders.LOGNORMAL, math.log(median), sd
            strata["start"], strata["reach"] = math.log(median) - 5.5 * sd, median * math.exp(3 * sd)
            strata["step"], strata["largest_share"] = min(sd, 1.0) / 2.5, 0.25
        case _:
            strata["prior"], strata["first"], strata["step"] = ladders.FIXED, hyperprior or 1.0, 1.0
    strata["bend_share"] = 1.0
    if _sets_margins_within_a_hierarchy(design):  # such a probability changes fast as the spread passes the margin
        strata["bend_share"], strata["step"] = 0.2, strata["step"] * 0.6


def _sets_margins_within_a_hierarchy(design: Design) -> bool:
    equates = any(each.probability == "equivalent" for _, rule in design.rules for each in rule.conditions)
    replaces = any(rule.then == "replace_control" for rule in design.efficacy)
    return bool(design.model and design.model.borrow == "arms") and (replaces or (equates and not design.control))


def glances_pay(design: Design) -> bool:
    """They are wasted where allocation goes on to want the whole posterior, unless forecasts outnumber the looks."""
    return design.allocation.rule in ("fixed", "ucb") or bool(design.predictive_conditions)


def fill_periods(record: Record, design: Design) -> None:
    periods = design.model and design.model.periods
    ends = period_ends(periods, design.trial.max_patients) if periods else ()
    record["number"], record["by_time"] = len(ends) + 1, bool(periods and periods.time)
    record["ends"][: len(ends)] = ends


def log_density(own: solver.Solver, dataset: Dataset, point: Floats, hyperparameter: float, choices: int) -> float:
    """A joint solver's own, up to a constant, with the hyperparameter on the log scale."""
    query, out, each = np.zeros(1, solver.QUERY)[0], np.zeros(solver.ANSWER_SIZE), []
    for choice in range(choices):
        query["quantity"], query["control"], query["shift"], out[: len(point)] = (
            LOG_DENSITY,
            choice,
            hyperparameter,
            point,
        )
        own.solve(own.memory, dataset.data, dataset.patients, query, out)
        each.append(out[0])
    return float(np.logaddexp.reduce(each))
