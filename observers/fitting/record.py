"""What is kept of one fit."""

from dataclasses import dataclass

import numpy as np

from observers.prediction.design import Values


@dataclass(frozen=True)
class Estimate:
    parameter: str
    condition: str
    value: float
    se: float
    at_bound: bool
    fixed: bool


@dataclass(frozen=True)
class Fit:
    n_trials: int
    log_likelihood: float
    estimates: list[Estimate]
    converged: bool
    starts: int
    starts_agreed: int
    evaluations: int
    monte_carlo: list[float]
    """Each group of samples' part in the error. The standard error is their root sum of squares."""
    held_out_log_likelihood: float | None

    @property
    def values(self) -> Values:
        names = dict.fromkeys(estimate.parameter for estimate in self.estimates)
        return {n: np.array([e.value for e in self.estimates if e.parameter == n]) for n in names}
