"""Whole trials under joint models."""

import math
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

import trialdesign as td
from trialdesign.protocol import describe, describe_scenario
from trialdesign.protocol.settings import with_settings
from trialdesign.study.examples import walk
from trialdesign.study.running.jobs import Job, Plan

TWO_ARMS = """
trial = { name = "Joint", max_patients = 200 }
outcome = { type = "binary", better = "higher" }
arms = { control = { control = true }, drug = {} }
efficacy = { probability = "better", above = 0.975 }
scenarios.s.truth = { control = 0.25, drug = 0.25 }
"""
NORMAL = ("outcome={type='normal', better='higher', sd=1, sd_known=true}",)


def protocol(*settings):
    return td.parse(with_settings(TWO_ARMS, settings, None))


def metrics(trials, *settings):
    found = td.simulate(protocol(*settings), trials=trials, designs=["proposed"], scenarios=["s"], check=False).metrics
    return {(row.metric, row.arm) if row.arm else row.metric: (row.estimate, row.mcse) for row in found.itertuples()}


def near(found, expected, slack=0.0):
    return abs(found[0] - expected) <= 4 * found[1] + slack


@pytest.mark.parametrize(
    ("effect", "success", "futility", "size"),
    [(0, 0.002, 0.804, 68.1), (2, 0.017, 0.335, 97.6), (7, 0.637, 0.002, 75.4)],
)
def test_a_prior_on_the_effect_gives_the_figures_of_gsbdesign(effect, success, futility, size):
    found = metrics(
        3000,
        *("trial.max_patients=120", "outcome={type='normal', better='higher', sd=7, sd_known=true}"),
        f"model.effect={{mean=3, sd={math.sqrt(49 / 5 + 49 / 2)}}}",
        *("allocation.ratio={control=1, drug=2}", "looks.outcomes=[30, 60, 90]"),
        "efficacy={probability='better', above=0.8, and=[{probability='better', margin=7, above=0.5}]}",
        "futility={probability='better', margin=2, below=0.2}",
        f"scenarios.s.truth={{control=0, drug={effect}}}",
    )
    assert near(found["prob_efficacy"], success, 0.001)
    assert near(found["prob_futility"], futility, 0.001)
    assert near(found["sample_size"], size, 0.05)


def test_adjusting_for_period_undoes_the_inflation_by_drift():
    drifting = ("allocation={rule='thompson', burn_in=20, update_every=20}", "scenarios.s.drift=0.3")
    assert metrics(300, *drifting)["type_1_error"][0] > 0.12
    assert metrics(300, *drifting, "model.periods.enrolled={start=20, every=20}")["type_1_error"][0] < 0.09


def test_periods_let_a_platform_use_earlier_controls():
    platform = (
        *NORMAL,
        *("trial.controls=all", "arms.late={opens={time=100}}", "scenarios.s.truth.late=0.25"),
        "scenarios.s.drift={shape='step', size=1, at=100}",
    )
    assert metrics(300, *platform)["bias", "late"][0] > 0.5
    assert near(metrics(300, *platform, "model.periods={time=[100], sd=10}")["bias", "late"], 0)


def test_adjusting_for_covariates_gives_the_power_of_the_residual_sd():
    world = (
        *NORMAL,
        "covariates={age={dist='normal', mean=60, sd=10}, ill={dist='binary', probability=0.3}}",
        *("scenarios.s.truth={control=0, drug=0.4}", "scenarios.s.covariate_effects={age=0.2, ill=-2}"),
    )
    plain, adjusted = metrics(500, *world), metrics(500, *world, "model.covariates=['ill', 'age']")
    assert near(plain["rmse", "drug"], math.sqrt((1 + 4 + 4 * 0.21) / 50))
    assert near(adjusted["rmse", "drug"], math.sqrt(1 / 50), 0.002)
    assert near(adjusted["power"], norm.cdf(0.4 * math.sqrt(50) - 1.96), 0.005)


def first_looks(trials, *settings):
    """The predictive probability at the look, and whether the trial then succeeded."""
    loaded = protocol("futility={probability='success_at_max', below=1e-12, draws=48}", *settings)
    job = Job(Plan(loaded.designs["proposed"], 1), "s", loaded.scenarios["s"], trials)
    job.plan.record["curtail"], job.plan.record["conditions"][1]["bounds"] = False, -1.0
    for number in range(trials):
        seen = [(state["measured"][1, 1], state["results"][1]["claim_rules"] != 0) for state in walk(job, number)]
        yield seen[0][0], seen[-1][1]


