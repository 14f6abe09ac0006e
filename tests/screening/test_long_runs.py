import errno
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from threading import Event

import polars as pl
import pytest
from filelock import FileLock
from polars.testing import assert_frame_equal

from lumina_app import InputError, open_run, screen
from lumina_engine.results import folder
from lumina_engine.results.run import recent_runs
from lumina_engine.screening import workers
from lumina_engine.screening.pipeline import Screening
from lumina_engine.study.batch_solver import BatchSolver
from lumina_engine.study.definition import open_study
from lumina_engine.study.options import Options

STUDY = {"scale": (0.7, 1.1, 10), "outages": "n-1", "model": "none"}
COMMAND = [
    sys.executable,
    "-c",
    "from lumina_engine.results import record; record._chunk_rows = lambda study: 40;"
    "from lumina_app.cli import main; main()",
    *("screen", "case30", "--scale", "0.7:1.1:10", "--outages", "n-1", "--model", "none"),
]

pytestmark = pytest.mark.usefixtures("small_chunks")


def assert_same(run, other):
    for table in ("scenarios", "limits", "relief", "actions"):
        assert_frame_equal(getattr(run, table)(), getattr(other, table)(), check_exact=True)


@pytest.fixture(scope="module")
def finished():
    runs = []

    def once():  # made inside a test, where the chunks are small
        runs[:] = runs or [screen("case30", jobs=1, **STUDY)]
        return runs[0]

    return once


def test_jobs_and_chunks_change_nothing(finished, monkeypatch):
    assert len(finished().chunks) == 12
    assert_same(screen("case30", jobs=3, **STUDY), finished())
    monkeypatch.undo()
    whole = screen("case30", **STUDY)
    assert len(whole.chunks) == 1
    measured = ["headroom_pct", "reason", "worst_bus", "worst_branch"]  # for each chunk's top rows
    assert_frame_equal(whole.scenarios().drop(measured), finished().scenarios().drop(measured))


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_run_stopped_at_random_moments_ends_the_same(finished, tmp_path, monkeypatch):
    expected, chance = finished(), random.Random(1)
    monkeypatch.setenv("LUMINA_HOME", str(tmp_path))
    for stop, chunks in ((signal.SIGKILL, 1), (signal.SIGINT, 3)):
        with subprocess.Popen(COMMAND, stderr=subprocess.PIPE, text=True) as process:
            while len(list(tmp_path.glob("runs/*/scenarios/*.parquet"))) < chunks:
                assert process.poll() is None
                time.sleep(0.002)
            time.sleep(chance.uniform(0, 0.02))
            process.send_signal(stop)
            assert "Traceback" not in process.stderr.read()
        assert process.returncode == (130 if stop == signal.SIGINT else -stop)
        (partial,) = recent_runs()
        assert not partial.complete
        assert open_run(partial.folder).summary().notes[0].startswith("Partial")
    resumed = screen("case30", **STUDY)
    assert resumed.folder == partial.folder
    assert_same(resumed, expected)
    assert screen("case30", **STUDY).folder != resumed.folder


