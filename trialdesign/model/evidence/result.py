"""What a meta-analysis gives. Nothing here imports PyMC."""

from dataclasses import dataclass
from typing import NamedTuple

from trialdesign.model.sampling.diagnostics import Diagnostics
from trialdesign.protocol.priors import Component

LEVELS = (0.025, 0.5, 0.975)


class Interval(NamedTuple):
    """The quantiles at LEVELS."""

    lower: float
    median: float
    upper: float


@dataclass(frozen=True)
class MetaAnalysis:
    """Intervals are on the scale of the arm's own parameter, but for tau's, which is on the link scale."""

    mixture: tuple[Component, ...]  # the prediction for a new trial, without a robust component
    gap: float  # the largest between the distribution functions of the mixture and of the prediction
    studies: tuple[Interval, ...]  # each one's posterior
    mean: Interval
    prediction: Interval
    tau: Interval
    diagnostics: Diagnostics
