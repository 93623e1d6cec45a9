"""Everything that changes as one trial runs, and what is kept of it afterwards."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.design import MAX_CONDITIONS
from trialdesign.engine.jit import Record
from trialdesign.engine.solver import ANSWER_SIZE, DATA, MAX_ARMS, MAX_COVARIATES, PATIENT, QUERY, SUMMARY
from trialdesign.engine.world import MAX_PIECES, WORLD

MAX_PATIENTS = 200_000
CHECKPOINTS = 25  # evenly spaced enrolments at which each arm's patients are counted
AHEAD = 64  # arrivals drawn at once; a power of 2
DRAWS_AT_ONCE = 32
BOUNDARY_SLOTS = 1 << 17
NEVER = -1

ARM_RESULT = np.dtype(
    [
        ("patients", "i4"),
        ("verdict", "i4"),  # why it closed, or UNDECIDED
        ("closed_at", "i4"),  # index of that analysis, or NEVER
        ("comparator", "i4"),  # the control at that time
        ("claim_rules", "i4"),  # bits: the efficacy rules that claimed it
        ("claimed_at", "i4"),  # this and the next: of its first claim
        ("claimed_against", "i4"),
        ("beaten", "i8"),  # the controls that it was claimed against
        ("reversed", "?"),  # claimed at a look, but its rule no longer holds after follow-up
        ("outcomes", "f8"),  # this and the following: after follow-up
        ("total", "f8"),
        ("mean", "f8"),  # of its parameter's posterior, on the scale of estimates
        ("merit", "f8"),  # the highest is selected: its chance of being the lowest dose nearly best, or else its mean
        ("estimate", "f8"),  # of its effect
        ("truth_tail", "f8"),  # posterior probability that the effect exceeds the true one; NaN if the design screens
        ("covered", "?"),  # its central 95% interval holds the true effect
        ("excess", "f8", (2,)),  # probed efficacy and harm rules: furthest that it passed the bound, in log odds
    ],
    align=True,
)

RESULT = np.dtype(
    [
        ("enrolled", "i4"),
        ("pending", "i4"),  # when it stopped
        ("stopped_at", "i4"),  # index of the analysis that ended the trial or its enrolment
        ("reason", "i4"),
        ("duration", "f8"),
        ("simulated_prediction", "?"),
    ],
    align=True,
)

ARM_STATE = np.dtype(
    [
        ("share", "f8"),  # within its subgroup
        ("finished", "i8"),  # patients whose follow-up has ended
        ("exposure", "f8"),  # event times: of those patients
        ("entries", "f8"),  # event times: the sum of the others' entry times
        ("first_patient", "i8"),  # it enrolled among patients[first_patient:last_patient]
        ("last_patient", "i8"),
        ("controls", SUMMARY),  # its concurrent controls, as far as the first whose follow-up has not ended
        ("controls_arm", "i8"),  # the control that they were gathered from, or NO_ARM
    ],
    align=True,
)

GROUP = np.dtype(
    [
        ("first", "i8"),  # its arms are first to last − 1; a trial without subgroups is one group
        ("last", "i8"),
        ("control", "i8"),
        ("open", "i8"),
        ("recruiting", "i8"),  # open, and neither full nor stopped
        ("running", "i8"),  # the rivals for `best`
        ("waiting", "i8"),
        ("starting_size", "i8"),
        ("adapting", "?"),
        ("edges", "f8", (MAX_ARMS + 4,)),  # running sums of its arms' shares
        ("shared_among", "i8"),  # those recruiting when the shares were set
        ("block", "i8"),  # its size, or 0 if patients are drawn singly
        ("block_left", "i8"),
        ("block_edges", "i8", (MAX_ARMS,)),  # running sums of its arms' places in a block, but for the last: −1
        ("edges_left", "i8", (MAX_ARMS,)),
    ],
    align=True,
)

# What is known of the least total with which an arm succeeds, for one total of the control and one pair of sizes.
BOUNDARY = np.dtype([("key", "u8"), ("fails", "f8"), ("succeeds", "f8")], align=True)

# An arm's predictive distribution: tails[k] is the chance of a final total at least k steps better than the worst.
OUTLOOK = np.dtype([("worst", "f8"), ("totals", "i8"), ("tails", "f8", (ANSWER_SIZE,))], align=True)

# The patients whose outcomes a forecast draws, in columns. Arm k's are starts[k] to starts[k + 1] − 1.
AWAITED = np.dtype(
    [
        ("starts", "i8", (MAX_ARMS + 1,)),
        ("rows", "i8", (MAX_PATIENTS,)),  # in the table of patients
        *((name, "f8", (MAX_PATIENTS,)) for name in ("entries", "followed", "durations", "values")),
    ],
    align=True,
)

EXIT = np.dtype([("time", "f8"), ("patient", "i8")], align=True)

PREDICTION = np.dtype(
    [
        ("data", DATA),
        ("world", WORLD),
        ("joining", "i8", (MAX_ARMS,)),  # patients yet to be enrolled
        ("chances", "f8", (MAX_ARMS,)),
        ("reached", "i8", (MAX_ARMS,)),
        ("parameters", "f8", (DRAWS_AT_ONCE, MAX_ARMS)),
        ("shapes", "f8", (DRAWS_AT_ONCE, MAX_ARMS, MAX_PIECES)),  # SDs, category probabilities or hazards
        ("adjustments", "f8", (DRAWS_AT_ONCE, MAX_PIECES + MAX_COVARIATES)),
        ("outlooks", OUTLOOK, (MAX_ARMS + 1,)),  # the last stands in for a missing control
        ("misses", "f8", (2, ANSWER_SIZE)),  # by the control's total, the most and least chance that no arm succeeds
        ("boxes", "i8", (32, 4)),
        ("boundaries", BOUNDARY, (BOUNDARY_SLOTS,)),
        ("patients", PATIENT, (MAX_PATIENTS,)),
        ("awaited", AWAITED),
    ],
    align=True,
)

# Sized for the largest trial allowed; pages that are never touched cost nothing.
STATE = np.dtype(
    [
        ("key", "u8"),
        ("serial", "i8"),  # source of data versions
        ("now", "f8"),
        ("arrivals", "i8"),
        ("expected", "f8"),  # the accrual process's own clock, at the last arrival drawn
        ("paused_for", "f8"),
        ("last_look", "f8"),
        ("next_arrival", "f8"),  # infinite once enrolment is over
        ("last_exit", "f8"),
        ("end_time", "f8"),
        ("enrolled", "i8"),
        ("finished", "i8"),
        ("outcomes", "i8"),
        ("events", "f8"),
        ("looks_taken", "i8"),
        ("looks_cancelled", "?"),
        ("analysis", "i8"),  # index of the latest
        ("reason", "i8"),  # of the latest closing
        ("over", "?"),
        ("screening", "?"),  # the design screens, and nobody is watching the values that it measures
        ("stale", "?"),  # an arm has begun or ceased to recruit since the shares were set
        ("given_count", "i8"),
        ("next_update", "i8"),
        ("checkpoint", "i8"),
        ("next_checkpoint", "i8"),
        ("result", RESULT),
        ("asked", QUERY),
        ("asked_version", "i8"),
        ("arrival_times", "f8", (AHEAD,)),
        ("lots", "f8", (AHEAD,)),
        ("groups", GROUP, (MAX_ARMS,)),
        ("arms", ARM_STATE, (MAX_ARMS,)),
        ("results", ARM_RESULT, (MAX_ARMS,)),
        ("data", DATA),
        ("window", DATA),
        ("concurrent", DATA),
        ("weights", "f8", (MAX_ARMS,)),
        ("values", "f8", (MAX_ARMS,)),
        ("spare", "f8", (MAX_ARMS,)),
        ("measured", "f8", (MAX_CONDITIONS, MAX_ARMS)),  # what each condition last found
        ("progress", "i4", (CHECKPOINTS, MAX_ARMS)),
        ("answer", "f8", (ANSWER_SIZE,)),
        ("patients", PATIENT, (MAX_PATIENTS,)),
        ("assigned_share", "f8", (MAX_PATIENTS,)),  # the chance with which each was given their arm
        ("given", PATIENT, (MAX_PATIENTS,)),
        ("exits", EXIT, (MAX_PATIENTS,)),
        ("seen_order", "i4", (MAX_PATIENTS,)),
        ("work", "f8", (6 * MAX_PATIENTS + 1024,)),
        ("prediction", PREDICTION),
    ],
    align=True,
)


class Trial(NamedTuple):
    """A trial as an analysis sees it. `data` and `patients` are the state's own, or a view or a forecast of them."""

    design: Record
    state: Record
    data: Record
    patients: NDArray[Any]
    solve: Any
    memory: NDArray[np.uint8]
