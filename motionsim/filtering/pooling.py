"""The filters on one lattice of pixels: frames to spectra, and spectra to pooled responses.

Movies and dots both come through here. Only frequencies that the filters pass are computed, on
the half plane fx ≥ 0, at a spacing fine enough that nothing wraps round.
"""

from collections.abc import Callable, Iterable, Iterator
from math import ceil
from threading import Lock

import numpy as np
from cachetools import LRUCache, cached

from motionsim._support import limits
from motionsim.circular import Array
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.fourier import HalfPlane
from motionsim.filtering.kernels.rectify import rectify
from motionsim.filtering.lattice import Lattice
from motionsim.filtering.profiles import fingerprint
from motionsim.filtering.spatial import passband, spatial_pairs
from motionsim.filtering.temporal import top_gains

_DIRECT_MOST = 2_000_000  # entries up to which one matrix beats two passes for each filter
_FEW_PIXELS = 1_600
_KEPT_VALUES = 20_000_000  # in all the filters that are kept laid out


def _centred(count: int, spacing: float) -> Array:
    return (np.arange(count) - (count - 1) / 2) * spacing


def _waves(places: Array, frequencies: Array) -> Array:
    return np.exp(2j * np.pi * np.outer(places, frequencies)).astype(np.complex64)


def _on_parts(matrix: Array) -> Array:
    """A complex matrix as a real one that gives all the real parts, and then the imaginary."""
    return np.hstack([matrix.real, matrix.imag])


def _tiles(filters: FilterBank, lattice: Lattice) -> tuple[Array, Array, Array]:
    """Heights and widths of the receptive fields' centres, and the weight of each in the pool.

    A movie gives its aperture only to the nearest pixel, so a tile on the edge counts in part:
    all or nothing would let that pixel change the response by half.
    """
    if filters.pooling == "centre":
        return np.zeros(1), np.zeros(1), np.ones((1, 1))
    radii, spacing = (np.array(lattice.extent) + lattice.rim) / 2, filters.tile_spacing
    fade = min(spacing, radii.min()) / 2 / radii.min()  # as a share of the radius
    y, x = (_centred(2 * int(r * (1 + fade / 2) / spacing) + 1, spacing) for r in radii)
    limits.FILTER_VALUES.check(y.size * x.size * 64)
    return y, x, np.clip(0.5 + (1 - np.hypot(y[:, None] / radii[0], x / radii[1])) / fade, 0, 1)


