"""The fast solver of the proportional-odds model. Where its weights are poor, it hands that analysis to NUTS."""

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record, compiled, inline_kernel
from trialdesign.engine.numerics.random import subkey
from trialdesign.engine.sampled import proportional_odds
from trialdesign.engine.sampled.draws import allow_glances, answer, open_store, stored_draws
from trialdesign.engine.sampled.glance import GLANCE, IN_FULL, NO_MORE, draws_wanted
from trialdesign.engine.sampled.importance import IMPORTANCE, MOST_DRAWS, prepare
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.solver import ANSWER_SIZE, DRAW_SHAPE, NO_ARM, QUERY, SOLVE, Solver
from trialdesign.model.datasets import Dataset
from trialdesign.model.solvers.lowering import glances_pay
from trialdesign.model.solvers.nuts import RESCUE_DRAWS, refit, register, store_for
from trialdesign.protocol.design import Design

_LOG_DENSITY = (
    -1
)  # a query of this solver only: `out` brings the parameters of subgroup `control`, and takes the answer

# The memory is this, and then the store of one subgroup's draws.
_STATE = np.dtype(
    [("table", proportional_odds.TABLE), ("work", IMPORTANCE), ("query", QUERY), ("subgroup", "i8"), ("has_cuts", "i8")]
)
_STATE_SIZE = _STATE.itemsize


@inline_kernel
def _narrow(query: Record, subgroup: int, arms: int, own: Record) -> None:
    """The same query, as one subgroup sees it."""
    first, everyone = subgroup * arms, (1 << arms) - 1
    own.quantity, own.scale, own.shift = query.quantity, query.scale, query.shift
    own.arms, own.among = query.arms >> first & everyone, query.among >> first & everyone
    own.control = NO_ARM if query.control == NO_ARM else query.control % arms
    own.key, own.bound, own.sided = subkey(query.key, subgroup), query.bound, 0


@inline_kernel
def _answer_subgroup(
    state: Record, memory: NDArray[np.uint8], data: Record, patients: Record, subgroup: int, out: Floats
) -> None:
    store, table = open_store(memory), state.table
    header = store.header[0]
    header.version *= state.subgroup == subgroup
    for _ in range(2):  # a glance, and then in full
        wanted = draws_wanted(store, data.version, state.query, out)
        if wanted == NO_MORE:
            break
        key = proportional_odds.tabulate(table, data, patients, subgroup * table.arms)
        header.version, state.has_cuts = 0, 0
        if not proportional_odds.draw(table, state.work, key, wanted == GLANCE, store) and wanted == IN_FULL:
            refit(memory, data, patients, subgroup, RESCUE_DRAWS)
            state.has_cuts = 1
        header.version, header.glanced, state.subgroup = data.version, wanted == GLANCE, subgroup
    if state.query.quantity == DRAW_SHAPE and not state.has_cuts:
        proportional_odds.find_cutpoints(table, store)
        state.has_cuts = 1
    if not header.glanced:
        answer(stored_draws(store), state.query, out)


def _solve(memory: NDArray[np.uint8], data: Record, patients: Record, query: Record, out: Floats) -> None:
    state, rest = memory[:_STATE_SIZE].view(_STATE)[0], memory[_STATE_SIZE:]
    table, arms = state.table, state.table.arms
    if query.quantity == _LOG_DENSITY:
        proportional_odds.tabulate(table, data, patients, query.control * arms)
        open_store(rest).header[0].version = 0
        for row in range(state.work.fit.parameters):
            state.work.fit.points[row, 0] = out[row]
        proportional_odds.log_density(table, state.work.fit.points, 1, out)
        return
    subgroup = 0
    while subgroup * arms < 63 and query.arms >> (subgroup * arms):
        _narrow(query, subgroup, arms, state.query)
        if state.query.arms:
            own = out[0 if query.quantity == DRAW_SHAPE else subgroup * arms :]
            _answer_subgroup(state, rest, data, patients, subgroup, own)
            query.sided |= state.query.sided << (subgroup * arms)
        subgroup += 1


def laplace_solver(design: Design) -> Solver:
    """Its answers depend on the table of counts alone. Arms are compared within their own subgroup only."""
    arms, categories = len(design.arms), len(design.outcome.categories or ())
    state = np.zeros(1, _STATE)
    state["table"]["arms"], state["table"]["categories"] = arms, categories
    prepare(state[0]["work"], arms + categories - 2, arms - 1)
    store = store_for(design, MOST_DRAWS, register(design, 0), subgroups=1)
    allow_glances(store, glances_pay(design))
    return Solver("laplace", compiled(_solve, SOLVE), np.concatenate([state.view(np.uint8), store]))


def log_density(design: Design, dataset: Dataset, links: Floats, baselines: Floats) -> Floats:
    """The solver's own log posterior density, up to a constant. The arrays are (point, subgroup, arm or cut)."""
    solver, query, out = laplace_solver(design), np.zeros(1, QUERY)[0], np.zeros(ANSWER_SIZE)
    parameters, totals = np.concatenate([links[..., 1:], baselines], axis=-1), np.zeros(len(links))
    for point, subgroup in np.ndindex(links.shape[:2]):
        query["quantity"], query["control"] = _LOG_DENSITY, subgroup
        out[: parameters.shape[-1]] = parameters[point, subgroup]
        solver.solve(solver.memory, dataset.data, dataset.patients, query, out)
        totals[point] += out[0]
    return totals
