"""Which of a comparison's differences count as gains or losses."""

import numpy as np
import pandas as pd

from trialdesign.study.planning.comparison import Comparison
from trialdesign.study.scoring.precision import Z

JUDGED = {"power": 1, "sample_size": -1, "duration": -1, "patients_on_inferior": -1}  # the sign of a gain
NEGLIGIBLE = 0.005  # of power; of the others, as a share of their mean
UNDERSPENT = 0.8  # an error below this share of another is not the same error


def judged_pairs(result: Comparison) -> list[pd.DataFrame]:
    """The differences of each pair of designs, with two more columns.

    `sign` is 1 for a clear gain and −1 for a clear loss. `error` is the standard error behind the interval.
    """
    rows = result.differences[result.differences.metric.isin(list(JUDGED))]
    means = {(row.design, row.scenario, row.metric): row.estimate for row in result.metrics.itertuples()}
    scale = [1 if row.metric == "power" else means[row.against, row.scenario, row.metric] for row in rows.itertuples()]
    clear = ((rows.lower > 0) | (rows.upper < 0)) & (rows.estimate.abs() > NEGLIGIBLE * np.array(scale))
    sign = clear * rows.metric.map(JUDGED) * np.sign(rows.estimate)
    judged = rows.assign(sign=sign, error=(rows.upper - rows.lower) / (2 * Z))
    return [pair for _, pair in judged.groupby(["gain", "against"], sort=False)]


def underspending(result: Comparison) -> list[str]:
    """The designs for which no bound spends nearly all of alpha."""
    return [name for name, found in result.searches.items() if found.error.estimate < UNDERSPENT * found.level]


def have_unlike_errors(result: Comparison, first: str, second: str) -> bool:
    errors = [result.searches[name].error.estimate for name in (first, second) if name in result.searches]
    return bool(errors) and min(errors) < UNDERSPENT * max(errors)
