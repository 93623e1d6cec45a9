"""The posterior of one subgroup's proportional-odds model, as weighted draws.

Its parameters are each later arm's log odds ratio against the first, and then, for the average patient, the log odds
of each category against all higher ones. The latter are independent under a Dirichlet, and nearly so here.

With F and S the chances of at most and of more than a category, and B an arm's odds ratio for lower ones, its chance
of category j is B × p[j] / (D[j − 1] × D[j]), where D = S + F × B. The flat Dirichlet prior then has the form of one
more arm, with the arms' mean effect and one patient in each category.
"""

import math

import numpy as np

from trialdesign.engine.draws import Store
from trialdesign.engine.elementary import exp_and_expm1, log_of
from trialdesign.engine.importance import sample
from trialdesign.engine.jit import Record, kernel, vector_kernel
from trialdesign.engine.laplace import BATCH, Floats, start_at
from trialdesign.engine.random import Key, subkey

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
        ("anchor", "f8", (BATCH,)),
        ("mean", "f8", (BATCH,)),
        ("scratch", "f8", (BATCH,)),
        ("below", "f8", (BATCH,)),
        ("above", "f8", (BATCH,)),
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


# The loops below vectorise only while they are short and their index is unsigned.
@vector_kernel
def _exponentiate(values: Floats, count: int, out: Floats) -> None:
    for slot in range(np.uintp(count)):
        out[slot] = exp_and_expm1(values[slot])[0]


@vector_kernel
def _effect_terms(table: Record, points: Floats, count: int, out: Floats) -> None:
    """Start `out` with the effects' prior and every power of B, and keep each row's B."""
    arms, anchor, mean = table.arms, table.anchor, table.mean
    for slot in range(np.uintp(count)):
        anchor[slot] = mean[slot] = out[slot] = 0.0
    for arm in range(1, arms):
        share, effect = table.shares[arm], points[arm - 1]
        for slot in range(np.uintp(count)):
            anchor[slot] += share * effect[slot]
        for slot in range(np.uintp(count)):
            mean[slot] += effect[slot] * (1 / arms)
    for row in range(arms + 1):
        effect = points[row - 1] if 0 < row < arms else mean[:]
        present, log_odds = 1.0 if row else 0.0, table.scratch
        power = table.sizes[row] - table.counts[row, table.categories - 1]
        for slot in range(np.uintp(count)):
            log_odds[slot] = anchor[slot] - present * effect[slot]
        for slot in range(np.uintp(count)):
            own = anchor[slot] - log_odds[slot] - mean[slot]
            out[slot] += power * log_odds[slot] - own * own * (0.5 / EFFECT_SD**2)
        _exponentiate(log_odds, count, table.odds[row])


@vector_kernel
def log_density(table: Record, points: Floats, count: int, out: Floats) -> None:
    _effect_terms(table, points, count, out)
    below, above, odds, remaining = table.below, table.above, table.scratch, 0.0
    for slot in range(np.uintp(count)):
        below[slot], above[slot] = 0.0, 1.0
    for category in range(table.categories):
        remaining += table.pooled[category]
    for cut in range(table.categories - 1):
        step, here = points[table.arms - 1 + cut], table.pooled[cut]
        for slot in range(np.uintp(count)):
            out[slot] += here * step[slot]
        _exponentiate(step, count, odds)
        for slot in range(np.uintp(count)):
            out[slot] -= remaining * log_of(1 + odds[slot], odds[slot])
        for slot in range(np.uintp(count)):
            above[slot] /= 1 + odds[slot]
        for slot in range(np.uintp(count)):
            below[slot] += above[slot] * odds[slot]
        remaining -= here
        for row in range(table.arms + 1):
            power, ratio = table.counts[row, cut] + table.counts[row, cut + 1], table.odds[row]
            if power:
                for slot in range(np.uintp(count)):
                    scale = above[slot] + below[slot] * ratio[slot]
                    out[slot] -= power * log_of(scale, scale - 1)


@kernel
def draw(table: Record, work: Record, key: Key, store: Store) -> bool:
    """Fill a store from the table, with the baseline's log odds where the cutpoints belong. False if that fails."""
    for arm in range(1, table.arms):
        start_at(work.fit, arm - 1, 0.0, math.sqrt(3 / (table.sizes[arm] + 1)))
    higher = 0.0
    for cut in range(table.categories - 2, -1, -1):
        here, higher = table.pooled[cut], higher + table.pooled[cut + 1]
        start_at(work.fit, table.arms - 1 + cut, math.log(here / higher), math.sqrt(1 / here + 1 / higher))
    rows = store.rows
    count = sample(log_density, table, work, key, rows[2:], rows[0])  # the first arm's row stays 0
    store.header[0].count = count
    return count > 0


@kernel
def find_cutpoints(table: Record, store: Store) -> None:
    """Turn the baseline of each stored draw into the first arm's cutpoints."""
    rows = store.rows
    for column in range(store.header[0].count):
        anchor, odds = 0.0, 0.0
        for arm in range(table.arms):
            anchor += table.shares[arm] * rows[1 + arm, column]
        for row in range(1 + table.arms, len(rows)):
            odds += (1 + odds) * math.exp(rows[row, column])
            rows[row, column] = math.log(odds) + anchor
