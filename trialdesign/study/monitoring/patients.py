"""Real patients as the engine's table, at a data cut."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.enrolment import SAME_MOMENT
from trialdesign.study.monitoring.clock import Clock


@dataclass(frozen=True)
class Patients:
    """In order of entry. A pending patient has an infinite exit and, for event times, their exposure so far."""

    table: NDArray[Any]  # PATIENT
    lost: NDArray[np.bool_]  # with `missing = "failure"` they have an outcome all the same
    shares: NDArray[np.float64]  # the recorded probability of each one's arm, or NaN
    until: float  # the data cut
    clock: Clock | None = None  # None where the order of entry is unknown, and the table's times mean nothing
    guessed: NDArray[np.bool_] | None = None  # whose outcome is dated by a delay that is only a mean
    dry_run: tuple[int, int] | None = None  # the random key and number of the simulated trial that this is

    def __len__(self) -> int:
        return len(self.table)

    @property
    def pending(self) -> NDArray[np.bool_]:
        return np.isinf(self.table["exit"])

    @property
    def known(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.table["value"])

    def entered_by(self, time: float) -> int:
        return int(np.searchsorted(self.table["entry"], time * SAME_MOMENT, side="right"))

    def as_of(self, time: float, event_times: bool) -> "Patients":
        """Later entries and outcomes are hidden, and event times censored."""
        count = self.entered_by(time)
        table = self.table[:count].copy()
        later = table["exit"] > time * SAME_MOMENT
        table["exit"][later], table["value"][later] = np.inf, np.nan
        if event_times:
            table["exposure"][later] = np.minimum(table["exposure"], np.maximum(time - table["entry"], 0))[later]
        guessed = None if self.guessed is None else self.guessed[:count]
        lost, shares = self.lost[:count] & ~later, self.shares[:count]
        return replace(self, table=table, lost=lost, shares=shares, until=time, guessed=guessed)
