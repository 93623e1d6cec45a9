"""A small protocol, run in this process or in one of its own."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import trialdesign
from trialdesign.study.running.jobs import Job, Plan
from trialdesign.study.scoring import summary

SMALL = Path(__file__).with_name("small.toml")
PACKAGE = Path(trialdesign.__file__).parent


def small_job(trials, *changes, scenario="works", seed=1):
    """`changes` are (old, new) pairs of text."""
    text = SMALL.read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new, 1)
    protocol = trialdesign.parse(text)
    return Job(Plan(protocol.designs["proposed"], seed), scenario, protocol.scenarios[scenario], trials)


def tally_bytes(runner, *jobs, reducer=summary.tally):
    return [
        [(name, array.dtype.str, array.shape, array.tobytes()) for name, array in tally.items()]
        for _, tallies in runner.run("Testing", jobs, reducer)
        for tally in tallies
    ]


@contextmanager
def python(*arguments, first_on_path=None, stderr=subprocess.DEVNULL):
    """A process that imports this copy of the package, in a process group of its own."""
    path = os.pathsep.join(str(folder) for folder in (first_on_path, PACKAGE.parent) if folder)
    with subprocess.Popen(
        [sys.executable, "-P", *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        stdout=subprocess.DEVNULL,
        stderr=stderr,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, process):
    deadline = time.monotonic() + 600  # a first run compiles the engine
    while not condition():
        assert process.poll() is None, "the process ended first"
        assert time.monotonic() < deadline
        time.sleep(0.01)
