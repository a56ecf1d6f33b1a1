"""The filters' tuning, measured from their spectra."""

from itertools import product

import numpy as np
import pandas as pd

from motionsim.circular import Array
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.spatial import SpatialPair
from motionsim.filtering.temporal import taps

RELATIVE_FREQUENCIES = np.geomspace(1 / 32, 32, 4001)
OFFSETS = np.linspace(-180, 180, 1441)


def temporal_gain(taps: Array, frequencies: Array, frame_rate: float) -> Array:
    """Gain for motion in the preferred direction; negative frequencies are the opposite one."""
    turns = np.exp(2j * np.pi * frequencies / frame_rate)
    return np.polyval(taps[::-1], turns) / frame_rate


def direction_tuning(
    pair: SpatialPair, taps: Array, spatial: float, temporal: float, frame_rate: float
) -> Array:
    """Energy for a grating that moves at each of `OFFSETS` from the preferred direction."""
    fx, fy = spatial * np.cos(np.radians(OFFSETS)), spatial * np.sin(np.radians(OFFSETS))
    ahead, behind = np.abs(temporal_gain(taps, np.array([temporal, -temporal]), frame_rate))
    return (ahead * pair.gain(fx, fy)) ** 2 + (behind * pair.gain(-fx, -fy)) ** 2


def _peak_and_octaves(frequencies: Array, gain: Array) -> tuple[float, float]:
    size = np.abs(gain)
    passed = frequencies[size >= size.max() / 2]
    return frequencies[size.argmax()], np.log2(passed[-1] / passed[0])


def measure_tuning(filters: FilterBank, frame_rate: float) -> pd.DataFrame:
    """One row a channel.

    Peaks and bandwidths (at half height) are the even and the fast filter's, which are the ones
    that the settings name. The pair's energy peaks at the `best_grating` frequencies.
    """
    rows = []
    timings = zip(filters.temporal_frequencies, taps(filters, frame_rate), strict=True)
    for spatial, (temporal, pair_taps) in product(filters.spatial_frequencies, timings):
        pair = SpatialPair(filters, spatial)
        along = spatial * RELATIVE_FREQUENCIES
        even, odd = pair.parts(along, np.zeros(1))
        hertz = temporal * RELATIVE_FREQUENCIES
        hertz = hertz[hertz <= frame_rate / 2]
        spatial_peak, spatial_octaves = _peak_and_octaves(along, even)
        temporal_peak, temporal_octaves = _peak_and_octaves(
            hertz, temporal_gain(pair_taps.imag, hertz, frame_rate)
        )
        best_spatial, _ = _peak_and_octaves(along, even + odd)
        best_temporal, _ = _peak_and_octaves(hertz, temporal_gain(pair_taps, hertz, frame_rate))
        energy = direction_tuning(pair, pair_taps, best_spatial, best_temporal, frame_rate)
        rows.append(
            {
                "requested_cpd": spatial,
                "requested_hz": temporal,
                "peak_cpd": spatial_peak,
                "peak_hz": temporal_peak,
                "speed_deg_per_s": temporal_peak / spatial_peak,
                "spatial_octaves": spatial_octaves,
                "temporal_octaves": temporal_octaves,
                "direction_width_deg": 360 * np.mean(energy >= energy.max() / 2),
                "best_grating_cpd": best_spatial,
                "best_grating_hz": best_temporal,
            }
        )
    return pd.DataFrame(rows)
