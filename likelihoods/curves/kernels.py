"""Compiled loops that read a percept from every pairing of a prior and a likelihood curve.

Curve `c` at the `b`th bin of the priors is `flat[b * stride + c]`. That describes both a matrix of
curves and the shifts of one curve, and lets the loops run along `c` in vector registers.
"""

import numpy as np
from numpy import uint64

from motionsim._support.jit import kernel
from motionsim._support.lanes import filled, load, store
from motionsim.circular import BINS, COS, SIN, Array

LANES = 32  # curves at once
_PLACES = 512  # a rank's lowest bits hold its bin
_LEVELS = 4_000_000  # and the others its height, in up to this many steps over the curves' range
_LIFT = 2.0**100  # keeps products clear of subnormal numbers, which are slow
_JUMP = 3.0  # degrees between neighbours' modes that mark separate peaks


@kernel
def _extent(values: Array) -> tuple[float, float]:
    low = high = load(values, values.size - LANES, LANES)
    for at in range(0, values.size - LANES, LANES):
        some = load(values, at, LANES)
        low, high = min(low, some), max(high, some)
    ends = np.empty(2 * LANES, values.dtype)
    store(ends, 0, low)
    store(ends, LANES, high)
    least = most = ends[0]
    for end in ends:
        least, most = min(least, end), max(most, end)
    return least, most


@kernel
def modes(flats: Array, stride: int, count: int, log_priors: Array) -> Array:
    """Posterior modes (prior, ring, curve) in degrees, for each ring's row of `flats`.

    Heights are ranked as whole numbers that carry their bin, so that one addition and one maximum
    find the peak. It is then placed from the exact heights, by a parabola.
    """
    (rows, bins), pitch = log_priors.shape, 1 if stride == 1 else LANES
    angles, scale = np.empty((rows, len(flats), count)), 0.0
    ranks, tops = np.zeros((bins + 1) * LANES, np.int32), np.empty((4, LANES), np.int32)
    lifts, falls = np.zeros((rows + 3, bins), np.int32), np.empty((3, LANES))
    for ring in range(len(flats)):
        flat = flats[ring]
        least, most = _extent(flat)
        depth = np.float64(most) - least + 1e-290
        if not _LEVELS / 3 < scale * depth <= _LEVELS:
            scale = _LEVELS / 1.5 / depth
            for row in range(rows):
                highest = _extent(log_priors[row])[1]
                for at in range(bins):  # no curve can make up for a bin that is clipped
                    level = max((log_priors[row, at] - highest) * scale, -1.01 * _LEVELS)
                    lifts[row, at] = np.int32(level) * _PLACES + (_PLACES - 1 - at)
        for first in range(0, count, LANES):
            size = uint64(min(LANES, count - first))
            for at in range(1 if stride == 1 else bins):
                source, target = uint64(at * stride + first), uint64(at * pitch)
                for curve in range(size + uint64(bins - 1) if stride == 1 else size):
                    level = (flat[source + curve] - least) * scale
                    ranks[target + curve] = np.int32(level) * _PLACES
            for row in range(rows):
                if row % 4 == 0:
                    a = b = c = d = filled(np.int32(-(2**31)), LANES)
                    for at in range(bins):
                        some = load(ranks, at * pitch, LANES)
                        a, b = max(a, some + lifts[row, at]), max(b, some + lifts[row + 1, at])
                        c, d = max(c, some + lifts[row + 2, at]), max(d, some + lifts[row + 3, at])
                    for place, best in enumerate((a, b, c, d)):
                        store(tops, place * LANES, best)
                for curve in range(size):
                    at, column = ~tops[row % 4, curve] & (_PLACES - 1), first + np.int64(curve)
                    for _ in range(bins):  # rounding may have stopped just short of the top
                        before, after = at - 1 if at else bins - 1, at + 1 if at + 1 < bins else 0
                        top = log_priors[row, uint64(at)] + flat[uint64(at * stride + column)]
                        rise = top - log_priors[row, uint64(before)]
                        rise -= flat[uint64(before * stride + column)]
                        fall = top - log_priors[row, uint64(after)]
                        fall -= flat[uint64(after * stride + column)]
                        if not min(rise, fall) < -1e-13:
                            break
                        at = before if rise < fall else after
                    falls[0, curve], falls[1, curve], falls[2, curve] = at, rise, fall
                for curve in range(size):
                    rise, fall = falls[1, curve], falls[2, curve]
                    vertex = min(max((rise - fall) / (2 * (rise + fall) + 1e-300), -0.5), 0.5)
                    angle = (falls[0, curve] + vertex) * (BINS / bins)
                    angles[row, ring, uint64(first) + curve] = angle
    return angles


