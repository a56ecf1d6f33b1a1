"""One subject's trials as arrays, with identical trials counted rather than repeated."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from motionsim._support import limits
from motionsim._support.settings import as_text
from motionsim.circular import BINS, Array
from observers.parameters import Parameter
from observers.trials import Trials

Values = dict[str, Array]
"""Each parameter's value in each of its conditions."""


def distinct(*columns: Array) -> tuple[Array, Array]:
    """The first place of each distinct row of whole numbers, in order, and each row's rank."""
    code = np.ravel_multi_index(columns, [column.max() + 1 for column in columns])
    _, first, rank = np.unique(code, return_index=True, return_inverse=True)
    return first, rank


@dataclass(frozen=True)
class Design:
    """Arrays have an entry for each case: a distinct combination of stimulus and response."""

    coherences: list[Any]
    priors: list[str]
    period: int
    has_prior: bool
    coherence: Array
    prior: Array
    mean: Array
    earlier: Array
    direction: Array
    estimate: Array
    case_of_trial: Array

    @staticmethod
    def check_size(trials: Trials) -> None:
        limits.CONDITIONS.check(trials.table.groupby(["coherence", "prior"]).ngroups)

    @classmethod
    def of(cls, trials: Trials, learning: bool) -> "Design":
        cls.check_size(trials)
        table = trials.table
        levels = [trials.levels(column) for column in ("coherence", "prior")]
        columns = [
            pd.Index(levels[0]).get_indexer(table["coherence"]),
            pd.Index(levels[1]).get_indexer(table["prior"]),
            trials.bins("prior_mean"),
            table["trial"].to_numpy().clip(max=limits.ROWS.most) * learning,
            trials.bins("direction"),
            trials.bins("estimate"),
        ]
        first, rank = distinct(*columns)
        coherence, prior, mean, earlier, direction, estimate = (c[first] for c in columns)
        return cls(
            levels[0], levels[1], trials.period, trials.has_prior,
            coherence, prior, mean % BINS, earlier, direction, estimate, rank,
        )  # fmt: skip

    def coarsened(self) -> "Design":
        """With many directions, each moved to a multiple of ten bins from its prior's mean."""
        if len(np.unique(self.direction)) <= BINS // 10:
            return self
        offsets = 10 * np.rint((self.direction - self.mean) / 10).astype(int)
        return replace(self, direction=(self.mean + offsets) % BINS)

    def counts(self, chosen: Array | slice = slice(None)) -> Array:
        """How many of the chosen trials each case stands for."""
        return np.bincount(self.case_of_trial[chosen], minlength=len(self.estimate)).astype(float)

    def conditions(self, parameter: Parameter) -> list[str]:
        levels = {"coherence": self.coherences, "prior": self.priors, None: [""]}
        return [as_text(level) for level in levels[parameter.per]]

    def condition_of_case(self, parameter: Parameter) -> Array:
        return getattr(self, parameter.per) if parameter.per else np.zeros_like(self.prior)
