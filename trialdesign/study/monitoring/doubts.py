"""Where the data sit ill with the design."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from trialdesign.protocol.design import Design
from trialdesign.protocol.problems import listed
from trialdesign.protocol.words.text import counted, unit
from trialdesign.study.monitoring.patients import Patients
from trialdesign.study.monitoring.stepper import Floats, Stepper, cells_of
from trialdesign.study.monitoring.trend import Trend

SHARE_GAP = 0.02  # between a recorded probability and the design's
TREND = 0.025  # for each of the two tests
UNLIKELY = 1e-4  # that an open arm goes so long without a patient


def data_cautions(stepper: Stepper, shares: Floats, conflicts: pd.DataFrame, trend: Trend | None) -> Iterator[str]:
    """`shares` are the design's probabilities for the arms that the patients were given."""
    design, patients = stepper.design, stepper.patients
    if len(patients) > design.trial.max_patients:
        yield f"The file has {len(patients):,} patients, over the protocol's {design.trial.max_patients:,}. All count."
    if patients.guessed is not None and patients.guessed.any() and design.analyses > 1:
        yield "Delays vary but outcomes have no dates, so earlier looks and shares are replayed only roughly."
    if patients.clock:
        yield from _allocation(stepper, shares)
    if conflicts.conflict.any():
        yield f"The data conflict with the prior of {listed(conflicts.arm[conflicts.conflict])}."
    if trend and min(trend.slope_p_value, trend.change_p_value) < TREND:
        risk = "bias the posterior under adaptive allocation: weigh the weighted estimates and re-randomisation test"
        yield "Outcomes change with the order of entry" + (
            "." if design.allocation.rule == "fixed" else f", which can {risk}."
        )


def _allocation(stepper: Stepper, shares: Floats) -> Iterator[str]:
    design, patients, now = stepper.design, stepper.patients, stepper.standing
    arms = patients.table["arm"]
    open_then = np.arange(len(arms)) < now.arms["last_patient"][arms]
    if count := int(((shares < 1e-9) & open_then).sum()):
        yield f"The design gave no chance to the arm that {counted(count, 'patient')} received."
    if count := int((np.abs(patients.shares - shares) > SHARE_GAP).sum()):
        yield f"For {counted(count, 'patient')}, the recorded allocation probability is not the design's."
    for cell in cells_of(now.mask("recruiting")) if stepper.enrolling else ():
        own = np.flatnonzero(arms == cell)
        since = arms[own[-1] + 1 if len(own) else now.arms["first_patient"][cell] :]
        count = int((since // len(design.arms) == cell // len(design.arms)).sum())
        fixed = design.allocation.rule == "fixed"
        share = now.arms["share"][cell] if fixed else design.allocation.limits(design.cells[cell].arm)[0]
        if (1 - min(share, now.arms["share"][cell])) ** count < UNLIKELY:
            name = design.cells[cell].name
            yield f"None of the last {count:,} patients received {name}. If it has closed, give --closed {name}."


def data_notes(design: Design, patients: Patients) -> Iterator[str]:
    table, delay = patients.table[patients.pending], design.outcome.delay
    if patients.clock is None:
        if design.allocation.rule != "fixed":
            yield "Without times of entry, an adaptive share is worked out from all the data, as at an update now."
    elif design.outcome.type == "time_to_event":
        if count := int((table["entry"] + table["exposure"] < patients.until * (1 - 1e-9)).sum()):
            yield (
                f"Last seen before the data cut: {counted(count, 'patient')}, censored there and taken to be still in "
                "follow-up. Mark those who are not in a column “lost”."
            )
    elif isinstance(delay, float):
        comparable = not delay or patients.clock.unit == unit(design)
        if comparable and (count := int((table["entry"] + 1.25 * delay < patients.until).sum())):
            overdue = counted(count, "outcome")
            yield f"Pending, though well overdue: {overdue}. Write “lost” for any that will never come."
