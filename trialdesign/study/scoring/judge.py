"""Hold each simulated trial to its truth: which arms are best, and which claims were right."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from trialdesign.engine.design import HARM
from trialdesign.engine.simulator import Batch
from trialdesign.protocol.claims import beats as truly_beats
from trialdesign.protocol.claims import claim_is_true, claiming_rules, experimental_cells, rivals
from trialdesign.protocol.design import Design
from trialdesign.protocol.truth import Values, reference_cell

Flags = NDArray[np.bool_]


class Claims(NamedTuple):
    """By trial and cell."""

    right: Flags
    wrong: Flags
    could_be_right: Flags
    could_be_wrong: Flags


def _columns(batch: Batch) -> list[Values]:
    """Plain floats where every trial has the same truth, since they are far quicker to compare."""
    return batch.truths[0].tolist() if (batch.truths == batch.truths[0]).all() else list(batch.truths.T)


def _comparators(design: Design, cell: int) -> list[int]:
    replaces = any(rule.then == "replace_control" for rule in design.efficacy)
    return rivals(design, cell) if replaces else [reference_cell(design, cell)]


def judge_claims(design: Design, batch: Batch) -> Claims:
    values = _columns(batch)
    claims = Claims(*(np.zeros_like(batch.arms, bool) for _ in Claims._fields))
    for rule in claiming_rules(design):
        by_rule = batch.arms["claim_rules"] >> design.efficacy.index(rule) & 1 == 1
        for cell in experimental_cells(design):
            for comparator in _comparators(design, cell):
                true = np.asarray(claim_is_true(rule, design, values, cell, comparator), bool)
                made = by_rule[:, cell]
                if design.control:
                    made = made & (batch.arms["beaten"][:, cell] >> comparator & 1 == 1)
                for flags, new in zip(claims, (made & true, made & ~true, true, ~true), strict=True):
                    flags[:, cell] |= new
    if design.trial.sides == 2:
        for cell in experimental_cells(design):
            for comparator in _comparators(design, cell):
                unharmed = ~harmful(design, values, cell, comparator)
                closed = batch.arms[:, cell]
                against = closed["comparator"] == comparator if design.control else True
                claims.wrong[:, cell] |= (closed["verdict"] == HARM) & against & unharmed
                claims.could_be_wrong[:, cell] |= unharmed
    return claims


def harmful(design: Design, values: list[Values], cell: int, comparator: int) -> Flags:
    """Whether the arm is truly worse than the control, or than the fixed value that a harm rule names."""
    fixed = next((rule.than for rule in design.harm if rule.than is not None), None)
    return np.asarray(truly_beats(values[comparator] if fixed is None else fixed, values[cell], design.outcome))


def best_values(design: Design, truths: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each cell, the truth of the best arm in its subgroup."""
    return in_subgroups(np.max if design.outcome.higher_is_better else np.min, design, truths)


def in_subgroups(reduce: Callable[..., NDArray[Any]], design: Design, values: NDArray[Any]) -> NDArray[Any]:
    """For each trial and cell, this of the values in the cell's subgroup."""
    width = len(design.arms)
    return np.repeat(reduce(values.T.reshape(-1, width, len(values)), axis=1), width, axis=0).T


def inferior(design: Design, truths: NDArray[np.float64]) -> Flags:
    return truly_beats(best_values(design, truths), truths, design.outcome)


def gaps(design: Design, truths: NDArray[np.float64]) -> NDArray[np.float64]:
    """What a patient loses on each cell. Hazards and odds are compared by their logarithms, which have no unit."""
    best = best_values(design, truths)
    with np.errstate(divide="ignore", invalid="ignore"):
        gap = np.log(best / truths) if design.outcome.type in ("time_to_event", "ordinal") else best - truths
    return np.where(inferior(design, truths), np.where(np.isfinite(gap), np.abs(gap), np.nan), 0.0)
