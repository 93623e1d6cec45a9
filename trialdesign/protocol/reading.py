"""Plain values into tables, led by the tables' own annotations.

Pydantic's validation gives nothing back from a table with one bad value. Here the rest of the table survives, so
that its checks against other tables still run, and the form of a value picks the one meaning to complain about.
"""

import math
import operator
import re
from functools import cache, lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Union, get_args, get_origin

from trialdesign.protocol.base import Table
from trialdesign.protocol.design import Design
from trialdesign.protocol.joint import OwnModel
from trialdesign.protocol.priors import FromStudies, Historical, Power
from trialdesign.protocol.problems import Fault, Key, closest, listed, plain, shown, suggestion
from trialdesign.protocol.scenario import Scenario

FAULTY: Any = object()
LARGEST = 1e30  # with its inverse, keeps squares and powers of any setting finite
_INTERNAL = {(Design, "name"), (Design, "automatic"), (Design, "own_model"), (Scenario, "origin"), (OwnModel, "token")}
_INTERNAL |= {(table, "source") for table in (FromStudies, Historical, Power)}
_LIMITS = {"gt": "above", "ge": "at least", "lt": "below", "le": "at most"}
_PLAIN_KINDS = frozenset((bool, int, float, str, Literal, tuple, dict))
_NAMES = {bool: "true or false", int: "a whole number", float: "a number", str: "text in quotes"}


class Form(NamedTuple):
    """One of the ways in which a value may be written."""

    kind: Any  # bool, int, float, str, Literal, tuple, dict or a Table
    choices: tuple[Any, ...] = ()
    items: tuple["Form", ...] = ()
    limits: tuple[tuple[str, float], ...] = ()

    @property
    def is_table(self) -> bool:
        return self.kind not in _PLAIN_KINDS


class Slot(NamedTuple):
    field: str
    forms: tuple[Form, ...]
    required: bool


def forms_of(annotation: Any, metadata: tuple[Any, ...] = ()) -> tuple[Form, ...]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return forms_of(arguments[0], (*metadata, *arguments[1].metadata))
    if origin in (Union, UnionType):
        return tuple(form for each in arguments if each is not NoneType for form in forms_of(each, metadata))
    if origin is Literal:
        return (Form(Literal, choices=arguments),)
    if origin in (tuple, dict):
        return (Form(origin, items=forms_of(arguments[origin is dict])),)
    limits = tuple((name, getattr(each, name)) for each in metadata for name in _LIMITS if hasattr(each, name))
    return (Form(annotation, limits=limits),)


@cache
def slots(table: type[Table]) -> dict[str, Slot]:
    """The keys that a file may give a table."""
    return {
        field.alias or name: Slot(name, forms_of(field.annotation, tuple(field.metadata)), field.is_required())
        for name, field in table.model_fields.items()
        if (table, name) not in _INTERNAL
    }


class Reader:
    """Collects faults as it reads. A bad value reads as FAULTY, and its table is built `without` it."""

    def __init__(self) -> None:
        self.faults: list[Fault] = []

    def refuse(self, key: Key, message: str) -> Any:
        self.faults.append((key, message))
        return FAULTY

    def value(self, forms: tuple[Form, ...], value: object, key: Key) -> Any:
        if value is FAULTY:
            return FAULTY
        if isinstance(value, dict):
            return self._mapping(forms, value, key)
        for form in forms:
            if type(value) in (int, float) and form.kind in (int, float):
                return self._number(form, value, key)
            if type(value) is form.kind:
                return value
            if isinstance(value, list) and form.kind is tuple:
                items = tuple(self.value(form.items, item, (*key, index)) for index, item in enumerate(value))
                return FAULTY if any(item is FAULTY for item in items) else items
            for choice in form.choices:
                if _same_choice(value, choice):
                    return choice
        return self.refuse(key, _expected(forms, value))

    def table(self, table: type[Table], given: dict[str, Any], key: Key, ready: dict[str, Any] | None = None) -> Any:
        """`ready` holds fields that are read already."""
        known, values = slots(table), dict(ready or {})
        for name, value in given.items():
            if name in known:
                if known[name].field not in values:
                    values[known[name].field] = self.value(known[name].forms, value, (*key, name))
            elif (meant := self.unknown(name, list(known), key)) and meant not in given:
                # Read on with the likely meaning, to find the faults that would come next.
                values.setdefault(known[meant].field, Reader().value(known[meant].forms, value, key))
        for name, slot in known.items():
            if slot.required and slot.field not in values:
                values[slot.field] = self.refuse((*key, name), f"is required ({_described(slot.forms)})")
        faulty = [name for name, value in values.items() if value is FAULTY]
        built = table.model_construct(**values)
        return built.without(*faulty) if faulty else built

    def unknown(self, name: str, known: list[str], key: Key) -> str | None:
        """Report an unknown key, and return the one that was probably meant."""
        homes = [f"[{home}]" for home in _homes().get(name, ()) if home not in key]
        meant = closest(name, known)
        hint = suggestion(name, known, "keys here")
        if name == "power" and key == ("trial",):  # not Thompson's
            hint, meant = "power is a result: to find the size for one, run `trialdesign size --power 0.9`", None
        elif homes and len(key) <= 2:
            belongs = f"it belongs in {listed(homes, 'or')}"
            hint, meant = f"{belongs}; or {hint}" if meant else belongs, None
        self.refuse((*key, name), f"unknown key; {hint}")
        return meant

    def _number(self, form: Form, value: Any, key: Key) -> Any:
        if isinstance(value, float) and not math.isfinite(value):
            return self.refuse(key, "must be a finite number")
        if form.kind is int and value != int(value):
            return self.refuse(key, "must be a whole number")
        if form.limits and not all(getattr(operator, name)(value, limit) for name, limit in form.limits):
            wanted = " and ".join(f"{_LIMITS[name]} {limit:,}" for name, limit in form.limits)
            as_percent = form.limits[-1] in (("lt", 1), ("le", 1)) and 1 < value <= 100
            return self.refuse(key, f"must be {wanted}{percent_hint(value) if as_percent else ''}")
        if value and not 1 / LARGEST <= abs(value) <= LARGEST:
            return self.refuse(key, f"is too extreme: sizes run from {1 / LARGEST:g} to {LARGEST:g}")
        return form.kind(value)

    def _mapping(self, forms: tuple[Form, ...], value: dict[str, Any], key: Key) -> Any:
        for form in forms:
            if form.kind is dict:
                items = {name: self.value(form.items, item, (*key, name)) for name, item in value.items()}
                return FAULTY if any(item is FAULTY for item in items.values()) else items
            if form.kind is tuple and form.items[0].is_table:  # one rule stands for a list of one
                return self.value((form,), [value], key)
        tables = tuple(form.kind for form in forms if form.is_table)
        if not tables:
            return self.refuse(key, _expected(forms, value))
        table = tables[0] if len(tables) == 1 else self._choose(tables, value, key)
        return FAULTY if table is FAULTY else self.table(table, value, key)

    def _choose(self, tables: tuple[type[Table], ...], value: dict[str, Any], key: Key) -> Any:
        """The table that `dist` names, or else the one whose keys fit best."""
        named = _by_distribution(tables)
        if ("dist" not in value or not named) and not _distributions(best := _best_fit(tables, frozenset(value))):
            return best
        forms = (Form(Literal, choices=tuple(named)),)
        written = next((name for name in value if name == "dist" or plain(name).startswith("dis")), None)
        if written is None:
            return self.refuse((*key, "dist"), f"is required ({_described(forms)})")
        if written != "dist":
            return self.refuse((*key, written), 'unknown key; did you mean "dist"?')
        return named.get(self.value(forms, value["dist"], (*key, "dist")), FAULTY)


