"""Opaque dots as weighted points, for filters too coarse to see a dot's shape.

A dot keeps only the part that later dots leave uncovered, and becomes a lighter point at that
part's centroid. The part is measured with 64 probes, one a bit, so any number may pile up.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy import float32, int32, uint16, uint32, uint64

from motionsim._support.jit import inner_kernel, trailing_zeros
from motionsim._support.lanes import below, lane, load
from motionsim.circular import Array

_OFFSETS = 64  # steps across the table of one dot's offset from another
_TICKS = 64  # to a dot's diameter, in the whole numbers that neighbours are sought with
_SWEEP = 64  # dots that seek their neighbours at once
_FAR = float32(1e9)


@cache
def probe_tables() -> tuple[Array, Array]:
    """Which probes a neighbour covers at each offset, and each byte's (area, x, y) moments."""
    index = np.arange(32) + 0.5
    half = np.sqrt(index / 32) / 2 * np.exp(1j * np.pi * (index * (np.sqrt(5) - 1) / 2 % 1))
    probes = np.concatenate([half, half.conj()])  # a sunflower, in diameters
    probes -= probes.mean()
    steps = (np.arange(_OFFSETS + 1) + 0.5) * 2 / _OFFSETS - 1
    offsets = steps[:, None] + 1j * steps
    covered = np.abs(probes - offsets[..., None]) < 0.5
    masks = np.packbits(covered, axis=-1, bitorder="little").view("<u8").astype(uint64)
    bits = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    moments = np.stack([np.ones(64), probes.real, probes.imag, np.zeros(64)], axis=-1) / 64
    return masks.ravel(), (bits @ moments.reshape(8, 8, 4)).astype(float32).ravel()


@inner_kernel
def _sort_by_x(
    x: Array, y: Array, radius: float32, starts: Array, strip: Array, to_x: Array, to_y: Array
) -> int:
    """Copy the dots in order of vertical strip, hidden ones last. Returns the count shown."""
    strips = starts.size - 2
    scale = float32(strips - 1) / (radius + radius)
    for dot in range(x.size):
        shown = abs(x[dot]) + abs(y[dot]) < _FAR
        across = min(max((x[dot] + radius) * scale, float32(0)), float32(strips - 1))  # rounding
        strip[dot] = int32(across if shown else float32(strips))
    for index in range(starts.size):
        starts[index] = 0
    for dot in range(x.size):
        starts[strip[dot] + uint64(1)] += 1
    total = 0
    for index in range(starts.size):
        total += starts[index]
        starts[index] = total
    count = starts[strips]
    for dot in range(x.size):
        dot_strip = strip[dot]
        place = starts[dot_strip]
        starts[dot_strip] = place + 1
        to_x[place], to_y[place] = x[dot], y[dot]
    return count


@inner_kernel
def _near(ticks: Array, first: int, count: int, slack: int, hits: Array, n_entries: Any) -> Any:
    """Add a word and a pair (first, other) to `hits` for each shift that brings dots near. Bit b
    is for dots first + b and other + b. Returns the entries that `hits` then has.

    Ticks wrap round, so a few far dots pass too. The table finds that they cover nothing.
    """
    left, bottom, up = load(ticks, first, _SWEEP), load(ticks[2], first, _SWEEP), ticks[3]
    real = ~uint64(0)
    for other in range(first + 1, count):
        dx, dy = load(ticks[1], other, _SWEEP) - left, load(up, other, _SWEEP) - bottom
        if other + _SWEEP > count:
            real = ~uint64(0) >> uint64(other + _SWEEP - count)
        word, row = below(max(dx, dy), 2 * _TICKS + 1) & real, uint64(n_entries)
        hits[row], hits[row + uint64(1)] = word, first << 32 | other
        n_entries += 2 * (word != 0)
        if other % 4 == 0 and not below(dx + slack, 2 * (_TICKS + slack)) & real:
            break
    return n_entries


