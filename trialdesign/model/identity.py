"""When two designs have the same model."""

from collections.abc import Hashable

from trialdesign.model.priors import arm_prior
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import period_ends


def model_key(design: Design) -> Hashable:
    """Equal for designs that have the same model, whatever their rules."""
    outcome = design.outcome
    if design.own_model:
        return design.own_model
    if outcome.type == "ordinal":
        return outcome.type, design.cells, outcome.categories
    priors = tuple(arm_prior(design, arm) for arm in design.arms)
    exposure = outcome.exposure if outcome.dispersion else None
    key = outcome.type, design.cells, priors, outcome.sd, outcome.sd_known, outcome.dispersion, exposure
    if (model := design.model) is None:
        return key
    ends = model.periods and period_ends(model.periods, design.trial.max_patients)
    return *key, model, design.control, tuple(arm.dose for arm in design.arms.values()), ends, tuple(design.covariates)
