"""Power by size, with the bounds calibrated at each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from scipy import special

from trialdesign.protocol import ProtocolError, block_counts
from trialdesign.protocol.checks.thresholds import check_overlap
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.resizing import resized
from trialdesign.protocol.scenario import Scenario
from trialdesign.study.planning.bounds import Bounds, Search, find_bounds
from trialdesign.study.planning.rates import Rate, rates
from trialdesign.study.thresholds import shifted

JAGGED = 0.07  # of the level: where more error than this turns on one result, power rises in teeth
TOOTHLESS, NEIGHBOURING = 0.01, 0.025  # of the level, and of the size


class Point(NamedTuple):
    bounds: Bounds
    powers: dict[str, Rate]

    @property
    def power(self) -> Rate:
        return min(self.powers.values())

    @property
    def is_jagged(self) -> bool:
        bounds = self.bounds
        return bounds.status == "calibrated" and max(bounds.tooth, 1 - bounds.error.estimate / bounds.level) > JAGGED

    @property
    def smooth(self) -> float:
        """The probit of the power, had all of the error been spent: it rises with the size, without teeth."""
        return self.power.probit + self.cost_of_leaving(1 - self.bounds.error.estimate / self.bounds.level)

    @property
    def probit_error(self) -> float:
        """The Monte Carlo error of the power's probit, that of the bounds included."""
        return math.hypot(self.power.probit_error, self.bounds.probit_error)

    def cost_of_leaving(self, share: float) -> float:
        """What the probit of the power loses if this share of the level goes unspent."""
        level = self.bounds.level
        lost = special.ndtri(level) - special.ndtri(level * max(1 - share, 0.1))
        return float(lost) if self.bounds.status == "calibrated" else 0.0


@dataclass(frozen=True)
class PowerCurve:
    """Every size meets the same patients, so that neighbouring sizes differ by little noise."""

    design_at: Callable[[int], Design | None]  # None where the design cannot be scaled to that size
    scenarios: dict[str, Scenario]  # all of the protocol's
    targets: dict[str, Scenario]
    search: Search
    trials: int
    points: dict[int, Point | None] = field(default_factory=dict, init=False)
    _searched: dict[int, Bounds] = field(default_factory=dict, init=False)

    def at(self, size: int) -> Point | None:
        if size not in self.points:
            design = self.design_at(size)
            self.points[size] = self._measure(design) if design else None
        return self.points[size]

    def _measure(self, design: Design) -> Point:
        named = design.model_copy(update={"name": f"{design.name} at {design.trial.max_patients:,} patients"})
        if (bounds := self._borrowed_bounds(named)) is None:
            bounds = self._searched[design.trial.max_patients] = find_bounds(named, self.scenarios, self.search)
        return Point(bounds, self.powers(bounds, self.targets))

    def powers(self, bounds: Bounds, scenarios: dict[str, Scenario]) -> dict[str, Rate]:
        stage = f"Power of {bounds.design.name}"
        found = rates(bounds.design, scenarios, self.trials, self.search.seed, self.search.runner, "report", stage)
        return {name: each.power for name, each in found.items()}

    def _borrowed_bounds(self, design: Design) -> Bounds | None:
        """Without teeth, the error at so near a size differs by less than another search could tell."""
        for size, found in self._searched.items():
            near = abs(design.trial.max_patients / size - 1) <= NEIGHBOURING
            if near and found.tooth < TOOTHLESS and found.status in ("calibrated", "spending"):
                moved = design if found.status == "spending" else shifted(design, found.shift)
                return None if any(check_overlap(moved)) else replace(found, design=moved)
        return None


def size_for(probit: float, size: float, reached: float, alpha: float) -> float:
    """The size at which a power with this probit is expected, the effect's z growing as the root of the size."""
    critical = -float(special.ndtri(alpha))
    return size * min(max((probit + critical) / max(reached + critical, 1e-3), 0.5), 2.0) ** 2


def block_of(design: Design) -> int:
    in_blocks = design.allocation.rule == "fixed" and design.allocation.method == "blocks"
    return sum(block_counts(design).values()) if in_blocks else 1


def scaled_designs(protocol: Protocol, name: str) -> Callable[[int], Design | None]:
    def design_at(size: int) -> Design | None:
        try:
            return resized(protocol, name, size).designs[name]
        except ProtocolError:
            return None

    return design_at
