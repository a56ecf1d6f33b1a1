"""Choices, however a file writes them."""

import numpy as np
import pandas as pd
import pytest

from motionsim import InputError
from observers import read_trials


def read(options=None, **columns):
    return read_trials(pd.DataFrame(columns), **options or {})


SIDES = [[0, 180]] * 3
CASES = {
    "degrees": ({"direction": [0, 180, 0], "choice": [0, 180, 180]}, {}, [0, 180, 180], SIDES),
    "words": (
        {"direction": ["right", "LEFT", "right"], "choice": ["Right", "ArrowLeft", "['left']"]},
        {},
        [0, 180, 180],
        SIDES,
    ),
    "codes": (
        {"direction": [1, 2, 1], "choice": [1, 2, 2]},
        {"choices": {1: 0, "2": "left"}},
        [0, 180, 180],
        SIDES,
    ),
    "one option never chosen": ({"direction": [0, 180, 0], "choice": 0}, {}, [0, 0, 0], SIDES),
    "signed coherence": (
        {"coherence": [0.1, -0.1, 0], "choice": ["right", "right", "left"]},
        {},
        [0, 0, 180],
        SIDES,
    ),
    "correct alone": (
        {"direction": [90, 180, 10], "correct": ["TRUE", "0", "1.0"]},
        {"options": 2},
        [90, 0, 10],
        [[270, 90], [0, 180], [10, 190]],
    ),
    "a boundary": (
        {"direction": [85, 95, 90], "boundary": 90, "choice": ["right", "right", "left"]},
        {},
        [0, 0, 180],
        [[180, 0]] * 3,
    ),
    "sides of a moving boundary": (
        {"direction": [5, 95], "boundary": [0, 100], "choice": ["f", "CW"]},
        {"choices": {"f": "ccw"}},
        [90, 10],
        [[90, 270], [190, 10]],
    ),
    "correct with a boundary": (
        {"direction": [40, 50], "boundary": 45, "correct": [1, 0]},
        {"period": 180},
        [0, 0],
        [[90, 0]] * 2,
    ),
    "four options": (
        {"direction": [0, 90, 180, 270], "choice": ["up", "up", "left", "right"]},
        {},
        [90, 90, 180, 0],
        [[0, 90, 180, 270]] * 4,
    ),
    "an axis for each trial": (
        {"direction": [0, 90, 225], "choice": [180, 90, 45]},
        {},
        [180, 90, 45],
        [[0, 180], [270, 90], [45, 225]],
    ),
    "an axis for each subject": (
        {
            "subject": [1] * 8 + [2] * 8,
            "direction": [80, 100] * 4 + [10, 350] * 4,
            "choice": ["left", "right"] * 4 + ["up", "down"] * 4,
        },
        {},
        [180, 0] * 4 + [90, 270] * 4,
        [[0, 180]] * 8 + [[90, 270]] * 8,
    ),
    "estimates that are choices": (
        {"direction": [0, 180, 0] * 8, "estimate": [0, 180, 180] * 8},
        {},
        [0, 180, 180] * 8,
        SIDES * 8,
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_choices_and_their_options_are_read_and_saved(case, tmp_path):
    columns, keywords, chosen, options = CASES[case]
    trials = read(keywords, **columns)
    assert trials.has_choices and trials.has_directions
    assert trials.table["estimate"].tolist() == chosen and trials.options().tolist() == options

    trials.with_estimates(trials.options()[:, 1], "Simulated.").save(tmp_path / "saved.csv")
    again = read_trials(tmp_path / "saved.csv", period=trials.period)
    assert again.options().tolist() == options
    assert again.table["estimate"].tolist() == [each[1] for each in options]
    assert again.table["direction"].equals(trials.table["direction"])


def test_a_negative_coherence_is_the_opposite_direction():
    table = read(direction=[10, 10], coherence=["-5%", "5%"], estimate=[185, 12]).table
    assert (table["direction"].tolist(), table["coherence"].tolist()) == ([190, 10], [0.05] * 2)


@pytest.mark.parametrize(
    "columns",
    [
        {"direction": [0, 180] * 20, "estimate": 0},
        {"direction": [0, 180] * 20, "estimate": [0, 180] * 20},
        {"direction": [0, 180, 0], "estimate": [0, 180, 180]},
        {"direction": [0, 180], "estimate": [13, 170], "correct": 1, "choice": "x"},
    ],
)
def test_estimates_are_not_mistaken_for_choices(columns):
    assert not read(**columns).has_choices


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"direction": [0, 180], "choice": [1, 2]}, "row 0.*key's code.*--choice"),
        ({"direction": [0, 180], "choice": [0, 1]}, "key's code"),
        ({"direction": [0, 180], "choice": [37, 39]}, "key's code"),
        ({"direction": [0, 1], "choice": [0, 1]}, "look like codes"),
        ({"direction": [0, 180], "choice": ["left", "q"]}, 'row 1.*"q".*--choice'),
        ({"direction": [0, 180], "correct": [1, 2]}, "row 1.*1 or 0"),
        ({"direction": [90], "boundary": 90, "correct": 1}, "on the boundary"),
        ({"coherence": [0.1, 0.2], "choice": ["left", "right"]}, "no column for the direction"),
        ({"direction": np.arange(40) * 9, "correct": 1}, "--options N.*--column estimate=NAME"),
        ({"direction": [0, 90, 180] * 20, "estimate": [1, 2, 3] * 20}, "--column choice=NAME"),
        ({"direction": [0, 180] * 20, "estimate": [1, 2] * 20}, "--column choice=NAME"),
    ],
)
def test_unclear_choices_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read(**columns)


def test_roitman_and_shadlens_monkeys(shared):
    path = shared / "data/roitman_shadlen_2002.csv"
    trials = read_trials(path, {"subject": "monkey", "coherence": "coh", "correct": "correct"})
    assert (len(trials), trials.subjects) == (6149, ["1", "2"])
    assert ((trials.table["estimate"] == 0) == (pd.read_csv(path)["correct"] == 1)).all()
    assert (trials.options() == [0, 180]).all()
