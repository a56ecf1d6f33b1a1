"""Sets of likelihood curves, and the percept distributions that they give under priors.

Every operation answers many `Conditions` at once, with masses as (condition, bin).
"""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from likelihoods.kernels import deposit, modes, resultants, share_jumps
from motionsim.circular import BINS, Array, log_normalise, mirror, rotate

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


def _draws(
    likelihoods: Array, log_curves: Array, log_priors: Array, which: Array, weights: Array
) -> Array:
    """Σ weight × posterior over the curves, for each row of weights under its prior."""
    priors = np.exp(log_priors)
    totals = priors @ likelihoods.T
    sound = totals > _underflow(likelihoods)
    draws = (weights * (sound / np.where(sound, totals, 1))[which]) @ likelihoods
    draws *= priors[which]
    if not sound.all():  # sharp and far apart: use logs
        lost = ~sound[which] & (weights > 1e-30)
        for row in np.flatnonzero(lost.any(axis=1)):
            posteriors = _posteriors(log_curves[lost[row]], log_priors[which[row]])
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

    def _matrix(self, doubled: Array, step: int = 1) -> Array:
        """(evidence, θ), for every `step`th evidence."""
        return np.lib.stride_tricks.sliding_window_view(doubled, BINS)[:0:-step]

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
        y, x = resultants(linear, log, 1, BINS, mirror(conditions.log_priors), _underflow(linear))
        return self._count(-np.degrees(np.arctan2(y, x)), conditions)

    def sample(self, conditions: Conditions) -> Array:
        log_priors, which, directions = conditions
        step = int(_step(_sharpness(self.log_density)))
        linear, log = (self._matrix(doubled, step) for doubled in self._doubled)
        weights = linear.T[directions]
        weights /= weights.sum(axis=1, keepdims=True)
        return _draws(linear.copy(), log, log_priors, which, weights)

    def read(self, statistic: Statistic, conditions: Conditions) -> Array:
        log_curves = self._matrix(self._doubled[1])
        posteriors = (_posteriors(log_curves, prior) for prior in conditions.log_priors)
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
        self,
        masses_under: Callable[[Array, int], Array],
        conditions: Conditions,
        skip: bool = False,
    ) -> Array:
        """Turn each prior so that the motion is at 0°, read out, and turn the percepts back."""
        log_priors, which, directions = conditions
        relative = rotate(log_priors[which], -directions)
        both = np.concatenate([relative, mirror(relative)])
        steps = np.tile(
            _step(self._sharpness + _sharpness(log_priors) if skip else np.ones(len(log_priors)))[
                which
            ],
            2,
        )
        # Under a symmetric prior, opposite offsets from its mean ask for the same work.
        seen: dict[bytes, int] = {}
        firsts = np.array([seen.setdefault(prior.tobytes(), row) for row, prior in enumerate(both)])
        distinct, masses = np.array(list(seen.values())), np.empty_like(both)
        batch = 1 + 150_000 // self._samples
        for step in set(steps.tolist()):
            rows = distinct[steps[distinct] == step]
            for start in range(0, rows.size, batch):
                masses[rows[start : start + batch]] = masses_under(
                    both[rows[start : start + batch]], step
                )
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
            return _draws(linear, self.log_curves.T, log_priors, np.arange(len(weights)), weights)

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


def _step(sharpness: Array) -> Array:
    """The widest spacing of bins within half the standard deviation of a peak this sharp.

    A sum over every such bin is the full sum to many digits, as for any smooth periodic curve.
    """
    return _STEPS[np.searchsorted(_STEPS[1:], 0.5 / np.sqrt(sharpness + 1e-9))]
