"""What is kept of one fit."""

from dataclasses import dataclass, field

import numpy as np

from motionsim.circular import Array


@dataclass(frozen=True)
class FittedValue:
    """A row of `parameters.csv`."""

    parameter: str
    condition: str
    value: float
    se: float
    at_bound: bool
    fixed: bool
    ci_low: float
    ci_high: float
    inseparable_from: str
    per: str


@dataclass(frozen=True)
class Fit:
    n_trials: int
    log_likelihood: float
    fitted: list[FittedValue]
    converged: bool
    starts: int
    starts_agreed: int
    evaluations: int
    held_out_log_likelihood: float | None = None
    monte_carlo: list[float] = field(default_factory=list)
    """Each group of samples' part in the error. The standard error is their root sum of squares."""
    precision: list[tuple[str, float, float]] = field(default_factory=list)
    """Where sensory and motor noise cannot be separated: the condition, joint κ and its error."""

    @property
    def values(self) -> dict[str, Array]:
        names = dict.fromkeys(each.parameter for each in self.fitted)
        return {
            n: np.array([each.value for each in self.fitted if each.parameter == n]) for n in names
        }


def key_of_value(parameter: str, condition: str) -> str:
    """As `--fix` takes it: `lapse`, or `kappa_prior[80]`."""
    return f"{parameter}[{condition}]" if condition else parameter
