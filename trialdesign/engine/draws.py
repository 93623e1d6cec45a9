"""Every quantity of the solver contract, from weighted draws of the arms' parameters on the link scale."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.random import uniform
from trialdesign.engine.solver import (
    DRAW,
    DRAW_SD,
    DRAW_SHAPE,
    EXCEEDS,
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


# A solver keeps its draws in its memory: this header, and then rows of `capacity` numbers that hold the weights,
# the arms' values and the nuisance parameters.
STORE = np.dtype(
    [(name, "i8") for name in ("link", "group", "arms", "nuisances", "capacity", "count", "version", "owner")]
)
_HEADER = STORE.itemsize


def new_store(link: int, group: int, arms: int, nuisances: int, capacity: int, owner: int) -> NDArray[np.uint8]:
    memory = np.zeros(_HEADER + 8 * capacity * (1 + arms + nuisances), np.uint8)
    memory[:_HEADER].view(STORE)[0] = link, group, arms, nuisances, capacity, 0, 0, owner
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
    return Draws(header["link"], header["group"], rows[1:end], rows[end:], rows[0][: header["count"]])


@inline_kernel
def _rescaled(value: float, link: int, scale: int) -> float:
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
    gap = _rescaled(first, link, scale) - _rescaled(second, link, scale)
    if gap != gap or gap == 0:  # both overflowed, or rounded alike: the link scale still tells them apart
        return (first - second) * (FAR if gap != gap else 1e-300)
    return gap


@kernel
def _exceeds(draws: Draws, arm: int, query: Record) -> float:
    control, shift = query["control"], query["shift"]
    if arm == control:
        return 1.0 if shift < 0 else 0.0
    scale = draws.link if control != NO_ARM and shift == 0 else query["scale"]
    total = 0.0
    for draw in range(len(draws.weights)):
        if control == NO_ARM:
            value = _rescaled(draws.values[arm, draw], draws.link, scale)
        else:
            value = _gap(draws.values[arm, draw], draws.values[control, draw], draws.link, scale)
        total += draws.weights[draw] * (value > shift)
    return min(total, 1.0)


@kernel
def _leads(draws: Draws, arm: int, among: int, sign: float) -> float:
    if among == 1 << arm:
        return 1.0
    total = 0.0
    for draw in range(len(draws.weights)):
        own, leading = sign * draws.values[arm, draw], True
        for other in range(len(draws.values)):
            if among >> other & 1:
                leading &= own >= sign * draws.values[other, draw]
        total += draws.weights[draw] * leading
    return min(total, 1.0)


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
        total += draws.weights[draw] * _rescaled(draws.values[arm, draw], draws.link, scale)
    return total


@inline_kernel
def _own_value(draws: Draws, arm: int, draw: int, scale: int) -> float:
    value = draws.values[arm, draw]
    if draws.group:
        first = arm - arm % draws.group
        for other in range(first, first + draws.group):
            value -= draws.values[other, draw] / draws.group
    return _rescaled(value, draws.link, scale)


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
    if not draws.group:  # a constant hazard has one piece
        out[0] = math.nan if _is_unbounded(draws, arm) else math.exp(draws.values[arm, draw])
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
    within = _within(draws, query) if quantity == WITHIN else 0.0
    chosen = _chosen(draws, query) if quantity in (DRAW, DRAW_SD, DRAW_SHAPE) else 0
    for arm in range(len(draws.values)):
        if not query["arms"] >> arm & 1:
            continue
        if quantity == EXCEEDS:
            out[arm] = _exceeds(draws, arm, query)
        elif quantity in (HIGHEST, LOWEST):
            out[arm] = _leads(draws, arm, query["among"], 1.0 if quantity == HIGHEST else -1.0)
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
            out[arm] = _rescaled(draws.values[arm, chosen], draws.link, IDENTITY)
