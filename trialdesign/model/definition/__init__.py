"""The one PyMC model of a design."""

from trialdesign.model.quiet import quietly

with quietly():
    import pymc as pm
    import pytensor.tensor as pt

from trialdesign.model.datasets import Dataset, no_data
from trialdesign.model.definition.independent import INDEPENDENT
from trialdesign.model.definition.joint import JOINT
from trialdesign.model.definition.own import OWN
from trialdesign.model.definition.proportional_odds import PROPORTIONAL_ODDS
from trialdesign.model.definition.structure import ARM, LINK, PARAMETER, Structure
from trialdesign.protocol.design import Design


def structure_of(design: Design) -> Structure:
    if design.own_model:
        return OWN
    if design.model:
        return JOINT
    return PROPORTIONAL_ODDS if design.outcome.type == "ordinal" else INDEPENDENT


def build_model(design: Design, dataset: Dataset | None = None) -> pm.Model:
    """The model, holding `dataset` or no data. `parameter` has one value for each of `design.cells`."""
    kind, structure = design.outcome.type, structure_of(design)
    dataset = dataset or no_data(design)
    # With no parent, a model that the caller has open stays as it is. The link scale keeps every value in bounds.
    with pm.Model(
        coords={ARM: [cell.name for cell in design.cells]}, check_bounds=bool(design.own_model), model=None
    ) as model:
        link = pm.Deterministic(LINK, structure.define(design, structure.values(design, dataset)), dims=ARM)
        inverse = {"binary": pt.sigmoid, "normal": pt.identity}.get(kind, pt.exp)
        pm.Deterministic(PARAMETER, inverse(link), dims=ARM)
    return model


def set_data(model: pm.Model, design: Design, dataset: Dataset) -> None:
    """Whatever was compiled from the model sees the new data."""
    pm.set_data(structure_of(design).values(design, dataset), model=model)
