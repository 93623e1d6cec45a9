"""Checks of a scenario against the trial that it is simulated for."""

import math
from typing import Any

from trialdesign.protocol.checks.common import OUTCOME_NAMES, exactly_one, pieces, required, sums_to_one, unused
from trialdesign.protocol.checks.priors import FAMILIES, check_distribution
from trialdesign.protocol.checks.world import check_accrual, check_delay, check_dropout, foreign_keys
from trialdesign.protocol.design import Design
from trialdesign.protocol.problems import Faults, IfWritten, Key, gather, listed, suggestion, under
from trialdesign.protocol.reading import percent_hint
from trialdesign.protocol.scenario import Relative, Scenario, Survival, Truth
from trialdesign.protocol.truth import is_drawn, reference_cell, true_values
from trialdesign.protocol.world import Drift, Outcome

_EFFECTS = {
    "binary": ("difference", "ratio", "odds_ratio"),
    "normal": ("difference",),
    "count": ("ratio",),
    "time_to_event": ("hazard_ratio",),
    "ordinal": ("odds_ratio",),
}
_FORMS = {
    "binary": "a probability",
    "normal": "a mean",
    "count": "a mean count",
    "time_to_event": "{ median = … }, { hazard = … } or { hazard_ratio = … }",
    "ordinal": "a list with the probability of each category, or an odds ratio",
}
_RANGES = {"binary": (0.0, 1.0), "count": (0.0, math.inf)}
_POSITIVE = ("lognormal", "gamma", "beta", "logit_normal")
_ROUNDING = 1e-9


def check_scenario(scenario: Scenario, design: Design, truth_was_read: bool) -> Faults:
    """`truth_was_read`: every cell has one, and none has a faulty value."""
    outcome = design.outcome
    yield from gather(
        foreign_keys(scenario, outcome),
        check_accrual(scenario),
        check_delay(scenario, outcome, design.given("accrual") or scenario.given("accrual")),
        check_dropout(scenario, outcome),
        _sd(scenario, design),
        _drift(scenario, outcome),
    )
    faults = list(_truths(scenario, design))
    yield from faults
    if truth_was_read and not faults and outcome.type in _RANGES:
        yield from _ranges(scenario, design)


def _cell_key(design: Design, cell: int) -> Key:
    subgroup, arm = divmod(cell, len(design.arms))
    return ("truth", list(design.arms)[arm], *map(IfWritten, list(design.subgroups)[subgroup : subgroup + 1]))


def _truths(scenario: Scenario, design: Design) -> Faults:
    outcome, truth = design.outcome, scenario.truth
    first = reference_cell(design, 0) if design.arms else 0
    for index, cell in enumerate(cells := design.cells):
        if cell.name in truth:
            reference = cells[index - index % len(design.arms) + first].name
            for key, message in _truth(
                truth[cell.name], None if reference == cell.name else reference, scenario, outcome
            ):
                yield (*_cell_key(design, index), *key), message


def _truth(truth: Truth, reference: str | None, scenario: Scenario, outcome: Outcome) -> Faults:
    """`reference` names the cell that a relative truth refers to, and is None for that cell itself."""
    kind = outcome.type
    as_odds_ratio = kind == "ordinal" and not isinstance(truth, tuple | Survival)
    if reference is None and (isinstance(truth, Relative) or as_odds_ratio):
        form = {"ordinal": "a list of probabilities", "time_to_event": "a median or a hazard"}.get(kind, _FORMS[kind])
        yield (), f"the control (or else the first arm) is what others are relative to, so it needs {form}"
    elif isinstance(truth, Relative):
        yield from _relative(truth, is_drawn(scenario.truth.get(str(reference), 0.0)), outcome)
    elif isinstance(truth, Survival) and kind == "time_to_event":
        yield from _survival(truth)
    elif isinstance(truth, tuple) and kind == "ordinal":
        if outcome.categories and len(truth) != len(outcome.categories):
            yield (), f"has {len(truth)} probabilities, but there are {len(outcome.categories)} categories"
        yield from sums_to_one(truth, (), "probabilities")
    elif isinstance(truth, tuple | Survival) or kind == "time_to_event":
        yield (), f"must be {_FORMS[kind]} for {OUTCOME_NAMES[kind]}"
    elif not isinstance(truth, float):
        yield from _drawn(truth, FAMILIES.get(kind, _POSITIVE), _FORMS[kind] if kind in FAMILIES else "an odds ratio")
    elif kind == "binary" and not 0 <= truth <= 1:
        yield (), f"is a probability, so it must lie from 0 to 1{percent_hint(truth) if 1 < truth <= 100 else ''}"
    elif (kind == "count" and truth < 0) or (kind == "ordinal" and truth <= 0):
        yield (), "a mean count cannot be negative" if kind == "count" else "an odds ratio must be above 0"


def _drawn(given: Any, families: tuple[str, ...], purpose: str) -> Faults:
    if hasattr(given, "dist"):
        yield from check_distribution(given, families, purpose)
        yield from unused(given, ["weight", "robust"], "in a truth")


