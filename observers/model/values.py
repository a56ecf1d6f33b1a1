"""Parameters' values as users give them, and typical ones when they do not."""

import re
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import numpy as np

from likelihoods import Parameter
from motionsim._support.errors import InputError, unknown
from motionsim.circular import BINS, Array, kappa_from_resultant, nearest_bin
from motionsim.tables.cells import level_label
from observers.model.conditions import SEPARATOR, Conditions, key_of_value
from observers.model.design import Design

_TOO_BROAD = 0.6  # a typical prior's strength, as a share of that of the directions shown
Setting = TypeVar("Setting")
Place = tuple[str, str | None]
"""A parameter's name, and one of its conditions or None for all."""


def by_place(settings: Iterable[tuple[str, Setting]]) -> dict[Place, Setting]:
    """From settings under keys such as `lapse` and `kappa_prior[80]`."""
    places: dict[Place, Setting] = {}
    for key, setting in settings:
        match = re.fullmatch(r"(.*?)\[(.*)\]", key.strip())
        place: Place = (match[1], match[2].strip()) if match else (key.strip(), None)
        if place in places:
            raise InputError(f"{key} is given more than once; keep one value of it.")
        places[place] = setting
    return places


def _spelt_plainly(condition: str) -> str:
    return SEPARATOR.join(map(level_label, condition.split(SEPARATOR)))


def settings_for(
    settings: Mapping[Place, Setting], conditions: Conditions, name: str
) -> list[Setting | None]:
    """What is set for each condition of a parameter.

    A number may be spelt another way, so that `0.10` finds the coherence 0.1. But in a column of
    the user's own, `1.1` and `1.10` can be two levels, and each then keeps to its own spelling.
    """
    names, columns = conditions.names(name), conditions.splits.columns[name]
    are_numbers = all(c in ("coherence", "prior") or c.startswith("dots.") for c in columns)
    spellings: dict[str, list[str]] = {}
    for parameter, condition in settings:
        if parameter == name and condition is not None:
            spellings.setdefault(_spelt_plainly(condition), []).append(condition)

    def setting(condition: str) -> Setting | None:
        given = spellings.get(_spelt_plainly(condition), []) if spellings else []
        if not are_numbers:
            given = [condition] if condition in given else [g for g in given if g not in names]
        if len(given) > 1:
            raise InputError(
                f"{key_of_value(name, given[1])} is given more than once; keep one value of it."
            )
        return settings.get((name, given[0] if given else None))

    return [setting(condition) for condition in names]


def names_a_condition(given: str, conditions: Iterable[str]) -> bool:
    return _spelt_plainly(given) in map(_spelt_plainly, conditions)


def check_value(parameter: Parameter, value: Any) -> float:
    least, most = parameter.limits
    try:
        number = float(value)
    except (TypeError, ValueError):
        raise InputError(f'{parameter.name} is "{value}"; expected a number.') from None
    if not least <= number <= most:
        raise InputError(
            f"{parameter.name} is {number:g}; expected a number from {least:g} to {most:g}."
        )
    return number


def resolve(design: Design, given: Mapping[Place, Any] | None) -> Array:
    """The value of every entry. They are typical if none are given; otherwise each must be."""
    conditions, observer = design.conditions, design.structure.name
    if given is None:
        return np.concatenate([_typical(parameter, design) for parameter in conditions.parameters])
    known, numbers = {parameter.name: parameter for parameter in conditions.parameters}, {}
    for (name, condition), value in given.items():
        if name not in known:
            raise unknown(f"parameter of {observer},", name, known)
        if condition is not None and conditions.names(name) == [""]:
            raise InputError(f"{name} has one value for all trials, but is given for {condition}.")
        numbers[name, condition] = check_value(known[name], value)
    values = [value for name in known for value in settings_for(numbers, conditions, name)]
    if None in values:
        parameter, condition = conditions.entries[values.index(None)]
        columns = SEPARATOR.join(conditions.splits.columns[parameter.name]) or "component"
        where = f" for {columns} {condition}" if condition else ""
        raise InputError(f"{observer} needs a value of {parameter.name}{where}.")
    return np.array(values, float)


def _typical(parameter: Parameter, design: Design) -> Array:
    """Like the paper's subjects: evidence grows with coherence, and priors are too broad."""
    table, place = design.table, design.conditions.slices[parameter.name]
    condition = design.entry_of_row(parameter.name) - place.start

    def means(numbers: Any) -> Array:
        return np.bincount(condition, numbers) / np.bincount(condition)

    if parameter.name in ("kappa_evidence", "sensitivity") and table["coherence"].dtype.kind == "f":
        # About 2 at 6% coherence, 7 at 12% and 24 at 24%, and never above 60.
        kappas = np.minimum(2 * (means(table["coherence"]) / 0.06) ** 1.8, 60)
        return kappas if parameter.name == "kappa_evidence" else np.sqrt(kappas)
    if parameter.name == "kappa_prior":
        scale = BINS / design.viewpoint.period
        direction, mean = (nearest_bin(scale * table[name]) for name in ("direction", "prior_mean"))
        return _TOO_BROAD * kappa_from_resultant(means(np.cos(np.radians(direction - mean))))
    return np.full(place.stop - place.start, parameter.middle)
