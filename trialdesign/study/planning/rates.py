"""How often trials make claims, false and true: all that the searches need of a run."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy import special

from trialdesign.engine.simulator import Batch
from trialdesign.errors import RequestError
from trialdesign.protocol.claims import claiming_rules
from trialdesign.protocol.design import Design
from trialdesign.protocol.scenario import Scenario
from trialdesign.study.running.jobs import Job, Plan
from trialdesign.study.running.runner import Runner, Tally
from trialdesign.study.scoring.judge import judge_claims
from trialdesign.study.scoring.precision import share_error


class Rate(NamedTuple):
    hits: int
    trials: int

    @property
    def estimate(self) -> float:
        return self.hits / self.trials

    @property
    def mcse(self) -> float:
        return share_error(self.estimate, self.trials)

    @property
    def probit(self) -> float:
        """Finite even where no trial, or every one, is a hit."""
        return float(special.ndtri((self.hits + 0.5) / (self.trials + 1)))

    @property
    def probit_error(self) -> float:
        share = (self.hits + 0.5) / (self.trials + 1)
        return share_error(share, self.trials) / normal_density(self.probit)


class Rates(NamedTuple):
    error: Rate
    power: Rate
    could_err: bool


def normal_density(z: float) -> float:
    return math.exp(-z * z / 2) / math.sqrt(2 * math.pi)


def require_claims(design: Design, purpose: str) -> None:
    if not claiming_rules(design):
        raise RequestError(f'The design "{design.name}" has no [efficacy] rule, so it has {purpose}.')


def rates(
    design: Design, scenarios: dict[str, Scenario], trials: int, seed: int, runner: Runner, stream: str, stage: str
) -> dict[str, Rates]:
    plan = Plan(design, seed, estimates=False)
    jobs = [Job(plan, name, scenario, trials, stream) for name, scenario in scenarios.items()]
    return {job.scenario_name: _summed(tallies, trials) for job, tallies in runner.run(stage, jobs, _count)}


def _count(job: Job, batch: Batch) -> Tally:
    claims = judge_claims(job.design, batch)
    kinds = (claims.wrong, claims.right, claims.could_be_wrong)
    return {"counts": np.array([flags.any(axis=1).sum() for flags in kinds])}


def _summed(tallies: Iterable[Tally], trials: int) -> Rates:
    wrong, right, could_be_wrong = np.sum([tally["counts"] for tally in tallies], axis=0).tolist()
    return Rates(Rate(wrong, trials), Rate(right, trials), could_be_wrong > 0)
