"""A whole design, and the protocol that holds the designs and scenarios."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

from pydantic import Field

from trialdesign.protocol.base import MAX_ARMS, MAX_TRIALS, NonNegative, OpenProbability, Patients, Positive, Table
from trialdesign.protocol.bounds import PREDICTIVE
from trialdesign.protocol.joint import Covariate, Model, OwnModel
from trialdesign.protocol.priors import Prior
from trialdesign.protocol.rules import SECTIONS, Allocation, Condition, Looks, Rule, Section
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.world import Accrual, Outcome


class Trial(Table):
    name: str
    max_patients: Patients
    time_unit: str | None = None
    alpha: OpenProbability = 0.025
    sides: Literal[1, 2] = 1
    null_margin: float | None = None  # on the outcome's own scale, read like a margin
    max_events: Annotated[int, Field(ge=1, le=10**9)] | None = None  # the final analysis comes at this many events
    follow_up: Positive | None = None  # event times: the final analysis comes this long after enrolment ends
    slots: Annotated[int, Field(ge=1, le=MAX_ARMS)] | None = None  # platforms: experimental arms that may enrol at once
    controls: Literal["concurrent", "all"] = "concurrent"  # platforms: whom an arm is compared with


class Opening(Table):
    """Give one."""

    time: Positive | None = None
    enrolled: Patients | None = None  # opens once so many are enrolled


class Arm(Table):
    label: str | None = None
    control: bool = False
    prior: Prior | None = None
    dose: NonNegative | None = None  # for a dose-response model, in which the control has dose 0
    opens: Opening | Literal["when_slot_frees"] | None = None  # the latter in the file's order
    max_patients: Patients | None = None  # a full arm enrols no more and frees its slot, but is still judged


class Subgroup(Table):
    label: str | None = None
    share: OpenProbability  # of arriving patients; the shares sum to 1


class Cell(NamedTuple):
    """An arm within a subgroup: the unit that has a truth, a posterior and a verdict."""

    name: str  # the arm's, or "arm / subgroup"
    arm: str
    subgroup: int  # 0 without subgroups


@lru_cache(maxsize=8)
def _cells(arms: tuple[str, ...], subgroups: tuple[str, ...]) -> tuple[Cell, ...]:
    if not subgroups:
        return tuple(Cell(arm, arm, 0) for arm in arms)
    return tuple(Cell(f"{arm} / {subgroup}", arm, index) for index, subgroup in enumerate(subgroups) for arm in arms)


class Design(Table):
    name: str
    trial: Trial
    outcome: Outcome
    accrual: Accrual = Accrual(rate=1.0, process="even")
    arms: dict[str, Arm]
    subgroups: dict[str, Subgroup] = Field(default_factory=dict)  # each is allocated and judged on its own
    covariates: dict[str, Covariate] = Field(default_factory=dict)
    model: Model | None = None  # without one, each cell has its own prior and shares nothing
    allocation: Allocation = Allocation()
    looks: Looks | None = None  # once loaded: its one key is a tuple, of the interim looks only
    efficacy: tuple[Rule, ...] = ()
    harm: tuple[Rule, ...] = ()
    equivalence: tuple[Rule, ...] = ()
    futility: tuple[Rule, ...] = ()
    own_model: OwnModel | None = None
    automatic: bool = False  # the added `fixed` design, whose efficacy bounds are yet to be calibrated

    @property
    def control(self) -> str | None:
        return next((name for name, arm in self.arms.items() if arm.control), None)

    @property
    def experimental(self) -> tuple[str, ...]:
        return tuple(name for name, arm in self.arms.items() if not arm.control)

    @property
    def reference(self) -> str:
        """The arm that a joint model's effects are measured from."""
        return self.control or next(iter(self.arms))

    @property
    def arms_with_priors(self) -> tuple[str, ...]:
        """Those whose own prior, stated or default, the model uses."""
        if self.own_model:
            return ()
        if not (self.model and self.model.links_arms):
            return tuple(self.arms)
        return () if self.model.borrow and not self.control else (self.reference,)

    @property
    def adjusted_covariates(self) -> list[int]:
        """The places in `covariates` of those that the model adjusts for."""
        return [list(self.covariates).index(name) for name in (self.model.covariates if self.model else ())]

    @property
    def is_platform(self) -> bool:
        """Whether an arm opens late or is capped."""
        return any(arm.opens or arm.max_patients for arm in self.arms.values())

    @property
    def has_concurrent_controls(self) -> bool:
        """Whether an arm is compared only with the controls enrolled beside it."""
        return self.is_platform and self.control is not None and self.trial.controls == "concurrent"

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return tuple(each for _, rule in self.rules for each in rule.conditions)

    @property
    def predictive_conditions(self) -> tuple[Condition, ...]:
        return tuple(each for each in self.conditions if each.probability in PREDICTIVE)

    @property
    def analyses(self) -> int:
        """The interim looks and the final analysis."""
        return len(self.schedule[1]) + 1

    @property
    def cells(self) -> tuple[Cell, ...]:
        return _cells(tuple(self.arms), tuple(self.subgroups))

    @property
    def schedule(self) -> tuple[str, tuple[float, ...]]:
        """What triggers the looks, and its value at each."""
        given = ((trigger, points) for trigger, points in self.looks or () if points)
        return next(given, ("outcomes", ()))

    @property
    def rules(self) -> tuple[tuple[Section, Rule], ...]:
        """Every decision rule, in the order that they are tried."""
        return tuple((section, rule) for section in SECTIONS for rule in getattr(self, section))


class Simulation(Table):
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 10_000
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1


@dataclass(frozen=True, repr=False)
class Protocol:
    text: str
    path: Path | None
    designs: dict[str, Design]  # `proposed` first, `fixed` last
    scenarios: dict[str, Scenario]
    simulation: Simulation

    def __repr__(self) -> str:
        name = next(iter(self.designs.values())).trial.name
        return f"<Protocol: {name}; designs {', '.join(self.designs)}; scenarios {', '.join(self.scenarios)}>"
