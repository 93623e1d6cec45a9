"""A protocol at another size: all that is counted in patients or events, or timed by enrolment, scales with it."""

from collections.abc import Callable, Iterator
from typing import Any

from trialdesign.protocol.blocks import smallest_block
from trialdesign.protocol.design import Design, Protocol
from trialdesign.protocol.editing import Change, edited
from trialdesign.protocol.extent import arrival
from trialdesign.protocol.loading import parse
from trialdesign.protocol.problems import Document, Key
from trialdesign.protocol.rules import SECTIONS
from trialdesign.protocol.source import to_document

_COUNTS = (
    ("trial", "max_patients"),
    ("trial", "max_events"),
    ("allocation", "window"),
    ("allocation", "epsilon", "over"),
)
_MOST_LISTED = 50  # a repeating schedule of no more looks is written as a list, so that rounding keeps their number


def resized(protocol: Protocol, name: str, size: int) -> Protocol:
    """Every design grows by the factor that takes the named one to `size`. Raises ProtocolError if one cannot."""
    document, factor = to_document(protocol.text, protocol.path), size / protocol.designs[name].trial.max_patients
    changes = list(_changes(document, protocol.designs["proposed"], factor, _heirs_agree(document, protocol)))
    for other, table in document.get("designs", {}).items():
        own = _changes(table, protocol.designs[other], factor, True)
        changes += [(("designs", other, *key), value) for key, value in own]
    changed = [(key, value) for key, value in changes if value != _at(document, key)]
    return parse(edited(protocol.text, changed), protocol.path)


def _heirs_agree(document: Document, protocol: Protocol) -> bool:
    """Whether the body's schedule gives the same looks in every design that inherits it."""
    heirs = [name for name, table in document.get("designs", {}).items() if "looks" not in table]
    return all(protocol.designs[name].schedule == protocol.designs["proposed"].schedule for name in heirs)


def _at(value: Any, key: Key) -> Any:
    for part in key:
        if isinstance(part, int):
            value = value[part] if isinstance(value, list) else value
        else:
            value = value.get(part) if isinstance(value, dict) else None
    return value


def _changes(table: Document, design: Design, factor: float, may_list: bool) -> Iterator[Change]:
    def count(value: float) -> int:
        return max(int(value * factor + 0.5), 1)

    def time(value: float) -> float:
        """A moment keeps its place within enrolment, or its distance from the end of it."""
        old, new = (arrival(design.accrual, design.trial.max_patients * each) for each in (1, factor))
        return float(f"{value * new / old if value < old else value + new - old:.10g}")

    scaled: list[tuple[Key, Callable[[float], float]]] = [(key, count) for key in _COUNTS]
    for arm in design.arms:
        scaled += [(("arms", arm, *key), count) for key in (("max_patients",), ("opens", "enrolled"))]
        scaled.append((("arms", arm, "opens", "time"), time))
    scaled.append((("allocation", "burn_in"), lambda value: _in_blocks(value, count(value), design)))
    yield from ((key, scale(value)) for key, scale in scaled if (value := _at(table, key)))
    for trigger, schedule in (table.get("looks") or {}).items():
        yield ("looks", trigger), _looks(schedule, design, time if trigger == "time" else count, may_list)
    for trigger, scale in (("enrolled", count), ("time", time)):
        if ends := _at(table, key := ("model", "periods", trigger)):
            yield key, _looks(ends, design, scale, may_list=False)
    yield from _response_counts(table, design, factor)


def _in_blocks(stated: float, scaled: int, design: Design) -> int:
    """A burn-in of whole blocks stays one."""
    block = design.allocation.block_size or sum((smallest_block(design) or {"": 1}).values())
    return scaled if stated % block else max(round(scaled / block), 1) * block


def _looks(schedule: Any, design: Design, scale: Callable[[float], float], may_list: bool) -> Any:
    if isinstance(schedule, list):
        return [scale(look) for look in schedule]
    if may_list and 0 < len(looks := design.schedule[1]) <= _MOST_LISTED and schedule["every"] != 1:
        return [scale(look) for look in looks]
    return {key: value if key == "every" and value == 1 else scale(value) for key, value in schedule.items()}


def _response_counts(table: Document, design: Design, factor: float) -> Iterator[Change]:
    for section in filter(table.get, SECTIONS):
        for index, rule in enumerate(getattr(design, section)):
            for place, condition in enumerate(rule.conditions):
                key: Key = (section, index, "and", place - 1) if place else (section, index)
                for name in ("above", "below", "final") if condition.test == "responses" else ():
                    if isinstance(bound := getattr(condition, name), tuple):
                        yield (*key, name), [round(each * factor) for each in bound]
                    elif bound is not None:
                        yield (*key, name), round(bound * factor)
