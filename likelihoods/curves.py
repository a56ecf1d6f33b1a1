"""Sets of likelihood curves, and the percept distributions that they give under priors.

Every operation answers many `Conditions` at once, with masses as (condition, bin).
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likelihoods.readout import deposit, modes, resultants, share_jumps
from motionsim.circular import BINS, DEGREES, Array, log_normalise, mirror, rotate

Statistic = Callable[[Array], Array]


class Conditions(NamedTuple):
    """Motion in `directions[i]`, seen under the prior `log_priors[which[i]]`."""

    log_priors: Array
    which: Array
    directions: Array


class Curves:
    kappa: float | None = None
    """The concentration of the likelihood peaks, if it is known without measuring them."""

    def peak(self, directions: Array) -> Array:
        """Where the likelihood peaks."""
        return rotate(self._peaks, directions)

    def mode(self, conditions: Conditions) -> Array:
        """Where the posterior peaks."""
        raise NotImplementedError

    def mean(self, conditions: Conditions) -> Array:
        """Where the posterior's circular mean lies."""
        raise NotImplementedError

    def sample(self, conditions: Conditions) -> Array:
        """Where a draw from the posterior lands."""
        raise NotImplementedError

    def read(self, statistic: Statistic, conditions: Conditions) -> Array:
        """Where `statistic` lands. It maps posteriors (curve, bin) to degrees, and must turn and
        reflect as they do."""
        raise NotImplementedError

    def rough(self) -> "Curves":
        """A version that may skip bins where posteriors are broad, to guide a search."""
        return self

    @cached_property
    def _peaks(self) -> Array:
        raise NotImplementedError


def _posteriors(log_curves: Array, log_prior: Array) -> Array:
    return np.exp(log_normalise(log_curves + log_prior))


def _draws(likelihoods: Array, log_curves: Array, priors: Array, weights: Array) -> Array:
    """Σ weight × posterior over curves, for rows of (log prior, weights)."""
    masses = np.exp(priors)
    totals = masses @ likelihoods.T
    sound = totals > _underflow(likelihoods)
    draws = (np.where(sound, weights, 0) / np.where(sound, totals, 1)) @ likelihoods * masses
    if not sound.all():
        lost = ~sound & (weights > 1e-30)
        for row in np.flatnonzero(lost.any(axis=1)):
            posteriors = _posteriors(log_curves[lost[row]], priors[min(row, len(priors) - 1)])
            draws[row] += weights[row, lost[row]] @ posteriors
    return draws


def _underflow(likelihoods: Array) -> float:
    return float(np.finfo(likelihoods.dtype).tiny) * 1e12


class ShiftedCurves(Curves):
    """L(θ) = p(e − θ) with e drawn from p, for one symmetric density p."""

    def __init__(self, log_density: Array, kappa: float | None = None) -> None:
        self.log_density, self.kappa = log_density, kappa
        self.density = np.exp(log_density)

    @cached_property
    def _peaks(self) -> Array:
        top = self.log_density.argmax()
        return rotate(self.density, [top, -top]).mean(axis=0) if top else self.density

    @cached_property
    def _doubled(self) -> tuple[Array, Array]:
        return np.concatenate([self.density] * 2), np.concatenate([self.log_density] * 2)

    @cached_property
    def _matrices(self) -> tuple[Array, Array]:
        windows = np.lib.stride_tricks.sliding_window_view(self._doubled[1], BINS)
        return rotate(self.density, DEGREES), windows[:0:-1]

    def _count(self, angles: Array, conditions: Conditions) -> Array:
        return deposit(angles, self._doubled[0], conditions.which, -conditions.directions % BINS)

    # The loops read the curve at e + b. Giving them mirrored priors turns that into e − θ.
    def mode(self, conditions: Conditions) -> Array:
        angles = -modes(self._doubled[1], 1, BINS, mirror(conditions.log_priors))
        masses = self._count(angles, conditions)
        log_priors, which, directions = conditions
        share_jumps(self.log_density, log_priors, angles, self.density, which, directions, masses)
        return masses

    def mean(self, conditions: Conditions) -> Array:
        linear, log = self._doubled
        y, x = resultants(
            linear, 1, BINS, log, 1, mirror(conditions.log_priors), _underflow(linear)
        )
        return self._count(-np.degrees(np.arctan2(y, x)), conditions)

    def sample(self, conditions: Conditions) -> Array:
        weights = rotate(self.density, conditions.directions)
        draws = np.empty_like(weights)
        for row, log_prior in enumerate(conditions.log_priors):
            own = conditions.which == row
            draws[own] = _draws(*self._matrices, log_prior[None], weights[own])
        return draws

    def read(self, statistic: Statistic, conditions: Conditions) -> Array:
        posteriors = (_posteriors(self._matrices[1], prior) for prior in conditions.log_priors)
        return self._count(np.array([statistic(each) for each in posteriors], float), conditions)


