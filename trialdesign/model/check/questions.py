"""The posterior quantities on which a solver and NUTS are compared: those that the design's rules rest on."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, log_expit

from trialdesign.engine.jit import Record
from trialdesign.engine.solver import (
    ANSWER_SIZE,
    EXCEEDS,
    HIGHEST,
    IDENTITY,
    LOG,
    LOGIT,
    LOWEST,
    MEAN,
    NO_ARM,
    QUERY,
    Solver,
)
from trialdesign.model.datasets import Dataset
from trialdesign.protocol.claims import Null, no_effect, stated_margin
from trialdesign.protocol.design import Design
from trialdesign.protocol.world import Outcome


class Question(NamedTuple):
    label: str
    cell: int
    quantity: int
    scale: int = IDENTITY
    among: int = 0
    control: int = NO_ARM
    shift: float = 0.0
    complement: bool = False  # what is wanted is 1 less the answer

    @property
    def query(self) -> Record:
        fields = self.quantity, 1 << self.cell, self.among, self.control, self.scale, self.shift, 0, 0, 0, 0
        return np.array([fields], QUERY)[0]


def ask(solver: Solver, dataset: Dataset, question: Question) -> float:
    out = np.zeros(ANSWER_SIZE)
    solver.solve(solver.memory, dataset.data, dataset.patients, question.query, out)
    return float(1 - out[question.cell] if question.complement else out[question.cell])


def per_draw(design: Design, link: NDArray[np.float64], question: Question) -> NDArray[np.float64]:
    """The values whose mean is the answer, before any complement. It shares no code with any solver."""
    own = link[question.cell]
    if question.quantity in (HIGHEST, LOWEST):
        rivals = link[[cell for cell in range(len(link)) if question.among >> cell & 1]]
        return 1.0 * (own == (rivals.max(axis=0) if question.quantity == HIGHEST else rivals.min(axis=0)))
    value = _on_scale(design.outcome, own, question.scale)
    if question.quantity == MEAN:
        return value
    if question.control == NO_ARM:
        return (value > question.shift).astype(float)
    other = link[question.control]
    gap = value - _on_scale(design.outcome, other, question.scale)
    return 1.0 * np.where(np.isnan(gap) | (question.shift == 0), own > other, gap > question.shift)


def _on_scale(outcome: Outcome, link: NDArray[np.float64], scale: int) -> NDArray[np.float64]:
    if outcome.type == "binary":
        return link if scale == LOGIT else log_expit(link) if scale == LOG else expit(link)
    if outcome.type == "normal":
        return np.log(link) if scale == LOG else link
    return link if scale == LOG else np.exp(link)


def questions(design: Design) -> list[Question]:
    outcome, arms, found = design.outcome, len(design.arms), []
    for index, cell in enumerate(design.cells):
        first = cell.subgroup * arms
        if outcome.type != "ordinal":
            found.append(Question("posterior mean", index, MEAN))
        elif index != first:
            found.append(Question("posterior mean log odds ratio", index, MEAN, LOG))
        if arms > 1:
            best = HIGHEST if outcome.higher_is_better else LOWEST
            found.append(Question("P(best)", index, best, among=(2**arms - 1) << first))
        if cell.arm != design.control:
            control = first + list(design.arms).index(design.control) if design.control else NO_ARM
            found += [_better(outcome, margin, index, control) for margin in _margins(design)]
    return found


def _margins(design: Design) -> list[Null]:
    outcome = design.outcome
    conditions = [each for _, rule in design.rules for each in rule.conditions if each.probability == "better"]
    plain = [Null(outcome.scale, no_effect(outcome.scale))] if design.control else []
    return list(dict.fromkeys(plain + [stated_margin(condition, outcome) for condition in conditions]))


def _better(outcome: Outcome, null: Null, cell: int, control: int) -> Question:
    label = "better" if null.than is None else f"better than {null.than:g}"
    if null.margin != no_effect(null.scale):
        label += f", {null.scale.replace('_', ' ')} {null.margin:g}"
    if null.scale == "difference":
        scale, shift = IDENTITY, (null.margin if outcome.higher_is_better else -null.margin) + (null.than or 0.0)
    elif null.scale == "odds_ratio" and outcome.type == "binary":
        scale, shift = LOGIT, math.log(null.margin * (1 if null.than is None else null.than / (1 - null.than)))
    else:
        scale, shift = LOG, math.log(null.margin * (1 if null.than is None else null.than))
    control = control if null.than is None else NO_ARM
    return Question(f"P({label})", cell, EXCEEDS, scale, 0, control, shift, not outcome.higher_is_better)
