"""What could be read in two ways is refused, and each way out that is offered reads the file."""

import csv
import re
import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from scipy.io import savemat

from motionsim import DotField, InputError
from motionsim.stimuli.movies.frames import steady_repeats
from motionsim_cli.reading import Reading
from observers import read_trials
from observers.parameter_files import read_parameters
from observers.recorded import match_dots
from observers.results.causes import causes

SHOWN = np.arange(10, 250, 10)
ANGLES = pd.DataFrame({"direction": SHOWN, "estimate": SHOWN + 3.5})
SCORES = pd.DataFrame({"direction": [0, 180] * 12, "correct": [1, 0, 1, 0] * 6})


def ways_out(source, columns=None):
    """The trials as each `--column` in the refusal would read them."""
    with pytest.raises(InputError) as refusal:
        read_trials(source, columns)
    for option in re.findall(r"--column ('[^']+'|\w+=\w+(?:\.0)?)", str(refusal.value)):
        role, _, text = shlex.split(option)[0].partition("=")
        yield read_trials(source, (columns or {}) | {role: text})


def right_of(trials):
    return (trials.table["estimate"] == trials.table["direction"]).sum(), len(trials)


def test_a_whole_number_may_be_an_angle_or_a_position():
    table = pd.DataFrame({"direction": [80, 100], "choice": ["cw", "ccw"]})
    table = table.join(pd.DataFrame({f"t{at}": [at, at] for at in range(3, 99)}) + 7)
    options = [trials.options()[0].tolist() for trials in ways_out(table, {"boundary": 90})]
    assert options == [[180, 0], [187, 7]]
    assert 'prior is column 5, "t5"' in read_trials(table, {"boundary": 90.0, "prior": 5}).notes[0]


def test_one_correct_may_be_one_of_n_or_all():
    table = pd.DataFrame({"coherence": [0.1, 0.2, 0.4], "k": [1, 0, 1], "n": [2, 2, 3]})
    assert [*map(right_of, ways_out(table, {"correct": "k", "count": "n"}))] == [(2, 7), (5, 7)]
    with pytest.raises(InputError, match="needs the total"):
        read_trials(table, {"n_correct": "k"})


def test_k_of_n_has_no_timeouts():
    table = pd.DataFrame({"correct": [11, 0], "n": 20, "timeout": [1, 0], "rt": [0.5, None]})
    assert right_of(read_trials(table, {"count": "n"})) == (11, 40)


def test_a_count_is_noticed_beside_trial_numbers():
    table = ANGLES.assign(trial=range(24), count=[2, 3] * 12)
    assert [*map(len, ways_out(table))] == [60, 24]


def test_counts_take_only_their_own_subjects_order():
    table = pd.concat([ANGLES.assign(subject=name, n=n) for name, n in (("A", 1), ("B", 2))])
    trials = read_trials([part for _, part in table.groupby("subject")], {"count": "n"})
    assert trials.select("A").previous("direction")[1:].tolist() == SHOWN[:-1].tolist()
    assert np.isnan(trials.select("B").previous("direction")).all()


def test_a_screen_that_takes_no_key_scores_nothing():
    rows = []
    for correct, rt in [(True, 500), (False, 600), (True, 400), (False, None)] * 4:
        rows.append({"trial_type": "rdk", "direction": 0, "rt": -1, "correct": False})
        rows.append({"trial_type": "keyboard", "rt": rt, "correct": correct})
    assert right_of(read_trials(pd.DataFrame(rows).assign(trial_index=range(32)))) == (8, 12)


@pytest.mark.parametrize(
    ("score", "other", "usual", "missed"),
    [
        ("correct", "response", ".", "timeout"),
        ("correct", "response", "-", "slow"),
        ("correct_kb", "response_kb", "f", "None"),
        ("correct", "choice", "f", ""),
        ("correct", "missed", 0, 1),
        ("correct", "responded", "yes", "no"),
    ],
)
def test_more_signs_of_a_missed_trial(score, other, usual, missed):
    table = SCORES.assign(**{other: [usual, usual, usual, missed] * 6})
    table = table.rename(columns={"correct": score})
    assert right_of(read_trials(table, {"correct": score}, missing="slow")) == (12, 18)


