"""The nested solver's memory: this record, and a pool of numbers that holds each stratum's tables.

Each cell is normal about the hub, by one of two ties: that of the arms, or that of the control. A control whose tie
has an SD of 0 is the hub itself. The cells of a stratum share one even grid, and the hub's nodes lie on its lines.
"""

from typing import NamedTuple

import numpy as np

from trialdesign.engine.jit import Record, inline_kernel
from trialdesign.engine.joint.strata import MAX_STRATA, STRATA
from trialdesign.engine.joint.terms import FAMILY, TERM
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.solver import MAX_ARMS

MAX_NODES = 4096
MAX_COMPONENTS = 13
PADDING = 4  # zeros on each side of a density, so that a stencil may overhang
EMPTY_HUB = 1e-9  # a hub node with no more of its stratum than this holds nothing
ARM_TIE, CONTROL_TIE = range(2)

# The table holds the tie's density at `low` to `high` − 1 grid steps from the hub. It starts at `table` in the pool.
TIE = np.dtype([("mean", "f8"), ("sd", "f8"), ("low", "i8"), ("high", "i8"), ("table", "i8")])

GRID = np.dtype(
    [
        ("hub", "f8"),  # this and the next three: the normal approximation
        ("hub_sd", "f8"),
        ("modes", "f8", (MAX_ARMS,)),
        ("curvatures", "f8", (MAX_ARMS,)),
        ("origin", "f8"),
        ("step", "f8"),
        ("nodes", "i8"),
        ("first_hub", "i8"),  # hub node j is at grid line first_hub + j × stride, which may lie off the grid
        ("stride", "i8"),
        ("hubs", "i8"),
        ("skip", "i8"),  # comparisons are smooth in the hub, and need only one node in so many
        ("ties", TIE, (2,)),
        ("tables", "i8"),  # where its tables start in the pool
    ]
)

ROW = MAX_NODES + 2 * PADDING
STATE = np.dtype(
    [
        ("family", FAMILY),
        ("cells", "i8"),
        ("control", "i8"),  # NO_ARM if the prior is the hub's
        ("effect_mean", "f8"),
        ("effect_sd", "f8"),  # of the hub about the control
        ("fineness", "f8"),  # the grid's step, in SDs
        ("improper", "i8"),
        ("unbounded", "i8"),
        ("version", "i8"),
        ("owner", "i8"),
        ("tabulated", "i8"),  # if not, another solver answers for this version
        ("has_marginals", "i8"),  # comparisons need none, so they wait until they are asked for
        ("filled", "i8"),  # of the pool
        ("reaches", "f8", (2,)),  # in SDs, down and up
        ("components", TERM, (MAX_COMPONENTS,)),
        ("prior", TERM),  # in the stratum in hand
        ("likelihoods", TERM, (MAX_ARMS,)),
        ("strata", STRATA),
        ("grids", GRID, (MAX_STRATA,)),
        ("slopes", "f8", (MAX_ARMS,)),
        ("sums", "f8", (MAX_ARMS,)),
        *((name, "f8", (ROW,)) for name in ("points", "logs", "product", "targets")),
    ]
)


class Star(NamedTuple):
    state: Record
    pool: Floats
    work: Floats  # (3 × cells, row): each cell's density, its distribution function, and a product of others'


class Tables(NamedTuple):
    """One cell's. In the pool they follow the hub's weights, which start at `grid.tables`."""

    own: Floats  # its likelihood, with the control's prior, at each node
    marginal: Floats  # its posterior mass at each node
    messages: Floats  # the sum of `own` times its tie, at each hub node


@inline_kernel
def tie_of(state: Record, grid: Record, cell: int) -> Record:
    return grid.ties[CONTROL_TIE if cell == state.control else ARM_TIE]


@inline_kernel
def tables(star: Star, grid: Record, cell: int) -> Tables:
    own = star.pool[grid.tables + grid.hubs + cell * (2 * grid.nodes + grid.hubs) :]
    return Tables(own, own[grid.nodes :], own[2 * grid.nodes :])


@inline_kernel
def window(grid: Record, tie: Record, hub: int) -> tuple[int, int, int]:
    """The nodes that a tie reaches from this hub node: the first, their number, and the first's place in the pool."""
    line = grid.first_hub + hub * grid.stride
    first = min(max(line + tie.low, 0), grid.nodes)
    count = max(min(line + tie.high, grid.nodes) - first, 0)
    return first, count, tie.table + (first - line - tie.low if count else 0)
