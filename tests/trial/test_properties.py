"""What must hold in every trial, on protocols put together at random."""

import random

import numpy as np
import pytest

import trialdesign as td
from tests.trial.helpers import job_of, protocol
from trialdesign.engine.design import UNDECIDED
from trialdesign.engine.solver import PENDING
from trialdesign.study.examples import walk

OUTCOMES = {
    'type = "binary"\nbetter = "higher"': ["0", "0.3", "0.6", "1"],
    'type = "normal"\nbetter = "lower"\nsd = 2': ["-1", "0", "2"],
    'type = "count"\nbetter = "lower"': ["0.05", "1", "3"],
    'type = "time_to_event"\nbetter = "longer"\nfollow_up = 9': ["{ median = 4 }", "{ median = 9, shape = 2 }"],
    'type = "ordinal"\nbetter = "higher"\ncategories = ["x", "y", "z"]': ["[0.5, 0.3, 0.2]", "[0, 0.3, 0.7]"],
}
ALLOCATIONS = [
    '"thompson"',
    '"information"',
    '"trippa"',
    '"greedy"',
    '"ucb"',
    '"softmax"\ntemperature = 0.3',
    '"epsilon_greedy"\nepsilon = 0.2',
]
RULES = [
    '[[efficacy]]\nprobability = "better"\nabove = 0.95\nthen = "stop_arm"',
    '[[efficacy]]\nprobability = "better"\nabove = 0.9\nthen = "replace_control"',
    '[[efficacy]]\nprobability = "best"\nabove = 0.9',
    '[[efficacy]]\ntest = "z"\nbelow = 0.05',
    '[[efficacy]]\nprobability = "success_now"\nabove = 0.8\ndraws = 32',
    '[[harm]]\nprobability = "better"\nbelow = 0.05',
    '[[futility]]\nprobability = "best"\nbelow = 0.05',
    '[[futility]]\nprobability = "worst"\nabove = 0.8',
    '[[futility]]\nprobability = "success_at_max"\nbelow = 0.1\ndraws = 32',
]
LEAST, MOST = 0.1, 0.7


def random_protocol(seed):
    """The first that is valid."""
    rng = random.Random(seed)
    while True:
        outcome, values = rng.choice(list(OUTCOMES.items()))
        outcome += rng.choice(["", "\ndelay = 3", '\ndelay = { dist = "exponential", mean = 4 }']) + rng.choice(
            ["", "\ndropout = 0.2"]
        )
        names = rng.sample(["control", "a", "b", "c"], rng.randint(2, 4))
        adaptive = f"rule = {rng.choice(ALLOCATIONS)}\nmin = {LEAST}\nmax = {MOST}\n" + rng.choice(
            ["", "update_every = 3", "window = 15"]
        )
        rest = [
            "[accrual]\nrate = 2\n" + rng.choice(["", 'process = "even"', "pause = 2", "ramp_up = 5"]),
            "[allocation]\n" + rng.choice([adaptive, adaptive, 'rule = "fixed"']),
            f"[looks]\n{rng.choice(['outcomes', 'enrolled', 'events', 'time'])} = [2, 11, 25]",
            rng.choice(["", "", "[subgroups.x]\nshare = 0.3\n[subgroups.y]\nshare = 0.7"]),
            *rng.sample(RULES, rng.randint(0, 3)),
        ]
        arms = {
            name: rng.choice(["", "", "", "opens = { time = 8 }", "opens = { enrolled = 30 }", "max_patients = 9"])
            for name in "abc"
        }
        try:
            return protocol(60, {name: rng.choice(values) for name in names}, "\n".join(rest), outcome, arms=arms)
        except td.ProtocolError:
            continue


@pytest.mark.parametrize("seed", range(80))
def test_every_trial_keeps_the_rules(seed):
    loaded = random_protocol(seed)
    job, design = job_of(loaded), loaded.designs["proposed"]
    for number in range(8):
        closed, clock = {}, 0.0
        for state in walk(job, number):
            table, now = state["patients"][: state["enrolled"]], state["now"]
            assert clock <= now < np.inf
            assert (table["entry"] <= now * (1 + 1e-9)).all()
            assert ((table["seen"] == PENDING) == (table["exit"] > now * (1 + 1e-9))).all()
            clock = now
            for index, cell in enumerate(design.cells):
                own, summary = table[table["arm"] == index], state["data"]["arms"][index]
                assert summary["total"] == pytest.approx(own["value"][own["seen"] >= 0].sum())
                if design.arms[cell.arm].max_patients and not state["results"][index]["claim_rules"]:
                    assert len(own) <= 9
                if (
                    state["results"][index]["verdict"] != UNDECIDED
                    and not state["groups"][cell.subgroup]["open"] >> index & 1
                ):
                    assert closed.setdefault(index, len(own)) == len(own)
            assert_shares_hold(state, design)


def assert_shares_hold(state, design):
    for group in state["groups"][: len(design.subgroups) or 1]:
        arms = [arm for arm in range(group["first"], group["last"]) if group["recruiting"] >> arm & 1]
        if state["next_arrival"] < np.inf and set(arms) - {group["control"]}:
            shares = state["arms"]["share"][arms]
            assert shares.sum() == pytest.approx(1)
            if group["adapting"] and len(arms) > 1:
                assert ((shares >= LEAST - 1e-9) & (shares <= MOST + 1e-9)).all()


@pytest.mark.parametrize("seed", range(80))
def test_every_result_is_coherent(seed):
    results = td.simulate(random_protocol(seed), trials=40, designs=["proposed"], scenarios=["s"], check=False)
    metrics = results.metrics.set_index("metric").estimate
    assert np.isfinite(metrics).all()
    assert metrics[metrics.index.str.startswith(("prob_", "power", "type_1", "coverage"))].between(0, 1 + 1e-12).all()
    assert results.stopping.probability.sum() == pytest.approx(1)
    assert metrics["patients"].sum() == pytest.approx(metrics["sample_size"])
    assert metrics["prob_selected"].sum() == pytest.approx(len(results.designs["proposed"].subgroups) or 1)
