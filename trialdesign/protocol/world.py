"""The tables that describe patients: what is measured on them, when they arrive, and what is truly so."""

from typing import Annotated, Literal

from pydantic import Field

from trialdesign.protocol.base import NonNegative, OpenProbability, Positive, Table

OutcomeType = Literal["binary", "normal", "count", "time_to_event", "ordinal"]
Scale = Literal["difference", "ratio", "odds_ratio"]
Chance = Annotated[float, Field(ge=0, lt=1)]


class Exponential(Table):
    dist: Literal["exponential"]
    mean: Positive


class MeanAndSd(Table):
    """A positive quantity, by its own mean and SD (not those of its logarithm)."""

    dist: Literal["gamma", "lognormal"]
    mean: Positive
    sd: Positive


class Uniform(Table):
    dist: Literal["uniform"]
    min: NonNegative
    max: Positive


Duration = NonNegative | Annotated[Exponential | MeanAndSd | Uniform, Field(discriminator="dist")]


def mean_duration(duration: Duration) -> float:
    if isinstance(duration, Uniform):
        return (duration.min + duration.max) / 2
    return duration.mean if isinstance(duration, Table) else duration


class DelayByOutcome(Table):
    """Binary outcomes: an event may be known sooner than its absence."""

    event: Duration
    no_event: Duration


class DropoutOverTime(Table):
    """Event times: loss to follow-up at a constant hazard, `probability` of patients being lost `by` that time."""

    probability: OpenProbability
    by: Positive


Delay = Duration | DelayByOutcome
Dropout = Chance | DropoutOverTime


class Outcome(Table):
    name: str | None = None
    type: OutcomeType
    better: Literal["higher", "lower", "longer", "shorter"]
    delay: Delay = 0.0
    dropout: Dropout = 0.0
    missing: Literal["ignore", "failure"] = "ignore"  # failure: the worst value of a binary or ordinal outcome
    sd: Positive | None = None  # normal, required
    sd_known: bool = False  # normal
    exposure: Duration = 1.0  # count: a patient's mean count is the arm's truth times this
    dispersion: NonNegative = 0.0  # count: variance = mean + dispersion × mean², in analysis and by default in truth
    follow_up: Positive | None = None  # time_to_event
    categories: tuple[str, ...] | None = None  # ordinal, lowest first; once loaded, always given

    @property
    def higher_is_better(self) -> bool:
        """For the arm's parameter, which for event times is the hazard."""
        return self.better in ("higher", "shorter")

    @property
    def scale(self) -> Scale:
        """The scale of a margin, unless a rule names another."""
        if self.type in ("binary", "normal"):
            return "difference"
        return "odds_ratio" if self.type == "ordinal" else "ratio"


class Accrual(Table):
    rate: Positive | tuple[Positive, ...]  # several rates apply in turn, switching at `changes_at`
    changes_at: tuple[Positive, ...] = ()
    ramp_up: NonNegative = 0.0  # the (first) rate rises linearly from 0 over this long
    process: Literal["poisson", "even"] = "poisson"
    # At each look: no one is enrolled for this long after it; or, with `enrolled` looks, the look waits for
    # every enrolled patient's outcome and enrolment waits for the look.
    pause: NonNegative | Literal["until_outcomes"] = 0.0


class Drift(Table):
    """A change shared by all arms, from 0 at the first patient. Give `size` or `ratio`."""

    shape: Literal["linear", "step", "seasonal"] = "linear"
    size: float | None = None  # added to the truth: binary, normal, count
    ratio: Positive | None = None  # multiplies the odds (binary, ordinal), the mean count or the hazard
    at: NonNegative | None = None  # step: the time from which entrants are changed
    period: Positive | None = None  # seasonal: the change times sin(2π × entry time / period)
