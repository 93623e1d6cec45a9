"""Checks of what a condition measures: its probability or test, margin, scale and fixed value."""

from trialdesign.protocol.bounds import P_VALUES, PREDICTIVE
from trialdesign.protocol.checks.common import NEEDS_NEARLY_BEST, OUTCOME_NAMES, required, unused
from trialdesign.protocol.claims import boundary, stated_margin
from trialdesign.protocol.design import Design
from trialdesign.protocol.problems import Faults, gather, listed, shown
from trialdesign.protocol.reading import percent_hint
from trialdesign.protocol.rules import Condition, Section
from trialdesign.protocol.world import Outcome, Scale

_SCALES = {
    "binary": ("difference", "ratio", "odds_ratio"),
    "normal": ("difference",),
    "count": ("ratio", "difference"),
    "time_to_event": ("ratio", "difference"),
    "ordinal": ("odds_ratio",),
}
_TESTS = {
    "binary": ("z", "responses"),
    "normal": ("z", "t"),
    "count": ("z",),
    "time_to_event": ("log_rank", "z"),
    "ordinal": ("z",),
}
_OPTIONS = ("margin", "scale", "than", "scope", "draws", "spending", "adjust")


def check_quantity(condition: Condition, section: Section, design: Design) -> Faults:
    """For a condition with one of `probability` and `test`."""
    takes = _options_of(condition, section, design.outcome)
    setting = f'{"test" if condition.test else "probability"} = "{condition.quantity}"'
    reason = f"on {setting} in [{section}] with {OUTCOME_NAMES[design.outcome.type]}"
    yield from unused(condition, [key for key in _OPTIONS if key not in takes], reason)
    yield from gather(_test(condition, design.outcome), _arms(condition, section, design))
    if "margin" in takes:
        yield from gather(_margin(condition, design.outcome))
    if "than" in takes:
        yield from gather(_than(condition, design.outcome))
    if "adjust" in takes:
        yield from gather(_adjust(condition, design), _spending(condition, design))


def _options_of(condition: Condition, section: Section, outcome: Outcome) -> tuple[str, ...]:
    ordinal = outcome.type == "ordinal"
    if condition.test in P_VALUES:
        effect = () if ordinal else ("margin", "scale") if condition.test == "log_rank" else ("margin", "scale", "than")
        return effect if section == "futility" else (*effect, "spending", "adjust")
    if condition.test == "responses":
        return ("than",) if section == "efficacy" else ()
    if condition.probability in PREDICTIVE:
        return ("scope", "draws")
    if condition.probability in ("better", "equivalent"):
        return ("margin", "scale") if ordinal else ("margin", "scale", "than")
    return ()


def _test(condition: Condition, outcome: Outcome) -> Faults:
    if condition.test and condition.test not in _TESTS[outcome.type]:
        choices = listed(map(shown, _TESTS[outcome.type]), "or")
        yield ("test",), f"does not suit {OUTCOME_NAMES[outcome.type]}; use {choices}"


def _arms(condition: Condition, section: Section, design: Design) -> Faults:
    """Whether there is something to compare with."""
    key = ("test" if condition.test else "probability",)
    if condition.test == "responses":
        if len(design.arms) > 1:
            yield key, "a count of responses judges a trial of one arm only"
        elif section == "efficacy":
            yield from required(condition, "than", "here: the response rate that an efficacy claim says is beaten")
    elif condition.test or condition.probability == "better":
        if design.control is None and not condition.given("than"):
            no_value = condition.test == "log_rank" or design.outcome.type == "ordinal"
            yield key, f"needs an arm with control = true{'' if no_value else ', or a fixed value as `than`'}"
    elif condition.probability == "lowest_nearly_best" and not (design.model and design.model.nearly_best):
        yield key, NEEDS_NEARLY_BEST
    elif condition.probability == "best_experimental" and len(design.experimental) < 2:
        yield key, "needs at least two experimental arms"
    elif condition.probability not in PREDICTIVE and len(design.arms) < 2 and not condition.given("than"):
        yield key, "needs at least two arms"
    elif condition.probability == "worst" and section == "harm" and design.control is None:
        yield key, "harm is judged against a control; to drop the worst arm, use [futility]"


def margin_fault(margin: float, scale: Scale, outcome: Outcome) -> str | None:
    if scale != "difference" and margin <= 0:
        return (
            f"is {'an odds ratio' if scale == 'odds_ratio' else 'a ratio'} here, so it must be above 0 (1 is no effect)"
        )
    if scale == "difference" and outcome.type == "binary" and abs(margin) >= 1:
        hint = percent_hint(margin) if 1 < abs(margin) < 100 else ""
        return f"is a difference of probabilities, so it must lie between -1 and 1{hint}"
    return None


def _margin(condition: Condition, outcome: Outcome) -> Faults:
    scale, margin = condition.scale or outcome.scale, condition.margin
    allowed = (outcome.scale,) if condition.test else _SCALES[outcome.type]
    if scale not in allowed:
        what = f"{'a test of ' * bool(condition.test)}{OUTCOME_NAMES[outcome.type]}"
        yield ("scale",), f"must be {listed(map(shown, allowed), 'or')} for {what}"
    elif margin is not None and (message := margin_fault(margin, scale, outcome)):
        yield ("margin",), message
    elif condition.probability == "equivalent":
        yield from required(condition, "margin", "for equivalence: how far apart the arms may be")
        if margin is not None and (margin <= 0 if scale == "difference" else margin == 1):
            wanted = "above 0" if scale == "difference" else "a ratio other than 1"
            yield ("margin",), f"must be {wanted}, or no two arms could be equivalent"


def _than(condition: Condition, outcome: Outcome) -> Faults:
    than, null = condition.than, stated_margin(condition, outcome)
    if than is None or outcome.type == "normal":
        return
    top, wanted = (1.0, "between 0 and 1") if outcome.type == "binary" else (float("inf"), "above 0")
    if not 0 < than < top:
        yield ("than",), f"must lie {wanted}{percent_hint(than) if top < than < 100 else ''}"
    elif condition.probability == "equivalent" or margin_fault(null.margin, null.scale, outcome):
        return
    elif not 0 < (value := boundary(null, than, outcome)) < top:
        yield ("margin",), f"with `than`, makes the value to beat {value:g}, which must lie {wanted}"


def _adjust(condition: Condition, design: Design) -> Faults:
    if condition.adjust == "none":
        return
    if len(design.experimental) < 2:
        yield ("adjust",), "has no effect with one experimental arm"
    elif design.control is None or condition.than is not None:
        yield ("adjust",), "needs several experimental arms that are compared with one control"


def _spending(condition: Condition, design: Design) -> Faults:
    if condition.spending is None:
        return
    for key in ("above", "below", "final"):
        if condition.given(key):
            yield (key,), "cannot stand beside `spending`, which sets the bounds from trial.alpha"
    trigger, looks = design.schedule
    by_events = trigger == "events" and design.trial.max_events
    if design.trial.alpha / design.trial.sides >= 0.5:
        yield ("spending",), "needs a one-sided trial.alpha below 0.5"
    elif looks and design.outcome.type == "time_to_event" and not by_events:
        yield ("spending",), "with event times, needs looks by `events` and trial.max_events to measure information"
    elif looks and trigger not in ("outcomes", "enrolled") and not by_events:
        yield ("spending",), "needs looks by `outcomes`, by `enrolled`, or by `events` with trial.max_events"
