"""Directions in degrees, and distributions over them on 360 bins."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray

BINS = 360
DEGREES = np.arange(BINS)
COS = np.cos(np.radians(np.minimum(DEGREES, BINS - DEGREES)))  # exactly mirror-symmetric
SIN = np.sin(np.radians(DEGREES))
_CLOSENESS = COS[DEGREES - DEGREES[:, None]] - 1  # (mean, bin)
_MIRRORED = -DEGREES % BINS


def wrap(degrees: ArrayLike) -> Array:
    """The same directions in [0, 360)."""
    return np.mod(np.mod(degrees, 360), 360)  # twice, because mod(-1e-15, 360) is 360


def difference(direction: ArrayLike, reference: ArrayLike) -> Array:
    """Signed distance from `reference`, in [-180, 180)."""
    return wrap(np.subtract(direction, reference) + 180) - 180


def nearest_bin(degrees: ArrayLike) -> Array:
    """The nearest bin. Noise from converting units never decides a tie."""
    return np.rint(np.round(np.asarray(degrees, float), 6)).astype(np.int64) % BINS


def mirror(curves: Array) -> Array:
    """Curves reflected about 0°."""
    return curves.take(_MIRRORED, axis=-1)


def windows_of(values: Array) -> Array:
    """Every run of `BINS` along the last axis of a contiguous array, as a view (…, start, bin)."""
    shape = *values.shape[:-1], values.shape[-1] - BINS + 1, BINS
    return np.ndarray(shape, values.dtype, values, 0, (*values.strides, values.itemsize))


def is_mirrored(curves: Array) -> bool:
    """Whether every curve is exactly its own reflection."""
    return curves.tobytes() == mirror(curves).tobytes()


def rotate(curves: Array, by: ArrayLike) -> Array:
    """One curve, or one for each angle, turned anticlockwise by whole bins."""
    by = np.asarray(by)
    windows = windows_of(np.ascontiguousarray(np.concatenate([curves, curves], axis=-1)))
    return windows[-by % BINS] if curves.ndim == 1 else windows[np.arange(len(by)), -by % BINS]


def log_normalise(log_curves: Array) -> Array:
    """Log curves shifted so that each one's masses sum to 1."""
    shifted = log_curves - log_curves.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def log_von_mises(mean: Any, kappa: ArrayLike) -> Array:
    """Log masses of von Mises distributions centred on whole bins, which are the last axis."""
    kappa = np.asarray(kappa, float)[..., None]
    logs = kappa * _CLOSENESS.take(mean, axis=0, mode="wrap")
    return logs - np.log(np.add.reduce(np.exp(kappa * _CLOSENESS[0]), -1, keepdims=True))


def von_mises(mean: ArrayLike, kappa: ArrayLike) -> Array:
    return np.exp(log_von_mises(mean, kappa))


def convolve(masses: Array, kernel: Array) -> Array:
    """Circular convolution, summed directly so that small masses keep their precision."""
    return masses @ rotate(kernel, DEGREES)


def histogram(degrees: ArrayLike) -> Array:
    """Counts on the bins, with each direction shared between its two neighbours."""
    position = wrap(np.asarray(degrees, float).ravel())
    lower = position.astype(np.int64)
    share = position - lower
    return np.bincount(lower, 1 - share, BINS) + np.roll(np.bincount(lower, share, BINS), 1)


def mean_direction(masses: Array) -> Array:
    return wrap(np.degrees(np.arctan2(masses @ SIN, masses @ COS)))


def resultant_length(masses: Array) -> Array:
    return np.hypot(masses @ SIN, masses @ COS) / masses.sum(axis=-1)


def spread(masses: Array) -> Array:
    """Root-mean-square distance from the mean, in degrees (Laquitaine & Gardner 2018, Eq. 2)."""
    distance = difference(DEGREES, mean_direction(masses)[..., None])
    return np.sqrt((masses * distance**2).sum(axis=-1) / masses.sum(axis=-1))


@cache
def _resultant_table() -> tuple[Array, Array]:
    scaled_kappa = np.linspace(0, np.arcsinh(1e5), 4000)
    return resultant_length(von_mises(0, np.sinh(scaled_kappa))), scaled_kappa


def kappa_from_resultant(length: ArrayLike) -> Array:
    """Concentration of the von Mises with this mean resultant length."""
    return np.sinh(np.interp(np.asarray(length), *_resultant_table()))
