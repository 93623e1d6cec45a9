"""Estimates that undo adaptive allocation, by weighting each patient by the inverse of their arm's probability.

Every estimate is a ratio of two totals: outcomes over patients, or events over exposure. Arrays have a row for each
trial and a column for each place in the order of entry, so that one trial and thousands take the same code.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record
from trialdesign.engine.solver import LOST, PENDING
from trialdesign.protocol.design import Design

Floats = NDArray[np.float64]

ESTIMATORS = ("unweighted", "ipw", "doubly_robust")
NONE_SEEN = 2  # a wait of n patients puts the chance under 2 / n; with 3, intervals covered as little as 91%


class Sample(NamedTuple):
    cell: NDArray[Any]  # −1 past a trial's last patient
    counted: NDArray[np.bool_]  # something is known of the patient's outcome
    value: Floats
    size: Floats  # 1, or the exposure
    share: Floats
    by_exit: NDArray[Any]  # the places, in the order in which outcomes became known
    known_at_entry: NDArray[Any]  # how many of those each patient's randomisation could see
    windows: NDArray[Any]  # for each cell, the places from and before which it could be given


class Estimate(NamedTuple):
    value: Floats
    error: Floats  # standard


class _ArmMean(NamedTuple):
    mean: Floats
    influence: Floats  # of each patient on it
    least_variance: Floats  # what the allocation probabilities imply, whoever got the arm

    @property
    def logarithm(self) -> "_ArmMean":
        mean = self.mean
        return _ArmMean(np.log(mean), self.influence / mean[:, np.newaxis], self.least_variance / mean**2)


def empty_sample(trials: int, patients: int, cells: int) -> Sample:
    shape = trials, patients
    by_exit = np.tile(np.arange(patients), (trials, 1))
    numbers = np.zeros(shape), np.zeros(shape), np.ones(shape)
    windows = np.zeros((trials, cells, 2), int)
    return Sample(np.full(shape, -1), np.zeros(shape, bool), *numbers, by_exit, np.zeros(shape, int), windows)


def record_trial(sample: Sample, row: int, design: Design, state: Record) -> None:
    count, kind = int(state["enrolled"]), design.outcome.type
    patients = state["patients"][:count]
    seen, entry = patients["seen"], patients["entry"]
    known = (seen != PENDING) & (seen != LOST)
    size = patients["exposure"] * known if kind == "count" else known
    if kind == "time_to_event":
        size = np.where(seen == PENDING, state["now"] - entry, patients["exposure"])
    exits = np.where(seen == PENDING, np.inf, patients["exit"])
    order = exits.argsort(kind="stable")
    visible = exits[order].searchsorted(entry, side="right")
    # With no delay, a patient's own outcome and those of later ones on that day share the moment of entry.
    visible = np.minimum(visible, np.maximum.accumulate(order).searchsorted(np.arange(count)))
    columns = patients["arm"], known | (size > 0), np.where(known, patients["value"], 0.0), size
    for target, column in zip(sample, (*columns, state["assigned_share"][:count], order, visible), strict=False):
        target[row, :count] = column
    arms = state["arms"][: len(design.cells)]
    sample.windows[row, :, 0], sample.windows[row, :, 1] = arms["first_patient"], arms["last_patient"]


def why_not(design: Design) -> str:
    """The reason why weighting cannot serve this design, if there is one."""
    allocation = design.allocation
    if len(design.arms) == 1:
        return "With one arm there is no allocation to correct for."
    has_no_floor = any(allocation.limits(arm)[0] == 0 for arm in design.experimental)
    if allocation.suspend_below or (allocation.stops_exploring and has_no_floor):
        return (
            "The allocation rule can leave an open arm with no chance of a patient, so no weights can make up for it."
        )
    return ""


def is_ratio(design: Design) -> bool:
    """Whether effects are log ratios. Ordinal arms are compared by their mean category."""
    return design.outcome.type in ("count", "time_to_event")


def effects(design: Design, sample: Sample, cell: int, control: int | None) -> Iterator[tuple[str, Estimate]]:
    """Among the patients who could have had either arm. Without a control, the arm's own value."""
    width, places = len(design.arms), np.arange(sample.cell.shape[1])
    pair = [cell] if control is None else [cell, control]
    first, last = sample.windows[:, pair, 0].max(axis=1), sample.windows[:, pair, 1].min(axis=1)
    lowest = cell - cell % width
    eligible = sample.counted & (sample.cell >= lowest) & (sample.cell < lowest + width)
    eligible &= (places >= first[:, np.newaxis]) & (places < last[:, np.newaxis])
    count = eligible.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        for name, *arms in zip(
            ESTIMATORS, *(_arm_estimates(sample, c, eligible, width == 2) for c in pair), strict=True
        ):
            if control is not None and is_ratio(design):
                arms = [arm.logarithm for arm in arms]
            value = arms[0].mean - sum(arm.mean for arm in arms[1:])
            influence = arms[0].influence - sum(arm.influence for arm in arms[1:])
            variance = np.einsum("ij,ij->i", influence, influence) * count / (count - 1)
            error = np.sqrt(np.fmax(variance, sum(arm.least_variance for arm in arms)))
            defined = np.isfinite(value)
            yield name, Estimate(np.where(defined, value, np.nan), np.where(defined, error, np.nan))


