"""The files that experiments write, and what would spoil a fit in them."""

import json
import re
from zipfile import ZipFile

import h5py
import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from motionsim import InputError
from observers import read_trials
from observers.parameter_files import read_parameters

SHOWN, SAID = [340.0, 225.0, 46.0, 81.0], [340.5, 213.0, 51.0, 76.0]
TIDY = pd.DataFrame({"subject": "Zoë", "direction": SHOWN, "estimate": SAID})


def pairs(trials):
    return trials.table["direction"].tolist(), trials.table["estimate"].tolist()


def written(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return tmp_path / name


def test_psychopy_rows_lists_and_twins(tmp_path):
    path = written(
        tmp_path,
        "p1.csv",
        "\ufeffkey.keys,dir,mouse.x,mouse.y,dots.started,participant,__participant,session,\n"
        "space,,,,,p1,x,,\n"
        ',10,"[0.5, 0.0]","[0.5, 1.0]",3.1,p1,x,,\n'
        ",20,[],[],4.1,p1,x,,\n"
        "space,,,,,p1,x,,\n"
        ',30,[np.float64(-1.0)],"[0]",5.1,p1,x,,\n',
    )
    trials = read_trials(
        path, {"direction": "dir", "estimate_x": "mouse.x", "estimate_y": "mouse.y"}
    )
    assert pairs(trials) == ([10, 30], [90, 180]) and trials.dropped == {"p1": 1}
    assert "Skipped 2 rows without a trial." in trials.notes and not trials.stimulus_columns


def screens(*each_trial):
    """A jsPsych timeline with a welcome, a break and a survey, which all record a `response`."""
    rows = [{"trial_type": "html-keyboard-response", "response": "j", "stimulus": "<p>Hi,\n</p>"}]
    for at, (shown, said) in enumerate(zip(SHOWN, SAID, strict=True)):
        rows += [screen(shown, said) for screen in each_trial] + rows[:1] * (at == 1)
    rows.append({"trial_type": "survey-text", "response": {"age": "31"}})
    return [row | {"trial_index": at, "subject": "s1"} for at, row in enumerate(rows)]


def fixation(shown, said):
    return {"trial_type": "html-keyboard-response", "response": None}


def dots(shown, said):
    return {"trial_type": "rdk", "direction": shown, "response": None}


def dial(shown, said):
    return {"trial_type": "dial", "response": said}


TIMELINES = {
    "two rows": screens(fixation, dots, dial),
    "one row": screens(fixation, lambda *t: dots(*t) | {"response": t[1]}),
    "the direction on every row": screens(
        lambda *t: fixation(*t) | {"direction": t[0]},
        dots,
        lambda *t: dial(*t) | {"direction": t[0]},
    ),
    "the direction on the fixation too": screens(
        lambda *t: fixation(*t) | {"direction": t[0]}, dots, dial
    ),
    "an object": screens(dots, lambda shown, said: dial(shown, {"angle": said, "clicks": [1]})),
}


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl"])
@pytest.mark.parametrize("timeline", TIMELINES)
def test_jspsych_output(timeline, suffix, tmp_path):
    rows = TIMELINES[timeline]
    as_text = pd.DataFrame(rows).map(lambda v: json.dumps(v) if isinstance(v, dict) else v)
    content = {
        ".csv": as_text.to_csv(index=False, quoting=1, na_rep="null"),
        ".json": json.dumps(rows, indent=1),
        ".jsonl": f"{json.dumps(rows[:4])}\n{json.dumps(rows[4:])}\n",
    }
    name = "response.angle" if timeline == "an object" else "response"
    trials = read_trials(written(tmp_path, f"a{suffix}", content[suffix]), {"estimate": name})
    assert pairs(trials) == (SHOWN, SAID) and not trials.dropped
    assert trials.previous("estimate")[1:].tolist() == SAID[:-1]


def test_an_ambiguous_pairing_is_refused_until_rows_are_named():
    rated = pd.DataFrame(screens(dots, dial, lambda *_: {"trial_type": "slider", "response": 70}))
    with pytest.raises(InputError, match=r"row 3.*no stimulus of its own.*--where"):
        read_trials(rated, {"estimate": "response"})
    named = read_trials(rated, {"estimate": "response"}, where={"trial_type": ["rdk", "dial"]})
    assert pairs(named) == (SHOWN, SAID)

    coded = pd.DataFrame(screens(lambda *t: dots(*t) | {"response": -1}, dial))
    with pytest.raises(InputError, match="--missing"):
        read_trials(coded, {"estimate": "response"})
    assert pairs(read_trials(coded, {"estimate": "response"}, missing=-1)) == (SHOWN, SAID)

    backward = pd.DataFrame({"direction": [None, 10, None, 20], "estimate": [9, None, 21, None]})
    with pytest.raises(InputError, match="row 0"):
        read_trials(backward)


def test_where_selects_joined_trials_by_either_row():
    rows = pd.DataFrame(screens(dots, dial))
    rows["phase"] = np.where(rows.index < 3, "practice", "main")
    rows["sure"] = (rows["response"] != 51.0).where(rows["trial_type"] == "dial")
    trials = read_trials(rows, {"estimate": "response"}, where={"phase": "main", "sure": True})
    assert pairs(trials) == ([225, 81], [213, 76])
    assert trials.previous("estimate").tolist() == [340.5, 51]


TEXTS = {
    "spaces": '"subject" "direction" "estimate"\n'
    + "".join(f'"Zoë"  {a} \t{b}\n' for a, b in zip(SHOWN, SAID, strict=True)),
    "row names": TIDY.set_axis([3, 8, 9, 12])
    .rename(index=str)
    .to_csv(sep="\t", index_label=False, quoting=2),
    "windows-1252": TIDY.to_csv(sep=";", decimal=",").encode("cp1252"),
    "utf-16": TIDY.to_csv(sep="\t").encode("utf-16"),
}


@pytest.mark.parametrize("form", TEXTS)
def test_other_text(form, tmp_path):
    trials = read_trials(written(tmp_path, "a.txt", TEXTS[form]))
    assert pairs(trials) == (SHOWN, SAID) and trials.subjects == ["Zoë"]


@pytest.mark.parametrize(("sep", "decimal"), [(",", "."), (";", ","), (" ", "."), ("\t", ",")])
def test_columns_without_a_header_count_from_one(sep, decimal, tmp_path):
    text = TIDY.to_csv(sep=sep, decimal=decimal, header=False, index=False)
    trials = read_trials(written(tmp_path, "a.dat", text), {"direction": 2, "estimate": 3})
    assert pairs(trials) == (SHOWN, SAID)


def test_matlab_structs(tmp_path):
    fields = {"direction": SHOWN, "estimate": SAID}
    records = np.rec.fromarrays([SHOWN, SAID], names=list(fields))
    savemat(tmp_path / "fields.mat", {"run": {"subject": "S", "data": fields, "rect": [1, 2]}})
    savemat(tmp_path / "records.mat", {"subject": "S", "trials": records})
    savemat(tmp_path / "loose.mat", {"subject": "S", **fields}, oned_as="column")
    with h5py.File(tmp_path / "new.mat", "w", userblock_size=512) as file:
        for name, values in {**fields, "subject": np.uint16([ord("S")])}.items():
            kind = b"char" if name == "subject" else b"double"
            file.create_dataset(f"data/{name}", data=[values]).attrs["MATLAB_class"] = np.bytes_(
                kind
            )
    with (tmp_path / "new.mat").open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    for path in tmp_path.iterdir():
        trials = read_trials(path)
        assert pairs(trials) == (SHOWN, SAID) and trials.subjects == ["S"], path

    savemat(path, {"results": np.column_stack([SHOWN, SAID])})
    assert pairs(read_trials(path, {"direction": 1, "estimate": 2})) == (SHOWN, SAID)
    for variables, columns, message in (
        ({"direction": SHOWN, "estimate": SAID[:3]}, {}, "direction has 4, estimate has 3"),
        ({"a": np.ones((5, 3)), "b": np.ones((4, 2))}, {"direction": 1, "estimate": 2}, "a, b"),
        ({"practice": fields, "main": fields}, {}, "--where sheet="),
    ):
        savemat(path, variables)
        with pytest.raises(InputError, match=message):
            read_trials(path, columns)
    assert pairs(read_trials(path, where={"sheet": "main"})) == (SHOWN, SAID)


def test_a_record_for_each_subject(tmp_path):
    each = [(name, np.array(SHOWN), np.array(SAID)) for name in "AB"]
    savemat(tmp_path / "a.mat", {"data": np.array(each, [(name, object) for name in TIDY])})
    rows = TIDY.drop(columns="subject").to_dict("records")
    written(tmp_path, "a.json", json.dumps([{"subject": name, "trials": rows} for name in "AB"]))
    for path in tmp_path.iterdir():
        trials = read_trials(path)
        assert pairs(trials) == (SHOWN * 2, SAID * 2) and trials.subjects == ["A", "B"]


@pytest.mark.parametrize(
    ("text", "columns", "count"),
    [
        ("10,\n20,21\n30,31\n", {"direction": 1, "estimate": 2}, 3),
        ("10,wrong\n190,correct\n10,wrong\n", {"direction": 1, "correct": 2}, 3),
        ("left,right\nleft,left\nright,right\n", {"direction": 1, "choice": 2}, 3),
        ("Run of 3 May\nshown,said\n20,21\n30,31\n", {"direction": 1, "estimate": 2}, 2),
        ("miss\n-20\n30\n", {"error": "miss"}, 2),
    ],
)
def test_no_trial_is_taken_for_a_header(text, columns, count, tmp_path):
    trials = read_trials(written(tmp_path, "a.csv", text), columns)
    assert len(trials) + sum(trials.dropped.values()) == count


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, table in sheets.items():
            table.to_excel(book, sheet_name=name, index=False)
    return path


@pytest.mark.parametrize("suffix", [".xlsx", ".ods"])
def test_every_sheet_of_trials_is_read(suffix, tmp_path):
    bare = TIDY.drop(columns="subject")
    notes = pd.DataFrame({"Column": ["direction"], "Meaning": ["degrees"]})
    path = workbook(tmp_path / f"a{suffix}", Notes=notes, A=bare, B=bare.assign(trial=range(4)))
    trials = read_trials(path, {"subject": "sheet"})
    assert pairs(trials) == (SHOWN * 2, SAID * 2) and {*trials.subjects} == {"A", "B"}
    assert len(read_trials(path, where={"sheet": "b"})) == 4
    with pytest.raises(InputError, match='sheet "B" has no column for the estimate'):
        read_trials(workbook(path, A=TIDY, B=TIDY.rename(columns={"estimate": "estimat"})))


def test_workbooks_that_mislead(tmp_path):
    with ZipFile(workbook(tmp_path / "a.xlsx", A=TIDY)) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    with ZipFile(tmp_path / "stale.xlsx", "w") as new:
        for name, data in parts.items():
            new.writestr(name, re.sub(rb'(<dimension ref=")[^"]*', rb"\1A1:C2", data))
    assert pairs(read_trials(tmp_path / "stale.xlsx")) == (SHOWN, SAID)
    for change, options, message in (
        ({"estimate": [1, 20, "=B4+7", 4]}, {}, "row 4.*never computed"),
        ({"estimate": [1, 20, "#DIV/0!", 4]}, {}, "row 4.*#DIV/0!"),
        ({"coherence": 0.06}, {"coherence_as": "percent"}, "look like fractions"),
    ):
        with pytest.raises(InputError, match=message):
            read_trials(workbook(tmp_path / "a.xlsx", A=TIDY.assign(**change)), **options)


def responses(directions, spread=15, count=400, seed=0, period=360):
    generator = np.random.default_rng(seed)
    shown = generator.choice(directions, count)
    said = (shown + generator.normal(0, spread, count)).round() % period
    return pd.DataFrame({"direction": shown, "estimate": said})


@pytest.mark.parametrize(("code", "shift"), [(-1, 0), (-1, 180), (0, 0), (555, 0), (-99, 180)])
def test_a_spike_of_one_code_is_refused_until_declared(code, shift):
    table = responses(np.arange(360)) - shift
    table.loc[::20, "estimate"] = code
    with pytest.raises(InputError, match=f"--missing={code};"):
        read_trials(table)
    assert read_trials(table, missing=[code]).dropped == {"1": (table["estimate"] == code).sum()}
    assert len(read_trials(table, missing="none")) == 400


@pytest.mark.parametrize(
    "directions", [np.arange(205, 246, 10), [0], [45, 135], np.arange(0, 360, 45), np.arange(360)]
)
def test_real_designs_pass(directions):
    for seed, (spread, count) in enumerate([(1, 60), (3, 2000), (15, 400), (60, 3000)]):
        table = responses(directions, spread, count, seed)
        for each in (table, (table + 180) % 360 - 180, table.round(-1)):
            if spread > 3 or each is table:
                assert len(read_trials(each)) == count


def test_orientations_need_their_period():
    table = responses(np.arange(180), period=180)
    stray = table.assign(estimate=[300, *table["estimate"][1:]])
    either_end = table.assign(estimate=table["estimate"] + table.index % 2 * 180)
    for each in (stray, table - 90, either_end):
        with pytest.raises(InputError, match=r"--period 180.*--period 360"):
            read_trials(each)
        assert [read_trials(each, period=period).period for period in (180, 360)] == [180, 360]


@pytest.mark.parametrize(
    ("subjects", "message"),
    [
        (["S1", "S1", "s1", "S1"], 'row 2: subject is "s1", but "S1"'),
        (["S1", "S 1", "S1", "S1"], "row 1"),
        (["S1", "S1", "S1", "Total"], "row 3.*summary"),
    ],
)
def test_false_subjects_are_refused(subjects, message):
    with pytest.raises(InputError, match=message):
        read_trials(TIDY.assign(subject=subjects))


def test_one_id_in_two_experiments_is_said():
    table = TIDY.assign(experiment=["old", "old", "new", "new"])
    assert "--where experiment=" in read_trials(table).notes[-1]
    assert "experiment" not in "".join(read_trials(table, where={"experiment": "old"}).notes)


def test_parameter_files(tmp_path):
    text = "Fit\nParameter;Condition;VALUE\nkappa_evidence;0,06;2,5\nlapse;;1e-2\n"
    assert read_parameters(written(tmp_path, "a.csv", text)).to_dict("list") == {
        "parameter": ["kappa_evidence", "lapse"],
        "condition": ["0.06", ""],
        "value": ["2.5", "0.01"],
    }
    assert read_parameters(written(tmp_path, "a.json", '{"lapse": 0.1}')) == {"lapse": 0.1}
    for name, content, message in (
        ("a.json", '{"lapse": 0.1, "lapse": 0.2}', "twice"),
        ("a.csv", "parameter,value\nlapse,0.1\nlapse,0.2\n", "line 3.*twice"),
        ("a.csv", "parameter,value\nlapse,low\n", 'line 2, column "value"'),
        ("a.csv", "subject,parameter,value\nA,lapse,0\na,tau,1\n", 'line 3.*"A" elsewhere'),
        ("a.csv", "name,value\nlapse,0.1\n", "columns parameter and value"),
    ):
        with pytest.raises(InputError, match=message):
            read_parameters(written(tmp_path, name, content))
