"""What the solver says of each arm and each effect."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from trialdesign.engine.solver import EXCEEDS, HIGHEST, IDENTITY, LOG, LOGIT, LOWEST, MEAN, NO_ARM, VARIANCE
from trialdesign.model.check.questions import Question, ask, questions
from trialdesign.model.datasets import Dataset
from trialdesign.study.monitoring.stepper import Standing, Stepper

TAILS = (0.975, 0.025)  # the probability above each end of a 95% interval
CURVE_TAILS = (0.999, 0.001)
CURVE_POINTS = 60
COLUMNS = ["mean", "lower", "upper", "prob_best", "prob_better", "versus", "effect", "effect_lower", "effect_upper"]

Tail = Callable[[float], float]


class Posterior:
    """At the stepper's present. An effect is a difference, or a ratio whose logarithm has that posterior mean."""

    def __init__(self, stepper: Stepper) -> None:
        self._stepper, self._design, self._standing = stepper, stepper.design, stepper.standing
        self._solver = stepper.plan.solver._replace(memory=stepper.plan.solver.memory.copy())
        self._data = stepper.dataset()
        self._curves: list[tuple[str, str, float, float]] = []

    def tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A row a cell; and densities, of each arm's parameter and of each effect (of its logarithm, if a ratio)."""
        rows = [self._own(cell) | self._ranking(cell) | self._effect(cell) for cell in range(len(self._design.cells))]
        curves = pd.DataFrame(self._curves, columns=["arm", "quantity", "value", "density"])
        return pd.DataFrame(rows, columns=COLUMNS), curves

    def _ask(self, question: Question, data: Dataset | None = None) -> float:
        return ask(self._solver, data or self._data, question)

    def _own(self, cell: int) -> dict[str, Any]:
        kind = self._design.outcome.type
        if kind == "ordinal" and cell % len(self._design.arms) == 0:
            return {"mean": 1.0}
        scale = {"binary": LOGIT, "normal": IDENTITY}.get(kind, LOG)
        inverse: Any = {LOGIT: expit, IDENTITY: np.positive, LOG: np.exp}[scale]
        mean, centre = (self._ask(Question("", cell, MEAN, each)) for each in (IDENTITY, scale))
        if math.isnan(centre):
            return {}
        spread = self._spread(cell, scale, self._data)
        ends = self._describe(
            cell, "parameter", Question("", cell, EXCEEDS, scale), self._data, centre, spread, inverse
        )
        return {"mean": mean, "lower": ends[0], "upper": ends[1]}

    def _ranking(self, cell: int) -> dict[str, Any]:
        running = int(self._group(cell)["running"])
        if not running >> cell & 1:
            return {}
        best = HIGHEST if self._design.outcome.higher_is_better else LOWEST
        return {"prob_best": 1.0 if running == 1 << cell else self._ask(Question("", cell, best, among=running))}

    def _effect(self, cell: int) -> dict[str, Any]:
        design, control = self._design, comparator(self._standing, cell, len(self._design.arms))
        if control == NO_ARM:
            fixed = [each for each in questions(design) if each.cell == cell and each.quantity == EXCEEDS]
            return {"prob_better": self._ask(fixed[0])} if fixed else {}
        if control == cell or (
            design.arms[design.cells[cell].arm].opens and not self._standing.results["patients"][cell]
        ):
            return {}
        concurrent = self._stepper.plan.record["concurrent"]
        data = self._stepper.concurrent_dataset(cell, control) if concurrent else self._data
        scale = IDENTITY if design.outcome.scale == "difference" else LOG
        question = Question("", cell, EXCEEDS, scale, control=control)
        better = self._ask(question._replace(complement=not design.outcome.higher_is_better), data)
        row = {"prob_better": better, "versus": design.cells[control].name}
        own, other = (self._ask(Question("", each, MEAN, scale), data) for each in (cell, control))
        if math.isnan(own - other):
            return row
        spread = math.hypot(self._spread(cell, scale, data), self._spread(control, scale, data))
        ends = self._describe(cell, "effect", question, data, own - other, spread, np.positive)
        figures = np.array([own - other, *ends])
        with np.errstate(over="ignore"):
            return row | dict(zip(COLUMNS[-3:], np.exp(figures) if scale == LOG else figures, strict=True))

    def _group(self, cell: int) -> Any:
        return self._standing.groups[cell // len(self._design.arms)]

    def _spread(self, cell: int, scale: int, data: Dataset) -> float:
        variance = self._ask(Question("", cell, VARIANCE, scale), data)
        return math.sqrt(max(variance, 0.0)) if math.isfinite(variance) else self._design.outcome.sd or 1.0

    def _describe(
        self, cell: int, quantity: str, question: Question, data: Dataset, centre: float, spread: float, inverse: Any
    ) -> list[float]:
        """Keep the density's curve, and return the 95% interval."""

        def tail(value: float) -> float:
            return self._ask(question._replace(shift=value), data)

        ends = [_quantile(tail, level, centre, spread) for level in (*TAILS, *CURVE_TAILS)]
        with np.errstate(all="ignore"):
            points = np.linspace(ends[2], ends[3], CURVE_POINTS + 1)
            edges = inverse(points)
            heights = -np.diff([tail(point) for point in points]) / np.diff(edges)
            if np.isfinite(heights).all():
                name, middles = self._design.cells[cell].name, (edges[1:] + edges[:-1]) / 2
                self._curves += [(name, quantity, *pair) for pair in zip(middles, heights.clip(0), strict=True)]
            return [float(inverse(end)) for end in ends[:2]]


def comparator(standing: Standing, cell: int, width: int) -> int:
    """The control of the moment; for an arm that has closed, the one that it was judged against."""
    judged = int(standing.results["comparator"][cell])
    return judged if judged not in (NO_ARM, cell) else int(standing.groups["control"][cell // width])


def _quantile(tail: Tail, level: float, centre: float, spread: float) -> float:
    from scipy.optimize import brentq

    reach = 4 * spread or 1e-9
    for _ in range(40):
        if tail(centre - reach) >= level >= tail(centre + reach):
            return float(brentq(lambda value: tail(value) - level, centre - reach, centre + reach, xtol=1e-9 * reach))
        reach *= 2
    raise ArithmeticError("a posterior's quantile lies beyond reach")
