"""What the engine assumes of numba: that kernels link, that errors surface, and that no stale code is cached."""

import math
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import pytest

import trialdesign.engine
from trialdesign.engine.jit import kernel
from trialdesign.engine.linking import WholeProgram

PROBE = """
from numba import types
from sibling import OFFSET
from trialdesign.engine.callee import inner
from trialdesign.engine.jit import compiled, kernel

@kernel
def middle(x):
    if x < 0:
        raise ValueError("negative")
    return inner(x) + inner(int(x))

def outer(x):
    return middle(x) + OFFSET

entry = compiled(outer, types.float64(types.float64))
try:
    entry(-1.0)
except ValueError as error:
    print(entry(1.5), error, len(entry.stats.cache_hits))
"""
CALLEE = "from trialdesign.engine.jit import kernel\n@kernel\ndef inner(x):\n    return {} * x\n"


@pytest.fixture
def start(tmp_path):
    """Starts the probe, in a copy of the compiling code whose callee multiplies by the factor given."""
    engine = tmp_path / "trialdesign" / "engine"
    engine.mkdir(parents=True)
    (engine.parent / "__init__.py").touch()
    for name in ("__init__.py", "jit.py", "linking.py"):
        shutil.copy(Path(trialdesign.engine.__file__).with_name(name), engine)
    (tmp_path / "probe.py").write_text(PROBE)

    def started(factor=None, offset=0):
        if factor:
            (engine / "callee.py").write_text(CALLEE.format(factor))
            (tmp_path / "sibling.py").write_text(f"OFFSET = {offset}")
        environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
        return subprocess.Popen([sys.executable, tmp_path / "probe.py"], stdout=subprocess.PIPE, env=environment)

    return started


def printed(process):
    return process.communicate()[0].decode().split()


def test_an_edit_to_a_callee_is_never_served_from_the_cache(start, tmp_path):
    assert printed(start(2))[:2] == ["5.0", "negative"]
    assert printed(start(4))[0] == "10.0"
    assert printed(start(4, offset=1))[0] == "11.0"
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "cache").touch()  # no folder can be made there
    assert [printed(start(5))[0], printed(start(6))[0]] == ["12.5", "15.0"]


def test_first_uses_at_once_leave_a_cache_that_works(start):
    assert [printed(process)[0] for process in [start(2), start(), start()]] == ["5.0"] * 3
    assert printed(start()) == ["5.0", "negative", "1"]


@kernel
def too_long_to_inline(unused, x):
    for _ in range(int(x)):
        x = math.sin(x) + math.cos(x) * math.exp(-x) + math.lgamma(2 + abs(x)) + math.atan(x) + math.tanh(x)
        x = math.sin(x) * math.cos(x) + math.exp(-x) * math.lgamma(2 + abs(x)) + math.erf(x) + math.sinh(x / 9)
        x = math.cos(x) + math.sin(x) * math.exp(-x) + math.lgamma(3 + abs(x)) + math.atan(x) * math.tanh(x)
    return x


def calls_it_twice(x):
    return too_long_to_inline(0.0, x) + too_long_to_inline(1.0, x + 1)


def test_later_code_is_not_linked_to_an_entry_points_private_functions():
    whole = numba.njit(pipeline_class=WholeProgram)(calls_it_twice)
    assert whole(3.0) == pytest.approx(calls_it_twice(3.0))
    assert numba.njit(calls_it_twice)(3.0) == pytest.approx(calls_it_twice(3.0))
