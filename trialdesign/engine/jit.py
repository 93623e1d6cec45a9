"""How the engine is compiled and cached."""

import hashlib
import os
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import numba
import numpy as np
import platformdirs
from numba.core.errors import NumbaExperimentalFeatureWarning

from trialdesign.engine.linking import WholeProgram, register

Record: TypeAlias = Any  # one element of a structured array; compiled code passes it as a pointer
at: Any = np.uintp  # marks an index as not negative, which spares an inner loop numba's test for counting from the end
Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels never allocate, so reference counting is dropped: it would cost more than many of them do.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy"}


def kernel(function: Function) -> Function:
    """A function that compiled code can call. Called from Python, it runs uncompiled."""
    register(function, _OPTIONS | {"forceinline": False, "fastmath": False})
    return function


def inline_kernel(function: Function) -> Function:
    """A kernel for inner loops, where a call would cost as much as the work."""
    register(function, _OPTIONS | {"forceinline": True, "fastmath": False})
    return function


def fused_kernel(function: Function) -> Function:
    """An inline kernel that may fuse a multiplication with an addition, but keeps the order of its sums."""
    register(function, _OPTIONS | {"forceinline": True, "fastmath": {"contract"}})
    return function


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that its loops vectorise. Infinities and NaN keep their meaning."""
    register(function, _OPTIONS | {"forceinline": False, "fastmath": {"reassoc", "contract", "arcp", "nsz"}})
    return function


def _digest(sources: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()[:16]


@cache
def fingerprint() -> str:
    """Changes whenever any source file of the engine does."""
    return _digest(Path(__file__).parent.rglob("*.py"))


@cache
def _cache_folder(function: Callable[..., Any]) -> Path | None:
    """Named after the engine and the files beside an entry point, since numba notices edits to its own file only.

    None if it cannot be written: numba's other folders are not so named.
    """
    beside = _digest(Path(function.__code__.co_filename).parent.glob("*.py"))
    folder = platformdirs.user_cache_path("trialdesign") / f"engine-{fingerprint()}" / beside
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder if os.access(folder, os.W_OK) else None


def awaits_caching(function: Callable[..., Any]) -> bool:
    """Whether the entry point can be kept, and has not been yet."""
    folder = _cache_folder(function)
    return folder is not None and not any(folder.rglob(f"*.{function.__name__}-*.nbi"))


@cache
def compiled(function: Callable[..., Any], signature: Any) -> Any:
    """An entry point into the engine, compiled at first use and then kept in the user's cache folder."""
    folder = _cache_folder(function)
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        dispatcher = numba.njit(cache=folder is not None, nogil=True, pipeline_class=WholeProgram, **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = previous
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NumbaExperimentalFeatureWarning)  # a solver is passed as a function
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher
