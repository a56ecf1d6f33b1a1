"""Curves for evidence that lies on a grid: one or more rings, each of 360 directions.

A read-out takes two steps. It finds the percept for each piece of evidence under each prior
(`kernels.py`), and then counts how often each query meets that evidence (`histograms.py`).
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from likelihoods.curves.base import Curves, Queries, Statistic, concentration
from likelihoods.curves.histograms import (
    NEVER,
    Meetings,
    deposit,
    rings_with_jumps,
    share_jumps,
    smear,
)
from likelihoods.curves.kernels import CurveTable, means, modes
from likelihoods.curves.posteriors import add_draws, sharpness, statistics
from motionsim.circular import BINS, DEGREES, Array, rotate, windows_of

# A query skips a ring that it meets this rarely.
_NEGLIGIBLE, _NEGLIGIBLE_IN_SEARCH = 1e-9, 1e-6
_ANGLES_AT_ONCE = 4_000  # rings × priors, which bounds the memory
# How far a ring's percepts are spread, at most, in gaps between its neighbours. A mode that jumps
# to another peak passes through none of the angles between, so it gets little more than half.
_SPREAD_LIMIT, _SPREAD_LIMIT_OF_MODES = 1.5, 0.6
# Dividing by each posterior's total leaves terms that are sharper than the curves, by this much.
_NORMALISING_SHARPENS = 2.5


class Subgrid(NamedTuple):
    """The part of a ring's matrix of curves that a read-out needs."""

    direction_step: int = 1
    """Each curve is needed at every so many bins."""
    evidence_step: int = 1
    """There is a curve for every so many bins of the evidence."""
    size: int = BINS
    """Only this many of those curves are needed, from 0° on."""


class Symmetry(NamedTuple):
    """What can be done to the evidence that only does the same to the posterior."""

    period: int = BINS
    """It can be turned by this many bins."""
    mirrors: bool = False
    """Whether it can be reflected about 0°."""

    def distinct(self, step: int) -> int:
        """How many pieces of evidence, `step` bins apart, settle the percepts for all the rest."""
        count = self.period // step
        return count // 2 + 1 if self.mirrors else count

    def complete(self, angles: Array, step: int) -> None:
        """Fill in the rest of the angles (…, evidence) from the distinct ones at the start."""
        known, count = self.distinct(step), self.period // step
        angles[..., known:count] = self.period - angles[..., count - known : 0 : -1]
        for start in range(count, angles.shape[-1], count):
            angles[..., start : start + count] = angles[..., :count] + start * step


def turned(patterns: Array, rows: Array, turns: Array, step: int = 1) -> Array:
    """Some rows of `patterns` (pattern, bin), each turned by whole bins, at every `step`th bin."""
    doubled = np.concatenate([patterns, patterns], axis=1)
    return windows_of(np.ascontiguousarray(doubled))[..., ::step][rows, -turns % BINS]


