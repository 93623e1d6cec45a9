"""The log posterior density of the latent variables within one stratum, at many points at once."""

import math

from trialdesign.engine.jit import Record, at, inline_kernel, kernel, vector_kernel
from trialdesign.engine.joint.regression.layout import Regression
from trialdesign.engine.joint.strata import log_prior
from trialdesign.engine.joint.terms import LOGISTIC, add_term, set_normal
from trialdesign.engine.numerics import vectors
from trialdesign.engine.numerics.elementary import exp_and_expm1, log_of
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.solver import NORMAL, TIME_TO_EVENT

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
def _add(state: Record, term: Record, points: Floats, count: int, out: Floats) -> None:
    """Logarithms would take half of the time, so where the weight is whole their arguments go into the product."""
    power, weight, offset, constant = term.power, term.weight, term.offset, term.constant
    if term.form != LOGISTIC or weight != int(weight):
        add_term(term, points, count, out)
        return
    for slot in range(at(count)):
        x = points[slot]
        out[slot] += constant + power * x - weight * (x + offset if x + offset > 0 else 0.0)
        state.product.factors[slot] = 1 + exp_and_expm1(-abs(x + offset))[0]
    vectors.multiply(state.product, int(weight), count)


@vector_kernel
def _find_link(state: Record, row: Record, count: int) -> None:
    link, own, period = state.link[:], state.values[row.cell], state.values[state.cells + row.period]
    for slot in range(at(count)):
        link[slot] = own[slot] + period[slot]
    covariates = state.values[state.cells + state.periods.number :]
    vectors.add_combination(row.covariates[: state.covariates], covariates, count, link)


@vector_kernel
def _add_event_times(model: Regression, count: int, out: Floats) -> None:
    """A patient's pieces of follow-up share one exponential."""
    state, link, hazard = model.state, model.state.link[:], model.state.hazard[:]
    effects = state.values[state.outputs - state.pieces :]
    for piece in range(state.pieces):
        vectors.exponentiate(effects[piece], count, state.steps[piece][:])
    for index in range(state.rows):
        row = model.rows[index]
        if not row.continues:
            _find_link(state, row, count)
            vectors.exponentiate(link, count, hazard)
        events, exposure, effect, step = row.total, row.exposure, effects[row.piece], state.steps[row.piece]
        for slot in range(at(count)):
            out[slot] += events * (link[slot] + effect[slot]) - exposure * (hazard[slot] * step[slot])


@inline_kernel
def _add_outcomes(model: Regression, by_cell: bool, count: int, out: Floats) -> None:
    state = model.state
    for index in range(state.rows):
        row = model.rows[index]
        _find_link(state, row, count)
        _add(state, row.term, state.link[:], count, state.fits[row.cell][:] if by_cell else out)
        if (state.work.fit.parameters + index + 1) % vectors.MOST_FACTORS == 0:
            vectors.subtract_log(state.product, count, out)


@vector_kernel
def _add_unknown_sd(state: Record, cell: int, count: int, out: Floats) -> None:
    """With the cell's own SD integrated out. Its row of `fits` is left holding the squared residuals."""
    fits, power = state.fits[cell], (state.outcomes[cell] + 1) / 2
    vectors.scale(-2.0, count, fits)
    for slot in range(at(count)):
        out[slot] -= power * log_of(1 + fits[slot], fits[slot])


@kernel
def log_density(model: Regression, points: Floats, count: int, out: Floats) -> None:
    """Also leaves the outputs at each point in `values`."""
    state, latents = model.state, model.state.work.fit.parameters
    points, out = points[:], out[:]  # as plain arrays, so that each kernel is compiled once
    with_sds = state.cells if state.family.outcome == NORMAL and not state.family.sd_known else 0
    vectors.fill(0.0, count, out)
    for latent in range(latents):
        _add(state, state.latents[latent].prior, points[latent], count, out)
    for output in range(state.outputs):
        vectors.fill(0.0, count, state.values[output])
        vectors.add_combination(state.loadings[output][:latents], points, count, state.values[output])
    for cell in range(with_sds):
        vectors.fill(0.0, count, state.fits[cell])
    if state.family.outcome == TIME_TO_EVENT:
        _add_event_times(model, count, out)
    else:
        _add_outcomes(model, with_sds > 0, count, out)
    vectors.subtract_log(state.product, count, out)
    for cell in range(with_sds):
        _add_unknown_sd(state, cell, count, out)


@kernel
def density_at(model: Regression, choice: int, hyperparameter: float, point: Floats) -> float:
    """Of the latent variables and the hyperparameter's logarithm."""
    fit = model.state.work.fit
    enter(model.state, choice, hyperparameter)
    for latent in range(fit.parameters):
        fit.points[latent, 0] = point[latent]
    log_density(model, fit.points, 1, fit.logs)
    return fit.logs[0] + log_prior(model.state.strata, hyperparameter)
