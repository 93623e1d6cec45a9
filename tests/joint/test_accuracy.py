"""The solvers of joint models against dense quadrature, closed forms, published figures and each other."""

import itertools

import numpy as np
import pytest
from scipy.stats import cauchy, gamma, norm

from benchmarks.solver_accuracy import CASES, LEVELS, measure, thresholds
from tests.model.builders import beta, dataset_of, design_of, events, ordinal, solve, table_of
from trialdesign.engine.solver import (
    ANSWER_SIZE,
    DRAW,
    DRAW_ADJUSTMENTS,
    DRAW_SD,
    DRAW_SHAPE,
    EXCEEDS,
    FIRST_NEARLY_BEST,
    HIGHEST,
    LOG,
    LOGIT,
    LOWEST,
    MEAN,
    QUERY,
    VARIANCE,
    WITHIN,
)
from trialdesign.model.datasets import dataset_from_outcomes
from trialdesign.model.solvers import choose_solver
from trialdesign.model.solvers.lowering import log_density
from trialdesign.model.solvers.regression import regression_solver
from trialdesign.protocol import Design
from trialdesign.protocol.joint import unit_sd

KNOWN_SD = {"type": "normal", "sd": 2.0, "sd_known": True}
HALF_NORMAL = {"dist": "half_normal", "scale": 0.8}


def uncontrolled(outcome, arms, **sections):
    trial, names = {"name": "test", "max_patients": 1000}, {name: {} for name in "abcdefgh"[:arms]}
    return Design(name="test", trial=trial, outcome={"better": "higher"} | outcome, arms=names, **sections)


def both(design):
    return choose_solver(design, "nested", 0), regression_solver(design)


@pytest.mark.parametrize("name", CASES)
def test_probabilities_near_bounds_match_quadrature(name):
    solver, errors, _ = measure(name, 6)
    assert np.sqrt((errors**2).mean()) < {"nested": 0.0005, "laplace": 0.002}[solver]


def test_borrowing_across_subtypes_gives_the_published_figures():
    """Thall 2003, as refitted by trialr with 4,000 draws."""
    design = Design(
        name="sarcoma",
        trial={"name": "sarcoma", "max_patients": 100},
        outcome={"type": "binary", "better": "higher"},
        arms={"imatinib": {}},
        subgroups={f"type{index}": {"share": 0.1} for index in range(10)},
        model={
            "borrow": "subgroups",
            "prior": {"dist": "logit_normal", "mean": -1.3863, "sd": 10**0.5},
            "spread": {"dist": "inverse_gamma", "shape": 2, "scale": 20},
        },
    )
    data = dataset_of(design, list(map(events, [0, 0, 1, 3, 5, 0, 1, 2, 0, 0], [0, 2, 1, 7, 5, 0, 2, 3, 1, 0])))
    nested, laplace = (solve(solver, data, EXCEEDS, range(10), shift=0.3)[:10] for solver in both(design))
    published = np.array([0.60, 0.18, 0.92, 0.76, 1.00, 0.60, 0.72, 0.91, 0.31, 0.60])
    assert (np.abs(nested - published) < 0.005 + 3 * np.sqrt(nested * (1 - nested) / 4000)).all()
    assert nested == pytest.approx(laplace, abs=0.01)


def normal_hierarchy(means, sizes, count=400_000):
    """Exact draws, for a flat centre and a half-normal spread."""
    rng, spreads = np.random.default_rng(1), np.linspace(0.0005, 5, 5000)[:, None]
    precisions = 1 / (4 / sizes + spreads**2)
    total = precisions.sum(axis=1)
    centres = precisions @ means / total
    logs = (np.log(precisions) - precisions * (means - centres[:, None]) ** 2).sum(axis=1) / 2 - np.log(total) / 2
    weights = np.exp(logs) * norm.pdf(spreads[:, 0], 0, 0.8)
    rung = rng.choice(len(spreads), count, p=weights / weights.sum())
    centre, own = rng.normal(centres[rung], total[rung] ** -0.5)[:, None], sizes / 4 + spreads[rung] ** -2
    return rng.normal((means * sizes / 4 + centre / spreads[rung] ** 2) / own, own**-0.5)


