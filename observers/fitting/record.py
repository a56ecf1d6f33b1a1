"""What is kept of one fit."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from motionsim.circular import Array
from observers.fitting.space import Space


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
    thresholds: list[dict[str, Any]] = field(default_factory=list)
    """For choices: rows of `thresholds.csv`, without the observer's name."""

    @property
    def values(self) -> dict[str, Array]:
        names = dict.fromkeys(each.parameter for each in self.fitted)
        return {
            n: np.array([each.value for each in self.fitted if each.parameter == n]) for n in names
        }


def fitted_values(space: Space, position: Array) -> list[FittedValue]:
    """A row for each entry, with no errors yet."""
    conditions, values = space.conditions, space.values(position).tolist()
    at_bound = space.free[(position <= space.lower) | (position >= space.upper)]
    return [
        FittedValue(
            parameter=parameter.name,
            condition=condition,
            value=values[entry],
            se=np.nan,
            at_bound=entry in at_bound,
            fixed=entry not in space.free,
            ci_low=np.nan,
            ci_high=np.nan,
            inseparable_from="",
            per=",".join(conditions.splits.columns[parameter.name]),
        )
        for entry, (parameter, condition) in enumerate(conditions.entries)
    ]
