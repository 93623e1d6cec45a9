"""From the table of patients to the rows of a regression."""

import math

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.joint.regression.layout import Regression
from trialdesign.engine.joint.terms import set_likelihood
from trialdesign.engine.numerics.random import Key, subkey
from trialdesign.engine.solver import NORMAL, PENDING, TIME_TO_EVENT
from trialdesign.engine.world import period_of


@kernel
def _new_row(model: Regression) -> Record:
    if model.state.rows == len(model.rows):
        raise ValueError("The data hold more patients than the design's model has room for.")
    model.state.rows += 1
    row = model.rows[model.state.rows - 1]
    row.outcomes = row.total = row.exposure = 0.0
    return row


@inline_kernel
def _add(model: Regression, patient: Record, period: int, piece: int, value: float, exposure: float) -> None:
    """To the row kept for patients like this one, unless others hold it."""
    state, pattern, differs = model.state, 0, False
    for covariate in range(state.covariates if state.patterns > 1 else 0):
        pattern = 2 * pattern + (patient.covariates[state.adjusted[covariate]] > 0)
    row = model.rows[((patient.arm * state.periods.number + period) * state.pieces + piece) * state.patterns + pattern]
    for covariate in range(state.covariates if row.outcomes else 0):
        differs |= row.covariates[covariate] != patient.covariates[state.adjusted[covariate]]
    row = _new_row(model) if differs else row
    row.cell, row.period, row.piece = patient.arm, period, piece
    for covariate in range(state.covariates):
        row.covariates[covariate] = patient.covariates[state.adjusted[covariate]]
    row.outcomes += 1
    row.total += value
    row.exposure += exposure


@inline_kernel
def _add_normal(model: Regression, patient: Record, period: int) -> None:
    """To the moments of the cell's latest period, by Welford's update."""
    state, cloud = model.state, model.state.clouds[patient.arm]
    if cloud.period != period:
        _replace_cloud(model, patient.arm)
    cloud.patients, cloud.period = cloud.patients + 1, period
    share = 1 / cloud.patients
    for axis in range(state.covariates + 1):
        value = patient.covariates[state.adjusted[axis]] if axis < state.covariates else patient.value
        cloud.gaps[axis] = gap = value - cloud.means[axis]
        cloud.means[axis] += gap * share
        for other in range(axis + 1):
            cloud.products[axis, other] += gap * cloud.gaps[other] * (1 - share)


@inline_kernel
def _factorise(cloud: Record, size: int) -> int:
    """Turn the products into Cholesky's factor, with no column for an axis that adds nothing. Returns the rank."""
    products, rank = cloud.products, 0
    for axis in range(size):
        cloud.gaps[axis] = products[axis, axis]
    for axis in range(size):
        if products[axis, axis] > 1e-13 * cloud.gaps[axis] and rank + 1 < cloud.patients:
            pivot = math.sqrt(products[axis, axis])
            for row in range(size):
                products[row, rank] = products[row, axis] / pivot if row >= axis else 0.0
            for row in range(axis + 1, size):
                for other in range(axis + 1, row + 1):
                    products[row, other] -= products[row, rank] * products[other, rank]
            rank += 1
    return rank


@kernel
def _replace_cloud(model: Regression, cell: int) -> None:
    """A normal likelihood reads only two moments, so the corners of a simplex that has them stand for the patients."""
    state, cloud, size = model.state, model.state.clouds[cell], model.state.covariates + 1
    rank = _factorise(cloud, size)
    for corner in range(rank + 1 if cloud.patients else 0):
        row = _new_row(model)
        row.cell, row.period, row.piece, row.outcomes = cell, cloud.period, 0, cloud.patients / (rank + 1)
        for axis in range(size):
            value = cloud.means[axis]
            for column in range(max(corner, 1), rank + 1):  # Helmert's contrasts
                contrast = (-column if column == corner else 1) / math.sqrt(column * (column + 1) * row.outcomes)
                value += cloud.products[axis, column - 1] * contrast
            if axis < state.covariates:
                row.covariates[axis] = value
            else:
                row.total = value * row.outcomes
    cloud.patients = 0
    for axis in range(size):
        cloud.means[axis] = 0.0
        for other in range(size):
            cloud.products[axis, other] = 0.0


@inline_kernel
def _add_patient(model: Regression, data: Record, patient: Record, period: int) -> None:
    state, known = model.state, patient.seen >= max(data.oldest, 0)
    if state.family.outcome != TIME_TO_EVENT:
        if known and state.family.outcome == NORMAL:
            _add_normal(model, patient, period)
        elif known:
            _add(model, patient, period, 0, patient.value, patient.exposure)
        return
    time = data.now - patient.entry if patient.seen == PENDING else patient.exposure
    for piece in range(state.pieces):
        start, end = state.edges[piece], state.edges[piece + 1]
        if time > start:
            _add(model, patient, period, piece, patient.value if known and time <= end else 0.0, min(time, end) - start)


@inline_kernel
def _alike(state: Record, row: Record, other: Record) -> bool:
    alike = row.cell == other.cell and row.period == other.period
    for covariate in range(state.covariates):
        alike &= row.covariates[covariate] == other.covariates[covariate]
    return alike


@kernel
def tabulate(model: Regression, data: Record, patients: Record) -> Key:
    """Fill the rows. Returns a key that depends on the data alone."""
    state, key = model.state, Key(0)
    groups = 0 if state.family.outcome == NORMAL else state.cells * state.periods.number * state.pieces
    state.rows = groups * state.patterns
    for index in range(state.rows):
        model.rows[index].outcomes = model.rows[index].total = model.rows[index].exposure = 0.0
    for cell in range(state.cells):
        summary = data.arms[cell]
        state.outcomes[cell] = summary.outcomes
        set_likelihood(state.unadjusted[cell], state.family, summary.outcomes, summary.total, summary.exposure)
        key = subkey(subkey(key, int(summary.outcomes)), int(summary.total / state.family.unit * 16))
    for index in range(data.enrolled):
        patient = patients[index]
        if data.arms[patient.arm].first <= index < data.arms[patient.arm].last:
            _add_patient(model, data, patient, period_of(state.periods, index, patient.entry))
    for cell in range(state.cells):
        _replace_cloud(model, cell)
    kept = 0
    for index in range(state.rows):
        row = model.rows[index]
        if row.outcomes:
            set_likelihood(row.term, state.family, row.outcomes, row.total, row.exposure)
            row.continues = kept > 0 and _alike(state, row, model.rows[kept - 1])
            model.rows[kept] = row
            kept += 1
    state.rows = kept
    return key
