"""A protocol file into text, and text into a plain dictionary."""

import errno
import re
import tomllib
from importlib.resources import files
from pathlib import Path

from trialdesign.protocol.base import MAX_FILE_BYTES
from trialdesign.protocol.problems import Document, Problem, ProtocolError, closest

_TOO_LARGE = f"the file is larger than the limit of {MAX_FILE_BYTES:,} bytes"
_OTHER_FILES = {".csv": "a table", ".xlsx": "a workbook", ".html": "a report", ".json": "a JSON file"}
_HINTS = (
    (r"^```", "remove the ``` lines around the protocol"),
    (r"[“”„‘’«»]", 'use straight quotes ("), not curly ones'),
    (r"[\u00a0\u202f\u200b\ufeff]", "the line holds a no-break or invisible space: type it afresh"),
    (r"=\s*[−–]", "use the keyboard's minus sign (-)"),
    (r"=\s*-?\d+,\d", "write decimals with a point (0.99), thousands as 10_000, and lists in square brackets"),
    (r"\d\s*%", "write a percentage as a proportion (0.3 for 30%)"),
    (r"[=,\[]\s*-?\.\d", "write a zero before the point (0.5)"),
    (r"=\s*(True|False|TRUE|FALSE|yes|no)\b", "write true or false, in lower case"),
    (r"=\s*(?!true|false)[^\W\d]", "put text in quotes"),
    (r"\{[^}]*$", "keep a table in { } on one line"),
)


def starter_text(kind: str = "binary") -> str:
    """A commented protocol to start from."""
    return files("trialdesign.protocol").joinpath("starters", f"{kind}.toml").read_text(encoding="utf-8")


def read_text(path: Path) -> str:
    if "\n" in str(path):
        raise _unusable("this is a protocol's text, not the name of its file; `parse` reads text", None)
    if path.suffix.lower() in _OTHER_FILES:
        raise _unusable(f"this is {_OTHER_FILES[path.suffix.lower()]}, where the protocol (.toml) belongs", path)
    try:
        if path.is_dir():
            raise _unusable("this is a folder, not a protocol file", path)
        with path.open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        meant = closest(path.stem, [each.stem for each in path.parent.glob("*.toml")])
        hint = f'; did you mean "{path.parent / meant}.toml"?' if meant and error.errno == errno.ENOENT else ""
        raise _unusable(f"the file cannot be read: {error.strerror}{hint}", path) from None
    if len(content) > MAX_FILE_BYTES:
        raise _unusable(_TOO_LARGE, path)
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise _unusable(f"the file is not UTF-8 text (see line {line}); save it as UTF-8", path) from None


def to_document(text: str, path: Path | None = None) -> Document:
    """The file's tables as dictionaries, unchecked."""
    if len(text) > MAX_FILE_BYTES:
        raise _unusable(_TOO_LARGE, path)
    # tomllib takes time quadratic in the parts of a dotted key.
    too_deep = _unusable("tables or lists are nested far deeper than any protocol needs", path)
    if re.search(r"""(?:\.[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+){100}""", text):
        raise too_deep
    try:
        document = tomllib.loads(text.removeprefix("\ufeff"))
    except RecursionError:
        raise too_deep from None
    except ValueError as error:
        raise _unusable(_syntax_message(str(error), text), path) from None
    if not document:
        raise _unusable("the file is empty; `trialdesign init` writes a protocol to start from", path)
    return document


def _syntax_message(error: str, text: str) -> str:
    lines = text.rstrip().split("\n")
    place = re.search(r"at line (\d+)", error)
    number = min(int(place[1]), len(lines)) if place else len(lines)
    line = lines[number - 1].strip(" \t\r")[:120]
    message = f"not valid TOML: {error.replace('(at end of document', f'(at the end, line {number}')}"
    if "(at " not in error:
        return message
    if error.startswith(("Cannot overwrite", "Cannot declare", "Duplicate")):
        hint = "a key or heading stands twice; several rules each take double brackets, as in [[efficacy]]"
    elif "\r" in line:
        hint = "save the file with Unix or Windows line endings"
    elif "\0" in line:
        hint = "save the file as UTF-8"
    else:
        hint = next((hint for pattern, hint in _HINTS if re.search(pattern, line.partition("#")[0])), "")
    quoted = "".join(character if character.isprintable() else " " for character in line)
    return f"{message} in `{quoted}`{f'; {hint}' if hint else ''}"


def _unusable(message: str, path: Path | None) -> ProtocolError:
    return ProtocolError([Problem("", None, message)], path)
