"""The error and cost of each joint model's solver, against dense quadrature on simulated data sets.

    python benchmarks/solver_accuracy.py [--datasets 200] [MODEL ...]

The reference gives the posterior density of one effect on a fine grid, and shares no code with the solvers. Each data
set is then asked for the probability of exceeding the values whose true probabilities are LEVELS.
"""

import argparse
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.special import expit
from scipy.stats import norm

from trialdesign.engine.solver import ANSWER_SIZE, EXCEEDS, IDENTITY, LOG, LOGIT, NO_ARM, QUERY
from trialdesign.model.datasets import dataset_from_outcomes
from trialdesign.model.solvers import choose_solver
from trialdesign.protocol import Design

LEVELS = np.array([0.01, 0.025, 0.05, 0.1, 0.9, 0.95, 0.975, 0.99])
STEP = 0.0625
GRID = STEP * np.arange(-112, 81)  # of a link
GAPS = STEP * np.arange(1 - len(GRID), len(GRID))  # of a difference of two
SPREADS = 0.08 * (np.arange(40) + 0.5)
HALF_NORMAL = {"dist": "half_normal", "scale": 0.7}


class Case(NamedTuple):
    design: Design
    cell: int
    control: int  # the effect is the link of `cell` less this one's, if any
    simulate: Callable  # (rng, design) -> the data set, the effect's grid and its density there


def design_of(kind, arms, model, control=True, doses=None, **more):
    outcome = {"type": kind, "better": "longer" if kind == "time_to_event" else "higher"}
    settings = [{"control": control and arm == 0, "dose": doses and doses[arm]} for arm in range(arms)]
    return Design(
        name="accuracy",
        trial={"name": "accuracy", "max_patients": 300},
        outcome=outcome | ({"sd": 1.5} if kind == "normal" else {}),
        arms={f"arm{index}": arm for index, arm in enumerate(settings)},
        model=model,
        **more,
    )


def scaled(logs, axis=None):
    return np.exp(logs - logs.max(axis=axis, keepdims=True))


def binomial(link, events, patients):
    return events * link - patients * np.logaddexp(0, link)


def uniform_prior(link):
    return expit(link) * expit(-link)


def kernel(grid, sd, mean=0.0):
    """[i, j]: the chance of node j, given node i."""
    offsets = STEP * np.arange(-4000, 4001)
    return norm.pdf(grid - grid[:, None], mean, sd) / norm.pdf(offsets, mean, sd).sum()


def by_gap(joint):
    """The density of j − i, from a table over (i, j)."""
    index = np.arange(len(GRID))
    return np.bincount((index - index[:, None]).ravel() + len(GRID) - 1, joint.ravel())


def simple_data(rng, design, links=None):
    """5 to 80 patients a cell. Returns the data set, and each cell's log likelihood as a function of its link."""
    cells, kind = len(design.cells), design.outcome.type
    sizes = (rng.uniform(8, 60) * rng.uniform(0.7, 1.3, cells)).astype(int)
    links = rng.uniform(-1.5, 0.3) + (rng.normal(0, rng.uniform(0, 0.8), cells) if links is None else links)
    cell = np.repeat(np.arange(cells), sizes)
    link = links[cell]
    values = {"binary": 1.0 * (rng.random(len(cell)) < expit(link)), "normal": rng.normal(link, 1.2)}.get(kind)
    values = rng.poisson(np.exp(link + 1)) if values is None else values

    def likelihood(index, x):
        own = values[cell == index]
        if kind == "normal":
            return -(len(own) + 1) / 2 * np.log(1.5**2 + len(own) * (own.var() + (x - own.mean()) ** 2))
        return binomial(x, own.sum(), len(own)) if kind == "binary" else own.sum() * x - len(own) * np.exp(x)

    return dataset_from_outcomes(design, [design.cells[each].name for each in cell], values), likelihood


def default_prior(design):
    return {"binary": uniform_prior(GRID), "normal": np.ones(len(GRID))}.get(design.outcome.type, np.exp(GRID / 2))


