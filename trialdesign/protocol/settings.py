"""Settings such as `allocation.power=0.5`, laid over the text of a protocol."""

import re
import tomllib
from collections.abc import Mapping, Sequence
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any

from trialdesign.errors import RequestError
from trialdesign.protocol.design import Protocol
from trialdesign.protocol.loading import parse
from trialdesign.protocol.problems import Key
from trialdesign.protocol.source import read_text, to_document

_NAME = r"""(?:[\w-]++|"(?:[^"\\]|\\.)*+"|'[^']*+')"""
_PLACE = r"\[\d{1,6}\]"
_KEY = rf"{_NAME}(?:\.{_NAME}|{_PLACE}){{0,20}}"
_SETTING = re.compile(rf"\s*({_KEY})\s*=(.*)", re.DOTALL)
_MOST_VALUES = 1_000

Settings = Sequence[str] | Mapping[str, Any]  # ["trial.max_patients=300"], or {"trial.max_patients": 300}


def load_with(path: str | PathLike[str], settings: Settings | None) -> Protocol:
    """Read a protocol file as if the settings stood in it, as they then do in `Protocol.text`."""
    return parse(with_settings(read_text(Path(path)), settings or (), Path(path)), Path(path))


def with_settings(text: str, settings: Settings, path: Path | None = None) -> str:
    if not settings:
        return text
    from trialdesign.protocol.editing import edited

    to_document(text, path)  # a fault of syntax is the file's, and is told as such
    for setting in settings:
        key, value = (setting, "") if isinstance(settings, Mapping) else split_setting(setting)
        try:
            given = as_plain(settings[key]) if isinstance(settings, Mapping) else read_value(value)
            text = edited(text, [(read_key(key), given)])
        except RequestError as error:
            raise RequestError(f"--set {setting}: {error}") from None
    return text


def as_plain(value: Any) -> Any:
    """NumPy's numbers and arrays are not TOML's."""
    if isinstance(value, Mapping):
        return {key: as_plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [as_plain(each) for each in value]
    return value.tolist() if hasattr(value, "tolist") else value


def split_setting(setting: str) -> tuple[str, str]:
    if not (match := _SETTING.fullmatch(setting)):
        raise RequestError(f"--set {setting}: write KEY=VALUE, as in allocation.power=0.5 or efficacy[2].above=0.99")
    return match[1], match[2].strip()


def read_key(key: str) -> Key:
    """Places in a list are written from 1, as in the messages about a protocol."""
    if not re.fullmatch(_KEY, key):
        raise RequestError(f"{key} is not a key: write it as in allocation.power or efficacy[2].above")
    parts = re.findall(f"{_NAME}|{_PLACE}", key)
    return tuple(
        int(part[1:-1]) - 1 if part[0] == "[" else read_value(part) if part[0] in "\"'" else part for part in parts
    )


def read_grid(settings: Sequence[str]) -> dict[str, list[Any]]:
    """The values that a sweep gives each key."""
    grid: dict[str, list[Any]] = {}
    for setting in settings:
        key, values = split_setting(setting)
        if read_key(key) in map(read_key, grid):
            raise RequestError(f"--set {setting}: {key} is set twice; give its values together, as in {key}=1,2")
        try:
            grid[key] = _read_values(values)
        except RequestError as error:
            raise RequestError(f"--set {setting}: {error}") from None
    return grid


def _read_values(values: str) -> list[Any]:
    """Split at the commas outside brackets and quotes. START:STOP:STEP stands for its steps, STOP included."""
    pieces, depth = [""], 0
    for token in re.findall(r""""(?:[^"\\]|\\.)*+"|'[^']*+'|.""", values, re.DOTALL):
        depth += (token in ("[", "{")) - (token in ("]", "}"))
        if token == "," and not depth:
            pieces.append("")
        else:
            pieces[-1] += token
    return [value for piece in pieces for value in _steps(piece.strip()) or [read_value(piece.strip())]]


def _steps(piece: str) -> list[int | float]:
    if not re.fullmatch(r"(-?(\d{1,12}|\d{0,12}\.\d{1,12}):){3}", f"{piece}:"):
        return []
    start, stop, step = map(Decimal, piece.split(":"))
    if not step or not 0 <= (stop - start) / step < _MOST_VALUES:
        raise RequestError(f"{piece}: START:STOP:STEP must lead from START to STOP in under {_MOST_VALUES:,} steps")
    kind = float if "." in piece else int
    return [kind(start + count * step) for count in range(int((stop - start) / step) + 1)]


def read_value(value: str) -> Any:
    """TOML, or else bare words. No value at all is None, which removes the key."""
    if not value:
        return None
    if re.fullmatch(r"[+-]?(\.\d+|\d+\.)", value):  # TOML wants a digit on both sides of the point
        return float(value)
    try:
        (parsed,) = tomllib.loads(f"value = {value}").values()
    except (ValueError, RecursionError):
        if value[0] in "[{\"'":
            raise RequestError('the value is not valid TOML; inside [ ] and { }, text needs "quotes"') from None
        return value
    return parsed
