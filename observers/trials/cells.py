"""Cells of text as numbers, angles, coherences and labels."""

import math
import re
from collections.abc import Callable
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd

from motionsim._support.csv_files import restore
from motionsim._support.settings import as_text
from motionsim.circular import Array
from observers.trials.sheets import Sheet

_MISSING = {"", "na", "nan", "n/a", "#n/a", "<na>", "null", "none", "-", "--", ".", "[]"}
_BAD = math.inf


def _each(cells: Array, convert: Callable[[str], Any], dtype: type) -> Array:
    codes, distinct = pd.factorize(cells)
    return np.array([convert(cell) for cell in distinct], dtype)[codes]


def _number(cell: str) -> float:
    """NaN for a missing cell, and infinity for one that is not a number."""
    for text in (cell, cell.replace(",", ".").replace("−", "-").strip().removesuffix("°")):
        try:
            return _BAD if "_" in text else float(text)
        except ValueError:
            continue
    return math.nan if cell.strip().lower() in _MISSING else _BAD


def numbers(sheet: Sheet, role: str, may_be_missing: bool = False) -> Array:
    values = _each(sheet.cells[role], _number, float)
    if may_be_missing:
        sheet.reject(role, np.isinf(values), "a number, or an empty cell for no response")
    else:
        sheet.reject(role, ~np.isfinite(values), "a number")
    return values


def whole_numbers(sheet: Sheet, role: str) -> Array:
    whole = re.compile(r"\s*\d{1,15}([.,]0{1,2})?\s*")
    sheet.reject(role, ~_each(sheet.cells[role], whole.fullmatch, bool), "a whole number")
    return numbers(sheet, role).astype(np.int64)


def degrees(sheet: Sheet, role: str, units: str | None) -> Array:
    values = numbers(sheet, role, may_be_missing=role == "estimate")
    given = values[~np.isnan(values)]
    if units is None and np.abs(given).max(initial=0) <= 2 * np.pi + 0.05 and (given % 1).any():
        sheet.fail(
            role,
            int(np.argmax(values % 1 > 0)),
            "looks like radians, since no value exceeds 2π. Pass --units radians, "
            "or --units degrees if they are degrees",
        )
    converted = np.degrees(values) if units == "radians" else values
    sheet.reject(
        role,
        np.abs(converted) > 720,
        f"an angle in {units or 'degrees'} within two turns of zero"
        + ", or an empty cell for no response" * (role == "estimate"),
    )
    return converted


def label(cell: str) -> str:
    """Text as typed, but for the ".0" that software adds to whole numbers."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", restore(normalize("NFC", cell.rstrip("\0").strip())))


def level_label(cell: str) -> str:
    """The same for any spelling of a number."""
    return as_text(number) if math.isfinite(number := _number(cell)) else label(cell)


def labels(sheet: Sheet, role: str, convert: Callable[[str], str] = label) -> Array:
    names = _each(sheet.cells[role], convert, object)
    blank = _each(names, lambda name: name in ("", "NaN", "nan", "#N/A"), bool)
    sheet.reject(role, blank, "a name or a number")
    return names


def coherences(sheet: Sheet, written_as: str | None) -> Array:
    """Fractions, or labels if no cell is a number."""
    cells = sheet.cells["coherence"]
    percent = _each(cells, lambda cell: cell.rstrip().endswith("%"), bool)
    values = _each(cells, lambda cell: _number(cell.rstrip().removesuffix("%")), float)
    if written_as == "labels" or not (np.isfinite(values) | percent).any():
        return labels(sheet, "coherence", level_label)
    percent |= written_as == "percent"
    values = np.where(percent, values / 100, values).round(7)
    sheet.reject(
        "coherence",
        np.isfinite(values) & (values > 1) & ~percent,
        "a number from 0 to 1, or a percentage with its % sign. If the column holds percentages "
        "pass --coherence-as percent, and if it only names conditions, --coherence-as labels",
    )
    in_range = (values >= 0) & (values <= 1)
    sheet.reject("coherence", ~in_range, "a number from 0 to 1, or a percentage")
    return values + 0.0  # turns -0.0 into 0.0