def effect_prior(rng, design):
    dataset, likelihood = simple_data(rng, design)
    tie, own = kernel(GRID, 0.5, 0.1), [scaled(likelihood(cell, GRID)) for cell in range(3)]
    return dataset, GAPS, by_gap((default_prior(design) * own[0] * (tie @ own[2]))[:, None] * tie * own[1])


def hierarchy_marginal(grid, own, centre_prior):
    """Of the first of these cells."""
    total = 0.0
    for spread in SPREADS:
        tie = spread_kernels(len(grid))[spread]
        total = total + norm.pdf(spread, 0, 0.7) * (centre_prior * (own[1:] @ tie).prod(axis=0)) @ tie * own[0]
    return total


def spread_kernels(size, kept={}):  # noqa: B006 (a cache)
    if size not in kept:
        kept[size] = {spread: kernel(STEP * np.arange(size), spread) for spread in SPREADS}
    return kept[size]


def basket(rng, design):
    dataset, likelihood = simple_data(rng, design)
    own = np.array([scaled(likelihood(cell, GRID)) for cell in range(len(design.cells))])
    return dataset, GRID, hierarchy_marginal(GRID, own, default_prior(design))


def borrowing_arms(rng, design):
    dataset, likelihood = simple_data(rng, design)
    own = np.array([scaled(likelihood(cell, GRID)) for cell in range(len(design.cells))])
    centre_and_arm = 0.0
    for spread, tie in spread_kernels(len(GRID)).items():
        centre_and_arm = centre_and_arm + norm.pdf(spread, 0, 0.7) * (own[2:] @ tie).prod(axis=0)[:, None] * tie
    joint = (default_prior(design) * own[0])[:, None] * (kernel(GRID, 1.0, 0.2) @ centre_and_arm) * own[1]
    return dataset, GAPS, by_gap(joint)


def controlled_basket(rng, design):
    dataset, likelihood = simple_data(rng, design)
    own, near = [scaled(likelihood(cell, GRID)) for cell in range(len(design.cells))], np.abs(GAPS) < 6
    effects = [by_gap(np.outer(default_prior(design) * a, b))[near] for a, b in zip(own[::2], own[1::2], strict=True)]
    return dataset, GAPS[near], hierarchy_marginal(GAPS[near], np.array(effects), norm.pdf(GAPS[near], 0.2, 1.0))


def along_a_walk(first_prior, steps, sd):
    """The effect's density, where steps[p](x) gives both arms' log likelihoods in period p, at links x."""
    gaps, walk = GAPS[np.abs(GAPS) < 5], kernel(GRID, sd)
    treated = GRID + gaps[:, None]
    table = first_prior(GRID) * first_prior(treated)
    for index, step in enumerate(steps):
        table = (table @ walk if index else table) * scaled(step(0, GRID) + step(1, treated))
    return gaps, table.sum(axis=1)


def periods(rng, design):
    size = rng.integers(40, 200)
    period = np.arange(size) // 20
    arm = 1 * (rng.random(size) < rng.uniform(0.15, 0.85, 10)[period])
    values = rng.random(size) < expit(rng.uniform(-1.2, 0) + rng.normal(0, 0.5) * arm + 0.13 * period)

    def step(own):
        return lambda cell, x: binomial(x, values[own & (arm == cell)].sum(), (own & (arm == cell)).sum())

    dataset = dataset_from_outcomes(design, [f"arm{each}" for each in arm], 1.0 * values)
    return dataset, *along_a_walk(uniform_prior, [step(period == each) for each in np.unique(period)], 1.0)


