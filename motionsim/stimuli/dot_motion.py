"""The compiled loop that moves dots.

Every random number is a hash of its stimulus, frame and dot (SplitMix64; Steele, Lea & Flood
2014). The loops therefore vectorise, and a stimulus does not depend on how work is divided.
"""

import numpy as np
from numpy import float32, uint64

from motionsim._support.jit import inner_kernel, kernel
from motionsim.circular import Array

NOISE_KINDS = ("walk", "direction", "position")
_WALK, _DIRECTION, _POSITION = range(3)
EDGE_KINDS = ("disc", "random", "square", "square-random")
_DISC, _RANDOM, _SQUARE, _SQUARE_RANDOM = range(4)


@kernel
def _hash(key: uint64, counter: int) -> uint64:
    bits = key + uint64(counter) * uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@kernel
def _fraction(bits: uint64) -> float32:
    return float32(np.int32(bits & uint64(0xFFFFFF))) * float32(2.0**-24)


@inner_kernel
def _draw(key: uint64, chance: Array, x: Array, y: Array) -> None:
    """For each dot, a uniform number and an independent unit vector."""
    for dot in range(chance.size):
        bits = _hash(key, dot)
        chance[dot] = _fraction(bits)
        x[dot] = _fraction(bits >> uint64(24))
    for dot in range(chance.size):
        # Taylor series at half the angle, then doubled: library sines do not vectorise.
        half = (x[dot] - float32(0.5)) * float32(np.pi)
        square = half * half
        sin = cos = float32(1)
        for order in range(10, 0, -2):
            sin = float32(1) - sin * square * float32(1 / (order * (order + 1)))
            cos = float32(1) - cos * square * float32(1 / (order * (order - 1)))
        sin *= half
        x[dot] = cos * cos - sin * sin
        y[dot] = float32(2) * sin * cos


@inner_kernel
def _scatter(key: uint64, radius: float32, square: bool, x: Array, y: Array, area: Array) -> None:
    """Uniformly random places. `area` is room to work in."""
    if square:
        for dot in range(x.size):
            bits = _hash(key, dot)
            x[dot] = radius * (2 * _fraction(bits) - 1)
            y[dot] = radius * (2 * _fraction(bits >> uint64(24)) - 1)
    else:
        _draw(key, area[: x.size], x, y)
        for dot in range(x.size):
            distance = radius * np.sqrt(area[dot]) * float32(1 - 2e-6)
            x[dot] *= distance
            y[dot] *= distance


@inner_kernel
def _choose_signal(chance: Array, coherence: float32, exactly: int, signal: Array) -> None:
    if exactly < 0:
        for dot in range(chance.size):
            signal[dot] = chance[dot] < coherence
    else:
        for dot in range(chance.size):
            signal[dot] = chance[dot] * (chance.size - dot) < exactly
            exactly -= signal[dot]


@inner_kernel
def _deal(
    key: uint64, signal: Array, own_x: Array, own_y: Array, dx: Array, dy: Array, noisy: Array
) -> None:
    """Deal the same noise directions out to the noise dots in a new order (Fisher-Yates)."""
    card = 0
    for dot in range(signal.size):
        if not signal[dot]:
            noisy[card] = dot
            other = noisy[int(_fraction(_hash(key, card)) * (card + 1.0))]
            dx[dot], dy[dot] = dx[other], dy[other]
            dx[other], dy[other] = own_x[card], own_y[card]
            card += 1


@inner_kernel
def _jitter(
    key: uint64, signal: Array, direction: float, spread: float, step: float, dx: Array, dy: Array
) -> None:
    """Give the signal dots Gaussian directions (Box-Muller)."""
    for dot in range(signal.size):
        if signal[dot]:
            bits = _hash(key, dot)
            size = np.sqrt(-2 * np.log(1.0 - _fraction(bits)))
            angle = direction + spread * size * np.cos(2 * np.pi * _fraction(bits >> uint64(24)))
            dx[dot], dy[dot] = step * np.cos(angle), step * np.sin(angle)


@inner_kernel
def _advance_or_replot(
    key: uint64, x: Array, y: Array, dx: Array, dy: Array, radius: float32, square: bool
) -> None:
    """A dot that leaves goes anywhere in the disc, or onto a side of the square behind it."""
    for dot in range(x.size):
        x[dot] += dx[dot]
        y[dot] += dy[dot]
        if not square:
            if x[dot] * x[dot] + y[dot] * y[dot] >= radius * radius:
                _scatter(
                    _hash(key, dot), radius, square, x[dot : dot + 1], y[dot : dot + 1], dx[dot:]
                )
        elif max(abs(x[dot]), abs(y[dot])) > radius:
            bits = _hash(key, dot)
            along = radius * (2 * _fraction(bits) - 1)
            if _fraction(bits >> uint64(24)) * (abs(dx[dot]) + abs(dy[dot])) < abs(dx[dot]):
                x[dot], y[dot] = -radius * np.sign(dx[dot]), along
            else:
                x[dot], y[dot] = along, -radius * np.sign(dy[dot])


