"""Time kinds and sizes of design: each is one base trial with a few keys changed.

    uv run benchmarks/designs.py [WORD ...]

Prints CPU microseconds a trial, for simulating and reducing batches. Words pick the rows whose names hold them.
"""

import sys
import time

import trialdesign
from trialdesign.protocol.settings import with_settings
from trialdesign.study import summary
from trialdesign.study.jobs import Job, Plan

BASE = """
trial = { name = "Base", max_patients = 400 }
outcome = { type = "binary", better = "higher", delay = 5 }
accrual = { rate = 4 }
arms = { control = { control = true }, a1 = {}, a2 = {}, a3 = {} }
allocation = { rule = "thompson", power = 0.5, burn_in = 40 }
looks = { outcomes = { start = 80, every = 80 } }
efficacy = { probability = "better", above = 0.999 }
scenarios.s.truth = { control = 0.3, a1 = 0.3, a2 = 0.3, a3 = 0.3 }
"""
SECONDS = 0.4


def arms(count: int, truth: str = "0.3") -> list[str]:
    names = [f"a{index}" for index in range(1, count)]
    return [
        f"arms={{control={{control=true}}, {', '.join(f'{name}={{}}' for name in names)}}}",
        f"scenarios.s.truth={{{', '.join(f'{name}={truth}' for name in ['control', *names])}}}",
    ]


def size(patients: int, looks: int) -> list[str]:
    step = patients // (looks + 1)
    return [f"trial.max_patients={patients}", f"looks.outcomes={{start={step}, every={step}}}", "allocation.burn_in="]


NORMAL = ["outcome.type=normal", "outcome.sd=1"]
SURVIVAL = ["outcome={type='time_to_event', better='longer', follow_up=24}", *arms(4, "{median=12}")]
ORDINAL = ["outcome.type=ordinal", *arms(4, "[0.1, 0.2, 0.3, 0.2, 0.2]")]
PREDICTIVE = ["futility={probability='success_at_max', below=0.05}"]
PLATFORM = ["arms.a2.opens={enrolled=100}", "arms.a3.opens={enrolled=200}", "allocation={rule='fixed'}"]
EVERY_PATIENT = ["allocation.update_every=1"]

DESIGNS = {
    "base": [],
    "40 patients": size(40, 4),
    "4,000 patients": size(4_000, 4),
    "100,000 patients": size(100_000, 4),
    "4,000 patients, 40 looks": size(4_000, 39),
    "4,000 patients, 2,000 looks": size(4_000, 1_999),
    "2 arms": arms(2),
    "30 arms": arms(30),
    "30 arms, 4,000 patients": [*arms(30), *size(4_000, 4)],
    "normal": NORMAL,
    "count": ["outcome.type=count", *arms(4, "1.5")],
    "count, overdispersed": ["outcome.type=count", "outcome.dispersion=0.5", *arms(4, "1.5")],
    "event times": SURVIVAL,
    "event times, 4,000 patients": [*SURVIVAL, *size(4_000, 4)],
    "event times, log-rank": [*SURVIVAL, "efficacy={test='log_rank', below=0.001}"],
    "ordinal": ORDINAL,
    "rare events": arms(4, "0.01"),
    "random delay": ["outcome.delay={dist='gamma', mean=5, sd=2}"],
    "robust prior": ["arms.control.prior={dist='beta', a=6, b=14, robust=0.2}"],
    "logit-normal prior": ["arms.control.prior={dist='logit_normal', mean=-1, sd=1}"],
    "Student-t prior": [*NORMAL, "arms.control.prior={dist='student_t', df=3, mean=0, scale=1}"],
    "margin": ["futility={probability='better', margin=0.1, below=0.001}"],
    "equivalence without a control": [
        *("arms.control.control=false", "efficacy.probability=best"),
        "equivalence={probability='equivalent', margin=0.05, above=0.9}",
    ],
    "Thompson at every patient": EVERY_PATIENT,
    "information at every patient": [*EVERY_PATIENT, "allocation.rule=information"],
    "greedy at every patient": ["allocation={rule='greedy', update_every=1}"],
    "UCB at every patient": ["allocation={rule='ucb', update_every=1}"],
    "predictive, summed": PREDICTIVE,
    "predictive, summed, fixed allocation": [*PREDICTIVE, "allocation={rule='fixed'}"],
    "predictive, summed, 4,000 patients": [*PREDICTIVE, *size(4_000, 4)],
    "predictive, normal": [*PREDICTIVE, *NORMAL],
    "predictive, event times": [*PREDICTIVE, *SURVIVAL],
    "platform": PLATFORM,
    "platform, 4,000 patients, 40 looks": [*size(4_000, 39), *PLATFORM],
}


def microseconds(settings: list[str]) -> float:
    protocol = trialdesign.parse(with_settings(BASE, settings, None))
    job = Job(Plan(protocol.designs["proposed"], seed=1), "s", protocol.scenarios["s"], 10**8)
    starts, trials = iter(job.batches), 0
    job.run(next(starts))
    began = time.process_time()
    while (spent := time.process_time() - began) < SECONDS:
        summary.tally(job, job.run(next(starts)))
        trials += job.plan.batch_size
    return 1e6 * spent / trials


if __name__ == "__main__":
    for name, settings in DESIGNS.items():
        if all(word in name for word in sys.argv[1:]):
            print(f"{name:40} {microseconds(settings):12,.1f}", flush=True)
