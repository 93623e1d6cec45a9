"""Weighted draws from a log-density with one mode, by importance sampling from its Laplace approximation.

Each axis of the approximation is bent to follow the density along it, so a skewed parameter costs little.
The points are Sobol's, shifted by a key. Sobol's first axes are its best, so the parameters of interest go first.
"""

import math

import numpy as np

from trialdesign.engine.jit import Record, at, kernel, vector_kernel
from trialdesign.engine.numerics import vectors
from trialdesign.engine.numerics.elementary import rough_exp
from trialdesign.engine.numerics.random import Key, subkey
from trialdesign.engine.numerics.special import normal_quantile
from trialdesign.engine.sampled.glance import GLANCE_DRAWS
from trialdesign.engine.sampled.laplace import BATCH, LAPLACE, MAX_SIZE, Density, Floats, approximate, place

BITS = 14
MOST_DRAWS = 1 << BITS
_FEWEST_DRAWS = 2_048
_WANTED_EFFECTIVE_DRAWS = 1_500  # the draws double until they are worth so many
LEAST_EFFECTIVE_DRAWS = 1_000  # fewer than this, from the most draws, is failure

_NODES = 32
_RATES = np.array([[0.175], [0.35], [0.65]])
_DISTANCES = 0.385 / _RATES * np.sinh(_RATES * (np.arange(_NODES) - (_NODES - 1) / 2))  # to 16, 125 and 7,000 SDs
_FALL = 10.0  # the nodes spread further until the log-density has fallen so far at both ends
_KNOTS, _KNOT_GAP = 19, 0.5  # normal scores from −4.5 to 4.5, between which an axis is bent
_REACH = _KNOT_GAP * (_KNOTS - 1) / 2

