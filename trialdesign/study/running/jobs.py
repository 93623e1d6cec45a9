"""Units of work: one design in one scenario, cut into batches that any worker can run in any order."""

import math
import pickle
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.jit import Record
from trialdesign.engine.numerics.random import Key, root_key
from trialdesign.engine.simulator import Batch, Simulator, loop_compiling_aside, trial_loop
from trialdesign.engine.solver import Solver
from trialdesign.model.solvers import choose_solver
from trialdesign.model.solvers.nuts import refit_count
from trialdesign.plan.design import lower_design
from trialdesign.plan.truths import draw_truths
from trialdesign.plan.world import lower_world
from trialdesign.protocol.design import Design
from trialdesign.protocol.scenario import Scenario

BATCH_SIZES = (2000, 1000, 500, 200, 100, 50, 20, 10, 5, 2, 1)
BATCH_MICROSECONDS = 100_000  # short enough for Ctrl-C and the progress bar, long enough to hide Python

_workspace = threading.local()
_preparing = threading.Lock()


@dataclass(frozen=True, eq=False)
class Plan:
    """A design, with how it is to be run."""

    design: Design
    seed: int
    solver_name: str = "auto"
    estimates: bool = True
    probe: bool = False
    floor: float = -math.inf

    @cached_property
    def record(self) -> Record:
        return lower_design(self.design, estimates=self.estimates, probe=self.probe, floor=self.floor)

    @cached_property
    def solver(self) -> Solver:
        return choose_solver(self.design, self.solver_name, self.seed)

    def prepare(self) -> None:
        """Lower it and compile what it needs. Threads take turns, so that they do not race to."""
        with _preparing:
            with loop_compiling_aside():
                _ = self.record, self.solver
            trial_loop()

    def __reduce__(self) -> tuple[Callable[[bytes], "Plan"], tuple[bytes]]:
        """Only its fields travel to a worker, which lowers it once however many tasks bring it."""
        return _received_plan, (self._pickled_fields,)

    @cached_property
    def _pickled_fields(self) -> bytes:
        return pickle.dumps({field.name: getattr(self, field.name) for field in fields(self)})

    @property
    def simulator(self) -> Simulator:
        """This thread's. Batches come design by design, so only the latest is kept."""
        if getattr(_workspace, "plan", None) is not self:
            self.prepare()
            _workspace.simulator, _workspace.plan = Simulator(self.record, self.solver), self
        return _workspace.simulator

    @property
    def posteriors(self) -> int:
        """How many a trial computes at most, predictive probabilities aside."""
        allocation, most = self.design.allocation, self.design.trial.max_patients
        updates = -((allocation.burn_in - most) // allocation.update_every) if allocation.update_every else 0
        return len(self.design.schedule[1]) + updates + 1 + self.estimates

    @property
    def forecasts(self) -> int:
        """How many final analyses a trial's predictive probabilities simulate at most."""
        return (self.design.analyses - 1) * sum(each.draws for each in self.design.predictive_conditions)

    @cached_property
    def microseconds(self) -> float:
        """A rough cost of one trial. It is not timed, so that batches are the same on every machine."""
        design, cells, patients = self.design, len(self.design.cells), self.design.trial.max_patients
        in_order = self.record["assumed"]["in_order"]
        enrolling = (0.02 if in_order else 0.11) * patients
        sampled = (1_000 if design.model else 200) * max(1.0, cells / 4) ** 1.5
        posterior = {"exact": 0.5 * cells, "nested": 15 * cells, "nuts": 4e5}.get(self.solver.name, sampled)
        ranking = 0.008 * patients * cells * any(each.test == "log_rank" for each in design.conditions)
        summed = self.record["summable"] and self.solver.name == "exact"
        forecasts = min(self.forecasts, design.analyses * (1 if summed else 100))  # most stop early
        imputing = 0.02 * patients * bool(self.record["needs_patients"] or not in_order)
        analysing = self.posteriors * posterior + design.analyses * ranking
        return enrolling + analysing + forecasts * (imputing + ranking + 2 * posterior)

    @cached_property
    def batch_size(self) -> int:
        return next(size for size in BATCH_SIZES if size == 1 or size * self.microseconds <= BATCH_MICROSECONDS)


@lru_cache(maxsize=8)
def _received_plan(pickled_fields: bytes) -> Plan:
    return Plan(**pickle.loads(pickled_fields))


@dataclass(frozen=True, eq=False)
class Job:
    plan: Plan
    scenario_name: str
    scenario: Scenario
    trials: int
    stream: str = "report"  # jobs on different streams meet different patients

    @property
    def design(self) -> Design:
        return self.plan.design

    @cached_property
    def key(self) -> Key:
        return root_key(self.plan.seed, self.scenario_name, self.stream)

    @property
    def world(self) -> Record:
        return lower_world(self.design, self.scenario, self.key)

    @property
    def batches(self) -> range:
        """The first trial of each."""
        return range(0, self.trials, self.plan.batch_size)

    def size(self, start: int) -> int:
        return min(self.plan.batch_size, self.trials - start)

    def microseconds(self, start: int) -> float:
        return self.size(start) * self.plan.microseconds

    def truths(self, start: int, count: int) -> NDArray[np.float64]:
        return draw_truths(self.design, self.scenario, self.key, start, count)

    def run(self, start: int) -> Batch:
        return self.plan.simulator.run(_world_of(self), start, self.truths(start, self.size(start)))


@lru_cache(maxsize=4)  # batches come job by job
def _world_of(job: Job) -> Record:
    return job.world


class Stretch(NamedTuple):
    """Consecutive batches of a job."""

    job: Job
    starts: range

    @property
    def microseconds(self) -> float:
        return (self.starts.stop - self.starts.start) * self.job.plan.microseconds


def batches_of(stretches: Iterable[Stretch]) -> Iterator[tuple[Job, int]]:
    return ((job, start) for job, starts in stretches for start in starts)


Tally = dict[str, NDArray[Any]]  # what is kept of a batch; no array of objects

# A function of a module, or a partial of one. It must not depend on `job.trials`: a larger run reuses its tallies.
Reducer = Callable[[Job, Batch], Tally]


def tally_batch(job: Job, start: int, reducer: Reducer) -> Tally:
    """Copied into one layout, since the order of a sum follows it and a disk or a network would change it."""
    before = refit_count()
    tally = {name: np.array(values, order="C") for name, values in reducer(job, job.run(start)).items()}
    rescues = refit_count() - before if job.plan.solver.name != "nuts" else 0
    return tally | {"rescues": np.array([rescues])} if rescues else tally


def without_optional_futility(design: Design) -> Design:
    """The design as a committee may run it: only binding futility rules are followed."""
    return design.model_copy(update={"futility": tuple(rule for rule in design.futility if rule.binding)})