def _relative(truth: Relative, reference_is_drawn: bool, outcome: Outcome) -> Faults:
    effects = _EFFECTS[outcome.type]
    foreign = sorted(truth.model_fields_set - {*effects, "after"})
    for key in foreign:
        yield (key,), f"does not suit {OUTCOME_NAMES[outcome.type]}; use {listed(effects, 'or')}"
    if not foreign:
        yield from exactly_one(truth, effects)
    for key in filter(truth.given, effects):
        effect, families = getattr(truth, key), FAMILIES["normal"] if key == "difference" else _POSITIVE
        if outcome.type == "binary" and _may_leave_range(key, effect, reference_is_drawn):
            yield (key,), "with a drawn value, could put the probability outside 0 to 1; use `odds_ratio`"
        else:
            yield from under((key,), _drawn(effect, families, f"a true {key.replace('_', ' ')}"))
    if outcome.type != "time_to_event":
        yield from unused(truth, ["after"], f"with {OUTCOME_NAMES[outcome.type]}")
    elif truth.after and (is_drawn(truth) or reference_is_drawn):
        yield ("after",), "a delayed effect needs a fixed hazard ratio and a fixed control, not drawn ones"


def _may_leave_range(key: str, effect: Any, reference_is_drawn: bool) -> bool:
    if key == "odds_ratio":
        return False
    if isinstance(effect, float):
        return reference_is_drawn and (effect > 1 if key == "ratio" else effect != 0)
    return key == "difference" or effect.dist not in FAMILIES["binary"]


def _survival(truth: Survival) -> Faults:
    yield from exactly_one(truth, ("median", "hazard"))
    for key in ("median", "hazard"):
        yield from under((key,), _drawn(getattr(truth, key), FAMILIES["time_to_event"], f"a true {key}"))
    if truth.hazard is None:
        yield from unused(truth, ["changes_at"], "without a list of hazards")
    else:
        yield from unused(truth, ["shape"], "without `median`")
        yield from pieces(truth, "hazard", truth.changes_at)


def _ranges(scenario: Scenario, design: Design) -> Faults:
    (low, high), drift = _RANGES[design.outcome.type], scenario.drift
    values, allowed = true_values(design, scenario), "outside 0 to 1" if high == 1 else "below 0"
    outside = [cell for cell, value in enumerate(values) if not low - _ROUNDING <= value <= high + _ROUNDING]
    for cell in outside:
        yield _cell_key(design, cell), f"makes the truth {values[cell]:g}, which is {allowed}"
    if outside or drift is None or not drift.size:
        return
    if any(map(is_drawn, scenario.truth.values())):
        yield ("drift", "size"), f"could take a drawn truth {allowed}; give the drift as a `ratio`"
        return
    changes = (drift.size, -drift.size) if drift.shape == "seasonal" else (drift.size,)
    for (name, *_), value in zip(design.cells, values, strict=True):
        for reached in (value + change for change in changes):
            if not low - _ROUNDING <= reached <= high + _ROUNDING:
                yield ("drift", "size"), f'takes "{name}" from {value:g} to {reached:g}, which is {allowed}'
                return


def _sd(scenario: Scenario, design: Design) -> Faults:
    if isinstance(scenario.sd, dict):
        for name in scenario.sd:
            if name not in design.arms:
                yield ("sd", name), f"the trial has no such arm; {suggestion(name, design.arms, 'arms')}"
        yield from (
            (("sd", name), "is required: the table names every arm") for name in design.arms if name not in scenario.sd
        )


def _drift(scenario: Scenario, outcome: Outcome) -> Faults:
    if scenario.drift is not None:
        yield from under(("drift",), gather(_drift_shape(scenario.drift), _drift_size(scenario.drift, outcome)))


def _drift_shape(drift: Drift) -> Faults:
    for shape, key in (("step", "at"), ("seasonal", "period")):
        if drift.shape == shape:
            yield from required(drift, key, f'for shape = "{shape}"')
        else:
            yield from unused(drift, [key], f'unless shape = "{shape}"')


def _drift_size(drift: Drift, outcome: Outcome) -> Faults:
    yield from exactly_one(drift, ("size", "ratio"))
    if outcome.type in ("time_to_event", "ordinal") and drift.given("size"):
        yield ("size",), f"{OUTCOME_NAMES[outcome.type]} drifts by a factor: write drift = {{ ratio = … }}"
    if outcome.type == "normal" and drift.given("ratio"):
        yield ("ratio",), "a normal outcome drifts by an amount: give `size`"


def check_ending(scenario: Scenario, design: Design) -> Faults:
    """A trial must be able to end."""
    if design.outcome.type != "time_to_event" or design.outcome.follow_up or design.trial.follow_up:
        return
    for index, cell in enumerate(design.cells):
        truth = scenario.truth[cell.name]
        if isinstance(truth, Survival) and (truth.hazard[-1] if isinstance(truth.hazard, tuple) else truth.hazard) == 0:
            message = "ends at 0, so the trial might never end; give outcome.follow_up or trial.follow_up"
            yield (*_cell_key(design, index), "hazard"), message


def check_reference(design: Design, proposed: Design, scenarios: list[Scenario]) -> Faults:
    """A design changes the analysis, never the world."""
    if not design.arms or reference_cell(design, 0) == reference_cell(proposed, 0):
        return
    truths = (truth for scenario in scenarios for truth in scenario.truth.values())
    if not all(isinstance(truth, float) for truth in truths):
        changed = next(name for name, arm in design.arms.items() if arm.control != proposed.arms[name].control)
        yield ("arms", changed, "control"), "a design can change the control only where every truth is a plain number"