class SampledCurves(Curves):
    """Equally likely curves for motion at 0°, each used with its mirror image."""

    def __init__(self, log_curves: Array, may_skip: bool = False) -> None:
        """`log_curves` is (bin, sample), with each sample's peak at 0."""
        self.log_curves, self._may_skip = log_curves, may_skip
        self._samples = log_curves.shape[1]

    def rough(self) -> Curves:
        return self._rough

    @cached_property
    def _rough(self) -> Curves:
        return SampledCurves(self.log_curves, may_skip=True)

    @cached_property
    def _sharpness(self) -> float:
        return _sharpness(self.log_curves[:, :200].T, 0.95)

    def _step(self, log_priors: Array) -> int:
        """The widest spacing of bins that is within half a posterior's standard deviation."""
        if not self._may_skip:
            return 1
        allowed = 0.5 / np.sqrt(self._sharpness + _sharpness(log_priors, 1) + 1e-9)
        return next(step for step in (6, 5, 3, 2, 1) if step <= max(allowed, 1))

    def _count(self, angles: Array) -> Array:
        rows = np.arange(len(angles))
        return deposit(angles, np.full(self._samples, 1 / self._samples), rows, 0 * rows)

    def peak_directions(self) -> Array:
        return modes(self.log_curves.ravel(), self._samples, self._samples, np.zeros((1, BINS)))[0]

    @cached_property
    def _peaks(self) -> Array:
        masses = self._count(self.peak_directions()[None])[0]
        return (masses + mirror(masses)) / 2

    def _turned(self, masses_under: Callable[[Array], Array], conditions: Conditions) -> Array:
        """Turn each prior so that the motion is at 0°, read out, and turn the percepts back."""
        log_priors, which, directions = conditions
        relative = rotate(log_priors[which], -directions)
        both = np.concatenate([relative, mirror(relative)])
        # Under a symmetric prior, opposite offsets from its mean ask for the same work.
        first_seen: dict[bytes, int] = {}
        firsts = [first_seen.setdefault(prior.tobytes(), row) for row, prior in enumerate(both)]
        distinct, copies = np.unique(firsts, return_inverse=True)
        batches = np.array_split(distinct, 1 + distinct.size * self._samples // 500_000)
        masses = np.concatenate([masses_under(both[rows]) for rows in batches if rows.size])
        plain, mirrored = np.split(masses[copies], 2)
        return rotate((plain + mirror(mirrored)) / 2, directions)

    def mode(self, conditions: Conditions) -> Array:
        def masses_under(log_priors: Array) -> Array:
            flat, stride = self.log_curves.ravel(), step * self._samples
            return self._count(modes(flat, stride, self._samples, log_priors[:, ::step].copy()))

        step = self._step(conditions.log_priors)
        return self._turned(masses_under, conditions)

    def mean(self, conditions: Conditions) -> Array:
        def masses_under(log_priors: Array) -> Array:
            logs = self.log_curves.ravel(), step * count, log_priors[:, ::step].copy()
            y, x = resultants(linear, count, count, *logs, _underflow(linear))
            return self._count(np.degrees(np.arctan2(y, x)))

        step, count = self._step(conditions.log_priors), self._samples
        linear = np.exp(self.log_curves[::step]).ravel()
        return self._turned(masses_under, conditions)

    def sample(self, conditions: Conditions) -> Array:
        def masses_under(log_priors: Array) -> Array:
            weights = np.full((len(log_priors), self._samples), 1 / self._samples)
            return _draws(linear, self.log_curves.T, log_priors, weights)

        linear = np.exp(self.log_curves.T, dtype=float)
        return self._turned(masses_under, conditions)

    def read(self, statistic: Statistic, conditions: Conditions) -> Array:
        def masses_under(log_priors: Array) -> Array:
            posteriors = (_posteriors(self.log_curves.T, prior) for prior in log_priors)
            return self._count(np.array([statistic(each) for each in posteriors], float))

        return self._turned(masses_under, conditions)


def _sharpness(log_curves: Array, quantile: float) -> float:
    """The curvature, per square degree, of the sharpest peak in most curves."""
    return float(np.quantile((-np.diff(log_curves, 2, axis=-1)).max(axis=-1), quantile).clip(0))
