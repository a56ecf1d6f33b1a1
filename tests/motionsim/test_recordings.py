"""Recorded dots, however a file holds them."""

import gzip

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from motionsim import InputError, read_dots
from motionsim._support import limits
from motionsim.stimuli.recordings import holds_coordinates
from motionsim.tables import text

XY = np.random.default_rng(0).uniform(-1.5, 1.5, (3, 20, 30, 2)).round(3).astype(np.float32)


@pytest.fixture
def table():
    trial, frame, _ = np.indices(XY.shape[:3]).reshape(3, -1)
    x, y = XY.reshape(-1, 2).T
    return pd.DataFrame({"trial": trial + 1, "frame": frame, "x": x, "y": y})


@pytest.fixture(params=["short", "long"])
def path(request, tmp_path, monkeypatch):
    """Long files are read in parts."""
    if request.param == "long":
        monkeypatch.setattr(text, "_PIECE", 4096)
    return tmp_path / "dots.csv"


def csv(table, **options):
    return table.to_csv(**{"index": False} | options)


FORMS = {
    "plain": lambda t: csv(t).encode(),
    "decimal commas": lambda t: csv(t, sep=";", decimal=",").encode(),
    "quoted decimal commas": lambda t: csv(t, decimal=",").encode(),
    "spaces and row names": lambda t: csv(
        t.rename(index=lambda at: at + 1), sep=" ", index=True, index_label=False
    ).encode(),
    "utf-16": lambda t: csv(t, sep="\t", lineterminator="\r\n").encode("utf-16"),
    "a late accent": lambda t: csv(t.assign(note=[""] * (len(t) - 1) + ["é"])).encode("cp1252"),
    "a title and gaps": lambda t: ("Dots\n\n" + csv(t).replace("\n", ",\n\n")).encode(),
    "joined files": lambda t: (csv(t[:600]) + csv(t[600:])).encode(),
    "other names": lambda t: csv(t.set_axis(["Trial Index", "FRAME", "X ", "Y"], axis=1)).encode(),
    "a running count of frames": lambda t: csv(t.assign(frame=t.frame + 99 * t.trial)).encode(),
    "dot by dot": lambda t: csv(t.iloc[np.argsort(t.index % 30, kind="stable")]).encode(),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_a_sample_a_trial(form, table, path):
    path.write_bytes(FORMS[form](table))
    dots = read_dots(path)
    assert_array_equal(dots.xy, XY)
    assert dots.labels.to_dict("list") == {"trial": ["1", "2", "3"]} and dots.lengths is None


def test_each_container_gives_the_same_dots(table, tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(csv(table).encode()))
    np.save(tmp_path / "a.npy", XY)
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Notes": ["pilot"]}).to_excel(book, sheet_name="About")
        for trial, rows in table.groupby("trial"):
            rows.drop(columns="trial").to_excel(book, sheet_name=str(trial))
    for path in tmp_path.iterdir():
        assert holds_coordinates(path)
        assert_array_equal(read_dots(path).xy, XY)


def test_trials_may_differ_in_length_and_share_numbers(table, path):
    table = table.assign(subject=table["trial"].map({1: "01", 2: "01", 3: "B"}))
    path.write_text(csv(table.query("trial != 2 or frame < 5").replace({"trial": {3: 1}})))
    dots = read_dots(path)
    assert dots.labels.to_numpy().tolist() == [["01", "1"], ["01", "2"], ["B", "1"]]
    assert dots.lengths.tolist() == [20, 5, 20] and np.isnan(dots.xy[1, 5:]).all()
    assert_array_equal(dots.xy[2], XY[2])


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda t: csv(t) + "3,19,left,0\n", 'line 1802, column "x": x is "left"'),
        (lambda t: csv(t) + "3,19,0.1", "line 1802"),
        (lambda t: csv(t) + "3,19,0,1,5\n", "line 1802"),
        (lambda t: csv(t) + "3,19,0,1,5,6\n", "line 1802"),
        (lambda t: csv(t) + ",19,0,1\n", 'line 1802, column "trial"'),
        (lambda t: csv(t) + "3,0.5,0,1\n", "line 1802.*whole number"),
        (lambda t: csv(t) + "3,99999999,0,1\n", "Too many"),
        (lambda t: csv(t.drop(columns="trial")), "same frame comes again"),
        (lambda t: csv(t.drop(columns="y")), "columns frame, x and y"),
        (lambda t: csv(t[:0]), "no dots"),
    ],
)
def test_bad_files_are_explained(write, message, table, path):
    path.write_text(write(table))
    with pytest.raises(InputError, match=message):
        read_dots(path)


def test_too_many_rows_are_refused(table, path, monkeypatch):
    monkeypatch.setattr(limits, "DOT_ROWS", limits.DOT_ROWS._replace(most=1000))
    path.write_text(csv(table))
    with pytest.raises(InputError, match="rows of recorded dots"):
        read_dots(path)
