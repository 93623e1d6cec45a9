"""Checks of the outcome and of accrual, in the body or in a scenario."""

from collections.abc import Collection

from trialdesign.protocol.base import MAX_PIECES
from trialdesign.protocol.checks.common import OUTCOME_NAMES, Idle, pieces, required, unused
from trialdesign.protocol.design import Design
from trialdesign.protocol.extent import delay_in
from trialdesign.protocol.problems import Faults, gather, under
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.world import Delay, DelayByOutcome, Dropout, DropoutOverTime, Outcome, Uniform

_ONLY_FOR = {
    "sd": ("normal",),
    "sd_known": ("normal",),
    "exposure": ("count",),
    "dispersion": ("count",),
    "follow_up": ("time_to_event",),
    "categories": ("ordinal",),
}


def check_outcome(design: Design) -> Faults:
    outcome = design.outcome
    faults = gather(
        _keys_of_type(outcome),
        _direction(outcome),
        _categories(outcome),
        _exposure(outcome),
        _missing(outcome),
        check_delay(outcome, outcome, design.given("accrual")),
        check_dropout(outcome, outcome),
    )
    yield from under(("outcome",), faults)
    if outcome.type == "time_to_event":
        yield from required(design, "accrual", "for a time-to-event outcome: without its `rate`, time has no meaning")


def foreign_keys(table: Outcome | Scenario, outcome: Outcome) -> Faults:
    foreign = [key for key, types in _ONLY_FOR.items() if outcome.type not in types]
    yield from unused(table, foreign, f"with {OUTCOME_NAMES[outcome.type]}")


def _keys_of_type(outcome: Outcome) -> Faults:
    yield from foreign_keys(outcome, outcome)
    if outcome.type == "normal":
        yield from required(outcome, "sd", "for a normal outcome: the SD that the trial is planned on")
    if outcome.type == "ordinal":
        yield from required(outcome, "categories", "for an ordinal outcome: their names, lowest first")


def _direction(outcome: Outcome) -> Faults:
    choices = ("longer", "shorter") if outcome.type == "time_to_event" else ("higher", "lower")
    if outcome.better not in choices:
        yield ("better",), f'must be "{choices[0]}" or "{choices[1]}" for {OUTCOME_NAMES[outcome.type]}'


def _categories(outcome: Outcome) -> Faults:
    categories = outcome.categories
    if categories is not None and not 2 <= len(set(categories)) == len(categories) <= MAX_PIECES:
        yield ("categories",), f"must hold from 2 to {MAX_PIECES} different names"


def _exposure(outcome: Outcome) -> Faults:
    yield from under(("exposure",), _duration(outcome.exposure))
    if outcome.exposure == 0:
        yield ("exposure",), "must be above 0"
    if outcome.dispersion and not isinstance(outcome.exposure, float):
        yield ("dispersion",), "an analysis with overdispersion needs the same `exposure` for every patient"


def _missing(outcome: Outcome) -> Faults:
    if outcome.type == "time_to_event":
        yield from unused(outcome, ["missing"], "with a time-to-event outcome, where a lost patient is censored")
    elif outcome.missing == "failure" and outcome.type not in ("binary", "ordinal"):
        yield ("missing",), f"{OUTCOME_NAMES[outcome.type]} has no value that stands for failure"


def check_delay(table: Outcome | Scenario, outcome: Outcome, has_accrual: bool) -> Faults:
    if not table.given("delay"):
        return
    delay: Delay = table.delay or 0.0
    if outcome.type == "time_to_event":
        yield ("delay",), "has no effect with a time-to-event outcome, which is known when it happens"
    elif delay and not has_accrual:
        yield ("delay",), "needs an [accrual] table with a `rate`: without one, time has no meaning"
    if isinstance(delay, DelayByOutcome) and outcome.type != "binary":
        yield ("delay",), "can depend on the outcome only where that is binary"
    yield from under(("delay",), _duration(delay))


def _duration(duration: Delay) -> Faults:
    if isinstance(duration, DelayByOutcome):
        yield from under(("event",), _duration(duration.event))
        yield from under(("no_event",), _duration(duration.no_event))
    elif isinstance(duration, Uniform) and duration.min >= duration.max:
        yield ("min",), f"must be below `max` ({duration.max:g})"


def check_dropout(table: Outcome | Scenario, outcome: Outcome) -> Faults:
    dropout: Dropout | None = table.dropout
    if isinstance(dropout, DropoutOverTime) and outcome.type != "time_to_event":
        yield ("dropout",), "loss over time needs a time-to-event outcome; give the chance of dropout as one number"


def check_accrual(table: Design | Scenario) -> Faults:
    accrual = table.accrual
    if accrual is not None:
        yield from under(("accrual",), pieces(accrual, "rate", accrual.changes_at))
        if accrual.changes_at and accrual.ramp_up > accrual.changes_at[0]:
            yield ("accrual", "ramp_up"), f"must be over by the first change of rate ({accrual.changes_at[0]:g})"


def check_failures(design: Design, scenarios: Collection[Scenario]) -> Faults:
    outcome = design.outcome
    if outcome.missing == "failure" and not (outcome.dropout or any(scenario.dropout for scenario in scenarios)):
        yield ("outcome", "missing"), "has no effect without `dropout`"


def check_pause(table: Design | Scenario, design: Design, scenarios: Collection[Scenario]) -> Faults:
    accrual = table.accrual
    if accrual is None or not accrual.pause:
        return
    key, (trigger, looks) = ("accrual", "pause"), design.schedule
    if not looks:
        yield key, Idle("has no effect without [looks]")
    elif accrual.pause == "until_outcomes":
        if trigger != "enrolled":
            yield key, f"needs looks by `enrolled`, not by `{trigger}`"
        elif not (design.outcome.follow_up or any(delay_in(design, scenario) for scenario in scenarios)):
            yield key, "needs outcomes that take a limited time: give outcome.delay, or outcome.follow_up"
