"""Time kinds and sizes of design: each is one base trial with a few keys changed.

    uv run benchmarks/designs.py [WORD ...]

Prints the CPU microseconds to simulate and reduce one trial, and the CPU seconds to lower the design where they pass
0.1. Words pick the rows whose group and name hold them all, as in `predictive normal` or `tests 2,000`.
"""

import sys
import time

import trialdesign
from trialdesign.protocol.settings import with_settings
from trialdesign.study.running.jobs import Job, Plan
from trialdesign.study.scoring import summary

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


def size(patients: int, looks: int = 4) -> list[str]:
    step = patients // (looks + 1)
    return [f"trial.max_patients={patients}", f"looks.outcomes={{start={step}, every={step}}}", "allocation.burn_in="]


def survival(count: int = 4) -> list[str]:
    return ["outcome={type='time_to_event', better='longer', follow_up=24}", *arms(count, "{median=12}")]


def ordinal(count: int = 4, categories: int = 5) -> list[str]:
    return ["outcome.type=ordinal", *arms(count, str([1 / categories] * categories))]


def prior(keys: str) -> list[str]:
    return [f"arms.control.prior={{{keys}}}"]


def each_patient(rule: str, keys: str = "") -> list[str]:
    return [f"allocation={{rule='{rule}', update_every=1{keys and ', '}{keys}}}"]


def test(name: str, bound: str = "below=0.0001") -> list[str]:
    return [*FIXED, f"efficacy={{test='{name}', {bound}}}"]


def subgroups(count: int) -> list[str]:
    return [f"subgroups.s{index}.share={1 / count}" for index in range(count)]


def covariates(count: int, kind: str = "dist='normal', mean=0, sd=1") -> list[str]:
    names = [f"x{index}" for index in range(count)]
    return [*(f"covariates.{name}={{{kind}}}" for name in names), f"model.covariates={names}"]


NORMAL, COUNT = ["outcome.type=normal", "outcome.sd=1"], ["outcome.type=count", *arms(4, "1.5")]
OVERDISPERSED = [*COUNT, "outcome.dispersion=0.5"]
FIXED = ["allocation={rule='fixed'}"]
NO_CONTROL = ["arms.control.control=false", "efficacy.probability=best"]
ONE_ARM = ["arms={a1={}}", "scenarios.s.truth={a1=0.3}", "efficacy.than=0.3", *FIXED]
PLATFORM = ["arms.a2.opens={enrolled=100}", "arms.a3.opens={enrolled=200}", *FIXED]
AT_MAX = ["futility={probability='success_at_max', below=0.05}"]
DOSES = [f"arms.a{index}.dose={dose}" for index, dose in enumerate((10, 30, 100), 1)]
BORROW, BASKET = ["model.borrow=arms"], ["model.borrow=subgroups"]
PIECES = ["model.baseline_hazard={changes_at=[3, 6, 12]}"]
DUNNETT = "adjust='dunnett', spending="

