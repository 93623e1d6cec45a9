"""W7: one analysis of five binary arms under a hierarchical prior, beside a NUTS re-fit of the same PyMC model.

    uv run --with nutpie benchmarks/refit.py

nutpie compiles the model once; each re-fit is one chain of 1,000 draws after 300 of tuning.
"""

import sys
import time

import numpy as np
import nutpie

import trialdesign
from trialdesign.model.datasets import Dataset
from trialdesign.model.definition import build_model, structure_of
from trialdesign.study.examples import walk
from trialdesign.study.running.jobs import Job, Plan

PROTOCOL = """
trial = { name = "Five arms that borrow", max_patients = 300 }
outcome = { type = "binary", better = "higher" }
arms = { a = {}, b = {}, c = {}, d = {}, e = {} }
model = { borrow = "arms", prior = { dist = "logit_normal", mean = 0, sd = 2 } }
looks = { outcomes = { start = 50, every = 50 } }
efficacy = { probability = "best", above = 1 }
scenarios.s.truth = { a = 0.2, b = 0.3, c = 0.3, d = 0.35, e = 0.45 }
"""
TRIALS, REFITTED_TRIALS, ARMS = 5_000, 20, 5


def main() -> None:
    protocol = trialdesign.parse(PROTOCOL)
    design = protocol.designs["proposed"]
    job = Job(Plan(design, seed=1, estimates=False), "s", protocol.scenarios["s"], TRIALS)
    analyses = [
        (
            Dataset("", state["data"].copy(), state["patients"][: state["enrolled"]].copy()),
            state["measured"][0, :ARMS].copy(),
        )
        for number in range(REFITTED_TRIALS)
        for state in walk(job, number)
    ]
    began = time.process_time()
    for start in job.batches:
        job.run(start)
    ours = TRIALS * design.analyses / (time.process_time() - began)

    model = nutpie.compile_pymc_model(build_model(design, analyses[0][0]), freeze_model=False)
    gaps, began = [], time.process_time()
    for seed, (dataset, chances) in enumerate(analyses):
        refit = model.with_data(**structure_of(design).values(design, dataset))
        trace = nutpie.sample(refit, draws=1000, tune=300, chains=1, seed=seed, progress_bar=False, save_warmup=False)
        winners = trace.posterior["link"].to_numpy()[0].argmax(axis=1)
        gaps.append(np.bincount(winners, minlength=ARMS) / len(winners) - chances)
    peer = len(analyses) / (time.process_time() - began)

    rms = np.sqrt(np.mean(np.square(gaps)))
    print(f"w7  trialdesign {ours:,.0f} and nutpie {nutpie.__version__} {peer:,.1f} analyses a CPU-second")
    print(f"w7  {ours / peer:,.0f}× the peer; P(best) differs by {rms:.3f} RMS")
    if rms > 0.03:
        sys.exit("That is more than the noise of 1,000 draws explains.")


if __name__ == "__main__":
    main()
