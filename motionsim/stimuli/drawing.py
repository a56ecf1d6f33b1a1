"""Dots drawn as a screen shows them: each pixel holds the share of its area that is lit."""

from functools import lru_cache
from math import ceil

import numpy as np
from numpy import float32, uint64

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim._support.jit import count_bits, kernel
from motionsim.circular import Array
from motionsim.stimuli.dots import DotField, Dots, check_dots

_FINEST = 256  # a dot is placed to this fraction of its diameter, or to 1/64 pixel


@lru_cache(maxsize=4)
def _stamps(diameter: float) -> Array:
    """A dot at each sub-pixel phase (y, x, row, column), as 64 probes a pixel."""
    phases = int(np.clip(ceil(_FINEST / diameter), 1, 64))
    side = ceil(diameter) + 1
    limits.MOVIE_PIXELS.check(64 * (phases * side) ** 2)
    probe = np.arange(64)
    # No two probes share a row or column, so that edges move smoothly through a pixel.
    probe_y, probe_x = (probe + 0.5) / 64, (probe * 27 % 64 + 0.5) / 64
    centres = diameter / 2 + (np.arange(phases) + 0.5) / phases
    dy, dx = (
        (np.arange(side)[:, None] + probes - centres[:, None, None]) ** 2
        for probes in (probe_y, probe_x)
    )
    lit = [dx[:, None] < (diameter / 2) ** 2 - rows[:, None] for rows in dy]
    return np.packbits(lit, axis=-1).view(uint64)[..., 0].copy()


@kernel
def _draw(
    planes: Array, scale: float, diameter: float, stamps: Array, opaque: bool, out: Array
) -> None:
    phases, _, span, _ = stamps.shape
    side = out.shape[1]
    padded = side + 2 * span
    canvas = np.empty(padded * padded, uint64)
    flat_stamps = stamps.ravel()
    origin = (padded - diameter) / 2
    for frame in range(len(planes)):
        canvas[:] = 0
        for dot in range(planes.shape[2]):
            left, top = (
                origin + scale * planes[frame, 0, dot],
                origin - scale * planes[frame, 1, dot],
            )
            if not left + top > 0:
                continue  # hidden
            phase = int((top - int(top)) * phases) * phases + int((left - int(left)) * phases)
            for row in range(span):
                at = uint64((int(top) + row) * padded + int(left))
                stamp = uint64((phase * span + row) * span)
                for column in range(uint64(span)):
                    if opaque:
                        canvas[at + column] |= flat_stamps[stamp + column]
                    else:
                        canvas[at + column] += count_bits(flat_stamps[stamp + column])
        for row in range(side):
            drawn, pixels = canvas[(row + span) * padded + span :], out[frame, row]
            for column in range(side):
                lit = count_bits(drawn[column]) if opaque else drawn[column]
                pixels[column] = float32(np.int32(lit)) * float32(1 / 64)


def frame_side(field: DotField, pixels_per_degree: float) -> int:
    """Pixels across a frame that cuts no dot."""
    return max(ceil((field.aperture + field.size) * pixels_per_degree - 1e-9), 1)


def check_resolution(pixels_per_degree: float) -> None:
    if not 1e-9 <= pixels_per_degree <= 1e9:
        raise InputError(
            f"Pixels per degree is {pixels_per_degree:g}; expected a positive number, such as 30."
        )


def check_frame_rate(frame_rate: float) -> None:
    if not 1e-9 <= frame_rate <= 1e9:
        raise InputError(
            f"The frame rate is {frame_rate:g}; expected a positive number, such as 60."
        )


def render(dots: Dots, pixels_per_degree: float = 30.0) -> Array:
    """Draw dots as a screen shows them, with smooth edges.

    Args:
        dots: Simulated or recorded dots.
        pixels_per_degree: The movie's scale.

    Returns:
        Luminance as (sample, frame, row, column), with row 0 on top: 0 for the background, and
        the dots' contrast inside a dot.

    Example:
        >>> render(DotField().simulate(0.5), pixels_per_degree=20).shape
        (1, 30, 102, 102)
    """
    check_dots(dots)
    check_resolution(pixels_per_degree)
    side = frame_side(dots.field, pixels_per_degree)
    samples, frames, count, _ = dots.shape
    limits.FRAME_PIXELS.check(side * side)
    limits.MOVIE_PIXELS.check(samples * frames * side * side)
    out = np.empty((samples * frames, side, side), float32)
    diameter = float(dots.field.size * pixels_per_degree)
    planes, opaque = dots.planes.reshape(-1, 2, count), dots.field.overlap == "opaque"
    _draw(planes, float(pixels_per_degree), diameter, _stamps(diameter), opaque, out)
    if dots.field.contrast != 1:
        out *= float32(dots.field.contrast)
    return out.reshape(samples, frames, side, side)
