"""The `laplace` solver of joint models. Where its weights are poor, it hands that analysis to NUTS."""

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record, compiled
from trialdesign.engine.joint.regression.density import density_at
from trialdesign.engine.joint.regression.layout import ROW, STATE, Regression
from trialdesign.engine.joint.regression.rows import tabulate
from trialdesign.engine.joint.regression.sampling import draw
from trialdesign.engine.joint.strata import MAX_STRATA
from trialdesign.engine.joint.terms import draw_sd, mark_unbounded
from trialdesign.engine.sampled.draws import allow_glances, answer, open_store, stored_draws
from trialdesign.engine.sampled.glance import GLANCE, IN_FULL, NO_MORE, draws_wanted
from trialdesign.engine.sampled.importance import MOST_DRAWS, prepare
from trialdesign.engine.sampled.laplace import BATCH, Floats
from trialdesign.engine.solver import DRAW_SD, SOLVE, Solver
from trialdesign.model.latents import Latents, doses, hazard_edges, latents_of
from trialdesign.model.solvers.lowering import (
    LOG_DENSITY,
    fill_family,
    fill_periods,
    fill_strata,
    glances_pay,
    prior_term,
)
from trialdesign.model.solvers.nuts import RESCUE_DRAWS, refit, register, store_for
from trialdesign.protocol.base import Table
from trialdesign.protocol.design import Design

_STATE_SIZE = STATE.itemsize


def _solve(memory: NDArray[np.uint8], data: Record, patients: Record, query: Record, out: Floats) -> None:
    state = memory[:_STATE_SIZE].view(STATE)[0]
    size, rest = state.work.fit.parameters, memory[state.store :]
    peaks = memory[state.peaks_at : state.store].view(np.float64).reshape((MAX_STRATA, size * (size + 1)))
    model, store = Regression(state, memory[_STATE_SIZE : state.peaks_at].view(ROW), peaks), open_store(rest)
    header = store.header[0]
    if query.quantity == LOG_DENSITY:
        header.version = 0
        tabulate(model, data, patients)
        out[0] = density_at(model, query.control, query.shift, out)
        return
    for _ in range(2):  # a glance, and then in full
        wanted = draws_wanted(store, data.version, query, out)
        if wanted == NO_MORE:
            break
        header.version, key = 0, tabulate(model, data, patients)
        state.rescued = not draw(model, key, wanted == GLANCE, store) and wanted == IN_FULL
        if state.rescued:
            refit(rest, data, patients, 0, RESCUE_DRAWS)
        header.version, header.glanced = data.version, wanted == GLANCE
    if not header.glanced:
        answer(stored_draws(store), query, out)
    mark_unbounded(query, state.unbounded, out)
    for cell in range(state.cells if query.quantity == DRAW_SD and not state.rescued else 0):
        if query.arms >> cell & 1:  # what was stored in the SD's place is the sum of squared residuals
            out[cell] = draw_sd(state.family, state.outcomes[cell], out[cell], query.key, cell)


def regression_solver(design: Design) -> Solver:
    model, latents = design.model, latents_of(design)
    assert model is not None
    size = len(latents.each)
    groups = latents.cells * latents.periods * latents.pieces
    binary = all(design.covariates[name].dist == "binary" for name in model.covariates)
    patterns = 2**latents.covariates if binary and groups << latents.covariates < design.trial.max_patients else 1
    # A normal outcome has two rows to a group, and covariates one to a patient. A real trial may overshoot its plan.
    rows = 2 * groups * patterns + 2 * design.trial.max_patients * latents.pieces * bool(model.covariates)
    peaks_at = _STATE_SIZE + rows * ROW.itemsize
    store_at = peaks_at + 8 * MAX_STRATA * size * (size + 1)
    memory = np.concatenate([np.zeros(store_at, np.uint8), store_for(design, MOST_DRAWS, register(design, 0))])
    allow_glances(memory[store_at:], glances_pay(design))
    state = memory[:_STATE_SIZE].view(STATE)[0]
    state["peaks_at"], state["store"], state["width"] = peaks_at, store_at, len(design.arms)
    fill_family(state["family"], design.outcome)
    fill_periods(state["periods"], design)
    fill_strata(state["strata"], latents.hyperprior, latents.choices, design)
    _fill_latents(state, latents)
    state["edges"][: latents.pieces + 1] = hazard_edges(design)
    state["adjusted"][: latents.covariates] = design.adjusted_covariates
    state["hill"], state["doses"][: len(design.arms)] = model.hill, doses(design)
    state["batches"], state["patterns"] = _draws(latents) // BATCH, patterns
    return Solver("laplace", compiled(_solve, SOLVE), memory)


def _fill_latents(state: Record, latents: Latents) -> None:
    state["cells"], state["covariates"], state["pieces"] = latents.cells, latents.covariates, latents.pieces
    state["outputs"], state["curve"] = len(latents.loadings), latents.curve
    state["loadings"][: len(latents.loadings), : len(latents.each)] = latents.loadings
    for record, latent in zip(state["latents"], latents.each, strict=False):
        record["options"] = len(latent.prior)
        for place, part in enumerate(latent.prior):
            record["components"][place] = prior_term(part)
        record["anchored"] = sum(1 << cell for cell in latent.loadings) * latent.is_level
    prepare(state["work"], len(latents.each), latents.focus)


def _draws(latents: Latents) -> int:
    """Sobol's points gain less on random ones as the links have more dimensions, and as strata divide them."""
    if latents.focus > 5 or isinstance(latents.hyperprior, Table):
        return MOST_DRAWS
    steps = latents.periods + latents.pieces - 2  # each may rest on a few patients, which makes the weights uneven
    doublings = (latents.focus > 2) + (steps > 0) + (steps > 3) + (latents.choices > 1)
    return min(2048 << doublings, MOST_DRAWS)
