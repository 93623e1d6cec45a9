"""A glance is a small sample of the posterior. It is enough to tell that a probability lies far from its bound."""

from trialdesign.engine.jit import Record, at, inline_kernel, kernel
from trialdesign.engine.numerics import sets
from trialdesign.engine.numerics.elementary import divergence
from trialdesign.engine.sampled.draws import Store, chance_of_exceeding, stored_draws
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.solver import EXCEEDS

NO_MORE, GLANCE, IN_FULL = range(3)
GLANCE_DRAWS = 256
_CLEAR = 12.0  # log likelihood ratio against the bound


@kernel
def draws_wanted(store: Store, version: int, query: Record, out: Floats) -> int:
    """What the store must be filled with for this query. If it holds a glance that will do, the answer is in `out`."""
    header, offered = store.header[0], query.quantity == EXCEEDS and query.bound != 0
    if header.version != version:
        return GLANCE if offered and header.glances else IN_FULL
    return NO_MORE if not header.glanced or (offered and header.count and _give_sides(store, query, out)) else IN_FULL


@inline_kernel
def _give_sides(store: Store, query: Record, out: Floats) -> bool:
    """Each draw counts as if all were as heavy as the heaviest, so that no few can settle a side."""
    draws, heaviest = stored_draws(store), 0.0
    for draw in range(at(len(draws.weights))):
        heaviest = max(heaviest, draws.weights[draw])
    for arm in range(len(draws.values)):
        if sets.holds(query.arms, arm):
            chance = chance_of_exceeding(draws, arm, query)
            if not divergence(chance, query.bound) > _CLEAR * heaviest > 0:
                return False
            out[arm] = chance > query.bound
    query.sided = query.arms
    return True
