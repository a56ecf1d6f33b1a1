"""What every set of curves can do. Each operation answers many queries, as (query, bin)."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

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

    def part(self, rows: slice) -> "Queries":
        """Some of the queries, with only the priors that they use."""
        used = np.bincount(self.priors[rows], minlength=len(self.log_priors)) > 0
        priors = used.cumsum()[self.priors[rows]] - 1
        return Queries(self.log_priors[used], priors, self.stimuli[rows], self.directions[rows])


Read = Callable[["Curves", Queries], Array]


class Curves:
    """The likelihood curves that an observer meets, and how often each stimulus gives each."""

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
    """One set for each stimulus."""

    def __init__(self, sets: Sequence[Curves]) -> None:
        self.sets = sets

    def warped(self, directions: Array) -> Curves:
        return SeparateCurves([each.warped(directions) for each in self.sets])

    def kappas(self) -> Array:
        return np.concatenate([each.kappas() for each in self.sets])

    def answer(self, read: Read, queries: Queries) -> Array:
        edges = np.searchsorted(queries.stimuli, np.arange(len(self.sets) + 1))
        alone = queries._replace(stimuli=0 * queries.stimuli)
        return np.concatenate(
            [
                curves.answer(read, alone.part(slice(start, stop)))
                for curves, (start, stop) in zip(self.sets, pairwise(edges), strict=True)
                if start < stop
            ]
        )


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
        return self._where(mean_direction, queries, (queries.log_priors != turned).any(axis=1))

    def sample(self, queries: Queries) -> Array:
        return np.exp(queries.log_priors)[queries.priors]

    def read(self, statistic: Statistic, queries: Queries) -> Array:
        return self._where(statistic, queries, np.ptp(queries.log_priors, axis=1) > 0)

    def _where(self, statistic: Statistic, queries: Queries, defined: Array) -> Array:
        masses = np.array([histogram(angle) for angle in statistic(np.exp(queries.log_priors))])
        return np.where(defined[:, None], masses, 1 / BINS)[queries.priors]
