"""What a condition's `above`, `below`, `final` and `at` mean at each analysis."""

from trialdesign.protocol.rules import Condition, Rule, Section

PREDICTIVE = ("success_now", "success_at_max")
P_VALUES = ("z", "t", "log_rank")


def crosses_above(condition: Condition, section: Section) -> bool:
    """Whether the condition holds above its bound. With `final` or `spending` alone, the section decides."""
    if condition.above is not None or condition.below is not None:
        return condition.above is not None
    if condition.test in P_VALUES:
        return section == "futility"
    return section in ("efficacy", "equivalence") or condition.probability in ("worst", "equivalent")


def stated_bounds(condition: Condition, analyses: int) -> list[float | None]:
    """The bound at each analysis, the final one last; None where the file gives none."""
    stated = condition.above if condition.above is not None else condition.below
    bounds: list[float | None] = list(stated) if isinstance(stated, tuple) else [stated] * analyses
    if condition.final is not None:
        bounds[-1] = condition.final
    if condition.probability in PREDICTIVE:  # a list for these may leave the final analysis out
        bounds = [*bounds[: analyses - 1], None]
    return bounds


def applies(rule: Rule, analyses: int) -> list[bool]:
    """Whether the rule is tried at each analysis: all of its conditions need a bound there."""
    bounded = [stated_bounds(condition, analyses) for condition in rule.conditions if condition.spending is None]
    chosen = range(1, analyses + 1) if rule.at is None else {*rule.at, *([analyses] if rule.final is not None else [])}
    return [index + 1 in chosen and all(bounds[index] is not None for bounds in bounded) for index in range(analyses)]
