"""CSV files in which text stays text when a spreadsheet opens them."""

import re
from pathlib import Path

import pandas as pd

from motionsim._support.files import written_whole

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[+-]?\d+)?")


def defuse(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    is_formula = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if is_formula else cell


def restore(cell: str) -> str:
    """Undo `defuse`."""
    return cell[1:] if defuse(cell[1:]) == cell else cell


def defused(table: pd.DataFrame) -> pd.DataFrame:
    """A copy with no formula among its cells or its column names, which are users' text too."""
    safe = table.copy(deep=False)
    for name in table.select_dtypes(exclude=["number", "bool"]):
        safe[name] = table[name].map(defuse)
    return safe.rename(columns=defuse)


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with written_whole(path) as draft:
        defused(table).to_csv(draft, index=False, lineterminator="\n")
