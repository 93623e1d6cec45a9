"""PyMC's log-densities on the link scale, continued to where a probability would round to 0 or 1, or a rate to 0.

A prior such as Gamma(0.001, 0.001) has half of its mass out there, and NUTS would silently leave it out.
"""

from collections.abc import Callable

import pytensor.tensor as pt

from trialdesign.model.definition.structure import Tensor

_LOG_ODDS_LIMIT = 12.0
_LOG_LIMIT = -200.0


def at_log_odds(logp: Callable[[Tensor], Tensor], log_odds: Tensor, a: Tensor, b: Tensor) -> Tensor:
    """`logp` is a function of a probability p, and is the log of a constant × p^a × (1 − p)^b."""
    near = pt.clip(log_odds, -_LOG_ODDS_LIMIT, _LOG_ODDS_LIMIT)
    beyond = a * (log_odds - near) - (a + b) * (pt.softplus(log_odds) - pt.softplus(near))
    return logp(pt.sigmoid(near)) + beyond


def at_log(logp: Callable[[Tensor], Tensor], log_value: Tensor, power: Tensor) -> Tensor:
    """`logp` is a function of a positive value, and near 0 is the log of a constant × value^power."""
    near = pt.switch(log_value > _LOG_LIMIT, log_value, _LOG_LIMIT)
    return logp(pt.exp(near)) + power * (log_value - near)
