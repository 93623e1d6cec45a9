"""The one way that jobs are run: batches on a pool of threads, handed back in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby, islice
from typing import Any

from numpy.typing import NDArray

from trialdesign.engine.simulator import Batch, trial_loop
from trialdesign.study.jobs import Job, Plan

Tally = dict[str, NDArray[Any]]  # what is kept of a batch
Reducer = Callable[[Job, Batch], Tally]
Progress = Callable[[str, float | None], None]  # (what is being done, the fraction done if known)


def quiet(_stage: str, _done: float | None) -> None:
    """Show no progress."""


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Runner:
    workers: int | None = None  # all cores
    progress: Progress = quiet
    scheduler: str | None = None  # the address of a Dask scheduler, whose workers then run the batches
    fresh: bool = False  # neither reuse nor keep finished batches

    def prepare(self, plans: Iterable[Plan]) -> None:
        """Compile here, so that threads do not race to."""
        self.progress("Loading the engine (its first use compiles it, for about a minute)", None)
        trial_loop()
        for plan in plans:
            _ = plan.record, plan.solver

    def run(self, stage: str, jobs: Sequence[Job], reducer: Reducer) -> Iterator[tuple[Job, Iterator[Tally]]]:
        """Each job with its batches' tallies. They come in order, so sums do not depend on the number of workers."""
        self.prepare(job.plan for job in jobs)
        for job, pairs in groupby(self._tallies(stage, jobs, reducer), key=lambda pair: pair[0]):
            yield job, (tally for _, tally in pairs)

    def _tallies(self, stage: str, jobs: Sequence[Job], reducer: Reducer) -> Iterator[tuple[Job, Tally]]:
        workers = self.workers or available_cores()
        waiting = ((job, start) for job in jobs for start in job.batches)
        running: deque[tuple[Job, int, Future[Tally]]] = deque()
        done, total = 0.0, sum(job.trials * job.plan.microseconds for job in jobs)
        pool = ThreadPoolExecutor(workers)
        try:
            while True:
                for job, start in islice(waiting, 4 * workers - len(running)):  # few at once keeps memory flat
                    running.append((job, start, pool.submit(tally_batch, job, start, reducer)))
                if not running:
                    return
                job, start, future = running.popleft()
                yield job, future.result()
                done += job.size(start) * job.plan.microseconds
                self.progress(stage, done / total)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def tally_batch(job: Job, start: int, reducer: Reducer) -> Tally:
    return reducer(job, job.run(start))
