"""No command writes over a file that it was given."""

import os
from pathlib import Path

import pytest

from motionsim import InputError
from motionsim_cli.main import app

LINES = [
    "simulate switching --like IN --out OUT/fits.csv",
    "simulate switching --params IN --out OUT/fits.csv",
    "simulate switching --bank IN --out OUT/fits.csv",
    "bank per-dot --config IN --out OUT/fits.csv",
    "stimulus OUT/fits.csv --plugin IN",
    "energy IN --frame-rate 60 --out OUT/fits.csv",
    "fit IN --observer switching --out OUT",
    "demo --config IN --out OUT",
    "recover --params IN --out OUT",
    "reproduce IN --out OUT",
    "sweep --trials IN --out OUT",
]


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
@pytest.mark.parametrize("line", LINES)
def test_an_input_is_never_the_output(line, link, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("OUT").mkdir()
    given = Path("OUT/fits.csv")
    given.write_text("# mine")
    if link:
        link(given, "IN")
    words = [str(given) if word == "IN" and not link else word for word in line.split()]
    with pytest.raises(InputError, match="is an input of this command"):
        app([*words, "--force"], standalone_mode=False)
    assert given.read_text() == "# mine"


@pytest.mark.parametrize("force", [[], ["--force"]])
def test_the_demo_leaves_a_users_trials_alone(force, tmp_path):
    (tmp_path / "simulated_trials.csv").write_text("mine")
    with pytest.raises(InputError, match="in the way"):
        app(["demo", "--out", str(tmp_path), *force], standalone_mode=False)
