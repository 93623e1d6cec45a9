"""The solver that refits the PyMC model by NUTS at every analysis. PyMC is imported at the first refit."""

import ctypes
import threading
import time
from collections.abc import Hashable
from typing import Any

import numba
import numpy as np
from numpy.typing import DTypeLike, NDArray

from trialdesign.engine.jit import Record, compiled
from trialdesign.engine.numerics.random import root_key
from trialdesign.engine.sampled.draws import Store, answer, new_store, open_store, stored_draws
from trialdesign.engine.solver import IDENTITY, LOG, LOGIT, PATIENT, SOLVE, Solver
from trialdesign.model.datasets import Dataset, no_data
from trialdesign.model.identity import model_key
from trialdesign.model.latents import latents_of
from trialdesign.protocol.design import Design

DRAWS = 1_000
RESCUE_DRAWS = 4_096  # for an analysis that a fast solver gives up on

_LINKS = {"binary": LOGIT, "normal": IDENTITY}

# Compiled code holds only numbers, so it names a design and a seed by their place here.
_owners: list[tuple[Design, int]] = []
_places: dict[Hashable, int] = {}
_registering = threading.Lock()
_refits = threading.local()


def refit_count() -> int:
    """The analyses that NUTS has done on this thread so far. Under a fast solver, each is one that it gave up on."""
    return getattr(_refits, "count", 0)


def register(design: Design, seed: int) -> int:
    with _registering:
        place = _places.setdefault((model_key(design), seed), len(_owners))
        if place == len(_owners):
            _owners.append((design, seed))
        return place


def registered(place: int) -> tuple[Design, int]:
    return _owners[place]


def store_for(design: Design, capacity: int, owner: int, subgroups: int | None = None) -> NDArray[np.uint8]:
    """Room for draws of every subgroup, or of so many."""
    outcome, arms = design.outcome, len(design.arms)
    subgroups = subgroups or len(design.cells) // arms
    nuisances = len(outcome.categories) - 1 if outcome.categories else arms * (outcome.type == "normal")
    link, group = _LINKS.get(outcome.type, LOG), arms if outcome.categories else 0
    latents = latents_of(design) if design.model else None
    shared = (latents.periods + latents.covariates, latents.pieces) if latents else (0, 0)
    return new_store(link, group, subgroups * arms, subgroups * nuisances, capacity, owner, shared)


def _keep(store: Store, link: NDArray[np.float64], nuisance: NDArray[np.float64], subgroup: int) -> None:
    """Put equally weighted draws in a store, from this subgroup on."""
    header, count = store.header[0], link.shape[1]
    own_links = link[subgroup * header["arms"] :][: header["arms"]]
    own_nuisance = nuisance[subgroup * header["nuisances"] :][: header["nuisances"]]
    store.rows[:, :count] = np.vstack([np.full(count, 1 / count), own_links, own_nuisance])
    header["count"] = count


def array_at(place: tuple[int, int], dtype: DTypeLike) -> NDArray[Any]:
    """Python can reach the arrays of compiled code only by their address and length."""
    address, length = place
    return np.frombuffer((ctypes.c_uint8 * (length * np.dtype(dtype).itemsize)).from_address(address), dtype)


def _refit_at(store_at: tuple[int, int], data: Record, patients_at: tuple[int, int], subgroup: int, draws: int) -> None:
    from trialdesign.model.sampling.sampler import sampler_for

    store = open_store(array_at(store_at, np.uint8))
    patients = array_at(patients_at, PATIENT)
    design, seed = registered(store.header[0]["owner"])
    sampler = sampler_for(design)
    with sampler.lock:
        values = sampler.load(Dataset("", data, patients))
        key = root_key(seed, *(value.tobytes() for value in values.values()))
        fit = sampler.sound_fit(draws, np.random.default_rng(key))
    _refits.count = refit_count() + 1
    _keep(store, fit.link, fit.nuisance, subgroup)


@numba.njit(_nrt=False)  # apart from `solve`, as numba warns of object mode in a function that drops Python's lock
def refit(store: NDArray[np.uint8], data: Record, patients: Record, subgroup: int, draws: int) -> None:
    """Fill a store with so many draws by NUTS."""
    store_at, patients_at = (store.ctypes.data, len(store)), (patients.ctypes.data, len(patients))
    with numba.objmode():
        _refit_at(store_at, data, patients_at, subgroup, draws)


def _solve(memory: NDArray[np.uint8], data: Record, patients: Record, query: Record, out: NDArray[np.float64]) -> None:
    store = open_store(memory)
    header = store.header[0]
    if header["version"] != data["version"]:
        refit(memory, data, patients, 0, header["capacity"])
        header["version"] = data["version"]
    answer(stored_draws(store), query, out)


def nuts_solver(design: Design, seed: int, draws: int = DRAWS) -> Solver:
    """Its answers depend on the seed and on the data's content, and on nothing else."""
    return Solver("nuts", compiled(_solve, SOLVE), store_for(design, draws, register(design, seed)))


def refit_seconds(design: Design, seed: int) -> float:
    """The time that one analysis takes, found by compiling the model and timing one. Refits do not run in parallel."""
    from trialdesign.model.sampling.sampler import sampler_for

    sampler = sampler_for(design)
    with sampler.lock:
        start = time.perf_counter()
        sampler.load(no_data(design))
        sampler.fit(1, DRAWS, np.random.default_rng(seed))
        return time.perf_counter() - start
