"""Curves for evidence that lies on a grid: one or more rings, each of 360 directions."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np

from likelihoods.curves.base import Curves, Queries, Read, Statistic
from likelihoods.curves.kernels import LANES, deposit, modes, padded_exp, resultants, share_jumps
from likelihoods.curves.posteriors import draws, posteriors, sharpness, underflow
from likelihoods.curves.smear import smear
from motionsim.circular import BINS, DEGREES, Array, mirror, windows_of

_NEGLIGIBLE = {False: 1e-9, True: 1e-6}  # a ring met this rarely is skipped, in a search or not
_MATRICES_AT_ONCE = 4
_ANGLES_AT_ONCE = 4_000  # rings × priors
Angles = Callable[[Array, int, int, Array], Array]
"""From rings' log curves, their stride, a count of evidence and the priors, to the percepts
(prior, ring, evidence), mirrored. The curves and priors may have only every few bins."""


class GridCurves(Curves):
    """The kernels read evidence e's curve at −θ as `flat[θ * stride + e]`, so they are given
    mirrored priors, and return mirrored angles."""

    stride: int
    weights: Array
    """(ring, pattern, bin): how often each evidence is met. Each pattern sums to 1."""

    coarse = False
    """Whether it only guides a search, and so may skip bins of the evidence."""
    continuous = False
    """Whether each ring stands for a range of lengths, out to its neighbours."""

    def _log_flats(self, rings: slice) -> Array:
        raise NotImplementedError

    def _patterns(self, queries: Queries) -> tuple[Array, Array]:
        """Each query's pattern of weights, and the bins by which that is turned."""
        raise NotImplementedError

    def _matrix(self, flat: Array, step: int = 1) -> Array:
        """(evidence, θ), for every `step`th evidence."""
        return windows_of(flat)[mirror(DEGREES) * self.stride, ::step].T

    @cached_property
    def _shares(self) -> Array:
        """(ring, pattern)."""
        return self.weights.sum(axis=-1)

    @cached_property
    def _met(self) -> Array:
        return self._shares > _NEGLIGIBLE[self.coarse]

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
        return np.where(self._met.take(patterns, axis=1), patterns, -1), turns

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
        skips = self.coarse and symmetric
        step = int(self._steps(sharpness(mirrored).max(), rough=True).min()) if skips else 1
        bins, batch = BINS // step, len(patterns) if self.stride == 1 else _MATRICES_AT_ONCE
        count = bins
        if symmetric and self._mirrors(mirrored):  # a little past half, in whole vector registers
            count = min((bins // 2 // LANES + 1) * LANES, bins)
        angles, sparse = np.empty((len(patterns), len(mirrored), bins)), mirrored[:, ::step].copy()
        for rings in (slice(start, start + batch) for start in range(0, len(patterns), batch)):
            own, flats = angles[rings], self._log_flats(rings)
            found = angles_of(*self._every(flats, step), count, sparse).swapaxes(0, 1)
            np.negative(found, own[..., :count])
            own[..., count:] = found[..., bins - count : 0 : -1]
            if jumps:
                met = priors, self.cells[rings], patterns[rings], turns
                share_jumps(flats, self.stride, queries.log_priors, own, *met, masses)
        if self.continuous and len(angles) > 1:
            smear(angles, priors, self.cells, patterns, turns, priors.argsort(), jumps, masses)
        else:
            for ring, own in enumerate(angles):
                deposit(own, priors, self.weights[ring], patterns[ring], turns, masses)
        return masses

    def _every(self, flats: Array, step: int) -> tuple[Array, int]:
        """The curves on a circle of fewer bins, and their stride."""
        if step == 1:
            return flats, self.stride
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
        return self._count(modes, queries, True, jumps=True)

    def mean(self, queries: Queries) -> Array:
        def means(flats: Array, stride: int, count: int, priors: Array) -> Array:
            skip = int(self._steps(sharpness(priors).max()).min()) if priors.shape[1] == BINS else 1
            curves = padded_exp(flats), flats, skip * stride, count
            y, x = resultants(*curves, priors[:, ::skip].copy(), underflow(flats))
            return np.arctan2(y, x) * (180 / np.pi)

        return self._count(means, queries, True)

    def sample(self, queries: Queries) -> Array:
        masses, (patterns, turns) = np.zeros((len(queries.priors), BINS)), self._meetings(queries)
        steps = self._steps(stretch=1 if self.coarse else 2.5).tolist()  # normalising sharpens
        for ring, (own, step) in enumerate(zip(patterns, steps, strict=True)):
            if (rows := np.flatnonzero(own >= 0)).size:
                (flat,) = self._log_flats(slice(ring, ring + 1))
                turned = windows_of(np.concatenate([self.weights[ring]] * 2, axis=1))[..., ::step]
                met = step * turned[own[rows], BINS - turns[rows]]
                curves = self._matrix(np.exp(flat), step), partial(self._matrix, flat, step)
                drawn = draws(*curves, queries.log_priors, queries.priors[rows], met)
                adjacent = rows[-1] - rows[0] < len(rows)
                masses[slice(rows[0], rows[-1] + 1) if adjacent else rows] += drawn
        masses *= 1 / masses.sum(axis=1, keepdims=True)
        return masses

    def _steps(self, curvature: float = 0, rough: bool = False, stretch: float = 1) -> Array:
        """Each ring's `widest_step` under a prior's curvature, with its own times `stretch`."""
        return np.ones(len(self.weights), int)

    def read(self, statistic: Statistic, queries: Queries) -> Array:
        def angles(flats: Array, *_: object) -> Array:
            matrices = map(self._matrix, flats)
            found = [[statistic(posteriors(m, p)) for p in queries.log_priors] for m in matrices]
            return -np.array(found, float).swapaxes(0, 1)

        return self._count(angles, queries, False)