class GridCurves(Curves):
    """The read-outs for any grid. A subclass supplies the `weights` and the `_table`."""

    coarse = False
    """Whether it only guides a search, and so may skip bins of the evidence."""
    continuous = False
    """Whether each ring stands for a range of lengths, out to its neighbours."""
    _rings_at_once = 4
    """How many rings go into one table. Whole matrices must be few, to stay in the cache."""

    @property
    def weights(self) -> Array:
        """(ring, pattern, bin): how often each piece of evidence is met. A pattern sums to 1."""
        raise NotImplementedError

    def _table(self, rings: Array, subgrid: Subgrid) -> CurveTable:
        """The log curves on these rings."""
        raise NotImplementedError

    def _patterns(self, queries: Queries) -> tuple[Array, Array]:
        """Each query's pattern of weights, and the bins by which that is turned."""
        return queries.stimuli, queries.directions

    def _steps(self, curvature: float = 0, rough: bool = False, stretch: float = 1) -> Array:
        """Each ring's `widest_step`, for a prior's `curvature` plus `stretch` times the ring's."""
        return np.ones(len(self.weights), int)

    def _symmetry(self, log_priors: Array, step: int) -> Symmetry:
        """What the curves and all of these priors have in common, on bins `step` apart."""
        return Symmetry()

    def _log_matrix(self, ring: int, step: int = 1) -> Array:
        """One ring's log curves (evidence, θ), for every `step`th bin of the evidence."""
        table = self._table(np.array([ring]), Subgrid(1, step, BINS // step))
        return table.values.reshape(BINS, -1).T

    def _matrix(self, ring: int, step: int) -> Array:
        """The exponential of `_log_matrix`."""
        return np.exp(self._log_matrix(ring, step))

    def peak(self, queries: Queries) -> Array:
        flat = np.zeros((1, BINS))
        return self.mode(queries._replace(log_priors=flat, priors=np.zeros_like(queries.priors)))

    def mode(self, queries: Queries) -> Array:
        return self._by_few_priors(self._mode, queries)

    def mean(self, queries: Queries) -> Array:
        return self._by_few_priors(self._mean, queries)

    def read(self, statistic: Statistic, queries: Queries) -> Array:
        return self._by_few_priors(partial(self._read, statistic), queries)

    def sample(self, queries: Queries) -> Array:
        masses, meetings = np.zeros((len(queries.priors), BINS)), self._meetings(queries)
        steps = self._steps(stretch=1 if self.coarse else _NORMALISING_SHARPENS)
        for ring, step in enumerate(steps.tolist()):
            rows = np.flatnonzero(meetings.patterns[ring] != NEVER)
            if not rows.size:
                continue
            patterns, turns = meetings.patterns[ring, rows], meetings.turns[rows]
            add_draws(
                self._matrix(ring, step),
                partial(self._log_matrix, ring, step),
                queries.log_priors,
                queries.priors[rows],
                turned(step * self.weights[ring], patterns, turns, step),
                masses,
                rows,
            )
        masses *= 1 / masses.sum(axis=1, keepdims=True)
        return masses

    def _by_few_priors(self, read: Callable[[Queries], Array], queries: Queries) -> Array:
        """Apply a read-out to a few priors at a time, since it holds every angle for each."""
        at_once = max(_ANGLES_AT_ONCE // len(self.weights), 1)
        if len(queries.log_priors) <= at_once:
            return read(queries)
        masses, batches = np.empty((len(queries.priors), BINS)), queries.priors // at_once
        for batch in np.unique(batches):
            rows = np.flatnonzero(batches == batch)
            masses[rows] = read(queries.part(rows))
        return masses

    def _mode(self, queries: Queries) -> Array:
        step = self._evidence_step(queries.log_priors)
        angles = self._angles(modes, queries.log_priors, step, step)
        meetings = self._meetings(queries)
        masses = self._histograms(angles, meetings, _SPREAD_LIMIT_OF_MODES)
        for rings in self._batches(rings_with_jumps(angles)):
            table = self._table(rings, Subgrid())
            share_jumps(table, rings, queries.log_priors, angles, self._cells, meetings, masses)
        return masses

    def _mean(self, queries: Queries) -> Array:
        direction_step = evidence_step = self._evidence_step(queries.log_priors)
        if evidence_step == 1:  # a sum over directions can skip bins even when it must be exact
            direction_step = int(self._steps(sharpness(queries.log_priors).max()).min())
        angles = self._angles(means, queries.log_priors, direction_step, evidence_step)
        return self._histograms(angles, self._meetings(queries))

    def _read(self, statistic: Statistic, queries: Queries) -> Array:
        angles = np.empty((len(queries.log_priors), len(self.weights), BINS))
        for ring in range(len(self.weights)):
            log_curves = self._log_matrix(ring)
            for prior, log_prior in enumerate(queries.log_priors):
                angles[prior, ring] = statistics(statistic, log_curves, log_prior)
        return self._histograms(angles, self._meetings(queries))

    def _evidence_step(self, log_priors: Array) -> int:
        """How many bins apart the evidence may be, for a mode or a mean under these priors."""
        if not self.coarse:
            return 1
        return int(self._steps(sharpness(log_priors).max(), rough=True).min())

    def _batches(self, rings: Array) -> Iterator[Array]:
        for start in range(0, len(rings), self._rings_at_once):
            yield rings[start : start + self._rings_at_once]

    def _angles(
        self,
        kernel: Callable[[CurveTable, Array], Array],
        log_priors: Array,
        direction_step: int,
        evidence_step: int,
    ) -> Array:
        """The percepts (prior, ring, evidence) that `modes` or `means` gives."""
        symmetry = self._symmetry(log_priors, evidence_step)
        subgrid = Subgrid(direction_step, evidence_step, symmetry.distinct(evidence_step))
        sparse_priors = np.ascontiguousarray(log_priors[:, ::direction_step])
        angles = np.empty((len(log_priors), len(self.weights), BINS // evidence_step))
        for rings in self._batches(np.arange(len(self.weights))):
            table = self._table(rings, subgrid)
            angles[:, rings[0] : rings[-1] + 1, : subgrid.size] = kernel(table, sparse_priors)
        symmetry.complete(angles, evidence_step)
        return angles

    def _histograms(self, angles: Array, meetings: Meetings, limit: float = _SPREAD_LIMIT) -> Array:
        """The distributions (query, bin) of the percepts (prior, ring, evidence)."""
        if self.continuous:
            return smear(angles, self._cells, meetings, limit)
        return deposit(angles, self.weights, meetings)

    def _meetings(self, queries: Queries) -> Meetings:
        patterns, turns = self._patterns(queries)
        on_rings = np.where(self._is_met.take(patterns, axis=1), patterns, NEVER)
        return Meetings(queries.priors, on_rings, turns)

    @cached_property
    def _shares(self) -> Array:
        """(ring, pattern): how often the evidence lies on each ring."""
        return self.weights.sum(axis=-1)

    @cached_property
    def _is_met(self) -> Array:
        return self._shares > (_NEGLIGIBLE_IN_SEARCH if self.coarse else _NEGLIGIBLE)

    @property
    def _cells(self) -> Array:
        """The weights to use when each ring is spread over the lengths that it stands for."""
        return self.weights


class MatrixCurves(GridCurves):
    """L(θ) = p(e | θ) with e drawn from it, for evidence with no symmetry."""

    def __init__(self, log_densities: Array) -> None:
        """`log_densities` is (direction, evidence)."""
        self._log_densities = log_densities

    @cached_property
    def weights(self) -> Array:
        return np.exp(self._log_densities, order="C")[None]

    def _table(self, rings: Array, subgrid: Subgrid) -> CurveTable:
        matrix = self._log_densities[:: subgrid.direction_step, :: subgrid.evidence_step]
        return CurveTable.of_matrices(matrix[None, :, : subgrid.size])

    def _matrix(self, ring: int, step: int) -> Array:
        return self.weights[0, :, ::step].T

    def _patterns(self, queries: Queries) -> tuple[Array, Array]:
        return queries.directions, np.zeros_like(queries.directions)

    def kappas(self) -> Array:
        zeros = np.zeros_like(DEGREES)
        peaks = self.peak(Queries(np.zeros((1, BINS)), zeros, zeros, DEGREES))
        return concentration(rotate(peaks, -DEGREES).mean(axis=0, keepdims=True))
