"""The outcome and the accrual in words."""

from collections.abc import Iterator

from trialdesign.protocol.design import Design
from trialdesign.protocol.extent import arrival
from trialdesign.protocol.words.text import (
    Sentence,
    about,
    by_default,
    counted,
    number,
    percent,
    period,
    say,
    series,
    setting,
    unit,
)
from trialdesign.protocol.world import (
    Accrual,
    Delay,
    DelayByOutcome,
    Dropout,
    DropoutOverTime,
    Duration,
    Exponential,
    MeanAndSd,
    Uniform,
)

_KINDS = {
    "binary": "binary (yes or no)",
    "normal": "a normally distributed measurement",
    "count": "a count",
    "time_to_event": "the time to an event, analysed with a constant hazard in each arm",
    "ordinal": "ordinal, analysed by proportional odds",
}


def outcome_sentences(design: Design) -> Iterator[Sentence]:
    outcome = design.outcome
    name = f", {outcome.name}," if outcome.name else ""
    what = {"binary": "rate", "normal": "mean", "count": "count", "time_to_event": "time", "ordinal": "category"}
    yield say("The outcome{} is {}; a {} {} is better.", name, _KINDS[outcome.type], outcome.better, what[outcome.type])
    yield from _analysis(design)
    if outcome.type != "time_to_event":
        yield say("The outcome is known {}.", setting(outcome, "delay", delay_phrase(outcome.delay, design)))
    yield say("{}.", setting(outcome, "dropout", dropout_phrase(outcome.dropout, design)))
    if outcome.given("missing") or (outcome.dropout and outcome.type != "time_to_event"):
        fate = "counted as a failure" if outcome.missing == "failure" else "left out of the analysis"
        yield say("A patient who drops out counts as enrolled and is {}.", setting(outcome, "missing", fate))


def _analysis(design: Design) -> Iterator[Sentence]:
    outcome = design.outcome
    if outcome.sd:
        use = "takes it as known" if outcome.sd_known else "estimates each arm's SD, from a prior worth one patient"
        yield say("The planning SD is {}; the analysis {}.", outcome.sd, setting(outcome, "sd_known", use))
    if outcome.type == "count":
        exposure = setting(outcome, "exposure", _duration(outcome.exposure))
        yield say("A patient's expected count is the arm's mean count times an exposure of {}.", exposure)
        yield say("Counts are {}.", setting(outcome, "dispersion", dispersion_phrase(outcome.dispersion)))
    if outcome.categories:
        yield say("The categories, lowest first, are {}.", series(outcome.categories))
    if outcome.follow_up:
        yield say("Each patient is followed for at most {} from entry.", period(outcome.follow_up, design))
    elif outcome.type == "time_to_event":
        yield say("Each patient is followed {}.", by_default("until the event or the end of the trial"))


def dispersion_phrase(dispersion: float) -> str:
    return f"negative binomial, with variance mean + {number(dispersion)} × mean²" if dispersion else "Poisson"


def _duration(duration: Duration, design: Design | None = None) -> str:
    """With a design, in its unit of time."""

    def length(value: float) -> str:
        return period(value, design) if design else number(value)

    match duration:
        case Uniform():
            return f"between {number(duration.min)} and {length(duration.max)} (uniform)"
        case Exponential():
            return f"{length(duration.mean)} on average (exponential)"
        case MeanAndSd():
            return f"{length(duration.mean)} on average ({duration.dist}, SD {number(duration.sd)})"
    return length(duration)


def delay_phrase(delay: Delay, design: Design) -> str:
    if isinstance(delay, DelayByOutcome):
        event, no_event = (delay_phrase(each, design) for each in (delay.event, delay.no_event))
        return f"{event} if the event occurs, and {no_event} if not"
    return f"{_duration(delay, design)} after entry" if delay else "at entry"


def dropout_phrase(dropout: Dropout, design: Design) -> str:
    if isinstance(dropout, DropoutOverTime):
        share, time = percent(dropout.probability), period(dropout.by, design)
        return f"Patients are lost to follow-up at a constant rate, {share} of them within {time}, and censored then"
    return f"{percent(dropout)} of patients drop out and their outcome is never seen" if dropout else "No one drops out"


def accrual_sentences(accrual: Accrual, design: Design) -> Iterator[Sentence]:
    if accrual is design.accrual and not design.given("accrual"):
        yield say("Patients arrive {}.", by_default(f"evenly, one per {unit(design)}"))
        return
    first, *later = accrual.rate if isinstance(accrual.rate, tuple) else (accrual.rate,)
    changes = "".join(
        f", then {number(rate)} after {period(start, design)}"
        for rate, start in zip(later, accrual.changes_at, strict=True)
    )
    process = setting(accrual, "process", "evenly" if accrual.process == "even" else "at random (a Poisson process)")
    yield say("Patients arrive {}, at a rate of {} per {}{}.", process, first, unit(design), changes)
    if accrual.ramp_up:
        yield say("The rate rises steadily from 0 over the first {}.", period(accrual.ramp_up, design))
    pauses = bool(accrual.pause and design.schedule[1])
    if pauses and isinstance(accrual.pause, float):
        yield say("Enrolment pauses for {} after each look.", period(accrual.pause, design))
    elif pauses:
        yield say(
            "At each look, enrolment pauses and the analysis waits until every enrolled patient's follow-up ends."
        )
    time = period(about(arrival(accrual, design.trial.max_patients)), design)
    everyone = counted(design.trial.max_patients, "patient")
    yield say("Enrolling {} takes about {}{}.", everyone, time, ", pauses aside" * pauses)
