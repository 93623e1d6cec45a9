"""Conflict between an arm's prior and its data, by Box's prior predictive tail probability."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from trialdesign.engine.jit import Record
from trialdesign.model.evidence.distributions import component_quantiles, from_link, quantiles
from trialdesign.model.priors import arm_prior
from trialdesign.protocol.design import Design
from trialdesign.protocol.world import Outcome

CONFLICT = 0.05  # a two-sided tail probability under this is called a conflict
_Z = np.linspace(-7.5, 7.5, 3001)  # the prior is summed over its quantiles at these normal scores
_WEIGHTS = np.exp(-(_Z**2) / 2) / np.exp(-(_Z**2) / 2).sum()


def conflicts(design: Design, data: Record) -> pd.DataFrame:
    """For each arm with data and a stated prior. The robust part is left out: it is there to absorb a conflict."""
    rows, outcome = [], design.outcome
    for cell, summary in zip(design.cells, data["arms"], strict=False):
        prior = design.arms[cell.arm].prior
        size = summary["exposure" if outcome.type in ("count", "time_to_event") else "outcomes"]
        if prior is None or not size or cell.arm not in design.arms_with_priors:
            continue
        plain = design.arms[cell.arm].model_copy(update={"prior": prior.model_copy(update={"robust": 0.0})})
        parts = arm_prior(design.model_copy(update={"arms": {cell.arm: plain}}), cell.arm)
        values = np.concatenate([component_quantiles(part, special.ndtr(_Z), outcome.type) for part in parts])
        values = values.clip(max=1e130)  # a vague lognormal's tail overflows
        weights = np.concatenate([part.weight * _WEIGHTS for part in parts])
        median = from_link(quantiles(parts, [0.5])[0], outcome.type)
        at_most, under = (
            _at_most(outcome, summary, values, summary["total"] - gap) @ weights for gap in _gaps(outcome)
        )
        tail = min(1.0, 2 * min(at_most, max(1 - under, 0.0)))
        rows.append((cell.name, median, summary["total"] / size, tail, tail < CONFLICT))
    return pd.DataFrame(rows, columns=["arm", "prior_median", "observed", "p_value", "conflict"])


def _gaps(outcome: Outcome) -> tuple[int, int]:
    """The observed total lies in both tails, where it is a whole number."""
    return 0, int(outcome.type != "normal")


def _at_most(outcome: Outcome, summary: Record, values: NDArray[Any], total: float) -> NDArray[Any]:
    """The chance of so low a total, for each value of the parameter. Events count as Poisson, given the exposure."""
    count = summary["outcomes"]
    if outcome.sd is not None:
        variance = outcome.sd**2 if outcome.sd_known else (outcome.sd**2 + summary["squares"]) / count
        gap = (total / count - values) / math.sqrt(variance / count)
        return special.ndtr(gap) if outcome.sd_known else special.stdtr(count, gap)
    if total < 0:
        return np.zeros(len(values))
    if outcome.type == "binary":
        return special.bdtr(total, int(count), values)
    if not outcome.dispersion:
        return special.pdtr(total, values * summary["exposure"])
    size = count / outcome.dispersion
    return special.betainc(size, total + 1, size / (size + values * summary["exposure"]))
