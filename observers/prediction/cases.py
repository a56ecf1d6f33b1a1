"""Trials as arrays, with identical trials counted rather than repeated."""

from dataclasses import dataclass

import numpy as np

from likelihoods import Stimulus
from motionsim.circular import BINS, DEGREES, Array, difference, nearest_bin
from observers.pipeline.reports import Situation
from observers.trials import Trials


def distinct(*columns: Array) -> tuple[Array, Array]:
    """The first place of each distinct row, in order, and each row's rank."""
    code = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        if column.dtype.kind == "f":
            column = np.unique(column, return_inverse=True)[1]
        if code.max() > 2**32:
            code = np.unique(code, return_inverse=True)[1]
        code = code * (column.max() + 1) + column
    return np.unique(code, return_index=True, return_inverse=True)[1:]


@dataclass(frozen=True)
class Cases:
    """A case is a distinct combination of all that an observer's probability depends on.

    Arrays have an entry for each case, and angles are in bins.
    """

    stimuli: list[Stimulus]
    shares: Array
    """Each stimulus's share of the subject's trials."""
    stimulus: Array
    prior: Array
    """Which value of `kappa_prior` applies."""
    earlier: Array
    """The block's earlier trials, if the observer learns."""
    situation: Situation
    low: Array
    high: Array
    """The ends of the interval that the response stands for."""
    shown: Array
    """(case, channel): the vectors that its own dots gave, or no channels if those are unknown."""

    def outcomes(self) -> tuple[Array, Array, Array]:
        """Every possible response, and the ends of its interval, each as (outcome, case or 1)."""
        if self.situation.options.size:
            return self.situation.options, *nearest_to(self.situation.options)
        return DEGREES[:, None], DEGREES[:, None] - 0.5, DEGREES[:, None] + 0.5


def nearest_to(options: Array) -> tuple[Array, Array]:
    """For options (option, case), the ends of the arc that is nearer to each than to any other."""
    gaps = (options[:, None] - options) % 360
    gaps[np.diag_indices(len(options))] = 360
    return options - gaps.min(axis=1) / 2, options + gaps.min(axis=0) / 2


def angles_of(trials: Trials, remembers: bool, responses: bool) -> Array:
    """Bins as (angle, trial): the prior's mean, the direction, the previous direction and estimate,
    the estimate, and any options. Those that are not wanted are the same on every trial."""
    table, scale = trials.table, BINS / trials.period
    previous = np.full((2, len(trials)), np.nan)
    if remembers:
        previous[:] = trials.previous("direction"), trials.previous("estimate")
    degrees = [table["direction"], *previous, table["estimate"] * responses, *trials.options().T]
    bins = np.round(scale * np.array(degrees, float), 6)
    if not trials.has_choices:  # a choice can turn on a fraction of a degree
        bins = np.rint(bins)
    return np.vstack([nearest_bin(scale * table["prior_mean"]), bins % BINS])


def situation_of(angles: Array, period: int) -> tuple[Situation, Array, Array]:
    """From `angles_of`: the situation, and the ends of the interval of each response."""
    (mean, direction, before, answered, estimate), options = angles[:5].copy(), angles[5:]
    low, high = estimate - 0.5, estimate + 0.5
    if options.size:
        chosen = np.abs(difference(options, estimate)).argmin(axis=0), np.arange(len(estimate))
        low, high = (end[chosen] for end in nearest_to(options))
    return Situation(period, direction, mean, before, answered, options), low, high
