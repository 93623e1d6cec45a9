"""The predictive distribution of an arm's total over further patients, for binary and Poisson outcomes."""

import math

from trialdesign.engine.exact.arms import is_improper, part_log_area
from trialdesign.engine.exact.axis import from_link
from trialdesign.engine.exact.layout import BETA, GAMMA, SPARE_ARM
from trialdesign.engine.exact.parts import add_rates, add_trials, change, locate
from trialdesign.engine.jit import Record, kernel
from trialdesign.engine.solver import ANSWER_SIZE, BINARY, COUNT, IDENTITY

_TAIL = 5e-15


@kernel
def _mass(state: Record, part: Record, size: float, total: float) -> float:
    """The part's share of P(total): likelihood × density now / density afterwards, at the mode afterwards."""
    state.arms[SPARE_ARM].parts[0] = part
    after = state.arms[SPARE_ARM].parts[0]
    if state.outcome == BINARY:
        add_trials(after, total, size - total)
    else:
        add_rates(after, total, size)
    locate(after)
    if state.outcome == BINARY:
        log_ways = math.lgamma(size + 1) - math.lgamma(size - total + 1)
        log_mass = log_ways + total * math.log(after.p) + (size - total) * math.log(after.q)
    else:
        log_mass = total * (after.mode + math.log(size)) - size * math.exp(after.mode)
    log_mass += part.height + change(part, after.mode) - math.lgamma(total + 1)
    return math.exp(log_mass + part_log_area(state, SPARE_ARM, 0))


@kernel
def _conjugate_ratio(part: Record, size: float, total: float) -> float:
    """P(total + 1) / P(total)."""
    if part.form == BETA:
        return (size - total) * (part.successes + total) / ((total + 1) * (part.failures + (size - total - 1)))
    return size * (part.slope + total) / ((total + 1) * (part.rate + size))


@kernel
def predict(state: Record, k: int, size: float, out: Record) -> None:
    """Answer FUTURE for a weighed arm. Each part is followed outwards from its centre, in a circular buffer."""
    arm, masses = state.arms[k], state.masses
    out[0] = out[1] = 0.0
    if state.outcome not in (BINARY, COUNT) or state.dispersion > 0 or is_improper(arm):
        return
    if size <= 0:
        out[1] = out[2] = 1.0
        return
    most = size if state.outcome == BINARY else math.inf
    lowest, highest = 0, -1
    for j in range(arm.count):
        part = arm.parts[j]
        if part.weight < _TAIL:
            continue
        centre = int(min(size * from_link(state, IDENTITY, part.mode) + 0.5, 1e15))
        if highest < lowest:
            lowest, highest = centre, centre - 1
        total, direction, central, last = centre, 1, 0.0, 0.0
        while total >= 0:
            if max(highest, total) - min(lowest, total) >= ANSWER_SIZE - 2:
                return
            while total < lowest:
                lowest -= 1
                masses[lowest % ANSWER_SIZE] = 0.0
            while total > highest:
                highest += 1
                masses[highest % ANSWER_SIZE] = 0.0
            if total == centre or part.form not in (BETA, GAMMA):
                mass = _mass(state, part, size, float(total))
            elif direction > 0:
                mass = last * _conjugate_ratio(part, size, total - 1.0)
            else:
                mass = last / _conjugate_ratio(part, size, float(total))
            masses[total % ANSWER_SIZE] += mass
            central = mass if total == centre else central
            spent = total != centre and mass * last <= _TAIL * (last - mass)  # the tail, were it geometric
            if direction > 0 and (spent or total >= most):
                total, direction, mass = centre, -1, central
            elif spent:
                break
            total, last = total + direction, mass
    out[0], out[1] = lowest, highest - lowest + 1
    for total in range(lowest, highest + 1):
        out[2 + total - lowest] = masses[total % ANSWER_SIZE]
