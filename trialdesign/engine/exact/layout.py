"""The solver's memory: priors, posteriors and workspace, in one record."""

import numpy as np

from trialdesign.engine.solver import ANSWER_SIZE, MAX_ARMS

MAX_PARTS = 13  # twelve components and a robust one
MAX_NODES = 384
PADDING = 8  # zeros on each side of a row of densities, so that a stencil may overhang
MAX_CELLS = 1024


def _record(floats: str = "", integers: str = "", others: tuple[tuple, ...] = ()) -> np.dtype:
    scalars = [(name, "f8") for name in floats.split()] + [(name, "i8") for name in integers.split()]
    return np.dtype([*others, *scalars], align=True)


# A part's form: the distribution that it is known to be, on the link scale.
BETA, GAMMA, GAUSSIAN, STUDENT, OTHER, IMPROPER = range(6)

# One component of a prior or posterior. With p = 1 − q = 1 / (1 + exp(−x − pivot)), its log density at x is
#   successes log p + failures log q + slope x − rate exp(x) − precision (x − centre)² / 2
#   − power log(1 + ((x − location) / spread)²) − the same in prior_power, prior_location and prior_spread
# plus the constant that makes it `height` at `mode`. A STUDENT part uses power, location and spread.
PART = _record(
    "successes failures pivot slope rate precision centre power location spread "
    "prior_power prior_location prior_spread "
    "mode width second_mode second_width "  # the second are the first again, unless there are two peaks
    "p q "  # at the mode
    "weight height",
    "form",
)

ARM = _record(
    "outcomes total squares exposure origin "  # what the posterior was worked out from
    "mean variance "
    "off_axis",  # the mass below the start of a bent upper side
    "stamp "  # new at each update
    "series count weighed "  # until it is weighed, the density is not normalised
    "moment_scale cells",  # the scale of `mean` and `variance`, and the size of the envelope; −1 and 0 until known
    (("priors", PART, (MAX_PARTS,)), ("parts", PART, (MAX_PARTS,))),
)

# A step function above an arm's density, for rejection sampling.
CELL = _record("start length height cumulative")

# Arms are compared along one axis u. A side places it on the link scale:
#   x = shift + u, or with a bend of ±1, x = shift + bend × log(exp(floor) + exp(bend × u)).
SIDE = _record("shift floor bend")
LOWER, UPPER = range(2)

# One function to integrate along the axis: the density of an arm's parts[first:last], seen from one side,
# times a power of the deviation from the mode. `total` is its integral so far; `result` depends on the job.
TRACK = _record("total result", "arm first last side power")

# The jobs, with f a track's density and F its running integral:
TOTALS = 0  # no result
ENVELOPE = 1  # no result, but the arm's cells are filled in
CONTEST = 2  # ∫ f × the product of every other F
ABOVE_FIRST = 3  # ∫ f × the first track's F
BELOW_FIRST = 4  # ∫ F × the first track's f
RANGE = 5  # the tracks are the arms on the upper side, then on the lower: ∫ f × the others' (upper F − lower F)

PEAK = _record("place width detail")

# The fast rule's nodes. While it is kept, the rows hold its basis, and the posteriors that have these stamps.
MESH = _record(
    "scale step low high anchor "
    "direction origin outcomes",  # these and the next three: of the latest job on one side alone
    "series job tracks nodes middle side",
    (("kept", "?"), ("stamps", "i8", (2 * MAX_ARMS,))),
)

# Two beta arms: `chance` and `overlap` (less `underflows` tiny factors) belong to the shapes priors + counts.
DUEL = _record(
    "chance overlap asked",  # the last is the number of outcomes at the latest query
    "series first known underflows",
    tuple((name, "f8", (4,)) for name in ("priors", "counts", "targets")),
)

_ROWS = tuple(
    (name, "f8", (MAX_NODES + PADDING,))
    for names in (
        ("offset", "stretch", "weight"),  # of the nodes on the axis
        ("x", "jacobian"),  # on one side's link scale
        ("step", "log_p", "log_q", "growth"),  # the basis
        ("logs", "deviation", "product"),
    )
    for name in names
)

STATE = _record(
    "sd dispersion pivot "
    "origin grain "  # normal means are held relative to the origin, a multiple of the grain, to keep their digits
    "unit "  # of the deviations
    "base direction stop tolerance",  # nodes lie at base + offset; panels run in one direction, as far as `stop`
    "outcome sd_known arm_count job track_count peak_count scale updates "
    "panel_nodes "  # always the same, but a loop of constant length is unrolled instead of vectorised
    "beta_arms",  # the set of those that may duel
    (
        *_ROWS,
        ("density", "f8", (2 * MAX_ARMS, MAX_NODES + 2 * PADDING)),
        ("below", "f8", (2 * MAX_ARMS, MAX_NODES + PADDING)),
        ("others", "f8", (MAX_ARMS, MAX_NODES + PADDING)),
        ("tracks", TRACK, (2 * MAX_ARMS,)),
        ("mesh", MESH),
        ("sides", SIDE, (2,)),
        ("peaks", PEAK, (8 * MAX_ARMS * MAX_PARTS,)),
        ("duels", DUEL, (MAX_ARMS,)),  # by the second arm
        ("masses", "f8", (ANSWER_SIZE,)),
        ("arms", ARM, (MAX_ARMS + 1,)),  # the last is scratch
        ("cells", CELL, (MAX_ARMS, MAX_CELLS)),
    ),
)
STATE_SIZE = STATE.itemsize
SPARE_ARM = MAX_ARMS
