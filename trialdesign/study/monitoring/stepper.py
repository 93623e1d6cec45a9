"""The simulator's own trial loop, taken through real patients one moment at a time.

A real trial departs from its plan: looks come late, enrolment overruns and rules are overridden. So the loop is told
when to stop next and which analysis that is, while every decision and every share is still its own.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine import design as codes
from trialdesign.engine.arrivals import NOT_YET
from trialdesign.engine.enrolment import SAME_MOMENT
from trialdesign.engine.jit import Record
from trialdesign.engine.numerics.random import root_key
from trialdesign.engine.simulator import Simulator
from trialdesign.engine.solver import TIME_TO_EVENT
from trialdesign.engine.state import MAX_PATIENTS
from trialdesign.errors import RequestError
from trialdesign.model.datasets import Dataset
from trialdesign.plan.design import lower_design
from trialdesign.protocol.claims import final_rules
from trialdesign.protocol.joint import period_ends
from trialdesign.protocol.rules import Rule
from trialdesign.study.monitoring.patients import Patients
from trialdesign.study.running.jobs import Plan

Floats = NDArray[np.float64]


class Standing(NamedTuple):
    """A copy of what decisions change."""

    groups: Record
    arms: Record
    results: Record
    reason: int

    def mask(self, name: str) -> int:
        """The cells that are open, recruiting, running or waiting, as bits."""
        return int(np.bitwise_or.reduce(self.groups[name]))

    @property
    def controls(self) -> int:
        return sum(1 << int(control) for control in self.groups["control"] if control >= 0)


def cells_of(mask: int) -> list[int]:
    return [cell for cell in range(mask.bit_length()) if mask >> cell & 1]


def given_world(plan: Plan, key: int) -> Record:
    world = plan.record["assumed"].copy()
    world["key"], world["given"], world["until"] = key, True, math.inf
    world["in_order"] = world["pause_for_outcomes"] = False
    return world


class Stepper:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.design = plan, plan.design
        self._simulator = Simulator(plan.record, plan.solver)
        self.state = self._simulator.state
        self._deciding, self._waiting = plan.record.copy(), plan.record.copy()
        for record in (self._deciding, self._waiting):
            record["trigger"], record["estimates"] = codes.BY_TIME, False
        self._waiting["rule_count"], self._waiting["look_count"] = 0, codes.MAX_LOOKS
        self._waiting["max_events"] = self._waiting["closing_follow_up"] = math.inf

    def start(self, patients: Patients) -> None:
        self.patients, self.looks_taken = patients, 0
        self.enrolment_ended = math.inf  # when
        key, number = patients.dry_run or (int(root_key(self.plan.seed, "monitoring")), 0)
        self._deciding["curtail"] = patients.dry_run is not None  # a dry run repeats the simulator's very draws
        self._give(patients)
        record, allocation = self._waiting, self._waiting["allocation"]
        record["max_patients"] = max(self.design.trial.max_patients, len(patients))
        allocation["rule"], allocation["burn_in"], record["looks"][0] = codes.FIXED, self.design.allocation.burn_in, -1
        allocation["update_every"] = self.plan.record["allocation"]["update_every"] if patients.clock else 0
        self._simulator.design = record
        world = given_world(self.plan, key)
        world["until"] = NOT_YET / 2
        self._walk = self._simulator.walk(world, number, np.ones(len(self.design.cells)))
        next(self._walk)
        allocation["rule"] = self.plan.record["allocation"]["rule"]

    def _give(self, patients: Patients) -> None:
        table, model = patients.table.copy(), self.design.model
        at_risk = patients.pending & (self.plan.record["outcome"] == TIME_TO_EVENT)
        if model and model.periods and model.periods.time:
            # Whoever would change period by having their clock set back leaves at their last contact instead.
            ends = period_ends(model.periods, self.design.trial.max_patients)
            set_back = (patients.until - table["exposure"]) / SAME_MOMENT
            leaving = at_risk & (np.searchsorted(ends, table["entry"]) < np.searchsorted(ends, set_back, "right"))
            leaving &= set_back > table["entry"]
            table["exit"][leaving] = (table["entry"] + table["exposure"])[leaving]
            at_risk &= ~leaving
        self._simulator.give(table)
        self._lagging = np.flatnonzero(at_risk)

    @property
    def standing(self) -> Standing:
        state, cells = self.state, len(self.design.cells)
        groups = state["groups"][: self.plan.record["subgroup_count"]]
        return Standing(groups.copy(), state["arms"][:cells].copy(), state["results"][:cells].copy(), state["reason"])

    @property
    def alive(self) -> bool:
        """Whether any experimental arm is still to be judged."""
        now = self.standing
        return bool(now.mask("open") & ~now.controls or now.mask("waiting"))

    @property
    def enrolling(self) -> bool:
        now, room = self.standing, self.state["enrolled"] < self.design.trial.max_patients
        return bool(room and (now.mask("recruiting") & ~now.controls or now.mask("waiting")))

    @property
    def end_of_follow_up(self) -> float:
        return self.enrolment_ended + (self.design.trial.follow_up or math.inf)

    def advance(self, time: float) -> None:
        """Enrol and follow patients up to this time, with the updates of allocation that fall between looks."""
        due = self.patients.entered_by(time)
        self._wait(time)
        while (
            self.state["enrolled"] < due or self.state["now"] < time
        ):  # past the end of enrolment, it takes one a step
            self._wait(time)
        if not self.enrolling and self.enrolment_ended == math.inf:
            self.enrolment_ended = float(self.patients.table["entry"][due - 1]) if due else time
        if len(self._lagging):
            self._stop_at_last_contact()

    def _stop_at_last_contact(self) -> None:
        """Event times: nothing is known of a patient after their last contact, so their clock is set back to it."""
        state = self.state
        late = self._lagging[self._lagging < state["enrolled"]]
        lag = state["now"] - state["patients"]["entry"][late] - self.patients.table["exposure"][late]
        lag = np.where(lag > 1e-12 * state["now"], lag, 0.0)
        state["patients"]["entry"][late] += lag
        np.add.at(state["arms"]["entries"], state["patients"]["arm"][late], lag)
        self._wait(state["now"])

    def update_shares(self) -> None:
        """As after a look, but with no rule tried."""
        self._wait(self.state["now"], update=True)

    def decide(self, analysis: int) -> Floats:
        """Hold this analysis now. Returns what each condition found for each cell; NaN where it was not needed."""
        final = analysis == self.design.analyses - 1
        self._step(self._deciding, analysis, self.state["now"], self.state["now"] if final else None)
        self.looks_taken = analysis + (not final)
        if not self.enrolling:
            self.enrolment_ended = min(self.enrolment_ended, float(self.state["now"]))
        return self.state["measured"][:, : len(self.design.cells)].copy()

    def probe(self, condition: Record) -> Floats:
        """A condition's value for each open experimental arm, with nothing decided."""
        rules = final_rules(self.design)
        owners = [rule for _, rule in self.design.rules for _ in rule.conditions]
        kept = [part for part, rule in enumerate(owners) if any(rule is final for final in rules)]
        slot, analysis = len(kept), min(self.looks_taken, codes.MAX_LOOKS - 1)
        if slot == codes.MAX_CONDITIONS:
            raise RequestError(f"An analysis needs one of the {slot} conditions for itself, and efficacy has them all.")
        only = {"efficacy": tuple(rules), "harm": (), "equivalence": ()}
        only["futility"] = (Rule(probability="success_at_max", below=0.0),)
        record = lower_design(self.design.model_copy(update=only), estimates=False)
        record["conditions"][:slot] = self.plan.record["conditions"][kept]  # with spending as it now stands
        for table, field in (("rules", "applies"), ("conditions", "bounds")):  # the final analysis comes straight after
            record[table][field][:, analysis + 1] = record[table][field][:, record["look_count"]]
        record["rules"]["applies"][:, analysis] = np.arange(codes.MAX_CONDITIONS) == len(rules)
        record["conditions"][slot] = condition
        record["conditions"]["above"][slot], record["conditions"]["bounds"][slot] = True, math.inf
        record["trigger"], record["look_count"], record["curtail"] = codes.BY_TIME, analysis + 1, False
        record["allocation"]["burn_in"] = 2 * MAX_PATIENTS
        self._step(record, analysis, self.state["now"])
        return self.state["measured"][slot, : len(self.design.cells)].copy()

    def dataset(self, label: str = "the patient file") -> Dataset:
        return Dataset(label, self.state["data"].copy(), self.state["patients"][: self.state["enrolled"]].copy())

    def concurrent_dataset(self, cell: int, control: int) -> Dataset:
        """The data as the comparison of this arm with this control sees them."""
        group = self.state["groups"][cell // len(self.design.arms)]
        before, condition = group.copy(), np.zeros(1, codes.CONDITION)[0]
        group["open"], group["control"], condition["than"] = 1 << cell | 1 << control, control, math.nan
        self.probe(condition)
        self.state["groups"][cell // len(self.design.arms)] = before
        return self.dataset()._replace(data=self.state["concurrent"].copy())

    def next_shares(self) -> Floats:
        """The probabilities for a patient who arrives now, found by letting one arrive. This ends the walk."""
        state, cells = self.state, len(self.design.cells)
        if not self.enrolling:
            return np.zeros(cells)
        index = int(state["enrolled"])
        state["given"][index] = np.zeros((), state["given"].dtype)
        state["given"]["entry"][index], state["given"]["exit"][index] = state["now"], math.inf
        state["given_count"] = index + 1
        self._waiting["arms"]["cap"][0] += 1
        self._wait(state["now"])
        self._waiting["arms"]["cap"][0] -= 1
        groups = state["groups"][np.arange(cells) // len(self.design.arms)]
        rivals = groups["recruiting"] & ~np.where(groups["control"] < 0, 0, 1 << groups["control"].clip(0))
        return np.where(
            (rivals != 0) & (groups["recruiting"] >> np.arange(cells) & 1 == 1), state["arms"]["share"][:cells], 0
        )

    def close(self, cell: int, outranked: bool) -> None:
        """Close an arm that no rule closed."""
        group = self.state["groups"][cell // len(self.design.arms)]
        for name in ("open", "recruiting", "waiting", *["running"] * outranked):
            group[name] &= ~(1 << cell)
        own = self.state["arms"][cell]
        own["last_patient"], self.state["stale"] = min(own["last_patient"], self.state["enrolled"]), True

    def reopen(self, cells: int, before: Standing) -> None:
        """Undo what the latest look did to these cells."""
        state = self.state
        for group, earlier in zip(state["groups"], before.groups, strict=False):
            own = cells & (1 << int(group["last"])) - (1 << int(group["first"]))
            if own and earlier["control"] != group["control"] and own >> int(earlier["control"]) & 1:
                own, group["control"] = own | 1 << int(group["control"]), earlier["control"]
            for name in ("open", "recruiting", "running"):
                group[name] |= earlier[name] & own
            group["waiting"] = earlier["waiting"] if own else group["waiting"]
            for cell in cells_of(own):
                state["results"][cell] = before.results[cell]
                state["arms"]["last_patient"][cell] = before.arms["last_patient"][cell]
        self.enrolment_ended = math.inf if self.enrolling else self.enrolment_ended
        self.update_shares()

    def _wait(self, time: float, update: bool = False) -> None:
        self._waiting["allocation"]["burn_in"] = self.design.allocation.burn_in if update else 2 * MAX_PATIENTS
        # A step counts as a look, and an update after it takes its power from the looks then taken.
        self._step(self._waiting, min(max(self.looks_taken - update, 0), codes.MAX_LOOKS - 1), time, math.inf)

    def _step(self, record: Record, analysis: int, time: float, end: float | None = None) -> None:
        """`end` is the time of the final analysis, if not as planned."""
        state = self.state
        if end is None:  # a look, even if it is held when the final analysis is due
            end = self.end_of_follow_up if self.end_of_follow_up > time * (1 + 1e-9) else math.inf
            most = self.plan.record["max_events"]
            record["max_events"] = most if state["events"] < most else math.inf
        if analysis < record["look_count"]:
            record["looks"][analysis] = time
        waiting = state["enrolled"] < state["given_count"]
        state["next_arrival"] = state["given"]["entry"][state["enrolled"]] if waiting else NOT_YET
        state["looks_taken"], state["end_time"], state["over"], state["looks_cancelled"] = analysis, end, False, False
        self._simulator.design = record
        next(self._walk)
