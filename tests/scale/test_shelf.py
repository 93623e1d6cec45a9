import errno
import os
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from tests.scale.runs import small_job, tally_bytes
from trialdesign import RequestError
from trialdesign.study import thresholds
from trialdesign.study.running import identity, shelf
from trialdesign.study.running.identity import work_key
from trialdesign.study.running.runner import Runner
from trialdesign.study.scoring import summary

FRESH = Runner(fresh=True)


def files(batches):
    return sorted(batches.glob("*/*"))


def test_a_short_run_writes_nothing(batches, monkeypatch):
    monkeypatch.setattr(shelf, "LONG_RUN_SECONDS", 1e9)
    tally_bytes(Runner(), small_job(3000))
    assert not batches.exists()


def test_a_run_that_turns_out_long_keeps_its_start_and_its_end(batches, monkeypatch):
    monkeypatch.setattr(shelf, "LONG_RUN_SECONDS", 1e9)
    monkeypatch.setattr(shelf, "WRITE_EVERY_SECONDS", 1e9)
    monkeypatch.setattr(shelf, "MOST_HELD_BYTES", 50_000)  # passed by the second batch
    tally_bytes(Runner(), small_job(4100))
    assert [path.name for path in files(batches)] == ["0-4000.gz", "4000-4100.gz"]


def test_a_larger_run_simulates_only_what_is_new(long_runs, simulated, caplog):
    tally_bytes(Runner(), small_job(4500))
    assert not caplog.messages
    simulated.clear()
    extended = tally_bytes(Runner(), small_job(6100))
    assert sorted(simulated) == [(4000, 2000), (6000, 100)]
    assert [message.split()[0] for message in caplog.messages] == ["Reusing"]
    assert extended == tally_bytes(FRESH, small_job(6100))


def test_any_history_of_runs_gives_the_bytes_of_a_fresh_one(long_runs, batches, monkeypatch):
    monkeypatch.setattr("trialdesign.study.running.jobs.BATCH_SIZES", (10,))
    monkeypatch.setattr(shelf, "WRITE_EVERY_SECONDS", 1e9)
    rng, job = random.Random(5), small_job(1)
    for _ in range(25):
        monkeypatch.setattr(shelf, "MOST_HELD_BYTES", rng.choice([1, 20_000, 50_000]))
        sized = replace(job, trials=rng.choice([rng.randint(1, 150), 10 * rng.randint(1, 15)]))
        assert tally_bytes(Runner(rng.randint(1, 3)), sized) == tally_bytes(FRESH, sized)
        rng.choice(files(batches)).unlink()


def test_fresh_neither_reuses_nor_keeps(long_runs, batches, simulated):
    tally_bytes(FRESH, small_job(100))
    assert not batches.exists()
    for runner in (Runner(), Runner(), FRESH):
        tally_bytes(runner, small_job(100))
    assert len(simulated) == 3


def test_every_input_changes_the_key_but_the_number_of_trials(monkeypatch):
    job = small_job(100)
    edits = [
        ("ess = 10", "ess = 10.000000000000002"),
        ("high = 0.7", "high = 0.71"),
        ("below = 0.2", "below = 0.2\nbinding = true"),
        ("[arms.low]\n[arms.high]", "[arms.high]\n[arms.low]"),
        ("max_patients = 60", "max_patients = 60\nalpha = 0.025"),  # the default, but stated
    ]
    others = [
        *(small_job(100, edit) for edit in edits),
        small_job(100, seed=2),
        replace(job, stream="calibration"),
        replace(job, scenario_name="renamed"),
        *(replace(job, plan=replace(job.plan, **flag)) for flag in ({"estimates": False}, {"probe": True})),
    ]
    keys = [work_key(each, summary.tally) for each in (job, *others)]
    reducers = [thresholds._excess, partial(summary.tally, 1), partial(summary.tally, 2), partial(summary.tally, a=2)]
    keys += [work_key(job, reducer) for reducer in reducers]
    assert work_key(small_job(999, ("[trial]", "# a comment\n[trial]")), summary.tally) == keys[0]
    for name in identity.INSTALLATION:
        monkeypatch.setitem(identity.INSTALLATION, name, "another")
        keys.append(work_key(small_job(100), summary.tally))
    assert None not in keys
    assert len(set(keys)) == len(keys)


