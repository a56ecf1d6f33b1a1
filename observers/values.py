"""Parameter values as users give them, and typical ones when they do not."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.circular import Array, kappa_from_resultant
from observers.fitting.space import check_constraints, lookup
from observers.parameters import Parameter
from observers.prediction.design import Design, Values
from observers.structure import Structure

Parameters: TypeAlias = Mapping[str, Any] | pd.DataFrame
"""`{"lapse": 0.02, "kappa_prior": {80: 0.7, 10: 30}}`, or a table like `parameters.csv`."""


def _from_table(table: pd.DataFrame, observer: str, subject: str) -> dict[str, Any]:
    if not {"parameter", "value"} <= {*table}:
        raise InputError("A table of parameters needs the columns parameter and value.")
    for column, wanted in (("observer", observer), ("subject", subject)):
        if column in table and (labels := table[column].astype(str)).nunique() > 1:
            if not (labels == wanted).any():
                raise InputError(f"The parameters have no rows for {column} {wanted}.")
            table = table[labels == wanted]
    conditions = table["condition"].fillna("") if "condition" in table else [""] * len(table)
    rows = zip(table["parameter"], conditions, table["value"], strict=True)
    return {f"{name}[{level}]" if level != "" else name: value for name, level, value in rows}


def _flattened(parameters: Mapping[str, Any]) -> dict[str, float]:
    flat: dict[str, Any] = {}
    for name, value in parameters.items():
        by_level = isinstance(value, Mapping)
        flat |= {f"{name}[{level}]": v for level, v in value.items()} if by_level else {name: value}
    for key, value in flat.items():
        try:
            flat[key] = float(value)
        except (TypeError, ValueError):
            raise InputError(f'{key} is "{value}"; expected a number.') from None
    return flat


def _typical(parameter: Parameter, design: Design) -> Array:
    """Like the paper's subjects: evidence grows with coherence, and priors are too broad."""
    if parameter.name == "kappa_evidence" and not isinstance(design.coherences[0], str):
        return np.minimum(2 * (np.array(design.coherences) / 0.06) ** 1.8, 60)
    if parameter.name == "kappa_prior":
        counts, closeness = design.counts(), np.cos(np.radians(design.direction - design.mean))
        lengths = np.bincount(design.prior, counts * closeness) / np.bincount(design.prior, counts)
        return 0.6 * kappa_from_resultant(lengths)
    return np.full(len(design.conditions(parameter)), parameter.middle)


def resolve(structure: Structure, design: Design, subject: str, given: Parameters | None) -> Values:
    """Typical values if none are given; otherwise each one must be."""
    parameters = structure.parameters(design.has_prior)
    if given is None:
        return {parameter.name: _typical(parameter, design) for parameter in parameters}
    if isinstance(given, pd.DataFrame):
        given = _from_table(given, structure.name, subject)
    flat = _flattened(given)
    check_constraints(flat, {}, [(parameter, None) for parameter in parameters])
    values = {}
    for parameter in parameters:
        conditions = design.conditions(parameter)
        found = [lookup(flat, parameter.name, condition) for condition in conditions]
        if None in found:
            where = f" for {parameter.per} {conditions[found.index(None)]}" * bool(parameter.per)
            raise InputError(f"{structure.name} needs a value of {parameter.name}{where}.")
        values[parameter.name] = np.array(found, float)
    return values
