"""The log posterior density of the latent variables within one stratum, at many points at once."""

import math

import numpy as np

from trialdesign.engine.elementary import exp_and_expm1, log_of
from trialdesign.engine.jit import Record, inline_kernel, kernel, vector_kernel
from trialdesign.engine.joint.regression.layout import Regression
from trialdesign.engine.joint.strata import log_prior
from trialdesign.engine.joint.terms import add_term, set_normal
from trialdesign.engine.laplace import Floats
from trialdesign.engine.solver import BINARY, NORMAL

_RUN = 512  # rows whose factors, each at most 2, cannot overflow
_WIDE, _WIDE_NORMAL = 100.0, 1e6  # the SD of the stand-in for an improper prior without data; the latter in units


@kernel
def enter(state: Record, choice: int, hyperparameter: float) -> None:
    """Set the priors and loadings of a stratum."""
    informed, state.unbounded = 0, 0
    for cell in range(state.cells):
        informed |= int(state.unadjusted[cell].weight > 0) << cell
    for index in range(state.work.fit.parameters):
        latent = state.latents[index]
        if latent.options == 0:
            set_normal(latent.prior, 0.0, hyperparameter)
            continue
        latent.prior = latent.components[choice % latent.options]
        choice //= latent.options
        if latent.prior.weight == 0 and not latent.anchored & informed:
            state.unbounded |= latent.anchored
            set_normal(latent.prior, 0.0, _WIDE_NORMAL * state.family.unit if state.family.outcome == NORMAL else _WIDE)
    if state.curve:
        _bend_curve(state, hyperparameter)


@inline_kernel
def _bend_curve(state: Record, ed50: float) -> None:
    low, high = math.inf, 0.0
    for arm in range(state.width):
        dose = state.doses[arm]
        state.link[arm] = 1 / (1 + (ed50 / dose) ** state.hill) if dose else 0.0
        low, high = min(low, state.link[arm]), max(high, state.link[arm])
    for cell in range(state.cells):
        state.loadings[cell, state.curve + cell // state.width] = (state.link[cell % state.width] - low) / (high - low)


@vector_kernel
def _add_multiple(factor: float, source: Floats, count: int, out: Floats) -> None:
    for slot in range(np.uintp(count)):
        out[slot] += factor * source[slot]


@vector_kernel
def _clear(count: int, out: Floats) -> None:
    for slot in range(np.uintp(count)):
        out[slot] = 0.0


@vector_kernel
def _add_row(state: Record, row: Record, count: int) -> None:
    link, first_covariate = state.link[:], state.cells + state.periods.number
    own, period = state.values[row.cell], state.values[state.cells + row.period]
    piece = state.values[first_covariate + state.covariates + row.piece]
    for slot in range(np.uintp(count)):
        link[slot] = own[slot] + period[slot] + piece[slot]
    for covariate in range(state.covariates):
        _add_multiple(row.covariates[covariate], state.values[first_covariate + covariate], count, link)
    if not (state.covariates and state.family.outcome == BINARY):
        add_term(row.term, link, count, state.fits[row.cell])
        return
    # One patient a row: logarithms would take half of the time, so their arguments are multiplied together.
    value, fits, product = row.total, state.fits[row.cell], state.product
    for slot in range(np.uintp(count)):
        fits[slot] += value * link[slot] - max(link[slot], 0.0)
    for slot in range(np.uintp(count)):
        product[slot] *= 1 + exp_and_expm1(-abs(link[slot]))[0]


@vector_kernel
def _add_rows(model: Regression, first: int, count: int, out: Floats) -> None:
    state, product = model.state, model.state.product
    for slot in range(np.uintp(count)):
        product[slot] = 1.0
    for row in range(first, min(first + _RUN, state.rows)):
        _add_row(state, model.rows[row], count)
    for slot in range(np.uintp(count)):
        out[slot] -= log_of(product[slot], product[slot] - 1)


@vector_kernel
def _add_unknown_sd(state: Record, cell: int, count: int, out: Floats) -> None:
    """With the cell's own SD integrated out. Its row of `fits` is left holding the squared residuals."""
    fits, within, power = state.fits[cell], state.squares[cell], (state.outcomes[cell] + 1) / 2
    for slot in range(np.uintp(count)):
        fits[slot] = within - 2 * fits[slot]
    for slot in range(np.uintp(count)):
        out[slot] -= power * log_of(1 + fits[slot], fits[slot])


@kernel
def log_density(model: Regression, points: Floats, count: int, out: Floats) -> None:
    """Also leaves the outputs at each point in `values`."""
    state = model.state
    _clear(count, out)
    for latent in range(state.work.fit.parameters):
        add_term(state.latents[latent].prior, points[latent], count, out)
    for output in range(state.outputs):
        _clear(count, state.values[output])
        for latent in range(state.work.fit.parameters):
            if state.loadings[output, latent]:
                _add_multiple(state.loadings[output, latent], points[latent], count, state.values[output])
    for cell in range(state.cells):
        _clear(count, state.fits[cell])
    for first in range(0, state.rows, _RUN):
        _add_rows(model, first, count, out)
    for cell in range(state.cells):
        if state.family.outcome == NORMAL and not state.family.sd_known:
            _add_unknown_sd(state, cell, count, out)
        else:
            _add_multiple(1.0, state.fits[cell], count, out)


@kernel
def density_at(model: Regression, choice: int, hyperparameter: float, point: Floats) -> float:
    """Of the latent variables and the hyperparameter's logarithm."""
    fit = model.state.work.fit
    enter(model.state, choice, hyperparameter)
    for latent in range(fit.parameters):
        fit.points[latent, 0] = point[latent]
    log_density(model, fit.points, 1, fit.logs)
    return fit.logs[0] + log_prior(model.state.strata, hyperparameter)
