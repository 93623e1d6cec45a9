"""Replay the earlier looks, hold them against what the data show, and find which analysis is due now."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from trialdesign.engine import design as codes
from trialdesign.engine.enrolment import SAME_MOMENT
from trialdesign.errors import RequestError
from trialdesign.protocol.design import Design
from trialdesign.protocol.problems import listed
from trialdesign.protocol.words.text import counted
from trialdesign.sheets import name_key
from trialdesign.study.monitoring import schedule
from trialdesign.study.monitoring.request import Conduct
from trialdesign.study.monitoring.stepper import Standing, Stepper, cells_of
from trialdesign.study.monitoring.timing import Timing
from trialdesign.study.scoring.summary import REASONS

VERDICTS = ("efficacy", "harm", "equivalence", "futility", "replaced")


class PastLook(NamedTuple):
    look: int  # from 0
    time: float
    enrolled: int
    outcomes: int
    calls: dict[int, str]  # by cell, what the rules called for
    overridden: int  # the cells that went on all the same


@dataclass
class History:
    looks: list[PastLook] = field(default_factory=list)
    analysis: int | None = None  # the one whose bounds apply now, from 0
    position: str = ""  # in words
    stated_closed: int = 0  # cells that no rule closed
    looks_cancelled: bool = False
    cautions: list[str] = field(default_factory=list)


def replay(stepper: Stepper, conduct: Conduct) -> History:
    """Leaves the stepper at the data cut, before any decision there."""
    return _Replay(stepper, conduct).run()


def calls_between(before: Standing, after: Standing) -> dict[int, str]:
    """Why each cell closed or stopped enrolling; "ended" for one that only went with the others."""
    stopped = before.mask("open") & ~after.mask("open") | before.mask("recruiting") & ~after.mask("recruiting")
    calls = {}
    for cell in cells_of(stopped):
        verdict = after.results["verdict"][cell]
        if after.mask("open") >> cell & 1:
            calls[cell] = REASONS[after.reason if after.reason == codes.EXPECTED_SUCCESS else codes.ONE_ARM_LEFT]
        else:
            calls[cell] = "ended" if verdict == before.results["verdict"][cell] else REASONS[verdict]
    return calls


def _named_cells(design: Design, option: str, names: list[str]) -> int:
    """An arm's name stands for it in every subgroup."""
    mask = 0
    for name in names:
        key = name_key(name).replace(" ", "")
        spellings = [(cell.name, cell.arm, design.arms[cell.arm].label or cell.arm) for cell in design.cells]
        exact = [place for place, each in enumerate(spellings) if name in each]
        loose = [place for place, each in enumerate(spellings) if key in (name_key(s).replace(" ", "") for s in each)]
        if not loose:
            raise RequestError(f"{option} {name}: the protocol has {listed(cell.name for cell in design.cells)}.")
        mask |= sum(1 << place for place in exact or loose)
    return mask


