"""What every set of curves can do. Each operation answers many queries, as (query, bin)."""

from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from likelihoods.curves.kernels import PRIORS_AT_ONCE
from motionsim.circular import (
    BINS,
    COS,
    SIN,
    Array,
    histogram,
    kappa_from_resultant,
    mean_direction,
)

Statistic = Callable[[Array], Array]
"""Maps posteriors (curve, bin) to directions in degrees."""


class Queries(NamedTuple):
    """Stimulus `stimuli[i]` moving in `directions[i]`, seen under `log_priors[priors[i]]`.

    They are in order of stimulus, and then of prior.
    """

    log_priors: Array
    priors: Array
    stimuli: Array
    directions: Array

    def part(self, rows: slice | Array) -> "Queries":
        """Some of the queries, without the priors that they do not use, if there are many."""
        log_priors, priors = self.log_priors, self.priors[rows]
        if len(log_priors) > PRIORS_AT_ONCE:
            used = np.bincount(priors, minlength=len(log_priors)) > 0
            log_priors, priors = log_priors[used], used.cumsum()[priors] - 1
        return Queries(log_priors, priors, self.stimuli[rows], self.directions[rows])


Read = Callable[["Curves", Queries], Array]
"""A read-out: it gives the distribution of the percept for each query, as (query, bin)."""


class Curves:
    """The likelihood curves that an observer meets, and how often each stimulus gives each.

    Ask through `answer`, which hands the read-out a set that has the methods from `peak` on. This
    class itself serves read-outs that use only the prior.
    """

    def answer(self, read: Read, queries: Queries) -> Array:
        """Apply a read-out. Sets that are made of others pass it on to them."""
        return read(self, queries)

    def warped(self, directions: Array) -> "Curves":
        """The same, for senses that work on `directions[θ]` in place of θ."""
        raise NotImplementedError

    def kappas(self) -> Array:
        """For each stimulus, the concentration of the likelihood's peak around the motion."""
        raise NotImplementedError

    def peak(self, queries: Queries) -> Array:
        """Where the likelihood peaks."""
        raise NotImplementedError

    def mode(self, queries: Queries) -> Array:
        """Where the posterior peaks."""
        raise NotImplementedError

    def mean(self, queries: Queries) -> Array:
        """Where the posterior's circular mean lies."""
        raise NotImplementedError

    def sample(self, queries: Queries) -> Array:
        """Where a draw from the posterior lands."""
        raise NotImplementedError

    def read(self, statistic: Statistic, queries: Queries) -> Array:
        """Where any statistic of the posterior lands."""
        raise NotImplementedError


def concentration(errors: Array) -> Array:
    """κ of the von Mises with the mean resultant length of each distribution (…, bin)."""
    return kappa_from_resultant(np.hypot(errors @ COS, errors @ SIN))


class SeparateCurves(Curves):
    """Several sets of curves, each of which serves the next few stimuli."""

    def __init__(self, sets: Sequence[Curves], sizes: Sequence[int] | None = None) -> None:
        """`sizes` is how many stimuli each set serves, if not one."""
        self.sets, self._sizes = sets, sizes or [1] * len(sets)

    def warped(self, directions: Array) -> Curves:
        return SeparateCurves([curves.warped(directions) for curves in self.sets], self._sizes)

    def kappas(self) -> Array:
        return np.concatenate([curves.kappas() for curves in self.sets])

    def answer(self, read: Read, queries: Queries) -> Array:
        first_stimuli = [0, *accumulate(self._sizes)]
        first_rows = queries.stimuli.searchsorted(first_stimuli).tolist()
        masses = []
        for index, curves in enumerate(self.sets):
            start, stop = first_rows[index : index + 2]
            if start < stop:
                part = queries.part(slice(start, stop))
                renumbered = part._replace(stimuli=part.stimuli - first_stimuli[index])
                masses.append(curves.answer(read, renumbered))
        return np.concatenate(masses)


class FlatCurves(Curves):
    """No evidence at all: the posterior is exactly the prior, and ties are broken at random."""

    def __init__(self, stimuli: int = 1) -> None:
        self._stimuli = stimuli

    def warped(self, directions: Array) -> Curves:
        return self

    def kappas(self) -> Array:
        return np.zeros(self._stimuli)

    def peak(self, queries: Queries) -> Array:
        return np.full((len(queries.priors), BINS), 1 / BINS)

    def mode(self, queries: Queries) -> Array:
        tops = queries.log_priors == queries.log_priors.max(axis=1, keepdims=True)
        return (tops / tops.sum(axis=1, keepdims=True))[queries.priors]

    def mean(self, queries: Queries) -> Array:
        # A prior that a half turn leaves unchanged has no mean.
        turned = np.roll(queries.log_priors, BINS // 2, axis=1)
        has_mean = (queries.log_priors != turned).any(axis=1)
        return self._of_priors(mean_direction, queries, has_mean)

    def sample(self, queries: Queries) -> Array:
        return np.exp(queries.log_priors)[queries.priors]

    def read(self, statistic: Statistic, queries: Queries) -> Array:
        return self._of_priors(statistic, queries, np.ptp(queries.log_priors, axis=1) > 0)

    def _of_priors(self, statistic: Statistic, queries: Queries, defined: Array) -> Array:
        """Where a statistic of each query's prior lands: anywhere, unless it is `defined`."""
        masses = np.array([histogram(angle) for angle in statistic(np.exp(queries.log_priors))])
        return np.where(defined[:, None], masses, 1 / BINS)[queries.priors]
