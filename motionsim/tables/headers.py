"""Finding the row that names the columns, and the table below it."""

from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from math import isfinite
from statistics import mode

import numpy as np
import pandas as pd

from motionsim._support.csv_files import restore
from motionsim.circular import Array
from motionsim.tables.cells import Column, Sheet, number, plain

HEADER_WITHIN = 50  # rows


def likeness(row: Iterable[object], wanted: Collection[str]) -> int:
    """How many of the `wanted` names, spelt as by `plain`, are among these cells."""
    return len({plain(cell) for cell in row}.intersection(wanted))


def count_numbers(row: Iterable[str]) -> int:
    """How many of these cells are numbers."""
    return sum(isfinite(number(cell)) for cell in row)


def find_start(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, bool]:
    """The row at which the table starts, and whether it is a header."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    numbers = list(map(count_numbers, rows))
    # One name among numbers is likelier a label, such as "correct".
    names = [likeness(row, wanted) for row in rows]
    names = [0 if n == 1 and count else n for n, count in zip(names, numbers, strict=True)]
    if max(names):
        return max(range(len(rows)), key=lambda at: (names[at], filled[at])), True
    usual = mode([size for size in filled if size] or [0])
    start = next(at for at, size in enumerate(filled) if size >= usual or numbers[at] > size / 2)
    first = rows[start]
    if [cell for cell in first if cell] == [str(at) for at in range(usual)]:  # as pandas writes
        return start, True
    recurs = any(
        a == b != "" for row in rows[start + 1 :] for a, b in zip(first, row, strict=False)
    )
    return start, not (numbers[start] or recurs)


def rows_like(cells: Sequence[Array], row: Sequence[str]) -> Array:
    """Which rows hold just this text. Each column is only read where those before it matched."""
    alike = np.arange(len(cells[0]))
    for column, text in zip(cells, row, strict=True):
        candidates = column[alike]
        alike = alike[np.isin(candidates, [c for c in set(candidates) if c.strip() == text])]
    return np.bincount(alike, minlength=len(cells[0])) > 0


def as_sheet(
    source: str, unit: str, titles: Sequence[str], cells: Sequence[Array], places: Array
) -> Sheet:
    """Columns without their empty rows, or the headers that files joined end to end repeat."""
    titles = [title.strip() for title in titles]
    columns = [
        Column(restore(title), column, places, f"{source}, {unit}")
        for title, column in zip(titles, cells, strict=True)
    ]
    if columns and (idle := rows_like(cells, [""] * len(cells)) | rows_like(cells, titles)).any():
        columns = [column.take(~idle) for column in columns]
    return Sheet(source, columns)


def _realigned(titles: Sequence[str], cells: Sequence[Array]) -> list[Array]:
    """The columns of files that were joined end to end, though their headers differ in order."""
    titles = [title.strip() for title in titles]
    if len({*titles}) < max(2, len(titles)):
        return list(cells)
    starts = [
        int(at)
        for at in np.flatnonzero(pd.Series(cells[0], dtype=object).isin(titles))
        if {column[at].strip() for column in cells} == {*titles}
    ]
    aligned = [column.copy() if starts else column for column in cells]
    for start, end in pairwise([*starts, len(cells[0])]):
        for column in cells:
            aligned[titles.index(column[start].strip())][start:end] = column[start:end]
    return aligned


def below_header(
    source: str, unit: str, titles: Sequence[str], cells: Sequence[Array], places: Array
) -> Sheet:
    """Like `as_sheet`, for text in which another header may follow further down."""
    return as_sheet(source, unit, titles, _realigned(titles, cells), places)


def from_grid(source: str, grid: Array, places: Array, wanted: Collection[str]) -> Sheet:
    """The table in a grid of text, which may have a title and a header above it."""
    start, has_header = find_start(grid[:HEADER_WITHIN].tolist(), wanted)
    if not has_header:
        return as_sheet(source, "row", numbered(grid.shape[1]), [*grid[start:].T], places[start:])
    return below_header(source, "row", [*grid[start]], [*grid[start + 1 :].T], places[start + 1 :])


def numbered(count: int) -> list[str]:
    """Titles for columns that have none."""
    return [str(at + 1) for at in range(count)]
