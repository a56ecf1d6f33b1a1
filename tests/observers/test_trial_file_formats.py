"""MATLAB's arrays, the hidden parts of workbooks, and text that programs write loosely."""

import re
from zipfile import ZipFile

import h5py
import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from scipy.io import savemat

from motionsim import InputError
from observers import read_trials

SHOWN = np.arange(10.0, 250, 10)
SAID = SHOWN + 3.5
TIDY = pd.DataFrame({"direction": SHOWN, "estimate": SAID})


def is_tidy(trials):
    return trials.table[["direction", "estimate"]].equals(TIDY)


def cells(values, shape):
    array = np.empty(len(values), object)
    for at, value in enumerate(values):
        array[at] = value
    return array.reshape(shape)


def structs(shape, **fields):
    array = np.empty(shape, [(name, object) for name in fields])
    for name, values in fields.items():
        array[name] = cells(list(values), shape)
    return array


def save_version_7_3(path, variables):
    """As MATLAB lays them out: transposed, with cells and struct arrays as references."""

    def links(array):
        names = [f"#refs#/{next(numbers)}" for _ in array.flat]
        stored = [store(name, cell).ref for name, cell in zip(names, array.flat, strict=True)]
        return np.array(stored, h5py.ref_dtype).reshape(array.shape).T

    def store(name, value):
        if isinstance(value, dict):
            node, kind = file.create_group(name), "struct"
            for key, field in value.items():
                store(f"{name}/{key}", field)
        elif isinstance(value, str):
            node, kind = file.create_dataset(name, data=np.uint16([[*map(ord, value)]]).T), "char"
        elif (array := np.atleast_2d(value)).dtype.names:
            node, kind = file.create_group(name), "struct"
            for key in array.dtype.names:
                node[key] = links(array[key])
        elif array.dtype == object:
            node, kind = file.create_dataset(name, data=links(array)), "cell"
        else:
            node, kind = file.create_dataset(name, data=array.T), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    numbers = iter(range(10**6))
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            store(name, value)


RUNS = {"direction": SHOWN.reshape(6, 4), "estimate": SAID.reshape(6, 4)}
GRIDS = {
    "fields of cells": {name: cells(list(runs), (2, 3)) for name, runs in RUNS.items()},
    "structs of vectors": structs((2, 3), **RUNS),
    "cells of structs": cells(
        [{"direction": a, "estimate": b} for a, b in zip(*RUNS.values(), strict=True)], (2, 3)
    ),
    "cells of matrices": cells(list(np.stack(list(RUNS.values()), axis=-1)), (2, 3)),
}
TABLES = {
    "a grid of single trials": structs((8, 3), direction=SHOWN, estimate=SAID),
    "a grid with pages": structs((4, 3, 2), direction=SHOWN, estimate=SAID),
    "a matrix for each field": RUNS,
    "a list of runs": structs((1, 6), **RUNS),
    "a run of one trial": structs(
        (1, 3), direction=np.split(SHOWN, [1, 9]), estimate=np.split(SAID, [1, 9])
    ),
    "cells below a header": cells([*TIDY, *TIDY.to_numpy().flat], (25, 2)),
}


@pytest.mark.parametrize("save", [savemat, save_version_7_3])
@pytest.mark.parametrize("form", TABLES)
def test_matlab_arrays_lose_no_trials(form, save, tmp_path):
    save(tmp_path / "a.mat", {"data": TABLES[form]})
    assert is_tidy(read_trials(tmp_path / "a.mat"))


@pytest.mark.parametrize("save", [savemat, save_version_7_3])
@pytest.mark.parametrize("form", GRIDS)
def test_a_matlab_grid_gives_its_rows_and_columns(form, save, tmp_path):
    design = {"level": np.array([[0.1, 0.2, 0.4]] * 2)}
    save(path := tmp_path / "a.mat", {"study": {"design": design, "runs": GRIDS[form]}})
    columns = {"direction": 1, "estimate": 2} if form == "cells of matrices" else {}
    with pytest.raises(InputError, match="--column subject=row"):
        read_trials(path, columns)
    trials = read_trials(path, columns | {"subject": "row", "coherence": "level"})
    assert is_tidy(trials) and trials.table["subject"].tolist() == ["1"] * 12 + ["2"] * 12
    assert trials.table["coherence"][::4].tolist() == [0.1, 0.2, 0.4] * 2
    assert trials.table["column"][::4].tolist() == ["1", "2", "3"] * 2


def test_version_7_3_has_no_order_of_fields(tmp_path):
    save_version_7_3(tmp_path / "a.mat", {"data": {"shown": SHOWN, "said": SAID}})
    with pytest.raises(InputError, match="Use its name: said, shown"):
        read_trials(tmp_path / "a.mat", {"direction": 1, "estimate": 2})


