"""The patients of a data set, pooled into rows that share a link. It shares no code with the solvers."""

import numpy as np

from trialdesign.model.datasets import Dataset, analysed_patients
from trialdesign.model.definition.structure import Values
from trialdesign.model.latents import Latents, hazard_edges
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import period_ends


def regression_rows(design: Design, latents: Latents, dataset: Dataset) -> Values:
    """`terms` has a column for each output, and a row's link is their sum by it. The first row is empty."""
    model, (places, patients) = design.model, analysed_patients(design, dataset)
    assert model is not None
    period = np.zeros(len(places), int)
    if model.periods:
        clock = patients["entry"] * (1 + 1e-10) if model.periods.time else places
        period = np.searchsorted(period_ends(model.periods, design.trial.max_patients), clock, side="right")
    who, piece = np.arange(len(places)), np.zeros(len(places), int)
    value, exposure = patients["value"], patients["exposure"]
    if design.outcome.type == "time_to_event":
        edges = np.array(hazard_edges(design))
        who, piece = np.nonzero(exposure[:, None] > edges[:-1])
        value = value[who] * (exposure[who] <= edges[piece + 1])
        exposure = np.minimum(exposure[who], edges[piece + 1]) - edges[piece]
    covariates = patients["covariates"][who][:, design.adjusted_covariates]
    own = [np.eye(latents.cells)[patients["arm"][who]], np.eye(latents.periods)[period[who]], covariates]
    terms, row = np.unique(np.hstack([*own, np.eye(latents.pieces)[piece]]), axis=0, return_inverse=True)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(row.ravel() + 1, values, len(terms) + 1).astype(float)

    outcomes, events = total(np.ones(len(who))), total(value)
    mean = events / np.maximum(outcomes, 1)
    found = {"terms": np.vstack([np.zeros(terms.shape[1]), terms]), "outcomes": outcomes}
    if design.outcome.type == "normal":
        return found | {"mean": mean, "squares": total((value - mean[row.ravel() + 1]) ** 2)}
    found["events"] = events
    if design.outcome.type in ("count", "time_to_event"):
        found["exposure"] = total(exposure)
        if not design.outcome.dispersion:
            del found["outcomes"]
    return found
