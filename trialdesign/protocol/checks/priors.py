"""Checks of distributions, as priors and as drawn truths."""

from trialdesign.protocol.base import MAX_COMPONENTS
from trialdesign.protocol.checks.common import OUTCOME_NAMES, required, sums_to_one, unused
from trialdesign.protocol.checks.evidence import check_evidence
from trialdesign.protocol.evidence import MOST_FITTED
from trialdesign.protocol.priors import Beta, Distribution, Evidence, Historical, Mixture, Normal, Part, Prior, parts_of
from trialdesign.protocol.problems import Faults, gather, listed, shown, under
from trialdesign.protocol.world import Outcome

FAMILIES = {
    "binary": ("beta", "logit_normal"),
    "normal": ("normal", "student_t"),
    "count": ("gamma", "lognormal"),
    "time_to_event": ("gamma", "lognormal"),
}
_LARGEST_LOG = 50


def check_prior(prior: Prior, outcome: Outcome) -> Faults:
    if outcome.type == "ordinal":
        yield (), "an ordinal outcome takes no prior on an arm"
        return
    parts = parts_of(prior)
    for index, part in enumerate(parts):
        faults = gather(
            check_evidence(part, outcome)
            if isinstance(part, Evidence)
            else check_distribution(part, FAMILIES[outcome.type], OUTCOME_NAMES[outcome.type]),
            _place(part, isinstance(prior, Mixture)),
            _has_a_mean(part, prior),
        )
        yield from under(("mixture", index) if isinstance(prior, Mixture) else (), faults)
    if isinstance(prior, Mixture):
        if all(part.weight is not None for part in parts):
            yield from sums_to_one((part.weight or 0.0 for part in parts), ("mixture",), "weights")
        fitted = sum(isinstance(part, Historical) for part in parts)
        if most_components(prior) > MAX_COMPONENTS:
            message = f"has more than the limit of {MAX_COMPONENTS} components, the robust one included"
            yield ("mixture",), message + f"; a historical part counts as {MOST_FITTED}" * bool(fitted)


def most_components(prior: Prior) -> int:
    return sum(MOST_FITTED if isinstance(part, Historical) else 1 for part in parts_of(prior)) + bool(prior.robust)


def check_distribution(part: Distribution, families: tuple[str, ...], purpose: str) -> Faults:
    if part.dist not in families:
        yield ("dist",), f"does not suit {purpose}; use {listed(map(shown, families), 'or')}"
    if isinstance(part, Beta) and {key for key in ("a", "b", "mean", "ess") if part.given(key)} not in (
        {"a", "b"},
        {"mean", "ess"},
    ):
        yield (), "a beta distribution takes `a` and `b`, or `mean` and `ess`"
    if isinstance(part, Normal) and part.dist != "normal" and abs(part.mean) > _LARGEST_LOG:
        yield (
            ("mean",),
            f"is the mean of the {'logarithm' if part.dist == 'lognormal' else 'log odds'}, and too extreme",
        )


def _place(part: Part, in_mixture: bool) -> Faults:
    if not in_mixture:
        yield from unused(part, ["weight"], "outside a mixture")
        return
    yield from required(part, "weight", "for each part of a mixture")
    if part.given("robust"):
        yield ("robust",), "belongs beside `mixture`, not inside it"


def _has_a_mean(part: Part, prior: Prior) -> Faults:
    """The robust component is centred on the prior's mean."""
    if isinstance(part, Normal) and part.dist == "lognormal" and prior.robust and part.sd**2 / 2 > _LARGEST_LOG:
        yield ("sd",), "is so wide that the prior has no usable mean for `robust` to centre on"
