"""How much of a distribution of percepts lies on an arc, with or without motor noise.

Every case asks for one arc of one row of percepts. The rows are laid end to end in a flat array,
so that an arc is a run of that array, with a part of a bin at either end.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy import uint64

from motionsim._support.jit import kernel, summing_kernel
from motionsim._support.lanes import filled, load, total
from motionsim.circular import BINS, Array, von_mises

_LANES = 8  # a window of motor noise is a whole multiple of this
_JUST_PAST = 1e-9  # bins; rounding never decides on which side of an edge a slope is taken


class Arcs(NamedTuple):
    """Runs of a flat array. Each array is (alternative, outcome, case)."""

    first: Array
    last: Array
    first_share: Array
    """How much of the first bin is on the arc."""
    last_share: Array
    """The same for the last bin, or 0 if that is also the first."""

    def masses(self, flat: Array) -> Array:
        runs = (array.ravel() for array in self)
        return _sum_runs(flat, *runs).reshape(self.first.shape)


def place_arcs(rows: Array, starts: Array, widths: Array, bins: int, with_edge: bool) -> Arcs:
    """Arcs in a flat array that holds each row twice over, so that none wraps round.

    Args:
        rows: The row of each arc, as (alternative, case).
        starts: Where each begins, in bins from the lower edge of bin 0.
        widths: Its length in bins. Like `starts`, this is (alternative, outcome, case).
        bins: How many a row has.
        with_edge: Whether an arc that ends on an edge takes in the next bin, for its slope.
    """
    return Arcs(*_place(rows, starts, widths, bins, with_edge))


@kernel
def _place(
    rows: Array, starts: Array, widths: Array, bins: int, with_edge: bool
) -> tuple[Array, Array, Array, Array]:
    first, last = np.empty(starts.shape, np.int64), np.empty(starts.shape, np.int64)
    first_share, last_share = np.empty(starts.shape), np.empty(starts.shape)
    for alternative, outcome in np.ndindex(starts.shape[:2]):
        for case in range(starts.shape[2]):
            at = alternative, outcome, case
            start, width = starts[at], min(widths[at], bins)
            if not (abs(start) < 1e9 and width > 0):  # a plug-in may ask for anything
                start = width = 0.0
            below = np.floor(start + _JUST_PAST)
            into = start - below
            further = max(np.floor(into + width + (_JUST_PAST if with_edge else -_JUST_PAST)), 0.0)
            below -= bins * np.floor((below + 0.5) / bins)
            first[at] = 2 * bins * rows[alternative, case] + int(below)
            last[at] = first[at] + int(further)
            first_share[at] = 1 - into if further else width
            last_share[at] = max(into + width - further, 0.0) if further else 0.0
    return first, last, first_share, last_share


@summing_kernel
def _sum_runs(flat: Array, first: Array, last: Array, head: Array, tail: Array) -> Array:
    """Bins are added directly, since a difference of cumulative sums would lose small masses."""
    masses = np.empty(len(first))
    for arc in range(len(first)):
        begin, end = uint64(first[arc]), uint64(last[arc])
        mass = head[arc] * flat[begin] + tail[arc] * flat[end]
        for at in range(begin + uint64(1), end):
            mass += flat[at]
        masses[arc] = mass
    return masses


def without_gaps(arcs: Arcs, rows: int) -> tuple[Arcs, Array]:
    """The same arcs in an array of only the bins that they touch, and where those bins were."""
    first, last, touched = _close_gaps(arcs.first.ravel(), arcs.last.ravel(), 2 * BINS * rows)
    shape = arcs.first.shape
    return arcs._replace(first=first.reshape(shape), last=last.reshape(shape)), touched


@kernel
def _close_gaps(first: Array, last: Array, size: int) -> tuple[Array, Array, Array]:
    is_touched = np.zeros(size, np.bool_)
    for arc in range(len(first)):
        is_touched[uint64(first[arc])] = is_touched[uint64(last[arc])] = True
        for at in range(first[arc] + 1, last[arc]):
            is_touched[uint64(at)] = True
    touched, count = np.empty(size + 1, np.int32), 0
    new_place = np.empty(size, np.int32)
    for at in range(size):
        touched[uint64(count)], new_place[at] = at, count
        count += is_touched[at]
    new_first = np.empty(len(first), np.int64)
    for arc in range(len(first)):
        new_first[arc] = new_place[uint64(first[arc])]
    return new_first, new_first + (last - first), touched[:count].copy()


@lru_cache(8)
def motor_window(kappa_motor: float, negligible: float) -> Array:
    """The middle of the motor noise's distribution, down to masses that are `negligible`."""
    noise = von_mises(BINS // 2, kappa_motor)
    half = (np.count_nonzero(noise >= negligible) // _LANES + 1) * _LANES // 2
    return noise[max(BINS // 2 - half, 0) : BINS // 2 + half]


@kernel
def blurred_at(percepts: Array, touched: Array, window: Array) -> Array:
    """The mass that motor noise brings to each touched bin from its row of percepts.

    Only a few of a row's bins are ever touched, so this is quicker than a whole convolution.
    """
    masses, half = np.empty(len(touched) + 3), len(window) // 2
    unrolled, starts, begin = np.empty(2 * BINS), np.empty(2 * BINS + 3, np.int64), 0
    while begin < len(touched):
        row, count = touched[begin] // (2 * BINS), 0
        while begin + count < len(touched) and touched[begin + count] < (row + 1) * 2 * BINS:
            starts[count] = uint64(touched[begin + count] + BINS - half) % uint64(BINS)
            count += 1
        starts[count : count + 3] = 0
        for at in range(BINS):
            unrolled[at] = unrolled[at + BINS] = percepts[row, at]
        for done in range(0, count, 4):  # four bins at once share the loads of the window
            p, q, r, s = starts[done], starts[done + 1], starts[done + 2], starts[done + 3]
            a = b = c = d = filled(0.0, _LANES)
            for at in range(0, len(window), _LANES):
                noise = load(window, at, _LANES)
                a += noise * load(unrolled, p + at, _LANES)
                b += noise * load(unrolled, q + at, _LANES)
                c += noise * load(unrolled, r + at, _LANES)
                d += noise * load(unrolled, s + at, _LANES)
            to = begin + done
            masses[to], masses[to + 1] = total(a), total(b)
            masses[to + 2], masses[to + 3] = total(c), total(d)
        begin += count
    return masses[:-3]
