"""Curves for evidence that lies on a grid: one or more rings, each of 360 directions."""

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from likelihoods.curves.base import Curves, FlatCurves, Queries, Read, Statistic, concentration
from likelihoods.curves.kernels import deposit, modes, resultants, share_jumps, smear, warp
from likelihoods.curves.posteriors import draws, posteriors, sharpness, underflow, widest_step
from likelihoods.interpolation import cubic_weights
from motionsim.circular import BINS, COS, DEGREES, Array, mirror, rotate

_NEGLIGIBLE = 1e-9  # a ring that is met this rarely is skipped
_ANGLES_AT_ONCE = 4_000  # rings × priors
Angles = Callable[[Array, int], Array]
"""From a ring's log curves to the percepts (prior, evidence) of its first so many."""


class GridCurves(Curves):
    """The kernels read evidence e's curve at −θ as `flat[θ * stride + e]`, so they are given
    mirrored priors, and return mirrored angles."""

    stride: int
    weights: Array
    """(ring, pattern, bin): how often each evidence is met. Each pattern sums to 1."""

    def _log_flat(self, ring: int) -> Array:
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
        return self.weights.sum(axis=-1) > _NEGLIGIBLE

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

    def _count(self, angles_of: Angles, queries: Queries, half: bool, jumps: bool = False) -> Array:
        """With `half`, percepts for evidence past 180° are mirror images of the others."""
        (patterns, turns), priors = self._meetings(queries), queries.priors
        masses = np.zeros((len(priors), BINS))
        angles = np.empty((len(patterns), len(queries.log_priors), BINS))
        for ring, own in enumerate(angles):
            flat, count = self._log_flat(ring), BINS // 2 + 1 if half else BINS
            own[:, :count] = angles_of(flat, count)
            own[:, count:] = -own[:, BINS - count : 0 : -1]
            if jumps:
                met = priors, self.cells[ring], patterns[ring], turns
                share_jumps(flat, self.stride, queries.log_priors, own, *met, masses)
        if len(angles) == 1:
            deposit(angles[0], priors, self.weights[0], patterns[0], turns, masses)
        else:
            smear(angles, priors, self.cells, patterns, turns, jumps, masses)
        return masses

    def peak(self, queries: Queries) -> Array:
        return self.mode(
            queries._replace(log_priors=np.zeros((1, BINS)), priors=0 * queries.priors)
        )

    def mode(self, queries: Queries) -> Array:
        def tops(flat: Array, count: int) -> Array:
            return -modes(flat, self.stride, count, mirrored)

        mirrored = mirror(queries.log_priors)
        return self._count(tops, queries, self._mirrors(mirrored), jumps=True)

    def mean(self, queries: Queries) -> Array:
        def means(flat: Array, count: int) -> Array:
            step = self._step(flat, curvature)
            curves = np.exp(flat), flat, step * self.stride, count
            y, x = resultants(*curves, mirrored[:, ::step].copy(), underflow(flat))
            return np.arctan2(y, x) * (-180 / np.pi)

        mirrored = mirror(queries.log_priors)
        curvature = sharpness(mirrored).max()
        return self._count(means, queries, self._mirrors(mirrored))

    def sample(self, queries: Queries) -> Array:
        masses, (patterns, turns) = np.zeros((len(queries.priors), BINS)), self._meetings(queries)
        for ring, own in enumerate(patterns):
            if (rows := np.flatnonzero(own >= 0)).size:
                step = self._step(flat := self._log_flat(ring))
                met = step * rotate(self.weights[ring, own[rows]], turns[rows])[:, ::step]
                curves = self._matrix(np.exp(flat), step), self._matrix(flat, step)
                masses[rows] += draws(*curves, queries.log_priors, queries.priors[rows], met)
        return masses / masses.sum(axis=1, keepdims=True)

    def _step(self, flat: Array, curvature: float = 0) -> int:
        """Bins that a sum may skip, under a prior with this curvature."""
        return 1

    def read(self, statistic: Statistic, queries: Queries) -> Array:
        def angles(flat: Array, count: int) -> Array:
            log_curves = self._matrix(flat)
            return np.array([statistic(posteriors(log_curves, p)) for p in queries.log_priors])

        return self._count(angles, queries, half=False)


