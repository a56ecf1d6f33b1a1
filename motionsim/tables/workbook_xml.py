"""What a workbook's XML says of uncomputed formulas and merged cells, which calamine hides."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from posixpath import join, normpath
from xml.etree.ElementTree import Element, fromstring, iterparse
from zipfile import ZipFile

from motionsim._support import limits
from motionsim.tables.cells import fault

Place = tuple[int, int]
"""A cell's row and column, from 0."""


@dataclass
class Marks:
    """Of one sheet."""

    faults: dict[Place, str] = field(default_factory=dict)
    """The text for each formula that was never computed."""
    merged: list[tuple[Place, Place]] = field(default_factory=list)
    """The first and last cell of each merged range."""


def _uncomputed(formula: str) -> str:
    return fault(
        f"is the formula ={formula[:60]}, which was never computed. Open the file in a "
        "spreadsheet, recalculate it and save it"
    )


def _attributes(element: Element) -> dict[str, str]:
    return {name.rpartition("}")[2]: value for name, value in element.attrib.items()}


def _place(reference: str) -> Place:
    letters, digits = re.findall(r"[A-Z]+|\d+", reference.upper())
    column = 0
    for letter in letters:
        column = 26 * column + ord(letter) - ord("A") + 1
    return int(digits) - 1, column - 1


def _xlsx_sheet(archive: ZipFile, part: str, asks_to_compute: bool) -> Marks:
    marks, zeros, any_computed = Marks(), {}, False
    row, width = -1, 0
    with archive.open(part) as file:
        for _, element in iterparse(file):
            if element.tag.endswith("}mergeCell"):
                corners = element.attrib["ref"].split(":")
                marks.merged.append((_place(corners[0]), _place(corners[-1])))
            if not element.tag.endswith("}row"):
                continue
            row, column = int(element.get("r", row + 2)) - 1, -1
            for cell in element.iterfind("{*}c"):
                column = _place(cell.attrib["r"])[1] if "r" in cell.attrib else column + 1
                if len(cell):  # calamine makes room for every cell up to the farthest
                    limits.CELLS.check((row + 1) * (width := max(width, column + 1)))
                value, formula = cell.findtext("{*}v"), cell.findtext("{*}f")
                if formula is None:
                    continue
                if not value and cell.get("t") not in ("str", "inlineStr"):
                    marks.faults[row, column] = _uncomputed(formula)
                elif value == "0":
                    zeros[row, column] = _uncomputed(formula)
                else:
                    any_computed = True
            element.clear()
    if asks_to_compute and not any_computed:  # XlsxWriter stores 0 for every formula
        marks.faults |= zeros
    return marks


def _xlsx(archive: ZipFile) -> dict[str, Marks]:
    book = fromstring(archive.read("xl/workbook.xml"))
    links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    parts = {link.get("Id"): normpath(join("/xl", link.attrib["Target"]))[1:] for link in links}
    asks = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
    sheets = map(_attributes, book.iterfind("{*}sheets/{*}sheet"))
    return {sheet["name"]: _xlsx_sheet(archive, parts[sheet["id"]], asks) for sheet in sheets}


def _ods(archive: ZipFile) -> dict[str, Marks]:
    sheets, marks, row = {}, Marks(), 0
    with archive.open("content.xml") as file:
        for _, element in iterparse(file):
            if element.tag.endswith("}table"):
                sheets[_attributes(element)["name"]], marks, row = marks, Marks(), 0
            if not element.tag.endswith("}table-row"):
                continue
            column = 0
            for cell in element:
                given = _attributes(cell)
                if "formula" in given and not len(cell) and "value-type" not in given:
                    marks.faults[row, column] = _uncomputed(given["formula"].partition("=")[2])
                elif (rows := int(given.get("number-rows-spanned", 1))) > 1:
                    marks.merged.append(((row, column), (row + rows - 1, column)))
                column += int(given.get("number-columns-repeated", 1))
            row += int(_attributes(element).get("number-rows-repeated", 1))
            element.clear()
    return sheets


def read_marks(archive: ZipFile) -> dict[str, Marks]:
    """The marks of each sheet, by its name. A binary workbook has none."""
    parts = archive.namelist()
    if "xl/workbook.xml" in parts:
        return defaultdict(Marks, _xlsx(archive))
    return defaultdict(Marks, _ods(archive) if "content.xml" in parts else {})
