"""The free parameters of one fit, as a vector on their search scales."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np

from likelihoods.parameter import Parameter, to_scale, unscaled
from motionsim._support.errors import InputError, unknown
from motionsim.circular import Array
from observers.fitting.options import FitOptions
from observers.pipeline.modifiers import Values
from observers.prediction.design import Design
from observers.prediction.values import by_place, check_value, lookup


def check_constraints(options: FitOptions, designs: Iterable[tuple[Parameter, list[str]]]) -> None:
    """Refuse a constraint that would silently do nothing, or that cannot hold."""
    known: dict[str, tuple[Parameter, list[str]]] = {}
    for parameter, conditions in designs:
        known.setdefault(parameter.name, (parameter, []))[1].extend(conditions)
    for name in options.per.keys() - known.keys():
        raise unknown("parameter", name, known)
    fixed, bounds = by_place(options.fixed.items()), by_place(options.bounds.items())
    for place, values in [*((place, (value,)) for place, value in fixed.items()), *bounds.items()]:
        name, condition = place
        if name not in known:
            raise unknown("parameter", name, known)
        parameter, conditions = known[name]
        if condition is not None and not any(lookup({place: True}, name, c) for c in conditions):
            raise unknown(f"condition of {name}", condition, dict.fromkeys(conditions))
        low, *high = (check_value(parameter, value) for value in values)
        if high and low >= high[0]:
            raise InputError(
                f"The bounds of {name} are {low:g} and {high[0]:g}; expected low:high."
            )
        if high and (place in fixed or (name, None) in fixed):
            raise InputError(f"{name} is both fixed and bounded; choose one.")


class Space:
    """An entry is one parameter in one condition. A position has a coordinate for each free one."""

    def __init__(self, design: Design, options: FitOptions) -> None:
        self.parameters = design.parameters
        self.entries = [(p, c) for p in self.parameters for c in design.conditions[p.name]]
        ends = np.cumsum([0, *(len(design.conditions[p.name]) for p in self.parameters)])
        self.slices = [slice(start, end) for start, end in pairwise(ends)]
        fixed, bounds = by_place(options.fixed.items()), by_place(options.bounds.items())
        held = [lookup(fixed, p.name, condition) for p, condition in self.entries]
        self.free = np.array([value is None for value in held])
        self._least, self._most = np.array(
            [
                lookup(bounds, p.name, condition) or p.bounds if value is None else (value, value)
                for (p, condition), value in zip(self.entries, held, strict=True)
            ],
            float,
        ).T
        self._small = np.array([p.small for p, _ in self.entries])[self.free]
        self._is_probability = np.array([p.is_probability for p, _ in self.entries])[self.free]
        self.lower, self.upper = self._scaled(self._least), self._scaled(self._most)

    def _scaled(self, flat: Array) -> Array:
        pieces = zip(self.parameters, self.slices, strict=True)
        return np.concatenate([to_scale(parameter, flat[own]) for parameter, own in pieces])[
            self.free
        ]

    def flat_values(self, position: Array) -> Array:
        """Every entry's value, fixed ones included. Those at a bound are exactly at it."""
        flat = self._least.copy()
        free = unscaled(position, self._small, self._is_probability)
        free[position <= self.lower], free[position >= self.upper] = -np.inf, np.inf
        flat[self.free] = free
        return np.minimum(np.maximum(flat, self._least), self._most)

    def belongs_to(self, parameter: Parameter) -> Array:
        return np.array([each.name == parameter.name for each, _ in self.entries])

    def upper_with(self, parameter: Parameter, most: float) -> Array:
        """The upper bounds, with one parameter's lowered if its lower bound allows."""
        own = self.belongs_to(parameter) & (self._least < most)
        return self._scaled(np.where(own, self._most.clip(max=most), self._most))

    def values(self, position: Array) -> dict[str, Array]:
        flat = self.flat_values(position)
        return {p.name: flat[own] for p, own in zip(self.parameters, self.slices, strict=True)}

    def position(self, values: Values) -> Array:
        """The nearest allowed point. Parameters that are not given take a typical value."""
        flat = np.empty(len(self.entries))
        for parameter, own in zip(self.parameters, self.slices, strict=True):
            flat[own] = values.get(parameter.name, parameter.middle)
        return self._scaled(flat.clip(self._least, self._most))
