"""Saving results costs the user no file, and no finished fit."""

import errno
import json
from pathlib import Path

import pandas as pd
import pytest

from motionsim import InputError
from motionsim._support.files import protecting
from motionsim_cli.terminal import publish
from observers import read_trials
from observers.report import page
from observers.report.folder import MANIFEST, check_folder
from observers.report.page import Panel, Report, Section


def report(*tables, value=1, panels=()):
    frames = {name: pd.DataFrame({"value": [value]}) for name in tables}
    return Report("Title", [], [], [Section("Part", "", list(panels))], {}, frames)


def line(name):
    return Panel(name, lambda ax: ax.plot([0, 1]))


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def rescued(error):
    return Path(str(error.value).split("saved in ")[1].removesuffix(" instead."))


@pytest.fixture
def out(tmp_path):
    report("fits", "stale", "edited", panels=[line("old")]).save(tmp_path / "out")
    return tmp_path / "out"


def test_force_removes_only_what_we_wrote_and_nobody_edited(out):
    theirs = ["conditions.csv", "edited.csv", "report_figures/mine.svg", "report_figures/old.pdf"]
    for name in theirs:
        (out / name).write_text("mine")
    for _ in range(2):
        report("fits", value=2).save(out, force=True)
    left = contents(out)
    assert left.keys() == {*theirs, "fits.csv", "report.html", MANIFEST}
    assert {left[name] for name in theirs} == {b"mine"} and left["fits.csv"] == b"value\n2\n"


@pytest.mark.parametrize("name", ["fits.csv", "new.csv", "report.html", "report_figures/old.svg"])
def test_a_users_file_in_the_way_stays_and_the_results_go_elsewhere(name, out):
    (out / name).write_text("mine")
    before = contents(out)
    with pytest.raises(InputError, match="in the way"):
        check_folder(out, True, ["fits", "new"])
    with pytest.raises(InputError, match="in the way") as error:
        report("fits", "new", value=2, panels=[line("old")]).save(out, force=True)
    assert contents(out) == before
    assert contents(rescued(error))["fits.csv"] == b"value\n2\n"
    assert (rescued(error) / "report.html").exists()


def test_results_without_a_record_are_not_replaced(out):
    (out / MANIFEST).unlink()
    before = contents(out)
    with pytest.raises(InputError, match="Move it, or choose another folder"):
        report("fits", value=2).save(out, force=True)
    assert contents(out) == before


def test_an_input_among_the_earlier_results_is_kept(out):
    with protecting([out / "stale.csv"]):
        report("fits").save(out, force=True)
        with pytest.raises(InputError, match="is an input"):
            check_folder(out, True, ["stale"])
    assert (out / "stale.csv").exists() and not (out / "edited.csv").exists()


def test_a_record_reaches_nothing_outside_its_folder(out):
    outside = out.parent / "fits.csv"
    outside.write_bytes((out / "fits.csv").read_bytes())
    record = json.loads((out / MANIFEST).read_text())
    record |= dict.fromkeys(["../fits.csv", str(outside)], record["fits.csv"])
    (out / MANIFEST).write_text(json.dumps(record))
    report("fits").save(out, force=True)
    assert outside.exists()


def test_a_file_held_open_loses_neither_the_old_results_nor_the_new(out, monkeypatch):
    before, plain_open = contents(out), Path.open

    def held(path, mode="r", *arguments, **options):
        if path == out / "fits.csv" and mode != "rb":
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return plain_open(path, mode, *arguments, **options)

    monkeypatch.setattr(Path, "open", held)
    with pytest.raises(InputError, match=r"Permission denied: .*fits\.csv") as error:
        report("fits", value=2).save(out, force=True)
    assert contents(out) == before and contents(rescued(error))["fits.csv"] == b"value\n2\n"


def fill_disk(monkeypatch, under):
    write = page.write_csv

    def full(table, path):
        if path.is_relative_to(under):
            raise OSError(errno.ENOSPC, "No space left on device")
        write(table, path)

    monkeypatch.setattr(page, "write_csv", full)


def test_a_full_disk_sends_the_results_to_the_temporary_folder(out, monkeypatch, tmp_path_factory):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path_factory.mktemp("elsewhere")))
    before = contents(out.parent)
    fill_disk(monkeypatch, out.parent)
    with pytest.raises(InputError, match="No space left") as error:
        report("fits", value=2).save(out, force=True)
    assert contents(out.parent) == before
    assert contents(rescued(error))["fits.csv"] == b"value\n2\n"


def test_with_no_room_anywhere_a_command_prints_the_tables(out, monkeypatch, capsys):
    fill_disk(monkeypatch, out.anchor)
    with pytest.raises(InputError, match="printed above"):
        publish(report("fits", value=2), out, True, pd.DataFrame())
    assert "fits.csv\nvalue\n2\n" in capsys.readouterr().out


def test_a_failed_figure_leaves_the_tables(out):
    with pytest.raises(InputError, match=r"ZeroDivisionError.*saved in .*out"):
        report("fits", value=2, panels=[Panel("bad", lambda ax: 1 / 0)]).save(out, force=True)
    assert contents(out).keys() == {"fits.csv", MANIFEST}
    assert contents(out)["fits.csv"] == b"value\n2\n"


@pytest.mark.parametrize("name", ["=1+1", "+a", "-b", "@SUM(A1)"])
def test_a_columns_name_is_saved_as_text_and_read_back(name, tmp_path):
    table = pd.DataFrame({"direction": [10, 50, 90], "estimate": [8, 55, 99], name: list("xyz")})
    read_trials(table).save(tmp_path / "trials.csv")
    assert pd.read_csv(tmp_path / "trials.csv").columns[-1] == f"'{name}"
    assert read_trials(tmp_path / "trials.csv").table[name].tolist() == list("xyz")
