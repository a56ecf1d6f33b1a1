"""A number that is fitted, and the scale on which it is searched."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from motionsim import InputError
from motionsim.circular import Array


@dataclass(frozen=True)
class Parameter:
    """A number that a piece of an observer needs, and that fits search over.

    Example:
        >>> Parameter("kappa_extra", typical=(1, 50), per="prior").bounds
        (0, 10000.0)
    """

    name: str
    """As it appears in results and in `--fix`."""
    typical: tuple[float, float]
    """The range over which starting points are spread."""
    bounds: tuple[float, float] = (0, 1e4)
    """Where a fit searches unless told otherwise. If the first is negative, so may the value be."""
    most: float = 1e6
    """The largest size allowed. An unsigned parameter whose largest is 1 is a probability."""
    small: float = 0.05
    """The scale is linear below this size and logarithmic above it, so that 0 can be reached."""
    per: str | None = None
    """The trials' column whose every level has a value of its own, or several joined by commas.
    "stimulus" stands for the coherence and every `dots.` column."""
    node_spacing: float = 0.55
    """On the search scale, in tables of percepts."""
    unit: str = ""
    """For the axes of figures."""
    components: int = 0
    """If not 0, the value is an array of this length, whose conditions are numbered from 1."""
    least: float | None = None
    """The smallest value allowed, if it is not 0 or, for a signed parameter, −`most`."""

    def __post_init__(self) -> None:
        (low, high), (lowest, highest) = self.typical, self.bounds
        if not self.name.isidentifier() or self.small <= 0:
            raise InputError(f'Parameter "{self.name}" needs a plain name and a positive `small`.')
        if not (self.limits[0] <= lowest < highest and lowest <= low <= high <= highest):
            raise InputError(
                f"The typical values of {self.name}, {self.typical}, must lie in order within its "
                f"bounds, {self.bounds}."
            )
        object.__setattr__(self, "bounds", (lowest, min(highest, self.most)))

    @classmethod
    def probability(
        cls, name: str, typical: tuple[float, float] = (0.1, 0.9), per: str | None = None
    ) -> "Parameter":
        """A parameter from 0 to 1.

        Args:
            name: As it appears in results.
            typical: The range of starting points.
            per: The column whose every level has a value of its own.

        Returns:
            The parameter.
        """
        return cls(name, typical, (0, 1), 1, 0.01, per, node_spacing=1.0, unit="probability")

    @classmethod
    def signed(
        cls, name: str, typical: float, most: float, unit: str = "", components: int = 0
    ) -> "Parameter":
        """A parameter of either sign.

        Args:
            name: As it appears in results.
            typical: A usual size. Starting points lie between 0 and this.
            most: The largest size allowed.
            unit: For the axes of figures.
            components: If not 0, the value is an array of this length.

        Returns:
            The parameter.
        """
        ends = -most, most
        return cls(name, (0, typical), ends, most, 2 * typical, unit=unit, components=components)

    @property
    def limits(self) -> tuple[float, float]:
        """The smallest and largest values allowed."""
        usual = -self.most if self.bounds[0] < 0 else 0
        return usual if self.least is None else self.least, self.most

    @property
    def is_probability(self) -> bool:
        """Whether it runs from 0 to 1."""
        return self.limits == (0, 1)

    @cached_property
    def middle(self) -> float:
        """The middle of the typical range, on the search scale."""
        return float(from_scale(self, to_scale(self, self.typical).mean()))


def to_scale(parameter: Parameter, value: ArrayLike) -> Array:
    """A value's position on the parameter's search scale."""
    return scaled(np.asarray(value, float), parameter.small, parameter.is_probability)[()]


def from_scale(parameter: Parameter, position: ArrayLike) -> Array:
    """The value at a position. It is not clipped, so that a slope can be taken at a bound."""
    return unscaled(np.asarray(position, float), parameter.small, parameter.is_probability)[()]


def scaled(value: Array, small: Array | float, is_probability: Array | bool) -> Array:
    """`to_scale` for any mixture of parameters."""
    share = value.clip(0, 1)
    odds = (share + small) / (1 - share + small)
    return np.where(is_probability, np.log(odds), np.arcsinh(value / small))


def unscaled(position: Array, small: Array | float, is_probability: Array | bool) -> Array:
    """`from_scale` for any mixture of parameters."""
    probability = (1 + 2 * small) / (1 + np.exp(-position)) - small
    return np.where(is_probability, probability, small * np.sinh(position))