class Pooling:
    """Responses are (…, direction, spatial frequency, temporal frequency)."""

    def __init__(self, filters: FilterBank, lattice: Lattice, frame_rate: float) -> None:
        self.filters, self.lattice = filters, lattice
        self._pairs = spatial_pairs(filters, fingerprint(filters))
        self._paired = filters.directions % 2 == 0
        self._directions = filters.preferred_directions[: filters.directions // (1 + self._paired)]
        self._amplitude = filters.output == "amplitude"
        self._divisive = filters.normalisation == "divisive"
        self.parseval = filters.pooling == "full" and not (self._amplitude or self._divisive)

        band = min(passband(filters, lattice.dot_size or 0.0), 0.5 / lattice.pitch)
        extent = lattice.extent
        if filters.pooling == "tiles":  # the outermost may lie just outside
            y, x, _ = _tiles(filters, lattice)
            extent = max(extent[0], 2 * y[-1]), max(extent[1], 2 * x[-1])
        height, width = map(self._period, extent)
        self._cell = 1 / (height * width)
        fy = _centred(2 * int(band * height) + 1, 1 / height)
        fx = np.arange(int(band * width) + 1) / width
        self.frequencies = fx.size * fy.size
        count = len(self._directions) * len(filters.spatial_frequencies)
        self.values = self.frequencies * count * 4
        limits.FILTER_VALUES.check(self.values)
        x, y = (_centred(count, lattice.pitch) for count in (lattice.columns, lattice.rows))
        self.spectra: Callable[[Array], Array] = HalfPlane(x, -y, fx, fy)  # row 0 is on top

        both_fx = np.concatenate([-fx[:0:-1], fx])
        gains = np.array(
            [p.gain(both_fx, fy[:, None], d) for p in self._pairs for d in self._directions]
        ) * lattice.transfer(both_fx, fy[:, None])
        if self.parseval:
            self._weigh_power(gains)
            self.columns = self.frequencies
        else:
            self._place_fields(gains, both_fx, fy, lattice, (height, width), band)
            self.columns = count * len(self._weights)
        self._constants = self._semisaturation(frame_rate) if self._divisive else None

    def _period(self, extent: float) -> float:
        pairs = self._pairs
        if self.parseval:
            return extent + max(pair.reach(3e-3, np.square) for pair in pairs)
        reach = max(pair.reach(1e-3 if self.filters.pooling == "full" else 2e-4) for pair in pairs)
        if self.filters.pooling == "centre":
            return max(extent / 2 + reach, extent)
        return extent + reach * (1.5 if self.filters.pooling == "full" else 1)

    def _weigh_power(self, gains: Array) -> None:
        """Energy over all positions is power weighted by squared gain (Parseval)."""
        zero = gains.shape[-1] // 2
        power = gains**2 * self._cell
        power[..., zero] /= 2  # that column belongs to both half planes
        ahead = power[..., zero:].reshape(len(gains), -1).T
        behind = power[:, ::-1, zero::-1].reshape(len(gains), -1).T
        self._weights = np.block([[ahead, behind], [behind, ahead]]).astype(np.float32)

    def _place_fields(
        self,
        gains: Array,
        fx: Array,
        fy: Array,
        lattice: Lattice,
        periods: tuple[float, float],
        band: float,
    ) -> None:
        """Prepare the way back from spectra to receptive fields at the pooled positions."""
        if self.filters.pooling == "full":
            counts = [ceil(2 * band * period) for period in periods]
            y, x = (_centred(n, period / n) for n, period in zip(counts, periods, strict=True))
            weights = np.full((y.size, x.size), 1 / (self._cell * y.size * x.size))
        else:
            y, x, weights = _tiles(self.filters, lattice)
        limits.FILTER_VALUES.check(weights.size * len(gains) * 64)
        self._inside = np.flatnonzero(weights)
        self._weights = weights.ravel()[self._inside].astype(np.float32)
        self._gains = (gains * self._cell).astype(np.float32)
        self._grid, self._to_y, to_x = weights.shape, _waves(y, fy), _waves(fx, x)
        self._to_x = _on_parts(np.stack([to_x, 1j * to_x], axis=1).reshape(-1, x.size))
        self._direct = None
        if self.frequencies * len(gains) * self._inside.size <= _DIRECT_MOST:
            rows, columns = np.unravel_index(self._inside, weights.shape)
            waves = self._to_y.T[:, None, None, rows] * to_x[None, :, None, columns]
            fields = self._gains.transpose(1, 2, 0)[..., None] * waves
            zero = fx.size // 2
            fields[:, zero] /= 2
            ahead, behind = fields[:, zero:], fields[::-1, zero::-1]
            by_part = np.reshape(
                [ahead + behind, 1j * (ahead - behind)], (2 * self.frequencies, -1)
            )
            self._direct = _on_parts(by_part)
            self.values += self._direct.size
            if self._inside.size == 1 and lattice.pixels <= _FEW_PIXELS:
                self._skip_frequencies(self._direct)

    def _skip_frequencies(self, direct: Array) -> None:
        """One position's filters span few images, so project onto those in place of waves."""
        rows, columns = self.lattice.rows, self.lattice.columns
        pixels = np.eye(rows * columns, dtype=np.float32).reshape(-1, rows, columns)
        fields = self.spectra(pixels).reshape(len(pixels), -1) @ direct
        images, sizes, outputs = np.linalg.svd(fields, full_matrices=False)
        self.frequencies = half = ceil(np.count_nonzero(sizes > 1e-4 * sizes[0]) / 2)
        spare = max(2 * half - len(sizes), 0)  # images go in pairs, and a tiny movie may lack one
        basis = np.pad(images * sizes, [(0, 0), (0, spare)])[:, : 2 * half].copy()
        self._direct = np.pad(outputs, [(0, spare), (0, 0)])[: 2 * half]
        self.spectra = lambda frames: (frames.reshape(-1, len(basis)) @ basis).reshape(
            *frames.shape[:-2], 2, half
        )

    def _semisaturation(self, frame_rate: float) -> Array:
        gains = np.outer(
            top_gains(self.filters, frame_rate), [pair.top_gain for pair in self._pairs]
        )
        return (self.filters.semisaturation * gains / 2) ** (1 if self._amplitude else 2)

    def _at_fields(self, spectra: Array) -> Array:
        """The spatial filters' outputs, as (…, real or imaginary, filter × position)."""
        if self._direct is not None:
            outputs = spectra.reshape(-1, 2 * self.frequencies) @ self._direct
            return outputs.reshape(*spectra.shape[:-1], -1)
        flat = spectra.reshape(-1, 2, self.frequencies).swapaxes(1, 2).copy().view(np.complex64)
        half = flat.reshape(len(flat), self._gains.shape[1], -1).swapaxes(0, 1)
        whole = np.concatenate([half[::-1, :, :0:-1].conj(), half], axis=-1)  # (fy, image, fx)
        outputs = np.empty((len(flat), 2, len(self._gains), *self._grid), np.float32)
        for index, gain in enumerate(self._gains):
            by_y = self._to_y @ (whole * gain[:, None]).reshape(len(gain), -1)
            fields = by_y.reshape(-1, gain.shape[1]).view(np.float32) @ self._to_x
            outputs[:, :, index] = fields.reshape(len(by_y), len(flat), 2, -1).transpose(1, 2, 0, 3)
        if len(self._inside) < outputs[0, 0, 0].size:
            outputs = outputs.reshape(*outputs.shape[:3], -1).take(self._inside, axis=-1)
        return outputs.reshape(*spectra.shape[:-1], -1)

    def pool(self, spectra: Array, mix: Array, summed: bool) -> tuple[Array, Array]:
        """Responses (sample, time, …) to spectra (sample, rank, …), and their opposites."""
        if self.parseval:
            power = rectify(spectra, mix, summed)
            pooled = power.reshape(-1, 2 * self.frequencies) @ self._weights
        else:
            normalisation = self._constants, len(self._directions), self._paired
            power = rectify(self._at_fields(spectra), mix, summed, self._amplitude, *normalisation)
            pooled = power.reshape(-1, len(self._weights)) @ self._weights
        sides = pooled.reshape(*power.shape[:4], -1, len(self._directions))
        ahead, behind = sides.transpose(3, 0, 1, 5, 4, 2)
        if not self._paired:
            return ahead, behind
        return np.concatenate([ahead, behind], axis=2), np.concatenate([behind, ahead], axis=2)

    def courses(self, batches: Iterable[Array], mix: Array) -> Iterator[tuple[Array, Array]]:
        """For each batch, responses summed over time, and opponent (sample, time, direction)."""
        if not self.parseval:
            for spectra in batches:
                ahead, behind = self.pool(spectra, mix, summed=False)
                yield ahead.sum(axis=1, dtype=float), np.einsum("ntdsf->ntd", ahead - behind)
            return
        # |m·s|² − |m*·s|² = −4 Σ Im(mᵢmⱼ*)·Im(sᵢ)·Re(sⱼ) over pairs of rows, so frequencies can be
        # pooled once for each pair rather than once for each time.
        by_time = -4 * np.einsum("cti,ctj->ijt", mix, mix.conj()).imag.astype(np.float32)
        by_time = by_time.reshape(-1, mix.shape[1])
        sides = self._weights[: self.frequencies].reshape(self.frequencies, 2, len(self._pairs), -1)
        weights = (sides[:, 0] - sides[:, 1]).sum(axis=1).T.copy()
        few = np.linalg.qr(mix).R  # any rotation of the outputs keeps their sum of squares
        for spectra in batches:
            count = len(spectra)
            weighted = spectra[:, None, :, 1] * weights[:, None]
            real = spectra[:, :, 0].swapaxes(1, 2)
            pooled = weighted.reshape(count, -1, self.frequencies) @ real
            opponent = pooled.reshape(-1, len(by_time)) @ by_time
            opponent = opponent.reshape(count, len(weights), -1).swapaxes(1, 2)
            if self._paired:
                opponent = np.concatenate([opponent, -opponent], axis=2)
            yield self.pool(spectra, few, summed=True)[0][:, 0], opponent


@cached(LRUCache(_KEPT_VALUES, lambda p: min(p.values, _KEPT_VALUES / 4)), lock=Lock())
def _pooling(filters: FilterBank, _profile: str, lattice: Lattice, frame_rate: float) -> Pooling:
    return Pooling(filters, lattice, frame_rate)


def pooling_for(filters: FilterBank, lattice: Lattice, frame_rate: float) -> Pooling:
    return _pooling(filters, fingerprint(filters), lattice, frame_rate)
