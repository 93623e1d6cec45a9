"""Allocation in words."""

from collections.abc import Iterator

from trialdesign.protocol.blocks import block_counts
from trialdesign.protocol.design import Design
from trialdesign.protocol.rules import Allocation, Decay
from trialdesign.protocol.words.priors import PARAMETERS
from trialdesign.protocol.words.text import (
    Sentence,
    abridged,
    by_default,
    counted,
    number,
    percent,
    say,
    series,
    setting,
)

_PROBABILITIES = {
    "best": "its probability of being the best arm",
    "lowest_nearly_best": "its probability of being the lowest dose that is nearly best",
    "best_experimental": "its probability of being the best experimental arm",
    "better": "its probability of beating the control",
}


def allocation_sentences(design: Design) -> Iterator[Sentence]:
    allocation = design.allocation
    if len(design.arms) == 1:
        yield say("Every patient receives the one arm: the trial is not randomised.")
    elif allocation.rule == "fixed":
        yield say("Allocation is {}: patients are randomised {}.", setting(allocation, "rule"), _ratio(design))
    else:
        yield from _updates(design)
        yield from _rule(design)
        yield from _control(design)
        yield from _bounds(design)


def _ratio(design: Design) -> Sentence:
    allocation = design.allocation
    if allocation.ratio:
        parts = " : ".join(number(allocation.parts(arm)) for arm in design.arms)
        ratio = say("in the ratio {} ({})", parts, " : ".join(design.arms))
    else:
        ratio = by_default("equally")
    if allocation.method == "simple":
        return say("{} among the open arms, each independently of the others", ratio)
    size = setting(allocation, "block_size", sum(block_counts(design).values()))
    return say("{} among the open arms, {} of {}", ratio, setting(allocation, "method", "in permuted blocks"), size)


def _updates(design: Design) -> Iterator[Sentence]:
    allocation, moments = design.allocation, []
    if design.schedule[1]:
        moments.append("after each interim look")
    if every := allocation.update_every:
        moments.append("before every patient" if every == 1 else f"every {number(every)} patients")
    burn_in = f"once {counted(allocation.burn_in, 'patient')} are enrolled" if allocation.burn_in else "with no burn-in"
    yield say(
        "Allocation adapts to the outcomes: it is updated {}, {}.",
        series(moments),
        setting(allocation, "burn_in", burn_in),
    )
    if allocation.starts_in_ratio:
        yield say("Until the first update, patients are randomised {}.", _ratio(design))
    elif allocation.ratio:
        yield say("The ratio applies only to the fixed design that this one is compared with.")
    if allocation.window:
        yield say("An update uses only the latest {}; decisions use all.", counted(allocation.window, "outcome"))


def _rule(design: Design) -> Iterator[Sentence]:
    allocation, parameter = design.allocation, PARAMETERS[design.outcome.type]
    sign = "" if design.outcome.higher_is_better else "−"
    best = f"the arm whose {parameter} has the best posterior mean"
    match allocation.rule:
        case "thompson":
            template = "Each open arm's weight is {}, raised to the power {} (Thompson allocation)."
            yield say(template, _probability(design), _power(allocation))
        case "information":
            template = "Each open arm's weight is ({} × its posterior variance / (its patients + 1)) to the power {}."
            yield say(template, _probability(design), _power(allocation))
        case "trippa":
            yield say(
                "By Trippa's rule, the experimental arms share a weight of 1 in proportion to their probability of "
                "beating the control, raised to the power {} × (enrolled / maximum)^{}. The control's weight is "
                "exp({} × the patients by which it trails the largest open arm) / the open experimental arms.",
                *(setting(allocation, key) for key in ("gamma", "eta", "nu")),
            )
        case "greedy":
            yield say("Patients go to {}; ties share equally.", best)
        case "epsilon_greedy":
            yield say(
                "A share of {} is spread evenly over the open arms; the rest go to {}.", _epsilon(allocation), best
            )
        case "softmax":
            template = "Each open arm's weight is exp({}posterior mean of its {} / {}) (softmax)."
            yield say(template, sign, parameter, allocation.temperature or 0.0)
        case "ucb":
            yield say(
                "Patients go to the arm with the highest {}observed mean + {} × √(ln(all outcomes) / its outcomes) "
                "(upper confidence bound); arms with no outcome come first.",
                sign,
                setting(allocation, "c", None if allocation.given("c") else "√2"),
            )
    if allocation.rule in ("greedy", "ucb") or allocation.epsilon == 0:
        softened = allocation.control != "adaptive" or any(allocation.limits(arm) != (0, 1) for arm in design.arms)
        caveat = ", but for the shares set below" * softened
        yield say("This rule is not randomised{}: the data so far decide the next patient's arm.", caveat)
    else:
        yield say("Between updates, each patient is randomised independently with the current shares.")


def _probability(design: Design) -> Sentence:
    allocation = design.allocation
    default = "best" if allocation.control == "adaptive" else "best_experimental"
    return setting(allocation, "probability", _PROBABILITIES[allocation.probability or default])


def _power(allocation: Allocation) -> Sentence:
    power = allocation.power
    if power is None:
        return by_default(0.5 if allocation.rule == "information" else 1)
    if isinstance(power, tuple):
        return say("{} from each look in turn", abridged(power))
    return say("{}", "enrolled / (2 × maximum)" if power == "n/2N" else power)


def _epsilon(allocation: Allocation) -> Sentence:
    epsilon = allocation.epsilon
    if not isinstance(epsilon, Decay):
        return say("{}", percent(epsilon or 0.0))
    way = setting(epsilon, "decay", "linearly" if epsilon.decay == "linear" else "geometrically")
    over = counted(epsilon.over, "patient")
    return say("{}, falling {} to {} over the first {},", percent(epsilon.start), way, percent(epsilon.floor), over)


def _control(design: Design) -> Iterator[Sentence]:
    allocation = design.allocation
    if design.control is None or allocation.rule == "trippa":
        return
    if isinstance(allocation.control, float):
        share = f"keeps a fixed share of {percent(allocation.control)}"
    else:
        share = {
            "adaptive": "is weighted like any other arm",
            "sqrt": "keeps the share that √k : 1 : … : 1 gives it, with k experimental arms open",
            "match": "gets the weight of the heaviest experimental arm",
        }[allocation.control]
    yield say("The control {}.", setting(allocation, "control", share))


def _bounds(design: Design) -> Iterator[Sentence]:
    allocation = design.allocation
    limits = [
        (word, getattr(allocation, key)) for key, word in (("min", "least"), ("max", "most")) if allocation.given(key)
    ]
    for word, limit in limits:
        shares = limit if isinstance(limit, dict) else {"each adaptive arm": limit}
        if shares:
            parts = (f"at {word} {percent(share)} for {arm}" for arm, share in shares.items())
            yield say("The share of patients is {}.", series(parts))
    if limits:
        method = "clipped once and renormalised, so they may end slightly outside these bounds"
        method = method if allocation.bounds == "clip" else "scaled so that these bounds hold exactly"
        yield say("The shares are {}.", setting(allocation, "bounds", method))
        if len(design.arms) > 2:
            change = "tighten in proportion" if allocation.rescale_bounds else "stay as they are"
            yield say("As arms close, the bounds {}.", setting(allocation, "rescale_bounds", change))
    else:
        yield say("The shares have {}.", by_default("no lower or upper bound"))
    if allocation.suspend_below:
        template = "An experimental arm whose share falls below {} gets no patients until the next update."
        yield say(template, percent(allocation.suspend_below))
