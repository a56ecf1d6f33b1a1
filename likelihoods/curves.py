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
_STEPS = np.array([1, 2, 3, 5, 6])  # each leaves a multiple of four bins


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
            posteriors = _posteriors(log_curves[lost[row]], priors[row])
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
        y, x = resultants(linear, log, 1, BINS, mirror(conditions.log_priors), _underflow(linear)
        )
        return self._count(-np.degrees(np.arctan2(y, x)), conditions)

    def sample(self, conditions: Conditions) -> Array:
        weights = rotate(self.density, conditions.directions)
        return _draws(*self._matrices, conditions.log_priors[conditions.which], weights)

    def read(self, statistic: Statistic, conditions: Conditions) -> Array:
        posteriors = (_posteriors(self._matrices[1], prior) for prior in conditions.log_priors)
        return self._count(np.array([statistic(each) for each in posteriors], float), conditions)


class SampledCurves(Curves):
    """Equally likely curves for motion at 0°, each used with its mirror image."""

    def __init__(self, log_curves: Array, rough: bool = False) -> None:
        """`log_curves` is (bin, sample), each peaking at 0. If `rough`, modes skip bins too."""
        self.log_curves, self._rough = log_curves, rough
        self._samples = log_curves.shape[1]

    @cached_property
    def _sharpness(self) -> float:
        return _sharpness(self.log_curves[:, :100].T).max()

    def _steps(self, log_priors: Array) -> Array:
        """The widest spacing of bins within half of each posterior's standard deviation.

        A sum over every such bin is the full sum to many digits, as with any smooth periodic curve.
        """
        allowed = 0.5 / np.sqrt(self._sharpness + _sharpness(log_priors) + 1e-9)
        return _STEPS[np.searchsorted(_STEPS[1:], allowed)]

    def _count(self, angles: Array) -> Array:
        rows = np.arange(len(angles))
        return deposit(angles, np.full(self._samples, 1 / self._samples), rows, 0 * rows)

    def _modes(self, log_priors: Array, step: int) -> Array:
        priors = log_priors[:, ::step].astype(self.log_curves.dtype)
        return modes(self.log_curves.ravel(), step * self._samples, self._samples, priors)

    def peak_directions(self) -> Array:
        return self._modes(np.zeros((1, BINS)), 1)[0]

    @cached_property
    def _peaks(self) -> Array:
        masses = self._count(self.peak_directions()[None])[0]
        return (masses + mirror(masses)) / 2

    def _turned(
        self, masses_under: Callable[[Array, int], Array], conditions: Conditions, skip: bool = False
    ) -> Array:
        """Turn each prior so that the motion is at 0°, read out, and turn the percepts back."""
        log_priors, which, directions = conditions
        relative = rotate(log_priors[which], -directions)
        both = np.concatenate([relative, mirror(relative)])
        steps = np.tile(self._steps(log_priors)[which], 2) if skip else np.ones(len(both), int)
        # Under a symmetric prior, opposite offsets from its mean ask for the same work.
        seen: dict[bytes, int] = {}
        firsts = np.array([seen.setdefault(prior.tobytes(), row) for row, prior in enumerate(both)])
        distinct, masses = np.array(list(seen.values())), np.empty_like(both)
        batch = 1 + 150_000 // self._samples
        for step in set(steps.tolist()):
            rows = distinct[steps[distinct] == step]
            for start in range(0, rows.size, batch):
                masses[rows[start : start + batch]] = masses_under(both[rows[start : start + batch]], step)
        plain, mirrored = masses[firsts].reshape(2, -1, BINS)
        return rotate((plain + mirror(mirrored)) / 2, directions)

    def mode(self, conditions: Conditions) -> Array:
        def masses_under(log_priors: Array, step: int) -> Array:
            return self._count(self._modes(log_priors, step))

        return self._turned(masses_under, conditions, skip=self._rough)

    @cached_property
    def _linear(self) -> Array:
        return np.exp(self.log_curves).ravel()

    def mean(self, conditions: Conditions) -> Array:
        def masses_under(log_priors: Array, step: int) -> Array:
            curves = self._linear, self.log_curves.ravel(), step * self._samples, self._samples
            y, x = resultants(*curves, log_priors[:, ::step].copy(), _underflow(self._linear))
            return self._count(np.degrees(np.arctan2(y, x)))

        return self._turned(masses_under, conditions, skip=True)

    def sample(self, conditions: Conditions) -> Array:
        def masses_under(log_priors: Array, step: int) -> Array:
            weights = np.full((len(log_priors), self._samples), 1 / self._samples)
            return _draws(linear, self.log_curves.T, log_priors, weights)

        linear = np.exp(self.log_curves.T, dtype=float)
        return self._turned(masses_under, conditions)

    def read(self, statistic: Statistic, conditions: Conditions) -> Array:
        def masses_under(log_priors: Array, step: int) -> Array:
            posteriors = (_posteriors(self.log_curves.T, prior) for prior in log_priors)
            return self._count(np.array([statistic(each) for each in posteriors], float))

        return self._turned(masses_under, conditions)


def _sharpness(log_curves: Array) -> Array:
    """Each curve's greatest curvature, per square degree."""
    return np.abs(np.diff(log_curves, 2, axis=-1)).max(axis=-1)
