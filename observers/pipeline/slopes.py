"""Values that carry their slopes, so that one pass through an observer gives its gradient.

A fit nudges every free parameter a little. A slope here is the change that one such nudge makes.
Arithmetic passes slopes on by the chain rule, and `differenced` passes them through any other
function by calling it again. So no piece of an observer needs a derivative.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

import numpy as np

from motionsim.circular import Array

Slopes = dict[Hashable, Any]
"""For each nudge, the change in a value. It is 0 for a nudge that is not listed."""


class Sloped:
    """A number or an array, with its slopes, which broadcast to its shape."""

    __slots__ = ("slopes", "value")
    __array_ufunc__ = None  # so that `array * sloped` is left to this class

    def __init__(self, value: Any, slopes: Slopes | None = None) -> None:
        self.value, self.slopes = value, slopes or {}

    def nudged(self, nudge: Hashable) -> Any:
        """The value after one nudge."""
        return self.value + self.slopes[nudge] if nudge in self.slopes else self.value

    def map(self, linear: Callable[[Array], Array]) -> "Sloped":
        """Apply a linear function of the whole array, such as a sum or a selection."""
        shape = np.shape(self.value)
        slopes = {
            nudge: linear(slope if np.shape(slope) == shape else np.broadcast_to(slope, shape))
            for nudge, slope in self.slopes.items()
        }
        return Sloped(linear(self.value), slopes)

    def __getitem__(self, index: Any) -> "Sloped":
        return self.map(lambda array: array[index])

    def __add__(self, other: Any) -> "Sloped":
        other = sloped(other)
        return Sloped(self.value + other.value, _added(self.slopes, other.slopes))

    def __neg__(self) -> "Sloped":
        return Sloped(-self.value, {nudge: -slope for nudge, slope in self.slopes.items()})

    def __sub__(self, other: Any) -> "Sloped":
        return self + -other

    def __rsub__(self, other: Any) -> "Sloped":
        return -self + other

    def __mul__(self, other: Any) -> "Sloped":
        other = sloped(other)
        slopes = _added(scaled(self.slopes, other.value), scaled(other.slopes, self.value))
        return Sloped(self.value * other.value, slopes)

    __radd__, __rmul__ = __add__, __mul__


def sloped(value: Any) -> Sloped:
    """A constant has no slopes."""
    return value if isinstance(value, Sloped) else Sloped(value)


def scaled(slopes: Slopes, factor: Any) -> Slopes:
    return {nudge: slope * factor for nudge, slope in slopes.items()}


def _added(first: Slopes, second: Slopes) -> Slopes:
    total = first | second
    for nudge in first.keys() & second.keys():
        total[nudge] = first[nudge] + second[nudge]
    return total


def nudges_of(inputs: Iterable[Sloped]) -> list[Hashable]:
    """Those that change any of the inputs, in a repeatable order."""
    return list(dict.fromkeys(nudge for given in inputs for nudge in given.slopes))


def differenced(function: Callable[..., Any], *inputs: Sloped) -> Sloped:
    """Call a function of plain arrays, and call it again for each nudge to find its slopes."""
    value = function(*(given.value for given in inputs))
    slopes = {
        nudge: function(*(given.nudged(nudge) for given in inputs)) - value
        for nudge in nudges_of(inputs)
    }
    return Sloped(value, slopes)


def joined(pieces: Sequence[Sloped], axis: int) -> Sloped:
    """Arrays end to end, as by `np.concatenate`."""
    if len(pieces) == 1:
        return pieces[0]

    def slope_of(piece: Sloped, nudge: Hashable) -> Array:
        slope = piece.slopes.get(nudge, 0.0)
        return slope if np.shape(slope) == piece.value.shape else np.full(piece.value.shape, slope)

    slopes = {
        nudge: np.concatenate([slope_of(piece, nudge) for piece in pieces], axis)
        for nudge in nudges_of(pieces)
    }
    return Sloped(np.concatenate([piece.value for piece in pieces], axis), slopes)
