"""A whole design in words."""

from collections.abc import Iterable, Iterator

from trialdesign.protocol.design import Arm, Design, Opening, Protocol
from trialdesign.protocol.rules import SECTIONS, Section
from trialdesign.protocol.words.allocation import allocation_sentences
from trialdesign.protocol.words.decisions import error_sentences, rule_sentences
from trialdesign.protocol.words.joint import covariate_sentences, model_sentences
from trialdesign.protocol.words.priors import PARAMETERS, describe_prior
from trialdesign.protocol.words.text import (
    Paragraph,
    Sentence,
    abridged,
    counted,
    percent,
    period,
    say,
    series,
    setting,
    unit,
)
from trialdesign.protocol.words.world import accrual_sentences, outcome_sentences


def describe(protocol: Protocol, design: Design, calibrated: bool = False) -> list[Paragraph]:
    """Every setting of the design. An automatic design's efficacy bounds are shown only once `calibrated`."""
    paragraphs: dict[str, Iterable[Sentence]] = {
        "Trial": _trial(design),
        "Outcome": outcome_sentences(design),
        "Accrual": accrual_sentences(design.accrual, design),
        "Model": model_sentences(protocol, design),
        "Priors": _priors(design),
        "Allocation": allocation_sentences(design),
        "Analyses": _analyses(design),
        **{section.title(): _rules(section, design, calibrated) for section in SECTIONS},
        "Simulation": _simulation(protocol, design),
    }
    return [Paragraph(heading, said) for heading, sentences in paragraphs.items() if (said := tuple(sentences))]


def _named(name: str, label: str | None) -> str:
    return f"{name} ({label})" if label else name


def _trial(design: Design) -> Iterator[Sentence]:
    trial = design.trial
    arms = series(_named(name, arm.label) for name, arm in design.arms.items())
    size = counted(trial.max_patients, "patient")
    yield say("“{}” enrols at most {} in {}: {}.", trial.name, size, counted(len(design.arms), "arm"), arms)
    yield say("The control is {}.", design.control) if design.control else say("There is no control arm.")
    if design.automatic:
        yield say("This design is added as a benchmark: the proposed trial with one analysis and no adaptation.")
    if design.subgroups:
        shares = (f"{percent(each.share)} are {_named(name, each.label)}" for name, each in design.subgroups.items())
        yield say("Of arriving patients, {}. Each subgroup is allocated and judged on its own.", series(shares))
    yield from covariate_sentences(design)
    for name, arm in design.arms.items():
        yield from _platform_arm(name, arm, design)
    if trial.slots:
        yield say("At most {} can enrol at once.", counted(trial.slots, "experimental arm"))
    if design.is_platform and design.control:
        whom = "all control patients" if trial.controls == "all" else "the control patients enrolled while it was open"
        yield say("Each arm is compared with {}.", setting(trial, "controls", whom))
        ranks = any(each.probability == "best" for rule in design.efficacy for each in rule.conditions)
        if ranks and trial.controls == "concurrent":
            yield say("The chance of being the best uses all patients, so a change over time can favour a late arm.")


def _platform_arm(name: str, arm: Arm, design: Design) -> Iterator[Sentence]:
    if isinstance(arm.opens, Opening) and arm.opens.time:
        yield say("Arm {} opens after {}.", name, period(arm.opens.time, design))
    elif isinstance(arm.opens, Opening):
        yield say("Arm {} opens once enrolment reaches {}.", name, arm.opens.enrolled or 0)
    elif arm.opens:
        yield say("Arm {} waits its turn for a free slot.", name)
    if arm.max_patients:
        yield say(
            "Arm {} enrols at most {}, and is still judged once full.", name, counted(arm.max_patients, "patient")
        )


def _priors(design: Design) -> Iterator[Sentence]:
    outcome = design.outcome
    arms_by_prior: dict[Sentence, list[str]] = {}
    if outcome.type == "ordinal":
        yield say("The analysis uses {}.", describe_prior(None, outcome))
        return
    for name in design.arms_with_priors:
        arms_by_prior.setdefault(describe_prior(design.arms[name].prior, outcome), []).append(name)
    for prior, arms in arms_by_prior.items():
        yield say("For {}, the prior on the {} is {}.", series(arms), PARAMETERS[outcome.type], prior)


def _analyses(design: Design) -> Iterator[Sentence]:
    (trigger, looks), trial = design.schedule, design.trial
    if looks:
        moment = {
            "outcomes": "when the outcomes seen reach {}",
            "events": "when the events seen reach {}",
            "enrolled": "when enrolment reaches {}",
            "time": "when the time reaches {}",
        }[trigger]
        when = say(moment, f"{abridged(looks)} {unit(design, plural=True)}" if trigger == "time" else abridged(looks))
        yield say(
            "The trial plans {}, {}; a look that is never reached is skipped.",
            counted(len(looks), "interim look"),
            when,
        )
    else:
        yield say("There is no interim look.")
    ends = ["once every enrolled patient's follow-up has ended"]
    if trial.follow_up:
        ends.insert(0, f"{period(trial.follow_up, design)} after enrolment ends")
    if trial.max_events:
        ends.insert(0, f"at {counted(trial.max_events, 'event')}")
    yield say("The final analysis comes {}{}.", series(ends, "or"), ", whichever is first" * (len(ends) > 1))
    sections = [section for section in SECTIONS if getattr(design, section)]
    if len(sections) > 1:
        yield say("At each analysis the rules are tried in this order: {}.", ", ".join(sections))
    if looks and design.rules and design.control is None and len(design.arms) > 1:
        yield say("Enrolment stops once only one arm is open.")


def _rules(section: Section, design: Design, calibrated: bool) -> Iterator[Sentence]:
    rules = getattr(design, section)
    automatic = design.automatic and section == "efficacy"
    if len(rules) > 1:
        yield say("Any one of these {} rules suffices.", len(rules))
    for rule in rules:
        yield from rule_sentences(rule, section, design, hide_bounds=automatic and not calibrated)
    if rules and automatic:
        yield say("The bound is calibrated: it is the most lenient that holds type I error in every null scenario.")
    if section == "efficacy":
        yield from error_sentences(design) if rules else [say("The design makes no claim of efficacy.")]
    elif section == "futility" and not rules:
        yield say("No arm is closed for futility.")


def _simulation(protocol: Protocol, design: Design) -> Iterator[Sentence]:
    if design.name == "proposed":
        simulation = protocol.simulation
        trials, seed = setting(simulation, "trials"), setting(simulation, "seed")
        yield say("Unless a run asks otherwise, each scenario is simulated {} times, from seed {}.", trials, seed)
