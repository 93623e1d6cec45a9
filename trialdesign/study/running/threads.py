"""Batches on this machine's threads."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

from trialdesign.study.running.jobs import Reducer, Stretch, Tally, batches_of, tally_batch

AHEAD = 4  # batches in hand for each thread: few keep memory flat


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Threads:
    pool: ThreadPoolExecutor
    count: int

    def tallies(self, stretches: Iterable[Stretch], reducer: Reducer) -> Iterator[Tally]:
        running: deque[Future[Tally]] = deque()
        for job, start in batches_of(stretches):
            running.append(self.pool.submit(tally_batch, job, start, reducer))
            if len(running) >= AHEAD * self.count:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()


@contextmanager
def threads(count: int | None) -> Iterator[Threads]:
    count = count or available_cores()
    pool = ThreadPoolExecutor(count)
    try:
        yield Threads(pool, count)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
