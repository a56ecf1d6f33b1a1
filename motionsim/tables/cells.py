"""Cells of text, the places that they came from, and their meaning as numbers and labels."""

import math
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NoReturn
from unicodedata import normalize

import numpy as np
import pandas as pd

from motionsim._support.csv_files import restore
from motionsim._support.errors import InputError
from motionsim.circular import Array

IDS = {
    "subject": ("subject_id", "participant"),
    "session": ("session_id",),
    "block": ("run_id",),
    "trial": ("trial_index",),
}
"""The columns that tell trials apart, and their other names."""
_MISSING = {"", "na", "nan", "n/a", "#n/a", "<na>", "null", "none", "undefined"}
_MISSING |= {"-", "--", ".", "[]"}
TRUTH: dict[object, bool] = {
    **dict.fromkeys((1, "true", "t", "yes", "y"), True),
    **dict.fromkeys((0, "false", "f", "no", "n"), False),
}
"""What each `match_key` of a flag means."""
_TIDY_NUMBER = re.compile(r"-?\d+(\.\d{0,9}[1-9])?")
_FAULT = "#ERROR: "
_ERRORS = ("#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", _FAULT)


def plain(name: object) -> str:
    """A column's name without its case, spacing and punctuation."""
    return re.sub(r"[\W_]+", "", normalize("NFC", str(name))).casefold()


ID_NAMES = {plain(name) for role, others in IDS.items() for name in (role, *others)}


def number(cell: str) -> float:
    """The number in a cell: NaN if the cell is blank, and infinity if it holds something else."""
    try:
        value = float(cell)
    except ValueError:
        try:
            value = float(cell.replace(",", ".").replace("−", "-").strip().removesuffix("°"))
        except ValueError:
            return math.nan if cell.strip().lower() in _MISSING else math.inf
    return math.inf if "_" in cell else value


def quantity(cell: str) -> float:
    """Like `number`, but 6% is 0.06."""
    return number(cell[:-1]) / 100 if cell.endswith("%") else number(cell)


def rounded(value: float) -> float:
    """A number without the error that single precision or arithmetic leaves in it."""
    return round(value, 7) if abs(value) >= 1 else round(float(f"{value:.7g}"), 14)


def match_key(cell: object) -> float | str:
    """Equal for cells that a user would call the same: 6% and 0.06, or Old and old."""
    text = label(str(cell))
    value = quantity(text)
    return rounded(value) if abs(value) < 1e15 else text.casefold()  # a long id keeps every digit


def fault(problem: str) -> str:
    """A cell with no value, which is an error only if it is used. `problem` follows its role."""
    return _FAULT + problem


def is_fault(cell: str) -> bool:
    """Whether a cell is a `fault`, or a spreadsheet's error."""
    return cell.startswith(_ERRORS)


def entries(cell: str) -> list[str]:
    """The entries of a list, as Python, NumPy or JavaScript prints one, or else the cell alone."""
    if not (listed := re.fullmatch(r"\s*\[([^][]*)\]\s*", cell)):
        return [cell]
    inner = re.sub(r"np\.\w+\((.*?)\)", r"\1", listed[1])
    return [item.strip("'\"") for item in re.findall(r"""'[^']*'|"[^"]*"|[^\s,]+""", inner)] or [""]


def last_entry(cell: str) -> str:
    """The last of a list of clicks or keys, which is the one that counts."""
    return entries(cell)[-1]


def label(cell: str) -> str:
    """Text as typed, but for the ".0" that software adds to whole numbers."""
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", restore(normalize("NFC", cell.rstrip("\0").strip())))


def level_label(cell: str) -> str:
    """Like `label`, but the same for any spelling of a number. Long ids keep every digit."""
    value = number(cell)
    return f"{value + 0.0:.10g}" if abs(value) < 1e10 else label(cell)


def text_label(cell: str) -> str:
    """Like `label`, without a number's decimal comma or rounding error. 1.1 is not 1.10."""
    if _TIDY_NUMBER.fullmatch(cell):
        return cell
    if re.fullmatch(r"\s*-?\d+[.,]\d{11,}\s*", cell):
        return level_label(cell)
    return re.sub(r"^(-?\d+),(\d+)$", r"\1.\2", label(cell))


def near_twin(names: Iterable[str]) -> tuple[str, str] | None:
    """The first name that differs from an earlier one only in case or spacing, and the problem."""
    seen: dict[str, str] = {}
    for name in names:
        key = "".join(normalize("NFKC", name).casefold().split()).rstrip(".")
        if seen.setdefault(key, name) != name:
            return name, (
                f'is "{name}", but "{seen[key]}" elsewhere. Spell them alike if they are the '
                "same, and clearly apart if they are not"
            )
    return None


