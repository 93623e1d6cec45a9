"""From the table of patients to the rows of a regression."""

from trialdesign.engine.jit import Record, inline_kernel, kernel
from trialdesign.engine.joint.regression.layout import Regression
from trialdesign.engine.joint.terms import set_likelihood
from trialdesign.engine.random import Key, subkey
from trialdesign.engine.solver import NORMAL, PENDING, TIME_TO_EVENT
from trialdesign.engine.world import period_of


@inline_kernel
def _start_row(row: Record, cell: int, period: int, piece: int) -> None:
    row.cell, row.period, row.piece = cell, period, piece
    row.outcomes = row.total = row.exposure = 0.0


@inline_kernel
def _add(model: Regression, patient: Record, period: int, piece: int, value: float, exposure: float) -> None:
    state = model.state
    if state.covariates:
        if state.rows == len(model.rows):
            raise ValueError("The data hold more patients than the design's model has room for.")
        row = model.rows[state.rows]
        state.rows += 1
        _start_row(row, patient.arm, period, piece)
        for covariate in range(state.covariates):
            row.covariates[covariate] = patient.covariates[state.adjusted[covariate]]
    else:
        row = model.rows[(patient.arm * state.periods.number + period) * state.pieces + piece]
    if state.family.outcome == NORMAL and row.outcomes:
        gap = (value - row.total / row.outcomes) / state.family.unit
        state.squares[patient.arm] += gap * gap * row.outcomes / (row.outcomes + 1)
    row.outcomes += 1
    row.total += value
    row.exposure += exposure


@inline_kernel
def _add_patient(model: Regression, data: Record, patient: Record, period: int) -> None:
    state, known = model.state, patient.seen >= max(data.oldest, 0)
    if state.family.outcome != TIME_TO_EVENT:
        if known:
            _add(model, patient, period, 0, patient.value, patient.exposure)
        return
    time = data.now - patient.entry if patient.seen == PENDING else patient.exposure
    for piece in range(state.pieces):
        start, end = state.edges[piece], state.edges[piece + 1]
        if time > start:
            _add(model, patient, period, piece, patient.value if known and time <= end else 0.0, min(time, end) - start)


@kernel
def tabulate(model: Regression, data: Record, patients: Record) -> Key:
    """Fill the rows. Returns a key that depends on the data alone."""
    state, key = model.state, Key(0)
    per_cell = state.periods.number * state.pieces
    state.rows = 0 if state.covariates else state.cells * per_cell
    for index in range(state.rows):
        _start_row(model.rows[index], index // per_cell, index % per_cell // state.pieces, index % state.pieces)
    for cell in range(state.cells):
        summary = data.arms[cell]
        state.outcomes[cell], state.squares[cell] = summary.outcomes, 0.0
        set_likelihood(state.unadjusted[cell], state.family, summary.outcomes, summary.total, summary.exposure)
        key = subkey(subkey(key, int(summary.outcomes)), int(summary.total / state.family.unit * 16))
    for index in range(data.enrolled):
        patient = patients[index]
        if data.arms[patient.arm].first <= index < data.arms[patient.arm].last:
            _add_patient(model, data, patient, period_of(state.periods, index, patient.entry))
    kept = 0
    for index in range(state.rows):
        row = model.rows[index]
        if row.outcomes:
            set_likelihood(row.term, state.family, row.outcomes, row.total, row.exposure)
            model.rows[kept] = row
            kept += 1
    state.rows = kept
    return key
