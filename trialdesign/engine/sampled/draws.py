"""Every quantity of the solver contract, from weighted draws of the arms' parameters on the link scale."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record, at, inline_kernel, kernel, vector_kernel
from trialdesign.engine.numerics import sets, vectors
from trialdesign.engine.numerics.random import uniform
from trialdesign.engine.sampled.laplace import Floats
from trialdesign.engine.scales import put_on_scale, rescaled, to_link
from trialdesign.engine.solver import (
    DRAW,
    DRAW_ADJUSTMENTS,
    DRAW_SD,
    DRAW_SHAPE,
    EXCEEDS,
    FIRST_NEARLY_BEST,
    FUTURE,
    HIGHEST,
    IDENTITY,
    LOGIT,
    LOWEST,
    MEAN,
    NO_ARM,
    VARIANCE,
    WITHIN,
)

FAR = 1e100  # an arm that stands at ±∞ has draws of about this size, which keep their order


class Draws(NamedTuple):
    link: int  # the scale that `values` are on
    group: int  # if the values are contrasts within runs of so many arms, VARIANCE is about each run's mean; else 0
    values: NDArray[np.float64]  # (arm, draw)
    nuisance: NDArray[np.float64]  # (row, draw): each arm's SD, or the cutpoints of each run's first arm, or no rows
    weights: NDArray[np.float64]  # (draw), summing to 1. The other arrays may have spare columns
    spare: NDArray[np.float64]  # (draw), to work in
    # A joint model's `nuisance` ends in so many rows for its periods and covariates, and then for its pieces of time.
    adjustments: int
    pieces: int


# A solver keeps its draws in its memory: this header, and then rows of `capacity` numbers that hold the weights,
# the arms' values and the nuisance parameters, and one to spare.
STORE = np.dtype(
    [(name, "i8") for name in ("link", "group", "arms", "nuisances", "capacity", "count", "version", "owner")]
    + [("adjustments", "i8"), ("pieces", "i8"), ("glances", "i8"), ("glanced", "i8")]  # see glance.py
)
_HEADER = STORE.itemsize


def new_store(
    link: int, group: int, arms: int, nuisances: int, capacity: int, owner: int, shared: tuple[int, int] = (0, 0)
) -> NDArray[np.uint8]:
    """`shared` has a joint model's rows of adjustments and of pieces, which `nuisances` leaves out."""
    nuisances += sum(shared)
    memory = np.zeros(_HEADER + 8 * capacity * (2 + arms + nuisances), np.uint8)
    memory[:_HEADER].view(STORE)[0] = link, group, arms, nuisances, capacity, 0, 0, owner, *shared, 0, 0
    return memory


def allow_glances(store: NDArray[np.uint8], allowed: bool) -> None:
    store[:_HEADER].view(STORE)["glances"] = allowed


class Store(NamedTuple):
    header: NDArray[np.void]  # of one element, since a kernel cannot return a record in a tuple
    rows: NDArray[np.float64]
    spare: NDArray[np.float64]


