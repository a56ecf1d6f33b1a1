"""What the population observer needs of a bank: the moments of each channel's vector."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from likelihoods.vector import Clouds
from motionsim.circular import Array

_TOLERANCE = 0.03  # total variation in the vector's direction, past which one Gaussian has failed
_COMPONENTS, _FITTED_SAMPLES, _ROUNDS = 12, 10_000, 120
_OCTILES = np.arange(1, 8) / 8


def channel_vectors(responses: Array) -> Array:
    """Σ response·e^(iθ) for each channel: (…, direction, spatial, temporal) to (…, channel)."""
    count = responses.shape[-3]
    flat = responses.reshape(*responses.shape[:-2], -1).astype(float)
    return np.exp(2j * np.pi * np.arange(count) / count) @ (
        flat - flat.mean(axis=-2, keepdims=True)
    )


class Moments(NamedTuple):
    """Sums over samples, with leading axes for groups of samples or components of a mixture."""

    count: Array  # type: ignore[assignment]
    along: Array
    """Of Re z, as (…, channel)."""
    along_squares: Array
    across_squares: Array
    """Of Re z·Re zᵀ and Im z·Im zᵀ. By mirror symmetry, every other moment is zero."""

    @classmethod
    def of(cls, vectors: Array, memberships: Array) -> "Moments":
        """For vectors (sample, channel), each shared among the components (component, sample)."""
        x, y = vectors.real, vectors.imag
        squares = ((memberships[:, None] * each.T) @ each for each in (x, y))
        return cls(memberships.sum(axis=1), memberships @ x, *squares)

    def total(self, axis: int) -> "Moments":
        return Moments(*(each.sum(axis=axis) for each in self))

    def clouds(self, weights: Array, noise_variance: float) -> Clouds:
        """Of the weighted sum of the channels, each with this much noise on either axis."""
        mean = self.along @ weights / self.count
        along = self.along_squares @ weights @ weights / self.count - mean**2
        across = self.across_squares @ weights @ weights / self.count
        noise = noise_variance * weights @ weights
        return Clouds(mean, np.sqrt(along.clip(0) + noise), np.sqrt(across + noise))


def best_weights(moments: Moments, shares: Array, noise_variance: float) -> Array:
    """w = (Σ π·B + N)⁻¹ Σ π·M, for moments with an entry for each stimulus."""
    each = shares / moments.count
    spread = np.tensordot(each, moments.across_squares, 1)
    spread += noise_variance * np.eye(len(spread))
    scale = np.sqrt(np.diag(spread)) + 1e-300
    # Twin channels leave the matrix singular, and the responses have single precision.
    inverse = np.linalg.pinv(spread / scale / scale[:, None], rcond=1e-9, hermitian=True)
    return inverse @ (each @ moments.along / scale) / scale


def memberships(vectors: Array, weights: Array) -> Array:
    """Each sample's share (component, sample) in a mixture of Gaussians: just one, if that will do.

    `weights` are the best ones without noise.
    """
    if not weights.any() or _gaussian_error(vectors @ weights) < _TOLERANCE:
        return np.ones((1, len(vectors)))
    # Noise moves the weights toward the mean response, so the mixture must suit both.
    views = vectors @ np.column_stack([weights, vectors.real.mean(axis=0)])
    views /= np.abs(views).std(axis=0)
    some, count = views[:_FITTED_SAMPLES], min(_COMPONENTS, 1 + len(vectors) // 100)
    rank = np.argsort(np.argsort(np.abs(some[:, 0]) * np.sign(some[:, 0].real)))
    shares = np.eye(count)[rank * count // len(some)].T
    for _ in range(_ROUNDS):  # expectation-maximisation
        shares = _shares(fitted := Moments.of(some, shares), some)
    return _shares(fitted, views)


def _shares(mixture: Moments, points: Array) -> Array:
    count = mixture.count[:, None, None] + 1e-9
    mean = mixture.along[:, None] / count
    logs = np.log(count[:, 0])
    for offsets, spread in (
        (points.real - mean, mixture.along_squares / count - mean.mT @ mean),
        (points.imag, mixture.across_squares / count),
    ):
        root = np.linalg.cholesky(spread + 1e-3 * np.eye(points.shape[1]))
        whitened = np.linalg.inv(root) @ offsets.mT
        logs = logs - (whitened**2).sum(axis=1) / 2 - np.linalg.slogdet(root)[1][:, None]
    return 0.999999 * softmax(logs, axis=0) + 1e-6 / len(logs)  # no component is ever empty


def _gaussian_error(vectors: Array) -> float:
    """How far the directions are from a Gaussian's, beyond what sampling alone would give."""
    x, y = vectors.real, vectors.imag
    edges = np.quantile(np.abs(np.angle(vectors)), _OCTILES)
    normal = np.random.default_rng(0).standard_normal((2, 200_000))
    angles = np.arctan2(np.sqrt(np.mean(y**2)) * np.abs(normal[1]), x.mean() + x.std() * normal[0])
    shares = np.bincount(np.searchsorted(edges, angles), minlength=8) / len(angles)
    return float(np.abs(shares - 1 / 8).sum() / 2 - 1.5 / np.sqrt(len(vectors)))
