"""Compiled loops that look responses up in rows of masses."""

import numpy as np
from numpy import uint64

from motionsim._support.jit import kernel, summing_kernel
from motionsim.circular import BINS, Array, von_mises

_LANES = 32  # windows are whole multiples of this, so that the vector loop has no remainder


@kernel
def between(
    masses: Array, rows: Array, signs: Array, turns: Array, weights: Array, low: Array, high: Array
) -> Array:
    """The mass in each interval (interval, case), linear within bins.

    A case blends `masses[rows]`, mirrored by `signs` and turned by `turns`, with `weights`; each
    is (alternative, case).
    """
    totals = np.zeros(low.shape)
    for case in range(low.shape[1]):
        for alternative in range(len(rows)):
            row, turn = masses[rows[alternative, case]], turns[alternative, case]
            for interval in range(len(low)):
                start = 0.5 + (
                    low[interval, case] - turn
                    if signs[alternative, case] > 0
                    else turn - high[interval, case]
                )
                left = high[interval, case] - low[interval, case]
                if not (0 < left < 2 * BINS and abs(start) < 1e9):
                    continue
                floor = np.floor(start)
                at, room, total = int(floor) % BINS, 1 - (start - floor), 0.0
                while left > room:
                    total += room * row[at]
                    at, left, room = at + 1 if at + 1 < BINS else 0, left - room, 1.0
                totals[interval, case] += weights[alternative, case] * (total + left * row[at])
    return totals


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