@pytest.mark.parametrize("other", ["rt", "confidence.keys"])
def test_a_sign_that_would_remove_every_error_asks(other):
    table = SCORES.assign(**{other: [1, None] * 12})
    assert [*map(right_of, ways_out(table))] == [(12, 12), (12, 24)]
    assert right_of(read_trials(table.assign(key="f"))) == (12, 24)


def test_a_blank_flag_is_not_set():
    table = ANGLES.assign(late=["", "yes", "N"] * 8)
    for columns in ({"timeout": "late"}, {"estimate": "None if late==True else estimate"}):
        assert read_trials(table, columns).dropped == {"1": 8}


@pytest.mark.parametrize(
    ("clip", "signed", "unsigned"),
    [("dir-45.mp4", 315, 45), ("dir22p5", 22.5, 22), ("dir.5", 0.5, 5), ("dir1e2", 100, 1)],
)
def test_a_number_with_two_readings_is_refused(clip, signed, unsigned):
    table = pd.DataFrame({"clip": [clip, "dir+90", "dir−90"], "estimate": 10})
    with pytest.raises(InputError, match="two ways"):
        read_trials(table, {"direction": "number(clip, 'dir')"})
    for function, expected in (("signed", [signed, 90, 270]), ("unsigned", [unsigned, 90])):
        trials = read_trials(table[: len(expected)], {"direction": f"{function}(clip, 'dir')"})
        assert trials.table["direction"].tolist() == expected


CELLS = ANGLES[:3].assign(
    id=["12345678901234567", "12345678901234568", "1"],
    version=["1.1", "1.10", "2"],
    noise=["none", "", "a,b"],
    p=[1e-9, 0, 0],
    PI=[5, 0, 0],
    date=["2024-03-01", "2023-12-31", "2023-01-01"],
)


@pytest.mark.parametrize(
    "where",
    [
        "id==12345678901234567",
        "number(id)==12345678901234567",
        "noise=='none'",
        "noise is None and p != 0",
        'noise="none"',
        "p>0",
        "PI*direction>20",
        "date>'2024-01-01'",
    ],
)
def test_a_test_keeps_only_the_row_that_it_means(where):
    assert read_trials(CELLS, where=where).table["direction"].tolist() == [10]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("version==1.1", "both 1.1 and 1.10"),
        ("noise!='nome'", 'Unknown noise "nome"'),
        ("noise in ['none', 'nome']", 'Unknown noise "nome"'),
        ("noise in ('nonesuch')", "for a list"),
        ("bad>0", r'is "#REF!"; expected a value\. Mend the formula\.$'),
    ],
)
def test_a_test_that_would_mislead_is_refused(where, message):
    with pytest.raises(InputError, match=message):
        read_trials(CELLS.assign(bad="#REF!"), where=where)


def test_a_slip_in_a_columns_expression_is_named():
    assert (
        '"nome"' in read_trials(CELLS, {"prior": "noise in ['none', 'nome']"}, where="p>0").notes[0]
    )
    with pytest.raises(InputError, match='"offset"'):
        read_trials(ANGLES.assign(resp=9, resp_offset=1), {"estimate": "resp-offset"})


def test_files_of_different_people_are_not_pooled(tmp_path):
    paths = [tmp_path / f"sub-0{number}_beh.csv" for number in (1, 2)]
    for path in paths:
        ANGLES.assign(participant=1).to_csv(path, index=False)
    assert [trials.subjects for trials in ways_out(paths)] == [["01", "02"], ["1"]]
    assert next(ways_out(paths, {"subject": "word(file,1)"})).subjects == ["01", "02"]


def test_another_subjects_stray_key_is_no_error(tmp_path):
    table = pd.DataFrame({"subject": [*"AB"] * 20, "direction": 0, "choice": ["left"] * 39 + ["q"]})
    table.to_csv(path := tmp_path / "a.csv", index=False)
    assert len(Reading(subject="A").read([path])) == 20


@pytest.mark.parametrize(
    ("table", "role", "expected"),
    [
        (ANGLES.assign(direction=[1, 2, 3, 4] * 6), "direction", [0, 90]),
        (ANGLES.assign(coherence=[-20, -40] * 12), "coherence", [0.1, 0.01]),
        (ANGLES.assign(coherence=[32, 512] * 12), "coherence", [0.032, 0.512]),
        (SCORES.assign(correct=[100, 0] * 12), "estimate", [0, 0]),
    ],
)
def test_the_first_way_out_suits_the_coding(table, role, expected):
    assert next(ways_out(table)).table[role][:2].tolist() == expected


