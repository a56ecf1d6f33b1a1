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


def _frames(
    name: str, value: Any, wanted: Collection[str], outer: dict[str, Any]
) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Matrices, lists of records and fields of one length, with the single values around them."""
    if isinstance(value, np.ndarray) and value.ndim == 2:
        yield name, pd.DataFrame(value, columns=headers.numbered(value.shape[1])), outer
        return
    if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        frame = pd.DataFrame(value, dtype=object)
    elif isinstance(value, dict):
        fields = {key: each for key, each in value.items() if not key.startswith("__")}
        outer = outer | {k: v for k, v in fields.items() if isinstance(v, str | int | float)}
        for key, each in fields.items():
            yield from _frames(f"{name}.{key}".lstrip("."), each, wanted, outer)
        sizes = {key: len(each) for key, each in fields.items() if _is_list(each)}
        named = {key: size for key, size in sizes.items() if plain(key) in wanted}
        if len({*named.values()}) > 1:
            listed = ", ".join(f"{key} has {size}" for key, size in named.items())
            raise ValueError(f"{listed} values, so they cannot be the columns of one table")
        length = max((named or sizes).values(), default=0)
        frame = pd.DataFrame({key: list(fields[key]) for key in sizes if sizes[key] == length})
        if not named and frame.shape[1] < 2:
            return
    else:
        return

    # A record for each subject or block, which holds its trials, has no other wanted value.
    single = {plain(key) for key in frame if any(map(np.isscalar, frame[key].dropna()[:1]))}
    parts = []
    if len(frame) <= limits.SUBJECTS.most and single.intersection(wanted) <= ID_NAMES:
        for at, record in enumerate(frame.to_dict("records"), 1):
            found = _frames(f"{name}({at})", record, wanted, outer)
            parts += [part for part in found if headers.likeness(part[1], wanted) > 1]
    yield from parts or [(name, frame, outer)]


def _sheets(path: Path, value: Any, wanted: Collection[str]) -> Iterator[Sheet]:
    """The tables with a wanted name, or else all. A value beside one applies to all its rows."""
    found = list(_frames("", value, wanted, {}))
    for name, frame, outer in [f for f in found if headers.likeness(f[1], wanted)] or found:
        frame = frame.assign(**{key: each for key, each in outer.items() if key not in frame})
        frame.index += 1
        yield replace(from_frame(frame, f'{path}, "{name}"' if name else str(path)), name=name)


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
    from pymatreader import read_mat

    return _sheets(path, read_mat(path), wanted)
