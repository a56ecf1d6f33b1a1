"""Finding the row that names the columns, and the table below it."""

from collections.abc import Collection, Iterable, Sequence
from math import isfinite
from statistics import mode

import numpy as np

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
    scores = [(likeness(row, wanted), size) for row, size in zip(rows, filled, strict=True)]
    if max(scores)[0]:
        return scores.index(max(scores)), True
    usual = mode([size for size in filled if size] or [0])
    start = next(at for at, size in enumerate(filled) if size >= usual)
    row = [cell for cell in rows[start] if cell]
    numbered_by_pandas = row == [str(at) for at in range(len(row))]
    return start, numbered_by_pandas or not count_numbers(row)


def rows_like(cells: Sequence[Array], row: Sequence[str]) -> Array:
    """Which rows hold just this text. Each column is only read where those before it matched."""
    found = np.arange(len(cells[0]))
    for column, text in zip(cells, row, strict=True):
        if column.dtype == float:
            found = found[np.isnan(column[found]) & (not text)]
        else:
            own = column[found]
            found = found[np.isin(own, [cell for cell in set(own) if cell.strip() == text])]
    return np.bincount(found, minlength=len(cells[0])) > 0


def as_sheet(
    source: str, unit: str, titles: Sequence[str], cells: Sequence[Array], places: Array
) -> Sheet:
    """Columns without their empty rows, or the headers that files joined end to end repeat."""
    titles = [title.strip() for title in titles]
    columns = [
        Column(title, column, places, f"{source}, {unit}")
        for title, column in zip(titles, cells, strict=True)
    ]
    if columns and (idle := rows_like(cells, [""] * len(cells)) | rows_like(cells, titles)).any():
        columns = [column.take(~idle) for column in columns]
    return Sheet(source, columns)


def numbered(count: int) -> list[str]:
    """Titles for columns that have none."""
    return [str(at + 1) for at in range(count)]
