"""Changing values in the text of a protocol, with its comments and layout kept."""

import tomllib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.items import AoT, InlineTable, Table

from trialdesign.errors import RequestError
from trialdesign.protocol.problems import Key

Change = tuple[Key, Any]  # places in a list count from 0; None removes the key
_NAMED_TABLES = ("scenarios", "designs")


def edited(text: str, changes: Iterable[Change]) -> str:
    """The text must be valid TOML."""
    windows = "\r\n" in text and text.count("\r\n") == text.count("\n")  # tomlkit ends new lines with \n alone
    text = text.replace("\r\n", "\n") if windows else text
    for key, value in changes:
        text = _with_change(text, key, value)
    return text.replace("\n", "\r\n") if windows else text


def _with_change(text: str, key: Key, value: Any) -> str:
    """The result is read back, since a misplaced line would be a silently different protocol."""
    document, intended = tomlkit.parse(text), tomllib.loads(text)
    _change(intended, key, value)
    if table := _new_table(document, key, value):
        text = f"{text.rstrip()}\n\n{table}"
    else:
        _change(document, key, value)
        text = tomlkit.dumps(document)
    with suppress(tomllib.TOMLDecodeError):
        if _content(tomllib.loads(text)) == _content(intended):
            return text
    raise RequestError(f"{written(key)} cannot be changed in a file of this layout; edit the file instead")


def _content(value: Any) -> Any:
    """Without empty tables, since one that only its keys implied goes with the last of them."""
    if isinstance(value, dict):
        return {name: item for name in value if (item := _content(value[name])) != {}}
    return [_content(item) for item in value] if isinstance(value, list) else value if value == value else "nan"


def _new_table(document: Any, key: Key, value: Any) -> str | None:
    """A new scenario or design goes last. tomlkit would put it between the next heading and that one's comment."""
    if key[0] not in _NAMED_TABLES or len(key) < 2 or not isinstance(key[1], str) or value is None:
        return None
    others, table = document.get(key[0], {}), _nested(key, 2, value)
    if (
        not isinstance(others, dict)
        or isinstance(others, InlineTable)
        or key[1] in others
        or not isinstance(table, dict)
    ):
        return None
    return "".join(
        [f"[{written(key[:2])}]\n", *(f"{written((name,))} = {as_toml(each)}\n" for name, each in table.items())]
    )


def _change(holder: Any, key: Key, value: Any) -> None:
    for depth, part in enumerate(key):
        if isinstance(holder, dict) and part == 0:  # one rule is the first of its section
            continue
        _check_step(holder, key, depth)
        if isinstance(holder, dict) and part not in holder:
            if value is None:
                raise RequestError(f"{written(key[: depth + 1])} is not in the file, so it cannot be removed")
            _add(holder, str(part), _inline(_nested(key, depth + 1, value)))
            return
        if depth < len(key) - 1 and (key[depth + 1 :] != (0,) or not isinstance(holder[part], dict)):
            holder = holder[part]
        elif value is None:
            del holder[part]
            return
        elif isinstance(holder, AoT) and not isinstance(value, dict):
            raise RequestError(f"{written(key)} is one of a list of tables, so it needs a table")
        elif isinstance(holder[part], dict) and _is_dotted(holder, part):
            del holder[part]
            _add(holder, str(part), _inline(value))
            return
        else:
            holder[part] = value if _has_heading(holder[part]) and isinstance(value, dict | list) else _inline(value)
            return


def _add(holder: Any, name: str, item: Any) -> None:
    """Above the comments that end a table, since those belong to the next heading."""
    body, trailing = holder.value.body if isinstance(holder, Table) else [], []
    while body and body[-1][0] is None:
        trailing.append(body.pop())
    holder[name] = item
    body.extend(reversed(trailing))


def _check_step(holder: Any, key: Key, depth: int) -> None:
    part, place = key[depth], written(key[:depth])
    if isinstance(holder, list):
        if not isinstance(part, int) or not 0 <= part < len(holder):
            raise RequestError(f"{place} is a list of {len(holder)}: name one of them, from {place}[1]")
    elif not isinstance(holder, dict):
        raise RequestError(f"{place} is a single value in the file: set the whole of it")
    elif isinstance(part, int):
        raise RequestError(f"{place} is not a list in the file")


def _nested(key: Key, depth: int, value: Any) -> Any:
    for part in reversed(key[depth:]):
        if isinstance(part, str):
            value = {part: value}
        elif part:
            raise RequestError(f"{written(key[:depth])} is not in the file: set the whole of it")
    return value


def _is_dotted(holder: Any, name: str | int) -> bool:
    """Whether a table stands as lines like `name.key = …`, among which tomlkit would put a heading."""
    item = holder[name]
    return isinstance(holder, dict) and isinstance(item, Table) and item.is_super_table()


def _has_heading(item: Any) -> bool:
    return isinstance(item, Table | AoT)


def _inline(value: Any) -> Any:
    """On one line, which is valid wherever a value may stand."""
    return tomlkit.value(as_toml(value))


def as_toml(value: Any) -> str:
    if isinstance(value, dict):
        pairs = ", ".join(f"{tomlkit.key(name).as_string()} = {as_toml(item)}" for name, item in value.items())
        return f"{{ {pairs} }}" if pairs else "{}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(as_toml, value))}]"
    return tomlkit.item(value).as_string()


def written(key: Key) -> str:
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{tomlkit.key(part).as_string()}" for part in key)
    return "".join(parts).removeprefix(".")
