"""The solver for cells that are independent given a hub and a spread. What it cannot tabulate, goes to `laplace`."""

import threading

import numba
import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record, compiled
from trialdesign.engine.joint.nested.answers import answer
from trialdesign.engine.joint.nested.fit import fit, read_data
from trialdesign.engine.joint.nested.layout import ROW, STATE, Star
from trialdesign.engine.joint.nested.peaks import log_density
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.solver import NO_ARM, PATIENT, SOLVE, Solver
from trialdesign.model.latents import latents_of
from trialdesign.model.solvers.lowering import LOG_DENSITY, fill_family, fill_strata, prior_term
from trialdesign.model.solvers.nuts import array_at, register, registered
from trialdesign.model.solvers.regression import regression_solver
from trialdesign.protocol.base import Table
from trialdesign.protocol.design import Design

_STATE_SIZE = STATE.itemsize
_POOL = 1 << 15  # numbers, for each cell and component
_fallbacks = threading.local()


def suits(design: Design) -> bool:
    """Whether one hub serves all cells."""
    model = design.model
    if model is None or model.adjusts or model.dose_response:
        return False
    return not design.subgroups or (model.borrow == "subgroups" and len(design.arms) == 1)


def _delegate_at(
    owner: int, data: Record, patients_at: tuple[int, int], query: Record, out_at: tuple[int, int]
) -> None:
    """Each thread has its own `laplace` solvers, which compile only if they are ever needed."""
    solvers = vars(_fallbacks).setdefault("solvers", {})
    if owner not in solvers:
        solvers[owner] = regression_solver(registered(owner)[0])
    solver = solvers[owner]
    solver.solve(solver.memory, data, array_at(patients_at, PATIENT), query, array_at(out_at, np.float64))


@numba.njit(_nrt=False)  # apart from `solve`, for the same reason as `refit`
def _delegate(owner: int, data: Record, patients: Record, query: Record, out: Floats) -> None:
    patients_at, out_at = (patients.ctypes.data, len(patients)), (out.ctypes.data, len(out))
    with numba.objmode():
        _delegate_at(owner, data, patients_at, query, out_at)


def _solve(memory: NDArray[np.uint8], data: Record, patients: Record, query: Record, out: Floats) -> None:
    state, numbers = memory[:_STATE_SIZE].view(STATE)[0], memory[_STATE_SIZE:].view(np.float64)
    work = numbers[: 3 * state.cells * ROW].reshape((3 * state.cells, ROW))
    star = Star(state, numbers[work.size :], work)
    if query.quantity == LOG_DENSITY:
        state.version = 0
        read_data(state, data)
        out[0] = log_density(state, query.control, query.shift, out)
        return
    if state.version != data.version:
        state.tabulated, state.version = fit(star, data), data.version
    if state.tabulated:
        answer(star, data, query, out)
    else:
        _delegate(state.owner, data, patients, query, out)


def nested_solver(design: Design) -> Solver:
    model, latents, cells = design.model, latents_of(design), len(design.cells)
    assert model is not None
    prior, effect = latents.each[0].prior, model.effect_prior(design.outcome)
    memory = np.zeros(_STATE_SIZE + 8 * (3 * cells * ROW + _POOL * (cells + 2) * min(len(prior), 4)), np.uint8)
    state = memory[:_STATE_SIZE].view(STATE)[0]
    fill_family(state["family"], design.outcome)
    fill_strata(state["strata"], latents.hyperprior or effect.sd, len(prior), design)
    state["cells"], state["owner"], state["control"] = cells, register(design, 0), NO_ARM
    if design.control:
        state["control"], state["effect_mean"] = list(design.arms).index(design.control), effect.mean
        state["effect_sd"] = effect.sd if model.borrow else 0.0
    state["components"][: len(prior)] = [prior_term(part) for part in prior]
    state["improper"] = state["components"][0]["weight"] == 0
    # One stratum costs so little that it can be fine. The best of many cells has a narrow distribution.
    state["fineness"] = 0.3 if not isinstance(latents.hyperprior, Table) else 0.65 if cells < 10 else 0.5
    return Solver("nested", compiled(_solve, SOLVE), memory)


def star_point(design: Design, latent: Floats, spread: float) -> tuple[Floats, float]:
    """The hub and the links, and the SD of the arms' tie, at these latent variables."""
    model, links = design.model, latents_of(design).loadings[: len(design.cells)] @ latent
    assert model is not None
    if not model.borrow:
        return np.append(latent[0], links), model.effect_prior(design.outcome).sd
    return np.append(latent[: 2 if design.control else 1].sum(), links), spread
