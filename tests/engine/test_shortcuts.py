"""What the engine does to save time changes no answer."""

import itertools

import numpy as np
import pytest
from scipy import special

from tests.engine import exact_reference as reference
from tests.engine.exact_reference import Case, beta, normal
from tests.trial.helpers import BINARY, NORMAL, SURVIVAL, job_of, protocol
from tests.trial.test_properties import random_protocol
from trialdesign.engine.simulator import Simulator
from trialdesign.engine.solver import EXCEEDS, HIGHEST, LOWEST, MEAN, NO_ARM, PENDING
from trialdesign.study import thresholds
from trialdesign.study.examples import walk
from trialdesign.study.running.runner import Runner


def test_a_screened_probability_is_on_the_right_side_of_its_bound():
    rng, asked, screened = np.random.default_rng(5), 0, 0
    for _ in range(400):
        case = reference.random_case(rng, 3)
        scale, shift = reference.random_margin(rng, case)
        fixed = case.ask(MEAN, scale=scale)[0] + shift
        for control, margin in ((0, shift), (0, 0.0), (0, -3 * shift), (NO_ARM, np.nan_to_num(fixed))):
            details = {"arms": [1, 2], "control": control, "scale": scale, "shift": margin}
            exact = case.ask(EXCEEDS, **details)
            for gap in (-1, -0.3, -0.1, -0.02, 0.02, 0.1, 0.3, 1) if 1e-5 < exact[0] < 1 - 1e-5 else ():
                bound = special.ndtr(special.ndtri(exact[0]) + gap)
                answer, clear = case.ask(EXCEEDS, bound=bound, **details), np.abs(exact - bound) > 1e-6
                assert ((answer > bound) == (exact > bound))[clear].all()
                asked, screened = asked + 1, screened + (answer[0] in (0, 1))
    assert 0.1 < screened / asked < 0.6


