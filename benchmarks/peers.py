"""Time each workload beside its peer, and check that both give the same operating characteristics.

    uv run benchmarks/peers.py [w1 w2 ...] [--seconds 10]

A peer is timed if `Rscript` is on the PATH and its package is installed. Both sides run on one thread, after a warm-up.
"""

import argparse
import math
import shutil
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import trialdesign

HERE = Path(__file__).parent
NOT_INSTALLED = 3
STANDARD_ERRORS = 4


class Timing(NamedTuple):
    name: str
    trials: int
    seconds: float
    claims: float
    size: float

    @property
    def rate(self) -> float:
        return self.trials / self.seconds


def time_ours(workload: str, seconds: float) -> tuple[Timing, float]:
    """Through the public API, every metric included. Also the SD of the sample size."""
    protocol = trialdesign.load(HERE / "workloads" / f"{workload}.toml")
    scenario = next(name for name, each in protocol.scenarios.items() if each.origin == "file")

    def run(trials: int) -> tuple[Timing, float]:
        start = time.process_time()
        results = trialdesign.simulate(
            protocol, trials=trials, designs=["proposed"], scenarios=[scenario], jobs=1, check=False, fresh=True
        )
        spent = time.process_time() - start
        whole = results.metrics[results.metrics.arm == ""].set_index("metric")
        timing = Timing("trialdesign", trials, spent, *whole.estimate[["prob_efficacy", "sample_size"]])
        return timing, whole.mcse["sample_size"] * math.sqrt(trials)

    trials = 100
    run(trials)
    while (timed := run(trials))[0].seconds < seconds / 2:
        trials *= min(10, math.ceil(seconds / timed[0].seconds))
    return timed


def time_peer(workload: str, seconds: float) -> Timing | None:
    if not (rscript := shutil.which("Rscript")):
        return None
    done = subprocess.run([rscript, HERE / "peers.R", workload, str(seconds)], capture_output=True, text=True)
    if done.returncode == NOT_INSTALLED:
        return None
    if done.returncode:
        sys.exit(done.stderr)
    name, trials, *figures = done.stdout.splitlines()[-1].split(",")
    return Timing(name, int(trials), *map(float, figures))


def largest_gap(ours: Timing, size_sd: float, peer: Timing) -> float:
    """In standard errors."""
    per_sd = math.sqrt(1 / ours.trials + 1 / peer.trials)
    claims_sd = math.sqrt(ours.claims * (1 - ours.claims))
    return max(abs(ours.claims - peer.claims) / claims_sd, abs(ours.size - peer.size) / size_sd) / per_sd


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=sorted(path.stem for path in HERE.glob("workloads/w*.toml")))
    parser.add_argument("--seconds", type=float, default=10, help="CPU time for each side of each workload")
    arguments = parser.parse_args()
    gaps = [0.0]
    for workload in arguments.workloads:
        ours, size_sd = time_ours(workload, arguments.seconds)
        peer = time_peer(workload, arguments.seconds)
        for side in filter(None, (ours, peer)):
            print(
                f"{workload}  {side.name:22} {side.rate:10,.1f} trials a CPU-second"
                f"   claims {side.claims:.4f}, mean size {side.size:7.1f} in {side.trials:,} trials"
            )
        if peer:
            gaps.append(largest_gap(ours, size_sd, peer))
            print(
                f"{workload}  {ours.rate / peer.rate:,.1f}× the peer; results within {gaps[-1]:.1f} standard errors\n"
            )
        else:
            print(f"{workload}  its peer is not installed\n")
    if max(gaps) > STANDARD_ERRORS:
        sys.exit("A peer's results differ from ours by more than chance explains.")


if __name__ == "__main__":
    main()
