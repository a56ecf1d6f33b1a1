"""Which of the values that a user gives, by name or as a table, are meant for which trials."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, TypeAlias

import pandas as pd

from likelihoods import Parameter
from motionsim._support.errors import InputError
from motionsim._support.settings import as_text
from motionsim.circular import Array
from motionsim.tables.cells import level_label
from observers.model import stored_beliefs
from observers.model.conditions import key_of_value, levels_of, rows_by_group
from observers.model.values import Place, by_place, check_value
from observers.pipeline.structure import Structure
from observers.trials import Trials

Parameters: TypeAlias = Mapping[str, Any] | pd.DataFrame
"""`{"lapse": 0.02, "kappa_prior": {80: 0.7, 10: 30}}`, or a table like `parameters.csv`."""

_LISTED = 6
POOLED = "all"
"""The subject of a fit to all subjects together."""
NOISE_UNIT = Parameter("noise_unit", (1, 1), most=1e300)
"""Never fitted: the response of a filter that `noise` is a share of."""


class Given(NamedTuple):
    """One set of values, and all that came with it."""

    values: dict[Place, Any] | None
    """None stands for typical values."""
    per: dict[str, str]
    """The columns that a table says its parameters are split by."""
    noise_unit: float | None = None
    beliefs: str = ""
    """As a fit wrote them."""


def assigned(
    structure: Structure, trials: Trials, parameters: Parameters | None
) -> Iterator[tuple[Array, Given]]:
    """The rows of each subject, or of each condition that was fitted apart, with their values."""
    if not isinstance(parameters, pd.DataFrame):
        given = Given(None, {}) if parameters is None else _from_mapping(structure, parameters)
        for rows in rows_by_group(levels_of(trials.table, ["subject"])[1]):
            yield rows, given
        return
    table = rows_of_observer(parameters, structure)
    columns = ["subject", *(name for name in ("coherence", "prior") if name in table)]
    # One person's values may stand for others, but not for the rest of that person's group.
    subjects = set(table.get("subject", ()))
    for_anyone = len(subjects) <= 1 and subjects.isdisjoint(trials.subjects)
    levels, level = levels_of(trials.table, columns)
    for labels, rows in zip(levels, rows_by_group(level), strict=True):
        wanted = dict(zip(columns, map(as_text, labels), strict=True))
        if for_anyone:
            del wanted["subject"]
        yield rows, from_table(structure, _rows_with(table, wanted))


def _from_pairs(structure: Structure, pairs: list[tuple[str, Any]]) -> Given:
    values, unit = by_place(pairs), None
    if any(parameter.name == "noise" for parameter in structure.parameters):
        unit = values.pop((NOISE_UNIT.name, None), None)
    return Given(values, {}, None if unit is None else check_value(NOISE_UNIT, unit))


def _from_mapping(structure: Structure, parameters: Mapping[str, Any]) -> Given:
    pairs = []
    for name, value in parameters.items():
        if isinstance(value, Mapping):
            pairs += [(f"{name}[{level}]", number) for level, number in value.items()]
        else:
            pairs.append((name, value))
    return _from_pairs(structure, pairs)


def from_table(structure: Structure, rows: pd.DataFrame) -> Given:
    """From one fit's rows of `rows_of_observer`."""

    def stated(column: str) -> list[Any]:
        cells = rows[column].dropna().unique() if column in rows else ()
        return [cell for cell in cells if cell != ""]

    keys = map(key_of_value, rows["parameter"], rows["condition"])
    pairs = [*zip(keys, rows["value"], strict=True)]
    pairs += [(NOISE_UNIT.name, unit) for unit in stated(NOISE_UNIT.name)]
    per = zip(rows["parameter"], rows["per"], strict=True) if "per" in rows else ()
    return _from_pairs(structure, pairs)._replace(
        per={name: columns or "none" for name, columns in per},
        beliefs=next(iter(stated(stored_beliefs.COLUMN)), ""),
    )


def rows_of_observer(table: pd.DataFrame, structure: Structure) -> pd.DataFrame:
    """The observer's rows of a table of parameters, with labels as text."""
    if not {"parameter", "value"} <= {*table}:
        raise InputError("A table of parameters needs the columns parameter and value.")
    table = table.reindex(columns=list(dict.fromkeys([*table, "condition"])))
    if "observer" in table:
        words, names = set(structure.name.split("+")), table["observer"].astype(str).unique()
        alike = [name for name in names if set(name.split("+")) == words]
        if not alike:
            raise InputError(
                f"The parameters have no rows for observer {structure.name}, only for "
                f"{', '.join(names)}. To use another observer's values on purpose, remove the "
                "observer column."
            )
        table = table[table["observer"].isin(alike)]
    labels = {"subject", "coherence", "prior", "condition", "per"} & {*table}
    return table.assign(
        **{n: table[n].map(lambda cell: "" if pd.isna(cell) else as_text(cell)) for n in labels}
    )


def _rows_with(table: pd.DataFrame, labels: Mapping[str, str]) -> pd.DataFrame:
    for column, wanted in labels.items():
        known = ", ".join(table[column].unique()[:_LISTED])
        if column == "subject":
            table = table[table[column] == wanted]
        else:
            table = table[table[column].map(level_label) == level_label(wanted)]
        if table.empty:
            raise InputError(
                f"The parameters have no rows for {column} {wanted}; theirs begin {known}."
            )
    return table
