"""ArviZ's verdict on a set of chains."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Diagnostics:
    """ArviZ's, the worst over the model's free variables. None where a chain never moved."""

    r_hat: float | None
    ess_bulk: float | None
    ess_tail: float | None
    divergences: int
    chains: int
    draws: int  # of all chains together


def diagnose(draws: NDArray[np.float64], divergences: int) -> Diagnostics:
    """`draws` are by chain, draw and coordinate."""
    import arviz as az

    columns = np.moveaxis(draws, -1, 0)
    worst = (
        np.max([az.rhat(column) for column in columns]),
        np.min([az.ess(column, method="bulk") for column in columns]),
        np.min([az.ess(column, method="tail", prob=(0.05, 0.95)) for column in columns]),
    )
    r_hat, bulk, tail = (float(figure) if np.isfinite(figure) else None for figure in worst)
    return Diagnostics(r_hat, bulk, tail, divergences, len(draws), columns[0].size)
