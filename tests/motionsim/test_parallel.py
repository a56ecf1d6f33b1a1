import io
import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import motionsim
from motionsim import InputError, parallel
from motionsim._support import progress
from motionsim._support.digests import PACKAGES
from motionsim.parallel import cluster, one_blas_thread, reporting, run

SOURCE = Path(motionsim.__file__).parents[1]


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.mark.skipif(not blas_threads(), reason="this BLAS has no thread control")
def test_the_blas_limit_holds_until_the_last_of_overlapping_blocks_ends():
    with threadpool_limits(2):
        first, second = ExitStack(), ExitStack()
        first.enter_context(one_blas_thread())
        second.enter_context(one_blas_thread())
        first.close()
        assert blas_threads() == {1}
        second.close()
        assert blas_threads() == {2}
        assert one_blas_thread()(blas_threads)() == {1} and blas_threads() == {2}


@pytest.mark.parametrize("place", ["terminal", "notebook", "log", "terminal with reporting"])
def test_bars_are_drawn_only_for_someone_watching(place, monkeypatch):
    screen, calls = io.StringIO(), []
    screen.isatty = lambda: "terminal" in place
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_DELAY", 0)
    if place == "notebook":
        monkeypatch.setitem(sys.modules, "ipykernel", sys)
    with reporting(lambda *call: calls.append(call)) if "reporting" in place else ExitStack():
        assert list(run([int, int], "Counting", 1)) == [0, 0]
    assert ("Counting" in screen.getvalue()) == (place in ("terminal", "notebook"))
    assert calls == [("Counting", done, 2) for done in range(3) if "reporting" in place]


def test_without_a_terminal_slow_work_is_logged_now_and_then(monkeypatch, capsys):
    clock = iter(range(0, 1000, 6))
    monkeypatch.setattr(progress, "monotonic", lambda: next(clock))
    list(run([int] * 7, "Counting", 1))
    assert capsys.readouterr() == ("", "Counting: 3 of 7\nCounting: 6 of 7\n")


@pytest.mark.filterwarnings("ignore:A worker stopped")  # as an error, it would hang joblib
def test_joblibs_private_limit_still_lets_a_worker_keep_its_tables():
    def task():
        if hasattr(sys, "tables"):  # joblib compares with the size after a worker's first task
            sys.tables = sys.tables or b"x" * 350_000_000
            time.sleep(1.1)  # it looks once a second
        else:
            sys.tables = b""
        return os.getpid()

    assert len(set(run([task] * 6, "", 2))) <= 2
    list(run([lambda: vars(sys).pop("tables", None) and None] * 4, "", 2))


@pytest.fixture
def dask(tmp_path):
    """A scheduler on loopback: its address, its process, and a function that starts a worker."""
    with ExitStack() as stack:

        def start(*arguments, source=SOURCE):
            line = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1"]
            line += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(line, cwd=source, stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        notice = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", notice)
        while not (notice.exists() and notice.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(notice.read_text())["address"]
        yield address, scheduler, partial(start, "worker", address, "--no-nanny")


def test_workers_with_other_code_are_refused_whenever_they_join(dask, tmp_path):
    address, _, start_worker = dask
    for package in PACKAGES:
        shutil.copytree(SOURCE / package, tmp_path / package)
    with cluster(address):
        worker = start_worker(source=tmp_path)
        assert list(run([partial(abs, -2)], "", 1)) == [2]
        with pytest.raises(ZeroDivisionError):
            list(run([partial(divmod, 1, 0)], "", 1))
        for changed in ("likelihoods/store.py", "motionsim/parallel.py"):
            worker.kill()
            (tmp_path / changed).write_text("")
            worker = start_worker(source=tmp_path)
            with pytest.raises(InputError, match=r"worker at tcp://127.* same motionsim code"):
                list(run([int], "", 1))


def test_no_workers_and_a_lost_scheduler_each_get_a_message(dask, tmp_path):
    address, scheduler, _ = dask
    script = f"import {parallel.__name__} as p, motionsim_cli.main as m; p._CONNECT_SECONDS = 2"
    line = [sys.executable, "-c", f"{script}; m.main()", "bank", "per-dot", "--scheduler", address]
    line += ["--samples", "100", "--cache", tmp_path]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as build:
        waiting = build.stderr.readline()
        scheduler.kill()
        rest = build.stderr.read()
    assert waiting.startswith("Waiting for a worker") and address in waiting
    assert rest.startswith("Error: Lost the Dask scheduler") and rest.count("\n") == 1, rest
    assert not list(tmp_path.glob("*.h5"))
