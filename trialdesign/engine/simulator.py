"""The engine's door: run batches of trials, or walk through one trial an analysis at a time."""

import itertools
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numba import types
from numpy.typing import NDArray

from trialdesign.engine.design import DESIGN
from trialdesign.engine.estimates import conclude
from trialdesign.engine.jit import Record, awaits_caching, compiled
from trialdesign.engine.solver import SOLVE, Solver
from trialdesign.engine.state import ARM_RESULT, CHECKPOINTS, RESULT, STATE, Trial
from trialdesign.engine.trial import begin, count_progress, step
from trialdesign.engine.world import WORLD

WHOLE, FIRST_STEP, NEXT_STEP = range(3)

_simulators = itertools.count(1)


class Batch(NamedTuple):
    """What became of consecutive trials. Every array has one row a trial, and lies in memory by columns."""

    truths: NDArray[np.float64]  # by arm
    trials: NDArray[Any]  # RESULT
    arms: NDArray[Any]  # ARM_RESULT, by arm
    progress: NDArray[np.float64]  # patients by checkpoint and arm, if the design estimates
    start: int  # the first trial's number


def _run(
    solve: Any,
    memory: NDArray[np.uint8],
    design: Record,
    state: Record,
    world: Record,
    start: int,
    mode: int,
    truths: NDArray[np.float64],
    trials: NDArray[Any],
    arms: NDArray[Any],
    progress: NDArray[np.float64],
) -> None:
    trial = Trial(design, state, state.data, state.patients[:], solve, memory)
    state.screening = design.screens and mode == WHOLE
    for row in range(len(trials)):
        for arm in range(design.arm_count):
            world.truth[arm] = truths[row, arm]
        if mode != NEXT_STEP:
            begin(design, state, world, start + row)
        while not state.over:
            step(trial, world)
            if mode != WHOLE:
                return
        count_progress(design, state, design.max_patients)
        if design.estimates:
            conclude(trial, world)
        trials[row] = state.result
        for arm in range(design.arm_count):
            arms[row, arm] = state.results[arm]
            for checkpoint in range(progress.shape[1]):
                progress[row, checkpoint, arm] = state.progress[checkpoint, arm]


@cache
def trial_loop() -> Any:
    signature = types.void(
        types.FunctionType(SOLVE),
        types.uint8[::1],
        *map(numba.from_dtype, (DESIGN, STATE, WORLD)),
        types.int64,
        types.int64,
        types.float64[:, :],
        numba.from_dtype(RESULT)[::1],
        numba.from_dtype(ARM_RESULT)[:, :],
        types.float64[:, :, :],
    )
    return compiled(_run, signature)


@contextmanager
def loop_compiling_aside() -> Iterator[None]:
    """At first use, another process compiles the loop into the cache, while this one compiles its solver."""
    if not awaits_caching(_run):
        yield
        return
    command = [sys.executable, "-P", "-c", f"import gc, {__name__} as own; gc.set_threshold(100_000); own.trial_loop()"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
            process.wait()  # if it failed, the loop is compiled here, and says why
        finally:
            process.kill()


class Simulator:
    """One design's workspace. Each thread needs its own."""

    def __init__(self, design: Record, solver: Solver) -> None:
        self.design = design
        self.solver = solver._replace(memory=solver.memory.copy())
        self.state = np.zeros(1, STATE)[0]
        self.state["serial"] = next(_simulators) % (1 << 22) << 40  # no two workspaces share a data version
        self.state["prediction"]["world"] = design["assumed"]
        self._loop = trial_loop()

    def give(self, patients: NDArray[Any]) -> None:
        """The table, in order of entry, for worlds whose patients are given.

        A pending outcome has an infinite exit, and one that will never be seen has the value NaN.
        """
        self.state["given"][: len(patients)], self.state["given_count"] = patients, len(patients)

    def run(self, world: Record, start: int, truths: NDArray[np.float64]) -> Batch:
        """Trials `start` onwards, one for each row of `truths`."""
        return self._call(world, start, WHOLE, truths)

    def walk(self, world: Record, number: int, truth: NDArray[np.float64]) -> Iterator[Record]:
        """The state after each analysis of one trial. It is overwritten by the next."""
        mode = FIRST_STEP
        while mode == FIRST_STEP or not self.state["over"]:
            self.state["measured"] = np.nan
            self._call(world, number, mode, truth[np.newaxis])
            yield self.state
            mode = NEXT_STEP

    def _call(self, world: Record, start: int, mode: int, truths: NDArray[np.float64]) -> Batch:
        count, width = truths.shape
        trials, arms = np.empty(count, RESULT), np.empty((count, width), ARM_RESULT, "F")
        progress = np.empty((count, CHECKPOINTS if self.design["estimates"] else 0, width), order="F")
        arrays = np.array(truths, order="F"), trials, arms, progress
        own_world = world.copy()  # the loop writes each trial's truth into it
        self._loop(self.solver.solve, self.solver.memory, self.design, self.state, own_world, start, mode, *arrays)
        return Batch(*arrays, start)
