"""Curves for trials whose own dots are known, so that only the observer's noise is left."""

import math
from functools import cached_property

import numpy as np

from likelihoods.curves.base import Curves, Queries, Read
from likelihoods.curves.grid import ShiftedCurves
from motionsim._support.jit import kernel
from motionsim.circular import BINS, COS, SIN, Array

_AT_ONCE = 128
_SHARPEST = 80.0  # length over noise, at which the direction is already finer than a bin


@kernel
def _weights(vectors: Array, spread: float, lengths: Array, cos: Array, sin: Array) -> Array:
    """(ring, trial, bin) for round Gaussians about the vectors.

    The direction's distribution is exact. Given the direction, two points with the length's mean
    and variance stand for it, each shared between the rings on either side.
    """
    weights = np.zeros((len(lengths), len(vectors), BINS))
    for trial, vector in enumerate(vectors):
        unit, total = max(spread, abs(vector) / _SHARPEST, 1e-300), 0.0
        for at in range(BINS):
            along = (vector.real * cos[at] + vector.imag * sin[at]) / unit
            across = (vector.imag * cos[at] - vector.real * sin[at]) / unit
            if along < -6 or abs(across) > 7:
                continue
            bell = math.exp(-along * along / 2) / math.sqrt(2 * math.pi)
            below = math.erfc(-along / math.sqrt(2)) / 2
            scale = bell + along * below
            mass = scale * math.exp(-across * across / 2)
            total += mass
            if len(lengths) == 1:
                weights[0, trial, at] = mass
                continue
            mean = ((1 + along**2) * below + along * bell) / scale
            square = ((3 + along**2) * along * below + (2 + along**2) * bell) / scale
            for side in (-1, 1):
                length = unit * (mean + side * math.sqrt(max(square - mean * mean, 0)))
                outer = min(max(np.searchsorted(lengths, length), 1), len(lengths) - 1)
                share = (length - lengths[outer - 1]) / (lengths[outer] - lengths[outer - 1])
                share = min(max(share, 0), 1)
                weights[outer, trial, at] += mass * share / 2
                weights[outer - 1, trial, at] += mass * (1 - share) / 2
        weights[:, trial] /= total
    return weights


class _SomeTrials(ShiftedCurves):
    def __init__(self, log_curves: Array, lengths: Array, vectors: Array, spread: float) -> None:
        self.log_curves, self._lengths, self._trials = log_curves, lengths, (vectors, spread)

    @cached_property
    def weights(self) -> Array:  # type: ignore[override]
        return _weights(*self._trials, self._lengths, COS, SIN)

    @cached_property
    def _peaks(self) -> Array:
        if self.log_curves.argmax(axis=1).any():
            return super()._peaks
        return _weights(*self._trials, self._lengths[:1], COS, SIN)[0]

    def _step(self, flat: Array) -> int:
        return 1


class ShownCurves(Curves):
    """The rings of `usual`, met by each trial's own vector plus noise of size `spread`.

    A query's stimulus is the trial, whose vector is measured from its direction of motion.
    """

    def __init__(self, usual: ShiftedCurves, lengths: Array, vectors: Array, spread: float) -> None:
        self._usual, self._lengths, self._vectors, self._spread = usual, lengths, vectors, spread
        self._warped: Array | None = None

    def kappas(self) -> Array:
        return self._usual.kappas()

    def warped(self, directions: Array) -> Curves:
        other = ShownCurves(self._usual, self._lengths, self._vectors, self._spread)
        other._warped = directions
        return other

    def answer(self, read: Read, queries: Queries) -> Array:
        found = []
        for start in range(0, len(queries.stimuli), _AT_ONCE):
            some = queries.part(slice(start, start + _AT_ONCE))
            trials, stimuli = np.unique(some.stimuli, return_inverse=True)
            curves: Curves = _SomeTrials(
                self._usual.log_curves, self._lengths, self._vectors[trials], self._spread
            )
            curves = curves if self._warped is None else curves.warped(self._warped)
            found.append(curves.answer(read, some._replace(stimuli=stimuli)))
        return np.concatenate(found)
