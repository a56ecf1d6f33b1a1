"""Excel and OpenDocument workbooks."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
import pandas as pd

from motionsim._support import limits
from motionsim.tables import headers
from motionsim.tables.cells import Sheet


def _openpyxl_rows(path: Path, data_only: bool) -> dict[str, list[Any]]:
    from openpyxl import load_workbook

    sheets: dict[str, list[Any]] = {}
    with path.open("rb") as file:
        for sheet in load_workbook(file, read_only=True, data_only=data_only).worksheets:
            sheet.reset_dimensions()  # the size that a sheet states can be out of date
            rows = sheets[sheet.title] = []
            for row in sheet.iter_rows(values_only=True):
                rows.append(row)
                limits.ROWS.check(len(rows) - 1)
    return sheets


def _xlsx(path: Path) -> dict[str, list[Any]]:
    """Values, but the formula where none was computed, so that it cannot pass for a blank."""

    def shown(value: object, formula: object) -> object:
        return formula if value is None and '""' not in str(formula) else value

    values = _openpyxl_rows(path, data_only=True)
    if not any(None in row for rows in values.values() for row in rows):
        return values
    return {
        name: [list(map(shown, *pair)) for pair in zip(values[name], formulas, strict=True)]
        for name, formulas in _openpyxl_rows(path, data_only=False).items()
    }


def read_workbook(path: Path, wanted: Collection[str]) -> Iterator[Sheet]:
    """The table on each sheet that is not empty."""
    if is_zipfile(path):
        with ZipFile(path) as archive:
            limits.TABLE_BYTES.check(sum(part.file_size for part in archive.infolist()))
    if path.suffix.lower() in (".xlsx", ".xlsm"):  # calamine would blank errors and formulas
        sheets = _xlsx(path)
    else:
        read = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
        sheets = {name: frame.to_numpy().tolist() for name, frame in read.items()}
    for name, values in sheets.items():
        rows = [["" if cell is None else str(cell) for cell in row] for row in values]
        for row in rows:
            while row and not row[-1]:  # formatting can reach the sheet's last column
                row.pop()
        limits.CELLS.check(len(rows) * max(map(len, rows), default=0))
        places = [at for at, row in enumerate(rows, 1) if "".join(row).strip()]
        if not (rows := [rows[at - 1] for at in places]):
            continue
        start, has_header = headers.find_start(rows[: headers.HEADER_WITHIN], wanted)
        cells = [np.array(column, object) for column in zip_longest(*rows[start:], fillvalue="")]
        titles = [column[0] for column in cells] if has_header else headers.numbered(len(cells))
        sheet = headers.as_sheet(
            f'{path}, sheet "{name}"' if len(sheets) > 1 else str(path),
            "row",
            titles,
            [column[has_header:] for column in cells],
            np.array(places[start + has_header :], int),
        )
        yield replace(sheet, name=name)
