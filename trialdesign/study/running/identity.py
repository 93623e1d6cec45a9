"""What determines a batch's tally: the code that runs, and its inputs."""

import hashlib
import json
import sys
from dataclasses import fields
from functools import lru_cache, partial
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from types import FunctionType
from typing import Any

from trialdesign.study.running.jobs import Job, Plan, Reducer
from trialdesign.study.storage.plain import defaults_in, plain

LIBRARIES = ("numba", "llvmlite", "numpy", "scipy", "pymc", "pytensor")


def _version(distribution: str) -> str:
    try:
        return version(distribution)
    except PackageNotFoundError:  # as when a checkout is run without being installed
        return "not installed"


def _installation() -> dict[str, str]:
    package, sources = Path(__file__).parents[2], hashlib.sha256()
    for name in sorted(path.relative_to(package).as_posix() for path in package.rglob("[!.]*.py")):
        sources.update(name.encode() + hashlib.sha256((package / name).read_bytes()).digest())
    return {
        "trialdesign": _version("trialdesign-bayes"),
        "sources": sources.hexdigest()[:16],
        "python": f"{sys.version_info.major}.{sys.version_info.minor}",
    } | {name: _version(name) for name in LIBRARIES}


INSTALLATION = _installation()  # at import, since an upgrade under a running process changes the files but not its code


class _UnknownInputError(Exception):
    """Something went into the work whose content cannot be told, such as a user's own function."""


def work_key(job: Job, reducer: Reducer) -> str | None:
    """Equal only for work whose batches are equal, whatever its number of trials. None where that cannot be known."""
    inputs = {field.name: getattr(job, field.name) for field in fields(job) if field.name not in ("plan", "trials")}
    try:
        return _digest([_plan_key(job.plan), inputs, reducer])
    except _UnknownInputError:
        return None


@lru_cache(maxsize=1)  # jobs come design by design
def _plan_key(plan: Plan) -> str:
    return _digest([INSTALLATION, plan, plan.solver.name, plan.batch_size])


def _digest(inputs: object) -> str:
    described = json.dumps([plain(inputs, _function), defaults_in(inputs)])
    return hashlib.sha256(described.encode()).hexdigest()[:32]


def _function(value: Any) -> object:
    """A name tells what a function does only if its source is part of the installation."""
    if isinstance(value, partial):
        return _digest([value.func, value.args, value.keywords])
    name = f"{value.__module__}.{value.__qualname__}" if isinstance(value, FunctionType) else ""
    if not name.startswith("trialdesign.") or "<" in name:  # <lambda> and <locals> may hold values of their own
        raise _UnknownInputError
    return name