@dataclass(frozen=True)
class Column:
    """One column of a table, which can say where a bad cell is."""

    title: str
    cells: Array
    """Text."""
    places: Array
    """Each cell's line or row."""
    origin: str
    """The file and what `places` count, such as "trials.csv, line"."""
    role: str = "the value"
    """What errors call a cell."""
    checked: Array | bool = True
    """The cells that may raise errors."""
    inputs: tuple["Column", ...] = ()
    """The columns that it was worked out from, if it is an expression's result."""
    merged: tuple[int, ...] = ()
    """The places whose cell is a copy of a merged cell above."""

    @cached_property
    def _distinct(self) -> tuple[Array, Array]:
        return pd.factorize(self.cells)

    def each(self, convert: Callable[[str], Any], dtype: type = object) -> Array:
        """`convert` of every cell, worked out once for each distinct one."""
        codes, distinct = self._distinct
        return np.fromiter(map(convert, distinct), dtype, len(distinct))[codes]

    @cached_property
    def _numbers(self) -> Array:
        _, distinct = self._distinct
        with suppress(ValueError):
            if "_" not in "".join(distinct):
                return distinct.astype(float)  # much quicker, and usually enough
        return np.fromiter(map(number, distinct), float, len(distinct))

    @cached_property
    def values(self) -> Array:
        """`number` of every cell."""
        codes, _ = self._distinct
        return self._numbers[codes]

    @property
    def levels(self) -> Array:
        """`text_label` of every cell."""
        return self.each(text_label)

    @property
    def blank(self) -> Array:
        """Which cells are empty, or say so with NA, null or the like."""
        return np.isnan(self.values)

    def numbers(self, expected: str = "a number", may_be_blank: bool = False) -> Array:
        """The cells as numbers, with NaN for blank ones. Any other cell is an error."""
        self.reject(np.isinf(self.values) if may_be_blank else ~np.isfinite(self.values), expected)
        return np.where(np.isinf(self.values), np.nan, self.values)

    def labels(self, convert: Callable[[str], str] = text_label) -> Array:
        """The cells as names, none of which may be empty."""
        empty = self.each(lambda cell: label(cell) in ("", "NaN", "nan", "#N/A"), bool)
        self.reject(empty, "a name or a number")
        return self.each(convert)

    def take(self, rows: Array) -> "Column":
        """Only these rows."""
        inputs = tuple(column.take(rows) for column in self.inputs)
        return replace(self, cells=self.cells[rows], places=self.places[rows], inputs=inputs)

    def refuse_faults(self) -> None:
        """Raise an error for the first cell that is a `fault` or a spreadsheet's error."""
        self.reject(self.each(is_fault, bool), "a value. Mend the formula")

    def reject(self, bad: Array, expected: str) -> None:
        """Raise an error for the first bad cell, if there is one."""
        if (bad := bad & self.checked).any():
            at = int(np.argmax(bad))
            if (cell := str(self.cells[at])).startswith(_FAULT):
                self.fail(at, cell.removeprefix(_FAULT))
            if cell.startswith("="):
                expected += ". This formula was never computed: save the file from a spreadsheet"
            self.fail(at, f'is "{cell[:80]}"; expected {expected}')

    def fail(self, at: int, problem: str) -> NoReturn:
        """Raise an error about one cell."""
        raise InputError(
            f'{self.origin} {self.places[at]}, column "{self.title}": {self.role} {problem}.'
        )


@dataclass(frozen=True)
class Sheet:
    """One table of a file."""

    source: str
    """What errors call it."""
    columns: list[Column]
    name: str = ""
    """Its name within a workbook or a MATLAB file."""
    hidden: bool = False
    """Whether a spreadsheet would not show it."""
    in_grid: bool = False
    """Whether it is one cell of a MATLAB grid of tables."""
    has_order: bool = True
    """Whether the file says which column comes first."""

    @property
    def titles(self) -> list[str]:
        """The columns' names. Without a header they are "1", "2" and so on."""
        return [column.title for column in self.columns]

    def __len__(self) -> int:
        return len(self.columns[0].cells) if self.columns else 0

    def find(self, name: str, *others: str) -> Column | None:
        """The column of this name, whatever its case and spacing, or else of the next name."""
        matches = [each for each in self.columns if plain(each.title) == plain(name) != ""]
        # Pavlovia repeats some columns with underscores in front.
        matches = [
            each for each in matches if (each.title[0] == "_") == (name[0] == "_")
        ] or matches
        if any(not np.array_equal(each.cells, matches[0].cells) for each in matches[1:]):
            twins = " and ".join(f'"{each.title}"' for each in matches)
            raise InputError(
                f"{self.source}: the columns {twins} could each be the {name}. Rename one."
            )
        return matches[0] if matches else self.find(*others) if others else None
