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
from motionsim.tables import headers
from motionsim.tables.cells import Column, Sheet, plain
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


def _tables(
    path: Path, name: str, value: Any, wanted: Collection[str], outer: dict[str, Any]
) -> Iterator[Sheet]:
    """Lists of records, fields of one length and matrices, at any depth.

    Single values around a table, such as the subject, apply to all its rows.
    """
    source, frame = f'{path}, "{name}"' if name else str(path), None
    if isinstance(value, np.ndarray) and value.ndim == 2:
        frame = pd.DataFrame(value, columns=headers.numbered(value.shape[1]))
    elif isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
        frame = pd.DataFrame(value, dtype=object)
    elif isinstance(value, dict):
        fields = {key: each for key, each in value.items() if not key.startswith("__")}
        outer = outer | {k: v for k, v in fields.items() if isinstance(v, str | int | float)}
        for key, each in fields.items():
            yield from _tables(path, f"{name}.{key}".lstrip("."), each, wanted, outer)
        sizes = {key: len(each) for key, each in fields.items() if _is_list(each)}
        if named := {key: size for key, size in sizes.items() if plain(key) in wanted}:
            if len({*named.values()}) > 1:
                listed = ", ".join(f"{key} has {size}" for key, size in named.items())
                raise InputError(f"{source}: {listed} values; expected one a trial in each.")
            sizes = {key: size for key, size in sizes.items() if size in named.values()}
        longest = [key for key, size in sizes.items() if size == max(sizes.values())]
        if named or len(longest) > 1:
            frame = pd.DataFrame({key: list(fields[key]) for key in longest})
    if frame is not None:
        frame = frame.assign(**{key: each for key, each in outer.items() if key not in frame})
        frame.index += 1
        yield replace(from_frame(frame, source), name=name)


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
    return _tables(path, "", records[0] if len(records) == 1 else records, wanted, {})


def read_matlab(path: Path, wanted: Collection[str]) -> Iterator[Sheet]:
    """The tables in a MATLAB file of any version."""
    from pymatreader import read_mat

    return _tables(path, "", read_mat(path), wanted, {})
