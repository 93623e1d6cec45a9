"""The JSON Schema of protocol files, derived from the same forms that the loader reads by.

It knows each key's forms and range. What depends on several keys is left to the loader.
"""

import tomllib
from importlib.resources import files
from typing import Any, Literal

from trialdesign.protocol.base import MAX_ARMS, MAX_DESIGNS, MAX_SCENARIOS, Table
from trialdesign.protocol.design import Arm, Design, Simulation, Trial
from trialdesign.protocol.layers import REPLACED
from trialdesign.protocol.problems import SEPARATORS, plain
from trialdesign.protocol.reading import Form, forms_of, slots
from trialdesign.protocol.scenario import Scenario, Truth

Schema = dict[str, Any]

_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string"}
_LIMITS = {"gt": "exclusiveMinimum", "ge": "minimum", "lt": "exclusiveMaximum", "le": "maximum"}


def json_schema() -> Schema:
    builder = _Builder()
    body, words = builder.table(Design), builder.descriptions["Protocol"]
    beside = {
        "scenarios": _named(builder.scenario()) | {"minProperties": 1, "maxProperties": MAX_SCENARIOS},
        "designs": _named(builder.changes(body))
        | {"maxProperties": MAX_DESIGNS, "propertyNames": {"not": {"const": "proposed"}}},
        "simulation": builder.table(Simulation),
    }
    body["properties"]["arms"]["maxProperties"] = MAX_ARMS
    body["properties"] |= {name: {"description": words[name], **each} for name, each in beside.items()}
    body["required"].append("scenarios")
    # A table by subgroup takes any keys, so it would hide a misspelt one in a trial that has no subgroups.
    plain_truths = {"properties": {"truth": _named(builder.value(forms_of(Truth)))}}
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "A trialdesign protocol",
        **body,
        "if": {"required": ["subgroups"]},
        "else": {"properties": {"scenarios": _named(plain_truths)}},
        "definitions": builder.definitions,
    }


class _Builder:
    def __init__(self) -> None:
        text = files("trialdesign.protocol").joinpath("descriptions.toml").read_text(encoding="utf-8")
        self.descriptions = tomllib.loads(text)
        self.definitions: dict[str, Schema] = {}

    def table(self, table: type[Table]) -> Schema:
        properties = {}
        for key, slot in slots(table).items():
            properties[key] = {"description": self._description(table, key), **self.value(slot.forms)}
            if isinstance(default := table.model_fields[slot.field].default, bool | int | float | str):
                properties[key]["default"] = default
        return _closed(properties, [key for key, slot in slots(table).items() if slot.required])

    def value(self, forms: tuple[Form, ...]) -> Schema:
        if len(forms) == 1 and forms[0].is_table:  # written in place, so that an editor can name the key at fault
            return self.table(forms[0].kind)
        options = [option for form in forms for option in self._options(form)]
        return options[0] if len(options) == 1 else {"anyOf": options}

    def scenario(self) -> Schema:
        """With the further forms that `layers.read_scenario` takes."""
        schema, truth = self.table(Scenario), self.value(forms_of(Truth))
        keys = schema["properties"]
        keys["truth"] |= _named({"anyOf": [truth, _named(truth)]})
        keys["accrual"]["required"] = []
        keys["drift"]["type"] = ["object", "number"]
        return schema

    def changes(self, body: Schema) -> Schema:
        """One of `[designs]`, as `layers.design_document` reads it."""
        words = self.descriptions["Changes"]
        merged = {"trial": self._merged(Trial), "arms": _named(self._merged(Arm))}
        properties = {section: _or_false(body["properties"][section]) for section in REPLACED}
        return _closed(properties | {name: {"description": words[name], **each} for name, each in merged.items()}, [])

    def _merged(self, table: type[Table]) -> Schema:
        whole = self.table(table)
        keys = whole["properties"].items()
        return _closed({key: each if key in whole["required"] else _or_false(each) for key, each in keys}, [])

    def _options(self, form: Form) -> list[Schema]:
        if form.is_table:
            if (name := form.kind.__name__) not in self.definitions:
                self.definitions[name] = self.table(form.kind)
            return [{"$ref": f"#/definitions/{name}"}]
        if form.kind is Literal:
            return _choices(form.choices)
        if form.kind is dict:
            return [_named(self.value(form.items))]
        if form.kind is tuple:
            alone = [option for item in form.items if item.is_table for option in self._options(item)]
            return [*alone, {"type": "array", "items": self.value(form.items)}]  # one table stands for a list of one
        return [{"type": _TYPES[form.kind]} | {_LIMITS[name]: limit for name, limit in form.limits}]

    def _description(self, table: type[Table], key: str) -> str:
        """A key that a table inherits may be described under its parent."""
        own: dict[str, str] = {}
        for parent in reversed(table.__mro__):
            own |= self.descriptions.get(parent.__name__, {})
        return own[key]


def _choices(choices: tuple[Any, ...]) -> list[Schema]:
    """The list is for completion, and the pattern for the other spellings that the loader takes."""
    words = [plain(choice) for choice in choices if isinstance(choice, str)]
    spellings = "|".join("".join(f"[{letter}{letter.upper()}]{SEPARATORS}*" for letter in word) for word in words)
    others = [{"type": "string", "pattern": f"^{SEPARATORS}*({spellings})$"}]
    return [{"enum": list(choices)}, *(others if words else [])]


def _closed(properties: dict[str, Schema], required: list[str]) -> Schema:
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}


def _named(each: Schema) -> Schema:
    """A table whose keys are the user's own names."""
    return {"type": "object", "additionalProperties": each}


def _or_false(schema: Schema) -> Schema:
    forms = {key: value for key, value in schema.items() if key not in ("description", "default")}
    return {"description": schema["description"], "anyOf": [forms, {"const": False}]}
