"""The designs that `compare` runs: those of the files, and the first of them with one feature removed at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from trialdesign.errors import RequestError
from trialdesign.model.identity import model_key
from trialdesign.protocol.bounds import applies
from trialdesign.protocol.comparator import fixed_design
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.joint import Model
from trialdesign.protocol.scenario import Scenario
from trialdesign.study.planning.calibration import bound_rows
from trialdesign.study.thresholds import FURTHEST, shifted

SAME_SHAPE = 0.05  # log odds


class Contrast(NamedTuple):
    gain: str  # adapting, stopping, allocation or borrowing; "design" for another design of the files
    design: str
    against: str


class Field(NamedTuple):
    designs: dict[str, Design]  # the one in question first
    added: tuple[str, ...]
    benchmark: str  # the first design with one analysis and fixed allocation
    contrasts: tuple[Contrast, ...]


def written_designs(protocol: Protocol) -> dict[str, Design]:
    return {name: design for name, design in protocol.designs.items() if not design.automatic}


def prefixes(protocols: Sequence[Protocol]) -> list[str]:
    """What tells the designs of each file from the others'."""
    if len(protocols) == 1:
        return [""]
    stems = [protocol.path.stem if protocol.path else "" for protocol in protocols]
    distinct = all(stems) and len(set(stems)) == len(stems)
    return [f"{stem}:" if distinct else f"{number}:" for number, stem in enumerate(stems, 1)]


def merged(protocols: Sequence[Protocol]) -> Protocol:
    """The first protocol with the designs written in all of them."""
    first = protocols[0]
    designs: dict[str, Design] = {}
    scenarios = dict(first.scenarios)
    for number, (prefix, protocol) in enumerate(zip(prefixes(protocols), protocols, strict=True), 1):
        if reason := _disagreement(first, protocol):
            raise RequestError(
                f"{protocol.path or f'Protocol {number}'} cannot be compared with {first.path or 'the first'}: "
                f"{reason}. Designs are compared on the same patients, so the files must describe the same ones."
            )
        for name, scenario in protocol.scenarios.items():
            if scenario.origin == "added" and _world(scenario) not in map(_world, scenarios.values()):
                scenarios[prefix + name] = scenario
        written = {prefix + name: design for name, design in written_designs(protocol).items()}
        designs |= {name: design.model_copy(update={"name": name}) for name, design in written.items()}
    return Protocol(first.text, first.path, designs, scenarios, first.simulation)


def _world(scenario: Scenario) -> dict[str, Any]:
    return scenario.model_dump(exclude={"label", "origin"}, warnings=False)


def _disagreement(first: Protocol, other: Protocol) -> str | None:
    ours, theirs = first.designs["proposed"], other.designs["proposed"]
    if list(ours.arms) != list(theirs.arms) or ours.control != theirs.control:
        return "the arms differ, in their names, their order or which is the control"
    for table, free in (("outcome", {"name"}), ("accrual", {"pause"})):
        for key, value in getattr(ours, table):
            if key not in free and value != getattr(getattr(theirs, table), key):
                return f"{table}.{key} differs"
    shares = [[(name, each.share) for name, each in design.subgroups.items()] for design in (ours, theirs)]
    if shares[0] != shares[1]:
        return "the subgroups differ"
    if list(ours.covariates.items()) != list(theirs.covariates.items()):
        return "the covariates differ"
    worlds = [
        {name: _world(each) for name, each in protocol.scenarios.items() if each.origin == "file"}
        for protocol in (first, other)
    ]
    for name in worlds[0] | worlds[1]:
        if worlds[0].get(name) != worlds[1].get(name):
            return f'the scenario "{name}" {"differs" if all(name in each for each in worlds) else "is in only one"}'
    return None


def signature(design: Design) -> dict[str, Any]:
    """Equal for designs that run alike."""
    labels: dict[str, Any] = {"trial": {"name", "time_unit"}, "arms": {"__all__": {"label"}}, "outcome": {"name"}}
    return design.model_dump(exclude={"name": True, "automatic": True, **labels}, warnings=False)


def _alike_once_calibrated(first: Design, second: Design) -> bool:
    """Whether they differ at most by a shift of the bounds, and by the rounding of those in a file."""
    if signature(first) == signature(second):
        return True
    if signature(shifted(first, 2 * FURTHEST)) != signature(shifted(second, 2 * FURTHEST)):
        return False
    pairs = [row[-2:] for row in bound_rows(first, second) if row[-2:] not in ((0, 0), (1, 1))]
    if not all(0 < bound < 1 for pair in pairs for bound in pair):
        return False
    return bool(np.ptp(np.diff(special.logit(pairs or [(0.5, 0.5)]))) < SAME_SHAPE)


def field_of(written: dict[str, Design]) -> Field:
    """All get the first design's alpha. A variant is added only if it differs from every design already there."""
    lead = next(iter(written.values()))
    designs = {name: _at_alpha_of(lead, design) for name, design in written.items()}

    def place(name: str, variant: Design) -> str:
        for known, design in designs.items():
            if _alike_once_calibrated(design, variant):
                return known
        while name in designs:
            name += "_added"
        designs[name] = variant.model_copy(update={"name": name})
        return name

    fixed = fixed_design(lead)
    adapts, stops = lead.allocation.rule != "fixed", _stops(lead)
    benchmark = place("fixed", fixed) if adapts or stops else lead.name
    contrasts = [Contrast("adapting", lead.name, benchmark)]
    if adapts and stops:
        stopping = place("stopping_only", lead.model_copy(update={"allocation": fixed.allocation}))
        contrasts += [Contrast("stopping", stopping, benchmark), Contrast("allocation", lead.name, stopping)]
    contrasts.append(Contrast("borrowing", lead.name, place("no_borrowing", _without_borrowing(lead))))
    contrasts = [each for each in contrasts if each.design != each.against]
    met = {lead.name, *(each.against for each in contrasts)}
    contrasts += [Contrast("design", lead.name, name) for name in designs if name not in met]
    return Field(designs, tuple(name for name in designs if name not in written), benchmark, tuple(contrasts))


def _at_alpha_of(lead: Design, design: Design) -> Design:
    if design.trial.sides != lead.trial.sides:
        raise RequestError(
            f'"{design.name}" and "{lead.name}" differ in trial.sides, so their type I errors cannot be made the same. '
            "Choose designs that agree with --design."
        )
    return design.model_copy(update={"trial": design.trial.model_copy(update={"alpha": lead.trial.alpha})})


def _stops(design: Design) -> bool:
    return any(any(applies(rule, design.analyses)[:-1]) for _, rule in design.rules)


def _without_sharing(model: Model | None) -> Model | None:
    """Adjustments stay, and so does a dose-response curve, which rules may rest on."""
    if model is None or model.dose_response:
        return model
    plain = model.model_copy(update=dict.fromkeys(("effect", "borrow", "prior", "spread")))
    return plain if plain.adjusts else None


def _without_borrowing(design: Design) -> Design:
    arms = {name: arm.model_copy(update={"prior": None}) for name, arm in design.arms.items()}
    plain = design.model_copy(update={"arms": arms, "model": _without_sharing(design.model)})
    return design if model_key(plain) == model_key(design) else plain
