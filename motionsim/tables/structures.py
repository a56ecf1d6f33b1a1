"""Tables whose columns are named already: DataFrames, JSON and MATLAB structs."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from motionsim._support import limits
from motionsim.circular import Array
from motionsim.tables import headers
from motionsim.tables.cells import ID_NAMES, Column, Sheet, plain
from motionsim.tables.text import read_text


def _text(value: Any) -> str:
    """Lists and objects become JSON, as they do in jsPsych's own CSV."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict | list):
        return json.dumps(value, default=str, ensure_ascii=False)
    return "" if value is None else str(value)


def from_frame(frame: pd.DataFrame, source: str = "DataFrame", unit: str = "row") -> Sheet:
    """A DataFrame as text. Errors name a row by its index."""
    limits.ROWS.check(len(frame))
    if named := [name for name in frame.index.names if name and name not in frame]:
        frame = frame.reset_index(named)
    cells = []
    for _, column in frame.items():
        convert = _text if column.dtype == object else str
        values = column.astype(object).where(column.notna(), "")
        cells.append(np.fromiter(map(convert, values.tolist()), object, len(frame)))
    return headers.as_sheet(source, unit, list(map(str, frame)), cells, frame.index.to_numpy())


def inside(column: Column, keys: str) -> Column | None:
    """The part of a column of JSON objects that dotted `keys` lead to, if any cell has it."""

    def part(cell: str) -> str:
        try:
            value = json.loads(cell)
            for key in keys.split("."):
                value = value[key]
        except (ValueError, TypeError, KeyError):
            return ""
        return _text(value)

    cells = column.each(part)
    return replace(column, title=f"{column.title}.{keys}", cells=cells) if any(cells) else None


def _is_list(value: Any) -> bool:
    return isinstance(value, list) or (isinstance(value, np.ndarray) and value.ndim > 0)


class _Table(NamedTuple):
    name: str
    frame: pd.DataFrame
    outer: dict[str, Any]
    """The values around it."""
    in_grid: bool = False


def _is_grid(value: Any) -> bool:
    """A matrix, or an array of cells or structs that may have pages too."""
    return isinstance(value, np.ndarray) and value.ndim in (
        (2, 3) if value.dtype == object else (2,)
    )


def _grids_within(fields: dict[str, Any]) -> dict[str, Any]:
    """Grids here and in inner structs, such as a design beside the runs. The outermost wins."""
    grids: dict[str, Any] = {}
    for inner in fields.values():
        if isinstance(inner, dict):
            grids |= {
                key: grid for key, grid in _grids_within(inner).items() if grid.dtype != object
            }
    return grids | {key: value for key, value in fields.items() if _is_grid(value)}


def _from_records(
    name: str,
    records: dict[str, dict[str, Any]],
    wanted: Collection[str],
    outer: dict[str, Any],
    in_grid: bool = False,
) -> list[_Table]:
    """A row for each record, unless each is a subject or block that holds a table of its own."""
    frame = pd.DataFrame(list(records.values()), dtype=object)
    single = {plain(key) for key in frame if frame[key].dropna().map(np.isscalar).mean() > 0.5}
    # Lists in a trial's own record are clicks or the like, but a grid's cells have conditions.
    are_trials = not in_grid and single.intersection(wanted) - ID_NAMES
    if are_trials or len(frame) > limits.SUBJECTS.most:
        return [_Table(name, frame, outer)]
    inner = {
        index: [
            table
            for table in _tables(f"{name}({index})", record, wanted, outer)
            if headers.likeness(table.frame, {*wanted} - single) > 1
        ]
        for index, record in records.items()
    }
    tables = [table for tables in inner.values() for table in tables]
    if not tables:
        return [_Table(name, frame, outer)]
    columns = {key for key in tables[0].frame if plain(key) in wanted}
    for index, record in records.items():  # MATLAB has no vector of one trial
        if not inner[index] and all(np.isscalar(record.get(key)) for key in columns):
            inner[index] = [_Table(f"{name}({index})", pd.DataFrame([record]), outer)]
    return [table for tables in inner.values() for table in tables]


def _from_grid(
    name: str, grid: Array, wanted: Collection[str], outer: dict[str, Any]
) -> Iterator[_Table]:
    """A grid of structs or matrices. Each gets its row and column, and its part of like grids."""
    alike = {key: other for key, other in outer.items() if np.shape(other) == grid.shape}
    records = {}
    for place, cell in np.ndenumerate(grid):
        index = ",".join(str(at + 1) for at in place)
        around = {key: other[place] for key, other in alike.items()}
        around = {key: value for key, value in around.items() if np.isscalar(value)}
        around |= {axis: at + 1 for axis, at in zip(("row", "column", "page"), place, strict=False)}
        if isinstance(cell, dict):
            records[index] = cell | {k: value for k, value in around.items() if k not in cell}
        else:
            for table in _tables(f"{name}({index})", cell, wanted, outer | around):
                yield table._replace(in_grid=True)
    if records:
        tables = _from_records(name, records, wanted, outer, in_grid=True)
        yield from (table._replace(in_grid=len(tables) > 1) for table in tables)


