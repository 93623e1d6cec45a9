"""Designs and data for the tests of models. They share a few models, since each takes seconds to compile."""

import numpy as np

from trialdesign.engine.solver import ANSWER_SIZE, IDENTITY, NO_ARM, QUERY
from trialdesign.model.datasets import dataset_from_outcomes
from trialdesign.protocol import Design


def design_of(outcome, priors, **sections):
    """The arms are a, b, c and so on, and a is the control."""
    arms = {chr(ord("a") + index): {"control": index == 0, "prior": prior} for index, prior in enumerate(priors)}
    trial = {"name": "test", "max_patients": 200_000}
    return Design(name="test", trial=trial, outcome={"better": "higher"} | outcome, arms=arms, **sections)


def dataset_of(design, outcomes, exposure=None):
    """`outcomes` has a list for each cell."""
    arms = [cell.name for cell, own in zip(design.cells, outcomes, strict=True) for _ in own]
    exposures = None if exposure is None else [exposure] * len(arms)
    return dataset_from_outcomes(design, arms, [value for own in outcomes for value in own], exposures)


def events(count, patients):
    return [1] * count + [0] * (patients - count)


def ordinal(arms, categories, **sections):
    return design_of({"type": "ordinal", "categories": tuple(map(str, range(categories)))}, [None] * arms, **sections)


def table_of(design, counts):
    return dataset_of(design, [np.repeat(design.outcome.categories, row).tolist() for row in counts])


def solve(solver, dataset, quantity, arms, among=(), control=NO_ARM, scale=IDENTITY, shift=0.0, key=0):
    """All of `out`, which starts as −7."""
    masks = (sum(1 << arm for arm in each) for each in (arms, among))
    query = np.array([(quantity, *masks, control, scale, shift, key, 0, 0, 0)], QUERY)[0]
    out = np.full(ANSWER_SIZE, -7.0)
    solver.solve(solver.memory, dataset.data, dataset.patients, query, out)
    return out


def beta(a, b, **more):
    return {"dist": "beta", "a": a, "b": b, **more}


ROBUST = design_of(
    {"type": "binary", "better": "lower"},
    [beta(7.5, 17.5, robust=0.2), None, None, None],
    efficacy=[{"probability": "better", "margin": 0.05, "above": 0.99}],
    futility=[
        {"probability": "better", "scale": "odds_ratio", "margin": 0.8, "below": 0.1},
        {"probability": "better", "than": 0.3, "below": 0.1},
    ],
)
SEPARATED = {"mixture": [beta(100, 900, weight=0.7), beta(900, 100, weight=0.3)]}
AWKWARD = design_of({"type": "binary"}, [SEPARATED, beta(0.001, 0.001), None, None])
INCOME = design_of(
    {"type": "normal", "sd": 40_000},
    [{"dist": "normal", "mean": 100_000, "sd": 10_000}, None, None, None],
)
HAZARDS = design_of(
    {"type": "time_to_event", "better": "longer"},
    [{"dist": "gamma", "shape": 0.001, "rate": 0.001}, None, None, None],
)
FIVE_GRADES = ordinal(4, 5)
