"""Results as one JSON file, and back. The format is set out in docs/saved-results.md.

Whatever a release wrote must open whole in every later one: a field may be added, with a default, and any other change
takes a new VERSION and a step here that brings earlier ones up to it.
"""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ConfigDict, TypeAdapter, ValidationError

from trialdesign.errors import RequestError
from trialdesign.study.results import Results
from trialdesign.study.storage.plain import defaults_in, keys_of, plain, tables_in

FORMAT, VERSION = "trialdesign-results", 1
COLUMN_TYPES = {"b": "boolean", "i": "integer", "u": "integer", "f": "number"}  # by NumPy's kind; all else is text
DTYPES = {"boolean": "bool", "integer": "int64", "number": "float64", "text": None}


def to_json(results: Results) -> bytes:
    content = {
        "results": plain(results, _plain_other),
        "defaults": [{"table": place, "keys": keys} for place, keys in defaults_in(results)],
    }
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(content)} | content
    return (json.dumps(document, separators=(",", ":"), allow_nan=False) + "\n").encode()


def read_results(path: Path) -> Results:
    document = _read_document(path)
    content = {part: document.get(part) for part in ("results", "defaults")}
    if document.get("sha256") != _checksum(content):
        raise RequestError(f"{path} is damaged or was edited: its values, or their order, do not match its checksum.")
    try:
        return _results(content)
    except ValidationError as error:
        first = error.errors()[0]
        fault = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    except (KeyError, TypeError, ValueError) as error:
        fault = repr(error)
    raise RequestError(f"{path} holds what this release cannot read ({fault}). If a newer one wrote it, upgrade.")


def _read_document(path: Path) -> dict[str, Any]:
    foreign = f"{path} is not a file of saved results. Give the .json file that `trialdesign simulate` wrote"
    try:
        document = json.loads(path.read_bytes())
    except OSError as error:
        raise RequestError(f"{path} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise RequestError(f"{foreign}; if this is it, it is damaged (not valid JSON: {error}).") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise RequestError(f"{foreign}.")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise RequestError(f"{path} is damaged: it does not state the version of its format.")
    if version > VERSION:
        raise RequestError(
            f"{path} is in version {version} of the format; this release reads up to {VERSION}. Upgrade trialdesign."
        )
    return document


def _checksum(content: dict[str, Any]) -> str:
    """Of the values, not of the file's bytes, which a checkout or an editor may lay out afresh."""
    return hashlib.sha256(json.dumps(content, separators=(",", ":")).encode()).hexdigest()


def _plain_other(value: object) -> object:
    if isinstance(value, Path):
        return value.name  # its folder is this machine's
    if isinstance(value, pd.DataFrame) and value.index.names == [None]:
        return {
            "column_types": {name: COLUMN_TYPES.get(column.dtype.kind, "text") for name, column in value.items()},
            "columns": {name: _plain_column(column) for name, column in value.items()},
        }
    raise TypeError(f"results cannot hold a {type(value).__name__}, or a table with a named index")


def _plain_column(column: pd.Series) -> list[Any]:
    values = column.tolist()
    for row in np.flatnonzero(column.isin([np.inf, -np.inf])):
        values[row] = plain(values[row], _plain_other)
    for row in np.flatnonzero(column.isna()):
        values[row] = None
    return values


def _results(content: dict[str, Any]) -> Results:
    strict = ConfigDict(arbitrary_types_allowed=True, extra="forbid")  # nothing stored is dropped in silence
    (results,) = TypeAdapter(tuple[Results], config=strict).validate_python([_with_frames(content["results"])])
    tables = dict(tables_in(results))
    for entry in content["defaults"]:
        table = tables[tuple(entry["table"])]
        attributes = keys_of(table)
        table.model_fields_set.difference_update(attributes[key] for key in entry["keys"])
    return results


def _with_frames(value: Any) -> Any:
    if isinstance(value, list):
        return [_with_frames(item) for item in value]
    if not isinstance(value, dict):
        return value
    if list(value) != ["column_types", "columns"]:
        return {key: _with_frames(item) for key, item in value.items()}
    types = value["column_types"]
    return pd.DataFrame({name: pd.Series(cells, dtype=DTYPES[types[name]]) for name, cells in value["columns"].items()})
