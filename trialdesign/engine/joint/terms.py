"""Terms of a log-density in one variable on the link scale. Every prior and likelihood is made of these."""

import math

import numpy as np

from trialdesign.engine.jit import Record, inline_kernel, kernel, vector_kernel
from trialdesign.engine.numerics.elementary import exp_and_expm1, log_of
from trialdesign.engine.numerics.random import Key, log_gamma
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.solver import BINARY, DRAW, DRAW_SHAPE, MEAN, NORMAL, VARIANCE

GAUSSIAN = 0  # constant − weight × (x − offset)² / 2; flat if the weight is 0
LOGISTIC = 1  # constant + power × x − weight × log(1 + exp(x + offset))
POISSON = 2  # constant + power × x − weight × exp(x)
STUDENT = 3  # constant − power × log(1 + weight × (x − offset)²)

TERM = np.dtype([("form", "i8"), ("power", "f8"), ("weight", "f8"), ("offset", "f8"), ("constant", "f8")])

# What a likelihood needs to know of the outcome. `unit` is one patient's SD on the link scale, roughly.
FAMILY = np.dtype([("outcome", "i8"), ("sd_known", "i8"), ("unit", "f8"), ("dispersion", "f8"), ("pivot", "f8")])


@inline_kernel
def set_term(term: Record, form: int, power: float, weight: float, offset: float) -> None:
    term.form, term.power, term.weight, term.offset, term.constant = form, power, weight, offset, 0.0


@inline_kernel
def set_normal(term: Record, mean: float, sd: float) -> None:
    set_term(term, GAUSSIAN, 0.0, 1 / (sd * sd), mean)
    term.constant = -math.log(sd)


@kernel
def set_likelihood(term: Record, family: Record, outcomes: float, total: float, exposure: float) -> None:
    """Of patients who share one link. Normal outcomes are taken to have the planning SD."""
    if family.outcome == NORMAL:
        set_term(term, GAUSSIAN, 0.0, outcomes / family.unit**2, total / max(outcomes, 1.0))
    elif family.outcome == BINARY:
        set_term(term, LOGISTIC, total, outcomes, 0.0)
    elif family.dispersion:
        set_term(term, LOGISTIC, total, total + outcomes / family.dispersion, family.pivot)
    else:
        set_term(term, POISSON, total, exposure, 0.0)


@kernel
def rough_peak(term: Record) -> tuple[float, float]:
    """The centre and precision of a normal curve that is like the term. The precision is 0 if it has no peak."""
    if term.weight == 0:
        return 0.0, 0.0
    if term.form == GAUSSIAN:
        return term.offset, term.weight
    if term.form == STUDENT:
        return term.offset, 2 * term.power * term.weight
    events = term.power + 0.5
    if term.form == POISSON:
        return math.log(events / term.weight), events
    others = term.weight - term.power + 0.5
    return math.log(events / others) - term.offset, events * others / (events + others)


@inline_kernel
def expand(term: Record, x: float) -> tuple[float, float, float]:
    """The value, the slope and a curvature that is never negative."""
    if term.form == GAUSSIAN:
        gap = x - term.offset
        return term.constant - term.weight * gap * gap / 2, -term.weight * gap, term.weight
    if term.form == STUDENT:
        gap = x - term.offset
        stretch = 1 + term.weight * gap * gap
        curvature = 2 * term.power * term.weight / stretch
        return term.constant - term.power * math.log(stretch), -curvature * gap, curvature
    line, growth = term.constant + term.power * x, math.exp(min(x + term.offset, 600.0))
    if term.form == POISSON:
        return line - term.weight * growth, term.power - term.weight * growth, term.weight * growth
    expected = term.weight * growth / (1 + growth)
    return line - term.weight * math.log(1 + growth), term.power - expected, expected / (1 + growth)


@vector_kernel
def add_term(term: Record, points: Floats, count: int, out: Floats) -> None:
    power, weight, offset, constant = term.power, term.weight, term.offset, term.constant
    if term.form == GAUSSIAN:
        for slot in range(np.uintp(count)):
            gap = points[slot] - offset
            out[slot] += constant - weight / 2 * gap * gap
    elif term.form == STUDENT:
        for slot in range(np.uintp(count)):
            excess = weight * (points[slot] - offset) ** 2
            out[slot] += constant - power * log_of(1 + excess, excess)
    elif term.form == POISSON:
        for slot in range(np.uintp(count)):
            out[slot] += constant + power * points[slot] - weight * exp_and_expm1(points[slot])[0]
    else:
        for slot in range(np.uintp(count)):
            x = points[slot]
            small = exp_and_expm1(-abs(x + offset))[0]
            out[slot] += constant + power * x - weight * (max(x + offset, 0.0) + log_of(1 + small, small))


@kernel
def draw_sd(family: Record, outcomes: float, squares: float, key: Key, cell: int) -> float:
    """A normal cell's SD, given the sum of its squared residuals in units of the planning variance."""
    if family.sd_known:
        return family.unit
    return family.unit * math.sqrt((1 + squares) / 2 / math.exp(log_gamma(key, 64 + cell, (outcomes + 1) / 2)))


@kernel
def mark_unbounded(query: Record, cells: int, out: Floats) -> None:
    """Put in the contract's answers for those cells whose improper prior has met no data."""
    for cell in range(63):
        if (query.arms & cells) >> cell & 1:
            if query.quantity == VARIANCE:
                out[cell] = math.inf
            elif query.quantity in (MEAN, DRAW):
                out[cell] = math.nan
            elif query.quantity == DRAW_SHAPE:
                out[0] = math.nan
