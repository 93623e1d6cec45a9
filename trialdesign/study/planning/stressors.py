"""The scenarios that a regulator asks about, each one change away from a null of the protocol."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from trialdesign.errors import RequestError
from trialdesign.model.evidence.distributions import from_link, quantiles
from trialdesign.model.priors import arm_prior
from trialdesign.protocol.claims import claiming_rules, experimental_cells
from trialdesign.protocol.design import Design
from trialdesign.protocol.extent import arrival
from trialdesign.protocol.null import null_scenario
from trialdesign.protocol.priors import Component, component
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.truth import reference_cell, true_values
from trialdesign.protocol.words.text import number
from trialdesign.protocol.world import Drift, Dropout, DropoutOverTime
from trialdesign.study.planning.shifting import REACH, is_interior, moved_truth, moved_value, shift_between, tidied

CONFLICTS = (-4, -3, -2, -1, 1, 2, 3, 4)  # prior standard deviations
FURTHEST_CONFLICT = 2.0  # log odds or log rate: a weak prior's tails reach truths that no one would plan for
VAGUE = 1.5  # a prior's SD on the link scale; Beta(1, 1) has about 1.7
MOST_SINGLED_OUT = 4  # arms, in partial nulls


class Case(NamedTuple):
    family: str
    label: str
    scenario: Scenario | None  # None where no such truth is possible
    value: float = math.nan  # of the control, along its range

    @property
    def name(self) -> str:
        """The label as a key of the file, as in odds_x2_from_half_way_on."""
        words = self.label.lower()
        for sign, word in ((r"× ", "x"), (r"%", "_percent"), (r" \+", " plus "), (r" [-−](?=\d)", " minus ")):
            words = re.sub(sign, word, words)
        return "_".join(re.findall(r"[^\W_]+", words))


@dataclass(frozen=True)
class Stressors:
    design: Design
    source: Scenario  # gives the control's value, and the accrual, delay and dropout

    @cached_property
    def base(self) -> Scenario:
        """The source with every arm on the null, and nothing drawn or drifting."""
        if (null := self._null(self.source, 0.0)) is None:
            raise RequestError("No arm can lie on the null beside this scenario's control; choose another --scenario.")
        return null

    @cached_property
    def centre(self) -> float:
        return true_values(self.design, self.base)[reference_cell(self.design, 0)]

    @cached_property
    def against_value(self) -> bool:
        """Without a control, a claim against a fixed value leaves the arms only one side of it to be null on."""
        conditions = [each for rule in claiming_rules(self.design) for each in rule.conditions]
        return not self.design.control and any(each.than is not None for each in conditions)

    @property
    def benefit(self) -> int:
        return 1 if self.design.outcome.higher_is_better else -1

    @property
    def reach(self) -> float:
        return REACH[self.design.outcome.type]

    def default_range(self) -> tuple[float, float]:
        shifts = (-self.benefit * self.reach, 0.0) if self.against_value else (-self.reach, self.reach)
        low, high = sorted(moved_value(self.design, self.centre, shift) for shift in shifts)
        return low, high

    def at_control(self, value: float) -> Scenario | None:
        if not (is_interior(self.design, value) and is_interior(self.design, self.centre)):
            return None
        shift = shift_between(self.design, self.centre, value)
        if self.against_value:
            every = range(len(self.design.cells))
            return self._moved(self.base, dict.fromkeys(every, shift)) if self.benefit * shift < 1e-9 else None
        return self._null(self.base, shift)

    def _null(self, scenario: Scenario, shift: float) -> Scenario | None:
        references = {reference_cell(self.design, cell) for cell in range(len(self.design.cells))}
        return null_scenario(self.design, self._moved(scenario, dict.fromkeys(references, shift)))

    def _moved(self, scenario: Scenario, shifts: dict[int, float]) -> Scenario:
        cells = self.design.cells
        truths = {cells[cell].name: moved_truth(self.design, scenario, cell, shift) for cell, shift in shifts.items()}
        return scenario.model_copy(update={"truth": scenario.truth | truths})

    def _changed(self, family: str, label: str, changes: dict[str, Any]) -> Case:
        return Case(family, label, self.base.model_copy(update=changes))

    def cases(self) -> Iterator[Case]:
        """All but the range of the control value."""
        yield Case("planned", "Every arm on the null, as planned", self.base)
        for family in (self._conflict, self._partial, self._drift, self._accrual, self._dropout, self._spread):
            yield from family()

    def _conflict(self) -> Iterator[Case]:
        design, seen = self.design, []
        priors = {name: arm_prior(design, name) for name in design.arms_with_priors if design.arms[name].prior}
        if design.model and design.model.prior:
            priors["the centre"] = (component(design.model.prior),)
        for name, prior in priors.items():
            belief = _belief(design, prior)
            if belief is None or belief in seen:
                continue
            seen.append(belief)
            for distance in CONFLICTS:
                if design.outcome.type != "normal" and abs(distance) * belief[1] > FURTHEST_CONFLICT:
                    continue
                value = moved_value(design, belief[0], distance * belief[1])
                value = tidied(value, (abs(moved_value(design, value, belief[1]) - value) or 1.0) / 10)
                side = "above" if distance > 0 else "below"
                label = f"Truth {number(value)}, {abs(distance)} SD {side} the prior of {name}"
                if (scenario := self.at_control(value)) or not self.against_value:
                    yield Case("prior_conflict", label, scenario)

    def _partial(self) -> Iterator[Case]:
        cells, names = experimental_cells(self.design), [cell.name for cell in self.design.cells]
        if len(cells) < 2:
            return
        singled = cells if len(cells) <= MOST_SINGLED_OUT else [*cells[:2], *cells[-2:]]
        groups = {f"Only {names[cell]} works": [cell] for cell in singled}
        if len(cells) > 2:
            groups |= {f"All but {names[cell]} work": [each for each in cells if each != cell] for cell in singled}
        for label, working in groups.items():
            for size, share in (("moderately", 0.4), ("strongly", 1.0)):
                shift = self.benefit * share * self.reach
                shifts = {cell: shift * (cell in working) for cell in range(len(names))}
                yield Case("partial_null", f"{label}, {size}", self._moved(self.base, shifts))

    def _drift(self) -> Iterator[Case]:
        design = self.design
        half_way = float(f"{arrival(self.base.accrual or design.accrual, design.trial.max_patients / 2):.4g}")
        for shape, shares in (("linear", (-0.5, -0.25, 0.25, 0.5)), ("step", (-0.5, 0.5))):
            for share in shares:
                keys: dict[str, Any] = {"shape": shape} | ({"at": half_way} if shape == "step" else {})
                if design.outcome.type == "normal":
                    keys["size"] = moved_value(design, 0.0, share * self.reach)
                    change = f"Mean {share * self.reach:+g} SD"
                else:
                    keys["ratio"] = round(math.exp(share * self.reach), 2)
                    quantity = {"count": "Rate", "time_to_event": "Hazard"}.get(design.outcome.type, "Odds")
                    change = f"{quantity} × {keys['ratio']:g}"
                label = f"{change} {'from half-way on' if shape == 'step' else 'by the last patient'}"
                yield self._changed("drift", label, {"drift": Drift.model_construct(**keys)})

    def _accrual(self) -> Iterator[Case]:
        accrual = self.base.accrual or self.design.accrual
        for factor in (0.5, 2, 4) if self.base.accrual or self.design.given("accrual") else ():
            rate = (
                tuple(factor * each for each in accrual.rate)
                if isinstance(accrual.rate, tuple)
                else factor * accrual.rate
            )
            yield self._changed(
                "accrual", f"Accrual × {factor:g}", {"accrual": accrual.model_copy(update={"rate": rate})}
            )

    def _dropout(self) -> Iterator[Case]:
        planned = self.design.outcome.dropout if self.base.dropout is None else self.base.dropout
        chance = planned.probability if isinstance(planned, DropoutOverTime) else planned
        for level in sorted({0.0, round(1 - 0.9 * (1 - chance), 2), round(1 - 0.7 * (1 - chance), 2)} - {chance}):
            dropout: Dropout = level
            if isinstance(planned, DropoutOverTime) and level:
                dropout = planned.model_copy(update={"probability": level})
            yield self._changed("dropout", f"Dropout {level:.0%}", {"dropout": dropout})

    def _spread(self) -> Iterator[Case]:
        design, outcome = self.design, self.design.outcome
        if outcome.type == "count":
            planned = outcome.dispersion if self.base.dispersion is None else self.base.dispersion
            for dispersion in (planned + 0.25, planned + 1):
                yield self._changed("spread", f"Dispersion {dispersion:g}", {"dispersion": dispersion})
        if outcome.sd is None:
            return
        stated = self.base.sd or outcome.sd
        sds = stated if isinstance(stated, dict) else dict.fromkeys(design.arms, stated)
        groups = {"every arm": tuple(design.arms)} | (
            {"the experimental arms": design.experimental} if design.control else {}
        )
        for words, arms in groups.items():
            for factor in (0.7, 1.5):
                scaled = {arm: float(f"{sd * (factor if arm in arms else 1):.10g}") for arm, sd in sds.items()}
                yield self._changed("spread", f"SD × {factor:g} in {words}", {"sd": scaled})


def _belief(design: Design, parts: Sequence[Component]) -> tuple[float, float] | None:
    """A prior's median, and its standard deviation on the link scale. None if it is too vague to conflict."""
    low, centre, high = quantiles(parts, (0.158655, 0.5, 0.841345))
    spread = float(high - low) / 2 / (design.outcome.sd or 1.0)
    return (float(from_link(centre, design.outcome.type)), spread) if spread <= VAGUE else None