def percent_hint(value: float) -> str:
    return f"; for {value:g}% write {value / 100:g}"


@cache
def _by_distribution(tables: tuple[type[Table], ...]) -> dict[str, type[Table]]:
    return {name: table for table in tables for name in _distributions(table)}


@lru_cache(maxsize=256)  # a thousand scenarios repeat the same few sets of keys
def _best_fit(tables: tuple[type[Table], ...], keys: frozenset[str]) -> type[Table]:
    """By the keys that it has, or else by those that it nearly has."""
    if any(keys & slots(table).keys() for table in tables):
        return max(tables, key=lambda table: (len(keys & slots(table).keys()), not _distributions(table)))
    near = {table: sum(closest(name, slots(table)) is not None for name in keys) for table in tables}
    return max(tables, key=lambda table: (near[table], not _distributions(table)))


def _distributions(table: type[Table]) -> tuple[str, ...]:
    return slots(table)["dist"].forms[0].choices if "dist" in slots(table) else ()


@cache
def _homes() -> dict[str, list[str]]:
    """The sections in which each key is at home, for keys that stand under the wrong heading."""
    homes: dict[str, list[str]] = {"trials": ["simulation"], "seed": ["simulation"]}
    for section, slot in slots(Design).items():
        form = slot.forms[0]
        for name in slots((form if form.is_table else form.items[0]).kind):
            homes.setdefault(name, []).append(f"{section}.NAME" if form.kind is dict else section)
    return homes


def _same_choice(value: object, choice: object) -> bool:
    if isinstance(value, str) and isinstance(choice, str):
        return value == choice or plain(value) == plain(choice)
    return value == choice and not isinstance(value, bool)


def _described(forms: tuple[Form, ...]) -> str:
    names: list[str] = []
    for form in forms:
        if form.choices:
            names += map(shown, form.choices)
        elif form.kind is tuple:
            names.append("a table" if form.items[0].is_table else "a list in square brackets")
        else:
            names.append(_NAMES.get(form.kind, "a table"))
    return listed(dict.fromkeys(names), "or")


def _expected(forms: tuple[Form, ...], value: object) -> str:
    message = f"must be {_described(forms)}"
    if not isinstance(value, str):
        return message + _example(forms, value)
    text, choices = value.strip(), [choice for form in forms for choice in form.choices]
    if meant := closest(text, [choice for choice in choices if isinstance(choice, str)]):
        return f'{message}; did you mean "{meant}"?'
    if re.fullmatch(r"\d{1,3}(\.\d+)?\s*%", text):
        return message + percent_hint(float(text[:-1]))
    if re.fullmatch(r"[-+]?[\d_.,]+(e[-+]?\d+)?|true|false", text, re.IGNORECASE):
        return f"{message}; write it without quotes{' or commas' * (',' in text)}"
    if (amount := re.fullmatch(r"(\d+(\.\d+)?) *[^\W\d].*", text)) and any(form.kind in (int, float) for form in forms):
        return f"{message}; write {amount[1]} alone (all times and rates are in trial.time_unit)"
    return message


def _example(forms: tuple[Form, ...], value: object) -> str:
    """How the list or the table that was probably meant is written."""
    if any(form.kind is tuple and not form.items[0].is_table for form in forms) and type(value) in (int, float):
        return f", such as [{shown(value)}]"
    if any(form.kind is dict for form in forms):
        return ", by name: { NAME = …, NAME = … }"
    tables = [form.kind for form in forms if form.is_table]
    return f"; the table's keys are {listed(slots(tables[0]))}" if len(tables) == 1 else ""
