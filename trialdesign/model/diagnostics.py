"""ArviZ's verdict on a set of chains."""

import arviz as az
import numpy as np
from numpy.typing import NDArray

from trialdesign.model.agreement import Diagnostics


def diagnose(draws: NDArray[np.float64], divergences: int) -> Diagnostics:
    """`draws` are by chain, draw and coordinate."""
    columns = np.moveaxis(draws, -1, 0)
    worst = (
        np.max([az.rhat(column) for column in columns]),
        np.min([az.ess(column, method="bulk") for column in columns]),
        np.min([az.ess(column, method="tail", prob=(0.05, 0.95)) for column in columns]),
    )
    r_hat, bulk, tail = (float(figure) if np.isfinite(figure) else None for figure in worst)
    return Diagnostics(r_hat, bulk, tail, divergences, len(draws), columns[0].size)
