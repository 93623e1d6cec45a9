"""The one way that jobs are run: in batches, on threads or on a cluster, and handed back in order."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby

from trialdesign.errors import RequestError
from trialdesign.study.running.cluster import Cluster, cluster
from trialdesign.study.running.identity import work_key
from trialdesign.study.running.jobs import Job, Plan
from trialdesign.study.running.jobs import Reducer as Reducer
from trialdesign.study.running.jobs import Tally as Tally
from trialdesign.study.running.shelf import Shelf, default_folder
from trialdesign.study.running.threads import Threads, threads

Progress = Callable[[str, float | None], None]  # (what is being done, the fraction done if known)


def quiet(_stage: str, _done: float | None) -> None:
    """Show no progress."""


@dataclass(frozen=True)
class Runner:
    workers: int | None = None  # all cores
    progress: Progress = quiet
    scheduler: str | None = None  # the address of a Dask scheduler, whose workers then run the batches
    fresh: bool = False  # neither reuse nor keep finished batches

    def __post_init__(self) -> None:
        if self.workers is not None and (self.workers < 1 or self.workers % 1):
            raise RequestError(f"jobs = {self.workers}: must be a whole number, 1 or more")
        if self.workers is not None and self.scheduler is not None:
            raise RequestError("--jobs has no effect with --scheduler, whose workers set their own threads. Give one.")

    def prepare(self, plans: Iterable[Plan]) -> None:
        """Compile here, so that the progress shown says why the first batch is slow."""
        _ = self._reachable
        self.progress("Loading the engine (its first use compiles it, for up to a minute)", None)
        with threads(1) as aside:  # this thread only waits, since Ctrl-C cannot interrupt the compiler
            for plan in dict.fromkeys(plans):
                aside.pool.submit(plan.prepare).result()

    def run(self, stage: str, jobs: Sequence[Job], reducer: Reducer) -> Iterator[tuple[Job, Iterator[Tally]]]:
        """Each job with its batches' tallies. They come in order, so sums do not depend on the number of workers."""
        self.prepare(job.plan for job in jobs)
        for job, pairs in groupby(self._with_progress(stage, jobs, reducer), key=lambda pair: pair[0]):
            yield job, (tally for _, tally in pairs)

    @cached_property
    def _reachable(self) -> bool:
        """So that a wrong address is told before the engine compiles, not after."""
        if self.scheduler is not None:
            self.progress(f"Connecting to {self.scheduler}", None)
        with self._pool():
            return True

    @cached_property
    def _shelf(self) -> Shelf:
        """One for all of a command's runs, so that many short ones count as a long one."""
        return Shelf(default_folder())

    def _pool(self) -> AbstractContextManager[Threads | Cluster]:
        return threads(self.workers) if self.scheduler is None else cluster(self.scheduler)

    def _with_progress(self, stage: str, jobs: Sequence[Job], reducer: Reducer) -> Iterator[tuple[Job, Tally]]:
        done, total = 0.0, sum(job.trials * job.plan.microseconds for job in jobs)
        try:
            with self._pool() as pool:
                for job, start, tally in self._tallies(pool, jobs, reducer):
                    yield job, tally
                    done += job.microseconds(start)
                    self.progress(stage, done / total)
        finally:
            self._shelf.settle()

    def _tallies(
        self, pool: Threads | Cluster, jobs: Sequence[Job], reducer: Reducer
    ) -> Iterator[tuple[Job, int, Tally]]:
        keys = {job: None if self.fresh else work_key(job, reducer) for job in jobs}
        stretches = [each for job in jobs for each in self._shelf.stretches(keys[job], job)]
        missing = pool.tallies([stretch for stretch, file in stretches if not file], reducer)
        for stretch, file in stretches:
            job, key = stretch.job, keys[stretch.job]
            if file and (kept := self._shelf.read(file, stretch)):
                yield from ((job, start, tally) for start, tally in zip(stretch.starts, kept, strict=True))
                continue
            source = pool.tallies([stretch], reducer) if file else missing
            for start in stretch.starts:
                began = time.monotonic()
                tally = next(source)
                if key:
                    self._shelf.add(key, job, start, tally, time.monotonic() - began)
                yield job, start, tally
