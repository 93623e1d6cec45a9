"""The tables of a joint model, which links the arms or adjusts them, and of the covariates that it may use.

Effects are on the link scale: log odds, means, log rates or log hazards.
"""

from typing import Annotated, Literal

from pydantic import Field

from trialdesign.protocol.base import OpenProbability, Positive, Table
from trialdesign.protocol.priors import Distribution, Normal
from trialdesign.protocol.rules import Schedule
from trialdesign.protocol.world import Outcome

MAX_COVARIATES = 6
MAX_PARAMETERS = 64
MAX_MIXTURES = 13  # combinations of the arms' prior components


class NormalCovariate(Table):
    dist: Literal["normal"]
    mean: float
    sd: Positive


class BinaryCovariate(Table):
    dist: Literal["binary"]
    probability: OpenProbability  # of a 1


Covariate = Annotated[NormalCovariate | BinaryCovariate, Field(discriminator="dist")]


def centre_and_scale(covariate: Covariate) -> tuple[float, float]:
    """Models see (value − centre) / scale, so an arm's parameter is that of the average patient."""
    return (covariate.mean, covariate.sd) if isinstance(covariate, NormalCovariate) else (covariate.probability, 1.0)


class Effect(Table):
    """A normal prior on arm − control."""

    mean: float = 0.0
    sd: Positive


class HalfNormal(Table):
    dist: Literal["half_normal"]
    scale: Positive


class InverseGamma(Table):
    """On the square of the spread. Under a smaller shape its tail is too long for any solver."""

    dist: Literal["inverse_gamma"]
    shape: Annotated[float, Field(ge=1, le=1000)]
    scale: Positive


Spread = Positive | Annotated[HalfNormal | InverseGamma, Field(discriminator="dist")]


class Ed50(Table):
    median: Positive
    sd: Annotated[float, Field(ge=0.01, le=3)] = 1.0  # of its logarithm


class Periods(Table):
    """Give `enrolled` or `time`: where each period but the last ends."""

    enrolled: Schedule | None = None
    time: Schedule | None = None
    sd: Positive | None = None  # of the change from one period to the next


class Pieces(Table):
    changes_at: tuple[Positive, ...]  # times since entry
    sd: Positive = 1.0  # of the change in log hazard at each


class Model(Table):
    effect: Effect | None = None
    borrow: Literal["arms", "subgroups"] | None = None
    prior: Distribution | None = None  # of the centre, when borrowing without a control
    spread: Spread | None = None
    dose_response: Literal["emax", "smooth"] | None = None
    ed50: Ed50 | None = None
    hill: Annotated[float, Field(ge=0.1, le=10)] = 1.0
    nearly_best: Positive | None = None  # a margin on the outcome's own scale
    periods: Periods | None = None
    baseline_hazard: Pieces | None = None
    covariates: tuple[str, ...] = ()

    @property
    def links_arms(self) -> bool:
        return bool(self.effect or self.borrow or self.dose_response)

    @property
    def adjusts(self) -> bool:
        return bool(self.periods or self.baseline_hazard or self.covariates)

    @property
    def has_spread(self) -> bool:
        return bool(self.borrow) or self.dose_response == "smooth"

    def effect_prior(self, outcome: Outcome) -> Effect:
        return self.effect or Effect.model_construct(sd=unit_sd(outcome))

    def spread_prior(self, outcome: Outcome) -> Spread:
        return self.spread or HalfNormal.model_construct(dist="half_normal", scale=unit_sd(outcome) / 2)

    def centre_prior(self, outcome: Outcome) -> Distribution | None:
        """Jeffreys' prior will not do for the centre of several rates: it rewards a wide spread without limit."""
        if self.prior or outcome.scale != "ratio":
            return self.prior
        return Normal.model_construct(dist="lognormal", mean=0.0, sd=10.0)

    def ed50_prior(self, top_dose: float) -> Ed50:
        return self.ed50 or Ed50.model_construct(median=top_dose / 4)

    def period_sd(self, outcome: Outcome) -> float:
        return (self.periods and self.periods.sd) or unit_sd(outcome) / 2


class OwnModel(Table):
    """Stands for the user's PyMC code. No protocol can state one: it comes from `--model` or the Python API."""

    name: str
    token: str


def unit_sd(outcome: Outcome) -> float:
    """About the standard error that one patient, or one event, leaves on the link scale."""
    return outcome.sd or (2.0 if outcome.type == "binary" else 1.0)


def period_ends(periods: Periods, max_patients: int) -> tuple[float, ...]:
    """At most 25, which is already too many."""
    schedule = periods.enrolled or periods.time or ()
    if isinstance(schedule, tuple):
        return schedule
    last = schedule.until or max_patients - 1
    ends = (schedule.start + step * schedule.every for step in range(25))
    return tuple(end for end in ends if end <= last * (1 + 1e-9) and (periods.time or end < max_patients))
