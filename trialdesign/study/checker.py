"""The check against PyMC, in a process of its own so that it runs beside the simulation.

It is a plain subprocess, because multiprocessing would make users guard their scripts with `__main__`.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, redirect_stdout
from subprocess import PIPE

from trialdesign.errors import RunError
from trialdesign.model.check.result import SolverCheck, SolverDisagreement
from trialdesign.model.datasets import Dataset
from trialdesign.protocol.design import Design

Request = tuple[Design, list[Dataset], int]


class Checker:
    def __init__(self, process: subprocess.Popen[bytes], pool: ThreadPoolExecutor) -> None:
        self._process, self._pool = process, pool

    def submit(self, requests: list[Request]) -> Future[list[SolverCheck]]:
        return self._pool.submit(self._exchange, pickle.dumps(requests))

    def _exchange(self, message: bytes) -> list[SolverCheck]:
        reply, complaints = self._process.communicate(message)
        if self._process.returncode:
            last_words = complaints.decode(errors="replace").strip().rpartition("\n")[2]
            raise RunError(f"The check against PyMC could not run ({last_words}). --no-check skips it.")
        checks = pickle.loads(reply)
        if isinstance(checks, SolverDisagreement):
            raise checks
        return checks


@contextmanager
def checker() -> Iterator[Checker]:
    """The process starts at once, and imports PyMC while the engine loads."""
    command = [sys.executable, "-P", "-m", __name__]
    # On any other path it might check another copy of the solver than the one that runs here. Its matrices are tiny.
    settings = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path)), "OPENBLAS_NUM_THREADS": "1"}
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=settings) as process,
    ):
        try:
            yield Checker(process, pool)
        finally:
            process.kill()


def _serve() -> None:
    reply: list[SolverCheck] | SolverDisagreement
    gc.disable()  # importing makes millions of objects and frees none
    with redirect_stdout(sys.stderr):
        from trialdesign.model.check.comparison import check_solver

        gc.freeze()
        gc.enable()
        try:
            reply = [check_solver(*request) for request in pickle.load(sys.stdin.buffer)]
        except SolverDisagreement as disagreement:
            reply = disagreement
    pickle.dump(reply, sys.stdout.buffer)
    sys.stdout.flush()
    os._exit(0)  # taking PyMC apart would keep the caller waiting for half a second


if __name__ == "__main__":
    _serve()
