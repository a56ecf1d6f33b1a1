"""The parameters that observers can have, and the scales on which they are searched."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from likelihoods.motion_energy.decoded import MOST_NOISE, NOISE_SCALE
from motionsim._support.errors import InputError
from motionsim.circular import Array


@dataclass(frozen=True)
class Parameter:
    name: str
    typical: tuple[float, float]
    """The range over which starting points are spread."""
    bounds: tuple[float, float] = (0, 1e4)
    """Where a fit searches unless told otherwise."""
    most: float = 1e6
    """The largest value allowed. If it is 1, the parameter is a probability."""
    small: float = 0.05
    """The scale is linear below this size and logarithmic above it, so that 0 can be reached."""
    per: Literal["coherence", "prior"] | None = None
    """The column whose every level has a value of its own."""
    node_spacing: float = 0.55
    """On the search scale, in tables of percepts."""

    @classmethod
    def probability(cls, name: str, typical: tuple[float, float] = (0.1, 0.9)) -> "Parameter":
        return cls(name, typical, bounds=(0, 1), most=1, small=0.01, node_spacing=1.0)

    def to_scale(self, value: ArrayLike) -> Array:
        value = np.asarray(value, float)
        if self.most == 1:
            return np.log((value + self.small) / (1 - value + self.small))
        return np.arcsinh(value / self.small)

    def from_scale(self, position: ArrayLike) -> Array:
        """Not clipped, so that a derivative can be taken at a bound."""
        position = np.asarray(position, float)
        if self.most == 1:
            return (1 + 2 * self.small) / (1 + np.exp(-position)) - self.small
        return self.small * np.sinh(position)

    def error(self, value: float, on_scale: float) -> float:
        """A standard error in the parameter's own units."""
        ends = self.from_scale(self.to_scale(value) + np.array([-1e-4, 1e-4]))
        return float(on_scale * (ends[1] - ends[0]) / 2e-4)

    @property
    def middle(self) -> float:
        return float(self.from_scale(self.to_scale(self.typical).mean()))

    def check(self, value: float) -> float:
        if not 0 <= value <= self.most:
            raise InputError(
                f"{self.name} is {value:g}; expected a number from 0 to {self.most:g}."
            )
        return float(value)


KAPPA_PRIOR = Parameter("kappa_prior", (0.3, 20), per="prior")
KAPPA_MOTOR = Parameter("kappa_motor", (8, 200))
LAPSE = Parameter("lapse", (0.005, 0.15), bounds=(1e-6, 1), most=1, small=1e-3)
TAU = Parameter("tau", (2, 60), bounds=(0, 1e3), small=1)
OF_EVIDENCE = {
    parameter.name: parameter
    for parameter in (
        Parameter("kappa_evidence", (1, 40), per="coherence"),
        Parameter("kappa_dot", (0.9, 2), bounds=(0.1, 200), node_spacing=0.45),
        Parameter("noise", (0.02, 0.2), bounds=(0, MOST_NOISE), most=MOST_NOISE, small=NOISE_SCALE),
    )
}
