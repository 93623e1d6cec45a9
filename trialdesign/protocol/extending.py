"""Further scenarios, put into a protocol as if its file held them."""

from typing import Any

from trialdesign.protocol.base import Table
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.editing import edited
from trialdesign.protocol.loading import from_document, parse
from trialdesign.protocol.problems import Document
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.source import to_document


def with_scenarios(protocol: Protocol, scenarios: dict[str, Scenario]) -> Protocol:
    changes = [(("scenarios", name), table) for name, table in _tables(protocol, scenarios).items()]
    return parse(edited(protocol.text, changes), protocol.path)


def including(protocol: Protocol, scenarios: dict[str, Scenario]) -> Protocol:
    """As `with_scenarios`, but with the text left as it is, which is far quicker for many."""
    document = to_document(protocol.text, protocol.path)
    document["scenarios"] |= _tables(protocol, scenarios)
    return from_document(document, protocol.text, protocol.path)


def _tables(protocol: Protocol, scenarios: dict[str, Scenario]) -> dict[str, Document]:
    """A null that was added for want of one is written too, since a new null would take its place."""
    added = {name: each for name, each in protocol.scenarios.items() if each.origin == "added"}
    return {name: _table(protocol.designs["proposed"], each) for name, each in (added | scenarios).items()}


def _table(design: Design, scenario: Scenario) -> Document:
    table = {key: _plain(value) for key, value in scenario if value is not None and key != "origin"}
    if design.subgroups:
        truth, subgroups = table["truth"], list(design.subgroups)
        table["truth"] = {
            arm: {subgroups[cell.subgroup]: truth[cell.name] for cell in design.cells if cell.arm == arm}
            for arm in design.arms
        }
    return table


def _plain(value: Any) -> Any:
    if isinstance(value, Table):
        return {key: _plain(item) for key, item in value if value.given(key) and item is not None}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value
