"""The allocation table, lowered to the engine's record."""

from trialdesign.engine import design as codes
from trialdesign.engine.jit import Record
from trialdesign.protocol import block_counts
from trialdesign.protocol.design import Design
from trialdesign.protocol.rules import Allocation, Decay

RULES = {
    "fixed": codes.FIXED,
    "thompson": codes.THOMPSON,
    "information": codes.INFORMATION,
    "trippa": codes.TRIPPA,
    "greedy": codes.GREEDY,
    "epsilon_greedy": codes.EPSILON_GREEDY,
    "softmax": codes.SOFTMAX,
    "ucb": codes.UCB,
}
CONTROLS = {"adaptive": codes.CONTROL_ADAPTS, "sqrt": codes.CONTROL_SQRT, "match": codes.CONTROL_MATCH}
PROBABILITIES = {
    "best": codes.BEST,
    "best_experimental": codes.BEST_EXPERIMENTAL,
    "better": codes.BETTER,
    "lowest_nearly_best": codes.LOWEST_NEARLY_BEST,
}


def fill_allocation(design_record: Record, design: Design) -> None:
    record, given = design_record["allocation"], design.allocation
    record["rule"] = RULES[given.rule]
    record["blocks"], record["smallest_blocks"] = given.method == "blocks", given.block_size is None
    record["burn_in"], record["update_every"], record["window"] = (
        given.burn_in,
        given.update_every or 0,
        given.window or 0,
    )
    record["temperature"], record["exploration"] = given.temperature or 1.0, given.c
    record["clip_once"], record["rescale_bounds"] = given.bounds == "clip", given.rescale_bounds
    record["suspend_below"] = given.suspend_below
    record["bounded"] = given.min != 0 or given.max != 1
    if isinstance(given.control, str):
        record["control"] = CONTROLS[given.control]
    else:
        record["control"], record["control_share"] = codes.CONTROL_SHARE, given.control
    _fill_power(record, given)
    _fill_epsilon(record, given.epsilon or 0.0)
    block = block_counts(design) if given.method == "blocks" else {}
    for plan, cell in zip(design_record["arms"], design.cells, strict=False):
        plan["ratio"], plan["block"] = given.parts(cell.arm), block.get(cell.arm, 1)
        plan["min"], plan["max"] = given.limits(cell.arm)


def _fill_power(record: Record, given: Allocation) -> None:
    record["probability"] = PROBABILITIES[
        given.probability or ("best" if given.control == "adaptive" else "best_experimental")
    ]
    if given.rule == "trippa":
        record["probability"], record["catch_up"] = codes.BETTER, given.nu
        record["powers"], record["power_growth"] = given.gamma, given.eta
    elif given.power == "n/2N":
        record["powers"], record["power_growth"] = 0.5, 1.0
    elif isinstance(given.power, tuple):
        record["powers"][: len(given.power) + 1] = (given.power[0], *given.power)
    elif given.power is None:
        record["powers"] = 0.5 if given.rule == "information" else 1.0
    else:
        record["powers"] = given.power


def _fill_epsilon(record: Record, epsilon: float | Decay) -> None:
    decay = epsilon if isinstance(epsilon, Decay) else Decay(start=epsilon, floor=epsilon, over=1)
    record["epsilon"], record["epsilon_floor"], record["epsilon_over"] = decay.start, decay.floor, decay.over
    record["epsilon_geometric"] = decay.decay == "geometric"
