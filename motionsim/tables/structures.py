"""Tables whose columns are named already: DataFrames, JSON and MATLAB structs."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim.tables import headers, nesting
from motionsim.tables.cells import Column, Sheet
from motionsim.tables.nesting import as_cell
from motionsim.tables.text import read_text


def from_frame(frame: pd.DataFrame, source: str = "DataFrame", unit: str = "row") -> Sheet:
    """A DataFrame as text. Errors name a row by its index."""
    limits.ROWS.check(len(frame))
    if named := [name for name in frame.index.names if name and name not in frame]:
        frame = frame.reset_index(named)
    cells = []
    for _, column in frame.items():
        convert = as_cell if column.dtype == object else str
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
        return as_cell(value)

    cells = column.each(part)
    return replace(column, title=f"{column.title}.{keys}", cells=cells) if any(cells) else None


def _sheets(path: Path, value: Any, wanted: Collection[str]) -> Iterator[Sheet]:
    """The tables with a wanted name, or else a grid's, or else all.

    A value beside one applies to all its rows.
    """
    try:
        tables = nesting.tables_in(value, wanted, "", {})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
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
    by_key: dict[str, Any] = {}
    for key, value in pairs:
        if key in by_key:
            raise ValueError(f'"{key}" is given twice')
        by_key[key] = value
    return by_key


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
