"""Curves that are a sample: one for each simulated stimulus."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from likelihoods.curves.base import Curves, Queries, Statistic, concentration
from likelihoods.curves.histograms import count_angles
from likelihoods.curves.kernels import LANES, PRIORS_AT_ONCE, CurveTable, means, modes, padded_exp
from likelihoods.curves.posteriors import add_draws, sharpness, statistics, widest_step
from motionsim.circular import BINS, DEGREES, Array, mirror, rotate

_ANGLES_AT_ONCE = 240_000  # priors × samples, which bounds the memory
_TILES_FOR_SHARPNESS = 3  # the curves are alike, so the sharpest of a hundred stands for them all

ReadAtZero = Callable[[Array, int], Array]
"""Maps log priors, and how many bins apart the directions may be, to percepts for motion at 0°."""


class SampledCurves(Curves):
    """Equally likely curves for motion at 0°, each used with its mirror image."""

    def __init__(self, tiles: Array, samples: int, rough: bool = False) -> None:
        """`tiles` holds log curves as (tile, bin, `LANES`), each with its top at 0.

        Only the first `samples` of them count. If `rough`, modes skip bins, as means always do.
        """
        self.tiles, self._samples, self._rough = tiles, samples, rough

    @property
    def log_curves(self) -> Array:
        """The curves as (sample, bin)."""
        return self.tiles.swapaxes(1, 2).reshape(-1, BINS)[: self._samples]

    def peak_directions(self) -> Array:
        """Where each sample's likelihood peaks, in degrees."""
        return modes(self._table(1), np.zeros((1, BINS))).ravel()[: self._samples]

    def kappas(self) -> Array:
        return concentration(self._peaks[None])

    def peak(self, queries: Queries) -> Array:
        return rotate(self._peaks, queries.directions)

    def mode(self, queries: Queries) -> Array:
        def at_zero(log_priors: Array, step: int) -> Array:
            angles = modes(self._table(step), log_priors[:, ::step].copy())
            return count_angles(angles.reshape(len(angles), -1), self._samples)

        return self._from_zero(at_zero, queries, skips_bins=self._rough)

    def mean(self, queries: Queries) -> Array:
        def at_zero(log_priors: Array, step: int) -> Array:
            angles = means(self._table(step), log_priors[:, ::step].copy(), self._likelihoods)
            return count_angles(angles.reshape(len(angles), -1), self._samples)

        return self._from_zero(at_zero, queries, skips_bins=True)

    def sample(self, queries: Queries) -> Array:
        log_curves = self.log_curves
        likelihoods = np.exp(log_curves, dtype=float)

        def at_zero(log_priors: Array, step: int) -> Array:
            rows, masses = np.arange(len(log_priors)), np.zeros(log_priors.shape)
            weights = np.full((len(rows), self._samples), 1 / self._samples)
            add_draws(likelihoods, lambda: log_curves, log_priors, rows, weights, masses, rows)
            return masses

        return self._from_zero(at_zero, queries, skips_bins=False)

    def read(self, statistic: Statistic, queries: Queries) -> Array:
        # A user's statistic need not turn or reflect with the display, so the curves are moved.
        both = np.vstack([self.log_curves, mirror(self.log_curves)])
        angles = [
            statistics(statistic, np.roll(both, direction, axis=1), queries.log_priors[prior])
            for prior, direction in zip(queries.priors, queries.directions, strict=True)
        ]
        return count_angles(np.array(angles), len(both))

    def _table(self, step: int) -> CurveTable:
        """The curves at every `step`th bin. The kernels take each tile as a ring."""
        return CurveTable(self.tiles.reshape(len(self.tiles), -1), LANES * DEGREES[::step], LANES)

    @cached_property
    def _likelihoods(self) -> Array:
        return padded_exp(self._table(1).values)

    @cached_property
    def _sharpness(self) -> float:
        return sharpness(self.tiles[:_TILES_FOR_SHARPNESS].swapaxes(1, 2)).max()

    @cached_property
    def _peaks(self) -> Array:
        (masses,) = count_angles(self.peak_directions()[None], self._samples)
        return (masses + mirror(masses)) / 2

    def _from_zero(self, at_zero: ReadAtZero, queries: Queries, skips_bins: bool) -> Array:
        """Turn each prior so that the motion is at 0°, read out, and turn the percepts back.

        The curves' mirror images are covered by reading under the mirrored priors too.
        """
        relative = rotate(queries.log_priors[queries.priors], -queries.directions)
        log_priors = np.concatenate([relative, mirror(relative)])
        steps = np.ones(len(log_priors), int)
        if skips_bins:
            curvatures = self._sharpness + sharpness(queries.log_priors)
            steps = np.tile(widest_step(curvatures, self._rough)[queries.priors], 2)

        # Under a symmetric prior, opposite offsets from its mean ask for the same work.
        first_rows: dict[bytes, int] = {}
        twins = [first_rows.setdefault(prior.tobytes(), i) for i, prior in enumerate(log_priors)]
        distinct = np.array(list(first_rows.values()))

        masses = np.empty_like(log_priors)
        at_once = PRIORS_AT_ONCE * (1 + _ANGLES_AT_ONCE // (PRIORS_AT_ONCE * self._samples))
        for step in set(steps.tolist()):
            alike = distinct[steps[distinct] == step]
            for rows in np.split(alike, range(at_once, alike.size, at_once)):
                masses[rows] = at_zero(log_priors[rows], step)
        plain, mirrored = masses[twins].reshape(2, -1, BINS)
        return rotate((plain + mirror(mirrored)) / 2, queries.directions)
