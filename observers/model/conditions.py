"""Which value of each parameter applies to which trial.

A condition is a level, or a combination of levels, at which a parameter has a value of its own.
An entry is one parameter in one condition: a row of `parameters.csv`. The engine holds the values
of all entries in one flat array.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from likelihoods import Parameter, Stimulus
from motionsim._support.settings import as_text
from motionsim.circular import Array
from observers.pipeline.structure import Structure
from observers.trials import Trials
from observers.trials.order import in_order

SEPARATOR = " & "
"""Joins the levels of several columns in the name of a condition."""
_LARGEST_FACTOR = 2**30
Level = tuple[Any, ...]
"""A value of each of some columns."""


def distinct(*columns: Array) -> tuple[Array, Array]:
    """The first place of each distinct row, in sorted order, and each row's rank."""
    code = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        # Ranks keep both factors small enough that their product cannot overflow.
        if column.dtype.kind == "f" or column.max() > _LARGEST_FACTOR:
            column = np.unique(column, return_inverse=True)[1]
        if code.max() > _LARGEST_FACTOR:
            code = np.unique(code, return_inverse=True)[1]
        code = code * (column.max() + 1) + column
    return np.unique(code, return_index=True, return_inverse=True)[1:]


def rows_by_group(group: Array) -> list[Array]:
    """For groups that are numbered from 0, the rows of each."""
    return np.split(np.argsort(group, kind="stable"), np.cumsum(np.bincount(group))[:-1])


def levels_of(table: pd.DataFrame, columns: Sequence[str]) -> tuple[list[Level], Array]:
    """The distinct combinations of these columns in order, and each row's."""
    if not columns:
        return [()], np.zeros(len(table), int)
    ranks = []
    for column in columns:
        codes, labels = pd.factorize(table[column], use_na_sentinel=False)
        rank = {label: at for at, label in enumerate(in_order(labels.tolist()))}
        ranks.append(np.array([rank[label] for label in labels.tolist()])[codes])
    first, level = distinct(*ranks)
    labels = (table[column].iloc[first].tolist() for column in columns)
    return list(zip(*labels, strict=True)), level


def stimuli_of(table: pd.DataFrame, keys: Sequence[str]) -> tuple[list[Stimulus], Array]:
    """The distinct stimuli in order, and each row's. `keys` are the `dots.` columns to heed."""
    levels, level = levels_of(table, ["coherence", *keys])
    return [
        Stimulus(coherence, tuple(pair for pair in zip(keys, settings, strict=True) if pair[1]))
        for coherence, *settings in levels
    ], level


def columns_of(parameter: Parameter, trials: Trials, per: Mapping[str, str]) -> list[str]:
    """The columns whose levels have values of their own. `per` overrides the parameter's."""
    columns: list[str] = []
    for name in map(str.strip, (per.get(parameter.name, parameter.per) or "none").split(",")):
        if name == "stimulus":
            columns += ["coherence", *trials.stimulus_columns]
        elif name == "dots":
            columns += trials.stimulus_columns
        elif name != "none":
            columns.append(trials.column(name))
    return list(dict.fromkeys(columns))


def condition_name(level: Sequence[Any]) -> str:
    return SEPARATOR.join(map(as_text, level))


def condition_names(parameter: Parameter, levels: Sequence[Level]) -> list[str]:
    """A parameter that is an array has a condition for each component, numbered from 1."""
    if not parameter.components:
        return [condition_name(level) for level in levels]
    numbers = range(1, parameter.components + 1)
    return [condition_name((*level, number)) for level in levels for number in numbers]


class Splits:
    """The columns by which an observer's parameters are split, and what follows from them."""

    def __init__(self, structure: Structure, trials: Trials, per: Mapping[str, str]) -> None:
        self.columns = {p.name: columns_of(p, trials, per) for p in structure.parameters}
        source, dots = structure.source, trials.stimulus_columns
        self.by_stimulus = [] if source.bank else [p.name for p in structure.evidence_parameters]
        """The parameters that the source takes with a value for each stimulus."""
        self.of_evidence = {c for name in self.by_stimulus for c in self.columns[name]}
        """The columns that split those."""
        if source.settings is not None and not source.bank:
            dots = [key for key in dots if key in source.settings or key in self.of_evidence]
        self.settings = dots
        """The `dots.` columns that make a difference to the evidence."""
        viewer = self.of_evidence - {"coherence", *dots}
        self.of_beliefs = ["subject", *sorted(viewer - {"subject"})]
        """Each level of these columns has expectations of its own."""
        if structure.has_expectations:
            viewer.add("subject")
        self.viewer = sorted(viewer, key=lambda column: (column != "subject", column))
        """A viewer is one level of these columns: someone with one set of senses and beliefs."""


class Entry(NamedTuple):
    parameter: Parameter
    condition: str

    @property
    def key(self) -> str:
        return key_of_value(self.parameter.name, self.condition)


def key_of_value(parameter: str, condition: str) -> str:
    """As `--fix` takes it: `lapse`, or `kappa_prior[80]`."""
    return f"{parameter}[{condition}]" if condition else parameter


class Conditions:
    """The entries that an observer needs for some trials.

    Args:
        parameters: The observer's.
        splits: Their columns.
        table: The trials.
        expected: Rows for stimuli that are expected, which need values even if they are not shown.
    """

    def __init__(
        self,
        parameters: Sequence[Parameter],
        splits: Splits,
        table: pd.DataFrame,
        expected: pd.DataFrame | None = None,
    ) -> None:
        self.parameters, self.splits = parameters, splits
        self.entries: list[Entry] = []
        self.slices: dict[str, slice] = {}
        """Where each parameter's entries lie."""
        self._entry_of: dict[str, dict[Level, int]] = {}
        for parameter in parameters:
            name, start = parameter.name, len(self.entries)
            rows, columns = table, splits.columns[name]
            if expected is not None and columns and name in splits.by_stimulus:
                rows = pd.concat([table[columns], expected[columns]])
            levels = levels_of(rows, columns)[0]
            self.entries += [Entry(parameter, text) for text in condition_names(parameter, levels)]
            self.slices[name] = slice(start, len(self.entries))
            firsts = range(start, len(self.entries), parameter.components or 1)
            self._entry_of[name] = dict(zip(levels, firsts, strict=True))

    def names(self, parameter: str) -> list[str]:
        return [entry.condition for entry in self.entries[self.slices[parameter]]]

    def entry_at(self, parameter: str, row: Mapping[str, Any]) -> int:
        """The parameter's first entry for a row. A `dots.` column that it lacks is empty."""
        level = tuple(row.get(column, "") for column in self.splits.columns[parameter])
        return self._entry_of[parameter][level]

    def entry_of_row(self, parameter: str, table: pd.DataFrame) -> Array:
        """The parameter's first entry for each row, or −1 where it has none."""
        levels, level = levels_of(table, self.splits.columns[parameter])
        return np.array([self._entry_of[parameter].get(each, -1) for each in levels])[level]

    def by_name(self, values: Array) -> dict[str, Array]:
        return {name: values[place] for name, place in self.slices.items()}
