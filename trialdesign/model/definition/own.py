"""The user's own model, as a kind of model that NUTS can refit."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from trialdesign.errors import RequestError
from trialdesign.model.datasets import Dataset, analysed_patients
from trialdesign.model.definition.structure import ARM, SD, Structure, Tensor, Values, per_arm
from trialdesign.model.own import ModelData, definition_of
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import centre_and_scale

_BY_PATIENT = ("arm", "value", "exposure", "entry")


def _values(design: Design, dataset: Dataset) -> Values:
    summary, patients = dataset.data["arms"][: len(design.cells)], analysed_patients(design, dataset)[1]
    values = {name: summary[name].copy() for name in ("outcomes", "total")}
    values |= {f"patient_{name}": patients[name].copy() for name in _BY_PATIENT}
    for place, covariate in enumerate(design.covariates.values()):
        centre, scale = centre_and_scale(covariate)
        given = centre + scale * patients["covariates"][:, place].astype(float)
        values[f"covariate_{place}"] = given.round() if covariate.dist == "binary" else given
    return values


def _define(design: Design, values: Values) -> Tensor:
    assert design.own_model is not None
    arm, value, exposure, entry = (pm.Data(f"patient_{name}", values[f"patient_{name}"]) for name in _BY_PATIENT)
    data = ModelData(
        tuple(cell.name for cell in design.cells),
        per_arm("outcomes", values),
        per_arm("total", values),
        arm,
        value,
        exposure,
        entry,
        {name: pm.Data(f"covariate_{at}", values[f"covariate_{at}"]) for at, name in enumerate(design.covariates)},
    )
    definition = definition_of(design.own_model)
    try:
        with pm.Model("own"):  # its names get a prefix, and so never clash
            returned = definition(data)
        return _link(design, returned)
    except Exception as error:
        message = f"The model {design.own_model.name} cannot be used: {type(error).__name__}: {error}"
        raise RequestError(message) from error


def _link(design: Design, returned: Tensor) -> Tensor:
    model, cells = pm.modelcontext(None), len(design.cells)
    link, sd = returned if isinstance(returned, tuple) else (returned, None)
    if link is None or not model.free_RVs or tuple(pt.as_tensor(link).shape.eval(mode="FAST_COMPILE")) != (cells,):
        raise ValueError(f"it must declare random variables, and return a vector with a link for each of {cells} arms")
    if model.discrete_value_vars:
        raise ValueError("NUTS cannot sample a discrete variable; sum it out")
    if any(0 in variable.shape.eval(mode="FAST_COMPILE") for variable in model.free_RVs):
        raise ValueError("it is compiled once, so no variable may have a value for each patient; integrate it out")
    if not (model.observed_RVs or model.potentials):
        raise ValueError("it has no likelihood: nothing is observed")
    if design.outcome.type == "normal":
        if sd is None and design.predictive_conditions:
            raise ValueError("predictive rules need the outcome's SD too: return (link, sd)")
        pm.Deterministic(SD, pt.zeros_like(link) + (np.nan if sd is None else sd), dims=ARM)
    elif sd is not None:
        raise ValueError("only a normal outcome has an SD to return")
    return pt.as_tensor(link)


OWN = Structure(_values, _define)
