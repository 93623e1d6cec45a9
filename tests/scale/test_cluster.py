"""Against a real scheduler and real workers, each a process of this test's own on the loopback interface."""

import json
import shutil
import socket
import sys
from contextlib import ExitStack, contextmanager

import pytest
from distributed import Client

import trialdesign
from tests.scale.runs import PACKAGE, SMALL, python, small_job, tally_bytes, wait_for
from trialdesign import RequestError, RunError
from trialdesign.study.running import cluster
from trialdesign.study.running.jobs import Stretch
from trialdesign.study.running.runner import Runner
from trialdesign.study.storage.saved import to_json

LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def started_scheduler(folder):
    file = folder / "scheduler.json"
    with python("-m", "distributed.cli.dask_scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file) as process:
        wait_for(lambda: file.exists() and file.read_text().endswith("}"), process)
        yield json.loads(file.read_text())["address"], process


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    with (
        started_scheduler(tmp_path_factory.mktemp("dask")) as (address, _),
        Client(address, set_as_default=False) as connected,
    ):
        yield connected


@contextmanager
def worker(client, folder, first_on_path=None):
    before = set(client.nthreads())
    options = ("--no-nanny", "--nthreads", 1, "--local-directory", folder, *LOOPBACK)
    command = ("-m", "distributed.cli.dask_worker", client.scheduler.address, *options)
    with python(*command, first_on_path=first_on_path) as process:
        wait_for(lambda: set(client.nthreads()) - before, process)
        (address,) = set(client.nthreads()) - before
        yield process, address
    client.retire_workers([address])


@pytest.fixture(scope="module")
def steady(client, tmp_path_factory):
    """The scheduler's address, with one worker that stays."""
    small_job(1).plan.prepare()  # so that workers find the engine compiled
    with worker(client, tmp_path_factory.mktemp("worker")):
        yield client.scheduler.address


def test_a_worker_killed_in_mid_run_changes_no_byte(client, steady, tmp_path, simulated):
    settings = {"trials": 8_500, "check": False, "fresh": True}
    with worker(client, tmp_path) as (doomed, address):
        in_hand = []

        def kill_once_it_has_work(_stage, done):
            if done and not in_hand:
                in_hand.extend([*client.processing()[address], *client.has_what()[address]])
                if in_hand:
                    doomed.kill()

        remote = trialdesign.simulate(SMALL, scheduler=steady, progress=kill_once_it_has_work, **settings)
    assert in_hand
    assert not simulated
    assert to_json(remote) == to_json(trialdesign.simulate(SMALL, **settings))


def test_a_worker_lowers_a_plan_once(client, steady):
    def plans_lowered():
        from trialdesign.study.running.jobs import _received_plan

        return _received_plan.cache_info()[:2]

    ((hits, misses),) = client.run(plans_lowered).values()
    tally_bytes(Runner(scheduler=steady), small_job(8000, seed=77))
    assert list(client.run(plans_lowered).values()) == [(hits + 3, misses + 1)]


def test_batches_from_a_cluster_are_kept_like_any_others(steady, long_runs, simulated):
    assert tally_bytes(Runner(scheduler=steady), small_job(2100)) == tally_bytes(Runner(), small_job(2100))
    assert not simulated


def test_small_batches_share_tasks(steady):
    job = small_job(10_000_000)
    with cluster.cluster(steady) as connected:
        tasks = list(connected._tasks([Stretch(job, job.batches)]))
    assert [start for task in tasks for _, start in task] == list(job.batches)
    assert len(tasks) < len(job.batches) / 20


def test_a_worker_with_other_sources_and_libraries_is_refused(client, steady, tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "trialdesign")
    with (tmp_path / "trialdesign/plan/rules.py").open("a") as source:
        source.write("INTERVAL = 0.9\n")
    (tmp_path / "scipy-1.0.dist-info").mkdir()
    (tmp_path / "scipy-1.0.dist-info/METADATA").write_text("Name: scipy\nVersion: 1.0\n")
    with worker(client, tmp_path, tmp_path) as (_, address), pytest.raises(RunError) as refusal:
        tally_bytes(Runner(scheduler=steady), small_job(1))
    assert refusal.match(f"{address} is refused: sources .* there and .* here; scipy 1.0 there")


def test_a_worker_that_joins_late_is_refused_too(client, steady, tmp_path):
    (tmp_path / "trialdesign").mkdir()
    (tmp_path / "trialdesign/__init__.py").touch()
    with ExitStack() as stack:
        joined = []

        def join(_stage, done):
            if done and not joined:
                joined.append(stack.enter_context(worker(client, tmp_path, tmp_path)))

        with pytest.raises(RunError, match="is refused: it cannot import trialdesign"):
            tally_bytes(Runner(progress=join, scheduler=steady), small_job(100_000))
    assert joined


def test_a_scheduler_without_workers_and_then_a_lost_one(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.0)
    with started_scheduler(tmp_path) as (address, process):
        with pytest.raises(RunError, match=f"no workers .* dask worker {address}"):
            Runner(scheduler=address).prepare([])
        monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 600.0)
        monkeypatch.setattr(cluster, "CONNECT_SECONDS", 2.0)
        monkeypatch.setattr(cluster.log, "warning", lambda *_: process.kill())
        with pytest.raises(RunError, match="was lost"):
            Runner(scheduler=address).prepare([])


def test_a_scheduler_that_cannot_be_reached(monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(RunError, match="cannot be reached"):
            Runner(scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}").prepare([])


@pytest.mark.parametrize("address", ["", " ", "tpc://127.0.0.1:0", "127.0.0.1:port", "127.0.0.1", "127.0.0.1:99999"])
def test_a_malformed_address(address):
    with pytest.raises(RequestError, match="not the address of a scheduler"):
        Runner(scheduler=address).prepare([])


def test_without_dask(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(RequestError, match="pip install distributed"):
        Runner(scheduler="tcp://127.0.0.1:0").prepare([])