def piecewise(rng, design):
    size, edges = rng.integers(40, 300), [0, 0.5, 1, 2, np.inf]
    arm = np.arange(size) % 2
    event, end = rng.weibull(1.3, size) * 2 * np.exp(rng.normal(0, 0.3) * arm), rng.uniform(0.05, 3, size)
    followed = np.minimum(event, end)

    def step(start, stop):
        at_risk, events = followed.clip(start, stop) - start, (event < end) & (start < event) & (event <= stop)
        return lambda cell, x: events[arm == cell].sum() * x - at_risk[arm == cell].sum() * np.exp(x)

    dataset = dataset_from_outcomes(design, [f"arm{each}" for each in arm], 1.0 * (event < end), followed)
    return dataset, *along_a_walk(lambda x: np.exp(x / 2), list(map(step, edges, edges[1:])), 1.0)


def covariates(rng, design):
    size = rng.integers(60, 300)
    arm, age, severe = np.arange(size) % 2, rng.normal(size=size), 1 * (rng.random(size) < 0.4)
    values = rng.random(size) < expit(-0.5 + rng.normal(0, 0.5) * arm + 0.6 * age - 0.7 * (severe - 0.4))
    given = {"age": 60 + 10 * age, "severe": severe}
    dataset = dataset_from_outcomes(design, [f"arm{each}" for each in arm], 1.0 * values, covariates=given)
    reach = np.linspace(-1, 1, 21) * 23 / np.sqrt(size)
    first, second = (each.ravel() for each in np.meshgrid(0.7 + 0.8 * reach, -0.8 + 1.5 * reach))
    shifts, coarse = first[:, None] * age + second[:, None] * (severe - 0.4), GRID[::8]
    own = []
    for cell in range(2):  # the log likelihood is so smooth that a spline fills the grid in
        links = shifts[:, arm == cell, None] + coarse
        own.append(CubicSpline(coarse, binomial(links, values[arm == cell, None], 1).sum(axis=1), axis=1)(GRID))
    weights = norm.pdf(first, 0, 2) * norm.pdf(second, 0, 2)
    control, treated = (scaled(each) * uniform_prior(GRID) for each in own)
    return dataset, GAPS, by_gap((control.T * weights) @ treated)


def emax(rng, design):
    doses = np.array([arm.dose for arm in design.arms.values()])

    def shape(ed50):
        return doses / (doses + ed50) * (doses[-1] + ed50) / doses[-1]

    dataset, likelihood = simple_data(rng, design, rng.uniform(0, 1.5) * shape(rng.uniform(5, 80)))
    level, gaps, total = GRID[(GRID > -6) & (GRID < 3), None], GAPS[np.abs(GAPS) < 5], 0.0
    for score in np.linspace(-4.5, 4.5, 31):
        shares = shape(25 * np.exp(score))
        top = gaps / shares[2]  # the effect asked about is that of the middle dose
        logs = sum(likelihood(cell, level + share * top) for cell, share in enumerate(shares))
        prior = norm.pdf(score) * norm.pdf(top, 0, 2) * uniform_prior(level) / shares[2]
        total = total + (np.exp(logs) * prior).sum(axis=0)
    return dataset, gaps, total


def smooth(rng, design):
    dataset, likelihood = simple_data(rng, design)
    own, ends, index = [scaled(likelihood(cell, GRID)) for cell in range(3)], 0.0, np.arange(len(GRID))
    quarters = GRID[0] + STEP / 4 * np.arange(4 * len(GRID))
    for spread in SPREADS:  # the middle dose lies a quarter of the way along
        tie = norm.pdf(GRID - quarters[:, None], 0, spread * np.sqrt(0.75))
        ends = ends + norm.pdf(spread, 0, 0.7) * (tie @ own[1]) / tie.sum(axis=1).max()
    joint = ends[3 * index[:, None] + index] * np.outer(uniform_prior(GRID) * own[0], own[2]) * kernel(GRID, 2.0)
    return dataset, GAPS, by_gap(joint)


