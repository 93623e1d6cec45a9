"""ArviZ's verdict on a set of chains. Nothing is imported until one is asked for."""

from dataclasses import dataclass
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

from trialdesign.model.quiet import quietly

Array = NDArray[np.float64]


@dataclass(frozen=True)
class Diagnostics:
    """ArviZ's, the worst over the model's free variables. None where a chain never moved."""

    r_hat: float | None
    ess_bulk: float | None
    ess_tail: float | None
    divergences: int
    chains: int
    draws: int  # of all chains together


def _arviz() -> ModuleType:
    """PyMC's alias of ArviZ's statistics. From ArviZ 1 it leaves out the plots, which take a second to import."""
    from pymc import stats

    return stats


def diagnose(draws: Array, divergences: int) -> Diagnostics:
    """`draws` are by chain, draw and coordinate."""
    columns = np.moveaxis(draws, -1, 0)
    with quietly():
        worst = (
            np.max([_arviz().rhat(column) for column in columns]),
            np.min([_arviz().ess(column, method="bulk") for column in columns]),
            np.min([_arviz().ess(column, method="tail", prob=(0.05, 0.95)) for column in columns]),
        )
    r_hat, bulk, tail = (float(figure) if np.isfinite(figure) else None for figure in worst)
    return Diagnostics(r_hat, bulk, tail, divergences, len(draws), columns[0].size)


def effective_draws(values: Array, method: str) -> float:
    """Of values by chain and draw. It is never more than there are, and 0 if they never vary."""
    if not np.ptp(values) > 0:  # ArviZ counts every draw of a constant as effective
        return 0.0
    with quietly():
        return min(float(np.nan_to_num(_arviz().ess(values, method=method))), values.size)
