"""The number that each condition is compared with at each analysis, once spending and multiplicity are worked in."""

import math
from collections.abc import Sequence
from functools import lru_cache

from trialdesign.plan.multiplicity import adjusted_levels
from trialdesign.plan.spending import spending_levels
from trialdesign.protocol.bounds import applies, stated_bounds
from trialdesign.protocol.design import Design
from trialdesign.protocol.rules import Condition, Rule
from trialdesign.protocol.world import DelayByOutcome, mean_duration

_spending_levels = lru_cache(maxsize=256)(spending_levels)


def bounds_by_analysis(condition: Condition, rule: Rule, design: Design, reached: Sequence[float] = ()) -> list[float]:
    """NaN where the rule does not apply.

    `reached` is for a spending function in a real trial: as `information_fractions`, but what each analysis had.
    """
    analyses = design.analyses
    tried = [index for index, used in enumerate(applies(rule, analyses)) if used]
    families, ratios = _families(condition, design)
    if condition.spending:
        *planned, final = reached or information_fractions(design)
        planned.append(1.0)
        tried = [index for index in tried if not math.isnan(planned[index])]
        fractions = tuple(dict.fromkeys([*(planned[index] for index in tried), 1.0]))
        alpha, sides = _share(design.trial.alpha, families), design.trial.sides
        spent = _spending_levels(condition.spending, fractions, alpha, sides, condition.adjust, ratios, final)
        levels = [spent[fractions.index(planned[index])] for index in tried]
    else:
        stated = stated_bounds(condition, analyses)
        levels = [bound for index in tried if (bound := stated[index]) is not None]
        if condition.adjust != "none":
            levels = adjusted_levels(condition.adjust, ratios, [_share(level, families) for level in levels])
    by_index = dict(zip(tried, levels, strict=True))
    return [by_index.get(index, math.nan) for index in range(analyses)]


def information_fractions(design: Design) -> list[float]:
    """The planned share of the final analysis's information at each analysis."""
    trigger, looks = design.schedule
    outcome, most = design.outcome, float(design.trial.max_patients)
    if trigger == "events":
        most = design.trial.max_events or most
    elif trigger == "outcomes" and outcome.missing == "ignore" and isinstance(outcome.dropout, float):
        most *= 1 - outcome.dropout
    elif trigger == "enrolled" and design.accrual.pause != "until_outcomes":
        delay = outcome.delay.no_event if isinstance(outcome.delay, DelayByOutcome) else outcome.delay
        rate = design.accrual.rate[-1] if isinstance(design.accrual.rate, tuple) else design.accrual.rate
        looks = tuple(max(look - rate * mean_duration(delay), 1.0) for look in looks)
    return [*(min(look / most, 0.999) for look in looks), 1.0]


def _families(condition: Condition, design: Design) -> tuple[int, tuple[float, ...]]:
    """How many independent families the comparisons form, and each arm's allocation over the control's in one.

    Dunnett's correlation needs all controls shared, in the planned ratio. Elsewhere it is safe to count on none.
    """
    parts = design.allocation.parts
    control = parts(design.control) if design.control else 1.0
    ratios = tuple(parts(arm) / control for arm in design.arms if arm != design.control)
    subgroups = len(design.subgroups) or 1
    if condition.adjust != "dunnett":
        return 1, ratios * subgroups
    if design.is_platform or design.control is None or condition.than is not None:
        return subgroups * len(ratios), (1.0,)
    return subgroups, ratios


def _share(level: float, families: int) -> float:
    """Šidák's level for each of so many independent families."""
    return -math.expm1(math.log1p(-level) / families) if families > 1 and level < 1 else level
