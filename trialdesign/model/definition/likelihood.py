"""The likelihood of each cell's sufficient statistics, given its parameter on the link scale."""

from collections.abc import Callable

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from trialdesign.model.datasets import Dataset
from trialdesign.model.definition.structure import Array, Tensor, Values, constant, per_arm
from trialdesign.model.definition.tails import at_log, at_log_odds
from trialdesign.protocol.design import Design
from trialdesign.protocol.world import Outcome

Declare = Callable[[str, Values], Tensor]  # makes one of the values the model's data


def statistics(design: Design, dataset: Dataset) -> Values:
    summary = dataset.data["arms"][: len(design.cells)]
    outcomes, total, exposure = (summary[name].copy() for name in ("outcomes", "total", "exposure"))
    match design.outcome.type:
        case "binary":
            return {"outcomes": outcomes, "events": total}
        case "normal":
            return {"outcomes": outcomes, "mean": total / np.maximum(outcomes, 1), "squares": summary["squares"].copy()}
    rates = {"events": total, "exposure": exposure}
    return rates | {"outcomes": outcomes} if design.outcome.dispersion else rates


def has_data(values: Values) -> Array:
    return (values["exposure" if "exposure" in values else "outcomes"] > 0).astype(float)


def observe(
    outcome: Outcome, values: Values, link: Tensor, log_variance: Tensor | None, data: Declare = per_arm
) -> None:
    """`log_variance` is that of a normal outcome, in units of the planning variance."""
    if outcome.type == "binary":
        logp = _binary(values, link, data)
    elif outcome.type == "normal":
        logp = _normal(outcome, values, link, log_variance, data)
    else:
        logp = _rate(outcome, values, link, data)
    pm.Potential("likelihood", logp.sum())


def _normal(outcome: Outcome, values: Values, link: Tensor, log_variance: Tensor, data: Declare) -> Tensor:
    """As if every outcome lay at the mean, less what their scatter about it costs."""
    assert outcome.sd is not None
    sd = constant("planning_sd", outcome.sd) * pt.exp(log_variance / 2)
    at_mean = pm.logp(pm.Normal.dist(link, sd), data("mean", values))
    return data("outcomes", values) * at_mean - data("squares", values) / (2 * sd**2)


def _binary(values: Values, link: Tensor, data: Declare) -> Tensor:
    outcomes, events = data("outcomes", values), data("events", values)
    return at_log_odds(lambda p: pm.logp(pm.Binomial.dist(outcomes, p), events), link, events, outcomes - events)


def _rate(outcome: Outcome, values: Values, link: Tensor, data: Declare) -> Tensor:
    """Exponential event times have the likelihood of a Poisson count of events."""
    events, exposure = data("events", values), data("exposure", values)
    exposed = exposure > 0
    # A mean of 0 has no gradient, so a cell without data is given a mean of 1 and then left out.
    log_mean = exposed * link + pt.log(pt.switch(exposed, exposure, 1.0))
    if not outcome.dispersion:
        return exposed * at_log(lambda mean: pm.logp(pm.Poisson.dist(mean), events), log_mean, events)
    size = pt.maximum(data("outcomes", values), 1) / constant("dispersion", outcome.dispersion)

    def negative_binomial(p: Tensor) -> Tensor:
        return pm.logp(pm.NegativeBinomial.dist(mu=size * p / (1 - p), alpha=size), events)

    return exposed * at_log_odds(negative_binomial, log_mean - pt.log(size), events, size)


def variance_about(outcome: Outcome, values: Values, cell: int, mean: Array | float) -> Array:
    """The mode of a normal cell's log variance given its mean, as a variance in units of the planning one."""
    assert outcome.sd is not None
    count = values["outcomes"][cell]
    scatter = values["squares"][cell] + count * (values["mean"][cell] - mean) ** 2
    return (1 + scatter / outcome.sd**2) / (1 + count)


def rough_likelihood(outcome: Outcome, values: Values, cell: int) -> tuple[float, float]:
    """The centre and precision of a normal curve that is like the cell's likelihood."""
    if not has_data(values)[cell]:
        return 0.0, 0.0
    if outcome.sd is not None:
        mean = values["mean"][cell]
        variance = 1.0 if outcome.sd_known else variance_about(outcome, values, cell, mean)
        return mean, values["outcomes"][cell] / (variance * outcome.sd**2)
    events = values["events"][cell] + 0.5
    if outcome.type == "binary":
        others = values["outcomes"][cell] + 1 - events
        return np.log(events / others), 1 / (1 / events + 1 / others)
    extra = outcome.dispersion / values["outcomes"][cell] if outcome.dispersion else 0.0
    return np.log(events / values["exposure"][cell]), 1 / (1 / events + extra)
