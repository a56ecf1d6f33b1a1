"""The compiled loop that filters in time, squares and normalises."""

import numpy as np
from numpy import float32

from motionsim._support.jit import inner_kernel, kernel
from motionsim.circular import Array


@inner_kernel
def _combine(signals: Array, slow_mix: Array, fast_mix: Array, slow: Array, fast: Array) -> None:
    slow[:] = 0
    fast[:] = 0
    last = len(signals) - 1
    for row in range(0, last + 1, 4):  # four rows a pass; the mixes are padded with zeros
        a, b = signals[row], signals[min(row + 1, last)]
        c, d = signals[min(row + 2, last)], signals[min(row + 3, last)]
        s0, s1, s2, s3 = slow_mix[row], slow_mix[row + 1], slow_mix[row + 2], slow_mix[row + 3]
        f0, f1, f2, f3 = fast_mix[row], fast_mix[row + 1], fast_mix[row + 2], fast_mix[row + 3]
        for at in range(slow.size):
            w, x, y, z = a[at], b[at], c[at], d[at]
            slow[at] += s0 * w + s1 * x + s2 * y + s3 * z
            fast[at] += f0 * w + f1 * x + f2 * y + f3 * z


@kernel
def _normalise(both: Array, constants: Array, directions: int, opposites: float32) -> None:
    """Divide (side, spatial frequency × direction × place) by the sum over directions."""
    places = both.shape[1] // (constants.size * directions)
    total = np.empty(places, float32)
    for band in range(constants.size):
        total[:] = constants[band]
        starts = range(band * directions * places, (band + 1) * directions * places, places)
        for start in starts:
            ahead, behind = both[0, start:], both[1, start:]
            for place in range(places):
                total[place] += ahead[place] + opposites * behind[place]
        for start in starts:
            ahead, behind = both[0, start:], both[1, start:]
            for place in range(places):
                ahead[place] /= total[place]
                behind[place] /= total[place]


@kernel
def _rectify(
    signals: Array, slow_mix: Array, fast_mix: Array, amplitude: bool, constants: Array,
    directions: int, opposites: float32, out: Array,
) -> None:  # fmt: skip
    columns = out.shape[-1]
    slow, fast = np.empty(2 * columns, float32), np.empty(2 * columns, float32)
    both = np.empty((2, columns), float32)
    ahead, behind, flat = both[0], both[1], both.ravel()
    for sample in range(len(signals)):
        for channel in range(slow_mix.shape[0]):
            for time in range(slow_mix.shape[1]):
                mixes = slow_mix[channel, time], fast_mix[channel, time]
                _combine(signals[sample], mixes[0], mixes[1], slow, fast)
                for at in range(columns):
                    slow_re, slow_im = slow[2 * at], slow[2 * at + 1]
                    fast_re, fast_im = fast[2 * at], fast[2 * at + 1]
                    a, b = slow_re - fast_im, slow_im + fast_re
                    ahead[at] = a * a + b * b
                    a, b = slow_re + fast_im, slow_im - fast_re
                    behind[at] = a * a + b * b
                if amplitude:
                    for at in range(flat.size):
                        flat[at] = np.sqrt(flat[at])
                if constants.size:
                    _normalise(both, constants[channel], directions, opposites)
                total = out[sample, min(time, out.shape[1] - 1), channel].ravel()
                for at in range(flat.size):
                    total[at] += flat[at]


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

    Complex `signals` (sample, rank, column) give (sample, time, channel, side, column), with a
    single time if `summed`. `constants` (channel, spatial frequency) turn normalisation on, and
    `opposites` says whether the second side counts among the directions.
    """
    channels, times, rank = mix.shape
    padded = np.zeros((2, channels, times, rank + 3), float32)
    padded[..., :rank] = mix.real, mix.imag
    out = np.zeros((len(signals), 1 if summed else times, channels, 2, signals.shape[-1]), float32)
    constants = np.zeros((0, 0), float32) if constants is None else constants.astype(float32)
    pairs = np.ascontiguousarray(signals).view(float32)
    _rectify(pairs, *padded, amplitude, constants, directions, float32(opposites), out)
    return out
