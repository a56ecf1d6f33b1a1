"""Finding the tables in nested data. Each index and single value on the way becomes a column.

| In MATLAB                         | Gives                                               |
|-----------------------------------|-----------------------------------------------------|
| `m`, a matrix                     | a table whose columns are numbered                  |
| `c`, cells under a row of names   | a table, as in a spreadsheet                        |
| `s.direction`, `s.estimate`       | a table of the vectors                              |
| `s.stim.direction`, `s.resp.key`  | the same, if the inner structs' vectors are as long |
| `s(i).direction`, one number      | a table with a row for each `i`                     |
| `s(i).direction`, a vector        | a table for each `i`                                |
| `s(i,j)` or `c{i,j}`, tables      | a table for each place, with `row` and `column`     |
| `s.direction{i,j}`, `s.key{i,j}`  | the same as `s(i,j).direction` and `s(i,j).key`     |

JSON's objects are structs, and its lists are vectors or lists of structs.
"""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim.circular import Array
from motionsim.tables import headers
from motionsim.tables.cells import ID_NAMES, plain

Struct = dict[str, Any]


class Table(NamedTuple):
    """A table, named by the way to it."""

    name: str
    frame: pd.DataFrame
    around: Struct
    """The values of the structs that it is in."""
    in_grid: bool = False


