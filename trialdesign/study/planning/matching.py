"""The size of the fixed trial that has the same power as a design."""

import math
from collections.abc import Callable, Sequence

from trialdesign.protocol.base import MAX_PATIENTS
from trialdesign.protocol.comparator import fixed_design
from trialdesign.protocol.design import Design, Protocol
from trialdesign.study.planning.power import PowerCurve, block_of, scaled_designs, size_for
from trialdesign.study.planning.rates import Rate
from trialdesign.study.planning.variants import prefixes

RUNG, RUNGS = 1.25, 10  # fixed trials are run at sizes this far apart, and at most so many steps from the design's
TOO_SURE = 0.999  # a higher power cannot be matched to a size
UNMATCHED = math.nan, math.nan


def fixed_designs(protocols: Sequence[Protocol], lead: str) -> Callable[[int], Design | None]:
    prefix, source = next(pair for pair in zip(prefixes(protocols), protocols, strict=True) if lead.startswith(pair[0]))
    design_at = scaled_designs(source, lead.removeprefix(prefix))
    return lambda size: fixed_design(design) if (design := design_at(size)) else None


def matching_size(curve: PowerCurve, scenario: str, power: Rate, lead: Design) -> tuple[float, float]:
    """With its standard error. Along a ladder of sizes that all scenarios share, the probit is linear in their root."""
    if not 2 * lead.trial.alpha < power.estimate < TOO_SURE:
        return UNMATCHED
    sizes, alpha = _ladder(lead), lead.trial.alpha / lead.trial.sides
    low, high, aim = -1, len(sizes), float(lead.trial.max_patients)
    seen: dict[int, float] = {}
    while high - low > 1:
        place = min(range(low + 1, high), key=lambda each: abs(math.log(sizes[each] / aim)))
        if (point := curve.at(sizes[place])) is None:
            break
        if scenario not in point.powers:  # most rungs serve only some of the scenarios
            point.powers.update(curve.powers(point.bounds, {scenario: curve.scenarios[scenario]}))
        seen[place] = point.powers[scenario].probit
        low, high = (low, place) if seen[place] >= power.probit else (place, high)
        bracket = high - low == 1 and low in seen and high in seen
        first, second = (low, high) if bracket else (place, min(seen, key=lambda each: abs(each - place) or math.inf))
        gap = math.sqrt(sizes[second]) - math.sqrt(sizes[first])
        if gap and (slope := (seen[second] - seen[first]) / gap) > 0:
            root = math.sqrt(sizes[first]) + (power.probit - seen[first]) / slope
            if bracket or RUNG**-0.25 < root / math.sqrt(sizes[place]) < RUNG**0.25:  # within half a rung
                error = math.sqrt(2) * math.hypot(power.probit_error, point.bounds.probit_error)
                return root**2, 2 * root * error / slope
        aim = size_for(power.probit, sizes[place], seen[place], alpha)
    return UNMATCHED


def _ladder(lead: Design) -> list[int]:
    most, block = lead.trial.max_patients, block_of(fixed_design(lead))
    rungs = {max(round(most * RUNG**k / block), 1) * block if k else most for k in range(-RUNGS, RUNGS + 1)}
    return sorted(size for size in rungs if size <= MAX_PATIENTS)