def _from_fields(
    name: str, fields: dict[str, Any], wanted: Collection[str], outer: dict[str, Any]
) -> Iterator[_Table]:
    """The tables inside a struct or object, and the one that its fields of one size make."""
    outer = outer | _grids_within(fields) | {k: v for k, v in fields.items() if np.isscalar(v)}
    sizes = {
        key: value.shape if _is_grid(value) else (len(value),)
        for key, value in fields.items()
        if _is_list(value)
    }
    named = {key: size for key, size in sizes.items() if plain(key) in wanted}
    if len({*named.values()}) > 1:
        listed = ", ".join(f"{key} has {'×'.join(map(str, size))}" for key, size in named.items())
        raise ValueError(f"{listed} values, so they cannot be the columns of one table")
    size = max((named or sizes).values(), default=())
    columns = {key: fields[key] for key in sizes if sizes[key] == size}

    if len(size) > 1 and len(named) > 1:
        grid = np.empty(size, object)
        for place in np.ndindex(size):
            grid[place] = {key: column[place] for key, column in columns.items()}
        yield from _from_grid(name, grid, wanted, outer)
        return
    for key, value in fields.items():
        yield from _tables(f"{name}.{key}".lstrip("."), value, wanted, outer)
    if len(size) == 1 and (named or len(columns) > 1):
        frame = pd.DataFrame({key: list(column) for key, column in columns.items()})
        if len(frame) and not all(map(np.isscalar, frame.iloc[0])):  # it may hold tables
            yield from _tables(name, frame.to_dict("records"), wanted, outer)
        else:
            yield _Table(name, frame, outer)


def _tables(
    name: str, value: Any, wanted: Collection[str], outer: dict[str, Any]
) -> Iterator[_Table]:
    """Matrices, grids, lists of records and fields of one size, with the values around them."""
    if isinstance(value, dict):
        fields = {key: field for key, field in value.items() if not key.startswith("__")}
        yield from _from_fields(name, fields, wanted, outer)
    elif _is_grid(value) and value.dtype != object:
        yield _Table(name, pd.DataFrame(value, columns=headers.numbered(value.shape[1])), outer)
    elif _is_grid(value) and any(isinstance(cell, dict) or _is_grid(cell) for cell in value.flat):
        yield from _from_grid(name, value, wanted, outer)
    elif _is_grid(value) and value.ndim == 2:  # a cell array laid out like a spreadsheet
        text = np.vectorize(_text, [object])(value)
        sheet = headers.from_grid(name, text, np.arange(len(text)), wanted)
        cells = np.column_stack([column.cells for column in sheet.columns])
        index = sheet.columns[0].places
        yield _Table(name, pd.DataFrame(cells, index, sheet.titles), outer)
    elif isinstance(value, list):
        filled = {str(at): cell for at, cell in enumerate(value, 1) if cell is not None}
        if filled and all(isinstance(cell, dict) for cell in filled.values()):
            yield from _from_records(name, filled, wanted, outer)
        elif all(map(_is_grid, filled.values())):
            for number, matrix in filled.items():
                yield from _tables(f"{name}({number})", matrix, wanted, outer)


def _sheets(path: Path, value: Any, wanted: Collection[str]) -> Iterator[Sheet]:
    """The tables with a wanted name, or else a grid's, or else all.

    A value beside one applies to all its rows.
    """
    tables = list(_tables("", value, wanted, {}))
    likely = [table for table in tables if headers.likeness(table.frame, wanted)]
    for name, frame, outer, in_grid in likely or [t for t in tables if t.in_grid] or tables:
        frame = frame.assign(
            **{k: v for k, v in outer.items() if k not in frame and np.isscalar(v)}
        )
        frame.index += 1
        sheet = from_frame(frame, f'{path}, "{name}"' if name else str(path))
        yield replace(sheet, name=name, in_grid=in_grid)


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """For `json`'s `object_pairs_hook`: a key given twice is an error."""
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f'"{key}" is given twice')
        found[key] = value
    return found


def read_json(path: Path, wanted: Collection[str]) -> Iterator[Sheet]:
    """The tables in JSON. Records or lists of them, one after another, make one table."""
    text, values, at = read_text(path).strip(), [], 0
    decoder, space = json.JSONDecoder(object_pairs_hook=unique_keys), re.compile(r"\s*")
    while at < len(text):
        value, at = decoder.raw_decode(text, at)
        values.append(value)
        at = space.match(text, at).end()  # type: ignore[union-attr]
    records = [row for value in values for row in (value if isinstance(value, list) else [value])]
    return _sheets(path, records[0] if len(records) == 1 else records, wanted)


def read_matlab(path: Path, wanted: Collection[str]) -> Iterator[Sheet]:
    """The tables in a MATLAB file of any version."""
    from motionsim.tables import matlab  # SciPy and h5py are slow to import

    is_sorted = matlab.is_version_7_3(path)
    for sheet in _sheets(path, matlab.read_variables(path), wanted):
        yield replace(sheet, has_order=not is_sorted or sheet.titles[0] == "1")