def rewrite(path, pattern, replacement):
    with ZipFile(path) as old:
        parts = {name: old.read(name) for name in old.namelist()}
    changed = {name: re.sub(pattern, replacement, data) for name, data in parts.items()}
    assert changed != parts
    with ZipFile(path, "w") as new:
        for name, data in changed.items():
            new.writestr(name, data)


def book_of(table):
    book = Workbook()
    for row in [list(table), *table.to_numpy().tolist()]:
        book.active.append(row)
    return book


def test_hidden_sheets_are_read_only_by_name(tmp_path):
    book = book_of(TIDY)
    copy = book.copy_worksheet(book.active)
    copy.title, copy.sheet_state = "backup", "hidden"
    book.save(tmp_path / "a.xlsx")
    trials = read_trials(tmp_path / "a.xlsx")
    assert is_tidy(trials) and "hidden backup" in trials.notes[0]
    assert is_tidy(read_trials(tmp_path / "a.xlsx", where="sheet=backup"))


@pytest.mark.parametrize("engine", ["openpyxl", "odf"])
def test_a_merged_cell_holds_on_each_of_its_rows(engine, tmp_path):
    path = tmp_path / ("a.ods" if engine == "odf" else "a.xlsx")
    table = TIDY.assign(subject=np.repeat(["A", "B"], 12), trial=range(24))
    table.set_index(["subject", "trial"]).to_excel(path, engine=engine, startrow=2, startcol=0)
    trials = read_trials(path)
    assert is_tidy(trials) and trials.table["subject"].equals(table["subject"])


def test_formulas_count_only_once_computed(tmp_path):
    path = tmp_path / "a.xlsx"
    book_of(TIDY.assign(estimate="=A2+3.5")).save(path)
    rewrite(path, rb"<v ?/>|<v></v>", b"<v>0</v>")  # as XlsxWriter leaves them
    with pytest.raises(InputError, match=r"row 2.*never computed"):
        read_trials(path)
    rewrite(path, rb"<v>0</v>", b"<v>13.5</v>")
    assert {*read_trials(path).table["estimate"]} == {13.5}
    book_of(TIDY.assign(unused="=1/0")).save(path)
    assert is_tidy(read_trials(path))


def test_an_error_in_an_opendocument_cell_is_no_missing_response(tmp_path):
    TIDY.replace(33.5, "OOPS").to_excel(path := tmp_path / "a.ods", engine="odf", index=False)
    rewrite(
        path,
        rb"<table:table-cell [^>]*><text:p>OOPS",
        b'<table:table-cell xmlns:calcext="urn:org:documentfoundation:names:experimental:calc:'
        b'xmlns:calcext:1.0" office:value-type="string" office:string-value="" '
        b'calcext:value-type="error"><text:p>#DIV/0!',
    )
    with pytest.raises(InputError, match=r"row 4.*#DIV/0!"):
        read_trials(path)


def test_a_cell_in_a_sheets_far_corner_is_refused_before_room_is_made(tmp_path):
    book = book_of(TIDY)
    book.active["XFD1048576"] = 1
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="cells in a table"):
        read_trials(tmp_path / "a.xlsx")


@pytest.mark.parametrize(
    "text",
    [
        'Click, then press "space"',
        'Press "f", or "j", then wait',
        '"space" goes on',
        'Two lines,\nand a "key"',
        "x," * 100_000,
    ],
    ids=lambda text: text[:12],
)
def test_cells_as_psychopy_and_jspsych_write_them(text, tmp_path):
    cell = f'"{text}"' if "," in text else text
    lines = [f'{a},{cell if a == 20 else ""},{b},"[1, 2]"' for a, b in TIDY.to_numpy()]
    (tmp_path / "a.csv").write_text("\n".join(["direction,note,estimate,list", *lines]))
    trials = read_trials(tmp_path / "a.csv")
    assert is_tidy(trials) and trials.table["note"][1] == text


def test_a_stray_quote_swallows_no_rows(tmp_path):
    notes = ['"oops', "a", '"b, c"'] * 8
    lines = [f"{a},{note},{b}" for (a, b), note in zip(TIDY.to_numpy(), notes, strict=True)]
    (tmp_path / "a.csv").write_text("\n".join(["direction,note,estimate", *lines]))
    with pytest.raises(InputError, match=r"line 2.*stray quote"):
        read_trials(tmp_path / "a.csv")


def test_joined_files_may_order_their_columns_differently(tmp_path):
    parts = TIDY[:9], TIDY[9:15].iloc[:, ::-1], TIDY[15:]
    (tmp_path / "a.csv").write_text("".join(part.to_csv(index=False) for part in parts))
    assert is_tidy(read_trials(tmp_path / "a.csv"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "*** Header Start ***\nSubject: 7\n".encode("utf-16"), "E-Prime log.*export"),
        ("a.RData", b"\x1f\x8b", "R data file.*write.csv"),
    ],
)
def test_files_that_are_no_tables_are_named(name, content, message, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_trials(tmp_path / name)
