"""The kinds of grid: shifts of one curve on each ring, those warped, and a whole matrix."""

from functools import cached_property, partial
from itertools import groupby

import numpy as np

from likelihoods.curves.base import Curves, FlatCurves, Queries, Read, SeparateCurves, concentration
from likelihoods.curves.grid import GridCurves
from likelihoods.curves.kernels import modes, warp
from likelihoods.curves.posteriors import sharpness, widest_step
from likelihoods.interpolation import cubic_weights
from motionsim.circular import BINS, COS, DEGREES, Array, is_mirrored, rotate

_RARE = 1e-5  # a ring that is met this rarely may be summed too coarsely
_STACKED = 6  # stimuli in one set


class ShiftedCurves(GridCurves):
    """On each ring, L(θ) = curve(e − θ), and stimuli turn their weights with the motion."""

    stride = 1

    def __init__(self, log_curves: Array, weights: Array, kappas: Array | None = None) -> None:
        """`log_curves` is (ring, bin), and `weights` (ring, stimulus, bin) for motion at 0°."""
        self.log_curves, self.weights, self._kappas = log_curves, weights, kappas

    def _log_flats(self, rings: slice) -> Array:
        return np.ascontiguousarray(np.concatenate([self.log_curves[rings]] * 2, axis=1))

    def _patterns(self, queries: Queries) -> tuple[Array, Array]:
        return queries.stimuli, queries.directions

    def _steps(self, curvature: float = 0, rough: bool = False, stretch: float = 1) -> Array:
        return widest_step(stretch * self._sharpness + curvature, rough)

    @cached_property
    def _sharpness(self) -> Array:
        return sharpness(self.log_curves) * (self._shares.max(axis=1) > _RARE)

    @cached_property
    def _symmetric(self) -> bool:
        return is_mirrored(self.log_curves)

    def _mirrors(self, log_priors: Array) -> bool:
        return self._symmetric and is_mirrored(log_priors)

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

        def tops(side: int, *_: object) -> Array:
            curves = self.log_curves.take(side * DEGREES, axis=1)
            return side * modes(curves, 1, 1, queries.log_priors) - DEGREES

        return np.mean([self._count(partial(tops, side), queries, False) for side in (1, -1)], 0)

    def peak(self, queries: Queries) -> Array:
        return rotate(self._peaks[queries.stimuli], queries.directions)

    def kappas(self) -> Array:
        return concentration(self._peaks) if self._kappas is None else self._kappas


class RingCurves(ShiftedCurves):
    """Rings that sample a smooth distribution of lengths, at even steps."""

    continuous = True

    def __init__(self, log_curves: Array, weights: Array, coarse: bool) -> None:
        super().__init__(log_curves, weights)
        self.coarse = coarse

    @cached_property
    def cells(self) -> Array:
        # Spreading a ring over its step blurs the lengths. Sharpening them first undoes that.
        flows = np.diff(self.weights, axis=0) / 24
        cells = self.weights.copy()
        cells[:-1] -= flows
        cells[1:] += flows
        return cells


def shifted(log_densities: Array, kappas: Array | None = None) -> Curves:
    """L(θ) = p(e − θ) with e drawn from p, for each stimulus's log p (stimulus, bin).

    `kappas` are their concentrations, if those are known.
    """
    flat = (log_densities.min(axis=1) == log_densities.max(axis=1)).tolist()
    sets: list[Curves] = []
    sizes: list[int] = []
    for (_, is_flat), run in groupby(range(len(flat)), lambda at: (at // _STACKED, flat[at])):
        sizes.append(size := len(places := list(run)))
        own = slice(places[0], places[0] + size)
        # Each stimulus has a ring of its own, so that a read-out serves several in one call.
        weights = np.eye(size)[..., None] * np.exp(log_densities[own])
        known = None if kappas is None else kappas[own]
        sets.append(
            FlatCurves(size) if is_flat else ShiftedCurves(log_densities[own], weights, known)
        )
    return SeparateCurves(sets, sizes) if sets[1:] else sets[0]


class WarpedCurves(GridCurves):
    """The evidence is that for motion at F(θ), and the likelihood of θ is the curve at F(θ)."""

    stride = BINS

    def __init__(self, plain: ShiftedCurves, warped: Array) -> None:
        """`warped` is F at each bin."""
        self._plain, self.weights, self._warped = plain, plain.weights, warped
        self._first = np.floor(warped).astype(int) - 1
        self.coarse, self.continuous = plain.coarse, plain.continuous
        self._taps = cubic_weights(warped - self._first)

    def kappas(self) -> Array:
        return self._plain.kappas()

    @property
    def cells(self) -> Array:
        return self._plain.cells

    def _log_flats(self, rings: slice) -> Array:
        taps = self._first[-DEGREES], self._taps[:, -DEGREES]
        return np.array([warp(curve, *taps) for curve in self._plain.log_curves[rings]])

    def _steps(self, curvature: float = 0, rough: bool = False, stretch: float = 1) -> Array:
        return self._plain._steps(curvature, rough, stretch * np.diff(self._warped).max() ** 2)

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

    def _log_flats(self, rings: slice) -> Array:
        return self._flat[None]

    def _patterns(self, queries: Queries) -> tuple[Array, Array]:
        return queries.directions, 0 * queries.directions

    def kappas(self) -> Array:
        peaks = self.peak(Queries(np.zeros((1, BINS)), 0 * DEGREES, 0 * DEGREES, DEGREES))
        return concentration(rotate(peaks, -DEGREES).mean(axis=0, keepdims=True))
