"""The finished batches of long runs, kept on disk so that a later run need not repeat them.

A folder for each job's key holds files FIRST-END.gz, each with the tallies of those trials as NumPy arrays, one after
another. Plain files need no locks, which the network disks of clusters handle badly. Nothing here may fail a run.
"""

import gzip
import io
import logging
import os
import re
import shutil
import time
import uuid
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import platformdirs

from trialdesign.study.running.jobs import Job, Stretch, Tally

FOLDER_VARIABLE = "TRIALDESIGN_BATCHES"
LONG_RUN_SECONDS = 5.0  # a shorter run writes nothing
WRITE_EVERY_SECONDS = 2.0
MOST_HELD_BYTES = 32 << 20  # waiting in memory to be written
MOST_BYTES = 1 << 30
MOST_IDLE_SECONDS = 30 * 86_400
SPARE_BYTES = 256 << 20  # left free on the disk, so that kept batches never crowd out the report
BLOCK_BYTES = 4096

_KEY = "[0-9a-f]" * 32
_NAME = re.compile(r"(\d+)-(\d+)\.gz(\.[0-9a-f]{32})?")  # with the last part, a draft

log = logging.getLogger("trialdesign")


def default_folder() -> Path:
    """Not the output folder: every command and the Python API share it, and it stays out of users' projects."""
    return Path(os.environ.get(FOLDER_VARIABLE) or platformdirs.user_cache_path("trialdesign") / "batches")


@dataclass
class _Held:
    """Consecutive batches that are yet to be written."""

    key: str
    first: int
    end: int
    content: io.BytesIO = field(default_factory=io.BytesIO)


class Shelf:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._held: list[_Held] = []
        self._held_bytes, self._held_seconds = 0, 0.0
        self._own: set[Path] = set()  # written by this run, which is thus a long one if there are any
        self._bytes_until_pruning = 0
        self._told: set[str] = set()

    def stretches(self, key: str | None, job: Job) -> list[tuple[Stretch, Path | None]]:
        """The job's batches in order, cut where the file that holds them changes."""
        found: list[tuple[Stretch, Path | None]] = []
        step, done = job.plan.batch_size, 0
        for first, end, path in sorted(self._files(key)) if key else ():
            if end != job.trials:  # a part of a batch serves only the very same part
                end = min(end, job.trials) // step * step
            if first % step == 0 and (first := max(first, done)) < end:
                found += [(Stretch(job, range(done, first, step)), None), (Stretch(job, range(first, end, step)), path)]
                done = end
        found.append((Stretch(job, range(done, job.trials, step)), None))
        return [(stretch, path) for stretch, path in found if stretch.starts]

    def read(self, path: Path, stretch: Stretch) -> list[Tally] | None:
        """None if the file is damaged or gone."""
        try:
            content = gzip.decompress(path.read_bytes())  # checks the length and the checksum
            tallies = dict(_unpack(content))
            wanted = [tallies[_label(path.parent.name, start, stretch.job.size(start))] for start in stretch.starts]
        except (OSError, EOFError, zlib.error, ValueError, KeyError):
            with suppress(OSError):
                path.unlink()
            return None
        with suppress(OSError):
            os.utime(path)  # what was used last is pruned last
        if path not in self._own:
            self._tell_once("Reusing batches that an earlier run finished (--fresh simulates them again).")
        return wanted

    def add(self, key: str, job: Job, start: int, tally: Tally, seconds: float) -> None:
        """`seconds` is how long the run waited for it."""
        if not self._held or (self._held[-1].key, self._held[-1].end) != (key, start):
            self._held.append(_Held(key, start, start))
        held = self._held[-1]
        held.end += job.size(start)
        self._held_bytes += held.content.write(_pack(_label(key, start, job.size(start)), tally))
        self._held_seconds += seconds
        due = WRITE_EVERY_SECONDS if self._own else LONG_RUN_SECONDS
        if self._held_seconds >= due or self._held_bytes >= MOST_HELD_BYTES:
            self._write_held()

    def settle(self) -> None:
        """Write what is held, if the run is a long one."""
        if self._own and self._held:
            self._write_held()

    def _files(self, key: str) -> Iterator[tuple[int, int, Path]]:
        with suppress(OSError):
            for path in (self.folder / key).iterdir():
                if (match := _NAME.fullmatch(path.name)) and not match[3]:
                    yield int(match[1]), int(match[2]), path

    def _write_held(self) -> None:
        waiting, self._held, self._held_bytes, self._held_seconds = self._held, [], 0, 0.0
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            if self._bytes_until_pruning <= 0:
                self._bytes_until_pruning = MOST_BYTES // 16
                prune(self.folder, MOST_BYTES - self._bytes_until_pruning)
            if shutil.disk_usage(self.folder).free < SPARE_BYTES:
                raise OSError(0, "the disk is nearly full")
            for held in waiting:
                self._write(held)
        except OSError as error:
            self._tell_once(
                f"Finished batches cannot be kept in {self.folder} ({error.strerror}), so an interrupted run will not "
                f"resume. The environment variable {FOLDER_VARIABLE} names another folder."
            )

    def _write(self, held: _Held) -> None:
        path = self.folder / held.key / f"{held.first}-{held.end}.gz"
        draft = path.with_name(f"{path.name}.{uuid.uuid4().hex}")
        path.parent.mkdir(exist_ok=True)
        try:
            self._bytes_until_pruning -= draft.write_bytes(gzip.compress(held.content.getvalue(), 1)) + BLOCK_BYTES
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        self._own.add(path)

    def _tell_once(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            log.warning(message)


def prune(folder: Path, most_bytes: int) -> None:
    """Remove what is long unused, then the least recently used past the limit. Files of other names are left alone."""
    files = []
    for path in folder.glob(f"{_KEY}/*"):
        with suppress(OSError):  # another run may be pruning too
            if _NAME.fullmatch(path.name):
                status = path.stat()
                files.append((status.st_mtime, status.st_size + BLOCK_BYTES, path))
    total, oldest = 0, time.time() - MOST_IDLE_SECONDS
    for used, size, path in sorted(files, reverse=True):
        total += size
        if total > most_bytes or used < oldest:
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()  # only once it is empty


def _label(key: str, start: int, size: int) -> str:
    """Stored with each tally, so that a file under the wrong name is never believed."""
    return f"{key} {start} {size}"


def _pack(label: str, tally: Tally) -> bytes:
    stream = io.BytesIO()
    for array in (np.array([label, *tally]), *tally.values()):
        np.lib.format.write_array(stream, array, allow_pickle=False)
    return stream.getvalue()


def _unpack(content: bytes) -> Iterator[tuple[str, Tally]]:
    stream = io.BytesIO(content)
    while stream.tell() < len(content):
        label, *names = np.lib.format.read_array(stream, allow_pickle=False).tolist()
        yield label, {name: np.lib.format.read_array(stream, allow_pickle=False) for name in names}