IMPORTANCE = np.dtype(
    [
        ("fit", LAPLACE),
        ("focus", "i8"),  # so many leading parameters are those that decisions rest on
        ("quantiles", "f8", (MOST_DRAWS,)),  # of the normal distribution, at the middles of equal steps
        ("segments", "u1", (MOST_DRAWS,)),  # the knot below each
        # Sobol's point (batch × BATCH + slot) is the exclusive or of these two.
        ("by_slot", "u2", (MAX_SIZE, BATCH)),
        ("by_batch", "u2", (MAX_SIZE, MOST_DRAWS // BATCH)),
        ("lines", "f8", (MAX_SIZE, _KNOTS, 2)),  # the bend from each knot to the next: its intercept and slope
        ("masses", "f8", (_NODES,)),
        ("scores", "f8", (_NODES,)),
        ("offsets", "f8", (MAX_SIZE, BATCH)),
        ("squares", "f8", (BATCH,)),
        ("slopes", "f8", (BATCH,)),
    ]
)


def prepare(work: Record, parameters: int, focus: int) -> None:
    """Fill the tables of a zeroed IMPORTANCE record."""
    from scipy.special import ndtri
    from scipy.stats import qmc

    work["fit"]["parameters"], work["focus"] = parameters, focus
    work["quantiles"] = ndtri((np.arange(MOST_DRAWS) + 0.5) / MOST_DRAWS)
    work["segments"] = (work["quantiles"] + _REACH) // _KNOT_GAP
    points = (qmc.Sobol(parameters, scramble=False).random_base2(BITS).T * MOST_DRAWS).astype(np.uint16)
    work["by_slot"][:parameters], work["by_batch"][:parameters] = points[:, :BATCH], points[:, ::BATCH]


@kernel
def _score_nodes(work: Record, distances: Floats) -> bool:
    """The normal score of each node, from the log-density at the nodes. False if it has not fallen by the ends."""
    logs, masses, top = work.fit.logs, work.masses, -math.inf
    for node in range(_NODES):
        top = logs[node] if logs[node] > top else top
    previous = total = 0.0
    for node in range(_NODES):
        logs[node] = logs[node] - top if logs[node] > top - 60 else -60.0
        height = math.exp(logs[node])
        masses[node] = height
        if node:
            rise = logs[node] - logs[node - 1]
            mean_height = (height - previous) / rise if abs(rise) > 1e-6 else height
            masses[node] = mean_height * (distances[node] - distances[node - 1])
        previous, total = height, total + masses[node]
    total += previous  # past the ends, it is taken to fall at rate 1
    below = 0.0
    for node in range(_NODES):
        below += masses[node]
        work.scores[node] = normal_quantile(min(below / total, 1 - 1e-15))
    return max(logs[0], logs[_NODES - 1]) < -_FALL


@kernel
def bend(density: Density, model: Record, work: Record, axis: int) -> None:
    for spread in range(len(_DISTANCES)):
        distances = _DISTANCES[spread]
        for node in range(_NODES):
            place(work.fit, node, axis, distances[node])
        density(model, work.fit.points, _NODES, work.fit.logs)
        if _score_nodes(work, distances):
            break
    # Bounds lie in the tails, which a wider proposal visits more often.
    widening = 1 + 0.3 / math.sqrt(work.focus) if axis < work.focus else 1.03
    node, last = 1, 0.0
    for knot in range(_KNOTS):
        score = knot * _KNOT_GAP - _REACH
        while node < _NODES - 1 and work.scores[node] < score:
            node += 1
        share = (score - work.scores[node - 1]) / (work.scores[node] - work.scores[node - 1])
        distance = widening * (distances[node - 1] + share * (distances[node] - distances[node - 1]))
        slope, last = (distance - last) / _KNOT_GAP, distance
        if knot:
            work.lines[axis, knot - 1, 0], work.lines[axis, knot - 1, 1] = distance - slope * score, slope


@vector_kernel
def propose(work: Record, key: Key, batch: int) -> None:
    """Fill the fit's points. The proposal's density at each is exp(−squares / 2) / slopes, up to a constant."""
    fit, squares, slopes = work.fit, work.squares, work.slopes
    vectors.fill(0.0, BATCH, squares[:])
    vectors.fill(1.0, BATCH, slopes[:])
    for axis in range(fit.parameters):
        shift = (subkey(key, axis) >> Key(64 - BITS)) ^ Key(work.by_batch[axis, batch])
        points, lines, offsets = work.by_slot[axis], work.lines[axis], work.offsets[axis]
        for slot in range(at(BATCH)):
            point = Key(points[slot]) ^ shift
            score, segment = work.quantiles[point], work.segments[point]
            slope = lines[segment, 1]
            offsets[slot] = lines[segment, 0] + slope * score
            squares[slot] += score * score
            slopes[slot] *= slope
        vectors.fill(fit.mode[axis], BATCH, fit.points[axis])
        vectors.add_combination(fit.factor[axis][: axis + 1], work.offsets[:], BATCH, fit.points[axis])


@vector_kernel
def weigh(work: Record, level: float, weights: Floats) -> tuple[float, float]:
    total = squares = 0.0
    logs, scores, slopes = work.fit.logs, work.squares, work.slopes
    for slot in range(BATCH):
        weight = rough_exp(logs[slot] - level + scores[slot] / 2) * slopes[slot]  # 0 where the density is NaN
        weights[slot] = weight
        total += weight
        squares += weight * weight
    return total, squares


@kernel
def sample(
    density: Density, model: Record, work: Record, key: Key, glance: bool, draws: Floats, weights: Floats
) -> int:
    """Fill columns of `draws` and weights that sum to 1, and return their number: 0 if the weights are too poor."""
    fit = work.fit
    if not approximate(density, model, fit):
        return 0
    level = fit.logs[0]
    for axis in range(fit.parameters):
        bend(density, model, work, axis)
    # Sobol's points gain less on random ones as the parameters of interest grow in number.
    wanted = _WANTED_EFFECTIVE_DRAWS * (1 if work.focus < 6 else 2 if work.focus < 10 else 4 if work.focus < 20 else 8)
    count, total, squares = 0, 0.0, 0.0
    while count < (GLANCE_DRAWS if glance else MOST_DRAWS):
        propose(work, key, count // BATCH)
        density(model, fit.points, BATCH, fit.logs)
        added, added_squares = weigh(work, level, weights[count:])
        for axis in range(fit.parameters):
            vectors.copy(fit.points[axis], BATCH, draws[axis][count:])
        count, total, squares = count + BATCH, total + added, squares + added_squares
        balanced = count >= _FEWEST_DRAWS and count & (count - 1) == 0
        if balanced and total * total > wanted * squares:
            break
    vectors.scale(1 / total, count, weights)
    return count if glance or total * total > LEAST_EFFECTIVE_DRAWS * squares else 0
