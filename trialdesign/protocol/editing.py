"""Changing values in the text of a protocol, with its comments and layout kept."""

import tomllib
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.container import OutOfOrderTableProxy
from tomlkit.items import AoT, Array, InlineTable, Table

from trialdesign.errors import RequestError
from trialdesign.protocol.comments import with_comments_of
from trialdesign.protocol.problems import Key

Change = tuple[Key, Any]  # places in a list count from 0; None removes the key
_NAMED_TABLES = ("arms", "subgroups", "covariates", "scenarios", "designs")  # the order of their entries counts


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
        changed = f"{text.rstrip()}\n\n{table}"
    else:
        _change(document, key, value)
        changed = with_comments_of(text, tomlkit.dumps(document))
    with suppress(tomllib.TOMLDecodeError):
        found = tomllib.loads(changed)
        if _content(found) == _content(intended):
            return changed
        if value is None and len(key) > 1:  # a table that only its keys implied has gone with the last of them
            return _with_change(text, key[:-1], {})
    raise RequestError(f"{written(key)} cannot be changed in a file of this layout; edit the file instead")


def _content(document: dict[str, Any]) -> tuple[Any, ...]:
    """An empty section is as good as none, but an empty arm is an arm, and its place among the others counts."""
    sections = {name: _comparable(section) for name, section in document.items() if section not in ({}, [])}
    named = [sections[name] for name in _NAMED_TABLES if isinstance(sections.get(name), dict)]
    return sections, [name for section in named for name, entry in section.items() if isinstance(entry, dict)]


def _comparable(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _comparable(item) for name, item in value.items()}
    return [_comparable(item) for item in value] if isinstance(value, list) else value if value == value else "nan"


def _new_table(document: Any, key: Key, value: Any) -> str | None:
    """A new arm, scenario or design goes last. tomlkit would put it first, or below the next heading's comment."""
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
        if isinstance(holder, list) and len(holder) == 1 and isinstance(part, str) and isinstance(holder[0], dict):
            holder = holder[0]  # and the only rule of a list needs no number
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
        else:
            _replace(holder, part, value)
            return


def _replace(holder: Any, part: str | int, value: Any) -> None:
    """A list or table changes entry by entry where it can, which keeps its place, its lines and their comments."""
    old = holder[part]
    if isinstance(old, Array) and isinstance(value, list | tuple) and len(old) == len(value):
        for place, item in enumerate(value):
            if not (isinstance(item, float) and isinstance(old[place], int | float) and old[place] == item):
                _replace(old, place, item)  # an equal number keeps its spelling
    elif (
        isinstance(old, Table | OutOfOrderTableProxy)
        and isinstance(value, dict)
        and value
        and part not in _NAMED_TABLES
    ):
        for name, item in value.items():
            _change(holder[part], (name,), item)
        for name in set(old) - set(value):
            del holder[part][name]
    elif isinstance(old, dict) and _is_dotted(holder, part):
        del holder[part]
        _add(holder, str(part), _inline(value))
    else:
        holder[part] = value if _has_heading(old) and isinstance(value, dict | list) else _inline(value)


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
    is_implied = isinstance(holder, dict) and isinstance(item, Table) and item.is_super_table()
    return is_implied and not item.as_string().lstrip().startswith("[")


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