def _cases():
    sceptical, centred = {"effect": {"mean": 0.1, "sd": 0.5}}, {"effect": {"mean": 0.2, "sd": 1.0}}
    by_arms, by_subgroups = ({"borrow": each, "spread": HALF_NORMAL} for each in ("arms", "subgroups"))
    subgroups = {f"type{index}": {"share": 0.25} for index in range(4)}
    measured = {"age": {"dist": "normal", "mean": 60, "sd": 10}, "severe": {"dist": "binary", "probability": 0.4}}
    walk = {"periods": {"enrolled": {"start": 20, "every": 20, "until": 180}}}
    pieces, curve = {"baseline_hazard": {"changes_at": [0.5, 1, 2]}}, {"dose_response": "smooth", "spread": HALF_NORMAL}
    cases = {}
    for kind in ("binary", "normal", "count"):
        cases[f"effect_{kind}"] = Case(design_of(kind, 3, sceptical), 1, 0, effect_prior)
        cases[f"arms_{kind}"] = Case(design_of(kind, 5, by_arms | centred), 1, 0, borrowing_arms)
    return cases | {
        "basket": Case(design_of("binary", 1, by_subgroups, False, subgroups=subgroups), 0, NO_ARM, basket),
        "controlled_basket": Case(
            design_of("binary", 2, by_subgroups | centred, subgroups=subgroups), 1, 0, controlled_basket
        ),
        "periods": Case(design_of("binary", 2, walk), 1, 0, periods),
        "piecewise": Case(design_of("time_to_event", 2, pieces), 1, 0, piecewise),
        "covariates": Case(
            design_of("binary", 2, {"covariates": list(measured)}, covariates=measured), 1, 0, covariates
        ),
        "emax": Case(design_of("binary", 5, {"dose_response": "emax"}, doses=[0, 10, 25, 50, 100]), 2, 0, emax),
        "smooth": Case(design_of("binary", 3, curve, doses=[0, 25, 100]), 2, 0, smooth),
    }


CASES = _cases()


def thresholds(grid, density):
    """The values that are exceeded with probabilities LEVELS."""
    fine = np.linspace(grid[0], grid[-1], 40 * len(grid))
    below = np.maximum.accumulate(CubicSpline(grid, density / density.max()).antiderivative()(fine))
    return np.interp(1 - LEVELS, below / below[-1], fine)


def measure(name, datasets, seed=1):
    """The solver's name, its errors by data set and level, and the CPU seconds of each fit with its first answer."""
    case, rng = CASES[name], np.random.default_rng(seed)
    solver, out = choose_solver(case.design, "auto", seed), np.zeros(ANSWER_SIZE)
    scale = {"binary": LOGIT, "normal": IDENTITY}.get(case.design.outcome.type, LOG)
    errors, seconds = np.empty((datasets, len(LEVELS))), np.empty(datasets)
    for row in range(datasets):
        dataset, grid, density = case.simulate(rng, case.design)
        for column, shift in enumerate(thresholds(grid, density)):
            query = np.array([(EXCEEDS, 1 << case.cell, 0, case.control, scale, shift, 0, 0, 0, 0)], QUERY)[0]
            start = time.process_time()
            solver.solve(solver.memory, dataset.data, dataset.patients, query, out)
            if column == 0:
                seconds[row] = time.process_time() - start
            errors[row, column] = out[case.cell] - LEVELS[column]
    return solver.name, errors, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=", ".join(CASES))
    parser.add_argument("--datasets", type=int, default=200)
    arguments = parser.parse_args()
    print("model              solver    RMS      largest  mean (low levels, high levels) ± SE    median µs  slowest")
    for name in arguments.models or CASES:
        solver, errors, seconds = measure(name, arguments.datasets)
        low, high = errors[:, :4].mean(axis=1), errors[:, 4:].mean(axis=1)
        error = max(low.std(), high.std()) / np.sqrt(len(errors))
        print(
            f"{name:18} {solver:8} {np.sqrt((errors**2).mean()):8.5f} {np.abs(errors).max():8.5f}  "
            f"{low.mean():+9.5f} {high.mean():+9.5f} ± {error:.5f} "
            f"{1e6 * np.median(seconds):16,.0f} {1e6 * seconds.max():9,.0f}",
            flush=True,
        )


if __name__ == "__main__":
    main()
