import pytest

from trialdesign.study.running import shelf
from trialdesign.study.running.jobs import Job


@pytest.fixture(autouse=True)
def batches(tmp_path, monkeypatch):
    """The folder of kept batches."""
    monkeypatch.setenv(shelf.FOLDER_VARIABLE, str(tmp_path / "batches"))
    return tmp_path / "batches"


@pytest.fixture
def long_runs(monkeypatch):
    """Every run counts as long, and writes each batch as it comes."""
    monkeypatch.setattr(shelf, "LONG_RUN_SECONDS", 0.0)
    monkeypatch.setattr(shelf, "WRITE_EVERY_SECONDS", 0.0)


@pytest.fixture
def simulated(monkeypatch):
    """The (first trial, size) of each batch that this process simulates."""
    calls, run = [], Job.run

    def counting(job, start):
        calls.append((start, job.size(start)))
        return run(job, start)

    monkeypatch.setattr(Job, "run", counting)
    return calls
