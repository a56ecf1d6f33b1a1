"""The compiled loop that filters in time, squares and normalises."""

import numpy as np
from numpy import float32

from motionsim._support.jit import kernel
from motionsim._support.lanes import filled, load, root, store
from motionsim.circular import Array

_LANES = 16


@kernel
def _rectify(
    signals: Array, mix: Array, amplitude: bool, constants: Array,
    opposites: float32, out: Array,
) -> None:  # fmt: skip
    samples, rank, _, bands, directions, places = signals.shape
    channels, times, outputs = len(mix), mix.shape[1], out.shape[1]
    columns, nothing = bands * directions * places, filled(float32(0), _LANES)
    block = np.empty((directions, 2 * rank, _LANES), float32)
    local = np.empty((directions, 2, _LANES), float32)
    sums = np.empty((directions, 2, _LANES), float32)
    spans = np.zeros((channels, times, 2), np.uint32)  # outside which the mix is zero
    for channel, time, row in np.ndindex(mix.shape):
        if mix[channel, time, row]:
            first = spans[channel, time, 0] if spans[channel, time, 1] else row
            spans[channel, time, 0], spans[channel, time, 1] = first, row + 1
    for sample, band, part in np.ndindex(samples, bands, -(-places // _LANES)):
        first = band * directions * places + min(part * _LANES, places - _LANES)
        for direction in range(directions):
            for row in range(2 * rank):
                at = (2 * rank * sample + row) * columns + first + direction * places
                store(block, (2 * rank * direction + row) * _LANES, load(signals, at, _LANES))
        for channel in range(channels):
            for time in range(times):
                total = nothing + (constants[channel, band] if constants.size else float32(1))
                for direction in range(directions):
                    slow_re = slow_im = fast_re = fast_im = nothing
                    for row in range(spans[channel, time, 0], spans[channel, time, 1]):
                        at = 2 * (rank * direction + row) * _LANES
                        re, im = load(block, at, _LANES), load(block, at + _LANES, _LANES)
                        slow, fast = mix[channel, time, row].real, mix[channel, time, row].imag
                        slow_re, slow_im = slow_re + re * slow, slow_im + im * slow
                        fast_re, fast_im = fast_re + re * fast, fast_im + im * fast
                    a, b = slow_re - fast_im, slow_im + fast_re
                    c, d = slow_re + fast_im, slow_im - fast_re
                    ahead, behind = a * a + b * b, c * c + d * d
                    if amplitude:
                        ahead, behind = root(ahead), root(behind)
                    store(local, 2 * direction * _LANES, ahead)
                    store(local, (2 * direction + 1) * _LANES, behind)
                    total += ahead + behind * opposites
                share = (nothing + 1) / total if constants.size else nothing + 1
                for side in range(2 * directions):
                    summed = load(local, side * _LANES, _LANES) * share
                    if time and outputs == 1:
                        summed += load(sums, side * _LANES, _LANES)
                    store(sums, side * _LANES, summed)
                    if outputs > 1 or time == times - 1:
                        row = 2 * ((sample * outputs + time % outputs) * channels + channel)
                        store(out, (row + side % 2) * columns + first + side // 2 * places, summed)


def rectify(
    signals: Array,
    mix: Array,
    summed: bool,
    amplitude: bool = False,
    constants: Array | None = None,
    directions: int = 1,
    opposites: bool = True,
) -> Array:
    """|mix @ signals|², and the same with `mix` conjugated, which prefers the opposite motion.

    `signals` (sample, rank, real or imaginary, column) give (sample, time, channel, side, column),
    with a single time if `summed`. `constants` (channel, spatial frequency) turn normalisation on,
    for columns that are (spatial frequency, direction, place), and `opposites` says whether the
    second side counts among the directions.
    """
    groups = (1, 1) if constants is None else (constants.shape[1], directions)
    signals = np.ascontiguousarray(signals).reshape(*signals.shape[:3], *groups, -1)
    if (places := signals.shape[-1]) < _LANES:
        signals = np.pad(signals, [(0, 0)] * 5 + [(0, _LANES - places)])
    channels, times, _ = mix.shape
    out = np.empty((len(signals), 1 if summed else times, channels, 2, *signals.shape[3:]), float32)
    mix = np.ascontiguousarray(mix, np.complex64)
    constants = np.zeros((0, 0), float32) if constants is None else constants.astype(float32, "C")
    _rectify(signals, mix, amplitude, constants, float32(opposites), out)
    return out[..., :places].reshape(*out.shape[:4], -1)
