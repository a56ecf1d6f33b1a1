"""Curves for evidence that lies on a grid: one or more rings, each of 360 directions."""

from collections.abc import Callable, Iterator
from functools import cached_property

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from likelihoods.curves.base import Curves, FlatCurves, Queries, Read, Statistic, concentration
from likelihoods.curves.kernels import deposit, modes, resultants, share_jumps, warp
from likelihoods.curves.posteriors import draws, posteriors, sharpness, underflow, widest_step
from likelihoods.interpolation import cubic_weights
from motionsim.circular import BINS, COS, DEGREES, Array, mirror, rotate

_NEGLIGIBLE = 1e-9  # a ring that is met this rarely is skipped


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

    def _rings(self, queries: Queries) -> Iterator[tuple[Array, Array, Array, Array]]:
        """Each ring's log curves and weights, and the queries' patterns (−1 if none) and turns."""
        patterns, turns = self._patterns(queries)
        for ring, met in enumerate(self._met[:, patterns]):
            if met.any():
                yield self._log_flat(ring), self.weights[ring], np.where(met, patterns, -1), turns

    def _count(
        self, angles_of: Callable[[Array], Array], queries: Queries, jumps: bool = False
    ) -> Array:
        masses = np.zeros((len(queries.priors), BINS))
        for flat, *met in self._rings(queries):
            angles = angles_of(flat)
            deposit(angles, queries.priors, *met, masses)
            if jumps:
                log_priors = queries.log_priors
                share_jumps(flat, self.stride, log_priors, angles, queries.priors, *met, masses)
        return masses

    def peak(self, queries: Queries) -> Array:
        return self.mode(
            queries._replace(log_priors=np.zeros((1, BINS)), priors=0 * queries.priors)
        )

    def mode(self, queries: Queries) -> Array:
        mirrored = mirror(queries.log_priors)
        return self._count(lambda flat: -modes(flat, self.stride, BINS, mirrored), queries, True)

    def mean(self, queries: Queries) -> Array:
        def means(flat: Array) -> Array:
            y, x = resultants(np.exp(flat), flat, self.stride, BINS, mirrored, underflow(flat))
            return -np.degrees(np.arctan2(y, x))

        mirrored = mirror(queries.log_priors)
        return self._count(means, queries)

    def sample(self, queries: Queries) -> Array:
        masses = np.zeros((len(queries.priors), BINS))
        for flat, weights, patterns, turns in self._rings(queries):
            rows, step = np.flatnonzero(patterns >= 0), self._step(flat)
            met = step * rotate(weights[patterns[rows]], turns[rows])[:, ::step]
            curves = self._matrix(np.exp(flat), step), self._matrix(flat, step)
            masses[rows] += draws(*curves, queries.log_priors, queries.priors[rows], met)
        return masses / masses.sum(axis=1, keepdims=True)

    def _step(self, flat: Array) -> int:
        return 1

    def read(self, statistic: Statistic, queries: Queries) -> Array:
        def angles(flat: Array) -> Array:
            log_curves = self._matrix(flat)
            return np.array(
                [statistic(posteriors(log_curves, p)) for p in queries.log_priors], float
            )

        return self._count(angles, queries)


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

    def _step(self, flat: Array) -> int:
        return int(widest_step(sharpness(flat)))

    def warped(self, directions: Array) -> Curves:
        return WarpedCurves(self, directions)

    @cached_property
    def peaks_at_zero(self) -> bool:
        curves = self.log_curves[self._met.any(axis=1)]
        return not curves.argmax(axis=1).any() and bool((curves == mirror(curves)).all())

    @cached_property
    def _peaks(self) -> Array:
        """(stimulus, bin) for motion at 0°. Twin peaks share their evidence."""
        if self.peaks_at_zero:
            return self.weights.sum(axis=0)
        stimuli = np.arange(self.weights.shape[1])
        queries = Queries(np.zeros((1, BINS)), 0 * stimuli, stimuli, 0 * stimuli)

        def tops(flat: Array, side: int) -> Array:
            curve = flat[side * DEGREES % BINS]
            return DEGREES - side * modes(curve, 1, 1, queries.log_priors)

        return (
            self._count(lambda f: tops(f, 1), queries) + self._count(lambda f: tops(f, -1), queries)
        ) / 2

    def peak(self, queries: Queries) -> Array:
        return rotate(self._peaks[queries.stimuli], queries.directions)

    def kappas(self) -> Array:
        return concentration(self._peaks) if self._kappas is None else self._kappas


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
        masses = read(self, Queries(log_priors, priors, stimuli, turns))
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
