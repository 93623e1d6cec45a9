"""Every quantity of the solver contract, from weighted draws of the arms' parameters on the link scale."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record, inline_kernel, kernel, vector_kernel
from trialdesign.engine.laplace import Floats
from trialdesign.engine.random import uniform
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
    LOG,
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
    # A joint model's `nuisance` ends in so many rows for its periods and covariates, and then for its pieces of time.
    adjustments: int = 0
    pieces: int = 0


# A solver keeps its draws in its memory: this header, and then rows of `capacity` numbers that hold the weights,
# the arms' values and the nuisance parameters.
STORE = np.dtype(
    [(name, "i8") for name in ("link", "group", "arms", "nuisances", "capacity", "count", "version", "owner")]
    + [("adjustments", "i8"), ("pieces", "i8")]
)
_HEADER = STORE.itemsize


def new_store(
    link: int, group: int, arms: int, nuisances: int, capacity: int, owner: int, shared: tuple[int, int] = (0, 0)
) -> NDArray[np.uint8]:
    """`shared` has a joint model's rows of adjustments and of pieces, which `nuisances` leaves out."""
    nuisances += sum(shared)
    memory = np.zeros(_HEADER + 8 * capacity * (1 + arms + nuisances), np.uint8)
    memory[:_HEADER].view(STORE)[0] = link, group, arms, nuisances, capacity, 0, 0, owner, *shared
    return memory


class Store(NamedTuple):
    header: NDArray[np.void]  # of one element, since a kernel cannot return a record in a tuple
    rows: NDArray[np.float64]


@inline_kernel
def open_store(memory: NDArray[np.uint8]) -> Store:
    header, numbers = memory[:_HEADER].view(STORE), memory[_HEADER:].view(np.float64)
    capacity = header[0]["capacity"]
    return Store(header, numbers.reshape((len(numbers) // capacity, capacity)))


@inline_kernel
def stored_draws(store: Store) -> Draws:
    header, rows = store.header[0], store.rows
    end = 1 + header["arms"]
    weights = rows[0][: header["count"]]
    return Draws(
        header["link"], header["group"], rows[1:end], rows[end:], weights, header["adjustments"], header["pieces"]
    )


@inline_kernel
def rescaled(value: float, link: int, scale: int) -> float:
    if scale == link:
        return value
    if link == IDENTITY:
        natural = value
    elif link == LOG:
        natural = math.exp(value)
    elif scale == LOG:
        return min(value, 0.0) - math.log1p(math.exp(-abs(value)))
    else:
        natural = 1 / (1 + math.exp(-value))
    if scale == IDENTITY:
        return natural
    return np.log(natural) if scale == LOG else np.log(natural / (1 - natural))


@inline_kernel
def _gap(first: float, second: float, link: int, scale: int) -> float:
    gap = rescaled(first, link, scale) - rescaled(second, link, scale)
    if gap != gap or gap == 0:  # both overflowed, or rounded alike: the link scale still tells them apart
        return (first - second) * (FAR if gap != gap else 1e-300)
    return gap


@vector_kernel
def _mass_above(weights: Floats, own: Floats, other: Floats, factor: float, shift: float) -> float:
    total = 0.0
    for draw in range(np.uintp(len(weights))):
        total += weights[draw] if own[draw] - factor * other[draw] > shift else 0.0
    return total


@kernel
def _exceeds(draws: Draws, arm: int, query: Record) -> float:
    control, shift = query["control"], query["shift"]
    if arm == control:
        return 1.0 if shift < 0 else 0.0
    scale = draws.link if control != NO_ARM and shift == 0 else query["scale"]
    if scale == draws.link and control != NO_ARM:
        return min(_mass_above(draws.weights, draws.values[arm], draws.values[control], 1.0, shift), 1.0)
    threshold = rescaled(shift, scale, draws.link)
    if control == NO_ARM and math.isfinite(threshold):
        return min(_mass_above(draws.weights, draws.values[arm], draws.weights, 0.0, threshold), 1.0)
    total = 0.0
    for draw in range(len(draws.weights)):
        if control == NO_ARM:
            value = rescaled(draws.values[arm, draw], draws.link, scale)
        else:
            value = _gap(draws.values[arm, draw], draws.values[control, draw], draws.link, scale)
        total += draws.weights[draw] * (value > shift)
    return min(total, 1.0)


@inline_kernel
def _winner(draws: Draws, draw: int, query: Record) -> int:
    among, shift, nearly = query["among"], query["shift"], query["quantity"] == FIRST_NEARLY_BEST
    sign = -1.0 if query["quantity"] == LOWEST or (nearly and shift < 0) else 1.0
    best, top = 0, -math.inf
    for arm in range(len(draws.values)):
        value = sign * draws.values[arm, draw] if among >> arm & 1 else -math.inf
        best, top = arm if value > top else best, max(value, top)
    if nearly:
        level = sign * rescaled(sign * top, draws.link, query["scale"]) - abs(shift)
        for arm in range(best):
            if among >> arm & 1 and sign * rescaled(draws.values[arm, draw], draws.link, query["scale"]) > level:
                return arm
    return best


@kernel
def _rank(draws: Draws, query: Record, out: NDArray[np.float64]) -> None:
    arms, total = query["arms"], 0.0
    for arm in range(len(draws.values)):
        out[arm] = 0.0 if arms >> arm & 1 else out[arm]
    for draw in range(len(draws.weights)):
        winner, total = _winner(draws, draw, query), total + draws.weights[draw]
        if arms >> winner & 1:
            out[winner] += draws.weights[draw]
    for arm in range(len(draws.values)):
        out[arm] /= total if arms >> arm & 1 else 1.0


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
    total = 0.0
    for draw in range(len(draws.weights)):
        total += draws.weights[draw] * rescaled(draws.values[arm, draw], draws.link, scale)
    return total


@inline_kernel
def _own_value(draws: Draws, arm: int, draw: int, scale: int) -> float:
    value = draws.values[arm, draw]
    if draws.group:
        first = arm - arm % draws.group
        for other in range(first, first + draws.group):
            value -= draws.values[other, draw] / draws.group
    return rescaled(value, draws.link, scale)


@kernel
def _variance(draws: Draws, arm: int, scale: int) -> float:
    if _is_unbounded(draws, arm):
        return math.inf
    mean = total = 0.0
    for draw in range(len(draws.weights)):
        mean += draws.weights[draw] * _own_value(draws, arm, draw, scale)
    for draw in range(len(draws.weights)):
        total += draws.weights[draw] * (_own_value(draws, arm, draw, scale) - mean) ** 2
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
            out[arm] = _exceeds(draws, arm, query)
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
