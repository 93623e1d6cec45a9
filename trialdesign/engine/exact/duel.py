"""Two beta arms, followed outcome by outcome.

With h = P(θ > θ') and overlap g = B(a + a', b + b') / (B(a, b) B(a', b')), raising one shape s by 1 moves h by ±g / s.
"""

import math

from trialdesign.engine.jit import Record, kernel
from trialdesign.engine.solver import EXCEEDS, HIGHEST, LOWEST, NO_ARM

DECLINED, ANSWERED, WANTS_ANSWER = range(3)
_LONGEST_WALK = 100  # steps that cost as much as quadrature
_NEAR = 24  # queries so few outcomes apart are worth a precise restart
_TINY = 1e-150


@kernel
def _pair(state: Record, query: Record) -> tuple[int, int]:
    """The two single-beta arms that the query compares with no margin; NO_ARM if it is no such query."""
    arms = 0
    if query.quantity in (HIGHEST, LOWEST):
        arms = query.among
    elif query.quantity == EXCEEDS and query.shift == 0 and query.control != NO_ARM:
        arms = 0 if query.arms >> query.control & 1 else query.arms | 1 << query.control
    rest = arms & (arms - 1)
    if rest == 0 or rest & (rest - 1) or arms & ~state.beta_arms:
        return NO_ARM, NO_ARM
    first = second = 0
    while not arms >> first & 1:
        first += 1
    while not rest >> second & 1:
        second += 1
    return first, second


@kernel
def _walk(duel: Record) -> None:
    """Move `counts` to `targets`. Both hold successes and failures of the first arm, then of the second."""
    chance, overlap = duel.chance, duel.overlap
    for i in range(4):
        if duel.counts[i] == duel.targets[i]:
            continue
        partner = duel.priors[i ^ 1] + duel.counts[i ^ 1]
        rival = duel.priors[i ^ 2] + duel.counts[i ^ 2]
        others = partner + rival + duel.priors[i ^ 3] + duel.counts[i ^ 3]
        sign, count = 1.0 if i in (0, 3) else -1.0, duel.counts[i]
        for _ in range(int(abs(duel.targets[i] - count))):
            rising = duel.targets[i] > count
            shape = duel.priors[i] + (count if rising else count - 1)
            top, bottom = (shape + rival) * (shape + partner), (shape + others) * shape
            following = overlap * (top / bottom if rising else bottom / top)
            if duel.underflows == 0:
                chance += sign * (overlap if rising else -following) / shape
            overlap, count = following, count + (1 if rising else -1)
            if overlap < _TINY:
                overlap, duel.underflows = overlap / _TINY, duel.underflows + 1
            elif duel.underflows and overlap > 1:
                overlap, duel.underflows = overlap * _TINY, duel.underflows - 1
        duel.counts[i] = count
    duel.chance, duel.overlap = chance, overlap


@kernel
def _restart(duel: Record, chance: float) -> None:
    log_overlap = 0.0
    for i in range(2):
        a, b = duel.priors[2 * i] + duel.counts[2 * i], duel.priors[2 * i + 1] + duel.counts[2 * i + 1]
        log_overlap += math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b)
    a = duel.priors[0] + duel.counts[0] + duel.priors[2] + duel.counts[2]
    b = duel.priors[1] + duel.counts[1] + duel.priors[3] + duel.counts[3]
    log_overlap += math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    duel.underflows = max(0, int(log_overlap / math.log(_TINY)))
    duel.chance, duel.overlap, duel.known = chance, math.exp(log_overlap - duel.underflows * math.log(_TINY)), 1


@kernel
def answer_duel(state: Record, data: Record, query: Record, out: Record) -> int:
    """Answer if that is cheap. WANTS_ANSWER asks for a precise answer from elsewhere, and then `learn_duel`."""
    first, second = _pair(state, query)
    if first == NO_ARM:
        return DECLINED
    duel = state.duels[second]
    if duel.series != data.series or duel.first != first:
        duel.series, duel.first, duel.known, duel.asked = data.series, first, 0, 0.0
        for i in range(4):
            prior = state.arms[first if i < 2 else second].priors[0]
            duel.priors[i], duel.counts[i] = prior.failures if i & 1 else prior.successes, 0.0
        if duel.priors[0] == duel.priors[2] and duel.priors[1] == duel.priors[3]:
            _restart(duel, 0.5)
    steps = 0.0
    for i in range(4):
        summary = data.arms[first if i < 2 else second]
        duel.targets[i] = summary.outcomes - summary.total if i & 1 else summary.total
        steps += abs(duel.targets[i] - duel.counts[i])
    outcomes = data.arms[first].outcomes + data.arms[second].outcomes
    near, duel.asked = 0 < outcomes - duel.asked <= _NEAR, outcomes
    if not duel.known or steps > _LONGEST_WALK:
        return WANTS_ANSWER if near else DECLINED
    _walk(duel)
    chance = min(max(duel.chance if query.quantity != LOWEST else 1 - duel.chance, 0.0), 1.0)
    if query.arms >> first & 1:
        out[first] = chance
    if query.arms >> second & 1:
        out[second] = 1 - chance
    return ANSWERED


@kernel
def learn_duel(state: Record, query: Record, out: Record) -> None:
    first, second = _pair(state, query)
    duel = state.duels[second]
    if query.arms & (1 << first | 1 << second):
        for i in range(4):
            duel.counts[i] = duel.targets[i]
        chance = out[first] if query.arms >> first & 1 else 1 - out[second]
        _restart(duel, chance if query.quantity != LOWEST else 1 - chance)
