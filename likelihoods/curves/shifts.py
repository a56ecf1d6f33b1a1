"""Grids on which each ring's curves are shifts of one curve, and the same after a warp."""

from collections.abc import Callable
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy import uint64

from likelihoods.curves.base import Curves, FlatCurves, Queries, Read, SeparateCurves, concentration
from likelihoods.curves.grid import GridCurves, Subgrid, Symmetry, turned
from likelihoods.curves.kernels import CurveTable, modes
from likelihoods.curves.posteriors import sharpness, widest_step
from likelihoods.interpolation import interpolate
from motionsim._support.jit import kernel
from motionsim.circular import BINS, COS, DEGREES, Array, is_mirrored, mirror, rotate

_RARE = 1e-5  # a ring that is met this rarely may be summed too coarsely
# Stimuli in one set share the overhead of a call, but each is read under the priors of them all.
_STIMULI_IN_A_SET = 6
_ROUNDING = 1e-11  # a warp or a log prior that is this near to a symmetry has it


class Rings(NamedTuple):
    """One curve for each ring, and how often the stimuli give each shift of it."""

    log_curves: Array
    """(ring, bin): the log likelihood, by the angle from the motion to the evidence."""
    weights: Array
    """(ring, stimulus, bin), for motion at 0°. Each stimulus's weights sum to 1."""


