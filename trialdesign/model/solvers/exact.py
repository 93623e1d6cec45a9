"""The solver for designs whose arms have independent posteriors."""

import math

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine import solver
from trialdesign.engine.exact import layout
from trialdesign.engine.exact.parts import locate, log_area
from trialdesign.engine.exact.solve import LOG_DENSITY, solve
from trialdesign.engine.jit import Record, compiled
from trialdesign.model.priors import arm_prior
from trialdesign.protocol.design import Design
from trialdesign.protocol.priors import Component
from trialdesign.protocol.world import mean_duration

_OUTCOMES = {
    "binary": solver.BINARY,
    "normal": solver.NORMAL,
    "count": solver.COUNT,
    "time_to_event": solver.TIME_TO_EVENT,
}
_LARGEST_DUELLING_PRIOR = 1e6  # beyond it, the recurrence's starting value loses digits


def exact_solver(design: Design) -> solver.Solver:
    """One engine arm for each of `design.cells`."""
    outcome, cells = design.outcome, design.cells
    if outcome.type not in _OUTCOMES:
        raise ValueError(f"The exact solver has no model for {outcome.type} outcomes.")
    if len(cells) > solver.MAX_ARMS:
        raise ValueError(f"The design has {len(cells)} arms, counting each subgroup's; the most is {solver.MAX_ARMS}.")
    memory = np.zeros(layout.STATE_SIZE, np.uint8)
    state = memory.view(layout.STATE).view(np.recarray)[0]
    state.outcome, state.arm_count = _OUTCOMES[outcome.type], len(cells)
    if outcome.type == "normal":
        assert outcome.sd is not None
        state.grain = 2.0 ** round(math.log2(outcome.sd) + 6)
        state.sd, state.sd_known = outcome.sd, outcome.sd_known
    if outcome.type == "count" and outcome.dispersion:
        state.dispersion = outcome.dispersion
        state.pivot = math.log(outcome.dispersion * mean_duration(outcome.exposure))
    for index, cell in enumerate(cells):
        arm = state.arms.view(np.recarray)[index]
        mixture = arm_prior(design, cell.arm)
        if len(mixture) > layout.MAX_PARTS:
            raise ValueError(f"The prior of arm {cell.arm} has more than {layout.MAX_PARTS - 1} components.")
        arm.count = len(mixture)
        for part, component in zip(arm.priors.view(np.recarray), mixture, strict=False):
            part.pivot = state.pivot
            _set_prior(part, component)
        if len(mixture) == 1 and mixture[0].family == "beta" and sum(mixture[0].parameters) < _LARGEST_DUELLING_PRIOR:
            state.beta_arms |= 1 << index
    return solver.Solver("exact", compiled(solve, solver.SOLVE), memory)


def _set_prior(part: Record, component: Component) -> None:
    part.weight = component.weight
    match component.family, component.parameters:
        case "beta", (a, b):
            part.form, part.successes, part.failures = layout.BETA, a, b
        case "gamma", (shape, rate):
            part.form, part.slope, part.rate = layout.GAMMA, shape, rate
            if rate == 0:
                return
        case "normal", (mean, sd):
            part.form, part.centre, part.precision = layout.GAUSSIAN, mean, sd**-2
        case "student_t", (mean, scale, df):
            part.form, part.location = layout.STUDENT, mean
            part.power, part.spread = (df + 1) / 2, scale * math.sqrt(df)
        case _:
            part.form = layout.IMPROPER
            return
    locate(part)
    part.height = math.log(component.weight) - log_area(part)


def log_density(design: Design, data: Record, cell: int, points: NDArray[np.float64]) -> NDArray[np.float64]:
    """The solver's own log posterior density of one cell, up to a constant, given one record of `solver.DATA`.

    The points are on the link scale: log odds, log rates or means. An estimated SD is integrated out.
    """
    exact = exact_solver(design)
    query = np.zeros(1, solver.QUERY)[0]
    query["quantity"], query["arms"] = LOG_DENSITY, 1 << cell
    patients, out = np.zeros(0, solver.PATIENT), np.zeros(solver.ANSWER_SIZE)
    values = np.empty(np.shape(points))
    for index, point in np.ndenumerate(points):
        query["shift"] = point
        exact.solve(exact.memory, data, patients, query, out)
        values[index] = out[cell]
    return values
