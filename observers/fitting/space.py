"""The free entries of one fit, as a position on their search scales."""

from collections.abc import Iterable
from copy import copy

import numpy as np

from likelihoods.parameter import Parameter, from_scale, scaled, to_scale, unscaled
from motionsim._support.errors import InputError, unknown
from motionsim.circular import Array
from observers.fitting.options import FitOptions
from observers.model.conditions import Conditions
from observers.model.values import by_place, check_value, names_a_condition, settings_for
from observers.pipeline.modifiers import Values


def check_constraints(options: FitOptions, named: Iterable[tuple[Parameter, list[str]]]) -> None:
    """Refuse a constraint that would silently do nothing, or that cannot hold.

    `named` has every parameter that is fitted, with its conditions.
    """
    known: dict[str, tuple[Parameter, list[str]]] = {}
    for parameter, conditions in named:
        known.setdefault(parameter.name, (parameter, []))[1].extend(conditions)
    fixed, bounds = by_place(options.fixed.items()), by_place(options.bounds.items())
    for name, condition in [*((name, None) for name in options.per), *fixed, *bounds]:
        if name not in known:
            raise unknown("parameter", name, known)
        if condition is not None and not names_a_condition(condition, known[name][1]):
            raise unknown(f"condition of {name}", condition, dict.fromkeys(known[name][1]))
    for (name, _), value in fixed.items():
        check_value(known[name][0], value)
    for (name, condition), ends in bounds.items():
        low, high = (check_value(known[name][0], end) for end in ends)
        if low >= high:
            raise InputError(f"The bounds of {name} are {low:g} and {high:g}; expected low:high.")
        if (name, condition) in fixed or (name, None) in fixed:
            raise InputError(f"{name} is both fixed and bounded; choose one.")


class Space:
    """A position has a coordinate for each free entry. Values have a number for every entry."""

    def __init__(self, conditions: Conditions, options: FitOptions) -> None:
        self.conditions = conditions
        fixed, bounds = by_place(options.fixed.items()), by_place(options.bounds.items())
        ranges = []
        for parameter in conditions.parameters:
            held, limits = (
                settings_for(each, conditions, parameter.name) for each in (fixed, bounds)
            )
            ranges += [
                ends or parameter.bounds if value is None else (value, value)
                for value, ends in zip(held, limits, strict=True)
            ]
        self._allow(*np.array(ranges, float).T)

    def _allow(self, least: Array, most: Array) -> None:
        self._least, self._most = least, most
        self.free = np.flatnonzero(least < most)
        """The entry of each coordinate."""
        self.parameters = [self.conditions.entries[entry].parameter for entry in self.free]
        """The parameter of each coordinate."""
        self._scales = (
            np.array([parameter.small for parameter in self.parameters], float),
            np.array([parameter.is_probability for parameter in self.parameters], bool),
        )
        self.lower, self.upper = self.position(least), self.position(most)

    def only(self, coordinates: Array, position: Array) -> "Space":
        """The space of these coordinates, with all others fixed where they are in `position`."""
        least, most, kept = self.values(position), self.values(position), self.free[coordinates]
        least[kept], most[kept] = self._least[kept], self._most[kept]
        smaller = copy(self)
        smaller._allow(least, most)
        return smaller

    def values(self, position: Array) -> Array:
        """A value at a bound is exactly at it."""
        free = unscaled(position, *self._scales)
        free[position <= self.lower], free[position >= self.upper] = -np.inf, np.inf
        values = self._least.copy()
        values[self.free] = free
        return np.minimum(np.maximum(values, self._least), self._most)

    def position(self, values: Array) -> Array:
        """The nearest allowed point."""
        return scaled(values.clip(self._least, self._most)[self.free], *self._scales)

    def position_of(self, by_name: Values) -> Array:
        """The same, from values by name. A parameter that is not given takes a typical value."""
        values = np.empty(len(self._least))
        for parameter in self.conditions.parameters:
            place = self.conditions.slices[parameter.name]
            values[place] = by_name.get(parameter.name, parameter.middle)
        return self.position(values)

    def steps_from(self, position: Array, size: Array | float) -> Array:
        """A small step for each coordinate: upward, unless that would pass its bound."""
        return np.where(position + size > self.upper, -size, size)

    def belongs_to(self, parameters: Iterable[Parameter]) -> Array:
        """Whether each coordinate is of one of these parameters."""
        names = {parameter.name for parameter in parameters}
        return np.array([parameter.name in names for parameter in self.parameters], bool)

    def spread_out(self, count: int, generator: np.random.Generator) -> list[Array]:
        """Starts on a Latin hypercube over the typical ranges, a parameter's conditions alike."""
        draws = {}
        for parameter in self.conditions.parameters:
            low, high = to_scale(parameter, parameter.typical)
            shares = (generator.permutation(count) + generator.random(count)) / count
            draws[parameter.name] = from_scale(parameter, low + (high - low) * shares)
        return [self.position_of({n: d[at] for n, d in draws.items()}) for at in range(count)]