@inner_kernel
def _cover(
    x: Array, y: Array, hits: Array, n_entries: Any, size: float32, masks: Array, covered: Array
) -> None:
    """Mark the probes of each dot that its neighbours cover."""
    scale, middle = float32(_OFFSETS / 2) / size, float32(_OFFSETS / 2)
    while n_entries:  # one bit of each word a round, to keep branches predictable
        left = uint64(0)
        for place in range(uint64(0), uint64(n_entries), uint64(2)):
            word, pair = hits[place], hits[place + uint64(1)]
            bit = trailing_zeros(word)
            dot, other = (pair >> uint64(32)) + bit, uint32(pair) + bit
            row = min(uint32(int32((x[other] - x[dot]) * scale + middle)), uint32(_OFFSETS))
            column = min(uint32(int32((y[other] - y[dot]) * scale + middle)), uint32(_OFFSETS))
            covered[dot] |= masks[uint32(row * (_OFFSETS + 1) + column)]
            word &= word - uint64(1)
            hits[left], hits[left + uint64(1)] = word, pair
            left += uint64(2 * (word != 0))
        n_entries = np.int64(left)


@inner_kernel
def _lighten(
    x: Array, y: Array, weight: Array, count: int, size: float32, moments: Array, covered: Array
) -> None:
    """Move each covered dot to the centroid of what is left of it, and clear `covered`."""
    for first in range(0, count, _SWEEP):
        word = ~below(load(covered, first, _SWEEP), 1)
        while word:
            dot, word = uint64(first) + trailing_zeros(word), word & (word - uint64(1))
            shown, covered[dot] = ~covered[dot], 0
            left_over = load(moments, 4 * (shown & uint64(255)), 4)
            for byte in range(1, 8):
                entry = 256 * byte + np.int64((shown >> uint64(8 * byte)) & uint64(255))
                left_over += load(moments, 4 * entry, 4)
            weight[dot] = area = lane(left_over, 0)
            left_over *= size / (area + float32(1e-9))
            x[dot] += lane(left_over, 1)
            y[dot] += lane(left_over, 2)


@inner_kernel
def _points(
    planes: Array, radius: float32, size: float32, opaque: bool, masks: Array, moments: Array,
    starts: Array, strips: Array, ticks: Array, hits: Array, covered: Array, points: Array,
    counts: Array,
) -> None:  # fmt: skip
    scale = float32(_TICKS) / size
    slack = min(int(2 * radius / (starts.size - 3) * scale) + 2, 2**14)  # a strip is not sorted
    for frame in range(len(planes)):
        x, y, weight = points[frame, 0], points[frame, 1], points[frame, 2]
        count = _sort_by_x(planes[frame, 0], planes[frame, 1], radius, starts, strips, x, y)
        counts[frame], n_entries = count, np.int64(0)
        for dot in range(count):
            weight[dot] = 1
        if not opaque:
            continue
        for axis in range(2):
            for dot in range(count):
                tick = int32(np.floor(points[frame, axis, dot] * scale))
                ticks[2 * axis, dot], ticks[2 * axis + 1, dot] = tick - _TICKS, tick
        for first in range(0, count, _SWEEP):
            n_entries = _near(ticks, first, count, slack, hits, n_entries)
            if n_entries > 2 * count or first + _SWEEP >= count:
                _cover(x, y, hits, n_entries, size, masks, covered)
                n_entries = np.int64(0)
        _lighten(x, y, weight, count, size, moments, covered)


def visible_points(
    planes: Array, aperture: float, size: float, opaque: bool
) -> tuple[Array, Array]:
    """Dots (frame, xy, dot) as points (frame, x or y or weight, dot), and how many each shows."""
    frames, _, dots = planes.shape
    outputs = np.empty((frames, 3, dots), float32), np.empty(frames, np.int64)
    sorting = np.empty(dots // 2 + 4, uint32), np.empty(dots, uint32)
    seeking = np.zeros((4, dots + _SWEEP), uint16), np.empty(4 * dots + 2, uint64)
    lengths, covered = (float32(aperture / 2), float32(size)), np.zeros(dots + _SWEEP, uint64)
    _points(planes, *lengths, opaque, *probe_tables(), *sorting, *seeking, covered, *outputs)
    return outputs
