"""The tilt bound (Sklar and Yang, arXiv 2212.10042): how far an error can rise between simulated points.

If an event has probability f at θ, then by Hölder's inequality, for any q ≥ 1, its probability at θ + v is at most
f^(1 − 1/q) × exp(N × g), where g = (A(θ + qv) − A(θ)) / q − (A(θ + v) − A(θ)), A is the log-partition function of
one patient's outcome and N is the most patients. Each patient is on one arm, so the greatest g of any arm serves
whatever the allocation and the stopping rule.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import special

from trialdesign.protocol.design import Design
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.truth import hazard
from trialdesign.protocol.world import mean_duration

Floats = NDArray[np.float64]

ORDERS = 1 + np.geomspace(1e-3, 1e4, 400)[:, np.newaxis]  # q: each gives a valid bound, and the least is taken


def obstacle(design: Design, scenario: Scenario) -> str | None:
    """Why the bound is not given: the outcome must be of a one-parameter exponential family."""
    outcome = design.outcome
    if outcome.type == "ordinal":
        return "an ordinal outcome under proportional odds is not of a one-parameter exponential family"
    if any((scenario.covariate_effects or {}).values()):
        return "covariates give each patient a truth of their own"
    dispersion = outcome.dispersion if scenario.dispersion is None else scenario.dispersion
    if outcome.type == "count" and (dispersion or not isinstance(outcome.exposure, float)):
        return "counts need to be Poisson with one exposure for all"
    if outcome.type == "time_to_event":
        curves = [hazard(design, scenario, cell) for cell in range(len(design.cells))]
        if any(curve.shape != 1 or len(curve.rates) > 1 for curve in curves):
            return "event times need a constant hazard"
    return None


def tilt_bound(
    design: Design, scenario: Scenario, error: float, values: Sequence[float], edges: Sequence[Sequence[float]]
) -> float:
    """From an upper limit on the error at the arms' `values`, one that holds all the way to each of `edges`.

    An arm's g grows with its distance from the simulated point, so the edges are the worst places.
    """
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        gaps = np.array([_gap(design, scenario, np.array(values), np.array(edge)) for edge in edges])
        growth = np.where(np.isfinite(gaps), gaps, np.inf).max(axis=(0, 2))
        logs = (1 - 1 / ORDERS[:, 0]) * np.log(error) + design.trial.max_patients * growth
    return float(np.exp(min(logs.min(), 0.0)))


def _gap(design: Design, scenario: Scenario, start: Floats, end: Floats) -> Floats:
    """g, by order and arm. `rise(t)` is A(θ + tv) − A(θ)."""
    outcome = design.outcome
    if outcome.type == "normal":
        sd = np.min(list(scenario.sd.values()) if isinstance(scenario.sd, dict) else scenario.sd or outcome.sd or 1.0)
        return (ORDERS - 1) * ((end - start) / sd) ** 2 / 2

    def rise(times: Floats | float) -> Floats:
        if outcome.type == "binary":
            return np.logaddexp(np.log1p(-start), np.log(start) + times * (special.logit(end) - special.logit(start)))
        if outcome.type == "count":
            return mean_duration(outcome.exposure) * start * np.expm1(times * np.log(end / start))
        return -np.log1p(times * (end / start - 1))  # of the uncensored time, from which all that is seen follows

    return rise(ORDERS) / ORDERS - rise(1.0)
