"""Small protocols, and ways to look inside the trials that they run."""

import math

import numpy as np
import pytest

import trialdesign as td
from trialdesign.engine.solver import PATIENT
from trialdesign.study.examples import walk
from trialdesign.study.running.jobs import Job, Plan

STANDARD_ERRORS = 4.5
BINARY = 'type = "binary"\nbetter = "higher"'
NORMAL = 'type = "normal"\nbetter = "higher"\nsd = 2\nsd_known = true'
SURVIVAL = 'type = "time_to_event"\nbetter = "longer"'


def protocol(patients, truth, rest="", outcome=BINARY, trial="", scenario="", arms=None):
    """`truth` maps each arm to TOML; an arm named "control" is the control; `arms` holds further keys by arm."""
    tables = "".join(
        f"[arms.{name}]\n{'control = true' if name == 'control' else ''}\n{(arms or {}).get(name, '')}\n"
        for name in truth
    )
    values = ", ".join(f"{name} = {value}" for name, value in truth.items())
    return td.parse(
        f'[trial]\nname = "Test"\nmax_patients = {patients}\n{trial}\n[outcome]\n{outcome}\n{tables}\n{rest}\n'
        f"[scenarios.s]\ntruth = {{ {values} }}\n{scenario}\n"
    )


def job_of(loaded, trials=1):
    return Job(Plan(loaded.designs["proposed"], 11), "s", loaded.scenarios["s"], trials)


class Metrics:
    def __init__(self, loaded, trials=20_000, design="proposed", scenario="s", seed=11):
        results = td.simulate(loaded, trials=trials, seed=seed, designs=[design], scenarios=[scenario], check=False)
        self.results = results
        self.rows = {(row.metric, row.arm): (row.estimate, row.mcse) for row in results.metrics.itertuples()}

    def __call__(self, metric, arm=""):
        return self.rows[metric, arm][0]

    def near(self, expected, metric, arm="", error=0.0):
        estimate, mcse = self.rows[metric, arm]
        tolerance = STANDARD_ERRORS * math.hypot(mcse, error) + 1e-9 * max(1, abs(expected))
        assert estimate == pytest.approx(expected, abs=tolerance), (metric, arm)


def patients_of(loaded, number=0):
    """The table of one trial at its end. Outcomes still pending then are in it too."""
    *_, state = walk(job_of(loaded), number)
    return state["patients"][: state["enrolled"]].copy()


def after_look(loaded, arms, values, pending=(), **design_changes):
    """The state after the first analysis of these patients, who enter at times 1, 2, ..."""
    job = job_of(loaded)
    table = np.zeros(len(arms) + len(pending), PATIENT)
    table["arm"], table["value"][len(pending) :] = [*pending, *arms], values
    table["entry"] = table["exit"] = np.arange(1, len(table) + 1)
    table["exit"][: len(pending)], table["exposure"] = np.inf, 1.0
    world = job.world
    world["given"], world["in_order"], world["until"] = True, False, 1e9
    for field, value in design_changes.items():
        job.plan.record[field] = value
    job.plan.simulator.give(table)
    return next(job.plan.simulator.walk(world, 0, job.truths(0, 1)[0]))


def responses(*counts):
    """(arms, values) from one (responders, patients) pair an arm."""
    arms = [arm for arm, (_, size) in enumerate(counts) for _ in range(size)]
    return arms, [float(index < events) for events, size in counts for index in range(size)]