DESIGNS = {
    "size": {
        "base": [],
        "40 patients": size(40),
        "4,000 patients": size(4_000),
        "100,000 patients": size(100_000),
        "1 look": size(400, 1),
        "4,000 patients, 40 looks": size(4_000, 39),
        "4,000 patients, 2,000 looks": size(4_000, 1_999),
        "2 arms": arms(2),
        "30 arms": arms(30),
        "30 arms, 4,000 patients": [*arms(30), *size(4_000)],
        "10 subgroups": subgroups(10),
        "platform": PLATFORM,
        "platform, 4,000 patients, 40 looks": [*size(4_000, 39), *PLATFORM],
    },
    "outcomes": {
        "rare events": arms(4, "0.01"),
        "random delay": ["outcome.delay={dist='gamma', mean=5, sd=2}"],
        "normal": NORMAL,
        "count": COUNT,
        "count, overdispersed": OVERDISPERSED,
        "event times": survival(),
        "event times, 100,000 patients": [*survival(), *size(100_000)],
        "ordinal": ordinal(),
        "ordinal, fixed allocation": [*ordinal(), *FIXED],
        "ordinal, 2 arms": ordinal(2),
        "ordinal, 30 arms": ordinal(30),
        "ordinal, 20 categories": ordinal(4, 20),
        "ordinal, 100,000 patients": [*ordinal(), *size(100_000)],
    },
    "priors": {
        "robust": prior("dist='beta', a=6, b=14, robust=0.2"),
        "mixture": prior("mixture=[{weight=0.5, dist='beta', a=6, b=14}, {weight=0.5, dist='beta', a=30, b=20}]"),
        "logit-normal": prior("dist='logit_normal', mean=-1, sd=1"),
        "normal": [*NORMAL, *prior("dist='normal', mean=0, sd=1")],
        "Student-t": [*NORMAL, *prior("dist='student_t', df=3, mean=0, scale=1")],
        "gamma": [*COUNT, *prior("dist='gamma', shape=3, rate=2")],
        "lognormal": [*COUNT, *prior("dist='lognormal', mean=0, sd=1")],
    },
    "allocation": {
        "fixed": FIXED,
        "Thompson at every patient": each_patient("thompson", "power=0.5"),
        "the same in a window, bounded": each_patient("thompson", "window=100, min=0.1, control='match'"),
        "information at every patient": each_patient("information"),
        "Trippa at every patient": each_patient("trippa"),
        "greedy at every patient": each_patient("greedy"),
        "epsilon-greedy at every patient": each_patient("epsilon_greedy", "epsilon=0.1"),
        "softmax at every patient": each_patient("softmax", "temperature=0.1"),
        "UCB at every patient": each_patient("ucb"),
    },
    "decisions": {
        "margin": ["futility={probability='better', margin=0.1, below=0.001}"],
        "harm": ["harm={probability='better', below=0.001}"],
        "best and worst": [*NO_CONTROL, "futility={probability='worst', above=0.999}"],
        "equivalence": ["equivalence={probability='equivalent', margin=0.05, above=0.9}"],
        "equivalence, no control": [*NO_CONTROL, "equivalence={probability='equivalent', margin=0.05, above=0.9}"],
    },
    "tests": {
        "z": test("z"),
        "t": [*NORMAL, *test("t")],
        "responses": [*ONE_ARM, *test("responses", "than=0.3, final=140")],
        "rank": [*ordinal(), *test("z")],
        "rank, 4,000 patients, 2,000 looks": [*ordinal(), *size(4_000, 1_999), *test("z")],
        "log-rank": [*survival(), *test("log_rank")],
        "log-rank, 100,000 patients": [*survival(), *size(100_000), *test("log_rank")],
        "log-rank, 30 arms, 4,000 patients": [*survival(30), *size(4_000), *test("log_rank")],
        "log-rank, 4,000 patients, 2,000 looks": [*survival(), *size(4_000, 1_999), *test("log_rank")],
        "spending, 2,000 looks": [*size(4_000, 1_999), *test("z", "spending='obrien_fleming'")],
        "Dunnett": test("z", DUNNETT + "'obrien_fleming'"),
        "Dunnett, classical, 2,000 looks": [*size(4_000, 1_999), *test("z", DUNNETT + "'classical_pocock'")],
    },
    "predictive": {
        "summed": AT_MAX,
        "summed, fixed allocation": [*AT_MAX, *FIXED],
        "summed, success now": ["futility={probability='success_now', below=0.00001}"],
        "summed, counts": [*AT_MAX, *COUNT],
        "summed, 30 arms": [*AT_MAX, *arms(30), *size(4_000)],
        "summed, 4,000 patients": [*AT_MAX, *size(4_000)],
        "summed, 100,000 patients": [*AT_MAX, *size(100_000)],
        "summed, counts, 100,000 patients": [*AT_MAX, *COUNT, *size(100_000)],
        "summed, one arm, dropout": [*AT_MAX, *ONE_ARM, "outcome.dropout=0.1"],
        "normal": [*AT_MAX, *NORMAL],
        "on the best arm": [*AT_MAX, *NO_CONTROL],
        "on the best arm, 100,000 patients": [*AT_MAX, *NO_CONTROL, *size(100_000)],
        "overdispersed counts": [*AT_MAX, *OVERDISPERSED],
        "event times": [*AT_MAX, *survival()],
        "event times, log-rank": [*AT_MAX, *survival(), *test("log_rank")],
        "ordinal": [*AT_MAX, *ordinal()],
        "arms that borrow": [*AT_MAX, *BORROW],
        "platform": [*AT_MAX, *PLATFORM],
    },
    "models": {
        "effect prior": ["model.effect={sd=0.5}"],
        "arms that borrow": BORROW,
        "30 arms that borrow": [*arms(30), *BORROW],
        "arms that borrow, 100,000 patients": [*BORROW, *size(100_000)],
        "basket": [*ONE_ARM, *subgroups(4), *BASKET],
        "basket with controls": [*arms(2), *subgroups(4), *BASKET],
        "basket of 20 with controls": [*arms(2), *subgroups(20), *BASKET, *size(2_000)],
        "Emax": [*DOSES, "model.dose_response=emax"],
        "smooth curve": [*DOSES, "model.dose_response=smooth"],
        "2 covariates, fixed allocation": [*covariates(2), *FIXED],
        "periods": ["model.periods={enrolled={start=80, every=80}}"],
        "piecewise hazard": [*survival(), *PIECES],
        "piecewise hazard, 2 covariates": [*survival(), *PIECES, *covariates(2)],
        "3 binary covariates, 100,000 patients": [*covariates(3, "dist='binary', probability=0.4"), *size(100_000)],
        "2 covariates": covariates(2),
        "2 covariates, normal": [*NORMAL, *covariates(2)],
        "6 covariates, 4,000 patients": [*covariates(6), *size(4_000)],
        "6 covariates, normal, 4,000 patients": [*NORMAL, *covariates(6), *size(4_000)],
    },
    "nuts": {"base": []},
}


def costs(settings: list[str], solver: str = "auto") -> tuple[float, float]:
    """CPU microseconds a trial, and CPU seconds to lower the design. Batches double, as a trial may take seconds."""
    protocol = trialdesign.parse(with_settings(BASE, settings, None))
    job = Job(Plan(protocol.designs["proposed"], seed=1, solver_name=solver), "s", protocol.scenarios["s"], 10**8)
    began = time.process_time()
    _ = job.plan.record
    lowering = time.process_time() - began
    simulator, world = job.plan.simulator, job.world
    simulator.run(world, 0, job.truths(0, 1))
    trials, began = 0, time.process_time()
    while (spent := time.process_time() - began) < SECONDS:
        count = min(trials + 1, job.plan.batch_size)
        summary.tally(job, simulator.run(world, 1 + trials, job.truths(1 + trials, count)))
        trials += count
    return 1e6 * spent / trials, lowering


if __name__ == "__main__":
    for group, designs in DESIGNS.items():
        for name, settings in designs.items():
            if all(word in f"{group} {name}" for word in sys.argv[1:]):
                microseconds, lowering = costs(settings, "nuts" if group == "nuts" else "auto")
                set_up = f"  + {lowering:.1f} s once" * (lowering > 0.1)
                print(f"{group:11} {name:40} {microseconds:14,.1f}{set_up}", flush=True)
