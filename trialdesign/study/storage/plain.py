"""Designs, scenarios and results as the plain data that JSON holds."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from trialdesign.protocol.base import Table
from trialdesign.protocol.problems import Key


def plain(value: object, other: Callable[[Any], Any]) -> Any:
    """Tables keep the keys of the protocol file. `other` converts what is not known here."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return "NaN" if math.isnan(value) else "Inf" if value > 0 else "-Inf"  # JSON has none; R reads these
    if value is None or isinstance(value, str | int | float):
        return value
    parts = _parts(value)
    if parts is None:
        return other(value)
    converted = {key: plain(part, other) for key, part in parts.items()}
    return list(converted.values()) if isinstance(value, list | tuple) else converted


def tables_in(value: object, place: Key = ()) -> Iterator[tuple[Key, Table]]:
    """Every table of a protocol within the value, by its place in the plain form."""
    if isinstance(value, Table):
        yield place, value
    for key, part in (_parts(value) or {}).items():
        yield from tables_in(part, (*place, key))


def keys_of(table: Table) -> dict[str, str]:
    """The attribute for each key."""
    return {field.alias or name: name for name, field in type(table).model_fields.items()}


def defaults_in(value: object) -> list[tuple[Key, list[str]]]:
    """For each table, the keys that were not stated: the plain form does not show it, but words and rules heed it."""
    found = (
        (place, [key for key, name in keys_of(table).items() if not table.given(name)])
        for place, table in tables_in(value)
    )
    return [(place, keys) for place, keys in found if keys]


def _parts(value: object) -> dict[Any, object] | None:
    if value is None or isinstance(value, str | int | float):
        return None
    if isinstance(value, Table):
        return {key: getattr(value, name) for key, name in keys_of(value).items()}
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, dict) else None
