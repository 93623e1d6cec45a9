"""Checks of [trial], the arms and the subgroups."""

from trialdesign.protocol.bounds import applies
from trialdesign.protocol.checks.common import OUTCOME_NAMES, Idle, exactly_one, names, required, sums_to_one, unused
from trialdesign.protocol.checks.priors import check_prior
from trialdesign.protocol.checks.quantities import margin_fault
from trialdesign.protocol.claims import claiming_rules
from trialdesign.protocol.design import Arm, Design, Opening
from trialdesign.protocol.problems import Faults, gather, under


def check_trial(design: Design) -> Faults:
    in_trial = (_name, _max_events, _follow_up, _alpha, _error_rate, _null_margin, _controls)
    yield from under(("trial",), gather(*(check(design) for check in in_trial)))
    yield from gather(_roles(design), _subgroups(design), _openings(design), _slots(design), _capacity(design))
    for name, arm in design.arms.items():
        yield from under(("arms", name), gather(_prior(arm, design), _opening(arm, design), _cap(arm, design)))


def _name(design: Design) -> Faults:
    if not design.trial.name.strip():
        yield ("name",), "cannot be blank"


def _max_events(design: Design) -> Faults:
    trial, kind = design.trial, design.outcome.type
    if kind in ("normal", "ordinal"):
        yield from unused(trial, ["max_events"], f"with {OUTCOME_NAMES[kind]}, which has no events")
    elif kind != "count" and (trial.max_events or 0) > trial.max_patients:
        yield ("max_events",), f"can never be reached with {trial.max_patients:,} patients (max_patients)"


def _follow_up(design: Design) -> Faults:
    trial, outcome = design.trial, design.outcome
    if outcome.type != "time_to_event":
        yield from unused(trial, ["follow_up"], f"with {OUTCOME_NAMES[outcome.type]}; see outcome.delay")
    elif trial.follow_up and outcome.follow_up and trial.follow_up > outcome.follow_up:
        yield ("follow_up",), "has no effect: every patient is censored sooner, by outcome.follow_up"


def _alpha(design: Design) -> Faults:
    if (alpha := design.trial.alpha) > 0.5:
        yield (
            ("alpha",),
            f"is the chance of a false claim, at most 0.5; for {alpha * 100:g}% confidence write {1 - alpha:.6g}",
        )


def _error_rate(design: Design) -> Faults:
    if design.trial.sides == 2 and not design.harm:
        yield ("sides",), "a two-sided trial needs a [harm] rule for the other side"
    if design.trial.given("alpha") and not (design.efficacy or design.harm):
        yield ("alpha",), Idle("has no effect without an [efficacy] rule")


def _null_margin(design: Design) -> Faults:
    if (margin := design.trial.null_margin) is None:
        return
    if message := margin_fault(margin, design.outcome.scale, design.outcome):
        yield ("null_margin",), message
    conditions = [each for rule in (*claiming_rules(design), *design.harm) for each in rule.conditions]
    if not any(condition.probability == "better" or condition.test for condition in conditions):
        yield ("null_margin",), Idle("has no effect without an [efficacy] rule on `better` or on a test")


def _controls(design: Design) -> Faults:
    if design.trial.given("controls") and not (design.control and design.is_platform):
        yield ("controls",), Idle("has no effect unless there is a control, and an arm opens late or is capped")


def _roles(design: Design) -> Faults:
    yield from names("arms", design.arms)
    controls = [name for name, arm in design.arms.items() if arm.control]
    for name in controls[1:]:
        yield ("arms", name, "control"), f'only one arm can be the control, and "{controls[0]}" is'
    if not design.arms:
        yield ("arms",), "at least one arm is required, under a heading [arms.NAME]"
    elif len(design.arms) == 1 and controls:
        yield ("arms", controls[0], "control"), "a control needs another arm to be compared with"
    elif len(design.arms) == 1 and design.outcome.type == "ordinal":
        yield ("arms",), "an ordinal outcome compares arms, so it needs at least two"


def _subgroups(design: Design) -> Faults:
    if not design.given("subgroups"):
        return
    yield from names("subgroups", design.subgroups)
    if len(design.subgroups) < 2:
        yield ("subgroups",), "needs at least two, each under a heading [subgroups.NAME]"
        return
    yield from sums_to_one((subgroup.share for subgroup in design.subgroups.values()), ("subgroups",), "shares")
    if len({cell.name for cell in design.cells}) < len(design.cells):
        yield ("subgroups",), 'two pairs of an arm and a subgroup read alike as "arm / subgroup"; rename one'


def _prior(arm: Arm, design: Design) -> Faults:
    if arm.prior is not None:
        yield from under(("prior",), check_prior(arm.prior, design.outcome))


def _opening(arm: Arm, design: Design) -> Faults:
    if arm.control and arm.opens:
        yield ("opens",), "the control is open from the start"
    elif isinstance(arm.opens, Opening):
        yield from under(("opens",), exactly_one(arm.opens, ("time", "enrolled")))
        if (arm.opens.enrolled or 0) >= design.trial.max_patients:
            yield ("opens", "enrolled"), f"must be below trial.max_patients ({design.trial.max_patients:,})"


def _cap(arm: Arm, design: Design) -> Faults:
    if arm.control and arm.max_patients:
        yield ("max_patients",), "the control enrols for as long as any other arm, so it cannot be capped"
    elif (arm.max_patients or 0) >= design.trial.max_patients:
        yield ("max_patients",), Idle("has no effect unless it is below trial.max_patients")


def _openings(design: Design) -> Faults:
    needed = 1 if design.control or len(design.arms) == 1 else 2
    late = [name for name in design.experimental if design.arms[name].opens]
    if late and len(design.experimental) - len(late) < needed:
        which = "one experimental arm" if needed == 1 else "two arms of a trial without a control"
        yield ("arms", late[0], "opens"), f"at least {which} must be open from the start"


def _slots(design: Design) -> Faults:
    trial, arms = design.trial, [design.arms[name] for name in design.experimental]
    if not any(arm.opens == "when_slot_frees" for arm in arms):
        yield from under(("trial",), unused(trial, ["slots"], 'unless an arm has opens = "when_slot_frees"'))
        return
    yield from under(("trial",), required(trial, "slots", 'where an arm has opens = "when_slot_frees"'))
    at_start = sum(arm.opens is None for arm in arms)
    if trial.slots and at_start > trial.slots:
        yield ("trial", "slots"), f"is fewer than the {at_start} experimental arms that are open from the start"
    elif trial.slots and trial.slots >= len(arms):
        yield ("trial", "slots"), "has no effect: there is a slot for every experimental arm, so none waits"


def check_slots_free(design: Design) -> Faults:
    """Once the rules and looks are known to be sound."""
    arms = design.arms.values()
    waiting = any(arm.opens == "when_slot_frees" for arm in arms)
    if not (design.trial.slots and waiting) or any(arm.max_patients for arm in arms):
        return
    closing = [rule for section, rule in design.rules if section != "efficacy" or rule.then != "stop_trial"]
    if not any(any(applies(rule, design.analyses)[:-1]) for rule in closing):
        yield (
            ("trial", "slots"),
            "no slot ever frees: cap an arm's max_patients, or add a rule that closes arms at a look",
        )


def _capacity(design: Design) -> Faults:
    caps = [arm.max_patients or design.trial.max_patients for arm in design.arms.values()]
    if caps and sum(caps) < design.trial.max_patients:
        yield ("trial", "max_patients"), f"can never be reached: the arms' own max_patients sum to {sum(caps):,}"
