"""Runs that are killed, interrupted or unable to write."""

import errno
import json
import os
import signal
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

import trialdesign
from tests.scale.runs import SMALL, python, wait_for
from trialdesign.cli.commands import app
from trialdesign.cli.report import report
from trialdesign.study.storage.saved import to_json

# The command itself, but keeping batches from its first moment, so that a test need not wait for a long run.
EAGER = """
import signal
from trialdesign.study.running import shelf
from trialdesign.cli import main
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
shelf.LONG_RUN_SECONDS = shelf.WRITE_EVERY_SECONDS = 0
main()
"""
EARLIER = dict.fromkeys(["small.csv", "small.html", "small.json"], "earlier")


@pytest.fixture
def out(tmp_path):
    """A folder that holds an earlier report."""
    (tmp_path / "out").mkdir()
    for name, content in EARLIER.items():
        (tmp_path / "out" / name).write_text(content)
    return tmp_path / "out"


@pytest.fixture
def plain_pages(monkeypatch):
    monkeypatch.setattr("trialdesign.report.render", lambda results: "a page")


def contents(folder):
    return {path.name: path.read_text(encoding="utf-8") for path in folder.iterdir()}


def simulate(out, *options):
    arguments = ["simulate", SMALL, "--trials", 20, "--no-check", "--out", out, *options]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_killed_run_resumes_to_the_bytes_of_a_whole_one(out, batches, simulated, caplog):
    command = ("simulate", SMALL, "--trials", 14_500, "--no-check", "--jobs", 1, "--out", out)
    with python("-c", EAGER, *command) as process:
        wait_for(lambda: len(list(batches.glob("*/*.gz"))) >= 10, process)
    assert process.returncode == -signal.SIGKILL
    assert contents(out) == EARLIER
    kept = len(list(batches.glob("*/*.gz")))
    resumed = trialdesign.simulate(SMALL, trials=14_500, check=False)
    main_batches = [size for _, size in simulated if size in (2000, 500)]  # the rest move the control from its prior
    assert len(main_batches) == 5 * 8 - kept > 0
    assert "Reusing" in caplog.text
    assert to_json(resumed) == to_json(trialdesign.simulate(SMALL, trials=14_500, check=False, fresh=True))


def test_ctrl_c_leaves_no_traceback_process_or_damage(out, batches):
    with python("-c", EAGER, "simulate", SMALL, "--trials", 10**8, "--out", out, stderr=subprocess.PIPE) as process:
        wait_for(lambda: any(batches.glob("*/*.gz")), process)
        process.send_signal(signal.SIGINT)  # to it alone, so that it must end the PyMC check's process itself
        _, complaints = process.communicate(timeout=120)
    assert (process.returncode, complaints) == (130, "Interrupted. Earlier files are untouched.\n")
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert contents(out) == EARLIER


@pytest.mark.parametrize("room", range(3))
def test_a_disk_that_fills_at_any_file_leaves_the_earlier_report_whole(out, plain_pages, monkeypatch, room):
    synced = []

    def fill(descriptor):
        if len(synced) == room:
            raise OSError(errno.ENOSPC, "No space left on device")
        synced.append(descriptor)

    monkeypatch.setattr(os, "fsync", fill)
    result = simulate(out)
    assert result.exit_code == 1
    assert "No space left" in result.output
    assert contents(out) == EARLIER


def test_an_unwritable_folder_is_told_before_the_run(out, monkeypatch, simulated):
    def refuse(path, flags, *rest, original=os.open, **named):  # permissions would not stop a test that runs as root
        if out in (Path(path), Path(path).parent):
            raise PermissionError(errno.EACCES, "Permission denied", path)
        return original(path, flags, *rest, **named)

    monkeypatch.setattr(os, "open", refuse)
    result = simulate(out)
    assert result.exit_code == 1
    assert f"{out}: Permission denied" in result.output
    assert not simulated
    assert contents(out) == EARLIER


@pytest.mark.parametrize("name", ["small.csv", ".", "../out/small.json"])
def test_an_export_never_takes_the_place_of_the_report(out, simulated, name):
    assert simulate(out, "--export-trials", out / name).exit_code == 2
    assert not simulated
    assert contents(out) == EARLIER


def test_the_report_is_rebuilt_from_what_simulate_saved(out, tmp_path):
    result = simulate(out, "--set", "trial.max_patients=45", "--export-trials", tmp_path / "rows/trials.csv")
    assert result.exit_code == 0
    written = contents(out)
    assert json.loads(written.pop("small.json"))["results"]["designs"]["fixed"]["trial"]["max_patients"] == 45
    assert len((tmp_path / "rows/trials.csv").read_text().splitlines()) == 1 + 2 * 2 * 20 * 3
    report(out / "small.json", tmp_path / "again")
    assert contents(tmp_path / "again") == written
