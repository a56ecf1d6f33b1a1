"""Compiled loops that look responses up in rows of masses."""

import numpy as np
from numpy import uint64

from motionsim._support.jit import kernel
from motionsim._support.lanes import filled, load, total
from motionsim.circular import BINS, Array, von_mises

_LANES = 8  # windows are whole multiples of this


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


@kernel
def blurred_at(percepts: Array, rows: Array, estimates: Array, window: Array) -> Array:
    """The mass that motor noise brings to each estimate from its row of percepts."""
    masses, half = np.empty(len(rows) + 3), len(window) // 2
    unrolled, entry = np.empty(2 * BINS), 0
    while entry < len(rows):
        row, last = rows[entry], entry
        while last + 1 < len(rows) and rows[last + 1] == row:
            last += 1
        for at in range(BINS):
            unrolled[at] = unrolled[at + BINS] = percepts[row, at]
        for first in range(entry, last + 1, 4):  # four at once share the loads of the window
            starts = (
                estimates[first] - half,
                estimates[min(first + 1, last)] - half,
                estimates[min(first + 2, last)] - half,
                estimates[min(first + 3, last)] - half,
            )
            p, q = starts[0] + BINS * (starts[0] < 0), starts[1] + BINS * (starts[1] < 0)
            r, s = starts[2] + BINS * (starts[2] < 0), starts[3] + BINS * (starts[3] < 0)
            a = b = c = d = filled(0.0, _LANES)
            for at in range(0, len(window), _LANES):
                noise = load(window, at, _LANES)
                a += noise * load(unrolled, p + at, _LANES)
                b += noise * load(unrolled, q + at, _LANES)
                c += noise * load(unrolled, r + at, _LANES)
                d += noise * load(unrolled, s + at, _LANES)
            masses[first], masses[first + 1] = total(a), total(b)
            masses[first + 2], masses[first + 3] = total(c), total(d)
        entry = last + 1
    return masses[:-3]


def motor_window(kappa_motor: float, negligible: float) -> Array:
    """The middle of the motor noise's distribution, down to masses that are `negligible`."""
    noise = von_mises(BINS // 2, kappa_motor)
    half = (np.count_nonzero(noise >= negligible) // _LANES + 1) * _LANES // 2
    return noise[max(BINS // 2 - half, 0) : BINS // 2 + half]