def test_piecewise_imputation_predicts_the_events_that_will_come():
    """Nearly all events come in the first month, so a look after it knows the end. A constant hazard does not."""
    survival = (
        *("outcome={type='time_to_event', better='longer', follow_up=40}", "accrual.rate=1000", "looks.time=[2]"),
        "efficacy={test='log_rank', final=0.025}",
        "scenarios.s.truth={control={hazard=[0.7, 0.0001], changes_at=[1]}, drug={hazard_ratio=0.65}}",
    )
    errors = [
        np.mean([(chance - success) ** 2 for chance, success in first_looks(40, *survival, *model)])
        for model in ([], ["model.baseline_hazard={changes_at=[1], sd=10}"])
    ]
    assert errors[1] < 0.05 < errors[0]


def test_predictions_allow_for_the_covariates_of_pending_patients():
    """All are enrolled, and an unadjusted final test turns on how the covariate fell between the arms."""
    world = (
        *(
            "outcome={type='normal', better='higher', sd=1, sd_known=true, delay=1000}",
            "accrual={rate=1, process='even'}",
        ),
        *("looks.outcomes=[100]", "efficacy={test='z', final=0.025}", "covariates.x={dist='normal', mean=0, sd=1}"),
        *("scenarios.s.covariate_effects={x=8}", "model.covariates=['x']"),
    )
    assert np.mean([(chance - success) ** 2 for chance, success in first_looks(40, *world)]) < 0.04


def test_the_lowest_nearly_best_dose_draws_patients_and_is_selected():
    found = metrics(
        40,
        *(
            "outcome={type='normal', better='lower', sd=0.3}",
            "looks.outcomes=[60]",
            "efficacy={probability='better', final=0.9}",
        ),
        "arms={control={control=true}, low={dose=1}, middle={dose=10}, high={dose=100}}",
        "model={dose_response='emax', effect={sd=2}, ed50={median=5}, nearly_best=0.4}",
        "allocation={rule='thompson', probability='lowest_nearly_best', control=0.3}",
        "scenarios.s.truth={control=0, low=-0.35, middle=-0.85, high=-1}",
    )
    assert found["prob_selected", "middle"][0] > 0.9
    assert found["patients", "middle"][0] > 3 * found["patients", "high"][0]


THREE = ("arms.more={}", "scenarios.s.truth={control=0.3, drug=0.4, more=0.5}")
DOSES = (*THREE, "arms.drug.dose=1", "arms.more.dose=4", "model.dose_response=emax")
HAZARDS = (
    *("outcome={type='time_to_event', better='longer'}", "accrual.rate=5", "model.baseline_hazard.changes_at=[2]"),
    "scenarios.s.truth={control={median=3, shape=2}, drug={hazard_ratio=0.7}}",
)
NO_CONTROL = (*THREE, "arms.control.control=false", "efficacy.than=0.3", "model.borrow=arms")


@pytest.mark.parametrize(
    ("context", "change"),
    [
        *((("model.effect.sd=1",), f"model.effect.{change}") for change in ("sd=0.3", "mean=0.5")),
        *(((*THREE, "model.borrow=arms"), f"model.{change}") for change in ("spread=0.1", "effect.sd=0.2")),
        (NO_CONTROL, "model.prior={dist='beta', a=20, b=20}"),
        *(
            (DOSES, f"model.{change}")
            for change in ("hill=3", "ed50.median=9", "effect.sd=0.3", "dose_response=smooth")
        ),
        ((*DOSES, "model.ed50.median=1"), "model.ed50.sd=0.1"),
        ((*DOSES, "model.nearly_best=0.01"), "model.nearly_best=0.3"),
        *((("model.periods.enrolled=[50]",), f"model.periods.{change}") for change in ("enrolled=[90]", "sd=0.1")),
        *((HAZARDS, f"model.baseline_hazard.{change}") for change in ("changes_at=[4]", "sd=0.1")),
        (("model.effect.sd=1",), "arms.control.prior={dist='beta', a=9, b=9}"),
    ],
)
def test_each_key_moves_the_results_and_the_words(context, change):
    def told(*settings):
        loaded = protocol(*settings)
        return describe(loaded, loaded.designs["proposed"]), str(metrics(10, *settings))

    assert all(before != after for before, after in zip(told(*context), told(*context, change), strict=True))


def test_designs_replace_or_remove_the_model_and_fixed_keeps_it():
    designs = protocol("model={effect={sd=1}}", "designs.a.model=false", "designs.b.model.periods.enrolled=[9]").designs
    assert designs["fixed"].model == designs["proposed"].model is not None
    assert designs["a"].model is None
    assert designs["b"].model.effect is None


@pytest.mark.parametrize(("name", "solver"), [("basket", "nested"), ("dose_finding", "laplace")])
def test_the_examples_run(name, solver):
    loaded = td.load(Path(__file__).parents[2] / "protocols" / f"{name}.toml")
    assert td.simulate(loaded, trials=5, designs=["proposed"], check=False).solvers == {"proposed": solver}
    assert all(describe_scenario(loaded, scenario) for scenario in loaded.scenarios.values())