@pytest.mark.parametrize("writes", [0, 2, 4, 11])
def test_a_full_disk_loses_nothing(writes, finished, tmp_path, monkeypatch):
    expected, left, write = finished(), iter(range(writes)), Path.write_bytes

    def fill_up(path, content):
        if next(left, None) is None:
            write(path, content[: len(content) // 2])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=f"No space.*{tmp_path.name}"):
        patch.setattr(Path, "write_bytes", fill_up)
        screen("case30", out=tmp_path, **STUDY)
    partial = open_run(tmp_path)
    assert partial.summary().rows == len(partial.scenarios()) < len(expected)
    assert len(partial.problems()) <= len(expected.problems())
    assert_same(screen("case30", out=tmp_path, **STUDY), expected)


def test_the_stream_carries_each_row_once_and_can_be_cancelled(finished, tmp_path):
    updates = []
    screen("case30", on_progress=updates.append, **STUDY)
    streamed = pl.concat(update.scenarios for update in updates).sort("row")
    assert_frame_equal(streamed["row", "verdict"], finished().scenarios()["row", "verdict"])
    assert updates[-1].counts == finished().summary().counts

    endless = Screening(open_study("case14", random=10**8, options=Options(model="none")), tmp_path)
    for update in endless:
        if update.done > 100:
            endless.cancel()
    assert not open_run(tmp_path).complete


def test_other_inputs_and_a_second_writer_are_refused(feeder, tmp_path):
    out = tmp_path / "run [1] é"
    first = screen(feeder(), out=out, model="none").scenarios()
    for case, change, word in (
        ({"rating": 70}, {}, "case"),
        ({}, {"random": 2}, "sweep"),
        ({}, {"margin": 5}, "options"),
        ({}, {"outages": "n-1"}, "outages"),
    ):
        with pytest.raises(InputError, match=f"differs in its {word}"):
            screen(feeder(**case), out=out, model="none", **change)
    with FileLock(out / folder._LOCK), pytest.raises(InputError, match="Another process"):
        screen(feeder(), out=out, model="none", overwrite=True)
    assert_frame_equal(screen(feeder(), out=out, model="none").scenarios(), first)
    assert out in [run.folder for run in recent_runs()]


def test_overwrite_removes_only_a_run(feeder, tmp_path):
    case, out = feeder(), tmp_path / "run"
    for target in (tmp_path, case):
        with pytest.raises(InputError, match="not a run folder"):
            screen(case, out=target, overwrite=True, model="none")
    run = screen(case, random=90, out=out, model="none")
    run.save_verification(
        pl.DataFrame({"row": 0, "verification": "confirmed", "verification_detail": ""})
    )
    assert run.scenarios()["verification"].to_list()[:2] == ["confirmed", None]
    (out / "notes.txt").write_text("mine")
    again = screen(out / "inputs/case/feeder.m", out=out, overwrite=True, model="none")
    assert again.scenarios()["verification"].to_list() == [None]
    assert (out / "notes.txt").read_text() == "mine"


def test_a_run_is_self_contained_and_versioned(feeder, tmp_path):
    case = feeder()
    moved = Path(shutil.move(screen(case, model="none").folder, tmp_path / "moved"))
    case.unlink()
    assert open_run(moved).solution("base").proof.optimum.cost[0] == pytest.approx(2000)
    shutil.copy(feeder(rating=1), moved / "inputs/case")
    with pytest.raises(InputError, match="has changed"):
        open_run(moved).solution("base")
    record = moved / "run.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="format 99"):
        open_run(moved)


@pytest.mark.parametrize("table", ["scenarios", "limits"])
@pytest.mark.parametrize("damage", ["cut short", "one bit", "gone"])
def test_a_damaged_chunk_is_named_and_screened_again(finished, tmp_path, table, damage):
    out = shutil.copytree(finished().folder, tmp_path / "run")
    content = bytearray((file := out / table / "000003.parquet").read_bytes())
    content[len(content) // 3] ^= 1
    file.write_bytes(content if damage == "one bit" else content[:100])
    if damage == "gone":
        file.unlink()
    if (table, damage) != ("scenarios", "gone"):  # which is only an unfinished run
        with pytest.raises(InputError, match=r"000003\.parquet: .* damaged"):
            open_run(out).violations()
    assert_same(screen("case30", out=out, **STUDY), finished())


def test_a_chunk_that_another_process_is_replacing_is_not_called_damaged(finished, tmp_path):
    run = open_run(shutil.copytree(finished().folder, tmp_path / "run"))
    with folder.claimed(run.folder, run.record, overwrite=False):
        (run.folder / "scenarios" / "000003.parquet").unlink()  # as saving begins
        with pytest.raises(InputError, match="is replacing this part"):
            run.scenarios()


@pytest.mark.parametrize("name", ["network.npz", "monitor.json", "outages.json"])
def test_a_damaged_input_is_named(tmp_path, name):
    (monitor := tmp_path / "all.mon").write_text("MONITOR ALL BRANCHES\nEND\n")
    case = Path(__file__).parents[1] / "grid" / "cases" / "valley.raw"
    run = screen(case, monitor=monitor, model="none", out=tmp_path / "run")
    (file := run.folder / "inputs" / name).write_bytes(file.read_bytes()[:-1])
    with pytest.raises(InputError, match=f"{name}: .* damaged"):
        open_run(run.folder).solve_one(0)


def test_a_record_that_is_cut_short_is_called_damaged(feeder):
    record = screen(feeder(), model="none").folder / "run.json"
    record.write_bytes(record.read_bytes()[:20])
    with pytest.raises(InputError, match=r"run\.json: The run's record is damaged"):
        open_run(record.parent)
    assert screen(feeder(), model="none", out=record.parent, overwrite=True).complete


def test_a_stop_keeps_the_rows_that_are_solved(finished, tmp_path, monkeypatch):
    """The power flows are done, and the rows that need an action are held up."""
    release, find = Event(), BatchSolver.find
    monkeypatch.setattr(BatchSolver, "find", lambda *given: release.wait(60) and find(*given))
    study = open_study("case30", scale="0.7:1.1:10", options=Options(outages="n-1", model="none"))
    screening = Screening(study, tmp_path, jobs=1)
    for update in screening:
        if update.done > 1:
            screening.cancel()
        if list(tmp_path.glob("scenarios/*.parquet")):
            release.set()
    partial = open_run(tmp_path)
    rows = partial.scenarios()["row"]
    assert 1 < len(partial) == len(rows) < 40
    assert_frame_equal(partial.violations(), finished().violations(rows))
    assert partial.summary().notes[0].startswith(f"Partial: {len(rows)} of 480 rows")
    with pytest.raises(InputError, match="has no row"):
        partial.held(set(range(40)) - set(rows))
    assert_same(screen("case30", out=tmp_path, **STUDY), finished())
    assert open_run(tmp_path).complete


def test_a_batch_that_kills_each_worker_ends_the_run_with_its_cause(feeder, monkeypatch):
    import distributed

    def killed(*_):
        raise distributed.KilledWorker("find", None, 3)

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "processes": False}
    with distributed.LocalCluster(n_workers=1, protocol="tcp://", **loopback) as cluster:
        monkeypatch.setattr(distributed.Future, "result", killed)
        with pytest.raises(OSError, match=r"Each Dask worker .* died"):
            screen(feeder(), model="none", scheduler=cluster.scheduler_address)


def test_an_absent_cluster_does_not_cost_the_old_run(feeder, tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.2)
    study = {"case": feeder(), "out": tmp_path / "run", "model": "none", "overwrite": True}
    screen(**study)
    with socket.socket() as deaf, pytest.raises(InputError, match="No Dask scheduler"):
        deaf.bind(("127.0.0.1", 0))
        screen(scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}", **study)
    assert open_run(tmp_path / "run").complete


def test_a_cluster_that_loses_a_worker_gives_the_local_results(finished):
    import psutil
    from distributed import LocalCluster

    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        victims = [psutil.Process(cluster.workers[0].pid)]

        def kill_one(update):
            if victims and 0 < update.done < update.total:
                victims.pop().kill()

        run = screen("case30", scheduler=cluster.scheduler_address, on_progress=kill_one, **STUDY)
    assert not victims
    assert_same(run, finished())


def test_a_tilde_is_the_home_folder_in_every_path(tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.chdir(tmp_path)
    (home / "list.csv").write_text("branch:1\n")
    screen("case30", outages="~/list.csv", model="none", out="~/study")
    assert open_run("~/study").folder == home / "study"
    assert len(open_run(home / "study")) == 2
    assert list(tmp_path.iterdir()) == [home]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_case_from_a_pipe_is_refused_since_the_run_could_keep_no_copy(tmp_path):
    os.mkfifo(pipe := tmp_path / "case.m")
    with pytest.raises(InputError, match="Name a saved file"):
        screen(pipe, model="none")


def test_a_reader_that_holds_the_record_for_a_moment_does_not_end_the_run(tmp_path, monkeypatch):
    rename, refusals = Path.replace, [PermissionError(errno.EACCES, "in use")] * 2

    def as_on_windows(draft, path):
        if path.name == "run.json" and path.exists() and refusals:
            raise refusals.pop()
        return rename(draft, path)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    assert screen("case30", model="none", out=tmp_path).complete
    assert not refusals
