import json
import subprocess
import sys
import time
from contextlib import ExitStack

import pandas as pd
import pytest

from likelihoods import motion_energy_bank
from likelihoods.motion_energy import recipes
from motionsim import FilterBank, InputError, Setup
from motionsim.parallel import LostClusterError, cluster, reporting
from observers import fit, sweep
from observers.fitting import plan

VARY = {"filters.pooling": ["centre", "full"], "filters.temporal_frequencies": [2, "1:4"]}


def test_each_point_has_its_own_bank_and_fit_and_is_cached(trials, monkeypatch):
    result = sweep(VARY, trials, "switching+motion-energy", samples=300)
    assert len(result.table) == 4 * 3
    row = result.table.iloc[3]
    filters = FilterBank(pooling="centre", temporal_frequencies=(1, 4))
    assert (
        row["resultant_length"]
        == motion_energy_bank(filters=filters, samples=300).summary()["resultant_length"][0]
    )
    assert (
        row["aic"]
        == fit("switching+motion-energy", trials, setup=Setup(filters=filters), samples=300).table[
            "aic"
        ][0]
    )
    assert result.comparison["mean_difference"].tolist() == pytest.approx(
        sorted(result.fits["aic"] - result.fits["aic"].min())
    )

    monkeypatch.setattr(recipes, "_responses", None)
    monkeypatch.setattr(plan, "maximise", None)
    assert sweep(VARY, trials, "switching+motion-energy", samples=300).table.equals(result.table)


def test_an_observer_without_a_bank_is_compared_once(trials):
    result = sweep(
        {"filters.pooling": ["centre", "full"]},
        trials,
        "sensory,sensory+motion-energy",
        samples=300,
    )
    assert sorted(result.names(result.comparison)) == ["any settings", "centre", "full"]


def test_a_failed_point_loses_no_other():
    result = sweep({"filters.temporal_frequencies": [2, 70, 4]}, samples=100)
    assert result.banks["filters.temporal_frequencies"].unique().tolist() == ["2", "4"]
    assert "Nyquist" in result.table["error"].iloc[-1]


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"filters.poling": ["full"]}, "filters.pooling"),
        ({"filters.pooling": ["full", "center"]}, '"centre"'),
        ({"dots.speed": range(100), "dots.size": range(100)}, "limit"),
        ({}, "Nothing varies"),
    ],
)
def test_a_mistaken_grid_is_refused_at_once(vary, message):
    with pytest.raises(InputError, match=message):
        sweep(vary)


@pytest.fixture
def dask(tmp_path):
    """A real scheduler and two workers on loopback, each in a folder of its own."""
    with ExitStack() as stack:

        def start(name, *arguments):
            (tmp_path / name).mkdir()
            line = [
                sys.executable,
                "-m",
                "dask",
                *arguments,
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
            ]
            process = stack.enter_context(
                subprocess.Popen(line, cwd=tmp_path / name, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        notice = tmp_path / "scheduler.json"
        scheduler = start("scheduler", "scheduler", "--port", "0", "--scheduler-file", notice)
        while not (notice.exists() and notice.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.05)
        address = json.loads(notice.read_text())["address"]
        yield (
            address,
            [start(name, "worker", address, "--nthreads", "1", "--no-nanny") for name in "ab"],
        )


def test_a_cluster_gives_the_same_table_when_a_worker_dies(dask, trials, tmp_path):
    address, workers = dask

    def kill_midway(description, done, total):
        if description == "Motion-energy banks" and done == 3:
            workers[0].kill()

    arguments = {"filters.window": ["response", "stimulus"]}, trials, "switching+motion-energy"
    with cluster(address), reporting(kill_midway):
        remote = sweep(*arguments, samples=1500, cache=tmp_path / "cache")
    assert workers[0].wait(5) != 0 and not list(tmp_path.glob("[ab]/**/*.h5"))
    pd.testing.assert_frame_equal(
        remote.table, sweep(*arguments, samples=1500).table, check_exact=True
    )


def test_points_that_differ_only_in_their_filters_draw_their_dots_once(monkeypatch, tmp_path):
    def responses(dots, banks, *rest):
        asked.append((dots.speed, len(banks)))
        return plain(dots, banks, *rest)

    asked, plain = [], recipes._responses
    monkeypatch.setattr(recipes, "_responses", responses)
    vary = VARY | {
        "dots.speed": [1, 2],
        "filters.decoder": ["population-vector", "winner-take-all"],
    }
    assert len(sweep(vary, coherences=[0.3], samples=100, cache=tmp_path).banks) == 16
    assert asked == [(1, 4)] * 2 + [(2, 4)] * 2  # the baseline, and one piece


def test_a_sweep_of_one_subject_gives_the_cluster_a_task_for_every_point(dask, trials, tmp_path):
    def count(description, done, total):
        if not done:
            queued[description] = total

    queued, vary = {}, {"dots.speed": range(1, 9), "filters.temporal_frequencies": [2, 4]}
    few = trials.where(trials.table["trial"] < 20)
    with cluster(dask[0]), reporting(count):
        sweep(vary, few, "sensory+motion-energy", samples=100, starts=1, cache=tmp_path / "cache")
    assert queued == {"Motion-energy banks": 8 * 4, "Sweep": 16, "Fitting, stage 1 of 1": 16}


def test_a_lost_cluster_stops_the_sweep(monkeypatch, tmp_path):
    def lose(*_, **__):
        raise LostClusterError("Lost the Dask scheduler")

    monkeypatch.setattr(recipes, "run", lose)
    with pytest.raises(LostClusterError):
        sweep(VARY, samples=100, cache=tmp_path)


def test_one_at_a_time_changes_one_setting_of_the_baseline():
    result = sweep(VARY, one_at_a_time=True, coherences=[0.2], samples=300)
    assert result.names(result.banks) == [
        "baseline",
        "filters.pooling=full",
        "filters.temporal_frequencies=1:4",
    ]
    lengths = result.banks["resultant_length"]
    assert (
        result.effects(result.banks, "resultant_length")["filters.pooling"]
        == lengths[1] - lengths[0]
    )


def test_a_stopped_sweep_has_kept_its_quickest_banks(tmp_path, monkeypatch):
    vary = {"filters.spatial_frequencies": [2, 0.25, 1, 0.3]}
    coherences, dots = (0.2,), Setup().dots
    quickest = [
        recipes.Recipe(dots, FilterBank(spatial_frequencies=peak), coherences, 100, 0, tmp_path)
        for peak in (0.25, 0.3)
    ]
    monkeypatch.setattr(recipes, "_WORK_TOGETHER", sum(recipe.work for recipe in quickest))

    def stop(description, done, total):
        if description == "Motion-energy banks" and done == 4:  # a group has two tasks
            raise KeyboardInterrupt

    with reporting(stop), pytest.raises(KeyboardInterrupt):
        sweep(vary, coherences=coherences, samples=100, cache=tmp_path)
    assert len(list(tmp_path.glob("*.h5"))) == 2
    assert all(recipe.entry.is_ready() for recipe in quickest)


def test_a_sweep_keeps_no_bank_that_cannot_be_rotated(tmp_path):
    result = sweep({"filters.directions": [3, 24]}, coherences=[0.2], samples=100, cache=tmp_path)
    assert result.failures["filters.directions"].tolist() == ["3"]
    assert len(list(tmp_path.glob("*.h5"))) == 1
