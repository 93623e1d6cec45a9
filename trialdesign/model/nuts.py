"""The solver that refits the PyMC model by NUTS at every analysis. PyMC is imported at the first refit."""

import ctypes
import threading
import time
from collections.abc import Callable, Hashable
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.draws import Store, answer, new_store, open_store, stored_draws
from trialdesign.engine.jit import Record, compiled
from trialdesign.engine.random import root_key
from trialdesign.engine.solver import IDENTITY, LOG, LOGIT, PATIENT, SOLVE, Solver
from trialdesign.model.agreement import Dataset, model_key
from trialdesign.model.datasets import no_data
from trialdesign.model.quiet import quietly
from trialdesign.protocol.design import Design

DRAWS = 1_000

_LINKS = {"binary": LOGIT, "normal": IDENTITY}

# Compiled code holds only numbers, so it names a design and a seed by their place here.
_owners: list[tuple[Design, int]] = []
_places: dict[Hashable, int] = {}
_registering = threading.Lock()


def register(design: Design, seed: int) -> int:
    with _registering:
        place = _places.setdefault((model_key(design), seed), len(_owners))
        if place == len(_owners):
            _owners.append((design, seed))
        return place


def store_for(design: Design, capacity: int, owner: int, subgroups: int | None = None) -> NDArray[np.uint8]:
    """Room for draws of every subgroup, or of so many."""
    outcome, arms = design.outcome, len(design.arms)
    subgroups = subgroups or len(design.cells) // arms
    nuisances = len(outcome.categories) - 1 if outcome.categories else arms * (outcome.type == "normal")
    link, group = _LINKS.get(outcome.type, LOG), arms if outcome.categories else 0
    return new_store(link, group, subgroups * arms, subgroups * nuisances, capacity, owner)


def _keep(store: Store, link: NDArray[np.float64], nuisance: NDArray[np.float64], subgroup: int) -> None:
    """Put equally weighted draws in a store, from this subgroup on."""
    header, count = store.header[0], link.shape[1]
    own_links = link[subgroup * header["arms"] :][: header["arms"]]
    own_nuisance = nuisance[subgroup * header["nuisances"] :][: header["nuisances"]]
    store.rows[:, :count] = np.vstack([np.full(count, 1 / count), own_links, own_nuisance])
    header["count"] = count


def compiled_with_python(solve: Callable[..., None]) -> Any:
    """Compile a `solve` that calls `refit`."""
    with quietly():  # numba warns that a refit holds the interpreter's lock
        return compiled(solve, SOLVE)


def _bytes_at(address: int, size: int) -> NDArray[np.uint8]:
    return np.frombuffer((ctypes.c_uint8 * size).from_address(address), np.uint8)


def refit(store_at: tuple[int, int], data: Record, patients_at: tuple[int, int], subgroup: int, draws: int) -> None:
    """Called from compiled code, whose arrays Python can reach only by their address and length."""
    from trialdesign.model.sampler import sampler_for

    store = open_store(_bytes_at(*store_at))
    patients = _bytes_at(patients_at[0], patients_at[1] * PATIENT.itemsize).view(PATIENT)
    design, seed = _owners[store.header[0]["owner"]]
    sampler = sampler_for(design)
    with sampler.lock:
        values = sampler.load(Dataset("", data, patients))
        key = root_key(seed, *(value.tobytes() for value in values.values()))
        fit = sampler.fit(1, draws, np.random.default_rng(key))
    _keep(store, fit.link, fit.nuisance, subgroup)


def _solve(memory: NDArray[np.uint8], data: Record, patients: Record, query: Record, out: NDArray[np.float64]) -> None:
    store = open_store(memory)
    header = store.header[0]
    if header["version"] != data["version"]:
        store_at, patients_at = (memory.ctypes.data, len(memory)), (patients.ctypes.data, len(patients))
        draws = header["capacity"]
        with numba.objmode():
            refit(store_at, data, patients_at, 0, draws)
        header["version"] = data["version"]
    answer(stored_draws(store), query, out)


def nuts_solver(design: Design, seed: int, draws: int = DRAWS) -> Solver:
    """Its answers depend on the seed and on the data's content, and on nothing else."""
    return Solver("nuts", compiled_with_python(_solve), store_for(design, draws, register(design, seed)))


def refit_seconds(design: Design) -> float:
    """The time that one analysis takes, found by compiling the model and timing one. Refits do not run in parallel."""
    from trialdesign.model.sampler import sampler_for

    sampler = sampler_for(design)
    with sampler.lock:
        start = time.perf_counter()
        sampler.load(no_data(design))
        sampler.fit(1, DRAWS, np.random.default_rng(0))
        return time.perf_counter() - start
