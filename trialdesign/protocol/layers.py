"""Designs and scenarios, each laid over the body of the file."""

from typing import Any

from trialdesign.protocol.design import Arm, Design, Trial
from trialdesign.protocol.problems import Document, Key, suggestion
from trialdesign.protocol.reading import FAULTY, Reader, forms_of, slots
from trialdesign.protocol.rules import SECTIONS
from trialdesign.protocol.scenario import Relative, Scenario, Survival, Truth

REPLACED = ("model", "allocation", "looks", *SECTIONS)
MERGED = ("trial", "arms")
_TRUTH = forms_of(Truth)
_TRUTH_KEYS = {"dist", *slots(Relative), *slots(Survival)}


def design_document(body: Document, changes: Document, reader: Reader, key: Key) -> Document:
    """The body with one of `[designs]` laid over it."""
    merged = dict(body)
    for section, change in changes.items():
        if section in REPLACED:
            merged[section] = change
            if change is False:
                del merged[section]
        elif section in MERGED and not isinstance(change, dict):
            reader.refuse((*key, section), "must be a table of the keys to change")
        elif section == "trial":
            merged[section] = _merge(body.get(section), change, Trial)
        elif section == "arms":
            merged[section] = _merge_arms(body.get(section), change, reader, (*key, section))
        elif section in slots(Design):
            reader.refuse((*key, section), "all designs meet the same patients, so a design cannot change this")
        else:
            reader.unknown(section, [*REPLACED, *MERGED], key)
    return merged


def _merge(table: Any, changes: Document, kind: type[Trial | Arm]) -> Any:
    if not isinstance(table, dict):
        return table
    optional = {name for name, slot in slots(kind).items() if not slot.required}
    removed = {name for name, value in changes.items() if value is False and name in optional}
    return {name: value for name, value in (table | changes).items() if name not in removed}


def _merge_arms(arms: Any, changes: Document, reader: Reader, key: Key) -> Any:
    if not isinstance(arms, dict):
        return arms
    merged = dict(arms)
    for name, change in changes.items():
        if name not in arms:
            reader.refuse((*key, name), f"is not an arm of the trial; {suggestion(name, arms, 'arms')}")
        elif not isinstance(change, dict):
            reader.refuse((*key, name), "must be a table of the keys to change; every design has the same arms")
        else:
            merged[name] = _merge(arms[name], change, Arm)
    return merged


def read_scenario(given: Document, body: Document, reader: Reader, key: Key) -> Scenario:
    given, ready = dict(given), {}
    own, shared = given.get("accrual"), body.get("accrual")
    if isinstance(own, dict) and isinstance(shared, dict):
        given["accrual"] = shared | own
        if "changes_at" not in own and not isinstance(own.get("rate", []), list):  # one rate replaces several
            given["accrual"].pop("changes_at", None)
    if type(given.get("drift")) in (int, float):
        given["drift"] = {"size": given["drift"]}
    if isinstance(given.get("truth"), dict):
        ready["truth"] = _read_truth(given["truth"], body, reader, (*key, "truth"))
    return reader.table(Scenario, given, key, ready)


def _read_truth(given: Document, body: Document, reader: Reader, key: Key) -> Any:
    """By cell name; a cell whose truth cannot be read is left out."""
    arms, subgroups = body.get("arms"), body.get("subgroups", {})
    if not isinstance(arms, dict) or not isinstance(subgroups, dict):
        return FAULTY
    truth = {}
    for arm, value in _named(given, arms, "arm", reader, key).items():
        if not subgroups:
            truth[arm] = reader.value(_TRUTH, value, (*key, arm))
        elif isinstance(value, dict) and (value.keys() & subgroups.keys() or not value.keys() & _TRUTH_KEYS):
            for subgroup, each in _named(value, subgroups, "subgroup", reader, (*key, arm)).items():
                truth[f"{arm} / {subgroup}"] = reader.value(_TRUTH, each, (*key, arm, subgroup))
        else:
            shared = reader.value(_TRUTH, value, (*key, arm))
            truth |= {f"{arm} / {subgroup}": shared for subgroup in subgroups}
    return {cell: value for cell, value in truth.items() if value is not FAULTY}


def _named(given: Document, names: Document, what: str, reader: Reader, key: Key) -> Document:
    """The entries that name an arm (or a subgroup), all of which must be named."""
    for name in given:
        if name not in names:
            reader.refuse((*key, name), f"the trial has no such {what}; {suggestion(name, names, what + 's')}")
    for name in names:
        if name not in given:
            reader.refuse((*key, name), f"is required: every {what} needs a truth")
    return {name: given[name] for name in names if name in given}
