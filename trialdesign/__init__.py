"""Plan Bayesian adaptive clinical trials: a protocol file in, operating characteristics out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from trialdesign.api import *  # noqa: F403


def __getattr__(name: str) -> Any:
    """The API is imported at first use, so that `trialdesign --help` does not wait for numba and pandas."""
    if name.startswith("_") and name != "__all__":
        raise AttributeError(name)
    api = import_module("trialdesign.api")
    if name != "__all__" and name not in api.__all__:
        raise AttributeError(f"module 'trialdesign' has no attribute {name!r}")
    return getattr(api, name)


def __dir__() -> list[str]:
    return __getattr__("__all__")
