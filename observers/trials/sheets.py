"""Files and DataFrames as cells of text, each with the place that it came from."""

import csv
import gzip
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from operator import itemgetter
from pathlib import Path
from typing import Any, NoReturn
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim._support import limits
from motionsim.circular import Array
from observers.trials.columns import find_roles, header_likeness
from observers.trials.mgl import read_run

_HEADER_WITHIN = 50  # rows


@dataclass(frozen=True)
class Sheet:
    source: str
    unit: str
    """What `places` count: lines, rows or trials."""
    places: Array
    titles: dict[str, str]
    """Each role's column name."""
    cells: dict[str, Array]

    def reject(self, role: str, bad: Array, expected: str) -> None:
        """Raise an error for the first bad cell, if there is one."""
        if bad.any():
            at = int(np.argmax(bad))
            self.fail(role, at, f'is "{self.cells[role][at]}"; expected {expected}')

    def fail(self, role: str, at: int, problem: str) -> NoReturn:
        raise InputError(
            f'{self.source}, {self.unit} {self.places[at]}, column "{self.titles[role]}": '
            f"{role} {problem}."
        )


def read_sheet(source: str | Path | pd.DataFrame, mapping: Mapping[str, str]) -> Sheet:
    if isinstance(source, pd.DataFrame):
        return _from_frame("DataFrame", "row", source, mapping)
    path = Path(source)
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    limits.TABLE_BYTES.check(path.stat().st_size)
    try:
        match path.suffix.lower():
            case ".mat":
                return _from_frame(str(path), "trial", read_run(path), {})
            case ".xlsx" | ".xlsm":
                return _from_workbook(path, mapping)
            case ".xls" | ".ods":
                raise InputError(f"{path}: this format is not read. Save it as .xlsx or .csv.")
        return _from_text(path, mapping)
    except UnicodeDecodeError:
        raise InputError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8" or .xlsx.') from None
    except (EOFError, gzip.BadGzipFile, zlib.error, BadZipFile, KeyError, csv.Error) as error:
        raise InputError(f"{path} is damaged, or not what its name says: {error}.") from None


def _from_frame(source: str, unit: str, frame: pd.DataFrame, mapping: Mapping[str, str]) -> Sheet:
    limits.ROWS.check(len(frame))
    if named := [name for name in frame.index.names if name and name not in frame]:
        frame = frame.reset_index(named)
    header = [str(name) for name in frame]
    roles = find_roles(source, header, mapping)
    frame = frame[frame.notna().any(axis=1)]
    cells = {role: frame.iloc[:, at].to_numpy(object, na_value="") for role, at in roles.items()}
    text = {role: np.array(list(map(str, column)), object) for role, column in cells.items()}
    titles = {role: header[at] for role, at in roles.items()}
    return Sheet(source, unit, frame.index.to_numpy(), titles, text)


def _from_text(path: Path, mapping: Mapping[str, str]) -> Sheet:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "rb") as raw:
        size = lines = 0
        while piece := raw.read(1 << 22):
            size, lines = size + len(piece), lines + piece.count(b"\n")
            limits.TABLE_BYTES.check(size)
            limits.ROWS.check(lines - 1)
    with opener(path, "rt", encoding="utf-8-sig", newline="") as text:
        top = list(islice(text, _HEADER_WITHIN))

        def likeness(delimiter: str) -> tuple[int, int]:
            rows = (next(csv.reader([line], delimiter=delimiter), []) for line in top)
            return max((header_likeness(row, mapping) for row in rows), default=(0, 0))

        delimiter = max(",;\t|", key=likeness)
        # Strict, or a stray quote would silently swallow the rows after it.
        reader = csv.reader(
            chain(top, text), delimiter=delimiter, skipinitialspace=True, strict=True
        )
        return _from_rows(str(path), "line", _numbered(path, reader), mapping)


def _numbered(path: Path, reader: Any) -> Iterator[tuple[int, list[str]]]:
    line = 1
    try:
        for row in reader:
            yield line, row
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}. Look for a stray quote.") from None


def _from_workbook(path: Path, mapping: Mapping[str, str]) -> Sheet:
    from openpyxl import load_workbook

    def rows(sheet: Any, last: int | None = None) -> Iterable[list[str]]:
        for row in sheet.iter_rows(max_row=last, values_only=True):
            yield ["" if cell is None else str(cell) for cell in row]

    with path.open("rb") as file:
        sheets = load_workbook(file, read_only=True, data_only=True).worksheets
        roles = [
            max(
                (header_likeness(row, mapping)[0] for row in rows(sheet, _HEADER_WITHIN)), default=0
            )
            for sheet in sheets
        ]
        best = [sheet for sheet, count in zip(sheets, roles, strict=True) if count == max(roles)]
        if len(best) > 1 and max(roles) > 1:
            raise InputError(
                f"{path} has trials on several sheets ({', '.join(s.title for s in best)}). "
                "Put them on one sheet, or save each as its own file."
            )
        return _from_rows(str(path), "row", enumerate(rows(best[0]), 1), mapping, ragged=True)


def _from_rows(
    source: str,
    unit: str,
    numbered: Iterable[tuple[int, Sequence[str]]],
    mapping: Mapping[str, str],
    ragged: bool = False,
) -> Sheet:
    rows = ((place, row) for place, row in numbered if "".join(row).strip())
    top = list(islice(rows, _HEADER_WITHIN))
    if not top:
        raise InputError(f"{source} is empty.")
    likeness = [header_likeness(row, mapping) for _, row in top]
    start = likeness.index(max(likeness))
    header = top[start][1]
    roles = find_roles(source, header, mapping)
    width = max(at for at, name in enumerate(header, 1) if name.strip())
    pick, places, picked = itemgetter(*roles.values()), [], []
    for place, row in islice(chain(top[start + 1 :], rows), limits.ROWS.most + 1):
        if len(row) != width and not ragged and (len(row) < width or "".join(row[width:]).strip()):
            raise InputError(
                f"{source}, {unit} {place}: {len(row)} cells, but the header has {width}. "
                "Look for a cut-off line, a note, or a stray delimiter or quote."
            )
        if row != header:  # files joined end to end repeat it
            places.append(place)
            picked.append(pick([*row, *[""] * width] if ragged else row))
    limits.ROWS.check(len(picked))
    cells = np.array(picked, object).reshape(len(picked), len(roles))
    titles = {role: header[at] for role, at in roles.items()}
    return Sheet(source, unit, np.array(places), titles, dict(zip(roles, cells.T, strict=True)))
