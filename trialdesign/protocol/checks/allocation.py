"""Checks of [allocation]."""

import math
from collections.abc import Collection

from trialdesign.protocol.base import MAX_BLOCK
from trialdesign.protocol.blocks import smallest_block
from trialdesign.protocol.checks.common import NEEDS_UNTIL, Idle, required, unused
from trialdesign.protocol.design import Design
from trialdesign.protocol.extent import arrival, delay_in
from trialdesign.protocol.problems import Faults, gather, suggestion, under
from trialdesign.protocol.rules import Allocation, Decay
from trialdesign.protocol.scenario import Scenario

_BEFORE_UPDATES = ("ratio", "method", "block_size")
_ADAPTIVE = ("burn_in", "update_every", "window", "min", "max", "bounds", "rescale_bounds", "suspend_below")
_KEYS_OF_RULE = {
    "fixed": (),
    "thompson": (*_ADAPTIVE, "control", "probability", "power"),
    "information": (*_ADAPTIVE, "control", "probability", "power"),
    "trippa": (*_ADAPTIVE, "gamma", "eta", "nu"),
    "greedy": (*_ADAPTIVE, "control"),
    "epsilon_greedy": (*_ADAPTIVE, "control", "epsilon"),
    "softmax": (*_ADAPTIVE, "control", "temperature"),
    "ucb": (*_ADAPTIVE, "control", "c"),
}
_TIE = 1e-9


def check_allocation(design: Design, scenarios: Collection[Scenario], shapes_fixed: bool, open_ended: bool) -> Faults:
    """`shapes_fixed`: the automatic fixed design takes its ratio from this one."""
    allocation = design.allocation
    yield from under(("allocation",), gather(_keys(allocation), _ratio(design), _start(design, shapes_fixed)))
    if allocation.rule == "fixed":
        return
    if len(design.arms) == 1:
        yield ("allocation", "rule"), "one arm leaves nothing to adapt"
        return
    checks = (_control, _probability, _epsilon, _window, _bounds, _bound_options)
    faults = gather(_updates(design, scenarios), _power(design, open_ended), *(check(design) for check in checks))
    yield from under(("allocation",), faults)


def _keys(allocation: Allocation) -> Faults:
    rule = allocation.rule
    foreign = [key for key in Allocation.model_fields if key not in ("rule", *_BEFORE_UPDATES, *_KEYS_OF_RULE[rule])]
    yield from unused(
        allocation, foreign, f'under rule = "{rule}"{"" if allocation.given("rule") else " (the default)"}'
    )
    for key in {"epsilon", "temperature"}.intersection(_KEYS_OF_RULE[rule]):
        yield from required(allocation, key, f'for rule = "{rule}"')


def _unknown_arms(design: Design, key: str) -> Faults:
    table = getattr(design.allocation, key)
    for name in table if isinstance(table, dict) else ():
        if name not in design.arms:
            yield (key, name), f"the trial has no such arm; {suggestion(name, design.arms, 'arms')}"


def _ratio(design: Design) -> Faults:
    allocation = design.allocation
    if (allocation.ratio or {}).keys() - design.arms.keys():
        yield from _unknown_arms(design, "ratio")
    elif allocation.method == "simple":
        yield from unused(allocation, ["block_size"], 'with method = "simple"')
    elif design.arms:
        block = smallest_block(design)
        if block is None:
            other_way = ', or use method = "simple"' * allocation.starts_in_ratio
            yield ("ratio",), f"needs a block of over {MAX_BLOCK:,} patients; round it{other_way}"
        elif (allocation.block_size or 0) % (size := sum(block.values())):
            yield ("block_size",), f"must be a multiple of {size}, the smallest block that holds the ratio"


def _start(design: Design, shapes_fixed: bool) -> Faults:
    allocation = design.allocation
    if len(design.arms) == 1:
        yield from unused(allocation, _BEFORE_UPDATES, "with one arm")
    elif not allocation.starts_in_ratio:
        true_anyway = {"ratio": shapes_fixed, "method": allocation.method == "simple"}
        keys = [key for key in _BEFORE_UPDATES if not true_anyway.get(key)]
        yield from unused(allocation, keys, "here: with update_every and no burn_in, even the first patient is adapted")


def _updates(design: Design, scenarios: Collection[Scenario]) -> Faults:
    allocation, patients = design.allocation, design.trial.max_patients
    if allocation.burn_in >= patients:
        yield ("burn_in",), f"leaves no one to adapt: the trial has {patients:,} patients (max_patients)"
    elif allocation.update_every:
        if not allocation.burn_in and allocation.update_every >= patients:
            yield ("update_every",), f"must be below trial.max_patients ({patients:,})"
    elif not design.schedule[1]:
        yield ("rule",), "would never update: add interim [looks], or update_every"
    elif scenarios and not any(_may_update_at_a_look(design, scenario) for scenario in scenarios):
        key = "burn_in" if allocation.burn_in else "rule"
        yield (key,), "would never update: no look comes after the burn-in and before enrolment ends; add update_every"


