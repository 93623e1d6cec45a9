"""Densities and quantiles of a prior's components, on the link scale, where no tail rounds to 0 or 1."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import special

from trialdesign.protocol.priors import Component
from trialdesign.protocol.world import OutcomeType

Array: TypeAlias = NDArray[np.float64]

_UNDERFLOW = -600.0  # below it, a beta's or gamma's lower tail is its leading power


def is_proper(part: Component) -> bool:
    return part.family != "flat" and not (part.family == "gamma" and part.parameters[1] == 0)


def to_link(value: Any, kind: OutcomeType) -> Any:
    with np.errstate(divide="ignore"):
        return value if kind == "normal" else special.logit(value) if kind == "binary" else np.log(value)


def from_link(link: Any, kind: OutcomeType) -> Any:
    with np.errstate(over="ignore"):
        return link if kind == "normal" else special.expit(link) if kind == "binary" else np.exp(link)


def landmark(part: Component) -> tuple[float, float]:
    """The mean and SD on the link scale; a Student-t's centre and scale."""
    first, second = part.parameters[:2]
    if part.family == "beta":
        variance = special.polygamma(1, first) + special.polygamma(1, second)
        return special.digamma(first) - special.digamma(second), np.sqrt(variance)
    if part.family == "gamma":
        return special.digamma(first) - np.log(second), np.sqrt(special.polygamma(1, first))
    return first, second


def log_density(family: str, parameters: Sequence[Any], link: Array) -> Array:
    first, second, *rest = parameters
    if family == "beta":
        return first * special.log_expit(link) + second * special.log_expit(-link) - special.betaln(first, second)
    if family == "gamma":
        scaled = np.minimum(link + np.log(second), 300)
        return first * scaled - np.exp(scaled) - special.gammaln(first)
    square = ((link - first) / second) ** 2
    if family == "normal":
        return -square / 2 - np.log(second * np.sqrt(2 * np.pi))
    (df,) = rest
    return -(df + 1) / 2 * np.log1p(square / df) - special.betaln(0.5, df / 2) - np.log(second * np.sqrt(df))


def score(part: Component, link: Array) -> Array:
    """The slope of the log-density."""
    first, second, *df = part.parameters
    if part.family == "beta":
        return first * special.expit(-link) - second * special.expit(link)
    if part.family == "gamma":
        return first - np.exp(np.minimum(link + np.log(second), 300))
    gap = first - link
    return (df[0] + 1) * gap / (df[0] * second**2 + gap**2) if df else gap / second**2


def cumulative(part: Component, link: Any) -> Any:
    first, second, *df = part.parameters
    if part.family == "beta":
        near = np.maximum(-np.abs(link), _UNDERFLOW)
        own, other = np.where(link < 0, first, second), np.where(link < 0, second, first)
        tail = special.betainc(own, other, special.expit(near)) * np.exp(own * (-np.abs(link) - near))
        return np.where(link < 0, tail, 1 - tail)
    if part.family == "gamma":
        scaled = np.minimum(link + np.log(second), 300)
        near = np.maximum(scaled, _UNDERFLOW)
        return special.gammainc(first, np.exp(near)) * np.exp(first * (scaled - near))
    standard = (link - first) / second
    return special.stdtr(df[0], standard) if df else special.ndtr(standard)


def mixture_cumulative(parts: Sequence[Component], link: Any) -> Any:
    return sum(part.weight * cumulative(part, link) for part in parts) / sum(part.weight for part in parts)


def component_quantiles(part: Component, levels: Array, kind: OutcomeType) -> Array:
    """In closed form, and on the outcome's own scale."""
    first, second, *df = part.parameters
    if part.family == "beta":
        return special.betaincinv(first, second, levels)
    if part.family == "gamma":
        return special.gammaincinv(first, levels) / second
    return from_link(first + second * (special.stdtrit(df[0], levels) if df else special.ndtri(levels)), kind)


def quantiles(parts: Sequence[Component], levels: Sequence[float]) -> Array:
    """By bisection, on a stretched scale that reaches any tail."""
    centre, spread = min(map(landmark, parts), key=lambda mark: mark[1])
    low, high = np.full(len(levels), -200.0), np.full(len(levels), 200.0)
    for _ in range(60):
        middle = (low + high) / 2
        short = mixture_cumulative(parts, centre + spread * np.sinh(middle)) < levels
        low, high = np.where(short, middle, low), np.where(short, high, middle)
    return centre + spread * np.sinh(low)