def test_every_quantity_of_a_normal_hierarchy():
    means, sizes, arms = np.array([0.1, 0.9, 0.5, -0.2]), np.array([30, 12, 50, 20]), range(4)
    rule = {"probability": "equivalent", "margin": 0.3, "above": 0.9}
    design = uncontrolled(KNOWN_SD, 4, model={"borrow": "arms", "spread": HALF_NORMAL}, equivalence=[rule])
    data, draws = (
        dataset_of(design, [[m] * n for m, n in zip(means, sizes, strict=True)]),
        normal_hierarchy(means, sizes),
    )
    for solver, tolerance in zip(both(design), (0.003, 0.008), strict=True):
        for found, expected in (
            (solve(solver, data, HIGHEST, arms, arms), draws == draws.max(axis=1, keepdims=True)),
            (solve(solver, data, LOWEST, [0, 1, 2], [0, 1, 2]), draws[:, :3] == draws[:, :3].min(axis=1)[:, None]),
            (solve(solver, data, WITHIN, arms, arms, shift=0.3), np.ptp(draws, axis=1)[:, None] < 0.3),
            (solve(solver, data, EXCEEDS, arms, control=3, shift=0.15), draws - draws[:, 3:] > 0.15),
            (solve(solver, data, EXCEEDS, arms, shift=0.4), draws > 0.4),
            (solve(solver, data, MEAN, arms), draws),
            (solve(solver, data, VARIANCE, arms), (draws - draws.mean(axis=0)) ** 2),
        ):
            assert found[: expected.shape[1]] == pytest.approx(expected.mean(axis=0), abs=tolerance)
        own = np.array([solve(solver, data, DRAW, arms, key=key)[:4] for key in range(1500)])
        assert own.mean(axis=0) == pytest.approx(draws.mean(axis=0), abs=4 * 0.45 / 1500**0.5)
        assert np.cov(own.T) == pytest.approx(np.cov(draws.T), abs=0.03)


@pytest.mark.parametrize(
    ("outcome", "prior", "model", "outcomes"),
    [
        ({"type": "binary"}, beta(15, 35, robust=0.2), {"effect": {"sd": 0.5}}, [(18, 30), (25, 32), (9, 20)]),
        ({"type": "binary"}, None, {"borrow": "arms"}, [(0, 40), (1, 40), (4, 35)]),
        ({"type": "binary"}, None, {"effect": {"mean": 0.5, "sd": 0.05}}, [(900, 1000), (700, 1000), (0, 0)]),
        ({"type": "count", "dispersion": 0.8}, None, {"borrow": "arms", "spread": 0.3}, [(12, 30), (5, 25), (0, 9)]),
    ],
)
def test_the_solvers_agree_on_awkward_data(outcome, prior, model, outcomes):
    design, arms = design_of(outcome, [prior, None, None], model=model), range(3)
    data = dataset_of(design, [events(*each) for each in outcomes])
    for quantity, query in (
        (HIGHEST, {"among": arms}),
        (LOWEST, {"among": arms}),
        (EXCEEDS, {"control": 0, "shift": 0.03}),
        (EXCEEDS, {"control": 0, "shift": -0.02}),
        (EXCEEDS, {"control": 1, "shift": 0.2, "scale": LOG}),
        (WITHIN, {"among": arms, "shift": 0.1}),
        (MEAN, {}),
    ):
        nested, laplace = (solve(solver, data, quantity, arms, **query)[:3] for solver in both(design))
        assert nested == pytest.approx(laplace, abs=0.008)


