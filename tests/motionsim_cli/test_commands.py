import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from observers import read_trials


def test_help_explains_the_observers_without_loading_the_science(command):
    assert "switching-prior-sampling" in command("fit", "--help")
    probe = "import sys, motionsim_cli.main; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe]).returncode == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv --observer switching", "absent.csv: no such file"),
        ("fit absent.csv --observer bayes-mop", 'Did you mean "bayes-map"'),
        ("bank per-dot --set dots.speed", "expected KEY=VALUE"),
        ("bank motion-energy --samples 999999999", "limit"),
        ("bank motion-energy --config absent.toml", "absent.toml"),
        ("energy movie.npy --frame-rate 60", "--pixels-per-degree"),
    ],
)
def test_a_mistake_gives_one_message(line, message, command):
    error = command(*line.split(), fails=True)
    assert message in error and error.count("\n") == 1


def test_a_stimulus_goes_through_energy_as_pixels_or_coordinates(command):
    directions = []
    for name in ("dots.tif", "dots.csv"):
        command(
            "stimulus",
            name,
            "--coherence",
            "80%",
            "--direction",
            130,
            "--set",
            "dots.frame_rate=60",
        )
        result = json.loads(
            command("energy", name, "--pixels-per-degree", 30, "--frame-rate", 60, "--json")
        )
        directions.append(result["direction"])
        assert len(result["time"]) == len(result["opponent_energy"]) > 18
    assert directions[0] == pytest.approx(directions[1], abs=0.5) and abs(directions[0] - 130) < 40


def test_results_are_kept_and_text_stays_text(command, trials, tmp_path):
    names = ["=1+1", "<script>alert(1)</script>", r"$\bad{ 試験$"]
    table = pd.concat(trials.as_saved().assign(subject=name) for name in names)
    table.assign(prior="@" + table["prior"]).to_csv(tmp_path / "trials.csv", index=False)
    line = "fit", "trials.csv", "--observer", "switching,sensory", "--out", "out"
    command(*line)
    fits, page = (tmp_path / "out/fits.csv").read_text(), (tmp_path / "out/report.html").read_text()
    assert "\n'=1+1," in fits and ",'@80," in (tmp_path / "out/parameters.csv").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page

    assert "--force" in command(*line, "--subject", "=1+1", fails=True)
    assert (tmp_path / "out/fits.csv").read_text() == fits
    command(
        "simulate",
        "switching",
        "--params",
        "out/parameters.csv",
        "--like",
        "trials.csv",
        "--out",
        "again.csv",
    )
    assert sorted(read_trials(tmp_path / "again.csv").subjects) == sorted(names)


def test_ctrl_c_stops_without_a_traceback_or_a_draft(tmp_path):
    line = [
        sys.executable,
        "-m",
        "motionsim_cli",
        "bank",
        "motion-energy",
        "--samples",
        "900000",
        "--cache",
        tmp_path,
    ]
    # A background job starts with SIGINT ignored, and its children would inherit that.
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        line, stderr=subprocess.PIPE, text=True, start_new_session=True, preexec_fn=as_in_a_terminal
    ) as build:
        while not any(draft.stat().st_size > 1e5 for draft in tmp_path.glob(".*draft*")):
            assert build.poll() is None
            time.sleep(0.01)
        os.killpg(build.pid, signal.SIGINT)
        assert "Traceback" not in build.communicate()[1]
    assert build.returncode and not list(tmp_path.glob("*.h5"))


def test_reproduce_writes_both_papers_analyses(command, trials, tmp_path):
    trials.where(trials.table["trial"] < 60).save(tmp_path / "trials.csv")
    command("reproduce", "trials.csv", "--samples", 100, "--starts", 1, "--out", "out")
    tables = {path.stem: pd.read_csv(path) for path in (tmp_path / "out").glob("*.csv")}
    assert len(tables["fits"]) == len(tables["paper_comparison"]) == 19 + 2
    assert tables["chan"]["n_parameters"].tolist() == [36, 36, 48]
    assert len(tables["chan_switching"]) == 12 and len(tables["prior_widths"]) == 8


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium on the PATH")
def test_the_demo_report_fits_a_desktop_and_a_phone_and_fetches_nothing(command, tmp_path):
    assert "simulated" in command("demo", "--out", "demo", "--jobs", 2, apart=True)
    figures = {path.name for path in (tmp_path / "demo/report_figures").iterdir()}
    assert {"dots.svg", "dots.pdf", "histogram_1.pdf"} <= figures
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for width in (1280, 375):
            page, fetched = browser.new_page(viewport={"width": width, "height": 800}), []
            page.on("request", lambda request, fetched=fetched: fetched.append(request.url))
            page.goto((tmp_path / "demo/report.html").as_uri())
            assert "switching fits best" in page.inner_text(".finding")
            assert [url[:5] for url in fetched if not url.startswith("data:")] == ["file:"]
            assert page.evaluate("document.documentElement.scrollWidth") <= width
            drawn = page.evaluate(
                "[...document.images].map(i => i.naturalWidth > 0 && i.width > 200)"
            )
            assert all(drawn) and len(drawn) == len(figures) / 2 + 1
