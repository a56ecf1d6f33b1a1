"""What a search climbs: a height at every position within some bounds."""

from copy import copy
from typing import NamedTuple, Protocol, Self

import numpy as np

from motionsim.circular import Array


class Point(NamedTuple):
    value: float
    position: Array


class Slope(NamedTuple):
    gradient: Array
    information: Array
    """An estimate of the curvature that is never negative."""


def highest(points: list[Point]) -> Point:
    return max(points, key=lambda point: point.value)


class Surface:
    lower: Array
    upper: Array
    typical: Array
    """A position of ordinary values, where no coordinate is on a plateau."""

    def value(self, position: Array) -> float:
        raise NotImplementedError

    def slope(self, position: Array) -> Slope:
        raise NotImplementedError

    def point(self, position: Array) -> Point:
        """The nearest position within the bounds, and its height."""
        position = np.minimum(np.maximum(position, self.lower), self.upper)
        return Point(self.value(position), position)

    def within(self, lower: Array, upper: Array) -> Self:
        """The same surface with other bounds."""
        other = copy(self)
        other.lower, other.upper = lower, upper
        return other

    def unblocked(self, position: Array, direction: Array) -> Array:
        """Which coordinates would not push against a bound by moving in this direction."""
        down, up = position > self.lower, position < self.upper
        return (down | (direction > 0)) & (up | (direction < 0))


class Penalty(Protocol):
    def value(self, position: Array) -> float: ...

    def slope(self, position: Array) -> Slope: ...


class WithPenalty(Surface):
    """A surface with another term added to it."""

    def __init__(self, surface: Surface, penalty: Penalty) -> None:
        self.lower, self.upper, self.typical = surface.lower, surface.upper, surface.typical
        self._terms = surface, penalty

    def value(self, position: Array) -> float:
        return sum(term.value(position) for term in self._terms)

    def slope(self, position: Array) -> Slope:
        first, second = (term.slope(position) for term in self._terms)
        return Slope(first.gradient + second.gradient, first.information + second.information)
