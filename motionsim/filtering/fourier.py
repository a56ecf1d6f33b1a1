"""The low frequencies of frames, from real matrix products on their even and odd parts.

That is a quarter of the work of complex products, and less than a whole FFT of the padded frame.
"""

import numpy as np
from numpy import float32, uint64

from motionsim._support.jit import kernel
from motionsim.circular import Array

_CACHE_VALUES = 60_000  # pixels at once, so that they stay in the processor's cache


@kernel
def _fold(frames: Array, parts: Array) -> None:
    """`parts` is (even or odd in x, the same in y, row, frame, column), for the upper left."""
    count, rows, columns = frames.shape
    last = uint64(columns - 1)
    for frame in range(count):
        for row in range(parts.shape[2]):
            for at in range(uint64(parts.shape[4])):
                a, b = frames[frame, row, at], frames[frame, row, last - at]
                c, d = frames[frame, rows - 1 - row, at], frames[frame, rows - 1 - row, last - at]
                parts[0, 0, row, frame, at] = a + b + (c + d)
                parts[0, 1, row, frame, at] = a + b - (c + d)
                parts[1, 0, row, frame, at] = a - b + (c - d)
                parts[1, 1, row, frame, at] = a - b - (c - d)


@kernel
def _unfold(sums: Array, spectra: Array) -> None:
    """From sums with cosines or sines (of x, of y, fy ≥ 0, frame, fx) to (frame, part, fy, fx)."""
    zero = sums.shape[2] - 1
    for frame in range(len(spectra)):
        for fy in range(zero + 1):
            for sign in (-1, 1):
                row, side = zero + sign * fy, float32(sign)
                for fx in range(uint64(sums.shape[4])):
                    real = sums[0, 0, fy, frame, fx] - side * sums[1, 1, fy, frame, fx]
                    imaginary = -sums[1, 0, fy, frame, fx] - side * sums[0, 1, fy, frame, fx]
                    spectra[frame, 0, row, fx], spectra[frame, 1, row, fx] = real, imaginary


def _half_waves(places: Array, frequencies: Array) -> Array:
    """(cosine or sine, place, frequency) for the first half of places that are centred on 0."""
    half = places[: (len(places) + 1) // 2, None]
    angles = 2 * np.pi * half * frequencies
    return (np.array([np.cos(angles), np.sin(angles)]) / (1 + (half == 0))).astype(float32)


class HalfPlane:
    """Σ frame·e^(−2πi(fx·x + fy·y)) over pixels at `x` and `y`, which are centred on 0.

    `fx` starts at 0, and `fy` runs from −`fy[-1]` to `fy[-1]`.
    """

    def __init__(self, x: Array, y: Array, fx: Array, fy: Array) -> None:
        self._by_x, self._shape = _half_waves(x, fx), (fy.size, fx.size)
        self._by_y = _half_waves(y, fy[fy.size // 2 :]).swapaxes(1, 2).copy()

    def __call__(self, frames: Array) -> Array:
        """Float32 frames (…, row, column) as (…, real or imaginary, fy × fx)."""
        flat = np.ascontiguousarray(frames).reshape(-1, *frames.shape[-2:])
        (_, columns, _), (_, upward, rows) = self._by_x.shape, self._by_y.shape
        spectra = np.empty((len(flat), 2, *self._shape), float32)
        step = max(_CACHE_VALUES // flat[0].size, 1)
        for some in (slice(start, start + step) for start in range(0, len(flat), step)):
            _fold(flat[some], parts := np.empty((2, 2, rows, len(flat[some]), columns), float32))
            by_fx = (parts.reshape(2, -1, columns) @ self._by_x).reshape(2, 2, rows, -1)
            _unfold((self._by_y @ by_fx).reshape(2, 2, upward, -1, self._shape[1]), spectra[some])
        return spectra.reshape(*frames.shape[:-2], 2, -1)
