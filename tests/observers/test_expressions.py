"""Expressions in `columns` and `where`."""

import random
import re
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from motionsim import InputError
from motionsim_cli.reading import Reading
from observers import read_trials

TABLE = pd.DataFrame(
    {
        "direction": [10, 20, 30, 40],
        "estimate": [11, 21, 31, 41],
        "coh": [40, 80, 160, 320],
        "wait": ["0,5", "-1", "", "2"],
        "mouse.x": ["[1, 2]", "[3]", "[]", "4"],
        "Cue Type": ["Old", "new", "old", "NA"],
        "valid": ["TRUE", "false", "True", "FALSE"],
        "version": ["1.1", "1.10", "1.1", "2"],
        "clip": ["a/s-01_dir_-45.mp4", "s-02_dir7.5.mp4", "s-02_dir-9.mp4", "s-03_dir_0.mp4"],
    }
)


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("wait!=-1", [10, 30, 40]),
        ("wait > 0", [10, 40]),
        ("wait != None", [10, 20, 40]),
        ("80 <= coh < 320", [20, 30]),
        ("coh / 1000 >= 0.08 and not valid", [20, 40]),
        ("coh == 40 or direction % 20 == 0", [10, 20, 40]),
        ("coh not in (40, 80)", [30, 40]),
        ("`Cue Type` == 'old'", [10, 30]),
        ('cue_type != "old"', [20, 40]),
        ("mouse.x >= 3", [20, 40]),
        ("`mouse.x` == 2", [10]),
        ("valid", [10, 30]),
        ("'s-02' in clip", [20, 30]),
        ("version == '1.10'", [20]),
        ("version=1.1", [10, 30]),
        ("version=2.0,1.10", [20, 40]),
        ("abs(wait)=1,2", [20, 40]),
        ("trial > 2", [30, 40]),
        (["coh>40", "Cue Type=old", {"valid": True}], [30]),
    ],
)
def test_where_keeps_what_it_says(where, kept):
    assert read_trials(TABLE, where=where).table["direction"].tolist() == kept


@pytest.mark.parametrize(
    ("expression", "estimates"),
    [
        ("-estimate", [349, 339, 329, 319]),
        ("90 - estimate", [79, 69, 59, 49]),
        ("degrees(pi * coh / 320)", [22.5, 45, 90, 180]),
        ("100 * wait", [50, 260, 200]),
        ("100 if wait > 0 else 200", [100, 200, 100]),
        ("None if valid else estimate", [21, 41]),
        ("unsigned(clip, -1) if coh > 40 else number(clip, 'dir')", [315, 7.5, 9, 0]),
        ("10 * number(clip, 's-')", [10, 20, 20, 30]),
        ("10 * mouse.x", [20, 30, 40]),
    ],
)
def test_a_column_is_worked_out_and_empty_cells_stay_empty(expression, estimates):
    trials = read_trials(TABLE, {"estimate": expression})
    assert trials.table["estimate"].tolist() == pytest.approx(estimates)


def test_names_and_positions_win_over_expressions():
    table = TABLE.assign(**{"coh/1000": 0.5, "resp_angle": 77})
    trials = read_trials(table, {"coherence": "coh/1000", "direction": 3, "estimate": "resp-angle"})
    assert trials.table.loc[0, ["coherence", "direction", "estimate"]].tolist() == [0.5, 40, 77]
    plain = read_trials(TABLE.assign(coherence="x"), {"coherence": None, "subject": "'me'"})
    assert (plain.levels("coherence"), plain.subjects) == (["all"], ["me"])


def test_a_list_may_name_a_column_with_an_apostrophe():
    assert len(read_trials(TABLE.rename(columns={"coh": "d'"}), where="d'=40,80")) == 2


def test_a_constant_is_a_boundary():
    table = pd.DataFrame({"direction": [80, 100], "choice": ["cw", "ccw"]})
    assert read_trials(table, {"boundary": 90}).table["estimate"].tolist() == [0, 180]


