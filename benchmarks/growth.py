"""How the time and memory of `trialdesign simulate` grow with the job: one size at a time, ten times the usual.

uv run benchmarks/growth.py [WORD ...]
"""

import sys
import tempfile
from pathlib import Path

from commands import timed

USUAL = {"patients": 400, "arms": 3, "looks": 4, "trials": 10_000, "scenarios": 4}
SIZES = {"usual": {}} | {f"ten times the {name}": {name: 10 * size} for name, size in USUAL.items()}
SIZES |= {
    "100,000 patients, 2,000 looks, 100 trials": {"patients": 100_000, "looks": 1_999, "trials": 100},
    "1,000 scenarios, 30 arms, 100 trials": {"scenarios": 1_000, "arms": 30, "trials": 100},
}


def protocol(patients: int, arms: int, looks: int, trials: int, scenarios: int) -> str:
    step, names = patients // (looks + 1), [f"a{index}" for index in range(1, arms)]
    text = f"""
trial = {{ name = "Growth", max_patients = {patients} }}
outcome = {{ type = "binary", better = "higher", delay = 5 }}
accrual = {{ rate = 4 }}
arms = {{ control = {{ control = true }}, {", ".join(f"{name} = {{}}" for name in names)} }}
allocation = {{ rule = "thompson", power = 0.5 }}
looks = {{ outcomes = {[step * (index + 1) for index in range(looks)]} }}
efficacy = {{ probability = "better", above = 0.999 }}
simulation = {{ trials = {trials} }}
"""
    for index in range(scenarios):  # the first is a null
        truth = ", ".join(f"{name} = {0.3 + 0.04 * index / scenarios:.5f}" for name in names)
        text += f"scenarios.s{index}.truth = {{ control = 0.3, {truth} }}\n"
    return text


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "growth.toml")
        for name, changes in ({"warm-up": {"trials": 1}} | SIZES).items():
            if all(word in name for word in sys.argv[1:]):
                path.write_text(protocol(**USUAL | changes))
                timed(name, ("simulate", path, "--no-check", "--fresh"), folder)


if __name__ == "__main__":
    main()
