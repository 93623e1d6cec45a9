"""A design, lowered to the engine's record."""

import math

import numpy as np

from trialdesign.engine import design as codes
from trialdesign.engine import solver
from trialdesign.engine.jit import Record
from trialdesign.model.solvers.lowering import OUTCOMES
from trialdesign.plan.allocation import fill_allocation
from trialdesign.plan.rules import fill_rules
from trialdesign.plan.world import fill_assumed_world
from trialdesign.protocol.design import Design, Opening
from trialdesign.protocol.truth import tolerance

TRIGGERS = {
    "outcomes": codes.BY_OUTCOMES,
    "events": codes.BY_EVENTS,
    "enrolled": codes.BY_ENROLLED,
    "time": codes.BY_TIME,
}


def lower_design(design: Design, *, estimates: bool = True, probe: bool = False, floor: float = -math.inf) -> Record:
    """`estimates` follows patients up after the end.

    With `probe`, no claim is made, but how far past its bound each came is kept, at least where that is over `floor`.
    """
    record = np.zeros(1, codes.DESIGN)[0]
    trial, outcome, arms = design.trial, design.outcome, list(design.arms)
    record["outcome"], record["higher"] = OUTCOMES[outcome.type], outcome.higher_is_better
    record["tolerance"] = tolerance(outcome) if outcome.scale != "ratio" else 0.0
    record["arm_count"], record["width"] = len(design.cells), len(arms)
    record["subgroup_count"] = len(design.subgroups) or 1
    record["control"] = arms.index(design.control) if design.control else solver.NO_ARM
    record["max_patients"] = trial.max_patients
    record["max_events"] = trial.max_events or math.inf
    record["closing_follow_up"] = trial.follow_up or math.inf
    trigger, looks = design.schedule
    record["trigger"], record["look_count"] = TRIGGERS[trigger], len(looks)
    record["looks"][: len(looks)] = looks
    record["estimates"], record["curtail"], record["probe_floor"] = estimates, True, floor
    record["estimate_against"] = 0 if outcome.type == "ordinal" and not design.control else record["control"]
    is_ratio = outcome.scale != "difference" and record["estimate_against"] != solver.NO_ARM
    record["estimate_scale"] = solver.LOG if is_ratio else solver.IDENTITY
    if design.model and (margin := design.model.nearly_best):
        by_ratio = outcome.scale != "difference"
        record["nearly_best"] = (abs(math.log(margin)) if by_ratio else margin) * (1 if record["higher"] else -1)
        record["nearly_best_scale"] = solver.LOG if by_ratio else solver.IDENTITY
    _fill_platform(record, design)
    fill_allocation(record, design)
    fill_assumed_world(record["assumed"], design)
    fill_rules(record, design, probe)
    return record


def _fill_platform(record: Record, design: Design) -> None:
    for plan, cell in zip(record["arms"], design.cells, strict=False):
        arm = design.arms[cell.arm]
        plan["late"], plan["cap"] = arm.opens is not None, arm.max_patients or design.trial.max_patients + 1
        if isinstance(arm.opens, Opening):
            plan["opens_time"], plan["opens_enrolled"] = arm.opens.time or 0, arm.opens.enrolled or 0
    record["platform"] = design.is_platform
    record["concurrent"] = design.has_concurrent_controls
    record["slots"] = design.trial.slots or len(design.arms)
