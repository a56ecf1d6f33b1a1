"""How labs code their trials: signs, counts, missed trials and one file for each person."""

import numpy as np
import pandas as pd
import pytest

from motionsim import InputError
from observers import read_trials

KEY = ["coherence", "direction", "estimate"]


@pytest.fixture
def clean():
    generator = np.random.default_rng(0)
    direction = generator.choice([0, 180], 120)
    choice = np.where(generator.random(120) < 0.75, direction, 180 - direction)
    coherence = generator.choice([0.04, 0.08, 0.16], 120)
    return pd.DataFrame({"coherence": coherence, "direction": direction, "choice": choice})


def rows(source, *arguments, **options):
    return sorted(read_trials(source, *arguments, **options).table[KEY].to_numpy().tolist())


def scored(table):
    correct = (table["choice"] == table["direction"]).astype(int)
    return table.drop(columns="choice").assign(correct=correct)


def test_a_sign_that_repeats_the_direction_does_not_reverse_it(clean):
    for leftward in (180, 0):
        sign = np.where(clean["direction"] == leftward, -1, 1)
        signed = clean.assign(coherence=clean["coherence"] * sign)
        assert rows(signed) == rows(clean)
    signed.loc[5, "coherence"] *= -1
    with pytest.raises(InputError, match=r"row 5.*abs\(coherence\)"):
        read_trials(signed)


def test_a_sign_along_an_axis_reverses_it(clean):
    signed = clean["coherence"] * np.where(clean["direction"] == 180, -1, 1)
    assert rows(clean.assign(coherence=signed, direction=0)) == rows(clean)


def test_a_sign_without_a_direction_cannot_mean_up_or_down():
    table = pd.DataFrame({"coherence": [0.1, -0.1], "choice": ["up", "down"]})
    with pytest.raises(InputError, match="--column direction=90"):
        read_trials(table)
    assert rows(table, {"direction": 90}) == [[0.1, 90, 90], [0.1, 270, 270]]


@pytest.mark.parametrize("counts", [10, [2, 3, 4, 9]])
def test_a_small_table_of_counts_is_noticed(counts):
    table = pd.DataFrame({"coherence": [0.1, 0.1, 0.2, 0.2], "correct": [0, 1] * 2, "n": counts})
    with pytest.raises(InputError, match="count=n"):
        read_trials(table)


def test_minus_one_is_wrong_only_where_there_is_no_zero(clean):
    table = scored(clean)
    assert rows(table.assign(correct=2 * table["correct"] - 1)) == rows(clean)
    table.loc[:9, "correct"] = -1
    with pytest.raises(InputError, match="--missing"):
        read_trials(table)
    assert rows(table, {"correct": "correct>0"}, missing=-1) == rows(clean[10:])


def test_zero_coherence_needs_no_direction(clean):
    table = clean.astype(object)
    table.loc[:19, ["coherence", "direction"]] = 0, ""
    trials = read_trials(table)
    assert len(trials) == 120 and (trials.options() == [0, 180]).all()
    table.loc[30, "direction"] = ""
    with pytest.raises(InputError, match="row 30"):
        read_trials(table)


@pytest.mark.parametrize("name", ["count", "N", "n_trials", "Anzahl"])
@pytest.mark.parametrize("form", [lambda table: table, scored])
def test_a_row_may_stand_for_many_trials(name, form, clean, tmp_path):
    tally = form(clean).value_counts().rename(name).reset_index()
    with pytest.raises(InputError, match=f"--column 'count={name}'"):
        read_trials(tally)
    assert len(read_trials(tally, {"count": None})) == len(tally)
    trials = read_trials(tally, {"count": name})
    trials.save(tmp_path / "saved.csv")
    assert rows(tally, {"count": name}) == rows(tmp_path / "saved.csv") == rows(clean)
    assert np.isnan(read_trials(tmp_path / "saved.csv").previous("estimate")).all()


def test_counted_trials_come_in_no_runs_and_in_one_order(clean):
    tally = clean.value_counts().rename("n").reset_index()
    tables = [read_trials(rows, {"count": "n"}).table[KEY] for rows in (tally, tally[::-1])]
    assert tables[0].equals(tables[1]) and (tables[0]["estimate"].diff() != 0).mean() > 0.35


def test_k_correct_of_n(clean):
    groups = scored(clean).groupby(["coherence", "direction"])["correct"]
    table = groups.agg(correct="sum", total="size").reset_index()
    with pytest.raises(InputError, match="count=total"):
        read_trials(table)
    assert rows(table, {"count": "total"}) == rows(clean)
    shares = table.assign(correct=(table["correct"] / table["total"]).round(3))
    with pytest.raises(InputError, match=r"round\(correct\*total\)"):
        read_trials(shares, {"count": "total"})
    assert rows(shares, {"count": "total", "correct": "round(correct*total)"}) == rows(clean)
    for change, message in (({"total": 3}, "from 0 to"), ({"total": 10**9}, "rows of trials")):
        with pytest.raises(InputError, match=message):
            read_trials(table.assign(**change), {"count": "total"})


def test_single_trials_may_have_a_column_with_such_a_name(clean):
    for values in (120, np.arange(120), np.arange(120) % 3 * 50):
        assert rows(clean.assign(n=values)) == rows(clean)