def test_a_posterior_too_wide_for_the_grid_goes_to_the_other_solver():
    design = design_of(KNOWN_SD, [None] * 3, model={"borrow": "arms", "spread": 0.001, "effect": {"mean": 3, "sd": 10}})
    found = solve(choose_solver(design, "nested", 0), dataset_of(design, [[1.0], [], []]), EXCEEDS, [1], control=0)
    assert found[1] == pytest.approx(norm.cdf(0.3), abs=0.003)


def test_without_data_a_flat_prior_leaves_the_effect_as_it_was():
    design = design_of(KNOWN_SD, [None, None], model={"effect": {"mean": 1, "sd": 2}})
    for solver in both(design):
        data = dataset_of(design, [[], []])
        assert solve(solver, data, EXCEEDS, [1], control=0, shift=2)[1] == pytest.approx(norm.sf(0.5), abs=0.004)
        assert np.isnan(solve(solver, data, MEAN, [0])[0])
        assert np.isinf(solve(solver, data, VARIANCE, [0])[0])


def test_answers_depend_on_the_data_alone():
    for name in ("arms_binary", "emax", "covariates"):
        case, rng = CASES[name], np.random.default_rng(5)
        first, second = (case.simulate(rng, case.design)[0] for _ in range(2))
        solver = choose_solver(case.design, "auto", 0)
        before, _, after = (solve(solver, data, HIGHEST, [0, 1], [0, 1])[0] for data in (first, second, first))
        assert before == after


def test_covariates_and_periods_match_the_conjugate_regression():
    rng, size = np.random.default_rng(2), 90
    measured, model = {"x": {"dist": "normal", "mean": 5, "sd": 3}}, {"covariates": ["x"], "periods": {"time": [4]}}
    design = design_of(KNOWN_SD, [None, None], model=model, covariates=measured)
    entries, x = np.sort(rng.uniform(0, 10, size)), rng.normal(5, 3, size)
    arm = 1 * (rng.random(size) < entries / 10)
    terms = np.column_stack([1 - arm, arm, entries >= 4, (x - 5) / 3])
    y = rng.normal(terms @ [0, 0.8, 1.5, -1], 2)
    covariance = np.linalg.inv(terms.T @ terms / 4 + np.diag([0, 0, 1, 1 / 4]))
    mean, contrast = covariance @ terms.T @ y / 4, np.array([-1, 1, 0, 0])
    data = dataset_from_outcomes(design, ["ab"[each] for each in arm], y, entries=entries, covariates={"x": x})
    solver = choose_solver(design, "auto", 0)
    expected = norm.sf(0.2, contrast @ mean, np.sqrt(contrast @ covariance @ contrast))
    assert solve(solver, data, EXCEEDS, [1], control=0, shift=0.2)[1] == pytest.approx(expected, abs=0.003)
    drawn = np.mean([solve(solver, data, DRAW_ADJUSTMENTS, [0], key=key)[:3] for key in range(600)], axis=0)
    assert drawn == pytest.approx([0, *mean[2:]], abs=4 * 0.5 / 600**0.5)


def test_drawn_hazards_and_sds_follow_the_data():
    rng = np.random.default_rng(3)
    design = design_of({"type": "time_to_event"}, [None, None], model={"baseline_hazard": {"changes_at": [1]}})
    arm = np.arange(6000) % 2
    effort = rng.exponential(size=6000) / np.where(arm, 0.5, 1)
    times = np.where(effort < 0.4, effort / 0.4, 1 + (effort - 0.4) / 1.2)
    data = dataset_from_outcomes(design, ["ab"[each] for each in arm], np.ones(6000), times)
    assert solve(choose_solver(design, "auto", 0), data, DRAW_SHAPE, [1])[:2] == pytest.approx([0.2, 0.6], rel=0.12)
    design = design_of({"type": "normal", "sd": 2.0}, [None, None], model={"effect": {"sd": 5}})
    data = dataset_of(design, [rng.normal(0, sd, 3000).tolist() for sd in (1, 4)])
    for solver in both(design):
        assert solve(solver, data, DRAW_SD, [0, 1])[:2] == pytest.approx([1, 4], rel=0.08)