@inline_kernel
def open_store(memory: NDArray[np.uint8]) -> Store:
    header, numbers = memory[:_HEADER].view(STORE), memory[_HEADER:].view(np.float64)
    capacity = header[0]["capacity"]
    rows = numbers.reshape((len(numbers) // capacity, capacity))
    return Store(header, rows[:-1], rows[-1])


@inline_kernel
def stored_draws(store: Store) -> Draws:
    header, rows = store.header[0], store.rows
    end = 1 + header["arms"]
    weights, shared = rows[0][: header["count"]], (header["adjustments"], header["pieces"])
    return Draws(header["link"], header["group"], rows[1:end], rows[end:], weights, store.spare, *shared)


@inline_kernel
def _gap(first: float, second: float, link: int, scale: int) -> float:
    gap = rescaled(first, link, scale) - rescaled(second, link, scale)
    if gap != gap or gap == 0:  # both overflowed, or rounded alike: the link scale still tells them apart
        return (first - second) * (FAR if gap != gap else 1e-300)
    return gap


@vector_kernel
def _mass_above(weights: Floats, values: Floats, level: float) -> float:
    total = 0.0
    for draw in range(at(len(weights))):
        weight = weights[draw]
        total += weight if values[draw] > level else 0.0
    return min(total, 1.0)


@vector_kernel
def _put_gaps(draws: Draws, own: Floats, other: Floats, scale: int) -> None:
    out = draws.spare
    if scale == draws.link:
        for draw in range(at(len(draws.weights))):
            out[draw] = own[draw] - other[draw]
    elif draws.link == LOGIT and scale == IDENTITY:
        for draw in range(at(len(draws.weights))):
            out[draw] = _gap(own[draw], other[draw], LOGIT, IDENTITY)
    else:
        for draw in range(len(draws.weights)):
            out[draw] = _gap(own[draw], other[draw], draws.link, scale)


@kernel
def chance_of_exceeding(draws: Draws, arm: int, query: Record) -> float:
    control, shift, scale, own = query["control"], query["shift"], query["scale"], draws.values[arm]
    if arm == control:
        return 1.0 if shift < 0 else 0.0
    if control != NO_ARM:
        _put_gaps(draws, own, draws.values[control], scale if shift else draws.link)
        return _mass_above(draws.weights, draws.spare, shift)
    threshold = rescaled(shift, scale, draws.link)
    if math.isfinite(threshold):
        return _mass_above(draws.weights, own, threshold)
    put_on_scale(own, draws.link, scale, len(draws.weights), draws.spare)
    return _mass_above(draws.weights, draws.spare, shift)


@vector_kernel
def _find_marks(draws: Draws, query: Record, sign: float) -> None:
    """Put in the spare row what an arm's value times `sign` must reach, for it to be first."""
    marks, link, scale, count = draws.spare, draws.link, query["scale"], len(draws.weights)
    vectors.fill(-math.inf, count, marks)
    for arm in range(len(draws.values)):
        values = draws.values[arm]
        for draw in range(at(count if sets.holds(query["among"], arm) else 0)):
            value, mark = sign * values[draw], marks[draw]
            marks[draw] = value if value > mark else mark
    for draw in range(count if query["quantity"] == FIRST_NEARLY_BEST else 0):
        level = rescaled(sign * marks[draw], link, scale) - query["shift"]
        marks[draw] = min(marks[draw], sign * to_link(level, link, scale))


@vector_kernel
def _rank(draws: Draws, query: Record, out: NDArray[np.float64]) -> None:
    """Each arm in turn takes the draws in which it reaches the mark."""
    quantity, marks, weights = query["quantity"], draws.spare, draws.weights
    sign = -1.0 if quantity == LOWEST or (quantity == FIRST_NEARLY_BEST and query["shift"] < 0) else 1.0
    _find_marks(draws, query, sign)
    for arm in range(len(draws.values)):
        values, won = draws.values[arm], 0.0
        for draw in range(at(len(weights) if sets.holds(query["among"], arm) else 0)):
            mark, weight = marks[draw], weights[draw]
            reached = sign * values[draw] >= mark
            won += weight if reached else 0.0
            marks[draw] = math.inf if reached else mark
        if sets.holds(query["arms"], arm):
            out[arm] = min(won, 1.0)


@kernel
def _within(draws: Draws, query: Record) -> float:
    among = query["among"]
    if among & (among - 1) == 0:
        return 1.0 if query["shift"] > 0 else 0.0
    total = 0.0
    for draw in range(len(draws.weights)):
        lowest, highest = math.inf, -math.inf
        for arm in range(len(draws.values)):
            if among >> arm & 1:
                lowest, highest = min(lowest, draws.values[arm, draw]), max(highest, draws.values[arm, draw])
        total += draws.weights[draw] * (_gap(highest, lowest, draws.link, query["scale"]) < query["shift"])
    return min(total, 1.0)


@inline_kernel
def _is_unbounded(draws: Draws, arm: int) -> bool:
    return abs(draws.values[arm, 0]) > math.sqrt(FAR)


@kernel
def _mean(draws: Draws, arm: int, scale: int) -> float:
    if _is_unbounded(draws, arm):
        return math.nan
    put_on_scale(draws.values[arm], draws.link, scale, len(draws.weights), draws.spare)
    return vectors.dot(draws.weights, draws.spare, len(draws.weights))


@vector_kernel
def _variance(draws: Draws, arm: int, scale: int) -> float:
    if _is_unbounded(draws, arm):
        return math.inf
    own, count, first = draws.spare, len(draws.weights), arm - arm % max(draws.group, 1)
    vectors.copy(draws.values[arm], count, own)
    for other in range(first, first + draws.group):
        vectors.add_multiple(-1 / draws.group, draws.values[other], count, own)
    put_on_scale(own, draws.link, scale, count, own)
    mean, total = vectors.dot(draws.weights, own, count), 0.0
    for draw in range(at(count)):
        total += draws.weights[draw] * (own[draw] - mean) ** 2
    return total


@kernel
def _chosen(draws: Draws, query: Record) -> int:
    remaining, last = uniform(query["key"], 0), len(draws.weights) - 1
    for draw in range(last):
        remaining -= draws.weights[draw]
        if remaining < 0:
            return draw
    return last


@kernel
def _shape(draws: Draws, arm: int, draw: int, out: NDArray[np.float64]) -> None:
    if not draws.group:
        for piece in range(max(draws.pieces, 1)):  # a constant hazard has one
            step = draws.nuisance[piece - draws.pieces, draw] if draws.pieces else 0.0
            out[piece] = math.nan if _is_unbounded(draws, arm) else math.exp(draws.values[arm, draw] + step)
        return
    cuts, below = len(draws.nuisance) * draws.group // len(draws.values), 0.0
    for cut in range(cuts):
        upto = 1 / (1 + math.exp(draws.values[arm, draw] - draws.nuisance[arm // draws.group * cuts + cut, draw]))
        out[cut], below = upto - below, upto
    out[cuts] = 1 - below


@kernel
def answer(draws: Draws, query: Record, out: NDArray[np.float64]) -> None:
    quantity = query["quantity"]
    if quantity == FUTURE:
        out[0] = out[1] = 0.0
        return
    if quantity in (HIGHEST, LOWEST, FIRST_NEARLY_BEST):
        _rank(draws, query, out)
        return
    within = _within(draws, query) if quantity == WITHIN else 0.0
    chosen = _chosen(draws, query) if quantity in (DRAW, DRAW_SD, DRAW_SHAPE, DRAW_ADJUSTMENTS) else 0
    if quantity == DRAW_ADJUSTMENTS:
        for row in range(draws.adjustments):
            out[row] = draws.nuisance[row - draws.adjustments - draws.pieces, chosen]
        return
    for arm in range(len(draws.values)):
        if not query["arms"] >> arm & 1:
            continue
        if quantity == EXCEEDS:
            out[arm] = chance_of_exceeding(draws, arm, query)
        elif quantity == WITHIN:
            out[arm] = within
        elif quantity == MEAN:
            out[arm] = _mean(draws, arm, query["scale"])
        elif quantity == VARIANCE:
            out[arm] = _variance(draws, arm, query["scale"])
        elif quantity == DRAW_SD:
            out[arm] = draws.nuisance[arm, chosen]
        elif quantity == DRAW_SHAPE:
            _shape(draws, arm, chosen, out)
        elif _is_unbounded(draws, arm):
            out[arm] = math.nan
        else:
            out[arm] = rescaled(draws.values[arm, chosen], draws.link, IDENTITY)
