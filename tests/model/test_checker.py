"""The check's own process, and the silence kept around PyMC."""

import logging
import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import pytest

from trialdesign import RunError, SolverDisagreement
from trialdesign.model.quiet import quietly
from trialdesign.study.checker import Checker, checker

DISAGREES = f"import sys; sys.stdin.buffer.read(); sys.stdout.buffer.write({pickle.dumps(SolverDisagreement('far'))})"


@pytest.mark.parametrize(
    ("script", "error", "words"),
    [(DISAGREES, SolverDisagreement, "far"), ("1 / 0", RunError, "could not run .ZeroDivisionError")],
    ids=["disagrees", "dies"],
)
def test_a_check_that_fails_ends_the_run(script, error, words):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with (
        ThreadPoolExecutor(1) as pool,
        subprocess.Popen([sys.executable, "-c", script], **pipes) as process,
        pytest.raises(error, match=words),
    ):
        Checker(process, pool).submit([]).result()


def test_the_check_runs_the_copy_that_the_caller_would_import(monkeypatch, tmp_path):
    (tmp_path / "trialdesign.py").write_text("raise ImportError('the copy on sys.path')")
    monkeypatch.syspath_prepend(tmp_path)
    with checker() as running, pytest.raises(RunError, match="the copy on sys"):
        running.submit([]).result()


def test_silences_that_overlap_as_those_of_threads_do_leave_nothing_silenced():
    before = list(warnings.filters), logging.root.manager.disable
    first, second = quietly(), quietly()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    warnings.warn("still unheard", stacklevel=1)
    second.__exit__(None, None, None)
    assert (warnings.filters, logging.root.manager.disable) == before
