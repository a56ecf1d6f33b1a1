"""Parameters' values as users give them, and typical ones when they do not."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from likelihoods import Parameter
from motionsim._support.errors import InputError, unknown
from motionsim._support.settings import as_text
from motionsim.circular import Array, kappa_from_resultant
from motionsim.tables.cells import level_label
from observers.pipeline.structure import Structure
from observers.prediction.design import SEPARATOR, Design
from observers.trials import Trials

Parameters: TypeAlias = Mapping[str, Any] | pd.DataFrame
"""`{"lapse": 0.02, "kappa_prior": {80: 0.7, 10: 30}}`, or a table like `parameters.csv`."""
Setting = TypeVar("Setting")
Place = tuple[str, str | None]
"""A parameter's name, and one of its conditions or None for all."""

POOLED = "all"
"""The subject of a fit to all subjects together."""
NOISE_UNIT = Parameter("noise_unit", (1, 1), most=1e300)
"""Never fitted: the response that `noise` is a share of, which a fit to several stimuli records."""


def by_place(settings: Iterable[tuple[str, Setting]]) -> dict[Place, Setting]:
    """From settings under keys such as `lapse` and `kappa_prior[80]`."""
    found: dict[Place, Setting] = {}
    for key, setting in settings:
        place: Place = key.strip(), None
        if match := re.fullmatch(r"(.*?)\[(.*)\]", key.strip()):
            place = match[1], SEPARATOR.join(map(level_label, match[2].split(SEPARATOR)))
        if place in found:
            raise InputError(f"{key} is given more than once; keep one value of it.")
        found[place] = setting
    return found


def lookup(settings: Mapping[Place, Setting], name: str, condition: str) -> Setting | None:
    label = SEPARATOR.join(map(level_label, condition.split(SEPARATOR)))
    return settings.get((name, label), settings.get((name, None)))


def check_value(parameter: Parameter, value: float) -> float:
    least, most = parameter.limits
    if not least <= value <= most:
        raise InputError(
            f"{parameter.name} is {value:g}; expected a number from {least:g} to {most:g}."
        )
    return float(value)


def resolve(
    design: Design, given: Iterable[tuple[str, Any]] | None
) -> tuple[dict[str, Array], float | None]:
    """The values, and any unit of noise. They are typical if none are given; else each must be."""
    if given is None:
        return {
            parameter.name: _typical(parameter, design) for parameter in design.parameters
        }, None
    known, numbers = {parameter.name: parameter for parameter in design.parameters}, {}
    if "noise" in known:
        known[NOISE_UNIT.name] = NOISE_UNIT
    for (name, condition), value in by_place(given).items():
        if name not in known:
            raise unknown(f"parameter of {design.structure.name},", name, known)
        if condition is not None and design.conditions.get(name, [""]) == [""]:
            raise InputError(f"{name} has one value for all trials, but is given for {condition}.")
        try:
            number = float(value)
        except (TypeError, ValueError):
            raise InputError(f'{name} is "{value}"; expected a number.') from None
        numbers[name, condition] = check_value(known[name], number)
    values = {}
    for name, conditions in design.conditions.items():
        found = [lookup(numbers, name, condition) for condition in conditions]
        if None in found:
            absent, columns = conditions[found.index(None)], SEPARATOR.join(design.columns[name])
            where = f" for {columns or 'component'} {absent}" * bool(absent)
            raise InputError(f"{design.structure.name} needs a value of {name}{where}.")
        values[name] = np.array(found, float)
    return values, numbers.get((NOISE_UNIT.name, None))


def _typical(parameter: Parameter, design: Design) -> Array:
    """Like the paper's subjects: evidence grows with coherence, and priors are too broad."""
    trials, level = design.trials, design.level_of_trial[parameter.name]

    def means(numbers: Any) -> Array:
        return np.bincount(level, numbers) / np.bincount(level)

    coherence = trials.table["coherence"]
    if parameter.name in ("kappa_evidence", "sensitivity") and coherence.dtype.kind == "f":
        kappas = np.minimum(2 * (means(coherence) / 0.06) ** 1.8, 60)
        return kappas if parameter.name == "kappa_evidence" else np.sqrt(kappas)
    if parameter.name == "kappa_prior":
        offsets = np.radians(trials.bins("direction") - trials.bins("prior_mean"))
        return 0.6 * kappa_from_resultant(means(np.cos(offsets)))
    return np.full(len(design.conditions[parameter.name]), parameter.middle)


def assigned(
    structure: Structure, trials: Trials, parameters: Parameters | None
) -> Iterator[tuple[Array, Trials, list[tuple[str, Any]] | None, dict[str, str]]]:
    """For each set of values: the rows it is for, their trials, the values by key, and `per`."""
    table = _own_rows(parameters, structure) if isinstance(parameters, pd.DataFrame) else None
    apart = [name for name in ("coherence", "prior") if table is not None and name in table]
    rows = trials.table.groupby(["subject", *apart], sort=False).indices
    rows = {tuple(map(as_text, key if apart else [key])): own for key, own in rows.items()}
    for labels, unit in trials.split("subject", *apart):
        if table is not None:
            own = _rows_for(table, dict(zip(["subject", *apart], labels, strict=True)), trials)
            keys = own["parameter"] + own["condition"].map(lambda label: f"[{label}]" * bool(label))
            per = {
                p: per or "none"
                for p, per in zip(own["parameter"], own.get("per", ()), strict=False)
            }
            units = {each for each in own.get(NOISE_UNIT.name, ()) if each != "" and pd.notna(each)}
            given = [
                *zip(keys, own["value"], strict=True),
                *((NOISE_UNIT.name, each) for each in units),
            ]
            yield rows[labels], unit, given, per
        else:
            yield rows[labels], unit, None if parameters is None else list(_flat(parameters)), {}


def _flat(parameters: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for name, value in parameters.items():
        if isinstance(value, Mapping):
            yield from ((f"{name}[{level}]", each) for level, each in value.items())
        else:
            yield name, value


def _own_rows(table: pd.DataFrame, structure: Structure) -> pd.DataFrame:
    """The observer's rows, with labels as text."""
    if not {"parameter", "value"} <= {*table}:
        raise InputError("A table of parameters needs the columns parameter and value.")
    table = table.reindex(columns=list(dict.fromkeys([*table, "condition"])))
    labels = {"subject", "observer", "coherence", "prior", "condition", "per"} & {*table}
    table = table.assign(
        **{n: table[n].map(lambda x: "" if pd.isna(x) else as_text(x)) for n in labels}
    )
    if "observer" not in table:
        return table
    words = set(structure.name.split("+"))
    own = table[table["observer"].map(lambda name: set(name.split("+")) == words)]
    if own.empty:
        raise InputError(
            f"The parameters have no rows for observer {structure.name}, only for "
            f"{', '.join(table['observer'].unique())}. To use another observer's values on "
            "purpose, remove the observer column."
        )
    return own


def _rows_for(table: pd.DataFrame, labels: Mapping[str, str], trials: Trials) -> pd.DataFrame:
    subjects = set(table.get("subject", ()))
    # One person's values may stand for others, but not for the rest of that person's group.
    for_anyone = len(subjects) <= 1 and subjects.isdisjoint(trials.subjects)
    for column, wanted in labels.items():
        if column != "subject" or not for_anyone:
            spelt = str if column == "subject" else level_label
            table = table[table[column].map(spelt) == spelt(wanted)]
            if table.empty:
                raise InputError(f"The parameters have no rows for {column} {wanted}.")
    return table
