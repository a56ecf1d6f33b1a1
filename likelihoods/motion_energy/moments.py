"""What the population observer needs of a bank: the moments of each channel's vector."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from likelihoods.vector import Clouds
from motionsim.circular import Array

_TOLERANCE = 0.03  # total variation in the vector's direction, past which one Gaussian has failed
_SECTORS = 8  # equally likely ranges of direction, over which that variation is measured
_GAUSSIAN_DRAWS = 200_000  # enough that their own error is far below the tolerance
_SAMPLING_ERROR = 1.5  # ÷ √samples: more variation than chance alone usually gives

# A mixture is fitted to at most so many samples, for a fixed number of rounds, to bound its cost.
_FITTED_SAMPLES, _ROUNDS = 10_000, 120
_MOST_COMPONENTS, _SAMPLES_PER_COMPONENT = 12, 100
_LEAST_VARIANCE = 1e-3  # of the whole cloud's, so that no component shrinks onto a few samples
_LEAST_SHARE = 1e-6  # of each sample is spread evenly, so that no component is ever empty


def channel_vectors(responses: Array) -> Array:
    """Σ response·e^(iθ) for each channel: (…, direction, spatial, temporal) to (…, channel)."""
    count = responses.shape[-3]
    by_channel = responses.reshape(*responses.shape[:-2], -1).astype(float)
    centred = by_channel - by_channel.mean(axis=-2, keepdims=True)  # a baseline leaves no rounding
    return np.exp(2j * np.pi * np.arange(count) / count) @ centred


class Moments(NamedTuple):
    """Sums over samples, with leading axes for groups of samples or components of a mixture."""

    count: Array  # type: ignore[assignment]
    """The number of samples."""
    along: Array
    """The sum of Re z, as (…, channel)."""
    along_squares: Array
    """The sum of Re z·Re zᵀ, as (…, channel, channel)."""
    across_squares: Array
    """The sum of Im z·Im zᵀ. By mirror symmetry, every other moment is zero."""

    @classmethod
    def of(cls, vectors: Array, memberships: Array) -> "Moments":
        """Sum vectors (sample, channel), each shared among the components (component, sample)."""
        x, y = vectors.real, vectors.imag
        squares = ((memberships[:, None] * part.T) @ part for part in (x, y))
        return cls(memberships.sum(axis=1), memberships @ x, *squares)

    def total(self, axis: int) -> "Moments":
        """Pool the groups or components along one of the leading axes."""
        return Moments(*(sums.sum(axis=axis) for sums in self))

    def clouds(self, weights: Array, noise_variance: float) -> Clouds:
        """The Gaussians of the channels' weighted sum, if each has this noise on either axis."""
        mean = self.along @ weights / self.count
        along = self.along_squares @ weights @ weights / self.count - mean**2
        across = self.across_squares @ weights @ weights / self.count
        noise = noise_variance * weights @ weights
        return Clouds(mean, np.sqrt(along.clip(0) + noise), np.sqrt(across + noise))


def best_weights(moments: Moments, shares: Array, noise_variance: float) -> Array:
    """w = (Σ π·B + N)⁻¹ Σ π·M, for moments with an entry for each stimulus."""
    per_sample = shares / moments.count
    spread = np.tensordot(per_sample, moments.across_squares, 1)
    spread += noise_variance * np.eye(len(spread))
    scale = np.sqrt(np.diag(spread)) + 1e-300  # so that weak channels are not taken as null
    # Twin channels leave the matrix singular, and the responses have single precision.
    inverse = np.linalg.pinv(spread / scale / scale[:, None], rcond=1e-9, hermitian=True)
    return inverse @ (per_sample @ moments.along / scale) / scale


def memberships(vectors: Array, weights: Array) -> Array:
    """Each sample's share (component, sample) in a mixture of Gaussians: just one, if that will do.

    `weights` are the best ones without noise.
    """
    if not weights.any() or _gaussian_error(vectors @ weights) < _TOLERANCE:
        return np.ones((1, len(vectors)))
    # Noise moves the weights toward the mean response, so the mixture must suit both.
    views = vectors @ np.column_stack([weights, vectors.real.mean(axis=0)])
    views /= np.abs(views).std(axis=0)
    fitted = views[:_FITTED_SAMPLES]
    components = min(_MOST_COMPONENTS, 1 + len(vectors) // _SAMPLES_PER_COMPONENT)
    # Start with equal groups, from the longest backward vectors to the longest forward ones.
    signed_lengths = np.abs(fitted[:, 0]) * np.sign(fitted[:, 0].real)
    ranks = np.argsort(np.argsort(signed_lengths))
    shares = np.eye(components)[ranks * components // len(fitted)].T
    for _ in range(_ROUNDS):  # expectation-maximisation
        mixture = Moments.of(fitted, shares)
        shares = _shares(mixture, fitted)
    return _shares(mixture, views)


def _shares(mixture: Moments, points: Array) -> Array:
    """The probability (component, sample) that each component gave each point."""
    count = mixture.count[:, None, None] + 1e-9
    mean = mixture.along[:, None] / count
    logs = np.log(count[:, 0])
    for offsets, covariance in (
        (points.real - mean, mixture.along_squares / count - mean.mT @ mean),
        (points.imag, mixture.across_squares / count),
    ):
        root = np.linalg.cholesky(covariance + _LEAST_VARIANCE * np.eye(points.shape[1]))
        whitened = np.linalg.inv(root) @ offsets.mT
        logs = logs - (whitened**2).sum(axis=1) / 2 - np.linalg.slogdet(root).logabsdet[:, None]
    return (1 - _LEAST_SHARE) * softmax(logs, axis=0) + _LEAST_SHARE / len(logs)


def _gaussian_error(vectors: Array) -> float:
    """How far the directions are from a Gaussian's, beyond what sampling alone would give."""
    x, y = vectors.real, vectors.imag
    edges = np.quantile(np.abs(np.angle(vectors)), np.arange(1, _SECTORS) / _SECTORS)
    along, across = np.random.default_rng(0).standard_normal((2, _GAUSSIAN_DRAWS))
    angles = np.arctan2(np.sqrt(np.mean(y**2)) * np.abs(across), x.mean() + x.std() * along)
    shares = np.bincount(np.searchsorted(edges, angles), minlength=_SECTORS) / len(angles)
    variation = np.abs(shares - 1 / _SECTORS).sum() / 2
    return float(variation - _SAMPLING_ERROR / np.sqrt(len(vectors)))
