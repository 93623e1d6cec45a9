"""Scenarios: what is truly so in a simulated trial."""

from typing import Annotated, Literal

from pydantic import Field

from trialdesign.protocol.base import NonNegative, Positive, Probability, Table
from trialdesign.protocol.priors import Distribution
from trialdesign.protocol.world import Accrual, Delay, Drift, Dropout


class Relative(Table):
    """An arm's truth against the control's (without a control, the first arm's). Give one of the four."""

    difference: float | Distribution | None = None  # binary, normal: arm − control
    ratio: Positive | Distribution | None = None  # binary, count
    odds_ratio: Positive | Distribution | None = None  # binary; ordinal: of a higher category
    hazard_ratio: Positive | Distribution | None = None
    after: Positive | None = None  # a delayed effect: the hazard ratio is 1 until this long after entry


class Survival(Table):
    """Give `median` or `hazard`."""

    median: Positive | Distribution | None = None
    hazard: NonNegative | tuple[NonNegative, ...] | Distribution | None = None  # several apply in turn
    changes_at: tuple[Positive, ...] = ()
    shape: Annotated[float, Field(ge=0.1, le=10)] = 1.0  # Weibull, with `median`


# A distribution is drawn from afresh for each trial, which makes power an assurance.
Truth = float | tuple[Probability, ...] | Distribution | Relative | Survival


class Scenario(Table):
    label: str | None = None
    truth: dict[str, Truth]  # by cell name, once loaded
    accrual: Accrual | None = None  # once loaded, whole: the file's keys laid over the body's
    delay: Delay | None = None
    dropout: Dropout | None = None
    sd: Positive | dict[str, Positive] | None = None  # a table is by arm
    dispersion: NonNegative | None = None
    drift: Drift | None = None  # a plain number d in the file is { size = d }
    covariate_effects: dict[str, float] | None = None  # on the link scale, for each unit of the covariate
    origin: Literal["file", "added"] = "file"  # not a key of the file