class ShiftedCurves(GridCurves):
    """On each ring, L(θ) = curve(e − θ), and stimuli turn their weights with the motion."""

    _rings_at_once = 4_000  # a ring's table is only its curve twice over

    def __init__(self, rings: Rings, kappas: Array | None = None) -> None:
        """`kappas` are the stimuli's concentrations, if those are known."""
        self._rings, self._kappas = rings, kappas

    @property
    def log_curves(self) -> Array:
        return self._rings.log_curves

    @property
    def weights(self) -> Array:
        return self._rings.weights

    def warped(self, directions: Array) -> Curves:
        return WarpedCurves(self, Warp(directions))

    def kappas(self) -> Array:
        return concentration(self.peaks) if self._kappas is None else self._kappas

    def peak(self, queries: Queries) -> Array:
        return turned(self.peaks, queries.stimuli, queries.directions)

    @cached_property
    def peaks(self) -> Array:
        """Where the likelihood peaks, as (stimulus, bin) for motion at 0°."""
        return self._find_peaks()

    def _find_peaks(self) -> Array:
        met = self.log_curves[self._is_met.any(axis=1)]
        if self._is_mirrored and not met.argmax(axis=1).any():  # each peaks at its evidence
            return self.weights.sum(axis=0)
        # Twin peaks share their evidence, so look for the top from either side.
        flat, stimuli = np.zeros((1, BINS)), np.arange(self.weights.shape[1])
        zeros = np.zeros_like(stimuli)
        meetings = self._meetings(Queries(flat, zeros, stimuli, zeros))
        ahead = modes(CurveTable(mirror(self.log_curves), DEGREES, 1), flat)
        behind = modes(CurveTable(np.ascontiguousarray(self.log_curves), DEGREES, 1), flat)
        sides = [self._histograms(DEGREES + offsets, meetings) for offsets in (ahead, -behind)]
        return np.mean(sides, axis=0)

    def _table(self, rings: Array, subgrid: Subgrid) -> CurveTable:
        # The step between directions must be a multiple of that between pieces of evidence.
        curves = self.log_curves.take(rings, axis=0)[:, :: subgrid.evidence_step]
        starts = np.arange(curves.shape[1], 0, -subgrid.direction_step // subgrid.evidence_step)
        doubled = np.ascontiguousarray(np.concatenate([curves, curves], axis=1))
        return CurveTable(doubled, starts, subgrid.size)

    def _log_matrix(self, ring: int, step: int = 1) -> Array:
        return rotate(mirror(self.log_curves[ring]), DEGREES[::step])

    def _matrix(self, ring: int, step: int) -> Array:
        return rotate(np.exp(mirror(self.log_curves[ring])), DEGREES[::step])

    def _steps(self, curvature: float = 0, rough: bool = False, stretch: float = 1) -> Array:
        return widest_step(stretch * self._sharpness + curvature, rough)

    def _symmetry(self, log_priors: Array, step: int) -> Symmetry:
        return Symmetry(mirrors=self._is_mirrored and is_mirrored(log_priors))

    @cached_property
    def _sharpness(self) -> Array:
        return np.where(self._shares.max(axis=1) > _RARE, sharpness(self.log_curves), 0)

    @cached_property
    def _is_mirrored(self) -> bool:
        return is_mirrored(self.log_curves)


def shifted(log_densities: Array, kappas: Array | None = None) -> Curves:
    """L(θ) = p(e − θ) with e drawn from p, for each stimulus's log p (stimulus, bin).

    `kappas` are their concentrations, if those are known.
    """
    is_flat = (log_densities.min(axis=1) == log_densities.max(axis=1)).tolist()
    sets: list[Curves] = []
    sizes: list[int] = []
    for _, run in groupby(range(len(is_flat)), lambda i: (i // _STIMULI_IN_A_SET, is_flat[i])):
        stimuli = list(run)
        sizes.append(len(stimuli))
        if is_flat[stimuli[0]]:
            sets.append(FlatCurves(len(stimuli)))
            continue
        # Each stimulus has a ring of its own, and no weight on the others.
        logs = log_densities[stimuli]
        rings = Rings(logs, np.eye(len(stimuli))[..., None] * np.exp(logs))
        sets.append(ShiftedCurves(rings, None if kappas is None else kappas[stimuli]))
    return sets[0] if len(sets) == 1 else SeparateCurves(sets, sizes)


class RingCurves(ShiftedCurves):
    """Two or more rings that sample a smooth distribution of a vector's length, at even steps.

    The rings are built only when a read-out needs them.
    """

    continuous = True

    def __init__(
        self,
        build: Callable[[], Rings],
        peaks: Callable[[], Array] | None = None,
        coarse: bool = False,
        single_trials: bool = False,
    ) -> None:
        """Keep the functions that will make the arrays.

        Args:
            build: Gives the rings.
            peaks: Gives the `peaks`, if there is a way to do so without the rings.
            coarse: Whether the curves only guide a search.
            single_trials: Whether each pattern of weights is for one trial's own vector.
        """
        self._build, self._make_peaks = build, peaks
        self.coarse, self._single_trials, self._kappas = coarse, single_trials, None

    @cached_property
    def _rings(self) -> Rings:  # type: ignore[override]
        return self._build()

    def _find_peaks(self) -> Array:
        return self._make_peaks() if self._make_peaks else super()._find_peaks()

    def _steps(self, curvature: float = 0, rough: bool = False, stretch: float = 1) -> Array:
        if self._single_trials:  # one trial's weights can be far sharper than the curves
            return np.ones(len(self.log_curves), int)
        return super()._steps(curvature, rough, stretch)

    @cached_property
    def _cells(self) -> Array:
        if self._single_trials:
            return self.weights
        # Spreading a ring over its step blurs the lengths, by a 24th of the weights' second
        # difference. Sharpening them first undoes that.
        flows = np.diff(self.weights, axis=0)
        flows /= 24
        cells = self.weights.copy()
        cells[:-1] -= flows
        cells[1:] += flows
        return cells


class Warp:
    """A smooth map F of the circle onto itself, ready to interpolate at F(θ) for each bin θ."""

    def __init__(self, directions: Array) -> None:
        """`directions` is F at each bin, increasing and not wrapped."""
        nodes = np.arange(int(directions.min()) - 3, int(directions.max()) + 4)
        stencil = interpolate(nodes.astype(float), directions)
        self.bins, self.weights = nodes[stencil.nodes] % BINS, stencil.weights
        """The bins around each F(θ) and their weights, as (point, θ)."""
        self.steepest = np.diff(directions).max()
        self._displacements = directions - DEGREES

    def symmetry(self, log_priors: Array, step: int) -> Symmetry:
        """What the warp and all of these priors have in common, on bins `step` apart."""
        both = np.vstack([self._displacements, log_priors])
        reflected = mirror(both)
        reflected[0] *= -1  # reflection also reverses a displacement
        mirrors = bool(np.abs(reflected - both).max() < _ROUNDING)
        for period in (BINS // 4, BINS // 2):  # those of the cardinal directions and orientations
            if (
                period % step == 0
                and np.abs(both[:, period:] - both[:, :-period]).max() < _ROUNDING
            ):
                return Symmetry(period, mirrors)
        return Symmetry(BINS, mirrors)


@kernel
def _warped_matrices(curves: Array, bins: Array, weights: Array, step: int, size: int) -> Array:
    """Σ weight × curve(e − bin) as (ring, θ, e), for `size` values of e that are `step` apart."""
    points, directions = bins.shape
    matrices = np.zeros((len(curves), directions, size))
    for ring in range(len(curves)):
        # Row r is the curve twice over at r, r + step and so on, so that each sum is over slices.
        rows = np.concatenate((curves[ring], curves[ring])).reshape(-1, step).T.copy()
        for direction in range(directions):
            for point in range(points):
                start, row = divmod(BINS - bins[point, direction], step)
                weight = weights[point, direction]
                for evidence in range(uint64(size)):
                    value = rows[uint64(row), uint64(start) + evidence]
                    matrices[ring, direction, evidence] += weight * value
    return matrices


@kernel
def _weighted_rows(masses: Array, rows: Array, weights: Array) -> Array:
    """Σ weights[point, query] × masses[rows[point, query]], with no copy of the rows."""
    points, queries = rows.shape
    sums = np.zeros((queries, BINS))
    for query in range(queries):
        for point in range(points):
            row, weight = masses[rows[point, query]], weights[point, query]
            for place in range(BINS):
                sums[query, place] += weight * row[place]
    return sums


class WarpedCurves(GridCurves):
    """The evidence is that for motion at F(θ), and the likelihood of θ is the curve at F(θ).

    Ask through `answer`, which maps the motion to F(θ). The read-outs take it as already mapped.
    """

    def __init__(self, plain: ShiftedCurves, warp: Warp) -> None:
        self._plain, self._warp = plain, warp
        self.coarse, self.continuous = plain.coarse, plain.continuous

    @property
    def weights(self) -> Array:
        return self._plain.weights

    @property
    def _cells(self) -> Array:
        return self._plain._cells

    def kappas(self) -> Array:
        return self._plain.kappas()

    def answer(self, read: Read, queries: Queries) -> Array:
        """F(θ) lies between bins, so interpolate the percepts for motion in the bins around it."""
        around = self._warp.bins[:, queries.directions]
        shape = queries.stimuli.max() + 1, len(queries.log_priors), BINS
        codes = np.ravel_multi_index((queries.stimuli, queries.priors, around), shape)
        distinct, rows = np.unique(codes, return_inverse=True)
        stimuli, priors, directions = map(np.ascontiguousarray, np.unravel_index(distinct, shape))
        masses = read(self, Queries(queries.log_priors, priors, stimuli, directions))
        weights = self._warp.weights.take(queries.directions, axis=1)
        return _weighted_rows(masses, rows.reshape(around.shape), weights)

    def peak(self, queries: Queries) -> Array:
        # The likelihood peaks where F(θ) is the plain curve's peak. So one ring of cosines, met as
        # often as each of those peaks, can stand for all the rings.
        pooled = ShiftedCurves(Rings(COS[None], self._plain.peaks[None]))
        return GridCurves.peak(WarpedCurves(pooled, self._warp), queries)

    def _table(self, rings: Array, subgrid: Subgrid) -> CurveTable:
        matrices = _warped_matrices(
            self._plain.log_curves[rings],
            np.ascontiguousarray(self._warp.bins[:, :: subgrid.direction_step]),
            np.ascontiguousarray(self._warp.weights[:, :: subgrid.direction_step]),
            subgrid.evidence_step,
            subgrid.size,
        )
        return CurveTable.of_matrices(matrices)

    def _steps(self, curvature: float = 0, rough: bool = False, stretch: float = 1) -> Array:
        return self._plain._steps(curvature, rough, stretch * self._warp.steepest**2)

    def _symmetry(self, log_priors: Array, step: int) -> Symmetry:
        period, mirrors = self._warp.symmetry(log_priors, step)
        return Symmetry(period, mirrors and self._plain._is_mirrored)