class _Replay:
    def __init__(self, stepper: Stepper, conduct: Conduct) -> None:
        self.stepper, self.design, self.patients = stepper, stepper.design, stepper.patients
        self.history, self.final = History(), self.design.analyses - 1
        self.timing = Timing(self.design, self.patients, conduct)
        self.stated = self.timing.stated
        self.closed = _named_cells(self.design, "--closed", list(conduct.closed))
        self.kept = _named_cells(self.design, "--open", list(conduct.kept_open))
        self.successors = _named_cells(self.design, "--control", [conduct.control] if conduct.control else [])
        if self.closed & self.kept or self.closed & self.successors:
            raise RequestError("An arm that --closed names cannot also be open, or the control.")
        if self.successors and not any(rule.then == "replace_control" for rule in self.design.efficacy):
            raise RequestError('--control is for designs with then = "replace_control".')

    def run(self) -> History:
        earlier, present = self.timing.earlier, self.timing.present
        if self.patients.clock:
            self._take_looks(earlier, present)
        else:
            self._without_order(earlier)
        self.stepper.advance(self.patients.until)
        self._close_stated(len(self.patients))
        if self.patients.clock is None and (earlier or self.design.allocation.update_every):
            self.stepper.update_shares()
        self._locate()
        return self.history

    def _final_time(self) -> float:
        """When the final analysis fell due, as far as is known at the stepper's present; infinite if it has not."""
        trial, patients = self.design.trial, self.patients
        ended = self.stepper.enrolment_ended
        if len(patients) >= trial.max_patients:
            ended = min(ended, patients.table["entry"][trial.max_patients - 1])
        times = [schedule.times_reached(patients, np.array([trial.max_events or math.inf]), True)[0]]
        if ended < math.inf:
            times.append(max(ended, patients.table["exit"].max()))
            times.append(ended + (trial.follow_up or math.inf) if patients.clock else math.inf)
        return min(times) if min(times) <= patients.until * SAME_MOMENT else math.inf

    def _take_looks(self, earlier: list[int], present: int | None) -> None:
        stepper, history = self.stepper, self.history
        overtaken = [present] if self.stated is None and present is not None else []  # perhaps, by the final analysis
        looks = earlier + overtaken
        times = [*self.timing.due[looks], self.patients.until]
        for look, time, following in zip(looks, times, times[1:], strict=False):
            if history.looks_cancelled or not stepper.alive:
                return
            stepper.advance(time)
            final = self.patients.until if self.stated == self.final else math.inf
            final = min(final, self._final_time())
            if final <= time * SAME_MOMENT or (look == present and final == math.inf):
                return
            self._take(look, time, following)

    def _take(self, look: int, time: float, following: float) -> None:
        stepper = self.stepper
        stepper.looks_taken = look
        before = stepper.standing
        stepper.decide(look)
        after, enrolled = stepper.standing, int(stepper.state["enrolled"])
        calls = calls_between(before, after)
        overridden = self._overridden(calls, after, enrolled, self.patients.entered_by(following))
        if overridden:
            stepper.reopen(overridden, before)
        self.history.looks_cancelled = "expected_success" in calls.values() and not overridden
        self.history.looks.append(PastLook(look, time, enrolled, int(stepper.state["outcomes"]), calls, overridden))
        self._name_departures(self.history.looks[-1])
        self._close_stated(enrolled)

    def _overridden(self, calls: dict[int, str], after: Standing, first: int, last: int) -> int:
        """A few patients slip in while a committee meets. An arm went on if it has some well after that."""
        arms = self.patients.table["arm"]
        went_on = {cell for cell in calls if self.kept >> cell & 1 or cell in arms[(first + last) // 2 :]}
        overridden = 0
        for group in after.groups:
            own = [cell for cell in calls if group["first"] <= cell < group["last"] and not self.closed >> cell & 1]
            if went_on.intersection(own):
                along = [cell for cell in own if cell in went_on or calls[cell] not in VERDICTS]
                cells = sum(1 << cell for cell in along)
                overridden |= cells if (cells | int(group["recruiting"])) & ~after.controls else 0
        return overridden

    def _name_departures(self, past: PastLook) -> None:
        later = self.patients.table["arm"][past.enrolled :]
        called = {cell: call for cell, call in past.calls.items() if call != "ended"}
        whole = [cell for cell, call in called.items() if call not in VERDICTS][:1]
        for cell in whole + [cell for cell, call in called.items() if call in VERDICTS]:
            name, reason = self.design.cells[cell].name, called[cell].replace("_", " ")
            count = len(later) if cell in whole else int((later == cell).sum())
            action = "stopping enrolment" if cell in whole else f"closing {name}"
            opening = f"At look {past.look + 1} the rules called for {action} ({reason})"
            since = f"{counted(count, 'patient')} entered{'' if cell in whole else ' it'} afterwards"
            if past.overridden >> cell & 1:
                binding = called[cell] == "futility" and any(rule.binding for rule in self.design.futility)
                why = "as --open says" if self.kept >> cell & 1 else f"as {since} (if not, give --closed {name})"
                cost = " Futility is binding here, so type I error is no longer as simulated." * binding
                self.history.cautions.append(f"{opening}. That is taken as overridden, {why}.{cost}")
            elif count:
                hint = "" if self.closed >> cell & 1 else f" (if not, give --open {name})"
                self.history.cautions.append(f"{opening}, yet {since}. That is taken as an overrun{hint}.")

    def _close_stated(self, enrolled: int) -> None:
        """Apply --closed and --control to arms that have no patients after this enrolment."""
        stepper, now, later = self.stepper, self.stepper.standing, self.patients.table["arm"][enrolled:]
        ranked = any(rule["ranks"] and rule["section"] == codes.FUTILITY for rule in stepper.plan.record["rules"])
        if not len(later):
            for cell in cells_of(self.successors & ~now.controls):
                group = stepper.state["groups"][cell // len(self.design.arms)]
                stepper.close(int(group["control"]), False)
                self.history.stated_closed |= 1 << int(group["control"])
                group["control"], stepper.state["results"]["verdict"][cell] = cell, codes.EFFICACY
        now = stepper.standing
        for cell in cells_of(self.closed & (now.mask("open") | now.mask("waiting"))):
            if now.controls >> cell & 1 and not len(later):
                raise RequestError(f"--closed {self.design.cells[cell].name}: that is the control, which cannot close.")
            if cell not in later and not now.controls >> cell & 1:
                stepper.close(cell, ranked)
                self.history.stated_closed |= 1 << cell

    def _without_order(self, earlier: list[int]) -> None:
        self.stepper.looks_taken = len(earlier)
        if (earlier or self.stated) and self.design.rules and not (self.closed or self.kept):
            self.history.cautions.append(
                "Without times of entry, earlier looks cannot be replayed, so every arm is taken to be open. "
                "Name any that closed with --closed."
            )

    def _locate(self) -> None:
        history, timing, final_time = self.history, self.timing, self._final_time()
        if not self.stepper.alive:
            when = f"at look {history.looks[-1].look + 1}" if history.looks and not history.stated_closed else "earlier"
            history.position = f"The trial ended {when}, so no bound applies to these data."
            if self.stated is not None:
                history.cautions.append("--look has no effect on a trial that has ended. If it went on, give --open.")
        elif self.stated is not None:
            history.analysis = self.stated
            history.position = f"This is {schedule.analysis_name(self.design, self.stated)}, as --look says."
            history.cautions += timing.doubts_of_stated(final_time < math.inf)
        elif final_time < math.inf:
            history.analysis, history.position = self.final, "This is the final analysis, which the data have reached."
        elif history.looks_cancelled:
            history.position = "Enrolment has stopped, and no bound applies until the final analysis (--look final)."
        elif timing.present is not None:
            history.analysis = timing.present
            history.position = (
                f"This is look {timing.present + 1} of {self.final}, planned at {timing.planned_at(timing.present)}."
            )
            history.cautions += timing.doubts_of_tie(timing.present)
        else:
            history.position = timing.between()
        if history.analysis is not None:
            self.stepper.looks_taken = history.analysis