@pytest.mark.parametrize(("shift", "chosen"), [(0.05, 3), (0.3, 2), (0.8, 1), (-0.05, 1)])
def test_the_lowest_dose_that_is_nearly_best(shift, chosen):
    doses = {name: {"dose": dose} for name, dose in zip("abcde", (0, 1, 2, 3, 4), strict=True)}
    design = uncontrolled(
        KNOWN_SD | {"sd": 0.1}, 5, model={"dose_response": "smooth", "spread": 1, "effect": {"sd": 2}}
    )
    design = Design(**dict(design) | {"arms": doses})
    data, doses = dataset_of(design, [[mean] * 100 for mean in (0, 0.4, 0.8, 1.0, 0.98)]), range(1, 5)
    found = solve(choose_solver(design, "auto", 0), data, FIRST_NEARLY_BEST, doses, doses, shift=shift)
    assert found[chosen] > 0.95
    assert found[1:5].sum() == pytest.approx(1)


def side(solver, data, cell, control, scale, shift, bound):
    """The answer where only the side of a bound is wanted, and whether the solver gave no more than that."""
    query, out = np.zeros(1, QUERY)[0], np.zeros(ANSWER_SIZE)
    query["quantity"], query["arms"], query["control"] = EXCEEDS, 1 << cell, control
    query["scale"], query["shift"], query["bound"] = scale, shift, bound
    data.data["version"] += 1 << 32
    solver.solve(solver.memory, data.data, data.patients, query, out)
    return out[cell], query["sided"] == 1 << cell


@pytest.mark.parametrize(
    "name", ["effect_binary", "arms_binary", "arms_count", "controlled_basket", "piecewise", "emax"]
)
def test_a_side_alone_is_the_one_that_quadrature_gives(name):
    case, rng, shortened = CASES[name], np.random.default_rng(8), []
    solver, scale = choose_solver(case.design, "auto", 0), LOGIT if case.design.outcome.type == "binary" else LOG
    for _ in range(2):
        data, grid, density = case.simulate(rng, case.design)
        levels = zip(LEVELS, thresholds(grid, density), strict=True)
        for (level, shift), bound in itertools.product(
            levels, (0.002, 0.035, 0.07, 0.15, 0.5, 0.85, 0.93, 0.965, 0.998)
        ):
            found, sided = side(solver, data, case.cell, case.control, scale, shift, bound)
            assert (found > bound) == (level > bound)
            assert sided or found == pytest.approx(level, abs=0.008)
            shortened.append(sided)
    assert 0.3 < np.mean(shortened) < 1


def test_a_glance_at_a_sparse_ordinal_table_is_on_the_right_side():
    design, rng, shortened = ordinal(3, 4), np.random.default_rng(9), []
    solver = choose_solver(design, "auto", 0)
    for _ in range(40):
        data = table_of(design, rng.poisson(rng.gamma(0.7, rng.choice([1, 20]), (3, 4))))
        chance = solve(solver, data, EXCEEDS, [2], control=0, scale=LOG)[2]
        for bound in (0.001, 0.03, 0.2, 0.5, 0.9, 0.975, 0.999):
            found, sided = side(solver, data, 2, 0, LOG, 0.0, bound)
            assert found == ((chance > bound) if sided else chance)
            shortened.append(sided)
    assert 0.3 < np.mean(shortened) < 1


MEASURED = {"x": {"dist": "normal", "mean": 0, "sd": 1}, "y": {"dist": "binary", "probability": 0.5}}