class ShiftedCurves(GridCurves):
    """On each ring, L(θ) = curve(e − θ), and stimuli turn their weights with the motion."""

    stride = 1

    def __init__(self, log_curves: Array, weights: Array, kappas: Array | None = None) -> None:
        """`log_curves` is (ring, bin), and `weights` (ring, stimulus, bin) for motion at 0°."""
        self.log_curves, self.weights, self._kappas = log_curves, weights, kappas

    def _log_flat(self, ring: int) -> Array:
        return np.concatenate([self.log_curves[ring]] * 2)

    def _patterns(self, queries: Queries) -> tuple[Array, Array]:
        return queries.stimuli, queries.directions

    def _step(self, flat: Array, curvature: float = 0) -> int:
        return int(widest_step(sharpness(flat) + curvature))

    @cached_property
    def _symmetric(self) -> bool:
        return np.array_equal(self.log_curves, mirror(self.log_curves))

    def _mirrors(self, log_priors: Array) -> bool:
        return self._symmetric and np.array_equal(log_priors, mirror(log_priors))

    def warped(self, directions: Array) -> Curves:
        return WarpedCurves(self, directions)

    @cached_property
    def peaks_at_zero(self) -> bool:
        return self._symmetric and not self.log_curves[self._met.any(axis=1)].argmax(axis=1).any()

    @cached_property
    def _peaks(self) -> Array:
        """(stimulus, bin) for motion at 0°. Twin peaks share their evidence."""
        if self.peaks_at_zero:
            return self.weights.sum(axis=0)
        stimuli = np.arange(self.weights.shape[1])
        queries = Queries(np.zeros((1, BINS)), 0 * stimuli, stimuli, 0 * stimuli)

        def tops(side: int, flat: Array, count: int) -> Array:
            return DEGREES - side * modes(flat[side * DEGREES % BINS], 1, 1, queries.log_priors)

        return np.mean([self._count(partial(tops, side), queries, False) for side in (1, -1)], 0)

    def peak(self, queries: Queries) -> Array:
        return rotate(self._peaks[queries.stimuli], queries.directions)

    def kappas(self) -> Array:
        return concentration(self._peaks) if self._kappas is None else self._kappas


class RingCurves(ShiftedCurves):
    """Rings that sample a smooth distribution of lengths, at even steps."""

    @cached_property
    def cells(self) -> Array:
        # Spreading a ring over its step blurs the lengths. Sharpening them first undoes that.
        flows = np.diff(self.weights, axis=0) / 24
        cells = self.weights.copy()
        cells[:-1] -= flows
        cells[1:] += flows
        return cells


def shifted(log_density: Array, kappa: float | None = None) -> Curves:
    """L(θ) = p(e − θ) with e drawn from p. `kappa` is p's concentration, if it is known."""
    if log_density.min() == log_density.max():
        return FlatCurves()
    known = None if kappa is None else np.array([kappa])
    return ShiftedCurves(log_density[None], np.exp(log_density)[None, None], known)


class WarpedCurves(GridCurves):
    """The evidence is that for motion at F(θ), and the likelihood of θ is the curve at F(θ)."""

    stride = BINS

    def __init__(self, plain: ShiftedCurves, warped: Array) -> None:
        """`warped` is F at each bin."""
        self._plain, self.weights, self._warped = plain, plain.weights, warped
        self._first = np.floor(warped).astype(int) - 1
        self._taps = cubic_weights(warped - self._first)

    def kappas(self) -> Array:
        return self._plain.kappas()

    @property
    def cells(self) -> Array:
        return self._plain.cells

    def _log_flat(self, ring: int) -> Array:
        return warp(self._plain.log_curves[ring], self._first[-DEGREES], self._taps[:, -DEGREES])

    def _patterns(self, queries: Queries) -> tuple[Array, Array]:
        return queries.stimuli, queries.directions

    def answer(self, read: Read, queries: Queries) -> Array:
        """Percepts for motion between bins are interpolated from those for the bins around."""
        log_priors, priors, stimuli, directions = queries
        around = (self._first[directions] + np.arange(4)[:, None]) % BINS
        shape = stimuli.max() + 1, len(log_priors), BINS
        codes, rows = np.unique(
            np.ravel_multi_index((stimuli, priors, around), shape), return_inverse=True
        )
        stimuli, priors, turns = np.unravel_index(codes, shape)
        masses = super().answer(read, Queries(log_priors, priors, stimuli, turns))
        return np.einsum("tq,tqb->qb", self._taps[:, directions], masses[rows.reshape(4, -1)])

    def peak(self, queries: Queries) -> Array:
        if not self._plain.peaks_at_zero:
            return super().peak(queries)
        # Then every ring peaks where F(θ) is the evidence, and one can stand for them all.
        pooled = ShiftedCurves(COS[None], self.weights.sum(axis=0, keepdims=True))
        return GridCurves.peak(WarpedCurves(pooled, self._warped), queries)


class MatrixCurves(GridCurves):
    """L(θ) = p(e | θ) with e drawn from it, for evidence with no symmetry."""

    stride = BINS

    def __init__(self, log_densities: Array) -> None:
        """`log_densities` is (direction, evidence)."""
        self._flat, self.weights = log_densities[-DEGREES].ravel(), np.exp(log_densities)[None]

    def _log_flat(self, ring: int) -> Array:
        return self._flat

    def _patterns(self, queries: Queries) -> tuple[Array, Array]:
        return queries.directions, 0 * queries.directions

    def kappas(self) -> Array:
        peaks = self.peak(Queries(np.zeros((1, BINS)), 0 * DEGREES, 0 * DEGREES, DEGREES))
        return concentration(rotate(peaks, -DEGREES).mean(axis=0, keepdims=True))