def test_coherences_that_cannot_be_meant():
    with pytest.raises(InputError, match="decibels"):
        read_trials(ANGLES.assign(coherence=[-20, -6] * 12), {"coherence": "10**coherence"})
    with pytest.raises(InputError, match="only negative one"):
        read_trials(ANGLES.assign(coherence=[0.1, 0.2, -1] * 8))
    assert "reversed" in read_trials(ANGLES.assign(coherence=[-0.3, 0.3, 0.6] * 8)).notes[0]


def test_labels_may_be_those_of_the_directions_alone():
    trials = read_trials(SCORES.assign(direction=[0, 1] * 12), choices={0: 180, 1: 0})
    assert trials.table["direction"][:2].tolist() == [180, 0]


def test_matlabs_mistakes(tmp_path):
    path = tmp_path / "a.mat"
    savemat(path, {"m": ANGLES.to_numpy().T})
    with pytest.raises(InputError, match="transposed"):
        read_trials(path, {"direction": 1, "estimate": 2})
    savemat(path, {name: np.append(values, [0] * 5) for name, values in ANGLES.items()})
    with pytest.raises(InputError, match="--where 'direction!=0 or estimate!=0'"):
        read_trials(path)
    assert len(read_trials(path, where="direction!=0 or estimate!=0")) == 24
    savemat(path, ANGLES.to_dict("list") | {"coherence": [0.1, 0.2]})
    assert len(next(ways_out(path))) == 24
    savemat(path, {"r": {"stim": {"direction": SHOWN}, "resp": {"angle": SHOWN + 3.5}}})
    assert read_trials(path, {"estimate": "resp.angle"}).table[[*ANGLES]].eq(ANGLES).all(axis=None)


def test_a_merged_response_is_not_copied(tmp_path):
    book = Workbook()
    for row in [list(ANGLES), *ANGLES.to_numpy().tolist()]:
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match=r"row 4.*merged"):
        read_trials(tmp_path / "a.xlsx")


def test_saved_trials_say_how_to_read_them(tmp_path):
    table = (ANGLES / 4).assign(coherence=[0, 1] * 12, rt=[-1, 1, 1] * 8)
    trials = read_trials(table, {"timeout": None}, period=180, coherence_as="labels")
    trials.save(tmp_path / "saved.csv")
    again = read_trials(tmp_path / "saved.csv")
    assert again.period == 180 and again.table.equals(trials.table)


def test_a_long_cell_of_json_comes_back_unchanged(tmp_path):
    expects = '{"a": [1.50, 2.0], "b": "c, \\"d\\"; e", "f": [' + "0.125, " * 30_000 + "1]}"
    table = pd.DataFrame({"parameter": ["a", "b"], "value": 1, "expects": [expects, ""]})
    table.to_csv(tmp_path / "parameters.csv", index=False)
    assert read_parameters(tmp_path / "parameters.csv")["expects"].tolist() == [expects, ""]
    assert csv.field_size_limit() < len(expects)


def test_dots_tell_block_1_1_from_block_1_10():
    trials = read_trials(ANGLES[:2].assign(block=["1.10", "1.1"], trial=7))
    dots = DotField().simulate(1, samples=2)
    labels = pd.DataFrame({"block": ["1.1", "1.10"], "trial": "007"})
    assert match_dots(trials, replace(dots, labels=labels)).labels["block"].tolist() == [
        "1.10",
        "1.1",
    ]


def test_a_remedy_quotes_the_columns_name():
    table = pd.DataFrame({"direction": SHOWN, "angle (deg)": 90 - SHOWN})
    assert (
        "=90-`angle (deg)`" in causes(read_trials(table, {"estimate": "angle (deg)"}))[0].sentence
    )


@pytest.mark.parametrize("slip", [-0.5, 0.5])
def test_one_time_stamp_out_of_step_adds_no_frame(slip):
    stamps = np.arange(30.0)
    stamps[10] += slip
    assert steady_repeats(np.diff(stamps) * 20, 0, 0.2).tolist() == [1] * 29
