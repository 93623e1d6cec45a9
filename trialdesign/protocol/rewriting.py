"""New bounds, written into the text of a protocol where each design's rules stand."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.editing import Change, edited
from trialdesign.protocol.loading import parse
from trialdesign.protocol.problems import Document, Key, ProtocolError
from trialdesign.protocol.rules import Condition, Rule
from trialdesign.protocol.settings import read_key
from trialdesign.protocol.source import to_document

_SECTIONS = ("efficacy", "harm")
_BOUND_KEYS = ("above", "below", "final", "spending", "adjust")


def with_bounds(protocol: Protocol, designs: dict[str, Design]) -> Protocol:
    """The protocol with these designs' bounds. Other designs go on inheriting the body's, where those fit them."""
    given = {name: design for name, design in designs.items() if not design.automatic}
    try:
        return _rewritten(protocol, given)
    except ProtocolError:
        return _rewritten(
            protocol, {name: each for name, each in protocol.designs.items() if not each.automatic} | given
        )


def _rewritten(protocol: Protocol, designs: dict[str, Design]) -> Protocol:
    document = to_document(protocol.text, protocol.path)
    text = edited(protocol.text, list(_changes(document, protocol, designs)))
    # A key may be idle in a design that inherits it, but not in the design's own copy of the rule.
    return without_idle_keys(text, protocol.path)[0]


def without_idle_keys(text: str, path: Path | None) -> tuple[Protocol, list[Key]]:
    """The protocol less the keys that have no effect in it, and those keys."""
    try:
        return parse(text, path), []
    except ProtocolError as error:
        idle = {read_key(each.key): None for each in error.problems if each.message.startswith("has no effect")}
        # From the end, since removing one of a list moves those after it.
        return parse(edited(text, reversed(idle.items())), path), list(idle)


def _changes(document: Document, protocol: Protocol, designs: dict[str, Design]) -> Iterator[Change]:
    body = designs.get("proposed", protocol.designs["proposed"])
    for name, design in designs.items():
        place: Key = () if name == "proposed" else ("designs", name)
        for section in _SECTIONS:
            stated, wanted = getattr(protocol.designs[name], section), getattr(design, section)
            if place and section not in document["designs"][name]:
                if wanted == getattr(body, section):
                    continue
                yield (*place, section), document[section]
            for index, (old, new) in enumerate(zip(stated, wanted, strict=True)):
                yield from _rule_changes((*place, section, index), old, new)


def _rule_changes(key: Key, old: Rule, new: Rule) -> Iterator[Change]:
    for index, (before, after) in enumerate(zip(old.conditions, new.conditions, strict=True)):
        place = (*key, "and", index - 1) if index else key
        for name in _BOUND_KEYS:
            if getattr(before, name) != getattr(after, name):
                yield (*place, name), _written(after, name)


def _written(condition: Condition, name: str) -> Any:
    value = getattr(condition, name)
    if value is None or value == "none":
        return None
    number = int if condition.test == "responses" else float
    return [number(each) for each in value] if isinstance(value, tuple) else number(value)


def text_for(protocol: Protocol, folder: Path) -> str:
    """The text as it must read in another folder: a relative path to historical studies starts from the file."""
    home = protocol.path.parent if protocol.path else Path()
    if home.resolve() == folder.resolve():
        return protocol.text
    paths = _relative_paths((), to_document(protocol.text, protocol.path))
    moved = [(key, Path(os.path.relpath((home / path).resolve(), folder.resolve())).as_posix()) for key, path in paths]
    return edited(protocol.text, moved)


def _relative_paths(key: Key, value: Any) -> Iterator[tuple[Key, str]]:
    if isinstance(value, dict | list):
        for part, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _relative_paths((*key, part), item)
    elif key[-1] == "studies" and "prior" in key and isinstance(value, str) and not Path(value).is_absolute():
        yield key, value
