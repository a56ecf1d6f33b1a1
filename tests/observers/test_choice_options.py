"""A subject's options, blocks and notes come from that subject's own trials."""

import numpy as np
import pandas as pd
import pytest

from motionsim import InputError
from observers import read_trials
from observers.parameter_files import read_parameters

WORDS = {0: "right", 90: "up", 180: "left", 270: "down"}


def choices(subject, directions, count=200, accuracy=0.7, seed=0):
    generator = np.random.default_rng(seed)
    shown, guess = generator.choice(directions, (2, count))
    chosen = np.where(generator.random(count) < accuracy, shown, guess)
    return pd.DataFrame({"subject": subject, "direction": shown, "choice": chosen})


def option_sets(trials):
    return np.unique(trials.options(), axis=0).tolist()


def test_options_do_not_depend_on_other_subjects():
    people = [choices("A", [0, 180]), choices("B", [90, 270]), choices("C", [45, 135])]
    together = read_trials(pd.concat(people))
    for name, table in zip("ABC", people, strict=True):
        alone, selected = read_trials(table), together.select([name])
        assert option_sets(selected) == option_sets(alone) and selected.notes == alone.notes
    assert "Subject B: The options are taken to be 90° and 270°." in together.notes


def test_where_cannot_turn_four_options_into_two():
    table = choices("A", [*WORDS])
    trials = read_trials(table, where={"direction": [0, 180], "choice": [0, 180]})
    assert option_sets(trials) == [[*WORDS]]


def test_options_picks_out_a_task_with_fewer():
    table = pd.concat(
        [choices("A", [*WORDS]).assign(task=4), choices("A", [0, 180]).assign(task=2)]
    )
    assert option_sets(read_trials(table, where={"task": 2}, options=2)) == [[0, 180]]
    with pytest.raises(InputError, match="--options is 2, but subject A chose among 0°, 90°"):
        read_trials(table, options=2)


def pairs_by_trial():
    table = choices("A", [*WORDS])
    return table.assign(choice=(table["direction"] + 180 * (table.index % 4 == 0)) % 360)


def left_or_right_of_up():
    table = choices("A", [45, 90, 135])
    return table.assign(choice=np.where(table["choice"] > 90, 180, 0))


@pytest.mark.parametrize(
    "table", [choices("A", [0, 180]), choices("A", [0, 180], 20), left_or_right_of_up()]
)
@pytest.mark.parametrize("role", ["choice", "estimate"])
def test_a_stray_key_is_named_and_can_be_dropped(table, role):
    role = role if 90 not in table["direction"].to_numpy() else "choice"
    table = table.rename(columns={"choice": role})
    table.loc[7, role] = 90
    table = pd.concat([table, table.drop(7).assign(subject="B")], ignore_index=True)
    with pytest.raises(InputError, match=r'row 7: the choice is "90".*0° and 180°.*--missing=90'):
        read_trials(table)
    trials = read_trials(table, missing=90)
    assert option_sets(trials) == [[0, 180]] and trials.dropped == {"A": 1}


def test_a_stray_key_does_not_join_the_axes_of_different_trials():
    table = pairs_by_trial()
    assert option_sets(read_trials(table)) == [[0, 180], [270, 90]]
    table.loc[7, "choice"] = (table.loc[7, "direction"] + 90) % 360
    with pytest.raises(InputError, match="row 7"):
        read_trials(table)
    assert option_sets(read_trials(table, options=4)) == [[*WORDS]]


def test_unclear_numbers_of_options_are_asked_for():
    with pytest.raises(InputError, match="subject A had 2 and subject B had 4 options"):
        read_trials(pd.concat([choices("A", [0, 180]), choices("B", [*WORDS])]))
    perfect = choices("A", [*WORDS], accuracy=1)
    with pytest.raises(InputError, match=r"too few errors.*--options N"):
        read_trials(perfect)
    assert [read_trials(perfect, options=n).options().shape[1] for n in (2, 4)] == [2, 4]
    with pytest.raises(InputError, match="from 2 to 36"):
        read_trials(perfect, options=1)


