"""Batches on the workers of a Dask scheduler."""

import logging
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from trialdesign.errors import RequestError, RunError
from trialdesign.study.running.identity import INSTALLATION
from trialdesign.study.running.jobs import Job, Reducer, Stretch, Tally, batches_of, tally_batch

CONNECT_SECONDS = 10.0
PATIENCE_SECONDS = 30.0  # with no worker at all
POLL_SECONDS = 1.0
TASK_MICROSECONDS = 2e6  # at most; the scheduler and this process spend a few milliseconds on each task
AHEAD = 3  # tasks in hand for each thread of the cluster: few keep memory flat

Task = list[tuple[Job, int]]
Reply = tuple[str, dict[str, str], list[Tally]]  # the worker's address, its installation, and what it was asked for

log = logging.getLogger("trialdesign")


class Cluster:
    def __init__(self, client: Any, address: str) -> None:
        self._client, self._address = client, address
        self._threads, self._counted_at = 0, 0.0
        self._serve = _server()

    def admit(self) -> None:
        """Wait for a worker, and refuse any that differs. Those that join later are asked with each task."""
        self._count_threads()
        with _reporting_losses(self._address):
            replies = self._client.run(self._serve, INSTALLATION, None, on_error="ignore")  # one may have just left
        for reply in replies.values():
            _accepted(reply)

    def tallies(self, stretches: Sequence[Stretch], reducer: Reducer) -> Iterator[Tally]:
        running: deque[Any] = deque()
        for task in self._tasks(stretches):
            # As bytes, the task is opened only by a worker that is found fit, and never by the scheduler.
            message = pickle.dumps((task, reducer))
            self._ensure_connected()
            running.append(self._client.submit(self._serve, INSTALLATION, message, pure=False))
            while len(running) >= AHEAD * self._threads:
                yield from self._result(running.popleft())
        while running:
            yield from self._result(running.popleft())

    def _tasks(self, stretches: Sequence[Stretch]) -> Iterator[Task]:
        """Batches, bundled as coarsely as still gives every thread several tasks."""
        total = sum(stretch.microseconds for stretch in stretches)
        task: Task = []
        cost = 0.0
        for job, start in batches_of(stretches):
            task.append((job, start))
            cost += job.microseconds(start)
            if cost >= min(TASK_MICROSECONDS, total / (4 * AHEAD * self._threads)):
                yield task
                task, cost = [], 0.0
        if task:
            yield task

    def _result(self, future: Any) -> list[Tally]:
        """The scheduler itself repeats the tasks of a worker that is lost."""
        seconds = POLL_SECONDS
        while True:
            if time.monotonic() - self._counted_at >= POLL_SECONDS:
                self._count_threads()
            with suppress(TimeoutError), _reporting_losses(self._address):
                return _accepted(future.result(timeout=seconds))
            if future.done():  # the time limit covers the download too, which starts again at each attempt
                seconds *= 2

    def _count_threads(self) -> None:
        since = time.monotonic()
        if not (count := self._threads_now()):
            log.warning("Waiting for a worker to join %s.", self._address)
        while not count:
            if time.monotonic() - since >= PATIENCE_SECONDS:
                raise RunError(
                    f"The scheduler at {self._address} has had no workers for {PATIENCE_SECONDS:g} seconds. "
                    f"Start one with: dask worker {self._address}"
                )
            time.sleep(POLL_SECONDS / 4)
            count = self._threads_now()
        self._threads, self._counted_at = count, time.monotonic()

    def _ensure_connected(self) -> None:
        if self._client.status != "running":
            raise _lost(self._address)

    def _threads_now(self) -> int:
        self._ensure_connected()
        try:
            return sum(self._client.nthreads().values())
        except OSError:
            raise _lost(self._address) from None


@contextmanager
def cluster(address: str) -> Iterator[Cluster]:
    dask_log = logging.getLogger("distributed.client")
    dask_log.addFilter(_is_not_a_traceback)
    try:
        with _connect(address) as client:  # closing it cancels the tasks that are left
            connected = Cluster(client, address)
            connected.admit()
            yield connected
    finally:
        dask_log.removeFilter(_is_not_a_traceback)


def _is_not_a_traceback(record: logging.LogRecord) -> bool:
    """Dask logs one for a lost scheduler, which is told here in words."""
    return not record.exc_info


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise RequestError(
            "--scheduler needs Dask, which is not installed. Install trialdesign with its extra `dask`, "
            "or run: pip install distributed"
        ) from None
    if not _is_address(address):
        raise RequestError(f'"{address}" is not the address of a scheduler, which looks like tcp://head:8786')
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False, name="trialdesign")
    except (OSError, TypeError, RuntimeError) as error:  # the last two: TLS without its certificates
        raise RunError(
            f"The scheduler at {address} cannot be reached ({error}). `dask scheduler` starts one."
        ) from None


def _is_address(address: str) -> bool:
    from distributed.comm.addressing import get_address_host_port

    try:
        host, port = get_address_host_port(address)
    except ValueError:
        return False
    return bool(host) and 0 < port < 1 << 16


@contextmanager
def _reporting_losses(address: str) -> Iterator[None]:
    from distributed import KilledWorker
    from distributed.comm.core import CommClosedError

    try:
        yield
    except KilledWorker:
        raise RunError("Several workers in turn died on the same batches. Their logs say why.") from None
    except (CancelledError, CommClosedError):
        raise _lost(address) from None


def _lost(address: str) -> RunError:
    return RunError(f"The scheduler at {address} was lost. The same command resumes the run once it is back.")


def _accepted(reply: Reply) -> list[Tally]:
    worker, theirs, tallies = reply
    if theirs == INSTALLATION:
        return tallies
    differences = [
        f"{name} {theirs.get(name, 'unknown')} there and {ours} here"
        for name, ours in INSTALLATION.items()
        if theirs.get(name) != ours
    ]
    why = f"it cannot import trialdesign ({theirs['error']})" if "error" in theirs else "; ".join(differences)
    raise RunError(f"The worker at {worker} is refused: {why}. Restart it in the same installation as this command.")


def _server() -> Callable[[dict[str, str], bytes | None], Reply]:
    """A nested function travels as code, so a worker can answer with any version of this package, or none."""

    def trialdesign(expected: dict[str, str], message: bytes | None, dask_worker: Any = None) -> Any:
        """Dask's dashboard names the tasks after it."""
        from distributed import get_worker

        worker = (dask_worker or get_worker()).address  # `Client.run` hands the worker over; a task must ask
        try:
            from trialdesign.study.running.identity import INSTALLATION as own
        except ImportError as error:
            return worker, {"error": str(error)}, []
        if own != expected or message is None:
            return worker, own, []
        from trialdesign.study.running.cluster import run_task

        return worker, own, run_task(message)

    return trialdesign


def run_task(message: bytes) -> list[Tally]:
    """On a worker. The message is from the user's own client, which Dask trusts with any code."""
    task: Iterable[tuple[Job, int]]
    task, reducer = pickle.loads(message)
    return [tally_batch(job, start, reducer) for job, start in task]
