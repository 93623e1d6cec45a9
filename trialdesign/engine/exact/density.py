"""The tracks' densities at the nodes, and the integrals that a job forms from them. Both quadrature rules use these.

Nodes are a base plus small offsets. The kernels that subtract a large base first must not have their sums reordered.
"""

import math

from trialdesign.engine.exact.axis import is_link
from trialdesign.engine.exact.layout import ABOVE_FIRST, BELOW_FIRST, CONTEST, PADDING, RANGE
from trialdesign.engine.exact.parts import logistic_change, logistic_excess, logistic_logs, student_change
from trialdesign.engine.jit import Record, fused_kernel, vector_kernel
from trialdesign.engine.numerics.elementary import exp_and_expm1, log_of, logistic, rough_exp
from trialdesign.engine.solver import BINARY, LOG, NORMAL

NEGLIGIBLE = 1e-15  # parts of less weight are left out of probabilities


@fused_kernel
def place_nodes(state: Record, side: Record, nodes: int) -> float:
    """Put the nodes on the link scale, at the value returned + state.x."""
    base, bend, floor = state.base, side.bend, side.floor
    if bend == 0:
        for i in range(nodes):
            state.x[i] = state.offset[i]
            state.jacobian[i] = state.stretch[i]
        return base + side.shift
    for i in range(nodes):
        u = bend * (base + state.offset[i])
        small = exp_and_expm1(-abs(u - floor))[0]
        state.x[i] = bend * ((u if u > floor else floor) + log_of(1 + small, small))
        state.jacobian[i] = state.stretch[i] * (1.0 if u > floor else small) / (1 + small)
    return side.shift


@fused_kernel
def fill_basis(state: Record, anchor: float, start: float, nodes: int) -> None:
    """The functions of which log densities are sums, as changes from `anchor` to anchor + start + state.x."""
    for i in range(nodes):
        state.step[i] = start + state.x[i]
    if state.outcome == BINARY or state.dispersion > 0:
        p, q = logistic(anchor + state.pivot)
        for i in range(nodes):  # in one loop, the chain of operations is too long for the processor to overlap
            state.log_p[i] = logistic_excess(state.step[i], p, q)
        for i in range(nodes):
            state.log_p[i], state.log_q[i] = logistic_logs(state.step[i], p, q, state.log_p[i])
    if state.outcome != BINARY and state.outcome != NORMAL:
        scale = math.exp(anchor)
        for i in range(nodes):
            state.growth[i] = min(scale * exp_and_expm1(state.step[i])[1], 1e300)  # it may be multiplied by 0


@fused_kernel
def fill_logs(state: Record, part: Record, anchor: float, level: float, nodes: int) -> None:
    """The part's log density at the nodes, given that it is `level` at the basis's anchor."""
    successes, failures, rate, half = part.successes, part.failures, part.rate, part.precision / 2
    slope = part.slope - part.precision * (anchor - part.centre)
    for i in range(nodes):
        step = state.step[i]
        logistic_terms = successes * state.log_p[i] + failures * state.log_q[i]
        state.logs[i] = level + logistic_terms + step * (slope - half * step) - rate * state.growth[i]
    power, gap, spread = part.power, anchor - part.location, part.spread
    for factor in range(2):
        if factor:
            power, gap, spread = part.prior_power, anchor - part.prior_location, part.prior_spread
        if power > 0:
            for i in range(nodes):
                state.logs[i] -= power * student_change(state.step[i], gap, spread)


@vector_kernel
def add_density(state: Record, track: int, first: bool, rough: bool, nodes: int) -> None:
    """Add exp(state.logs), as a density along the axis, to the track's row; the first part replaces the row."""
    row = state.density[track]
    if rough:
        for i in range(nodes):
            row[PADDING + i] = (0.0 if first else row[PADDING + i]) + state.jacobian[i] * rough_exp(state.logs[i])
    else:
        for i in range(nodes):
            value = state.jacobian[i] * exp_and_expm1(state.logs[i])[0]
            row[PADDING + i] = (0.0 if first else row[PADDING + i]) + value


@vector_kernel
def fill_deviations(state: Record, part: Record, nodes: int) -> float:
    """g(θ) at each of state.step from the part's mode, less its value there, in a unit of about the SD or less.

    Returns the unit.
    """
    link = is_link(state, state.scale)
    state.step[nodes] = part.width if link else min(part.width, 1.0)
    p, q, logarithmic, scale = part.p, part.q, state.scale == LOG, math.exp(part.mode)
    if link:
        for i in range(nodes + 1):
            state.deviation[i] = state.step[i]
    elif state.outcome == BINARY:
        for i in range(nodes + 1):
            log_p = logistic_change(state.step[i], p, q)[0]
            state.deviation[i] = log_p if logarithmic else p * exp_and_expm1(log_p)[1]
    else:
        for i in range(nodes + 1):
            state.deviation[i] = scale * exp_and_expm1(min(state.step[i], 300.0))[1]
    unit = state.deviation[nodes]
    for i in range(nodes):
        state.deviation[i] /= unit
    return unit


@vector_kernel
def add_results(state: Record, nodes: int) -> None:
    """Add these nodes' share of the job's integrals to the tracks' results."""
    job, count = state.job, state.track_count
    if job in (ABOVE_FIRST, BELOW_FIRST):
        for track in range(1, count):
            upper, lower = (track, 0) if job == ABOVE_FIRST else (0, track)
            density, below, total = state.density[upper], state.below[lower], 0.0
            for i in range(nodes):
                total += state.weight[i] * density[PADDING + i] * below[i]
            state.tracks[track].result += total
    if job == RANGE:
        count //= 2
        for track in range(count):
            below, excluded = state.below[track], state.below[count + track]
            for i in range(nodes):
                below[i] -= excluded[i]
    if job in (CONTEST, RANGE):  # products over the earlier tracks, then the later, so the cost is linear in arms
        for i in range(nodes):
            state.others[0, i] = state.weight[i]
            state.product[i] = 1.0
        for track in range(1, count):
            earlier, below, others = state.others[track - 1], state.below[track - 1], state.others[track]
            for i in range(nodes):
                others[i] = earlier[i] * below[i]
        for track in range(count - 1, -1, -1):
            density, below, others, total = state.density[track], state.below[track], state.others[track], 0.0
            for i in range(nodes):
                total += density[PADDING + i] * others[i] * state.product[i]
            for i in range(nodes if track else 0):
                state.product[i] *= below[i]
            state.tracks[track].result += total
