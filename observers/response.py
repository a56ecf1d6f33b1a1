"""From percepts to estimates: lapses and motor noise."""

import numpy as np
from numpy import uint64

from motionsim.circular import BINS, Array, convolve, von_mises
from motionsim.jit import kernel


@kernel
def _at_estimates(percepts: Array, rows: Array, estimates: Array, doubled_noise: Array) -> Array:
    masses = np.empty(len(rows))
    for entry in range(len(rows)):
        row, start = uint64(rows[entry]), uint64(BINS - estimates[entry])
        total = 0.0
        for at in range(uint64(BINS)):
            total += percepts[row, at] * doubled_noise[start + at]
        masses[entry] = total
    return masses


def motor_noise(kappa_motor: float) -> Array:
    """Two turns of the distribution, so that any rotation is a slice."""
    return np.tile(von_mises(0, kappa_motor), 2)


def blurred_at(percepts: Array, rows: Array, estimates: Array, noise: Array) -> Array:
    """The mass that motor noise brings to each estimate from its row of percepts."""
    return _at_estimates(percepts, rows, estimates, noise)


def blurred(percepts: Array, noise: Array) -> Array:
    return convolve(percepts, noise[:BINS])


def with_lapses(masses: Array, lapse: float) -> Array:
    # Interpolated masses can dip below zero.
    return (1 - lapse) * np.maximum(masses, 0) + lapse / BINS