def test_codes_are_those_of_the_file_and_other_rows_may_fail():
    table = TABLE.assign(estimate=[11, -1, "demo", 41], phase=["a", "a", "practice", "a"])
    with pytest.raises(InputError, match=r'row 2.*estimate is "demo".*is text'):
        read_trials(table, {"estimate": "90-estimate"}, missing=-1)
    where = ["phase != 'practice'", "estimate != 0"]
    trials = read_trials(table, {"estimate": "90-estimate"}, missing=-1, where=where)
    assert (trials.table["estimate"].tolist(), trials.dropped) == ([79, 49], {"1": 1})


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("wait~=-1", "not understood"),
        ("~wait=-1", "not understood"),
        ("wait<>-1", "not understood"),
        ("wait=!-1", "Unknown wait"),
        ("coh>40 & coh<320", "not understood"),
        ("coh^2>4", "not understood"),
        ("wait>0,5", "not understood"),
        ("coh>40 # and valid", "not understood"),
        ("'Cue Type' != 'old'", "backticks"),
        ("cue_type == old", 'Unknown column "old".*"quotes"'),
        ("cue_type > 3", "row 0.*is text"),
        ("coh", "neither true nor false"),
        ("valid and cue_type", "neither true nor false"),
        ("number(clip) > 0", "has 2 such numbers"),
        ("coh / (coh - 40) > 0", "row 0.*by zero"),
        ("coh < 9**9**9**9", "too large"),
        ("True", "names no column"),
        ("coh.__class__ == 1", "Unknown column"),
        ("open('x') == coh", 'Unknown function "open"'),
        ("clip.upper() == 'A'", "not understood"),
        ("[c for c in clip]", "not understood"),
        ("clip * 99999999999 == 1", "is text"),
        ("-" * 300 + "coh > 0", "too deeply"),
        ("coh+" * 300 + "1 > 0", "at most 500"),
    ],
)
def test_what_is_not_understood_is_refused(where, message):
    with pytest.raises(InputError, match=message):
        read_trials(TABLE, where=where)


def test_a_position_past_the_last_column_is_no_constant():
    for columns in ({"estimate": 12}, {"direction": 12, "estimate": 2}):
        with pytest.raises(InputError, match="has 9 columns"):
            read_trials(TABLE, columns)


@pytest.mark.parametrize(
    ("columns", "role", "expected"),
    [
        ({"coherence": [40, 160]}, "coherence", [0.04, 0.16]),
        ({"coherence": [-1, -2]}, "coherence", [0.1, 0.01]),
        ({"estimate": np.radians([30, 60])}, "estimate", [30, 60]),
        ({"estimate": [900, 1800]}, "estimate", [90, 180]),
        ({"direction": ["d45.avi", "d90.avi"]}, "direction", [45, 90]),
        ({"direction": 0, "estimate": None, "correct": [1, -1]}, "estimate", [0, 180]),
        ({"direction": 0, "estimate": None, "correct": [2, 1]}, "estimate", [180, 0]),
    ],
)
def test_the_expression_in_a_refusal_reads_the_file(columns, role, expected, tmp_path):
    table = pd.DataFrame({"direction": [10, 20], "estimate": [11, 21]} | columns)
    table.dropna(axis=1).to_csv(path := tmp_path / "trials.csv", index=False)
    with pytest.raises(InputError) as refusal:
        read_trials(path)
    option = re.search(r"--column '([^']+)'", str(refusal.value))[1]
    assert Reading(column=[option]).read([path]).table[role].tolist() == pytest.approx(expected)


def test_any_text_gives_a_result_or_a_clear_error_quickly():
    generator = random.Random(0)
    atoms = [*TABLE, "`Cue Type`", "0", "1", "-1", "9", "1e308", "9" * 40, "'old'", "''", "None"]
    infixes = re.split(" ", "+ - * / // % ** == != < >= and or in , . = << & if else")
    functions = re.split(" ", "abs round sqrt exp log atan2 number word min floor sign not print")
    junk = [*"()[]{}`'\"\\#:;@$!~\0\n é−\ud800", "lambda", "__import__", "1j", "b'x'", "f'{coh}'"]

    def expression(depth):
        kind = generator.random()
        if depth == 0 or kind < 0.2:
            return generator.choice(junk if generator.random() < 0.05 else atoms)
        left, right = expression(depth - 1), expression(depth - 1)
        if kind < 0.45:
            return f"{generator.choice(functions)}({generator.choice([left, f'{left}, {right}'])})"
        return f"({left} {generator.choice(infixes)} {right})"

    outcomes, slowest = Counter(), 0.0
    for number in range(3000):
        text = expression(generator.randint(0, 4))
        if number % 5 == 0:
            text = "".join(generator.choices(junk + atoms + infixes, k=generator.randint(0, 9)))
        arguments = generator.choice(
            [{"where": text}, {"where": f"coh > {text}"}, {"columns": {"estimate": text}}]
        )
        start = time.process_time()
        try:
            assert np.isfinite(read_trials(TABLE, **arguments).table["estimate"]).all()
            outcomes["read"] += 1
        except InputError:
            outcomes["refused"] += 1
        slowest = max(slowest, time.process_time() - start)
    assert min(outcomes["read"], outcomes["refused"]) > 100 and slowest < 2
