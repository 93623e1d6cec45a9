"""The data of one analysis, and how to make them from plain lists of patients."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record
from trialdesign.engine.solver import DATA, PATIENT, PENDING
from trialdesign.errors import RequestError
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import Model, centre_and_scale
from trialdesign.protocol.world import Outcome, mean_duration


class Dataset(NamedTuple):
    """What one analysis sees."""

    label: str
    data: Record  # one DATA record
    patients: NDArray[np.void]  # of PATIENT


def dataset_from_outcomes(
    design: Design,
    arms: Sequence[str],
    outcomes: Sequence[float | str | None],
    exposures: Sequence[float] | None = None,
    label: str = "data",
    entries: Sequence[float] | None = None,
    covariates: Mapping[str, Sequence[float]] | None = None,
) -> Dataset:
    """One entry a patient: the name of a cell, and the outcome, which is None or NaN while it is unknown.

    An ordinal outcome is a category's name. For event times the outcome is 1 for an event and 0 for none so far, and
    `exposures` gives the time at risk. For counts, `exposures` defaults to the protocol's. Patients are in
    order of entry; a model with periods by time needs their `entries`, and one with covariates their `covariates`.
    """
    names = [cell.name for cell in design.cells]
    if len(arms) != len(outcomes):
        raise RequestError(
            f"there are {len(arms)} arms but {len(outcomes)} outcomes: give one of each for every patient"
        )
    patients = np.zeros(len(arms), PATIENT)
    patients["arm"] = _positions(arms, names, "arm")
    patients["value"] = _values(design.outcome, outcomes)
    known = ~np.isnan(patients["value"])
    patients["exposure"] = _exposures(design.outcome, exposures, known)
    patients["seen"] = np.where(known, np.cumsum(known) - 1, PENDING)
    _add_baseline(design, patients, entries, covariates or {})
    data = np.zeros(1, DATA)[0]
    data["version"] = data["series"] = int(hashlib.sha256(patients.tobytes()).hexdigest()[:15], 16) + 1
    data["enrolled"] = len(patients)
    for cell in range(len(names)):
        own = patients[known & (patients["arm"] == cell)]
        squares = own["value"].var() * len(own) if len(own) else 0.0
        data["arms"][cell] = len(own), own["value"].sum(), squares, own["exposure"].sum(), 0, len(patients)
    return Dataset(label, data, patients)


def analysed_patients(design: Design, dataset: Dataset) -> tuple[NDArray[np.intp], NDArray[np.void]]:
    """Those who inform the analysis, and their rows in the table. Nothing that lies in the future is left in them."""
    data, rows = dataset.data, np.arange(dataset.data["enrolled"])
    patients = dataset.patients[rows]
    summaries, informs = data["arms"][patients["arm"]], patients["seen"] >= max(data["oldest"], 0)
    if design.outcome.type == "time_to_event":
        patients["value"][~informs] = 0.0
        pending = patients["seen"] == PENDING
        patients["exposure"][pending] = data["now"] - patients["entry"][pending]
        informs = patients["exposure"] > 0
    kept = informs & (summaries["first"] <= rows) & (rows < summaries["last"])
    return rows[kept], patients[kept]


def no_data(design: Design) -> Dataset:
    return dataset_from_outcomes(design, [], [], [] if design.outcome.type == "time_to_event" else None)


def _positions(given: Sequence[object], names: Sequence[str], noun: str) -> list[int]:
    position: dict[object, int] = {name: index for index, name in enumerate(names)}
    for name in given:
        if name not in position:
            raise RequestError(f"unknown {noun} {name!r}: expected one of {', '.join(names)}")
    return [position[name] for name in given]


def _add_baseline(
    design: Design,
    patients: NDArray[np.void],
    entries: Sequence[float] | None,
    covariates: Mapping[str, Sequence[float]],
) -> None:
    def column(values: Sequence[float] | None, name: str) -> NDArray[np.float64]:
        given = np.asarray(() if values is None else values, float)
        if given.shape != patients.shape or not np.isfinite(given).all():
            raise RequestError(f"the design's model needs {name}: one finite number for every patient")
        return given

    model = design.model or Model()
    if entries is not None or (model.periods and model.periods.time):
        patients["entry"] = column(entries, "`entries`")
    for name in dict.fromkeys([*model.covariates, *covariates]):
        (place,) = _positions([name], list(design.covariates), "covariate")
        values = column(covariates.get(name), f"the covariate {name!r}")
        if design.covariates[name].dist == "binary" and not np.isin(values, (0, 1)).all():
            raise RequestError(f"the covariate {name!r} must be 0 or 1")
        centre, scale = centre_and_scale(design.covariates[name])
        patients["covariates"][:, place] = (values - centre) / scale


def _values(outcome: Outcome, outcomes: Sequence[float | str | None]) -> NDArray[np.float64]:
    known = np.array([value is not None and value == value for value in outcomes], bool)
    given = [value for value, is_known in zip(outcomes, known, strict=True) if is_known]
    values = np.full(len(known), np.nan)
    values[known] = _positions(given, outcome.categories, "category") if outcome.categories else given
    if outcome.type in ("binary", "time_to_event"):
        wanted, valid = "0 or 1", np.isin(values, (0, 1))
    elif outcome.type == "count":
        wanted, valid = "a whole number, at least 0", np.isfinite(values) & (np.abs(np.floor(values)) == values)
    else:
        wanted, valid = "finite", np.isfinite(values)
    if not valid[known].all():
        raise RequestError(f"a {outcome.type} outcome must be {wanted}, not {values[known & ~valid][0]:g}")
    return values


def _exposures(outcome: Outcome, exposures: Sequence[float] | None, known: NDArray[np.bool_]) -> NDArray[np.float64]:
    planned = mean_duration(outcome.exposure)
    if exposures is None:
        if outcome.type == "time_to_event":
            raise RequestError("event times need `exposures`, each patient's time at risk")
        return np.full(len(known), planned)
    if outcome.type not in ("count", "time_to_event"):
        raise RequestError(f"a {outcome.type} outcome has no exposure")
    given = np.asarray(exposures, float)
    if given.shape != known.shape or not (np.isfinite(given) & (given > 0))[known].all():
        raise RequestError("`exposures` must hold one positive number for every patient")
    if outcome.dispersion and not np.allclose(given[known], planned, atol=0):
        raise RequestError(f"with a dispersion, every patient's exposure must be the protocol's, {planned:g}")
    return given
