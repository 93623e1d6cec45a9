"""Writing files so that an interruption or a full disk never damages an earlier one."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_atomically(contents: Mapping[Path, bytes | Iterable[bytes]]) -> None:
    """All are written out in full before any replaces its predecessor, whose permissions it keeps."""
    folder = Path(os.path.commonpath([path.absolute().parent for path in contents]))
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".trialdesign-") as scratch:
        drafts = {path: Path(scratch, str(index)) for index, path in enumerate(contents)}
        for path, draft in drafts.items():
            if path.is_dir():
                raise IsADirectoryError(21, "Is a directory", str(path))
            with draft.open("wb") as file:
                file.writelines([content] if isinstance(content := contents[path], bytes) else content)
                file.flush()
                os.fsync(file.fileno())
            if path.is_file():
                shutil.copymode(path, draft)
        for path, draft in drafts.items():
            draft.replace(path)


def csv_bytes(table: pd.DataFrame) -> bytes:
    """A name that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.select_dtypes(exclude="number").columns
    safe = table.assign(**{column: table[column].map(as_text) for column in text})
    written = safe.to_csv(index=False, float_format="%.10g", lineterminator="\n")
    return written.encode("ascii" if written.isascii() else "utf-8-sig")  # Excel needs the mark to read accents


def as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(FORMULA_STARTS) else value
