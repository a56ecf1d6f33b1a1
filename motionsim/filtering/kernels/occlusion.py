"""Opaque dots as weighted points, for filters too coarse to see a dot's shape.

A dot keeps only the part that later dots leave uncovered, and becomes a lighter point at that
part's centroid. The part is measured with 64 probes, one a bit, so any number may pile up.
"""

from functools import cache

import numpy as np
from numpy import float32, int32, uint32, uint64

from motionsim._support.jit import add_four, inner_kernel, trailing_zeros
from motionsim.circular import Array

_OFFSETS = 64  # steps across the table of one dot's offset from another
_SWEEP = 32  # neighbours in a word of hits
_FAR = float32(1e9)
PADDING = 4 * _SWEEP  # the sweep reads this far past twice the count of dots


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
def sort_by_x(
    x: Array, y: Array, radius: float32, starts: Array, strip: Array, to_x: Array, to_y: Array
) -> int:
    """Copy the dots in order of vertical strip, hidden ones last. Returns the count shown."""
    strips = starts.size - 2
    scale = float32(strips - 1) / (radius + radius)
    for dot in range(x.size):
        shown = abs(x[dot]) + abs(y[dot]) < _FAR
        strip[dot] = int32((x[dot] + radius) * scale if shown else float32(strips))
    starts[:] = 0
    for dot in range(x.size):
        starts[strip[dot] + uint64(1)] += 1
    total = 0
    for index in range(starts.size):
        total += starts[index]
        starts[index] = total
    count = starts[strips]
    for dot in range(x.size):
        own = strip[dot]
        place = starts[own]
        starts[own] = place + 1
        to_x[place], to_y[place] = x[dot], y[dot]
    for dot in range(uint64(count), uint64(x.size)):
        to_x[dot] = to_y[dot] = _FAR
    return count


@inner_kernel
def _sweep(
    x: Array, y: Array, count: int, skipped: int, size: float32, reach: float32, hits: Array
) -> bool:
    """Set bit b of a dot's hits if it touches the dot `skipped + b + 1` places on.

    Returns whether dots still further on could touch.
    """
    padded = uint64((count + _SWEEP - 1) // _SWEEP * _SWEEP)
    for bit in range(0, _SWEEP, 8):
        near = int32(0)
        keep, shift, ahead = uint32(0xFFFFFFFF if bit else 0), uint32(bit), uint64(skipped + bit)
        for dot in range(padded):
            found = uint32(0)
            for extra in range(8):
                other = dot + ahead + uint64(extra + 1)
                dx, dy = x[other] - x[dot], y[other] - y[dot]
                found = uint32(found | (1 << extra if dx * dx + dy * dy < size * size else 0))
            hits[dot] = (hits[dot] & keep) | uint32(found << (shift & uint32(31)))
            near = int32(near | ((dx < reach) & (x[other] < _FAR)))
        if not near:
            return False
    return True


@inner_kernel
def _nonzero(words: Array, count: int, places: Array) -> uint64:
    found = uint64(0)
    for place in range(uint64(count)):
        places[found] = place
        found += uint64(words[place] != 0)
    return found


@inner_kernel
def occlude(
    x: Array, y: Array, weight: Array, count: int, size: float32, reach: float32, masks: Array,
    moments: Array, work: Array, covered: Array, left_over: Array,
) -> None:  # fmt: skip
    """Move and lighten sorted dots in place. `covered` must be zero, and is left so."""
    hits, touched, pending = work[0], work[1], work[2]
    scale, middle = float32(_OFFSETS / 2) / size, float32(_OFFSETS / 2)
    touched_count = uint64(0)
    for skipped in range(0, count, _SWEEP):
        further = _sweep(x, y, count, skipped, size, reach, hits)
        touched_count = waiting = _nonzero(hits, count, touched)
        queue = touched
        while waiting:  # one neighbour of each dot a round, to keep branches predictable
            left = uint64(0)
            for place in range(waiting):
                dot = queue[place]
                word = hits[dot]
                other = uint64(dot + skipped + 1 + trailing_zeros(word))
                row = int32((x[other] - x[dot]) * scale + middle)
                column = int32((y[other] - y[dot]) * scale + middle)
                covered[dot] |= masks[uint32(row * (_OFFSETS + 1) + column)]
                hits[dot] = word = uint32(word & (word - uint32(1)))
                pending[left] = dot
                left += uint64(word != 0)
            waiting, queue = left, pending
        if not further:
            if skipped:
                touched_count = _nonzero(covered, count, touched)
            break

    for place in range(touched_count):
        dot = touched[place]
        shown = ~covered[dot]
        covered[dot] = 0
        left_over[0] = left_over[1] = left_over[2] = left_over[3] = 0
        for byte in range(8):
            entry = 256 * byte + np.int64((shown >> uint64(8 * byte)) & uint64(255))
            add_four(left_over, 0, moments, 4 * entry, float32(1))
        shift = size / (left_over[0] + float32(1e-9))
        weight[dot] = left_over[0]
        x[dot] += left_over[1] * shift
        y[dot] += left_over[2] * shift
