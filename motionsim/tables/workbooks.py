"""Excel and OpenDocument workbooks.

calamine reads the values of them all. It shows no formulas, nor OpenDocument's merged cells.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile, is_zipfile

import numpy as np
from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from motionsim._support import limits
from motionsim.circular import Array
from motionsim.tables import headers
from motionsim.tables.cells import Sheet, fault

Place = tuple[int, int]
"""A cell's row and column, from 0."""


@dataclass
class _Marks:
    """What a sheet holds besides values."""

    formulas: dict[Place, str] = field(default_factory=dict)
    merged: list[tuple[Place, Place]] = field(default_factory=list)
    """The first and last cell of each merged range."""


def _mark_xlsx(path: Path, marks: dict[str, _Marks]) -> None:
    from openpyxl import load_workbook  # slow to import

    with path.open("rb") as file, closing(load_workbook(file, read_only=True)) as book:
        for sheet in book.worksheets:
            sheet.reset_dimensions()  # some programs state too few rows
            width = 0
            for cell in (cell for row in sheet.rows for cell in row if cell.value is not None):
                # calamine will make room for every cell up to the farthest.
                limits.CELLS.check(cell.row * (width := max(width, cell.column)))
                if cell.data_type == "f":
                    marks[sheet.title].formulas[cell.row - 1, cell.column - 1] = str(cell.value)


def _attributes(element: Element) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.attrib.items()}


def _mark_ods(archive: ZipFile, marks: dict[str, _Marks]) -> None:
    sheet, row = _Marks(), 0
    with archive.open("content.xml") as file:
        for _, element in iterparse(file):
            if element.tag.endswith("}table"):
                marks[_attributes(element)["name"]], sheet, row = sheet, _Marks(), 0
            if not element.tag.endswith("}table-row"):
                continue
            column = 0
            for given in map(_attributes, element):
                if "formula" in given:
                    sheet.formulas[row, column] = given["formula"].removeprefix("of:")
                if (rows := int(given.get("number-rows-spanned", 1))) > 1:
                    sheet.merged.append(((row, column), (row + rows - 1, column)))
                column += int(given.get("number-columns-repeated", 1))
            row += int(_attributes(element).get("number-rows-repeated", 1))
            element.clear()


def _text(cell: Any) -> str:
    if isinstance(cell, CellError):
        problem = f'is "{cell.value}"; expected a value. Mend the formula'
        return cell.value if cell.value == "#N/A" else fault(problem)  # NA() means "no value"
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _grid(rows: list[list[Any]], formulas: dict[Place, str]) -> Array:
    """The cells as text, with a `fault` for each error and each formula that was never computed."""
    shape = np.max([(len(rows), len(rows[0]) if rows else 0), *np.add([*formulas], 1)], axis=0)
    limits.ROWS.check(shape[0] - 1)
    limits.CELLS.check(shape.prod())
    grid = np.full(shape, "", object)
    for at, row in enumerate(rows):
        grid[at, : len(row)] = list(map(_text, row))
    # A program that computes nothing stores nothing for every formula, or 0 as XlsxWriter does.
    if all(grid[place] in ("", "0") for place in formulas):
        for place, formula in formulas.items():
            grid[place] = fault(
                f"is the formula {formula[:60]}, which seems never computed. Recalculate and save "
                "the file in a spreadsheet. If all are truly 0 or empty, paste them as values"
            )
    return grid


def read_workbook(path: Path, wanted: Collection[str]) -> Iterator[Sheet]:
    """The table on each sheet that is not empty. A merged cell holds on each of its rows."""
    marks: dict[str, _Marks] = defaultdict(_Marks)
    parts = []
    if is_zipfile(path):
        with ZipFile(path) as archive:
            limits.TABLE_BYTES.check(sum(part.file_size for part in archive.infolist()))
            if "content.xml" in (parts := archive.namelist()):
                _mark_ods(archive, marks)
    if "xl/workbook.xml" in parts:
        _mark_xlsx(path, marks)
    shows_merges = not {"content.xml", "xl/workbook.bin"} & {*parts}
    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        listed = [about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet]
        for about in listed:
            worksheet = book.get_sheet_by_name(about.name, load_merged_cells=shows_merges)
            rows = worksheet.to_python(skip_empty_area=False, preserve_errors=True)
            grid = _grid(rows, marks[about.name].formulas)
            copies: dict[int, list[int]] = defaultdict(list)
            merged = worksheet.merged_cell_ranges if shows_merges else marks[about.name].merged
            for (top, left), (bottom, _) in merged or []:
                if top < grid.shape[0] and left < grid.shape[1]:
                    grid[top : bottom + 1, left] = grid[top, left]
                    copies[left] += range(top + 2, min(bottom + 1, len(grid)) + 1)
            filled = np.flatnonzero([bool("".join(row).strip()) for row in grid])
            if not len(filled):
                continue
            width = np.flatnonzero((grid != "").any(axis=0))[-1] + 1
            source = f'{path}, sheet "{about.name}"' if len(listed) > 1 else str(path)
            table = headers.from_grid(source, grid[filled, :width], filled + 1, wanted)
            columns = [replace(c, merged=tuple(copies[at])) for at, c in enumerate(table.columns)]
            yield Sheet(source, columns, about.name, about.visible != SheetVisibleEnum.Visible)
