"""Type I error and power as the control's true value moves away from its informative prior."""

import math
from collections.abc import Iterator

import numpy as np
import pandas as pd

from trialdesign.model.evidence import distributions
from trialdesign.model.evidence.distributions import from_link, to_link
from trialdesign.model.evidence.worth import log_patient_variance
from trialdesign.model.priors import arm_prior
from trialdesign.protocol.claims import claiming_rules, is_null
from trialdesign.protocol.design import Design
from trialdesign.protocol.null import null_scenario
from trialdesign.protocol.priors import Component
from trialdesign.protocol.scenario import Relative, Scenario, Survival, Truth
from trialdesign.protocol.truth import is_drawn, reference_cell, true_values
from trialdesign.protocol.world import Outcome
from trialdesign.study.planning.rates import rates
from trialdesign.study.running.jobs import Plan, without_optional_futility
from trialdesign.study.running.runner import Runner

COLUMNS = ["design", "scenario", "control", "borrowing", "metric", "estimate", "mcse", "trials"]
METRICS = ("type_1_error", "power")
STEPS = np.array([-3.0, -2.0, -1.0, 0.0, 1.0, 2.0, 3.0])  # in SDs of the gap between the prior and the control's data
SHARE_OF_TRIALS, FEWEST_TRIALS, MOST_TRIALS = 0.1, 200, 100_000
_SPARE_MICROSECONDS = 40_000  # what a point may cost beyond its share of the trials
_LEAST_WORTH = 2.0  # patients, or events, that make a component informative
_FURTHEST_LOG = 2.5  # from the prior's centre, in log odds or log rate


def prior_conflict(plan: Plan, scenarios: dict[str, Scenario], trials: int, runner: Runner) -> pd.DataFrame:
    """With the control's prior and with the default one, on the same patients and under the same bounds.

    `scenario` names the one whose effects, or for type I error whose world, is kept. Empty where nothing is borrowed.
    """
    values = control_values(plan.design) if plan.solver_name != "nuts" and claiming_rules(plan.design) else []
    fewest = min(trials, FEWEST_TRIALS, math.ceil(_SPARE_MICROSECONDS / plan.microseconds))
    count = min(max(round(trials * SHARE_OF_TRIALS), fewest), MOST_TRIALS)
    rows = (
        [row for metric in METRICS for row in _rows(metric, plan, scenarios, values, count, runner)] if values else []
    )
    return pd.DataFrame(rows, columns=COLUMNS)


def control_values(design: Design) -> list[float]:
    """Round values either side of the control's prior; none unless that is informative."""
    outcome = design.outcome
    if design.control is None or design.arms[design.control].prior is None:
        return []
    parts = [part for part in arm_prior(design, design.control) if _is_informative(part, outcome)]
    if not parts:
        return []
    low, centre, high = distributions.quantiles(parts, (0.16, 0.5, 0.84))
    patients = design.trial.max_patients / len(design.cells)
    one_patient = math.exp(min(float(log_patient_variance(centre, outcome)), 600))
    step = math.sqrt(((high - low) / 2) ** 2 + one_patient / patients)
    if outcome.type != "normal":
        step = min(step, _FURTHEST_LOG / STEPS[-1])
    values = from_link(centre + step * STEPS, outcome.type)
    rooms = np.abs(np.gradient(values)) / 3
    if not (np.isfinite(values).all() and rooms.all()):
        return []
    return [round(float(value), -math.floor(math.log10(room))) for value, room in zip(values, rooms, strict=True)]


def without_borrowing(design: Design) -> Design:
    """The design with the default prior on its control."""
    arms = {name: arm.model_copy(update={"prior": None}) if arm.control else arm for name, arm in design.arms.items()}
    return design.model_copy(update={"arms": arms})


def with_control_at(design: Design, scenario: Scenario, value: float) -> Scenario | None:
    """The scenario without drift, each arm keeping its odds ratio, difference in means or rate ratio to the control.

    Drawn truths stand at their typical values. None where the control's truth is at an end of its range.
    """
    kind, truth = design.outcome.type, dict[str, Truth]()
    links = to_link(np.array(true_values(design, scenario), float), kind)
    for index, cell in enumerate(design.cells):
        reference, stated = reference_cell(design, index), scenario.truth[cell.name]
        if not np.isfinite(links[reference]):
            return None
        effect = float(links[index] - links[reference])
        if kind != "time_to_event":
            truth[cell.name] = float(from_link(to_link(value, kind) + effect, kind)) if effect else value
        elif index == reference:
            truth[cell.name] = Survival.model_construct(hazard=value)
        elif isinstance(stated, Relative) and not is_drawn(stated):  # it may be a delayed effect
            truth[cell.name] = stated
        else:
            truth[cell.name] = Relative.model_construct(hazard_ratio=max(math.exp(effect), 1e-9))
    return scenario.model_copy(update={"truth": truth, "drift": None})


def _is_informative(part: Component, outcome: Outcome) -> bool:
    first, second = part.parameters[:2]
    centre = math.log(first / second) if part.family in ("beta", "gamma") else first
    spread = distributions.landmark(part)[1]
    vague = outcome.type != "normal" and spread > _FURTHEST_LOG
    return not vague and bool(log_patient_variance(centre, outcome) >= math.log(_LEAST_WORTH * spread**2))


def _rows(
    metric: str, plan: Plan, scenarios: dict[str, Scenario], values: list[float], trials: int, runner: Runner
) -> Iterator[tuple[object, ...]]:
    design, under_null = plan.design, metric == "type_1_error"
    name = next((name for name, each in scenarios.items() if is_null(design, each) == under_null), None)
    worlds = {}
    for value in values if name else ():
        moved = with_control_at(design, scenarios[str(name)], value)
        world = null_scenario(design, moved) if moved and under_null else moved
        if world and is_null(design, world) == under_null:
            worlds[repr(value)] = world
    judged = without_optional_futility(design) if under_null else design
    for borrowing, variant in ((True, judged), (False, without_borrowing(judged))) if worlds else ():
        stage = "Moving the control away from its prior"
        for written, found in rates(variant, worlds, trials, plan.seed, runner, "conflict", stage).items():
            rate = found.error if under_null else found.power
            yield design.name, name, float(written), borrowing, metric, rate.estimate, rate.mcse, trials
