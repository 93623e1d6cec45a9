"""What the check of a solver against the design's PyMC model takes and gives. Nothing here imports PyMC."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record
from trialdesign.errors import RunError
from trialdesign.model.priors import arm_prior
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import period_ends

# inconclusive: the log-densities agree, but NUTS's own diagnostics say that its draws can judge nothing.
Status = Literal["agrees", "inconclusive"]


class Dataset(NamedTuple):
    """What one analysis sees."""

    label: str
    data: Record  # one DATA record
    patients: NDArray[np.void]  # of PATIENT


@dataclass(frozen=True)
class Comparison:
    label: str  # "posterior mean", "P(best)", "P(better)", "P(better, difference 0.1)", ...
    arm: str  # the cell's name
    solver: float
    nuts: float
    mcse: float  # of the gap between the two


@dataclass(frozen=True)
class Diagnostics:
    """ArviZ's, the worst over the model's free variables. None where a chain never moved."""

    r_hat: float | None
    ess_bulk: float | None
    ess_tail: float | None
    divergences: int
    chains: int
    draws: int  # of all chains together


@dataclass(frozen=True)
class DatasetCheck:
    label: str
    comparisons: tuple[Comparison, ...]
    diagnostics: Diagnostics
    status: Status


@dataclass(frozen=True)
class SolverCheck:
    solver: str
    log_density_gap: float  # the largest gap from the model's logp, once a constant is taken out
    datasets: tuple[DatasetCheck, ...]
    status: Status  # "agrees" only if every data set does


class SolverDisagreement(RunError):
    """The solver does not compute the model's posterior, so no result that rests on it can be trusted."""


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