@inner_kernel
def _advance(x: Array, y: Array, dx: Array, dy: Array, radius: float32, square: bool) -> None:
    if square:
        for dot in range(x.size):
            to_x, to_y = x[dot] + dx[dot], y[dot] + dy[dot]
            x[dot] = to_x - (radius + radius) * np.rint(to_x / (radius + radius))
            y[dot] = to_y - (radius + radius) * np.rint(to_y / (radius + radius))
    else:
        # The crescent that a step empties is the mirror image, through the centre, of the
        # crescent that leaves. Sending one to the other keeps the density exactly uniform.
        for dot in range(x.size):
            to_x, to_y = x[dot] + dx[dot], y[dot] + dy[dot]
            inside = to_x * to_x + to_y * to_y < radius * radius
            x[dot] = to_x if inside else -x[dot]
            y[dot] = to_y if inside else -y[dot]


def room(count: int) -> tuple[Array, Array]:
    """Rows to work in, padded so that vector loops leave no remainder."""
    padded = count + -count % 16
    return np.zeros((10, padded), float32), np.zeros((2, padded), np.int32)


@inner_kernel
def move_dots(
    planes: Array,
    work: Array,
    flags: Array,
    keys: Array,
    first: int,
    coherences: Array,
    exactly: Array,
    directions: Array,
    aperture_radius: float,
    hole_radius: float,
    step: float,
    spread: float,
    noise: int,
    same_signal: bool,
    reshuffle: bool,
    lifetime: int,
    sets: int,
    edge: int,
) -> None:
    """Fill `planes` (sample, frame, xy, dot), with angles in radians.

    `coherences`, `exactly` (the count of signal dots, or -1) and `directions` are (sample, frame),
    and `keys` is (sample). An axis of length 1 stands for all. `work` and `flags` are from `room`.
    """
    samples, frames, _, count = planes.shape
    radius, length, square = float32(aperture_radius * (1 - 1e-6)), float32(step), edge >= _SQUARE
    x, y, dx, dy, chance = work[0], work[1], work[2], work[3], work[4]
    own_x, own_y, new_x, new_y, own_chance = work[5], work[6], work[7], work[8], work[9]
    signal, noisy = flags[0], flags[1]
    dealt = reshuffle and noise == _DIRECTION and not same_signal
    kept = noise == _DIRECTION and not dealt
    direction, signal_x, signal_y = 0.0, float32(1), float32(0)

    for series in range(samples * sets):
        sample, first_frame = divmod(series, sets)
        stream = _hash(_hash(keys[sample % len(keys)], first + sample), first_frame)
        _scatter(_hash(stream, 0), radius, square, x, y, chance)
        _draw(_hash(stream, 1), own_chance, own_x, own_y)
        strengths, counts = coherences[sample % len(coherences)], exactly[sample % len(exactly)]
        angles, coherence = directions[sample % len(directions)], -1.0

        for shown, frame in enumerate(range(first_frame, frames, sets)):
            if shown:
                key, at = _hash(stream, 2 * shown), min(frame, strengths.size - 1)
                _draw(key, chance, dx, dy)
                if not same_signal or strengths[at] != coherence:
                    coherence = strengths[at]
                    lots = own_chance if same_signal else chance
                    _choose_signal(lots[:count], float32(coherence), counts[at], signal)
                if shown == 1 or angles.size > 1:
                    direction = angles[min(frame, angles.size - 1)]
                    signal_x, signal_y = float32(np.cos(direction)), float32(np.sin(direction))
                # Counters from `count` on belong to no dot, so they make further keys.
                if dealt:
                    _deal(_hash(key, count), signal[:count], own_x, own_y, dx, dy, noisy)
                noise_x, noise_y = (own_x, own_y) if kept else (dx, dy)
                for dot in range(x.size):
                    new_x[dot] = length * (signal_x if signal[dot] else noise_x[dot])
                    new_y[dot] = length * (signal_y if signal[dot] else noise_y[dot])
                if spread:
                    offsets = _hash(_hash(stream, 1) if kept else key, count + 1)
                    _jitter(offsets, signal, direction, spread, step, new_x, new_y)
                if edge in (_DISC, _SQUARE):
                    _advance(x, y, new_x, new_y, radius, square)
                else:
                    _advance_or_replot(_hash(key, count + 2), x, y, new_x, new_y, radius, square)

            if shown and (lifetime or noise == _POSITION):
                _scatter(_hash(stream, 2 * shown + 1), radius, square, new_x, new_y, chance)
                for dot in range(count):
                    age = shown + dot * lifetime // count if count < lifetime else shown + dot
                    expired = lifetime and age % lifetime == 0
                    if expired or (noise == _POSITION and not signal[dot]):
                        x[dot], y[dot] = new_x[dot], new_y[dot]

            shown_x, shown_y = planes[sample, frame, 0], planes[sample, frame, 1]
            for dot in range(count):
                hidden = square & (x[dot] * x[dot] + y[dot] * y[dot] > radius * radius)
                shown_x[dot] = float32(np.nan) if hidden else x[dot]
                shown_y[dot] = float32(np.nan) if hidden else y[dot]
            if hole_radius:
                for dot in range(count):
                    if x[dot] * x[dot] + y[dot] * y[dot] < hole_radius * hole_radius:
                        shown_x[dot] = shown_y[dot] = np.nan
