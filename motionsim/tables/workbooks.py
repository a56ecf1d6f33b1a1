"""Excel and OpenDocument workbooks."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile, is_zipfile

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from motionsim._support import limits
from motionsim.circular import Array
from motionsim.tables import headers
from motionsim.tables.cells import Sheet, fault
from motionsim.tables.workbook_xml import Marks, read_marks


def _text(cell: Any) -> str:
    if isinstance(cell, CellError):
        problem = f'is "{cell.value}"; expected a value. Mend the formula'
        return cell.value if cell.value == "#N/A" else fault(problem)  # NA() means "no value"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _grid(rows: list[list[Any]], marks: Marks) -> Array:
    """The cells as text, with errors shown, and a merged cell's value on each of its rows."""
    shape = np.max([(len(rows), len(rows[0]) if rows else 0), *np.add([*marks.faults], 1)], axis=0)
    limits.ROWS.check(shape[0] - 1)
    limits.CELLS.check(shape.prod())
    grid = np.full(shape, "", object)
    for at, row in enumerate(rows):
        grid[at, : len(row)] = list(map(_text, row))
    for place, text in marks.faults.items():
        grid[place] = text
    for (top, left), (bottom, _) in marks.merged:
        if top < shape[0] and left < shape[1]:
            grid[top : bottom + 1, left] = grid[top, left]
    return grid


def read_workbook(path: Path, wanted: Collection[str]) -> Iterator[Sheet]:
    """The table on each sheet that is not empty."""
    marks: dict[str, Marks] = defaultdict(Marks)
    if is_zipfile(path):
        with ZipFile(path) as archive:
            limits.TABLE_BYTES.check(sum(part.file_size for part in archive.infolist()))
            marks = read_marks(archive)
    is_binary = path.suffix.lower() in (".xls", ".xlsb")
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        listed = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        for about in listed:
            worksheet = book.get_sheet_by_name(about.name, load_merged_cells=is_binary)
            if is_binary:
                marks[about.name].merged = worksheet.merged_cell_ranges or []
            rows = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
            grid = _grid(rows, marks[about.name])
            filled = np.flatnonzero([bool("".join(row).strip()) for row in grid])
            if not len(filled):
                continue
            width = np.flatnonzero((grid != "").any(axis=0))[-1] + 1
            source = f'{path}, sheet "{about.name}"' if len(listed) > 1 else str(path)
            sheet = headers.from_grid(source, grid[filled, :width], filled + 1, wanted)
            yield replace(sheet, name=about.name, hidden=about.visible != SheetVisibleEnum.Visible)
