"""Data sets from plain lists of patients."""

import hashlib
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.solver import DATA, PATIENT, PENDING
from trialdesign.errors import RequestError
from trialdesign.model.agreement import Dataset
from trialdesign.protocol.design import Design
from trialdesign.protocol.world import Outcome, mean_duration


def dataset_from_outcomes(
    design: Design,
    arms: Sequence[str],
    outcomes: Sequence[float | str | None],
    exposures: Sequence[float] | None = None,
    label: str = "data",
) -> Dataset:
    """One entry a patient: the name of a cell, and the outcome, which is None or NaN while it is unknown.

    An ordinal outcome is a category's name. For event times the outcome is 1 for an event and 0 for none so far, and
    `exposures` gives the time at risk. For counts, `exposures` defaults to the protocol's.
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
    data = np.zeros(1, DATA)[0]
    data["version"] = data["series"] = int(hashlib.sha256(patients.tobytes()).hexdigest()[:15], 16) + 1
    data["enrolled"] = len(patients)
    for cell in range(len(names)):
        own = patients[known & (patients["arm"] == cell)]
        squares = own["value"].var() * len(own) if len(own) else 0.0
        data["arms"][cell] = len(own), own["value"].sum(), squares, own["exposure"].sum(), 0, len(patients)
    return Dataset(label, data, patients)


def no_data(design: Design) -> Dataset:
    return dataset_from_outcomes(design, [], [], [] if design.outcome.type == "time_to_event" else None)


def _positions(given: Sequence[object], names: Sequence[str], noun: str) -> list[int]:
    position: dict[object, int] = {name: index for index, name in enumerate(names)}
    for name in given:
        if name not in position:
            raise RequestError(f"unknown {noun} {name!r}: expected one of {', '.join(names)}")
    return [position[name] for name in given]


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
