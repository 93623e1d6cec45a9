"""The contract between the trial loop and whatever computes the posterior.

The loop calls `solve(memory, data, patients, query, out)` and sees only `out`, which has one value an arm
(the values of arms that were not asked about are left alone).
An arm's parameter is its probability, mean, mean count per unit of exposure, hazard or, for an ordinal outcome,
its odds of a higher category against the first arm's. With subgroups, an "arm" is an arm within one subgroup.
"""

from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

MAX_ARMS = 60  # sets of arms are the bits of an int64
NO_ARM = -1
MAX_COVARIATES = 6

BINARY, NORMAL, COUNT, TIME_TO_EVENT, ORDINAL = range(5)

# The scale g on which parameters are compared.
IDENTITY, LOG, LOGIT = range(3)

# What a query asks of each arm k in `query.arms`, θ being the parameters:
EXCEEDS = 0  # P(g(θk) − g(θ_control) > shift); with NO_ARM as control, P(g(θk) > shift)
HIGHEST = 1  # P(θk is the highest of `query.among`), which holds k
LOWEST = 2
WITHIN = 3  # P(the range of g(θ) over `query.among` is under shift), the same for each k
MEAN = 4  # of g(θk); NaN while an improper prior has met no data
VARIANCE = 5  # of g(θk); infinite while an improper prior has met no data
DRAW = 6  # θk in one joint draw from the posterior, a function of `query.key`; NaN where MEAN is
DRAW_SD = 7  # normal outcomes: arm k's SD in that same draw
# Of the one arm k: the predictive distribution of the total over `shift` further patients (for counts, units of
# exposure), tails under 1e-13 left out. out = (lowest total, number of totals, their probabilities...). The number
# is 0 unless the outcome is binary or Poisson, the arms' posteriors are independent and proper, and it all fits.
FUTURE = 8
# Of the one arm k, in the same draw as DRAW: out = its category probabilities, or its hazard on each piece of time.
DRAW_SHAPE = 9
# In that same draw, out = what a joint model adds to a patient's link: each period's effect, then each covariate's.
DRAW_ADJUSTMENTS = 10
# P(k is the first of `query.among` whose g(θ) is within |shift| of the highest; with a negative shift, of the lowest).
FIRST_NEARLY_BEST = 11

QUERY = np.dtype(
    [
        ("quantity", "i8"),
        ("arms", "i8"),
        ("among", "i8"),
        ("control", "i8"),
        ("scale", "i8"),
        ("shift", "f8"),
        ("key", "u8"),
        ("precise", "i8"),  # a probability lies so near a bound that it is wanted to 1e-10, not 1e-6
        ("bound", "f8"),  # EXCEEDS: if not 0, all that is wanted is the side of this on which each probability lies
        ("sided", "i8"),  # set by a solver that takes this offer: the arms that it answered with just 0 or 1
    ],
    align=True,
)

SUMMARY = np.dtype(
    [
        ("outcomes", "f8"),  # patients whose outcome is known
        ("total", "f8"),  # sum of their values; for event times, the events
        ("squares", "f8"),  # sum of squared deviations from their mean; not kept for binary outcomes or event times
        ("exposure", "f8"),  # counts: of those patients; event times: of everyone, up to now
        ("first", "i8"),  # it covers the arm's patients among patients[first:last]
        ("last", "i8"),
    ],
    align=True,
)

DATA = np.dtype(
    [
        ("version", "i8"),  # data with the same version are the same, so a solver may keep its work; never 0
        ("series", "i8"),  # one trial's; work may be carried from one version to another only within it; never 0
        ("now", "f8"),
        ("enrolled", "i8"),
        ("oldest", "i8"),  # a sliding window leaves out the outcomes whose `seen` is under this
        ("arms", SUMMARY, (MAX_ARMS,)),
    ],
    align=True,
)

PENDING, LOST = -1, -2

PATIENT = np.dtype(
    [
        ("arm", "i4"),
        ("seen", "i4"),  # the outcome's place in the order of becoming known; PENDING; or LOST, if it never will be
        ("entry", "f8"),
        ("exit", "f8"),  # when follow-up ends. While PENDING, this and the next two lie in the future: never read them
        ("value", "f8"),  # the outcome; an ordinal one's category, from 0; for event times, 1 for an event
        ("exposure", "f8"),  # counts; for event times, the time from entry to exit, which a LOST patient has too
        ("covariates", "f4", (MAX_COVARIATES,)),  # less their means, and if normal over their SDs
    ],
    align=True,
)

SOLVE = types.void(
    types.uint8[::1],
    numba.from_dtype(DATA),
    numba.from_dtype(PATIENT)[::1],
    numba.from_dtype(QUERY),
    types.float64[::1],
)

ANSWER_SIZE = 8192  # the length of `out`


class Solver(NamedTuple):
    name: str
    solve: Any  # compiled with the signature SOLVE. No answer may depend on an earlier series
    memory: NDArray[np.uint8]  # the solver's own priors and workspace; each thread works on a copy