def enrolled(_job, batch):
    return {"enrolled": batch.trials["enrolled"]}


@pytest.mark.parametrize("reducer", [enrolled, lambda job, batch: enrolled(job, batch)])
def test_code_from_outside_the_package_is_run_but_never_kept(long_runs, batches, reducer):
    assert len(tally_bytes(Runner(), small_job(100), reducer=reducer)) == 1
    assert not batches.exists()


def flip(content):
    return content[:900] + bytes([content[900] ^ 1]) + content[901:]


@pytest.mark.parametrize("damage", [lambda c: b"", lambda c: c[:-3], lambda c: c[:500], lambda c: bytes(len(c)), flip])
def test_a_damaged_file_is_simulated_again_and_replaced(long_runs, batches, simulated, damage):
    job = small_job(4010)
    expected = tally_bytes(Runner(), job)
    files(batches)[1].write_bytes(damage(files(batches)[1].read_bytes()))
    simulated.clear()
    assert tally_bytes(Runner(), job) == tally_bytes(Runner(), job) == expected
    assert simulated == [(2000, 2000)]


def test_a_file_under_the_wrong_name_is_not_believed(long_runs, batches):
    job = small_job(4000)
    expected = tally_bytes(Runner(), job)
    first, second = files(batches)
    second.with_name("1000-4000.gz").write_bytes(first.read_bytes())
    first.replace(second)
    assert tally_bytes(Runner(), job) == expected


def test_two_runs_at_once(long_runs, simulated):
    job = small_job(8100)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: tally_bytes(Runner(1), job), range(2))
    simulated.clear()
    assert first == second == tally_bytes(Runner(), job)
    assert not simulated


def test_an_unwritable_folder_costs_one_warning(long_runs, batches, caplog):
    batches.write_text("a file, where the folder should be")
    assert tally_bytes(Runner(), small_job(4100)) == tally_bytes(FRESH, small_job(4100))
    (message,) = caplog.messages
    assert "cannot be kept" in message


def test_a_full_disk_leaves_no_part_of_a_file(long_runs, batches, monkeypatch, caplog):
    def overflow(path, content, write=Path.write_bytes):
        write(path, content[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", overflow)
    assert tally_bytes(Runner(), small_job(100)) == tally_bytes(FRESH, small_job(100))
    assert not files(batches)
    assert "No space left" in caplog.text


def test_the_last_of_the_disk_is_left_for_the_report(long_runs, batches, monkeypatch):
    monkeypatch.setattr(shelf, "SPARE_BYTES", 1 << 62)
    tally_bytes(Runner(), small_job(100))
    assert not files(batches)


def test_disk_use_stays_bounded_during_a_run(long_runs, batches, monkeypatch):
    monkeypatch.setattr(shelf, "MOST_BYTES", 60_000)
    tally_bytes(Runner(), small_job(20_000))
    sizes = [path.stat().st_size for path in files(batches)]
    assert 1 < len(sizes) < 10
    assert sum(sizes) <= 60_000 + max(sizes)


def test_pruning_takes_the_long_unused_and_nothing_foreign(long_runs, batches):
    used, unused = small_job(100), small_job(100, seed=2)
    tally_bytes(Runner(), used, unused)
    foreign = [batches / "notes" / "0-100.gz", batches / work_key(used, summary.tally) / "notes.txt"]
    for path in foreign:
        path.parent.mkdir(exist_ok=True)
        path.write_text("a user's")
    for path in files(batches):
        os.utime(path, (0, 0))
    tally_bytes(Runner(), used)
    shelf.prune(batches, shelf.MOST_BYTES)
    assert files(batches) == sorted([*foreign, batches / work_key(used, summary.tally) / "0-100.gz"])
    assert not (batches / work_key(unused, summary.tally)).exists()


def test_pickles_are_never_written():
    with pytest.raises(ValueError, match="allow_pickle"):
        shelf._pack("label", {"objects": np.array([{}], object)})


@pytest.mark.parametrize(("workers", "scheduler"), [(0, None), (-1, None), (1.5, None), (2, "tcp://127.0.0.1:1")])
def test_a_count_of_threads_that_cannot_apply_is_refused(workers, scheduler):
    with pytest.raises(RequestError, match="jobs"):
        Runner(workers, scheduler=scheduler)
