"""Settings such as `allocation.power=0.5`, laid over the text of a protocol."""

import re
import tomllib
from collections.abc import Sequence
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
_SETTING = re.compile(rf"\s*({_NAME}(?:\.{_NAME}|{_PLACE}){{0,20}})\s*=(.*)", re.DOTALL)


def load_with(path: str | PathLike[str], settings: Sequence[str] | None) -> Protocol:
    """Read a protocol file as if the settings stood in it, as they then do in `Protocol.text`."""
    return parse(with_settings(read_text(Path(path)), settings or (), Path(path)), Path(path))


def with_settings(text: str, settings: Sequence[str], path: Path | None = None) -> str:
    if not settings:
        return text
    from trialdesign.protocol.editing import edited

    to_document(text, path)  # a fault of syntax is the file's, and is told as such
    for setting in settings:
        key, value = split_setting(setting)
        try:
            text = edited(text, [(read_key(key), read_value(value))])
        except RequestError as error:
            raise RequestError(f"--set {setting}: {error}") from None
    return text


def split_setting(setting: str) -> tuple[str, str]:
    if not (match := _SETTING.fullmatch(setting)):
        raise RequestError(f"--set {setting}: write KEY=VALUE, as in allocation.power=0.5 or efficacy[2].above=0.99")
    return match[1], match[2].strip()


def read_key(key: str) -> Key:
    """Places in a list are written from 1, as in the messages about a protocol."""
    parts = re.findall(f"{_NAME}|{_PLACE}", key)
    return tuple(
        int(part[1:-1]) - 1 if part[0] == "[" else read_value(part) if part[0] in "\"'" else part for part in parts
    )


def read_value(value: str) -> Any:
    """TOML, or else bare words. No value at all is None, which removes the key."""
    if not value:
        return None
    try:
        (parsed,) = tomllib.loads(f"value = {value}").values()
    except (ValueError, RecursionError):
        if value[0] in "[{\"'":
            raise RequestError('the value is not valid TOML; inside [ ] and { }, text needs "quotes"') from None
        return value
    return parsed
