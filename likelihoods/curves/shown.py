"""Curves for trials whose own dots are known, so that only the observer's noise is left."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from likelihoods.curves.base import Curves, Queries, Read
from likelihoods.curves.shifts import RingCurves, Rings, Warp, WarpedCurves
from motionsim._support.jit import kernel
from motionsim.circular import BINS, COS, SIN, Array

_QUERIES_AT_ONCE = 128  # each has weights on every ring, so this bounds the memory
_SHARPEST = 80.0  # length over noise, at which the direction is already finer than a bin
_MOST_RINGS = 80  # reached when there is no noise
_REACH = 5.0  # standard deviations of the noise beyond which a vector needs no ring
_LEAST_SPREAD = 0.6  # in gaps between rings; with less, a length would snap to the nearest ring
_FAR_BEHIND, _FAR_ASIDE = 6.0, 7.0  # standard deviations at which a direction has no mass to add


@kernel
def _direction_masses(vectors: Array, spread: float) -> Array:
    """The distribution (trial, bin) of each vector's direction, once round noise is added."""
    masses = np.zeros((len(vectors), BINS))
    for trial, vector in enumerate(vectors):
        unit = max(spread, abs(vector) / _SHARPEST, 1e-300)
        for place in range(BINS):
            along = (vector.real * COS[place] + vector.imag * SIN[place]) / unit
            across = (vector.imag * COS[place] - vector.real * SIN[place]) / unit
            if along < -_FAR_BEHIND or abs(across) > _FAR_ASIDE:
                continue
            bell = math.exp(-(along**2) / 2) / math.sqrt(2 * math.pi)
            below = math.erfc(-along / math.sqrt(2)) / 2
            masses[trial, place] = (bell + along * below) * math.exp(-(across**2) / 2)
        masses[trial] /= masses[trial].sum()
    return masses


@kernel
def _ring_weights(vectors: Array, spread: float, lengths: Array) -> Array:
    """(ring, trial, bin) for round Gaussians about the vectors, on evenly spaced rings.

    The direction's distribution is exact. So is the length's, unless it is narrower than a ring.
    """
    masses, gap = _direction_masses(vectors, spread), lengths[1] - lengths[0]
    weights, shares = np.zeros((len(lengths), len(vectors), BINS)), np.empty(len(lengths))
    radial = max(spread, _LEAST_SPREAD * gap)
    for trial, vector in enumerate(vectors):
        for place in range(BINS):
            if masses[trial, place] == 0:
                continue
            centre = vector.real * COS[place] + vector.imag * SIN[place]
            first = max(int((centre - _REACH * radial) / gap), 0)
            stop = min(int((max(centre, 0) + _REACH * radial) / gap) + 1, len(lengths))
            total = 0.0
            for ring in range(first, stop):
                distance = (lengths[ring] - centre) / radial
                shares[ring] = lengths[ring] * math.exp(-(distance**2) / 2)
                total += shares[ring]
            for ring in range(first, stop):
                weights[ring, trial, place] = masses[trial, place] / total * shares[ring]
    return weights


@dataclass(frozen=True, eq=False)
class ShownCurves(Curves):
    """Rings that are met by each trial's own vector, plus round noise.

    A query's stimulus is the trial. Its percepts do not depend on the other trials, because its
    rings follow from what the observer expects, and from its own length if that is unusual.
    """

    usual: Curves
    """The curves for the stimuli when their dots are not known, which give the `kappas`."""
    log_curves_at: Callable[[Array], Array]
    """Gives the log curves (length, bin) for vectors of these lengths."""
    usual_length: float
    """A length that few vectors exceed, among the stimuli that the observer expects."""
    vectors: Array
    """Each trial's vector as a complex number, measured from its direction of motion."""
    spread: float
    """The standard deviation of the noise, on either axis."""
    warp: Warp | None = None

    def kappas(self) -> Array:
        return self.usual.kappas()

    def warped(self, directions: Array) -> Curves:
        return replace(self, warp=Warp(directions))

    def answer(self, read: Read, queries: Queries) -> Array:
        # A longer vector than usual gets rings that reach twice as far, or four times, and so on.
        excess = np.maximum(np.abs(self.vectors[queries.stimuli]) / self.usual_length, 1)
        longest = self.usual_length * 2 ** np.ceil(np.log2(excess))
        masses = np.empty((len(longest), BINS))
        for length in np.unique(longest):
            lengths = self._ring_lengths(length)
            log_curves = self.log_curves_at(lengths)
            alike = np.flatnonzero(longest == length)
            for rows in np.split(alike, range(_QUERIES_AT_ONCE, len(alike), _QUERIES_AT_ONCE)):
                batch = queries.part(rows)
                trials, stimuli = np.unique(batch.stimuli, return_inverse=True)
                curves = self._rings(log_curves, lengths, self.vectors[trials])
                masses[rows] = curves.answer(read, batch._replace(stimuli=stimuli))
        return masses

    def _ring_lengths(self, longest: float) -> Array:
        """Even steps that are close enough for this little noise, for vectors up to this long."""
        reach = longest + _REACH * self.spread
        gap = np.hypot(self.spread / 2, reach / _MOST_RINGS)
        return gap * (np.arange(int(reach / gap) + 2) + 0.5)

    def _rings(self, log_curves: Array, lengths: Array, vectors: Array) -> Curves:
        """The curves for a few trials, each of which is a stimulus."""

        def build() -> Rings:
            return Rings(log_curves, _ring_weights(vectors, self.spread, lengths))

        peaks = None
        if not log_curves.argmax(axis=1).any():  # each curve peaks at the vector's own direction
            peaks = partial(_direction_masses, vectors, self.spread)
        rings = RingCurves(build, peaks, single_trials=True)
        return rings if self.warp is None else WarpedCurves(rings, self.warp)
