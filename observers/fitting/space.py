"""The free parameters of one fit, as a vector on their search scales."""

import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from typing import TypeVar

import numpy as np

from motionsim._support.errors import InputError, unknown
from motionsim.circular import Array
from observers.parameters import Parameter
from observers.prediction.design import Design, Values
from observers.trials.cells import level_label

Setting = TypeVar("Setting")


def split_key(key: str) -> tuple[str, str | None]:
    """`kappa_prior[80]` as its parameter and condition; a bare name has no condition."""
    match = re.fullmatch(r"(.*?)\[(.*)\]", key.strip())
    return (match[1], level_label(match[2])) if match else (key.strip(), None)


def lookup(settings: Mapping[str, Setting], name: str, condition: str) -> Setting | None:
    by_place = {split_key(key): setting for key, setting in settings.items()}
    return by_place.get((name, condition), by_place.get((name, None)))


def check_constraints(
    fixed: Mapping[str, float],
    bounds: Mapping[str, tuple[float, float]],
    available: Iterable[tuple[Parameter, list[str] | None]],
) -> None:
    """Refuse a constraint that would silently do nothing, or that cannot hold."""
    known = {parameter.name: (parameter, conditions) for parameter, conditions in available}
    for key, values in [*((key, (value,)) for key, value in fixed.items()), *bounds.items()]:
        name, condition = split_key(key)
        if name not in known:
            raise unknown("parameter", name, known)
        parameter, conditions = known[name]
        if condition is not None and conditions is not None and condition not in conditions:
            raise unknown(f"condition of {name}", condition, conditions)
        low, *high = map(parameter.check, values)
        if high and low >= high[0]:
            raise InputError(f"The bounds of {key} are {low:g} and {high[0]:g}; expected low:high.")


class Space:
    def __init__(
        self,
        parameters: list[Parameter],
        design: Design,
        fixed: Mapping[str, float],
        bounds: Mapping[str, tuple[float, float]],
    ) -> None:
        self.parameters = parameters
        self.entries = [(p, condition) for p in parameters for condition in design.conditions(p)]
        ends = np.cumsum([0, *(len(design.conditions(p)) for p in parameters)])
        self.slices = [slice(start, end) for start, end in pairwise(ends)]
        held = [lookup(fixed, p.name, condition) for p, condition in self.entries]
        self.free = np.array([value is None for value in held])
        self._least, self._most = np.array(
            [
                lookup(bounds, p.name, condition) or p.bounds if value is None else (value, value)
                for (p, condition), value in zip(self.entries, held, strict=True)
            ],
            float,
        ).T
        self.lower, self.upper = (
            self._scaled(ends)[self.free] for ends in (self._least, self._most)
        )

    def _scaled(self, flat: Array) -> Array:
        pieces = zip(self.parameters, self.slices, strict=True)
        return np.concatenate([parameter.to_scale(flat[own]) for parameter, own in pieces])

    def flat_values(self, position: Array) -> Array:
        """Every entry's value, fixed ones included. Those at a bound are exactly at it."""
        scaled = np.zeros(len(self.entries))
        scaled[self.free] = position
        pieces = zip(self.parameters, self.slices, strict=True)
        flat = np.concatenate([parameter.from_scale(scaled[own]) for parameter, own in pieces])
        flat[self.free] += np.where(position <= self.lower, -np.inf, 0)
        flat[self.free] += np.where(position >= self.upper, np.inf, 0)
        return flat.clip(self._least, self._most)

    def belongs_to(self, parameter: Parameter) -> Array:
        return np.array([each is parameter for each, _ in self.entries])

    def upper_with(self, parameter: Parameter, most: float) -> Array:
        """The upper bounds, with one parameter's lowered if its lower bound allows."""
        own = self.belongs_to(parameter) & (self._least < most)
        return self._scaled(np.where(own, self._most.clip(max=most), self._most))[self.free]

    def unflatten(self, flat: Array) -> Values:
        return {p.name: flat[own] for p, own in zip(self.parameters, self.slices, strict=True)}

    def values(self, position: Array) -> Values:
        return self.unflatten(self.flat_values(position))

    def position(self, values: Mapping[str, Array | float]) -> Array:
        """The nearest allowed point. Parameters that are not given take a typical value."""
        flat = np.empty(len(self.entries))
        for parameter, own in zip(self.parameters, self.slices, strict=True):
            flat[own] = values.get(parameter.name, parameter.middle)
        return self._scaled(flat.clip(self._least, self._most))[self.free]