JSPSYCH = {"trial_type": "rdk", "trial_index": np.arange(120)}


@pytest.mark.parametrize(
    ("score", "other", "usual", "missed", "more"),
    [
        ("key_resp.corr", "key_resp.keys", "left", "None", {"start.keys": "space"}),
        ("correct", "resp.keys", "['f']", "[]", {}),
        ("Dots.ACC", "Dots.RESP", "f", "", {}),
        ("key_resp.corr", "key_resp.rt", 0.6, None, {}),
        ("correct", "rt", 600, -1, {}),
        ("correct", "rt", 600, "null", JSPSYCH),
        ("correct", "Timed Out", False, True, {}),
        ("correct", "response_time", 0.6, "n/a", {}),
    ],
)
def test_a_missed_trial_is_not_an_error(score, other, usual, missed, more, clean):
    table = scored(clean).assign(**{other: [missed] * 12 + [usual] * 108}, **more)
    table.loc[:11, "correct"] = 0
    table = table.rename(columns={"correct": score})
    for mapped in (score, f"{score}>0"):
        assert rows(table, {"correct": mapped}) == rows(clean[12:])
    assert read_trials(table, {"correct": score}, missing="None").dropped == {"1": 12}
    assert len(read_trials(table, {"correct": score, "timeout": None})) == 120


def test_a_time_that_was_not_recorded_is_no_missed_trial(clean):
    for absent in (None, -1):
        times = [absent] * 60 + [0.5] * 60
        assert rows(clean.assign(rt=times)) == rows(clean.assign(rt=absent)) == rows(clean)
    assert rows(scored(clean).assign(rt=[None] * 60 + [0.5] * 60)) == rows(clean)


def test_an_unclicked_mouse_is_no_response():
    table = pd.DataFrame({"direction": [10, 90, 200], "m.x": [1, 0, 0], "m.y": [0, 1, 1]})
    columns = {"estimate_x": "m.x", "estimate_y": "m.y"}
    buttons = {"m.leftButton": [1, 0, 0], "m.rightButton": ["[0]", "[0, 1]", "[0]"]}
    assert read_trials(table.assign(**buttons), columns).table["estimate"].tolist() == [0, 90]
    assert len(read_trials(table.assign(**{"m.leftButton": 0}), columns)) == 3


def test_a_score_of_no_key_asks_for_the_estimate(clean):
    with pytest.raises(InputError, match="no column for the estimate"):
        read_trials(scored(clean).assign(correct="false", rt=-1, **JSPSYCH))


def written(table, folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        table.to_csv(folder / name, index=False)
    return [folder / name for name in names]


def test_files_without_a_subject_are_not_pooled_unasked(clean, tmp_path):
    paths = written(clean, tmp_path, "ann_1.csv", "ann_2.csv", "bo_1.csv")
    with pytest.raises(InputError, match="--column subject=file"):
        read_trials(paths)
    for text, subjects in (
        ("file", ["ann_1.csv", "ann_2.csv", "bo_1.csv"]),
        ("word(file, 1)", ["ann", "bo"]),
        (None, ["1"]),
    ):
        assert read_trials(paths, {"subject": text}).subjects == subjects
    assert len(read_trials(paths, {"subject": None}, where="number(file) == 1")) == 240
    paths = written(clean.assign(file="clip.mp4"), tmp_path, "a/data.csv", "b/data.csv")
    with pytest.raises(InputError, match="--column subject=trial_file"):
        read_trials(paths)
    assert read_trials(paths, {"subject": "trial_file"}).subjects == ["a/data.csv", "b/data.csv"]


def test_bids_names_give_the_subject_session_and_run(clean, tmp_path):
    names = ["sub-01_ses-a_task-x_run-2", "sub-01_ses-a_task-x_run-1", "sub-02_task-x"]
    paths = written(clean, tmp_path, *(f"{name}_events.tsv" for name in names))
    table = read_trials(paths).table[["subject", "session", "file_block", "block", "task"]]
    assert table.drop_duplicates().to_numpy().tolist() == [
        ["01", "a", "2", 2, "x"],
        ["01", "a", "1", 1, "x"],
        ["02", "1", "1", 1, "x"],
    ]


@pytest.mark.parametrize(
    ("name", "options", "size"),
    [
        ("katz_2015_duration", {"columns": {"dots.duration": "duration"}}, (32160, 5)),
        (
            "kang_2017_rt",
            {"columns": {"coherence": "signed_coherence"}, "where": "task=free"},
            (8601, 5),
        ),
        ("palmer_2005_rt", {"columns": {"coherence": "signed_coherence"}}, (3373, 6)),
        ("rausch_2014_estimates", {"zero": 90}, (9000, 20)),
        ("orchard_2022_spread", {"columns": {"boundary": 90}}, (131200, 82)),
    ],
)
def test_other_labs_files_need_only_options(name, options, size, shared):
    trials = read_trials(shared / f"data/{name}.csv.gz", **options)
    assert (len(trials), len(trials.subjects)) == size
    errors = np.radians(trials.table["estimate"] - trials.table["direction"])
    assert np.cos(errors).mean() > 0