@pytest.mark.parametrize(
    ("kind", "prior", "outcome"),
    [
        ("binary", None, {}),
        ("binary", beta(6, 14, robust=0.2), {}),
        ("binary", normal(-1, 1, "logit_normal"), {}),
        ("normal", None, {"sd": 1.0}),
        ("normal", normal(1, 0.5), {"sd": 1.0}),
        ("count", None, {}),
    ],
)
def test_a_kept_mesh_stays_accurate_as_outcomes_come_one_by_one(kind, prior, outcome):
    rng, truths = np.random.default_rng(2), [0.2, 0.3, 0.35, 0.33]
    draw = {"binary": lambda p: rng.random() < p, "normal": lambda p: rng.normal(p), "count": rng.poisson}[kind]
    values = [[1.0, 0.0] for _ in truths]
    followed, fresh = (Case(kind, [(prior, 0)] + [(None, 0)] * 3, **outcome) for _ in range(2))
    for step in range(900):
        arm = rng.choice(4, p=[0.2, 0.1, 0.6, 0.1])
        values[arm].append(float(draw(truths[arm] if step < 600 else 0.9 * (arm == 2))))
        for case in (followed, fresh):
            squares = [len(own) * np.var(own) * (kind == "normal") for own in values]
            case.observe([(len(own), sum(own), each, len(own)) for own, each in zip(values, squares, strict=True)])
        quantity = (HIGHEST, LOWEST, EXCEEDS)[step // 40 % 3]
        details = (
            {"control": step // 7 % 2} if quantity == EXCEEDS else {"among": [(0, 1, 2), (0, 2, 3)][step // 9 % 2]}
        )
        assert np.abs(followed.ask(quantity, **details) - fresh.ask(quantity, precise=True, **details)).max() < 6e-7
        if step % 50 == 0:  # other work uses the same rows
            followed.ask(MEAN)


def assert_the_long_way_agrees(job, trials):
    record, world, truths = job.plan.record.copy(), job.world, job.truths(0, trials)
    quick = job.plan.simulator.run(world, 0, truths)
    record["screens"], record["interdependent"] = False, True
    world["plain"] = world["in_order"] = False
    slow = Simulator(record, job.plan.solver).run(world, 0, truths)
    for field in ("patients", "verdict", "closed_at", "claimed_at", "reversed", "covered"):
        assert (quick.arms[field] == slow.arms[field]).all(), field
    assert (quick.trials == slow.trials).all()
    assert (quick.progress == slow.progress).all()


@pytest.mark.parametrize("seed", range(60))
def test_random_protocols_run_alike_the_long_way(seed):
    loaded = next(
        each
        for each in map(random_protocol, itertools.count(100 * seed))
        if each.designs["proposed"].outcome.type != "ordinal"
    )  # whose solver samples, and so may stop sooner when it is screening
    assert_the_long_way_agrees(job_of(loaded), 30)


RULES = """
[accrual]
rate = 3
process = "{process}"
[looks]
outcomes = [60, 120, 180]
[efficacy]
probability = "better"
above = 0.97
then = "stop_arm"
[futility]
probability = "better"
margin = 0.1
below = 0.1
"""


@pytest.mark.parametrize(
    ("outcome", "process"),
    list(
        itertools.product(
            [BINARY, BINARY.replace("higher", "lower"), NORMAL.replace("true", "false")], ["even", "poisson"]
        )
    ),
)
def test_trials_large_enough_to_screen_run_alike_the_long_way(outcome, process):
    rest, outcome = RULES.format(process=process), outcome + "\ndelay = 7\ndropout = 0.1"
    assert_the_long_way_agrees(job_of(protocol(300, {"control": 0.3, "a": 0.2, "b": 0.42}, rest, outcome)), 2000)


@pytest.mark.parametrize("arms", [["control", "a"], ["control", "a", "b"]])
def test_boundaries_remembered_from_other_trials_move_no_share_by_a_bit(arms):
    rest = '[allocation]\nrule = "thompson"\nburn_in = 30\nupdate_every = 2\n[looks]\noutcomes = [60, 120, 180]\n'
    rest += '[efficacy]\nprobability = "better"\nfinal = 0.95\n[futility]\nprobability = "success_at_max"\nbelow = 0.1'
    job = job_of(protocol(240, dict(zip(arms, (0.3, 0.42, 0.35), strict=False)), rest))
    for number in range(10):
        simulator, shares = Simulator(job.plan.record, job.plan.solver), []
        for _ in range(2):
            simulator.run(job.world, number, job.truths(number, 1))
            shares.append(simulator.state["assigned_share"][:240].tolist())
        assert shares[0] == shares[1]


def test_neither_a_pilot_nor_a_floor_moves_a_calibrated_bound():
    inside = "[scenarios.inside]\ntruth = { control = 0.02, a = 0.02, b = 0.02 }"
    loaded = protocol(300, dict.fromkeys(["control", "a", "b"], 0.3), RULES.format(process="even") + inside)
    plan, nulls, runner = thresholds.probing(loaded.designs["proposed"], 1), loaded.scenarios, Runner(1)
    in_full = thresholds._tops(plan, nulls, 12_000, 301, runner)
    probe = thresholds.probe_nulls(plan, nulls, 12_000, 0.025, runner)
    assert probe.trials == {"s": 12_000, "inside": 2_000}
    assert probe.shift == pytest.approx(max(top[300] for top in in_full.values()), abs=1e-3)
    too_high = thresholds._tops_above(probe.shift + 1, plan, nulls, 12_000, 301, runner)
    assert (too_high["s"] == in_full["s"]).all()


@pytest.mark.parametrize(
    ("outcome", "truth"),
    [(NORMAL + '\ndelay = { dist = "exponential", mean = 9 }', 0), (SURVIVAL + "\nfollow_up = 15", "{ median = 6 }")],
)
def test_concurrent_controls_carried_from_look_to_look_match_the_table(outcome, truth):
    rest = (
        '[accrual]\nrate = 2\n[looks]\ntime = { start = 25, every = 5 }\n[efficacy]\nprobability = "better"\nabove = 1'
    )
    arms = {"b": "opens = { enrolled = 30 }\nmax_patients = 20"}
    loaded = protocol(160, dict.fromkeys(["control", "a", "b"], truth), rest, outcome + "\ndropout = 0.2", arms=arms)
    for state in walk(job_of(loaded), 0):
        table = state["patients"][: state["enrolled"]][30 : state["arms"][2]["last_patient"]]
        own, summary = table[table["arm"] == 0], state["concurrent"]["arms"][0]
        assert summary["outcomes"] == (own["seen"] >= 0).sum()
        assert summary["total"] == pytest.approx(own["value"][own["seen"] >= 0].sum())
        at_risk = np.where(own["seen"] == PENDING, state["now"] - own["entry"], own["exposure"]).sum()
        assert summary["exposure"] == pytest.approx(at_risk if "event" in outcome else 0)
    assert state["analysis"] > 8