def as_cell(value: Any) -> str:
    """A value as text. Lists and objects become JSON, as they do in jsPsych's own CSV."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, dict | list):
        return json.dumps(value, default=str, ensure_ascii=False)
    return "" if value is None else str(value)


def _is_grid(value: Any) -> bool:
    """A matrix, or an array of cells or structs that may have pages too."""
    if not isinstance(value, np.ndarray):
        return False
    return value.ndim == 2 or (value.ndim == 3 and value.dtype == object)


def _size(value: Any) -> tuple[int, ...]:
    if _is_grid(value):
        return value.shape
    return (len(value),) if isinstance(value, list) or np.ndim(value) else ()


def _matrices(struct: Struct) -> Struct:
    """The matrices in a struct and its inner structs, such as a design. The outermost wins."""
    inner = [_matrices(field) for field in struct.values() if isinstance(field, dict)]
    here = {key: field for key, field in struct.items() if _is_grid(field)}
    return {k: grid for grids in inner for k, grid in grids.items() if grid.dtype != object} | here


def _joined(struct: Struct, wanted: Collection[str]) -> Struct:
    """The struct with the fields of inner ones, if they hold different columns of one table."""
    fields = [
        (outer, key if plain(key) in wanted else f"{outer}.{key}", field)
        for outer, inner in struct.items()
        if isinstance(inner, dict)
        for key, field in inner.items()
    ]
    vectors = [
        (o, title, _size(f)) for o, title, f in fields if plain(title) in wanted and _size(f)
    ]
    outers, titles, sizes = ({vector[at] for vector in vectors} for at in range(3))
    if len(outers) < 2 or len(titles - {*struct}) < len(vectors) or len(sizes) > 1:
        return struct
    lifted = {title: field for outer, title, field in fields if outer in outers}
    return lifted | {key: field for key, field in struct.items() if key not in outers}


def _columns(struct: Struct, wanted: Collection[str]) -> Struct:
    """The fields of one size: that of the wanted ones, or else the largest."""
    sizes = {key: size for key, field in struct.items() if (size := _size(field))}
    named = {key: size for key, size in sizes.items() if plain(key) in wanted}
    if len({*named.values()}) > 1:
        listed = ", ".join(f"{key} has {'×'.join(map(str, size))}" for key, size in named.items())
        raise InputError(
            f"{listed} values, so they cannot be the columns of one table. If one only lists the "
            "levels, pass it over, as with --column coherence=None."
        )
    size = max((named or sizes).values(), default=())
    columns = {key: struct[key] for key in sizes if sizes[key] == size}
    return columns if named or len(columns) > 1 else {}


def _grid_of_structs(grids: Struct) -> Array:
    structs = np.empty(next(iter(grids.values())).shape, object)
    for place in np.ndindex(structs.shape):
        structs[place] = {key: grid[place] for key, grid in grids.items()}
    return structs


def _spreadsheet(name: str, cells: Array, wanted: Collection[str]) -> pd.DataFrame:
    text = np.vectorize(as_cell, [object])(cells)
    sheet = headers.from_grid(name, text, np.arange(len(text)), wanted)
    body = np.column_stack([column.cells for column in sheet.columns])
    return pd.DataFrame(body, sheet.columns[0].places, sheet.titles)


def _elements(array: Any, around: Struct) -> dict[str, tuple[Any, Struct]]:
    """Each struct or matrix by its index. In a grid it has its place and part of like grids."""
    if isinstance(array, list):
        cells = {str(at): cell for at, cell in enumerate(array, 1) if cell is not None}
        if all(isinstance(cell, dict) for cell in cells.values()) or all(
            map(_is_grid, cells.values())
        ):
            return {index: (cell, {}) for index, cell in cells.items()}
    if not _is_grid(array):
        return {}
    alike = {key: other for key, other in around.items() if np.shape(other) == array.shape}
    elements = {}
    for place, cell in np.ndenumerate(array):
        labels = {key: other[place] for key, other in alike.items() if np.isscalar(other[place])}
        labels |= {axis: at + 1 for axis, at in zip(("row", "column", "page"), place, strict=False)}
        elements[",".join(str(at + 1) for at in place)] = cell, labels
    return elements


def tables_in(value: Any, wanted: Collection[str], name: str, around: Struct) -> list[Table]:
    """Every table in a value. Columns with `wanted` names tell trials from what surrounds them."""
    if isinstance(value, dict):
        struct = _joined({k: field for k, field in value.items() if k[:2] != "__"}, wanted)
        around = around | _matrices(struct) | {k: v for k, v in struct.items() if np.isscalar(v)}
        columns = _columns(struct, wanted)
        are_grids = any(map(_is_grid, columns.values()))
        if are_grids and headers.likeness(columns, wanted) > 1:
            return tables_in(_grid_of_structs(columns), wanted, name, around)
        tables = []
        for key, field in struct.items():
            tables += tables_in(field, wanted, f"{name}.{key}".lstrip("."), around)
        if are_grids or not columns:
            return tables
        frame = pd.DataFrame({key: list(column) for key, column in columns.items()})
        if len(frame) and not all(map(np.isscalar, frame.iloc[0])):  # its rows may hold tables
            return tables + tables_in(frame.to_dict("records"), wanted, name, around)
        return [*tables, Table(name, frame, around)]

    in_grid = _is_grid(value)
    if in_grid and value.dtype != object:
        return [Table(name, pd.DataFrame(value, columns=headers.numbered(value.shape[1])), around)]
    if in_grid and not any(isinstance(cell, dict) or _is_grid(cell) for cell in value.flat):
        return [Table(name, _spreadsheet(name, value, wanted), around)] if value.ndim == 2 else []

    tables, records = [], {}
    for index, (cell, labels) in _elements(value, around).items():
        if isinstance(cell, dict):
            records[f"{name}({index})"] = cell | {k: v for k, v in labels.items() if k not in cell}
        else:
            inner = tables_in(cell, wanted, f"{name}({index})", around | labels)
            tables += [table._replace(in_grid=in_grid) for table in inner]
    if not records:
        return tables

    # The structs are either single trials, or subjects or blocks that each hold a table.
    frame = pd.DataFrame(list(records.values()), dtype=object)
    single = {plain(key) for key in frame if frame[key].dropna().map(np.isscalar).mean() > 0.5}
    # Lists in a trial's own record are clicks or the like, but a grid's cells have conditions.
    are_trials = not in_grid and single.intersection(wanted) - ID_NAMES
    held: dict[str, list[Table]] = {}
    if not are_trials and len(frame) <= limits.SUBJECTS.most:  # searching a million takes long
        for place, record in records.items():
            inner = tables_in(record, wanted, place, around)
            held[place] = [t for t in inner if headers.likeness(t.frame, {*wanted} - single) > 1]
    if not (first := next((inner[0] for inner in held.values() if inner), None)):
        return [*tables, Table(name, frame, around)]
    needed = [key for key in first.frame if plain(key) in wanted]
    for place, record in records.items():  # MATLAB has no vector of one trial
        if not held[place] and all(np.isscalar(record.get(key)) for key in needed):
            held[place] = [Table(place, pd.DataFrame([record]), around)]
    inner = [table for own in held.values() for table in own]
    return tables + [table._replace(in_grid=in_grid and len(inner) > 1) for table in inner]
