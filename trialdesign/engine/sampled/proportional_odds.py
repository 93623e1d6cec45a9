"""The posterior of one subgroup's proportional-odds model, as weighted draws.

Its parameters are each later arm's log odds ratio against the first, and then, for the average patient, the log odds
of each category against all higher ones. The latter are independent under a Dirichlet, and nearly so here.

With F and S the chances of at most and of more than a category, and B an arm's odds ratio for lower ones, its chance
of category j is B × p[j] / (D[j − 1] × D[j]), where D = S + F × B. The flat Dirichlet prior then has the form of one
more arm, with the arms' mean effect and one patient in each category.
"""

import math

import numpy as np

from trialdesign.engine.jit import Record, at, kernel, vector_kernel
from trialdesign.engine.numerics import vectors
from trialdesign.engine.numerics.elementary import exp_and_expm1, log_of
from trialdesign.engine.numerics.random import Key, subkey
from trialdesign.engine.sampled.draws import Store
from trialdesign.engine.sampled.importance import sample
from trialdesign.engine.sampled.laplace import BATCH, Floats, start_at

EFFECT_SD = math.pi / math.sqrt(3)  # that of the log odds of a uniform probability
_ROWS, _CATEGORIES = 31, 24

TABLE = np.dtype(
    [
        ("arms", "i8"),
        ("categories", "i8"),
        ("counts", "f8", (_ROWS, _CATEGORIES)),  # the prior's row follows the arms'
        ("sizes", "f8", (_ROWS,)),
        ("shares", "f8", (_ROWS,)),  # each arm's in the average patient
        ("pooled", "f8", (_CATEGORIES,)),
        ("odds", "f8", (_ROWS, BATCH)),
        ("product", vectors.PRODUCT),
        *((name, "f8", (BATCH,)) for name in ("anchor", "mean", "scratch", "below", "above")),
    ]
)


@kernel
def tabulate(table: Record, data: Record, patients: Record, first_arm: int) -> Key:
    """Count one subgroup's outcomes. Returns a key that depends on the counts alone."""
    arms, start, end = table.arms, len(patients), 0
    for row in range(arms + 1):
        for category in range(table.categories):
            table.counts[row, category] = row == arms
    for arm in range(first_arm, first_arm + arms):
        start, end = min(start, data.arms[arm].first), max(end, data.arms[arm].last)
    for row in range(start, min(end, data.enrolled)):
        patient = patients[row]
        if 0 <= patient.arm - first_arm < arms and patient.seen >= max(data.oldest, 0):
            summary = data.arms[patient.arm]
            table.counts[patient.arm - first_arm, int(patient.value)] += summary.first <= row < summary.last
    key, total = Key(0), 0.0
    for row in range(arms + 1):
        table.sizes[row] = 0.0
        for category in range(table.categories):
            count = table.counts[row, category]
            table.sizes[row] += count
            table.pooled[category] = count + (table.pooled[category] if row else 0.0)
            key, total = subkey(key, int(count)), total + count
    for row in range(arms):
        table.shares[row] = (table.sizes[row] + 1) / (total - table.categories + arms)
    return key


@vector_kernel
def _effect_terms(table: Record, points: Floats, count: int, out: Floats) -> None:
    """Start `out` with the effects' prior and every power of B, and keep each row's B."""
    arms, anchor, mean = table.arms, table.anchor[:], table.mean[:]
    vectors.fill(0.0, count, anchor)
    vectors.fill(0.0, count, mean)
    vectors.fill(0.0, count, out)
    vectors.add_combination(table.shares[1:arms], points, count, anchor)
    for arm in range(1, arms):
        vectors.add_multiple(1 / arms, points[arm - 1], count, mean)
    for row in range(arms + 1):
        effect = points[row - 1] if 0 < row < arms else mean
        present, log_odds = 1.0 if row else 0.0, table.scratch[:]
        power = table.sizes[row] - table.counts[row, table.categories - 1]
        for slot in range(at(count)):
            log_odds[slot] = anchor[slot] - present * effect[slot]
        for slot in range(at(count)):
            own = anchor[slot] - log_odds[slot] - mean[slot]
            out[slot] += power * log_odds[slot] - own * own * (0.5 / EFFECT_SD**2)
        vectors.exponentiate(log_odds, count, table.odds[row])


@vector_kernel
def _divide(table: Record, power: float, below: Floats, above: Floats, ratio: Floats, count: int, out: Floats) -> None:
    """Divide the density by this power of above + below × ratio."""
    factors = table.product.factors
    for slot in range(at(count)):
        factors[slot], size = vectors.split(above[slot] + below[slot] * ratio[slot])
        out[slot] -= power * size
    vectors.multiply(table.product, int(power), count)


@vector_kernel
def log_density(table: Record, points: Floats, count: int, out: Floats) -> None:
    _effect_terms(table, points, count, out)
    below, above, odds, ones, remaining = table.below[:], table.above[:], table.scratch[:], table.anchor[:], 0.0
    vectors.fill(0.0, count, below)
    vectors.fill(1.0, count, above)
    vectors.fill(1.0, count, ones)
    for category in range(table.categories):
        remaining += table.pooled[category]
    for cut in range(table.categories - 1):
        step, here = points[table.arms - 1 + cut], table.pooled[cut]
        vectors.add_multiple(here, step, count, out)
        vectors.exponentiate(step, count, odds)
        _divide(table, remaining, odds, ones, ones, count, out)
        for slot in range(at(count)):
            left = above[slot] / (1 + odds[slot])
            above[slot], below[slot] = left, below[slot] + left * odds[slot]
        remaining -= here
        for row in range(table.arms + 1):
            power = table.counts[row, cut] + table.counts[row, cut + 1]
            if power:
                _divide(table, power, below, above, table.odds[row], count, out)
    vectors.subtract_log(table.product, count, out)


@kernel
def draw(table: Record, work: Record, key: Key, glance: bool, store: Store) -> bool:
    """Fill a store from the table, with the baseline's log odds where the cutpoints belong. False if that fails."""
    for arm in range(1, table.arms):
        start_at(work.fit, arm - 1, 0.0, math.sqrt(3 / (table.sizes[arm] + 1)))
    higher = 0.0
    for cut in range(table.categories - 2, -1, -1):
        here, higher = table.pooled[cut], higher + table.pooled[cut + 1]
        start_at(work.fit, table.arms - 1 + cut, math.log(here / higher), math.sqrt(1 / here + 1 / higher))
    rows = store.rows
    count = sample(log_density, table, work, key, glance, rows[2:], rows[0])  # the first arm's row stays 0
    store.header[0].count = count
    return count > 0


@vector_kernel
def find_cutpoints(table: Record, store: Store) -> None:
    """Turn the baseline of each stored draw into the first arm's cutpoints."""
    rows, odds, count = store.rows, store.spare, store.header[0].count
    vectors.fill(0.0, count, odds)
    for row in range(1 + table.arms, len(rows)):
        cuts = rows[row]
        for draw in range(at(count)):
            odds[draw] += (1 + odds[draw]) * exp_and_expm1(cuts[draw])[0]
        for draw in range(at(count)):
            cuts[draw] = log_of(odds[draw], odds[draw] - 1)
        vectors.add_combination(table.shares[: table.arms], rows[1:], count, cuts)