def _may_update_at_a_look(design: Design, scenario: Scenario) -> bool:
    """False only where that is certain."""
    (trigger, looks), outcome = design.schedule, design.outcome
    first, last = float(design.allocation.burn_in), float(design.trial.max_patients)
    accrual, delay = scenario.accrual or design.accrual, delay_in(design, scenario)
    lost = outcome.dropout if scenario.dropout is None else scenario.dropout
    all_seen = trigger == "outcomes" and outcome.type != "time_to_event" and not lost
    if trigger == "enrolled" or (all_seen and not delay):
        return any(first <= look < last for look in looks)
    if accrual.process != "even" or accrual.pause:
        return True
    if all_seen and isinstance(delay, float):
        looks = tuple(arrival(accrual, look) + delay for look in looks)
    elif trigger != "time":
        return True
    start, end = arrival(accrual, first), arrival(accrual, last)
    return any(start <= look * (1 + _TIE) < end for look in looks)


def _control(design: Design) -> Faults:
    allocation = design.allocation
    if design.control is None:
        if allocation.rule == "trippa":
            yield ("rule",), "needs a control arm"
        else:
            yield from unused(allocation, ["control"], "without a control arm")


def _probability(design: Design) -> Faults:
    allocation = design.allocation
    if allocation.probability == "better" and design.control is None:
        yield ("probability",), "needs a control arm"
    elif (
        allocation.probability in ("better", "best_experimental", "lowest_nearly_best")
        and design.control
        and allocation.control == "adaptive"
    ):
        yield ("probability",), 'gives the control no weight, so set `control` to a share, "sqrt" or "match"'


def _power(design: Design, open_ended: bool) -> Faults:
    power = design.allocation.power
    if isinstance(power, tuple) and open_ended:
        yield ("power",), NEEDS_UNTIL
    elif isinstance(power, tuple) and (len(power) != design.analyses - 1 or not power):
        yield ("power",), f"a list needs one value for each interim look, and there are {design.analyses - 1}"


def _epsilon(design: Design) -> Faults:
    epsilon = design.allocation.epsilon
    if isinstance(epsilon, Decay) and epsilon.floor >= epsilon.start:
        yield ("epsilon", "floor"), f"must be below `start` ({epsilon.start:g})"
    elif isinstance(epsilon, Decay) and epsilon.decay == "geometric" and not epsilon.floor:
        yield ("epsilon", "floor"), "must be above 0, which geometric decay never reaches"


def _window(design: Design) -> Faults:
    window = design.allocation.window
    if window and design.outcome.type == "time_to_event":
        yield ("window",), "is not available for event times: the latest events alone would bias the hazard"
    elif window and window >= design.trial.max_patients:
        yield ("window",), Idle("has no effect unless it is below trial.max_patients")


def _bounds(design: Design) -> Faults:
    allocation, control = design.allocation, design.control
    at_start = [name for name, arm in design.arms.items() if arm.opens is None]
    reserved = 0.0
    if control and allocation.control not in ("adaptive", "match"):
        at_start = [name for name in at_start if name != control]
        share = allocation.control
        reserved = share if isinstance(share, float) else 1 / (1 + math.sqrt(len(at_start)))
    for key in ("min", "max"):
        yield from _unknown_arms(design, key)
        if reserved and isinstance(table := getattr(allocation, key), dict) and control in table:
            yield (key, str(control)), "has no effect: `control` sets this arm's share"
    limits = {name: allocation.limits(name) for name in design.arms}
    if any(high == 0 for _, high in limits.values()):
        yield ("max",), "must be above 0"
    elif crossed := [high for low, high in limits.values() if low > high]:
        yield ("min",), f"is above `max` ({crossed[0]:g})"
    elif at_start:
        least, most = (sum(limits[name][side] for name in at_start) for side in (0, 1))
        room = f"the {len(at_start)} adaptive arms open at the start share {1 - reserved:.4g} of the patients"
        if least > 1 - reserved + _TIE:
            yield ("min",), f"cannot hold: {room}, and their minimums sum to {least:.4g}"
        if most < 1 - reserved - _TIE:
            yield ("max",), f"cannot hold: {room}, and their maximums sum to {most:.4g}"


def _bound_options(design: Design) -> Faults:
    allocation = design.allocation
    if all(allocation.limits(name) == (0, 1) for name in design.arms):
        yield from unused(allocation, ["bounds", "rescale_bounds"], "without `min` or `max`")
    elif allocation.rescale_bounds and len(design.arms) == 2:
        yield ("rescale_bounds",), "has no effect with two arms, since the trial ends when one closes"
    if allocation.suspend_below == 1:
        yield ("suspend_below",), "must be below 1"