@pytest.mark.parametrize("size", [3, 6, 400])
@pytest.mark.parametrize(
    ("outcome", "names"),
    [("normal", ["x", "y"]), ("normal", ["y"]), ("binary", ["y"]), ("binary", ["x", "y"]), ("count", ["y"])],
)
def test_pooled_rows_have_the_likelihood_of_their_patients(outcome, names, size):
    rng, kind = np.random.default_rng(size), {"type": outcome} | ({"sd": 1.5} if outcome == "normal" else {})
    prior = {"dist": {"normal": "normal", "binary": "logit_normal", "count": "lognormal"}[outcome], "mean": 0, "sd": 1}
    size *= 4 if (outcome, len(names)) == ("binary", 2) else 1  # more rows than one product holds
    design = design_of(kind, [prior] * 2, model={"covariates": names}, covariates=MEASURED)
    arm, given = np.arange(size) % 2, {"x": rng.normal(size=size).astype("f4"), "y": rng.integers(0, 2, size)}
    values = rng.normal(size=size) if outcome == "normal" else 1.0 * (rng.random(size) < 0.3)
    data = dataset_from_outcomes(design, ["ab"[each] for each in arm], values, covariates=given)
    columns = np.column_stack([1 - arm, arm, *(given[name] - 0.5 * (name == "y") for name in names)])
    sds, solver, gaps = np.array([1, 1] + [unit_sd(design.outcome)] * len(names)), regression_solver(design), []
    for point in rng.normal(size=(5, 2 + len(names))):
        link = columns @ point
        logs = {
            "normal": -sum(
                (len(own) + 1) / 2 * np.log(2.25 + own @ own) for own in ((values - link)[k::2] for k in (0, 1))
            ),
            "binary": values @ link - np.logaddexp(0, link).sum(),
            "count": values @ link - np.exp(link).sum(),
        }
        gaps.append(log_density(solver, data, point, 1.0, 1) - logs[outcome] - norm.logpdf(point, 0, sds).sum())
    assert np.ptp(gaps) < 1e-8


def test_pieces_of_follow_up_have_the_likelihood_of_their_patients():
    rng, prior, gaps = np.random.default_rng(6), {"dist": "lognormal", "mean": 0, "sd": 1}, []
    model = {"covariates": ["x"], "baseline_hazard": {"changes_at": [0.5]}}
    design = design_of({"type": "time_to_event"}, [prior] * 2, model=model, covariates={"x": MEASURED["x"]})
    arm, x, times = rng.integers(0, 2, 60), rng.choice([-1, 0.5, 2], 60), rng.exponential(size=60)
    values = 1.0 * (rng.random(60) < 0.7)
    data = dataset_from_outcomes(design, ["ab"[each] for each in arm], values, times, covariates={"x": x})
    for point in rng.normal(size=(5, 4)):
        link, late = point[arm] + point[2] * x, np.maximum(times - 0.5, 0)
        expected = values @ (link + point[3] * (late > 0)) - np.exp(link) @ (times - late + late * np.exp(point[3]))
        gaps.append(log_density(regression_solver(design), data, point, 1.0, 1) - expected - norm.logpdf(point).sum())
    assert np.ptp(gaps) < 1e-8


@pytest.mark.parametrize("level", [0.025, 0.25, 0.9, 0.975])
def test_tails_as_long_as_cauchys_are_visited(level):
    model = {"periods": {"enrolled": [150]}}  # no one reaches the second, so the arms are independent
    design = design_of({"type": "normal", "sd": 1.5}, [None] * 2, model=model)
    found = solve(
        regression_solver(design), dataset_of(design, [[0.0], [cauchy.ppf(level, scale=3)]]), EXCEEDS, [1], control=0
    )
    assert found[1] == pytest.approx(level, abs=0.004)


def test_a_vague_prior_on_a_rate_without_events_is_visited_too():
    prior = {"dist": "gamma", "shape": 0.01, "rate": 0.01}
    design = design_of({"type": "count"}, [prior] * 2, model={"periods": {"enrolled": [150]}})
    data, solver = dataset_of(design, [[0] * 10, [1] * 10]), regression_solver(design)
    for rate in (1e-3, 1e-30, 1e-100):
        found = solve(solver, data, EXCEEDS, [0], scale=LOG, shift=np.log(rate))[0]
        assert found == pytest.approx(gamma.sf(rate * 10.01, 0.01), abs=0.004)
