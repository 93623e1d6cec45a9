"""The Lai–Robbins rate: how fast regret must grow, in the long run, under any rule that learns every truth."""

from scipy import special

from trialdesign.protocol.claims import beats
from trialdesign.protocol.design import Design
from trialdesign.protocol.scenario import Scenario
from trialdesign.protocol.truth import is_drawn, true_values


def lai_robbins_rate(design: Design, scenario: Scenario) -> float | None:
    """C in regret ≥ (C + o(1)) ln(patients): the sum over inferior arms of gap / KL(arm, best).

    None unless the arms are a stationary bandit with one best arm. Missing outcomes and unknown SDs only
    slow learning, so the rate is a lower bound there too.
    """
    outcome = design.outcome
    stationary = not (scenario.drift or design.is_platform or any(map(is_drawn, scenario.truth.values())))
    if outcome.type not in ("binary", "normal") or design.subgroups or not stationary:
        return None
    truths = dict(zip(design.arms, true_values(design, scenario), strict=True))
    best = (max if outcome.higher_is_better else min)(truths.values())
    inferior = {arm: truth for arm, truth in truths.items() if beats(best, truth, outcome)}
    if len(inferior) != len(truths) - 1:
        return None
    rate = sum(abs(best - truth) / _divergence(design, scenario, arm, truth, best) for arm, truth in inferior.items())
    return float(rate) or None  # 0: one arm, or a best arm that never fails


def _divergence(design: Design, scenario: Scenario, arm: str, truth: float, best: float) -> float:
    """Kullback and Leibler's, from the arm as it is to the same arm with the best mean."""
    if design.outcome.type == "binary":
        return special.rel_entr(truth, best) + special.rel_entr(1 - truth, 1 - best)
    sd = (scenario.sd.get(arm) if isinstance(scenario.sd, dict) else scenario.sd) or design.outcome.sd
    assert sd is not None
    return (best - truth) ** 2 / (2 * sd**2)
