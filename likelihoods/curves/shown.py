"""Curves for trials whose own dots are known, so that only the observer's noise is left."""

import math
from functools import cached_property

import numpy as np

from likelihoods.curves.base import Curves, Queries, Read
from likelihoods.curves.shifts import ShiftedCurves
from motionsim._support.jit import kernel
from motionsim.circular import BINS, COS, SIN, Array

_AT_ONCE = 128
_SHARPEST = 80.0  # length over noise, at which the direction is already finer than a bin
_MOST_RINGS = 64


@kernel
def _weights(vectors: Array, spread: float, lengths: Array, cos: Array, sin: Array) -> Array:
    """(ring, trial, bin) for round Gaussians about the vectors, on evenly spaced rings.

    The direction's distribution is exact. So is the length's, unless it is narrower than a ring.
    """
    weights, shares = np.zeros((len(lengths), len(vectors), BINS)), np.ones(len(lengths))
    gap = 2 * lengths[0]
    radial = max(spread, 0.6 * gap)
    for trial, vector in enumerate(vectors):
        unit, total = max(spread, abs(vector) / _SHARPEST, 1e-300), 0.0
        for at in range(BINS):
            centre = vector.real * cos[at] + vector.imag * sin[at]
            along, across = centre / unit, (vector.imag * cos[at] - vector.real * sin[at]) / unit
            if along < -6 or abs(across) > 7:
                continue
            bell = math.exp(-along * along / 2) / math.sqrt(2 * math.pi)
            mass = (bell + along * math.erfc(-along / math.sqrt(2)) / 2) * math.exp(
                -(across**2) / 2
            )
            total += mass
            if len(lengths) == 1:
                weights[0, trial, at] = mass
                continue
            first = max(int((centre - 5 * radial) / gap), 0)
            stop = min(int((max(centre, 0) + 5 * radial) / gap) + 1, len(lengths))
            for ring in range(first, stop):
                shares[ring] = lengths[ring] * math.exp(
                    -(((lengths[ring] - centre) / radial) ** 2) / 2
                )
            mass /= shares[first:stop].sum()
            for ring in range(first, stop):
                weights[ring, trial, at] = mass * shares[ring]
        weights[:, trial] /= total
    return weights


def _even_rings(
    log_curves: Array, lengths: Array, vectors: Array, spread: float
) -> tuple[Array, Array]:
    """The curves again, and their lengths, on rings that are close enough for this little noise."""
    from scipy.interpolate import PchipInterpolator

    reach = np.abs(vectors).max() + 5 * spread or lengths[0]
    gap = np.hypot(spread / 2, reach / _MOST_RINGS)
    even = gap * (np.arange(int(reach / gap) + 2) + 0.5)
    known = PchipInterpolator(np.append(0, lengths), np.vstack([np.zeros(BINS), log_curves]))
    within = even.clip(max=lengths[-1])  # beyond it, a log curve grows in step with the length
    return known(within) * (even / within)[:, None], even


class _SomeTrials(ShiftedCurves):
    continuous = True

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

    def _steps(self, curvature: float = 0, rough: bool = False, stretch: float = 1) -> Array:
        return np.ones(len(self.log_curves), int)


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
        rings = _even_rings(self._usual.log_curves, self._lengths, self._vectors, self._spread)
        for start in range(0, len(queries.stimuli), _AT_ONCE):
            some = queries.part(slice(start, start + _AT_ONCE))
            trials, stimuli = np.unique(some.stimuli, return_inverse=True)
            curves: Curves = _SomeTrials(*rings, self._vectors[trials], self._spread)
            curves = curves if self._warped is None else curves.warped(self._warped)
            found.append(curves.answer(read, some._replace(stimuli=stimuli)))
        return np.concatenate(found)
