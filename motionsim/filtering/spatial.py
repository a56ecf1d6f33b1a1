"""A profile as a quadrature pair at unit norm, how far it reaches, and adding one's own."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np
from scipy.special import j1

from motionsim._support.errors import InputError
from motionsim.circular import Array
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.profiles import PROFILES, Profile, fingerprint

_NODES = 192
_Function = TypeVar("_Function", bound=Profile)


def disc_gain(frequency: Array, diameter: float) -> Array:
    """The spectrum of a disc, relative to that of a point."""
    phase = np.maximum(np.pi * diameter * frequency, 1e-9)
    return 2 * j1(phase) / phase


@dataclass(frozen=True)
class SpatialPair:
    filters: FilterBank
    peak: float

    def _parts(self, along: Array, across: Array) -> tuple[Array, Array]:
        spectrum = PROFILES[self.filters.profile]
        ahead = spectrum(along, across, self.peak, self.filters)
        behind = spectrum(-along, -across, self.peak, self.filters)
        return ahead + behind, ahead - behind

    @cached_property
    def _grid(self) -> tuple[Array, Array]:
        """Frequencies (along, across) that cover the spectrum evenly."""
        probe = self.peak * np.geomspace(1e-3, 1e4, 100)
        even, odd = self._parts(probe[:, None], probe[None, :])
        power = even**2 + odd**2
        if not (np.isfinite(power).all() and even.any() and odd.any()):
            raise InputError(
                f'The profile "{self.filters.profile}" must be finite, with even and odd parts.'
            )
        rows, columns = np.nonzero(power > 1e-11 * power.max())
        steps = np.fft.fftfreq(_NODES) * 2.4
        return probe[rows.max()] * steps[:, None], probe[columns.max()] * steps[None, :]

    @cached_property
    def _norms(self) -> list[float]:
        along, across = self._grid
        cell = along[1, 0] * across[0, 1]
        return [np.sqrt((part**2).sum() * cell) for part in self._parts(along, across)]

    def parts(self, along: Array, across: Array) -> tuple[Array, Array]:
        """Gains of the even and the odd filter."""
        even, odd = self._parts(along, across)
        even_norm, odd_norm = self._norms
        return even / even_norm, odd / odd_norm

    def gain(self, fx: Array, fy: Array, direction: float = 0.0) -> Array:
        """Gain of even + i·odd, turned to prefer `direction`."""
        cos, sin = np.cos(np.radians(direction)), np.sin(np.radians(direction))
        return np.add(*self.parts(fx * cos + fy * sin, fy * cos - fx * sin))

    @cached_property
    def _gains(self) -> Array:
        return self.gain(*self._grid)

    @property
    def top_gain(self) -> float:
        return float(np.abs(self._gains).max())

    def band(self, lost: float, dot_size: float = 0.0) -> float:
        """The frequency beyond which lies only this share of the response to such dots."""
        radius = np.hypot(*self._grid).ravel()
        order = np.argsort(-radius)
        beyond = np.cumsum((self._gains.ravel() * disc_gain(radius, dot_size))[order] ** 2)
        return float(radius[order][np.searchsorted(beyond, lost * beyond[-1])])

    def reach(self, floor: float, of: Callable[[Array], Array] = np.asarray) -> float:
        """Degrees within which the filter exceeds this share of its peak.

        With `of=np.square`, the same for its autocorrelation.
        """
        along, across = self._grid
        size = np.abs(np.fft.ifft2(of(self._gains)))
        places = np.fft.fftfreq(_NODES)
        distance = np.hypot(places[:, None] / along[1, 0], places[None, :] / across[0, 1])
        return float(distance[size > floor * size.max()].max())


@lru_cache(maxsize=64)
def spatial_pairs(filters: FilterBank, _profile: str) -> list[SpatialPair]:
    return [SpatialPair(filters, peak) for peak in filters.spatial_frequencies]


@lru_cache(maxsize=1024)
def _passband(filters: FilterBank, profile: str, dot_size: float) -> float:
    lost = 2e-4 if filters.pooling == "full" else 2e-6  # fewer positions average out less error
    return max(pair.band(lost, dot_size) for pair in spatial_pairs(filters, profile))


def passband(filters: FilterBank, dot_size: float = 0.0) -> float:
    """The highest spatial frequency that matters, in any movie or in dots of this diameter."""
    return _passband(filters, fingerprint(filters), dot_size)


def profile(name: str) -> Callable[[_Function], _Function]:
    """Register a function as a choice of `filters.profile`.

    `function(along, across, peak, filters)` returns the real gain of even + i·odd. `along` and
    `across` are arrays of frequencies, in cycles/deg along and across the preferred direction;
    `peak` is the channel's spatial frequency, and `filters` the `FilterBank`. The gain must be
    larger at positive `along`, and fade at high frequencies. It is tried at once.

    Args:
        name: What `filters.profile` is set to.

    Returns:
        A decorator that leaves the function as it is.

    Example:
        >>> import numpy as np
        >>> from motionsim import FilterBank, profile
        >>> @profile("blob")
        ... def blob(along, across, peak, filters):
        ...     return np.exp(-8 * ((along - peak) ** 2 + across**2) / peak**2)
        >>> FilterBank(profile="blob").profile
        'blob'
    """
    if not isinstance(name, str) or not name:
        raise InputError('A profile needs a name: write @profile("name").')

    def register(function: _Function) -> _Function:
        _validate(name, function)
        PROFILES[name] = function
        return function

    return register


def _validate(name: str, function: Profile) -> None:
    peak, filters = 0.5, FilterBank(width=0.5)
    frequencies = peak * np.sinh(np.linspace(-10, 10, 401))
    try:
        gains = np.asarray(function(frequencies[:, None], frequencies, peak, filters))
    except Exception as error:
        raise InputError(
            f'The profile "{name}" failed: {error!r}. Expected function(along, across, peak, '
            "filters), for arrays of frequencies; see help(motionsim.profile)."
        ) from error
    if gains.shape != (401, 401) or np.iscomplexobj(gains) or not np.isfinite(gains).all():
        raise InputError(
            f'The profile "{name}" must give a real, finite gain for every pair of `along` and '
            "`across`, zero and negative frequencies included."
        )
    power = gains.astype(float) ** 2
    if power[201:].sum() <= 1.001 * power[:200].sum():
        raise InputError(
            f'The profile "{name}" must have more gain at positive `along` than at negative, or '
            "it cannot prefer its own direction."
        )
    if max(power[[0, -1]].max(), power[:, [0, -1]].max()) > 1e-6 * power.max():
        raise InputError(f'The profile "{name}" must fade at high frequencies, along and across.')
