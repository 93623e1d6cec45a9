"""Each fast solver's own log-density beside the model's logp. Each pair of arrays must differ by a constant."""

from collections.abc import Callable, Iterator

import numpy as np

from trialdesign.model import exact, independent, laplace, proportional_odds
from trialdesign.model.agreement import Dataset
from trialdesign.model.sampler import Sampler
from trialdesign.model.structure import UNBOUNDED, Array, Values
from trialdesign.protocol.design import Design

Pairs = Iterator[tuple[str, Array, Array]]  # what it is about, the solver's values, the model's

_OFFSETS = np.array([-5.0, -2.5, -1.0, 0.0, 0.7, 2.0, 4.5])  # in posterior SDs
_WIDEST = 4.0  # on a logarithmic scale: past five times this, a rate's log-density would overflow


def _exact(design: Design, dataset: Dataset, sampler: Sampler, values: Values) -> Pairs:
    for index, cell in enumerate(design.cells):
        if UNBOUNDED in values and values[UNBOUNDED][index]:
            continue
        links = _links(design, values, index)
        coordinates, own, log_slope = independent.free_coordinates(design, values, index, links)
        points = np.zeros((len(links), sampler.size))
        points[:, coordinates] = own
        # Given the mean, the log variance's density has one shape, so its height at the mode stands for its area.
        logp = np.array([sampler.density(point)[0] for point in points]) - log_slope
        yield f"arm {cell.name}", exact.log_density(design, dataset.data, index, links), logp


def _links(design: Design, values: Values, cell: int) -> Array:
    widest = np.inf if design.outcome.type == "normal" else _WIDEST
    marks = independent.regions(design, values, cell)
    return np.concatenate([centre + min(spread, widest) * _OFFSETS for centre, spread in marks])


def _laplace(design: Design, dataset: Dataset, sampler: Sampler, values: Values) -> Pairs:
    points = np.random.default_rng(0).normal(scale=1.5, size=(24, sampler.size))
    own = laplace.log_density(design, dataset, *proportional_odds.unstandardised(values, points))
    yield "the arms together", own, np.array([sampler.density(point)[0] for point in points])


DENSITY_PAIRS: dict[str, Callable[[Design, Dataset, Sampler, Values], Pairs]] = {"exact": _exact, "laplace": _laplace}
