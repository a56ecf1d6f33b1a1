"""Spatial profiles, written as spectra.

A profile maps frequencies along and across the preferred direction (cycles/deg) to the real gain
of even + i·odd. Its symmetric part is the even filter and its antisymmetric part the odd one;
each is scaled to unit norm afterwards. The gain must be larger at positive `along`.
"""

from collections.abc import Callable
from hashlib import sha256
from typing import TYPE_CHECKING

import numpy as np

from motionsim.circular import Array

if TYPE_CHECKING:
    from motionsim.filtering.filters import FilterBank

Profile = Callable[[Array, Array, float, "FilterBank"], Array]
_PROBE = np.sinh(np.linspace(-4, 4, 33))


def fingerprint(filters: "FilterBank") -> str:
    """Changes when a user edits a profile but keeps its name, so that no cache goes stale."""
    peak, spectrum = filters.spatial_frequencies[0], PROFILES[filters.profile]
    gains = spectrum(peak * _PROBE[:, None], peak * _PROBE, peak, filters)
    return sha256(np.asarray(gains, np.float32).tobytes()).hexdigest()


def _gaussian(frequency: Array, sigma: float) -> Array:
    return np.exp(-2 * (np.pi * sigma * frequency) ** 2)


def _derivative_sigma(peak: float) -> float:
    return np.sqrt(2) / (2 * np.pi * peak)


def gaussian_derivative(along: Array, across: Array, peak: float, filters: "FilterBank") -> Array:
    """The second and third derivatives of a Gaussian."""
    sigma = _derivative_sigma(peak)
    envelope = _gaussian(along, sigma) * _gaussian(across, filters.width or sigma)
    return (along**2 + along**3 / peak) * envelope


def gabor(along: Array, across: Array, peak: float, filters: "FilterBank") -> Array:
    """A Gabor less its mean."""
    ratio = 2.0**filters.bandwidth
    carrier = np.sqrt(2 * np.log(2)) * (ratio + 1) / (ratio - 1)  # radians per sigma
    top = carrier
    for _ in range(20):  # removing the mean lifts the even filter's peak above the carrier
        top = carrier / np.tanh(carrier * top / 2)
    sigma = top / (2 * np.pi * peak)
    shift = np.asarray(peak * carrier / top)
    band = _gaussian(along - shift, sigma) - _gaussian(shift, sigma) * _gaussian(along, sigma)
    return band * _gaussian(across, filters.width or sigma)


def cauchy(along: Array, across: Array, peak: float, filters: "FilterBank") -> Array:
    """(1 − iu/σ)⁻⁴ with σ = 3/(2π·peak), times a Gaussian across."""
    scaled = np.maximum(3 * along / peak, 0)
    return scaled**3 * np.exp(-scaled) * _gaussian(across, filters.width or _derivative_sigma(peak))


PROFILES: dict[str, Profile] = {
    "gaussian-derivative": gaussian_derivative,
    "gabor": gabor,
    "cauchy": cauchy,
}
