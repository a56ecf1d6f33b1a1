"""Compiled loops that read a percept from every pairing of a prior and a likelihood curve.

Curve `c` at the `b`th bin of the priors is `flat[b * stride + c]`. That describes both a matrix of
curves and the shifts of one curve, and lets the loops run along `c` in vector registers.
"""

import numpy as np
from numpy import uint64

from motionsim._support.jit import kernel
from motionsim.circular import BINS, COS, SIN, Array

_BLOCK = 512  # curves at once, to stay in cache
_JUMP = 3.0  # degrees between neighbours' modes that mark separate peaks


@kernel
def modes(flat: Array, stride: int, count: int, log_priors: Array) -> Array:
    """Posterior modes (prior, curve) in degrees. The priors' length must divide by 4."""
    bins = log_priors.shape[1]
    angles = np.empty((len(log_priors), count))
    best, where = np.empty(_BLOCK, flat.dtype), np.empty(_BLOCK, np.int32)
    for first in range(0, count, _BLOCK):
        size = uint64(min(_BLOCK, count - first))
        for row in range(len(log_priors)):
            prior = log_priors[row]
            best[:] = -np.inf
            where[:] = 0
            for at in range(0, bins, 4):
                heights = prior[at], prior[at + 1], prior[at + 2], prior[at + 3]
                start = uint64(at * stride + first)
                for curve in range(size):
                    top, place = best[curve], where[curve]
                    for extra in range(4):
                        height = heights[extra] + flat[start + uint64(extra * stride) + curve]
                        place = np.int32(at + extra) if height > top else place
                        top = height if height > top else top
                    best[curve], where[curve] = top, place
            for curve in range(first, first + np.int64(size)):
                at = where[uint64(curve - first)]
                before, after = at - 1 if at else bins - 1, at + 1 if at + 1 < bins else 0
                top = np.float64(prior[uint64(at)]) + flat[uint64(at * stride + curve)]
                rise = top - prior[uint64(before)] - flat[uint64(before * stride + curve)]
                fall = top - prior[uint64(after)] - flat[uint64(after * stride + curve)]
                vertex = min(max((rise - fall) / (2 * (rise + fall) + 1e-300), -0.5), 0.5)
                angles[row, uint64(curve)] = (at + vertex) * (BINS / bins)
    return angles


@kernel
def resultants(
    flat: Array, log_flat: Array, stride: int, count: int, log_priors: Array, underflow: float
) -> tuple[Array, Array]:
    """Posterior resultants (prior, curve) as y and x, each at an arbitrary scale."""
    rows, bins = log_priors.shape
    cos, sin = COS[:: BINS // bins], SIN[:: BINS // bins]
    priors = np.exp(log_priors)
    ys, xs = np.zeros((rows, count)), np.zeros((rows, count))
    heights = np.empty(bins)
    for first in range(0, count, _BLOCK):
        for row in range(rows):
            x, y = xs[row, first : first + _BLOCK], ys[row, first : first + _BLOCK]
            for at in range(0, bins, 4):
                a, b, c, d = (
                    priors[row, at],
                    priors[row, at + 1],
                    priors[row, at + 2],
                    priors[row, at + 3],
                )
                right = a * cos[at], b * cos[at + 1], c * cos[at + 2], d * cos[at + 3]
                up = a * sin[at], b * sin[at + 1], c * sin[at + 2], d * sin[at + 3]
                start = uint64(at * stride + first)
                for curve in range(uint64(x.size)):
                    sum_x, sum_y = x[curve], y[curve]
                    for extra in range(4):
                        likelihood = flat[start + uint64(extra * stride) + curve]
                        sum_x += right[extra] * likelihood
                        sum_y += up[extra] * likelihood
                    x[curve], y[curve] = sum_x, sum_y
            for curve in range(x.size):
                if abs(x[curve]) + abs(y[curve]) < underflow:  # sharp and far apart: use logs
                    top = -np.inf
                    for at in range(bins):
                        heights[at] = log_priors[row, at] + log_flat[at * stride + first + curve]
                        top = max(top, heights[at])
                    x[curve] = y[curve] = 0
                    for at in range(bins):
                        if heights[at] > top - 36:
                            mass = np.exp(heights[at] - top)
                            x[curve] += mass * cos[at]
                            y[curve] += mass * sin[at]
    return ys, xs


@kernel
def ring_modes(flats: Array, stride: int, count: int, log_priors: Array) -> Array:
    """`modes` for each row of `flats`."""
    angles = np.empty((len(flats), len(log_priors), count))
    for ring in range(len(flats)):
        angles[ring] = modes(flats[ring], stride, count, log_priors)
    return angles


@kernel
def ring_resultants(
    flats: Array, log_flats: Array, stride: int, count: int, log_priors: Array, underflow: float
) -> Array:
    """`resultants` for each row of `flats`."""
    both = np.empty((2, len(flats), len(log_priors), count))
    for ring in range(len(flats)):
        y, x = resultants(flats[ring], log_flats[ring], stride, count, log_priors, underflow)
        both[0, ring], both[1, ring] = y, x
    return both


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
            if not _JUMP * step < abs(there - here) % BINS < BINS - _JUMP * step:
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
    count, flat, prepared = uint64(angles.shape[1]), masses.ravel(), -1
    lower, upper, share = np.empty(count, uint64), np.empty(count, uint64), np.empty(count)
    for row in range(len(priors)):
        if patterns[row] < 0:
            continue
        if priors[row] != prepared:
            prepared = priors[row]
            own = angles[prepared]
            for curve in range(count):
                floor = np.floor(own[curve])
                share[curve] = own[curve] - floor
                at = np.int32(floor - BINS * np.floor((floor + 0.5) * (1 / BINS)))
                lower[curve], upper[curve] = at, at + 1 if at + 1 < BINS else 0
        start, turn, pattern = uint64(row * BINS), uint64(turns[row]), weights[patterns[row]]
        # Neighbours hit the same bins. Taking every eighth keeps additions from queueing.
        for phase in range(8):
            for curve in range(uint64(phase), count, uint64(8)):
                mass = pattern[curve - turn if curve >= turn else curve + count - turn]
                part = mass * share[curve]
                flat[start + lower[curve]] += mass - part
                flat[start + upper[curve]] += part
