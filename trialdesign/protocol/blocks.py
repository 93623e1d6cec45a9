"""The permuted block that holds an allocation ratio."""

import math
from fractions import Fraction

from trialdesign.protocol.base import MAX_BLOCK
from trialdesign.protocol.design import Design


def smallest_block(design: Design) -> dict[str, int] | None:
    """Patients of each arm in the smallest block that holds `ratio`; None if it would pass the limit."""
    ratio = {arm: design.allocation.parts(arm) for arm in design.arms}
    least = min(ratio.values())
    parts = {arm: Fraction(ratio[arm] / least).limit_denominator(MAX_BLOCK) for arm in design.arms}
    unit = math.lcm(*(part.denominator for part in parts.values()))
    counts = {arm: int(part * unit) for arm, part in parts.items()}
    exact = all(math.isclose(part, ratio[arm] / least, rel_tol=1e-9) for arm, part in parts.items())
    return counts if exact and sum(counts.values()) <= MAX_BLOCK else None


def block_counts(design: Design) -> dict[str, int]:
    """Patients of each arm in a block while all are open, for a design with `method = "blocks"`."""
    counts = smallest_block(design)
    if counts is None:
        raise ValueError(f"no block of at most {MAX_BLOCK:,} patients holds the ratio")
    repeats = (design.allocation.block_size or 0) // sum(counts.values()) or 1
    return {arm: count * repeats for arm, count in counts.items()}
