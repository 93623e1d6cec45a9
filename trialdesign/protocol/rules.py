"""The tables that steer a trial: allocation, looks and decision rules."""

from typing import Annotated, Literal

from pydantic import Field

from trialdesign.protocol.base import MAX_BLOCK, NonNegative, OpenProbability, Patients, Positive, Probability, Table
from trialdesign.protocol.world import Scale

Section = Literal["efficacy", "harm", "equivalence", "futility"]
SECTIONS: tuple[Section, ...] = ("efficacy", "harm", "equivalence", "futility")


class Decay(Table):
    """Epsilon falls from `start` to `floor` as the first `over` patients are enrolled."""

    start: Probability
    floor: Probability
    over: Patients
    decay: Literal["linear", "geometric"] = "linear"


class Allocation(Table):
    rule: Literal["fixed", "thompson", "information", "trippa", "greedy", "epsilon_greedy", "softmax", "ucb"] = "fixed"
    ratio: dict[str, Positive] | None = None
    method: Literal["blocks", "simple"] = "blocks"
    block_size: Annotated[int, Field(ge=1, le=MAX_BLOCK)] | None = None
    burn_in: Annotated[int, Field(ge=0)] = 0
    update_every: Patients | None = None
    window: Patients | None = None  # adapt to the latest so many outcomes only
    # thompson: probability^power. information: (probability × posterior variance / (patients + 1))^power.
    probability: Literal["best", "best_experimental", "better", "lowest_nearly_best"] | None = None
    power: NonNegative | tuple[NonNegative, ...] | Literal["n/2N"] | None = None  # a list has one value a look
    # trippa: experimental weights P(better)^(gamma × (n/N)^eta), summing to 1; the control's is
    # exp(nu × (patients on the largest open experimental arm − patients on control)) / open experimental arms.
    gamma: NonNegative = 3.0
    eta: NonNegative = 1.4
    nu: NonNegative = 0.1
    epsilon: Probability | Decay | None = None
    temperature: Positive | None = None
    c: NonNegative = 2**0.5
    control: Literal["adaptive", "sqrt", "match"] | OpenProbability = "adaptive"
    min: Probability | dict[str, Probability] = 0.0  # a table is by arm; arms left out are unbounded
    max: Probability | dict[str, Probability] = 1.0
    bounds: Literal["scale", "clip"] = "scale"  # clip: clip the shares once, then renormalise
    rescale_bounds: bool = False  # as arms close, min and 1 − max grow by (arms at the start / arms open)
    suspend_below: Probability = 0.0  # an experimental arm under this share gets none until the next update

    @property
    def stops_exploring(self) -> bool:
        """Whether the rule, sooner or later, puts all its weight on the leading arm."""
        return self.rule in ("greedy", "ucb") or getattr(self.epsilon, "floor", self.epsilon) == 0

    @property
    def starts_in_ratio(self) -> bool:
        """Whether any patient is allocated before the first update."""
        return self.rule == "fixed" or bool(self.burn_in) or self.update_every is None

    def parts(self, arm: str) -> float:
        """The arm's term in the ratio."""
        return (self.ratio or {}).get(arm, 1.0)

    def limits(self, arm: str) -> tuple[float, float]:
        """An adaptive arm's least and greatest share."""
        low = self.min.get(arm, 0.0) if isinstance(self.min, dict) else self.min
        return low, self.max.get(arm, 1.0) if isinstance(self.max, dict) else self.max


class Every(Table):
    start: Positive
    every: Positive
    until: Positive | None = None


Schedule = tuple[Positive, ...] | Every


class Looks(Table):
    outcomes: Schedule | None = None
    events: Schedule | None = None  # time_to_event; binary (outcomes equal to 1); count (their sum)
    enrolled: Schedule | None = None
    time: Schedule | None = None


# Lan–DeMets spending functions, and the original bounds of a fixed shape.
Spending = Literal["obrien_fleming", "pocock", "classical_obrien_fleming", "classical_pocock"]
Bound = float | tuple[float, ...]


class Condition(Table):
    """Give `probability` or `test`, and `above` or `below` (or `final` alone, or `spending`)."""

    probability: (
        Literal[
            "better",
            "best",
            "worst",
            "best_experimental",
            "lowest_nearly_best",
            "equivalent",
            "success_now",
            "success_at_max",
        ]
        | None
    ) = None
    # z, t and log_rank give the one-sided p-value for benefit (in [harm], for harm). responses: outcomes equal to 1.
    test: Literal["z", "t", "log_rank", "responses"] | None = None
    margin: float | None = None
    scale: Scale | None = None
    than: float | None = None  # for event times, a hazard
    above: Bound | None = None
    below: Bound | None = None
    final: float | None = None
    scope: Literal["arm", "trial"] = "arm"  # predictive probabilities
    draws: Annotated[int, Field(ge=10, le=1_000_000)] = 1_000  # predictive probabilities that have no exact sum
    spending: Spending | None = None  # tests: bounds that spend alpha / sides
    adjust: Literal["none", "bonferroni", "dunnett"] = "none"  # tests: for several experimental arms

    @property
    def quantity(self) -> str:
        """The name of its test or probability."""
        return self.test or self.probability or ""


class Rule(Condition):
    also: tuple[Condition, ...] = Field(default=(), alias="and")
    at: tuple[Annotated[int, Field(ge=1)], ...] | None = None  # analyses from 1; the final one follows the last look
    then: Literal["stop_trial", "stop_arm", "replace_control"] = "stop_trial"  # efficacy
    binding: bool = False  # futility
    first_control_only: bool = False  # the rule lapses once the control is replaced

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return (self, *self.also)
