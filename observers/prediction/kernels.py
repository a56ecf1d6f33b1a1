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
    totals, flat = np.zeros(low.shape), masses.ravel()
    for interval, alternative in np.ndindex(len(low), len(rows)):
        lows, highs, out = low[interval], high[interval], totals[interval]
        own, sign, turn, weight = (
            rows[alternative],
            signs[alternative],
            turns[alternative],
            weights[alternative],
        )
        for case in range(uint64(len(out))):
            start = 0.5 + (lows[case] - turn[case] if sign[case] > 0 else turn[case] - highs[case])
            start, left = start - BINS * np.floor(start * (1 / BINS)), highs[case] - lows[case]
            if not (0 < left < 2 * BINS and 0 <= start <= BINS):
                continue
            at, row = min(int(start), BINS - 1), uint64(own[case] * BINS)
            room, total = at + 1 - start, 0.0
            while left > 0:
                for _ in range(3):  # most intervals end within three bins, with no branch to miss
                    total += min(room, left) * flat[row + uint64(at)]
                    at, left, room = at + 1 if at + 1 < BINS else 0, max(left - room, 0.0), 1.0
            out[case] += weight[case] * total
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