def _arm_estimates(sample: Sample, cell: int, eligible: NDArray[np.bool_], two_arms: bool) -> Iterator[_ArmMean]:
    """Each of ESTIMATORS.

    The variance counts the stretches in which the arm got no one. With two arms, every patient's chance of each is
    known, and weights common to both steady the doubly robust estimate (Hadad and others, 2021).
    """
    own = eligible & (sample.cell == cell)
    yield _ratio(own * sample.value, own * sample.size)
    if two_arms:
        steady = np.sqrt(sample.share * (1 - sample.share).clip(0))
        chance = np.where(own, sample.share, 1 - sample.share)
    else:
        steady, chance = np.ones((1, 1)), _likely_chance(sample, own, eligible)
    scatter = np.maximum(_scatter(sample, own), _scatter(sample, eligible))  # a starved arm's own is too small
    noise = eligible * scatter[:, np.newaxis] / chance.clip(1e-12)
    weight = np.where(own, 1 / sample.share, 0.0)
    values, sizes = weight * sample.value, weight * sample.size
    patients = (eligible * sample.size).sum(axis=1)
    yield _ratio(values, sizes)._replace(least_variance=noise.sum(axis=1) / patients**2)
    balance = np.where(own.any(axis=1, keepdims=True), eligible - weight, np.nan)
    value, size = _forecasts(sample, cell)
    values, sizes = steady * (values + balance * value), steady * (sizes + balance * size)
    yield _ratio(values, sizes)._replace(least_variance=(steady**2 * noise).sum(axis=1) / sizes.sum(axis=1) ** 2)


def _likely_chance(sample: Sample, own: NDArray[np.bool_], eligible: NDArray[np.bool_]) -> Floats:
    """Each patient's chance of an arm, which is recorded only for those who got it.

    It is taken from the next who did, but as no more than the length of the wait for them makes credible.
    """
    count = own.shape[1]
    waited = np.hstack([eligible.cumsum(axis=1), eligible.sum(axis=1, keepdims=True) + 1])
    following = np.minimum.accumulate(np.where(own, np.arange(count), count)[:, ::-1], axis=1)[:, ::-1]
    since = np.maximum.accumulate(own * waited[:, :count], axis=1)
    wait = _along(waited, following) - since
    shares = np.hstack([sample.share, np.ones((len(own), 1))])
    return np.minimum(_along(shares, following), NONE_SEEN / np.maximum(wait, 1))


def _scatter(sample: Sample, among: NDArray[np.bool_]) -> Floats:
    values, sizes = among * sample.value, among * sample.size
    mean = values.sum(axis=1, keepdims=True) / sizes.sum(axis=1, keepdims=True)
    return ((values - mean * sizes) ** 2).sum(axis=1) / among.sum(axis=1)


def _ratio(values: Floats, sizes: Floats) -> _ArmMean:
    total = sizes.sum(axis=1)
    ratio = values.sum(axis=1) / total
    return _ArmMean(ratio, (values - ratio[:, np.newaxis] * sizes) / total[:, np.newaxis], np.zeros(len(ratio)))


def _forecasts(sample: Sample, cell: int) -> Iterator[Floats | float]:
    """The arm's mean value and size over the outcomes known at each entry, so that no patient's own arm can sway them.

    Each starts from one patient's worth of the mean, over all arms, of those who entered before any outcome was known.
    """
    early = sample.counted & (sample.known_at_entry == 0)
    rows, first = np.arange(len(early)), sample.counted.argmax(axis=1)
    early[rows, first] = sample.counted[rows, first]
    own = sample.counted & (sample.cell == cell)

    def so_far(quantity: NDArray[Any]) -> Floats:
        totals = np.zeros((len(own), own.shape[1] + 1))
        np.cumsum(_along(quantity, sample.by_exit), axis=1, out=totals[:, 1:])
        return _along(totals, sample.known_at_entry)

    counts = 1 + so_far(own)
    for quantity in (sample.value, sample.size):
        start = (quantity * early).sum(axis=1, keepdims=True) / early.sum(axis=1, keepdims=True)
        yield 1.0 if np.array_equal(quantity, sample.counted) else (start + so_far(own * quantity)) / counts


def _along(values: NDArray[Any], places: NDArray[Any]) -> NDArray[Any]:
    """As `np.take_along_axis` on rows, in a third of its time."""
    return values.take(places + values.shape[1] * np.arange(len(values))[:, np.newaxis])