def padded_exp(log_flats: Array) -> Array:
    """The curves (ring, value) as `resultants` reads them."""
    flats = np.empty((len(log_flats), log_flats.shape[1] + LANES), log_flats.dtype)
    flats[:, -LANES:] = 0
    np.exp(log_flats, out=flats[:, :-LANES])
    return flats


@kernel
def resultants(
    flats: Array, log_flats: Array, stride: int, count: int, log_priors: Array, underflow: float
) -> Array:
    """Posterior resultants as (y or x, prior, ring, curve), each at an arbitrary scale.

    `flats` are `padded_exp(log_flats)`.
    """
    rows, bins = log_priors.shape
    step = BINS // bins
    sums = np.empty((2, rows, len(flats), count + -count % LANES), flats.dtype)
    pulls, heights = np.empty((rows, bins, 2), flats.dtype), np.empty(bins)
    for row in range(rows):
        for at in range(bins):
            mass = np.exp(log_priors[row, at]) * _LIFT
            mass = mass if mass > underflow * _LIFT * 1e-12 else 0.0
            pulls[row, at, 0], pulls[row, at, 1] = mass * SIN[at * step], mass * COS[at * step]
    for ring in range(len(flats)):
        flat, ys, xs = flats[ring], sums[0, :, ring], sums[1, :, ring]
        for start in range(0, count, LANES):
            for row in range(0, rows, 2):
                other = min(row + 1, rows - 1)
                y = x = other_y = other_x = load(flat, 0, LANES) * 0
                for at in range(bins):
                    some = load(flat, at * stride + start, LANES)
                    y, x = y + some * pulls[row, at, 0], x + some * pulls[row, at, 1]
                    other_y += some * pulls[other, at, 0]
                    other_x += some * pulls[other, at, 1]
                store(sums[0, row, ring], start, y)
                store(sums[1, row, ring], start, x)
                store(sums[0, other, ring], start, other_y)
                store(sums[1, other, ring], start, other_x)
        for row in range(rows):
            for curve in range(uint64(count)):
                if abs(xs[row, curve]) + abs(ys[row, curve]) >= underflow * _LIFT:
                    continue
                top = -np.inf  # sharp and far apart: use logs
                for at in range(bins):
                    heights[at] = log_priors[row, at] + log_flats[ring, at * stride + int(curve)]
                    top = max(top, heights[at])
                xs[row, curve] = ys[row, curve] = 0
                for at in range(bins):
                    if heights[at] > top - 36:
                        mass = np.exp(heights[at] - top)
                        xs[row, curve] += mass * COS[at * step]
                        ys[row, curve] += mass * SIN[at * step]
    return sums[..., :count]


@kernel
def warp(curve: Array, first: Array, taps: Array) -> Array:
    """Row `b` is the curve turned by a fraction: Σ taps[t, b]·curve[e − first[b] − t]."""
    doubled, flat = np.concatenate((curve, curve)), np.zeros(BINS * BINS)
    for row in range(BINS):
        for tap in range(len(taps)):
            weight, start, to = (
                taps[tap, row],
                uint64((-first[row] - tap) % BINS),
                uint64(row * BINS),
            )
            for at in range(uint64(BINS)):
                flat[to + at] += weight * doubled[start + at]
    return flat


@kernel
def _height(flat: Array, stride: int, prior: Array, curve: int, angle: float) -> float:
    """A grid curve's log posterior between bins, by a parabola."""
    at = int(np.floor(angle + 0.5))
    offset = angle - at
    low = prior[(at - 1) % BINS] + flat[(1 - at) % BINS * stride + curve]
    mid = prior[at % BINS] + flat[-at % BINS * stride + curve]
    high = prior[(at + 1) % BINS] + flat[(-1 - at) % BINS * stride + curve]
    return mid + offset * (high - low) / 2 + offset * offset * (high + low - 2 * mid) / 2


