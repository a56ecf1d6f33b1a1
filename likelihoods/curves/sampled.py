"""Curves that are a sample: one for each simulated stimulus."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from likelihoods.curves.base import Curves, Queries, Statistic, concentration
from likelihoods.curves.kernels import LANES, deposit, modes, padded_exp, resultants
from likelihoods.curves.posteriors import draws, posteriors, sharpness, underflow, widest_step
from motionsim.circular import BINS, Array, mirror, rotate


class SampledCurves(Curves):
    """Equally likely curves for motion at 0°, each used with its mirror image."""

    def __init__(self, tiles: Array, samples: int, rough: bool = False) -> None:
        """`tiles` holds log curves as (tile, bin, curve), each with its top at 0.

        Only the first `samples` of them count. If `rough`, modes skip bins too.
        """
        self.tiles, self._samples, self._rough = tiles, samples, rough
        self._flats = tiles.reshape(len(tiles), -1)

    @property
    def log_curves(self) -> Array:
        """(sample, bin)."""
        return self.tiles.swapaxes(1, 2).reshape(-1, BINS)[: self._samples]

    @cached_property
    def _sharpness(self) -> float:
        return sharpness(self.tiles[:3].swapaxes(1, 2)).max()

    def _count(self, angles: Array, samples: int | None = None) -> Array:
        """Histograms of the first few angles of each row."""
        samples = samples or self._samples
        rows, masses = np.arange(len(angles)), np.zeros((len(angles), BINS))
        deposit(angles, rows, np.full((1, samples), 1 / samples), 0 * rows, 0 * rows, masses)
        return masses

    def _modes(self, log_priors: Array, step: int) -> Array:
        angles = modes(self._flats, step * LANES, LANES, log_priors[:, ::step].copy())
        return angles.reshape(len(angles), -1)

    def peak_directions(self) -> Array:
        return self._modes(np.zeros((1, BINS)), 1)[0, : self._samples]

    @cached_property
    def _peaks(self) -> Array:
        masses = self._count(self.peak_directions()[None])[0]
        return (masses + mirror(masses)) / 2

    def kappas(self) -> Array:
        return concentration(self._peaks[None])

    def peak(self, queries: Queries) -> Array:
        return rotate(self._peaks, queries.directions)

    def _turned(
        self, masses_under: Callable[[Array, int], Array], queries: Queries, skip: bool = False
    ) -> Array:
        """Turn each prior so that the motion is at 0°, read out, and turn the percepts back."""
        log_priors, priors, _, directions = queries
        relative = rotate(log_priors[priors], -directions)
        both = np.concatenate([relative, mirror(relative)])
        steps = np.ones(len(both), int)
        if skip:
            curvatures = self._sharpness + sharpness(log_priors)
            steps = np.tile(widest_step(curvatures, self._rough)[priors], 2)
        # Under a symmetric prior, opposite offsets from its mean ask for the same work.
        seen: dict[bytes, int] = {}
        firsts = np.array([seen.setdefault(prior.tobytes(), row) for row, prior in enumerate(both)])
        distinct, masses = np.array(list(seen.values())), np.empty_like(both)
        batch = 4 * (1 + 60_000 // self._samples)
        for step in set(steps.tolist()):
            rows = distinct[steps[distinct] == step]
            for some in np.split(rows, range(batch, rows.size, batch)):
                masses[some] = masses_under(both[some], step)
        plain, mirrored = masses[firsts].reshape(2, -1, BINS)
        return rotate((plain + mirror(mirrored)) / 2, directions)

    def mode(self, queries: Queries) -> Array:
        return self._turned(lambda *under: self._count(self._modes(*under)), queries, self._rough)

    def mean(self, queries: Queries) -> Array:
        def masses_under(log_priors: Array, step: int) -> Array:
            curves = linear, self._flats, step * LANES, LANES
            sums = resultants(*curves, log_priors[:, ::step].copy(), underflow(linear))
            y, x = sums.reshape(2, len(log_priors), -1)
            return self._count(np.multiply(np.arctan2(y, x), 180 / np.pi, dtype=float))

        linear = padded_exp(self._flats)
        return self._turned(masses_under, queries, skip=True)

    def sample(self, queries: Queries) -> Array:
        def masses_under(log_priors: Array, step: int) -> Array:
            weights = np.full((len(log_priors), self._samples), 1 / self._samples)
            return draws(linear, lambda: logs, log_priors, np.arange(len(weights)), weights)

        linear = np.exp(logs := self.log_curves, dtype=float)
        return self._turned(masses_under, queries)

    def read(self, statistic: Statistic, queries: Queries) -> Array:
        # A user's statistic need not turn or reflect with the display, so the curves are moved.
        both = np.vstack([self.log_curves, mirror(self.log_curves)])
        pairs = zip(queries.log_priors[queries.priors], queries.directions, strict=True)
        angles = [statistic(posteriors(np.roll(both, by, axis=1), prior)) for prior, by in pairs]
        return self._count(np.array(angles, float), len(both))
