"""Trials keep their columns, their order and their stimulus settings."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from motionsim import InputError, Setup
from motionsim_cli.options import Assumptions
from motionsim_cli.reading import Reading
from observers import Trials, read_trials

NAN = np.nan


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "Who": "A",
            "block": [7, 7, 7, 7, 2, 2],
            "direction": [10, 20, 30, 40, 50, 60],
            "estimate": [11, NAN, 31, 41, 51, 61],
            "Cue Type": ["a", "b", "a", "b", "b", "a"],
            "size": ["1.50", "1,5", "2", "2.0", "2e0", ""],
        }
    )


def test_other_columns_stay_as_labels(table):
    trials = read_trials(table.assign(Subject="x", session=3), {"subject": "Who"})
    assert trials.table["size"].tolist() == ["1.50", "2", "2", "2e0", ""]
    assert trials.table.loc[0, ["subject", "file_Subject", "session"]].tolist() == ["A", "x", "3"]
    assert trials.table["file_trial"].tolist() == ["1", "3", "4", "5", "6"]
    assert trials.table["file_block"].tolist() == ["7", "7", "7", "2", "2"]
    names = [trials.column(name) for name in ("cue_type", "WHO", "Subject", "prior mean")]
    assert names == ["Cue Type", "subject", "subject", "prior_mean"]
    with pytest.raises(InputError, match='Did you mean "Cue Type"'):
        trials.column("Cue Typo")


def test_files_may_have_different_other_columns(table):
    other = table.drop(columns="size").rename(columns={"Cue Type": "cue_type"}).assign(Who="B")
    trials = read_trials([table, other], {"subject": "Who"}).select(["B"])
    assert trials.levels("size") == [""] and trials.levels("Cue Type") == ["a", "b"]


def test_saving_keeps_columns_but_no_rival_response(table, tmp_path):
    trials = read_trials(table.assign(estimate_x=1, estimate_y=0, error=5, correct=1))
    trials.with_estimates([1, 2, 3, 4, 5], "Simulated.").save(tmp_path / "saved.csv")
    again = read_trials(tmp_path / "saved.csv")
    assert again.table["estimate"].tolist() == [1, 2, 3, 4, 5] and not again.has_choices
    assert again.table["Cue Type"].equals(trials.table["Cue Type"])
    assert not {"file_trial", "file_block", "estimate_x"} & {*trials.as_saved()}


def test_previous_follows_the_file_whatever_is_left_out(table):
    trials = read_trials(table)
    assert_array_equal(trials.previous("direction"), [NAN, 20, 30, NAN, 50])
    assert_array_equal(trials.previous("estimate"), [NAN, NAN, 31, NAN, 51])
    for part in (
        read_trials(table, where={"cue type": "A"}),
        trials.where(trials.table["Cue Type"] == "a"),
        dict(trials.split("subject", "Cue Type"))["1", "a"],
    ):
        assert_array_equal(part.previous("direction"), [NAN, 20, 50])
        assert_array_equal(part.previous("estimate"), [NAN, NAN, 51])
        assert part.table["trial"].tolist() == [0, 2, 1]


def test_trials_that_ask_for_no_response_still_come_before_others(table):
    trials = read_trials(table.assign(asked=table["estimate"].notna()), where={"asked": True})
    assert_array_equal(trials.previous("direction"), [NAN, 20, 30, NAN, 50])
    assert not trials.dropped


def test_previous_follows_new_estimates_and_new_subjects(table):
    trials = read_trials(table, where={"trial": [1, 3, 4, 6]}).with_estimates([1, 3, 4, 6], "New.")
    assert (trials.dropped, trials.notes) == ({}, ("New.",))
    parts = [replace(trials, table=trials.table.assign(subject=name)) for name in "xy"]
    both = Trials.joined(parts, "Both.")
    assert_array_equal(both.previous("estimate"), [NAN, NAN, 3, NAN] * 2)
    assert_array_equal(both.select(["y"]).previous("direction"), [NAN, 20, 30, 50])


@pytest.mark.parametrize(
    ("numbers", "earlier"),
    [
        ([1, 2, 3, 5, 6], [0, 1, 2, 4, 5]),
        ([10, 20, 30, 40, 50], [0, 1, 2, 3, 4]),
        ([10, 20, 30, 50, 60], [0, 1, 2, 4, 5]),
        ([1, 3, 5, 8, 10], [0, 1, 2, 3, 4]),
    ],
)
def test_only_a_longer_gap_than_usual_is_an_absent_trial(numbers, earlier):
    angles = [10, 20, 30, 40, 50]
    table = pd.DataFrame({"trial": numbers, "direction": angles, "estimate": angles})
    trials = read_trials(table[::-1])
    assert trials.table["trial"].tolist() == earlier[::-1]
    assert_array_equal(trials.previous("direction")[1], 30 if earlier[3] == 3 else NAN)


def test_where_means_the_files_own_values_and_excuses_other_rows(table):
    assert read_trials(table, where={"block": 2}).table["direction"].tolist() == [50, 60]
    practice = pd.DataFrame({"block": ["warm-up"], "direction": "demo", "estimate": 999})
    whole = pd.concat([practice, table], ignore_index=True).assign(coherence=["x", *["6%"] * 6])
    trials = read_trials(whole, where={"block": [7], "coherence": 0.06})
    assert (len(trials), trials.dropped, trials.levels("coherence")) == (3, {"1": 1}, [0.06])
    with pytest.raises(InputError, match=r'Unknown block "3".*7, 2'):
        read_trials(table, where={"block": [2, 3]})
    with pytest.raises(InputError, match='Unknown column "blok"'):
        read_trials(table, where={"blok": 2})


def test_columns_give_stimulus_settings(table):
    table = table.assign(**{"dots.noise": "Walk", "dots.started": 3.2})
    trials = read_trials(table, {"dots.speed": "size"})
    assert {*trials.stimulus_columns} == {"dots.speed", "dots.noise"}
    assert trials.table["dots.speed"].tolist() == ["1.5", "2", "2", "2", ""]
    first = trials.table.loc[0, trials.stimulus_columns].to_dict()
    assert Setup().replace(first).dots.speed == 1.5
    assert read_trials(trials.as_saved()).table["dots.speed"].equals(trials.table["dots.speed"])
    for bad, columns, message in (
        (table, {"dots.sped": "size"}, 'Did you mean "dots.speed"'),
        (table.assign(**{"dots.duraton": 1}), {}, 'Did you mean "dots.duration"'),
        (table.assign(size=[1, 1, -1, 1, 1, 1]), {"dots.speed": "size"}, 'row 2, column "size"'),
        (table, {"dots.edge": "Cue Type"}, r'row 0.*Unknown dots.edge "a"'),
    ):
        with pytest.raises(InputError, match=message):
            read_trials(bad, columns)


def test_a_config_file_maps_labels_to_settings(table, tmp_path):
    table.replace({"a": "v1.2"}).to_csv(path := tmp_path / "trials.csv", index=False)
    (config := tmp_path / "study.toml").write_text(
        '[dots]\nspeed = 6\n[conditions."Cue Type"."v1.2"]\n"dots.noise" = "direction"\n'
        'dots.lifetime = 4\n[conditions."Cue Type".b]\n"dots.noise" = "position"\n'
    )
    trials = Reading().read([path], config)
    assert trials.table["dots.lifetime"].tolist() == ["4", "4", "", "", "4"]
    assert trials.table["dots.noise"].tolist()[1:3] == ["direction", "position"]
    assert Assumptions(config=config).setup().dots.speed == 6
    with pytest.raises(InputError, match=r'row 1.*is "b"; expected one of a'):
        read_trials(table, conditions={"cue type": {"a": {"dots.speed": 1}}})


@pytest.mark.parametrize("period", [360, 180])
def test_errors_alone_survive_saving(period):
    trials = read_trials(pd.DataFrame({"miss": [-20, 7.5]}), {"error": "miss"}, period=period)
    for each in (trials, read_trials(trials.as_saved(), period=period)):
        assert each.table["estimate"].tolist() == [period - 20, 7.5] and not each.has_directions
    beside = read_trials(pd.DataFrame({"direction": [90, 20], "error": [-20, 7]}), clockwise=True)
    assert beside.has_directions and beside.table["estimate"].tolist() == [290, 333]
