"""Where the data stand among the planned analyses: when each was held, and on how much information."""

import math
from collections.abc import Iterator

import numpy as np

from trialdesign.engine.enrolment import SAME_MOMENT
from trialdesign.engine.jit import Record
from trialdesign.errors import RequestError
from trialdesign.plan.levels import bounds_by_analysis, information_fractions
from trialdesign.protocol.design import Design
from trialdesign.protocol.problems import listed
from trialdesign.study.monitoring import schedule
from trialdesign.study.monitoring.patients import Patients
from trialdesign.study.monitoring.request import Conduct
from trialdesign.study.monitoring.schedule import Floats

SPENDING_FUNCTIONS = ("obrien_fleming", "pocock")  # the classical bounds are for the planned looks alone


class Timing:
    """Analyses count from 0."""

    def __init__(self, design: Design, patients: Patients, conduct: Conduct) -> None:
        self.design, self.patients, self.final = design, patients, design.analyses - 1
        self.stated = None if conduct.look is None else schedule.analysis_index(design, conduct.look)
        self.planned = schedule.due_times(design, patients)
        self.due = self._held(conduct)
        self.reached = [int(look) for look in np.flatnonzero(np.isfinite(self.due))]
        self.present = self.stated
        if self.stated is None and self.reached and self._is_present(self.reached[-1]):
            self.present = self.reached[-1]
        self.earlier = [look for look in self.reached if self.present is None or look < self.present]

    def _held(self, conduct: Conduct) -> Floats:
        due, clock = self.planned.copy(), self.patients.clock
        for number, moment in conduct.held.items():
            look = schedule.analysis_index(self.design, number)
            if clock is None:
                raise RequestError(f"--held {schedule.NEEDS_ENTRY}")
            if look >= (self.final if self.stated is None else self.stated):
                raise RequestError(f"--held {number}: is for looks before this analysis, whose own cut is --as-of.")
            due[look] = math.inf if moment == "never" else clock.read(f"--held {number}:", moment)
            if moment != "never" and not 0 <= due[look] <= self.patients.until * SAME_MOMENT:
                raise RequestError(f"--held {number}={moment}: lies outside the time that the data cover.")
        if (np.diff(due[np.isfinite(due)][: self.stated]) < 0).any():
            raise RequestError("--held: the looks would be out of order; give the date of each that moved, or never.")
        return due

    def _is_present(self, look: int) -> bool:
        as_planned = math.isfinite(self.due[look]) and self.due[look] == self.planned[look]
        return as_planned and schedule.still_at(self.design, self.patients, look, self.due[look])

    def _excess(self, look: int, time: float) -> float:
        """By how many patients' worth the data then were past the look. A count can leap it by less than one."""
        trigger, targets = self.design.schedule
        values = self.patients.table["value"]
        one_patient = np.nanmax(values, initial=1) if trigger == "events" else 1
        return (schedule.progress(self.design, self.patients, time) - targets[look]) / one_patient

    def information(self) -> list[float]:
        """At each analysis, as a share of that planned for the last. NaN for a look that was passed over."""
        shares, now = information_fractions(self.design), self.patients.until
        times = {look: self.due[look] for look in self.earlier if self.patients.clock}
        times |= {} if self.present in (None, self.final) else {self.present: now}
        for look, time in times.items():
            if not 0 <= self._excess(look, time) < 1:
                shares[look] = self._share(time)
        latest = self.final if self.present is None else self.present
        for look in set(range(latest)) - set(self.earlier):
            shares[look] = math.nan
        overrun = len(self.patients) > self.design.trial.max_patients or (self._by_events and self._share(now) > 1)
        if self.stated == self.final or overrun:
            shares[-1] = self._share(now)
        *looks, final = shares
        rising = np.fmax.accumulate(np.clip(looks, 1e-3, 0.999))  # the plan for later looks may be overtaken
        return [
            *np.where(np.isnan(looks), np.nan, rising).tolist(),
            max(final, 1.0005 * np.nanmax(rising, initial=1e-3)),
        ]

    def respend(self, record: Record) -> None:
        """Put into the design's record the bounds that its spending functions give for the analyses as held."""
        conditions = [(each, rule) for _, rule in self.design.rules for each in rule.conditions]
        for bounds, (condition, rule) in zip(record["conditions"]["bounds"], conditions, strict=False):
            if condition.spending in SPENDING_FUNCTIONS:
                bounds[: self.final + 1] = bounds_by_analysis(condition, rule, self.design, self.information())

    @property
    def _by_events(self) -> bool:
        return self.design.schedule[0] == "events" or self.design.outcome.type == "time_to_event"

    def _share(self, time: float) -> float:
        trial, outcome, table = self.design.trial, self.design.outcome, self.patients.table
        seen = self.patients.known & (table["exit"] <= time * SAME_MOMENT)
        if self._by_events:
            return float(table["value"][seen].sum()) / (trial.max_events or trial.max_patients)
        lost = outcome.dropout if outcome.missing == "ignore" and isinstance(outcome.dropout, float) else 0.0
        return int(seen.sum()) / (trial.max_patients * (1 - lost))

    def planned_at(self, look: int) -> str:
        return schedule.amount(self.design, self.design.schedule[1][look])

    @property
    def _holds(self) -> str:
        held = schedule.progress(self.design, self.patients, self.patients.until)
        return f"The data hold {schedule.amount(self.design, held)}"

    def _bounds_used(self, look: int) -> str:
        if not any(each.spending in SPENDING_FUNCTIONS for each in self.design.conditions):
            return "Its bounds are applied as they stand, and hold their error rates only near that point."
        share = self.information()[look]
        return f"Spending is worked out for {share:.1%} of the planned information; other bounds stand as they are."

    def doubts_of_tie(self, look: int) -> Iterator[str]:
        """What came at one moment cannot be split, so the data can pass a look and still stand at it."""
        if self.design.schedule[0] != "time" and self._excess(look, self.patients.until) >= 1:
            why = "as the last of them came at the same time"
            yield f"{self._holds}, more than look {look + 1} plans, {why}. {self._bounds_used(look)}"

    def doubts_of_stated(self, final_is_due: bool) -> Iterator[str]:
        look, patients = self.stated or 0, self.patients
        if look == self.final:
            if not final_is_due:
                size = f"{len(patients):,} of {self.design.trial.max_patients:,} patients are enrolled"
                pending = f"{int(patients.pending.sum()):,} pending"
                yield f"The data do not show that the final analysis is due: {size}, with {pending}."
        elif (patients.clock or self.design.schedule[0] != "time") and not self._is_present(look):
            back = f' --as-of "look {look + 1}" goes back to it.' * bool(np.isfinite(self.due[look]))
            later = f" At later analyses, give this one's data cut as --held {look + 1}=DATE."
            planned = f"look {look + 1} is planned at {self.planned_at(look)}"
            yield f"{self._holds}, but {planned}. {self._bounds_used(look)}{(back + later) * bool(patients.clock)}"

    def between(self) -> str:
        if self.patients.clock is None and self.design.schedule[0] == "time" and self.final:
            return "Looks go by the calendar and the file has no dates, so no bound is applied. Say which with --look."
        past = int(np.isfinite(self.planned).sum())
        names = [*(f"look {look + 1} ({self.planned_at(look)})" for look in range(self.final)), "the final analysis"]
        where = f"between {names[past - 1]} and {names[past]}" if past else f"before {names[0]}"
        choices = [f"--look {past}"] * (past - 1 in self.reached)
        choices.append(f"--look {past + 1 if past < self.final else 'final'}")
        return f"{self._holds}: they lie {where}, so no bound is applied. To apply one, give {listed(choices, 'or')}."
