"""The compiled loop that turns percepts on rings of evidence into smooth distributions."""

import numpy as np
from numpy import uint64

from motionsim._support.jit import inner_kernel, kernel
from motionsim.circular import BINS, Array

_NOTHING = 1e-13


@kernel
def _turn(angle: float) -> float:
    return angle - BINS * np.rint(angle * (1 / BINS))


@kernel
def _gaps(angles: Array) -> Array:
    """(prior, ring + 3, evidence): the turn from each ring to the next, two more at either end."""
    rings, priors, count = angles.shape
    gaps = np.empty((priors, rings + 3, count))
    for prior, place in np.ndindex(priors, rings + 3):
        ring = min(max(place - 2, 0), rings - 2)
        inner, outer, gap = angles[ring, prior], angles[ring + 1, prior], gaps[prior, place]
        for at in range(count):
            gap[at] = _turn(outer[at] - inner[at])
    return gaps


@kernel
def _reach(behind: float, gap: float, beyond: float, limit: float) -> float:
    """How much of the gap to the next ring a ring covers. The next ring covers the rest."""
    first, second = gap - behind, beyond - gap
    bend = max(min(first, second), 0.0) + min(max(first, second), 0.0)
    most = limit * max(abs(behind), abs(beyond))
    return min(max(gap / 2 - bend * (5 / 24), -most), most)


@inner_kernel
def _boxes(own: Array, gaps: Array, limit: float, places: Array, shares: Array) -> None:
    """For each evidence on a ring, where its box of percepts starts and stops, and its steps."""
    count = len(own)
    step = BINS // count
    for at in range(count):
        inward = _reach(gaps[2, at], gaps[1, at], gaps[0, at], limit)
        outward = _reach(gaps[1, at], gaps[2, at], gaps[3, at], limit)
        before, after = own[at - 1], own[at + 1 if at + 1 < count else 0]
        skipped = min(abs(_turn(own[at] - before)), abs(_turn(after - own[at]))) * (step > 1)
        width = np.sqrt((outward + inward) ** 2 + max(skipped * skipped, 1))
        low = own[at] + (outward - inward - width) / 2 + 0.5
        low -= BINS * np.floor(low * (1 / BINS))
        left, right, height = np.floor(low), np.floor(low + width), step / width
        places[at, 0], places[at, 1] = np.int32(left), np.int32(right)
        shares[at, 1], shares[at, 3] = (low - left) * height, (right - low - width) * height
        shares[at, 0], shares[at, 2] = height - shares[at, 1], -height - shares[at, 3]


@kernel
def smear(
    angles: Array, priors: Array, weights: Array, patterns: Array, turns: Array, order: Array,
    jumps: bool, masses: Array,
) -> None:  # fmt: skip
    """As `deposit`, for angles (ring, prior, evidence), weights (ring, pattern, bin) and patterns
    (ring, row), with each mass spread evenly over the angles that its ring stands for. `order`
    lists the rows by prior.

    Points would leave a ripple for every ring, and a fit would chase the ripples.
    """
    # A mode that `jumps` to another peak passes through none of the angles between, so no ring may
    # reach much further than its neighbours do.
    gaps, limit, count = _gaps(angles), 0.6 if jumps else 1.5, angles.shape[2]
    steps = np.zeros((len(priors), 2 * BINS + 2))  # differences between neighbouring bins
    places, shares = np.empty((count, 2), uint64), np.empty((count, 4))
    step = uint64(BINS // count)
    for ring in range(len(angles)):
        prepared = -1
        for row in order:
            if patterns[ring, row] < 0:
                continue
            if priors[row] != prepared:
                prepared = priors[row]
                _boxes(
                    angles[ring, prepared], gaps[prepared, ring : ring + 4], limit, places, shares
                )
            pattern, turn, own = weights[ring, patterns[ring, row]], uint64(turns[row]), steps[row]
            for phase in range(8):  # as in `deposit`
                for at in range(uint64(phase), uint64(count), uint64(8)):
                    here = at * step
                    mass = pattern[here - turn if here >= turn else here + uint64(BINS) - turn]
                    if abs(mass) < _NOTHING:
                        continue
                    start, stop = places[at, 0], places[at, 1]
                    own[start] += mass * shares[at, 0]
                    own[start + uint64(1)] += mass * shares[at, 1]
                    own[stop] += mass * shares[at, 2]
                    own[stop + uint64(1)] += mass * shares[at, 3]
    for row in range(len(priors)):
        level = 0.0
        for at in range(2 * BINS):
            level += steps[row, at]
            masses[row, at if at < BINS else at - BINS] += level
