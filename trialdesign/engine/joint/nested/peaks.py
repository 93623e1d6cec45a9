"""The normal approximation of one stratum, which says where its grid must lie."""

import math

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.joint.nested.layout import ARM_TIE, CONTROL_TIE, Star, tie_of
from trialdesign.engine.joint.strata import log_prior
from trialdesign.engine.joint.terms import expand, rough_peak, set_normal
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.solver import NO_ARM, NORMAL


@kernel
def enter(state: Record, grid: Record, choice: int, spread: float) -> None:
    """Set the prior and the ties of a stratum."""
    state.prior = state.components[choice]
    if state.unbounded:  # any stand-in leaves the cells' differences as they are
        set_normal(state.prior, 0.0, state.family.unit)
    grid.ties[ARM_TIE].mean, grid.ties[ARM_TIE].sd = 0.0 if state.effect_sd else state.effect_mean, spread
    grid.ties[CONTROL_TIE].mean = -state.effect_mean if state.effect_sd else 0.0
    grid.ties[CONTROL_TIE].sd = state.effect_sd


@inline_kernel
def _start(state: Record, grid: Record) -> None:
    centre, precision = rough_peak(state.prior)
    total = centre * precision
    for cell in range(state.cells):
        own, weight = rough_peak(state.likelihoods[cell])
        total, precision = total + own * weight, precision + weight
    grid.hub = total / precision
    for cell in range(state.cells):
        own, weight = rough_peak(state.likelihoods[cell])
        grid.modes[cell] = own if weight else grid.hub


@inline_kernel
def _newton(state: Record, grid: Record) -> tuple[float, float]:
    """One step. Returns the log evidence by the quadratic that it rests on, and its squared length in SDs."""
    value, pull, precision = expand(state.prior, grid.hub) if state.control == NO_ARM else (0.0, 0.0, 0.0)
    stretch = 1.0
    for cell in range(state.cells):
        tie, mode = tie_of(state, grid, cell), grid.modes[cell]
        own, slope, curvature = expand(state.likelihoods[cell], mode)
        if cell == state.control:
            prior, prior_slope, prior_curvature = expand(state.prior, mode)
            own, slope, curvature = own + prior, slope + prior_slope, curvature + prior_curvature
        gap, variance = grid.hub + tie.mean - mode, tie.sd**2
        shrink, centred = 1 / (1 + curvature * variance), slope - curvature * gap
        value += own + gap * (slope + centred) / 2 + centred * centred * variance * shrink / 2
        pull, precision = pull + centred * shrink, precision + curvature * shrink
        state.slopes[cell], grid.curvatures[cell], stretch = slope, curvature, stretch / shrink
        if stretch > 1e200:
            value, stretch = value - math.log(stretch) / 2, 1.0
    limit = math.inf if state.family.outcome == NORMAL else 1.0  # a quadratic is no guide further off
    move = min(max(pull / precision, -2 * limit), 2 * limit)
    grid.hub, grid.hub_sd, length = grid.hub + move, 1 / math.sqrt(precision), pull * pull / precision
    for cell in range(state.cells):
        tie, curvature = tie_of(state, grid, cell), grid.curvatures[cell]
        move = (grid.hub + tie.mean - grid.modes[cell] + tie.sd**2 * state.slopes[cell]) / (1 + curvature * tie.sd**2)
        grid.modes[cell] += min(max(move, -limit), limit) if state.likelihoods[cell].weight else move
        length = max(length, move * move * curvature, abs(move) / limit if curvature else 0.0)
    return value + (pull * pull / precision - math.log(stretch * precision)) / 2, length


@kernel
def approximate(star: Star, index: int) -> float:
    """The stratum's rough log evidence, or NaN."""
    state = star.state
    grid, stratum = state.grids[index], state.strata.each[index]
    enter(state, grid, stratum.choice, stratum.value)
    if index and state.strata.each[index - 1].choice == stratum.choice:
        grid.hub = state.grids[index - 1].hub
        for cell in range(state.cells):
            grid.modes[cell] = state.grids[index - 1].modes[cell]
    else:
        _start(state, grid)
    for _ in range(200):
        evidence, length = _newton(state, grid)
        if length < 0.3:
            return evidence
    return math.nan


@kernel
def log_density(state: Record, choice: int, spread: float, point: Floats) -> float:
    """Of the hub, the cells' links, which follow it in `point`, and the spread's logarithm."""
    grid, hub = state.grids[0], point[0]
    enter(state, grid, choice, spread)
    total = log_prior(state.strata, spread) + expand(state.prior, point[1 + state.control])[0]
    for cell in range(state.cells):
        tie, link = tie_of(state, grid, cell), point[1 + cell]
        total += expand(state.likelihoods[cell], link)[0]
        total -= ((link - hub - tie.mean) / tie.sd) ** 2 / 2 + math.log(tie.sd) if tie.sd else 0.0
    return total
