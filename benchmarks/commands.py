"""Time what users wait for at the command line: wall and CPU seconds, and peak memory. Needs Linux.

    uv run benchmarks/commands.py [WORD ...]

The first row starts from empty caches, and warms them for the rest. No run reuses another's batches.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
DRUG_X, W1 = ROOT / "protocols/drug_x.toml", ROOT / "benchmarks/workloads/w1.toml"
ONE_DESIGN = ("--design", "proposed", "--no-check", "--fresh")

COMMANDS = {
    "simulate, first use": ("simulate", DRUG_X, "--fresh"),
    "simulate": ("simulate", DRUG_X, "--fresh"),
    "simulate --no-check": ("simulate", DRUG_X, "--no-check", "--fresh"),
    "simulate --no-check, 100,000 trials": ("simulate", DRUG_X, "--no-check", "--fresh", "--trials", 100_000),
    "--help": ("--help",),
    "check": ("check", DRUG_X),
    "calibrate": ("calibrate", DRUG_X, "--fresh"),
    "compare": ("compare", DRUG_X, "--fresh"),
    "size": ("size", DRUG_X, "--fresh"),
    "stress": ("stress", DRUG_X, "--fresh"),
    "W1, 500,000 trials, one thread": ("simulate", W1, *ONE_DESIGN, "--trials", 500_000, "--jobs", 1),
    "W1, 500,000 trials, two threads": ("simulate", W1, *ONE_DESIGN, "--trials", 500_000, "--jobs", 2),
}


def timed(name: str, words: tuple[object, ...], folder: str) -> None:
    command, began = [sys.executable, "-m", "trialdesign", *map(str, words)], time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    wall, cpu = time.perf_counter() - began, usage.ru_utime + usage.ru_stime
    print(f"{name:42} {wall:6.1f} s  {cpu:6.1f} CPU-s  {usage.ru_maxrss / 1024:6.0f} MB", flush=True)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ |= {"XDG_CACHE_HOME": folder, "PYTENSOR_FLAGS": f"base_compiledir={folder}"}
        for index, (name, words) in enumerate(COMMANDS.items()):
            if index == 0 or all(word in name for word in sys.argv[1:]):
                timed(name, words, folder)


if __name__ == "__main__":
    main()