@kernel
def _add(masses: Array, angle: float, mass: float) -> None:
    lower = np.floor(angle)
    masses[int(lower) % BINS] += mass * (1 - angle + lower)
    masses[int(lower + 1) % BINS] += mass * (angle - lower)


@kernel
def share_jumps(
    flats: Array, stride: int, log_priors: Array, angles: Array, priors: Array, weights: Array,
    patterns: Array, turns: Array, masses: Array,
) -> None:  # fmt: skip
    """Where the mode jumps between two peaks, split that bin of evidence at the crossing.

    Otherwise the bin would flip whole as parameters change, and the fit would be a staircase.
    `flats`, `angles`, `weights` and `patterns` have an entry for each ring.
    """
    count = angles.shape[2]
    step = BINS // count
    for ring, which in np.ndindex(angles.shape[:2]):
        flat, prior, own = flats[ring], log_priors[which], angles[ring, which]
        for at in range(count):
            here, there = own[at], own[at + 1 if at + 1 < count else 0]
            gap = abs(there - here)
            if not _JUMP * step < (gap - BINS if gap >= BINS else gap) < BINS - _JUMP * step:
                continue
            curve, following = at * step, (at + 1) * step % BINS
            lead = _height(flat, stride, prior, curve, here)
            lead -= _height(flat, stride, prior, curve, there)
            lag = _height(flat, stride, prior, following, there)
            lag -= _height(flat, stride, prior, following, here)
            if not lead + lag > 0:
                continue
            crossing = min(max(lead / (lead + lag), 0.0), 1.0)
            split = curve if crossing < 0.5 else following
            for row in range(len(priors)):
                if priors[row] == which and patterns[ring, row] >= 0:
                    mass = step * weights[ring, patterns[ring, row], (split - turns[row]) % BINS]
                    _add(masses[row], there, (0.5 - crossing) * mass)
                    _add(masses[row], here, (crossing - 0.5) * mass)


@kernel
def deposit(
    angles: Array, priors: Array, weights: Array, patterns: Array, turns: Array, masses: Array
) -> None:
    """Add weighted histograms to `masses`, each angle shared between its two neighbouring bins.

    Row `r` counts `angles[priors[r]]` with `weights[patterns[r]]`, turned by `turns[r]` places.
    """
    count, prepared, doubled = weights.shape[1], -1, -1
    lower, shares = np.empty(count, np.uint32), np.empty((count, 2))
    pattern = np.empty(2 * count)
    # What each bin keeps and what it passes to the next, in four copies. Neighbouring angles hit
    # the same bins, and taking the copies in turn keeps additions from queueing.
    parts = np.zeros((4, BINS, 2))
    for row in range(len(priors)):
        if patterns[row] < 0:
            continue
        if priors[row] != prepared:
            prepared = priors[row]
            for curve in range(count):
                floor = np.floor(angles[prepared, curve])
                share = angles[prepared, curve] - floor
                shares[curve, 0], shares[curve, 1] = 1 - share, share
                place = np.int32(floor - BINS * np.floor((floor + 0.5) * (1 / BINS)))
                lower[curve] = 2 * (place + BINS * (curve % 4))
        if patterns[row] != doubled:
            doubled = patterns[row]
            for curve in range(count):
                pattern[curve] = pattern[curve + count] = weights[doubled, curve]
        start = uint64(count - turns[row])
        for curve in range(count):
            part = load(shares, 2 * curve, 2) * pattern[start + uint64(curve)]
            store(parts, lower[curve], load(parts, lower[curve], 2) + part)
        for at in range(0, 2 * BINS, 16):
            summed = load(parts, at, 16)
            for copy in range(2 * BINS, 8 * BINS, 2 * BINS):
                summed += load(parts, at + copy, 16)
                store(parts, at + copy, filled(0.0, 16))
            store(parts, at, summed)
        masses[row, 0] += parts[0, 0, 0] + parts[0, -1, 1]
        for at in range(BINS - 1):
            masses[row, at + 1] += parts[0, at + 1, 0] + parts[0, at, 1]
        parts[0] = 0