@pytest.mark.parametrize(
    ("columns", "keywords", "only_correctness", "estimates", "first_options"),
    [
        ({"coherence": 0.1}, {}, True, [0, 180, 180], [0, 180]),
        ({"coherence": 0.1}, {"zero": 180}, True, [180, 0, 0], [180, 0]),
        ({"coherence": 0.1}, {"options": 3}, True, [0, 120, 120], [0, 120, 240]),
        ({"direction": [90, 0, 270]}, {"options": 4}, True, [90, 90, 0], [90, 180, 270, 0]),
        ({"direction": [90, 0, 270]}, {"options": 2}, False, [90, 180, 90], [270, 90]),
        ({"coherence": [0.1, -0.1, 0.1]}, {}, False, [0, 0, 180], [0, 180]),
    ],
)
def test_correct_alone_is_read_and_saved(
    columns, keywords, only_correctness, estimates, first_options, tmp_path
):
    trials = read_trials(pd.DataFrame(columns | {"correct": [1, 0, 0]}), **keywords)
    trials.save(tmp_path / "saved.csv")
    for read in (trials, read_trials(tmp_path / "saved.csv")):
        assert read.only_correctness == only_correctness
        assert read.table["estimate"].tolist() == estimates
        assert read.options()[0].tolist() == first_options
        assert read.table["direction"].equals(trials.table["direction"])


def test_correct_with_several_directions_asks_whatever_is_selected():
    table = pd.DataFrame({"direction": [*WORDS], "correct": 1})
    with pytest.raises(InputError, match=r"saw 4 directions.*--options N"):
        read_trials(table, where={"direction": [0, 180]})


def test_blocks_depend_on_neither_row_order_nor_other_subjects():
    table = pd.concat([choices(name, [0, 180], 60) for name in "AB"], ignore_index=True)
    table["block"] = np.repeat(["b10", "1.10", "b2", "1.1", "b2", "a"], 20)
    table["trial"] = table.index % 20

    def ordered(trials):
        by_place = trials.table.sort_values(["subject", "block", "trial"], ignore_index=True)
        return by_place.drop(columns="file_row")

    whole = read_trials(table)
    shuffled = read_trials(table.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(ordered(shuffled), ordered(whole))
    pd.testing.assert_frame_equal(ordered(read_trials(table[60:])), ordered(whole.select("B")))
    assert ordered(whole)["file_block"][:60:20].tolist() == ["1.10", "b2", "b10"]
    with pytest.raises(InputError, match=r"more than once.*--column session=NAME"):
        read_trials(table.assign(block=1).sample(frac=1, random_state=0))


def test_levels_keep_their_text(tmp_path):
    levels = ["1.1", "1.10"] * 10
    table = choices(levels, [0, 180], 20).assign(version=levels, prior=levels)
    trials = read_trials(table)
    assert trials.subjects == trials.levels("version") == trials.levels("prior") == ["1.1", "1.10"]
    (tmp_path / "p.csv").write_text("parameter,condition,value\nlapse,1.1,0\nlapse,1.10,0.1\n")
    assert read_parameters(tmp_path / "p.csv")["condition"].tolist() == ["1.1", "1.10"]


def test_notes_leave_with_their_subjects():
    table = pd.concat([choices(name, [0, 180], 20) for name in "AB"], ignore_index=True)
    table["experiment"] = [1] * 30 + [2] * 10
    table["dots.speed"] = [""] + ["3"] * 39
    trials = read_trials(table)
    about_a, about_b = ("\n".join(trials.select(name).notes) for name in "AB")
    assert "Subject A: Where dots.speed is empty" in "\n".join(trials.notes)
    assert "base stimulus" in about_a and "base stimulus" not in about_b
    assert "one person" in about_b and "one person" not in about_a
