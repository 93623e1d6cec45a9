"""Weighted draws from the whole posterior: each stratum has its own proposal, and its share of Sobol's points.

The weights alone decide what each stratum holds, so the error of a normal approximation biases nothing.
"""

import math

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.joint.regression.density import enter, log_density
from trialdesign.engine.joint.regression.layout import Regression
from trialdesign.engine.joint.strata import lay_out, settle
from trialdesign.engine.joint.terms import rough_peak
from trialdesign.engine.numerics import vectors
from trialdesign.engine.numerics.random import Key
from trialdesign.engine.sampled.draws import Store
from trialdesign.engine.sampled.glance import GLANCE_DRAWS
from trialdesign.engine.sampled.importance import LEAST_EFFECTIVE_DRAWS, MOST_DRAWS, bend, propose, weigh
from trialdesign.engine.sampled.laplace import BATCH, Floats, approximate, start_at
from trialdesign.engine.solver import NORMAL

_MOST_BATCHES = MOST_DRAWS // BATCH
_GOOD_EFFICIENCY = 0.5  # with fewer effective draws than this share, the most are taken


@inline_kernel
def _start(state: Record) -> None:
    """Each cell's level from its own data, and all else from the prior."""
    sharpest = 0.0
    for cell in range(state.cells):
        sharpest = max(sharpest, rough_peak(state.unadjusted[cell])[1])
    for index in range(state.work.fit.parameters):
        latent = state.latents[index]
        centre, precision = rough_peak(latent.prior)
        total = centre * precision
        for cell in range(state.cells):
            if latent.anchored >> cell & 1:
                own, weight = rough_peak(state.unadjusted[cell])
                total, precision = total + own * weight, precision + weight
        start_at(state.work.fit, index, total / precision, 1 / math.sqrt(precision + sharpest * (latent.anchored == 0)))


@kernel
def _exchange(fit: Record, kept: Floats, keep: bool) -> float:
    """Keep the approximation, or bring it back. Returns the log of its volume."""
    size, log_volume = fit.parameters, 0.0
    for row in range(size):
        if keep:
            kept[row] = fit.mode[row]
        fit.mode[row] = kept[row]
        for column in range(row + 1):
            if keep:
                kept[size * (row + 1) + column] = fit.factor[row, column]
            fit.factor[row, column] = kept[size * (row + 1) + column]
        log_volume += math.log(fit.factor[row, row])
    return log_volume


@kernel
def _evidence(model: Regression, index: int) -> float:
    state = model.state
    stratum, fit = state.strata.each[index], state.work.fit
    enter(state, stratum.choice, stratum.value)
    below = state.strata.each[max(index - 1, 0)]
    if index == 0 or below.choice != stratum.choice:
        _start(state)
    if not approximate(log_density, model, fit):
        return math.nan
    return fit.logs[0] + _exchange(fit, model.peaks[index], True)


@inline_kernel
def _keep_outputs(state: Record, rows: Floats, column: int) -> None:
    """A store's rows hold the weights, the links, a normal outcome's squared residuals, and the adjustments."""
    extra = state.cells if state.family.outcome == NORMAL else 0
    for output in range(state.outputs):
        vectors.copy(state.values[output], BATCH, rows[1 + output + extra * (output >= state.cells)][column:])
    for cell in range(extra):
        vectors.copy(state.fits[cell], BATCH, rows[1 + state.cells + cell][column:])


@inline_kernel
def _sample_stratum(model: Regression, index: int, key: Key, batch: int, level: float, rows: Floats) -> float:
    """From this batch of points on. Returns the sum of the weights."""
    state, work, stratum = model.state, model.state.work, model.state.strata.each[index]
    enter(state, stratum.choice, stratum.value)
    level += math.log(state.allotted[index]) - stratum.log_weight - _exchange(work.fit, model.peaks[index], False)
    for axis in range(work.fit.parameters):
        bend(log_density, model, work, axis)
    total = 0.0
    for own in range(batch, batch + state.allotted[index]):
        propose(work, key, own)
        log_density(model, work.fit.points, BATCH, work.fit.logs)
        total += weigh(work, level, rows[0][own * BATCH :])[0]
        _keep_outputs(state, rows, own * BATCH)
    return total


@inline_kernel
def _allot(state: Record, batches: int, per_stratum: int) -> int:
    """At least one batch to each stratum, and the rest by share. Returns how many that is in all."""
    strata, kept = state.strata, 0
    for index in range(strata.used):
        kept += strata.each[index].share > 0
    batches = max(min(max(batches, per_stratum * kept), _MOST_BATCHES), kept)
    due, given = 0.0, 0
    for index in range(strata.used):
        due += strata.each[index].share * (batches - kept)
        extra = int(due + 0.5) - given
        state.allotted[index], given = extra + (strata.each[index].share > 0), given + extra
    return given + kept


@kernel
def _sample(model: Regression, key: Key, store: Store) -> float:
    """Returns the effective number of draws."""
    state, strata, weights = model.state, model.state.strata, store.rows[0]
    level, batch = -math.inf, 0
    for index in range(strata.used):
        level = max(level, strata.each[index].log_mass)
    for index in range(strata.used):
        if state.allotted[index]:
            total = _sample_stratum(model, index, key, batch, level, store.rows)
            strata.each[index].log_mass = level + math.log(total)
            vectors.scale(1 / total, state.allotted[index] * BATCH, weights[batch * BATCH :])
            batch += state.allotted[index]
    settle(strata)
    batch = 0
    for index in range(strata.used):
        vectors.scale(strata.each[index].share, state.allotted[index] * BATCH, weights[batch * BATCH :])
        batch += state.allotted[index]
    store.header[0].count = batch * BATCH
    return 1 / vectors.dot(weights, weights, batch * BATCH)


@kernel
def draw(model: Regression, key: Key, glance: bool, store: Store) -> bool:
    """Fill the store from the rows. False if the weights are too poor."""
    state, sharpest, store.header[0].count = model.state, 0.0, 0
    for cell in range(state.cells):
        sharpest = max(sharpest, rough_peak(state.unadjusted[cell])[1])
    if not lay_out(_evidence, model, state.strata, 1 / math.sqrt(sharpest)):
        return False
    wanted = GLANCE_DRAWS // BATCH if glance else state.batches
    while True:
        batches = _allot(state, wanted, 1 if glance else 4)
        if batches > _MOST_BATCHES:
            return False
        effective = _sample(model, key, store)
        if glance or effective > _GOOD_EFFICIENCY * state.batches * BATCH or max(wanted, batches) >= _MOST_BATCHES:
            return glance or effective > LEAST_EFFECTIVE_DRAWS
        wanted = min(4 * wanted, _MOST_BATCHES)
