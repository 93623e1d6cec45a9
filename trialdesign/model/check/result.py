"""What the check of a solver against the design's PyMC model gives. Nothing here imports PyMC."""

from dataclasses import dataclass
from typing import Literal

from trialdesign.errors import RunError
from trialdesign.model.sampling.diagnostics import Diagnostics

# inconclusive: the log-densities agree, but NUTS's own diagnostics say that its draws can judge nothing.
Status = Literal["agrees", "inconclusive"]


@dataclass(frozen=True)
class Comparison:
    label: str  # "posterior mean", "P(best)", "P(better)", "P(better, difference 0.1)", ...
    arm: str  # the cell's name
    solver: float
    nuts: float
    mcse: float  # of the gap between the two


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
