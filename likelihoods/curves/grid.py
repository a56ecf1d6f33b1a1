"""Curves for evidence that lies on a grid: one or more rings, each of 360 directions."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from likelihoods.curves.base import Curves, Queries, Read, Statistic
from likelihoods.curves.kernels import deposit, ring_modes, ring_resultants, share_jumps
from likelihoods.curves.posteriors import draws, posteriors, sharpness, underflow
from likelihoods.curves.smear import smear
from motionsim.circular import BINS, DEGREES, Array, mirror

_NEGLIGIBLE = {False: 1e-9, True: 1e-6}  # a ring met this rarely is skipped, in a search or not
_LANES = 32
_MATRICES_AT_ONCE = 4
_ANGLES_AT_ONCE = 4_000  # rings × priors
Angles = Callable[[Array, int, int, Array], Array]
"""From rings' log curves, their stride, a count of evidence and the priors, to the percepts
(ring, prior, evidence). The curves and priors may have only every few bins."""


class GridCurves(Curves):
    """The kernels read evidence e's curve at −θ as `flat[θ * stride + e]`, so they are given
    mirrored priors, and return mirrored angles."""

    stride: int
    weights: Array
    """(ring, pattern, bin): how often each evidence is met. Each pattern sums to 1."""

    coarse = False
    """Whether it only guides a search, and so may skip bins of the evidence."""

    def _log_flats(self, rings: slice) -> Array:
        raise NotImplementedError

    def _patterns(self, queries: Queries) -> tuple[Array, Array]:
        """Each query's pattern of weights, and the bins by which that is turned."""
        raise NotImplementedError

    def _matrix(self, flat: Array, step: int = 1) -> Array:
        """(evidence, θ), for every `step`th evidence."""
        return sliding_window_view(flat, BINS)[
            -DEGREES * self.stride % (BINS * self.stride), ::step
        ].T

    @cached_property
    def _met(self) -> Array:
        return self.weights.sum(axis=-1) > _NEGLIGIBLE[self.coarse]

    @property
    def cells(self) -> Array:
        """The weights to use when each ring is spread over the lengths that it stands for."""
        return self.weights

    def _mirrors(self, log_priors: Array) -> bool:
        """Whether mirrored evidence gives mirrored posteriors."""
        return False

    def _meetings(self, queries: Queries) -> tuple[Array, Array]:
        """The queries' patterns on each ring, or −1 where they never meet it, and their turns."""
        patterns, turns = self._patterns(queries)
        return np.where(self._met[:, patterns], patterns, -1), turns

    def answer(self, read: Read, queries: Queries) -> Array:
        pieces = 1 + len(self.weights) * len(queries.log_priors) // _ANGLES_AT_ONCE
        if pieces == 1:
            return read(self, queries)
        step = -(-len(queries.priors) // pieces)
        starts = range(0, len(queries.priors), step)
        return np.concatenate([read(self, queries.part(slice(s, s + step))) for s in starts])

    def _count(
        self, angles_of: Angles, queries: Queries, symmetric: bool, jumps: bool = False
    ) -> Array:
        """If `angles_of` is `symmetric`, it mirrors with the posterior, and may skip bins."""
        (patterns, turns), priors = self._meetings(queries), queries.priors
        masses, mirrored = np.zeros((len(priors), BINS)), mirror(queries.log_priors)
        step = self._step(sharpness(mirrored).max(), share=0.25) if self.coarse and symmetric else 1
        bins, batch = BINS // step, len(patterns) if self.stride == 1 else _MATRICES_AT_ONCE
        count = bins
        if symmetric and self._mirrors(mirrored):  # a little past half, in whole vector registers
            count = min((bins // 2 // _LANES + 1) * _LANES, bins)
        angles = np.empty((len(patterns), len(mirrored), bins))
        for rings in (slice(start, start + batch) for start in range(0, len(patterns), batch)):
            own, flats = angles[rings], self._log_flats(rings)
            own[..., :count] = angles_of(
                *self._every(flats, step), count, mirrored[:, ::step].copy()
            )
            own[..., count:] = -own[..., bins - count : 0 : -1]
            if jumps:
                met = priors, self.cells[rings], patterns[rings], turns
                share_jumps(flats, self.stride, queries.log_priors, own, *met, masses)
        if len(angles) == 1:
            deposit(angles[0], priors, self.weights[0], patterns[0], turns, masses)
        else:
            smear(angles, priors, self.cells, patterns, turns, jumps, masses)
        return masses

    def _every(self, flats: Array, step: int) -> tuple[Array, int]:
        """The curves on a circle of fewer bins, and their stride."""
        if self.stride == 1:
            return np.ascontiguousarray(flats[:, ::step]), 1
        return flats.reshape(-1, BINS, BINS)[:, ::step, ::step].reshape(
            len(flats), -1
        ), BINS // step

    def peak(self, queries: Queries) -> Array:
        return self.mode(
            queries._replace(log_priors=np.zeros((1, BINS)), priors=0 * queries.priors)
        )

    def mode(self, queries: Queries) -> Array:
        return self._count(lambda *curves: -ring_modes(*curves), queries, True, jumps=True)

    def mean(self, queries: Queries) -> Array:
        def means(flats: Array, stride: int, count: int, priors: Array) -> Array:
            skip = self._step(sharpness(priors).max()) if priors.shape[1] == BINS else 1
            curves = np.exp(flats), flats, skip * stride, count
            y, x = ring_resultants(*curves, priors[:, ::skip].copy(), underflow(flats))
            return np.arctan2(y, x) * (-180 / np.pi)

        return self._count(means, queries, True)

    def sample(self, queries: Queries) -> Array:
        masses, (patterns, turns) = np.zeros((len(queries.priors), BINS)), self._meetings(queries)
        step = self._step(share=0.25 if self.coarse else 1)
        for ring, own in enumerate(patterns):
            if (rows := np.flatnonzero(own >= 0)).size:
                (flat,) = self._log_flats(slice(ring, ring + 1))
                met = self.weights[
                    ring, own[rows, None], (DEGREES[::step] - turns[rows, None]) % BINS
                ]
                curves = self._matrix(np.exp(flat), step), self._matrix(flat, step)
                masses[rows] += draws(*curves, queries.log_priors, queries.priors[rows], met)
        return masses / masses.sum(axis=1, keepdims=True)

    def _step(self, curvature: float = 0, share: float = 1) -> int:
        """Bins that a sum may skip under a prior with this curvature, heeding a `share` of all."""
        return 1

    def read(self, statistic: Statistic, queries: Queries) -> Array:
        def angles(flats: Array, *_: object) -> Array:
            matrices = map(self._matrix, flats)
            return np.array(
                [[statistic(posteriors(m, p)) for p in queries.log_priors] for m in matrices]
            )

        return self._count(angles, queries, False)
