"""From percepts to estimates: lapses and motor noise."""

import numpy as np
from numpy import uint64

from motionsim._support.jit import summing_kernel
from motionsim.circular import BINS, Array, convolve, von_mises

_LANES = 32  # windows are whole multiples of this, so that the vector loop has no remainder


@summing_kernel
def blurred_at(percepts: Array, rows: Array, estimates: Array, window: Array) -> Array:
    """The mass that motor noise brings to each estimate from its row of percepts."""
    masses, half = np.empty(len(rows)), min(len(window), BINS) // 2
    unrolled = np.zeros(2 * BINS + _LANES)
    for entry in range(len(rows)):
        if entry == 0 or rows[entry] != rows[entry - 1]:
            row = percepts[rows[entry]]
            for at in range(uint64(BINS)):
                unrolled[at] = unrolled[at + uint64(BINS)] = row[at]
        start = uint64(estimates[entry] - half + (BINS if estimates[entry] < half else 0))
        total = 0.0
        for at in range(uint64(len(window))):
            total += window[at] * unrolled[start + at]
        masses[entry] = total
    return masses


def motor_window(kappa_motor: float, negligible: float) -> Array:
    """The middle of the motor noise's distribution, down to masses that are `negligible`."""
    noise = von_mises(BINS // 2, kappa_motor)
    length = ((noise >= negligible).sum() // _LANES + 1) * _LANES
    start = max(BINS - length, 0) // 2
    return np.append(noise, np.zeros(_LANES))[start : start + length]


def blurred(percepts: Array, kappa_motor: float) -> Array:
    return convolve(percepts, von_mises(0, kappa_motor))


def with_lapses(masses: Array, lapse: float) -> Array:
    # Interpolated masses can dip below zero.
    return (1 - lapse) * np.maximum(masses, 0) + lapse / BINS
