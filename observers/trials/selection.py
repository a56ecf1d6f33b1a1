"""Which trials `where` keeps."""

import csv
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim._support.errors import unknown
from motionsim.circular import Array
from motionsim.tables import Column
from motionsim.tables.cells import label, match_key, text_label
from motionsim.tables.expressions import Expression
from motionsim.tables.operations import as_text, value_of

Where: TypeAlias = str | Mapping[str, Any] | Sequence[str | Mapping[str, Any]]
_PAIR = re.compile(r"""((?:[^=<>!'"]|\b')+)=([^=].*)?""")
"""COLUMN=LIST: a lone = before any comparison or quoted text. A name such as d' is none."""


def among(column: Column, values: Sequence[object]) -> Array:
    """Which cells are one of these values."""
    keys = set(map(match_key, values))
    return column.each(lambda cell: match_key(cell) in keys, bool)


def listed(values: Any) -> list[Any]:
    """One value, several or None, as a list."""
    if values is None:
        return []
    is_several = isinstance(values, Iterable) and not isinstance(values, str)
    return list(values) if is_several else [values]


@dataclass(frozen=True)
class OneOf:
    """COLUMN=LIST."""

    name: str
    values: Sequence[object]
    spellings: frozenset[str] = frozenset()
    """The cells that the values stand for, once `spelt_as_in` has seen the files."""

    @property
    def names(self) -> list[str]:
        """The columns that it reads, as for an `Expression`."""
        return [self.name]

    def spelt_as_in(self, columns: Sequence[Column], is_label: bool) -> "OneOf":
        """With the cells that each value means. Among labels, 1.1 is 1.10 only if none is 1.1."""
        present = dict.fromkeys(cell for column in columns for cell in column.cells)
        keys = {cell: match_key(cell) for cell in present}
        spellings: set[str] = set()
        for value in self.values:
            key, text = match_key(value), text_label(str(value)).casefold()
            if not (same := {cell for cell in present if keys[cell] == key}):  # likely a slip
                raise unknown(self.name, value, filter(None, dict.fromkeys(map(label, present))))
            exact = {cell for cell in same if text_label(cell).casefold() == text}
            spellings |= exact if exact and is_label else same
        return replace(self, spellings=frozenset(spellings))


def check_sought(name: str, value: str | float, columns: Sequence[Column], is_label: bool) -> None:
    """Refuse a test for text that no cell has, or for a number that stands for two labels."""
    cells = dict.fromkeys(cell for column in columns for cell in pd.unique(column.cells))
    texts = dict.fromkeys(as_text(value_of(cell)) for cell in cells)
    if isinstance(value, str):
        if as_text(value).casefold() not in map(str.casefold, texts):  # likely a slip
            raise unknown(name, value, filter(None, texts))
    elif is_label:
        key = match_key(as_text(value))
        if (
            len(labels := sorted({text_label(text) for text in texts if match_key(text) == key}))
            > 1
        ):
            raise InputError(
                f"{name} has both {' and '.join(labels)}, which are one number. For one of them "
                f'write it in quotes, as in "{labels[0]}", and for both, in {labels}.'
            )


Condition: TypeAlias = OneOf | Expression


def conditions_of(where: Where | None) -> list[Condition]:
    """The conditions in `read_trials`'s `where`."""
    conditions: list[Condition] = []
    for given in [where] if isinstance(where, Mapping) else listed(where):
        if isinstance(given, Mapping):
            conditions += [OneOf(str(name), listed(values)) for name, values in given.items()]
        elif pair := _PAIR.fullmatch(str(given)):
            name, listing = pair.groups()
            parts = next(csv.reader((listing or "").splitlines(), skipinitialspace=True), [])
            if not (values := [value.strip() for value in parts if value.strip()]):
                raise InputError(f'--where is "{given}"; expected COLUMN=LIST or an expression.')
            conditions.append(OneOf(name.strip(), values))
        else:
            conditions.append(Expression(str(given), selects=True))
            if not conditions[-1].names:
                raise InputError(
                    f"--where is {given!r}, which names no column; expected a test such as rt > 0."
                )
    return conditions


@dataclass(frozen=True)
class Selector:
    """A condition, and the columns that it reads in one table."""

    condition: Condition
    columns: list[Column]

    def by(self, rows: Callable[[Column], Column]) -> "Selector":
        """The same for some of the rows."""
        return replace(self, columns=list(map(rows, self.columns)))

    def verdicts(self) -> Column:
        """1 on each row that meets the condition, and 0 on each that does not."""
        first = self.columns[0]
        if isinstance(self.condition, Expression):
            verdicts = self.condition.evaluate(self.columns, first)
            return replace(verdicts, role="--where")
        spellings = self.condition.spellings
        return replace(first, cells=first.each(lambda cell: "1" if cell in spellings else "0"))

    @property
    def is_silent(self) -> Array:
        """The rows on which all of its columns are empty, as on another kind of screen."""
        return np.all([column.blank for column in self.columns], axis=0)


def selected(selectors: Iterable[Selector], count: int) -> Array:
    """Which of `count` trials meet every condition. One may fail where another rules it out."""
    verdicts = [selector.verdicts() for selector in selectors]
    kept = np.ones(count, bool)
    for column in verdicts:
        kept &= ~np.isin(column.cells, ["0", ""])
    for column in verdicts:
        replace(column, checked=kept).refuse_faults()
    return kept
