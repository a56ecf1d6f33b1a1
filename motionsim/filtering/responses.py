"""Running dots, or any stream of frames, through the filters."""

from collections.abc import Iterator
from math import ceil

import numpy as np

from motionsim._support import limits
from motionsim._support.blas import one_blas_thread
from motionsim._support.errors import InputError
from motionsim.circular import Array
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.kernels.spread import grid_side, spread
from motionsim.filtering.pooling import Lattice, Pooling, passband, pooling_for
from motionsim.filtering.temporal import (
    BLOCK,
    block_timing,
    course_timing,
    response_length,
    taps,
    whole_timing,
)
from motionsim.stimuli.dots import DotField, Dots
from motionsim.stimuli.drawing import frame_side, render

_WHOLE_MOST = 256  # frames; longer stimuli are streamed
_CACHE_VALUES = 200_000  # grid values made at once, so that they stay in the processor's cache
_BATCH_VALUES = 200_000
_COURSE_VALUES = 10_000_000  # working values of one time course, past which it is streamed


def _dot_lattice(filters: FilterBank, field: DotField) -> Lattice:
    """Points on a spline grid where that is accurate, and otherwise drawn pixels."""
    band = passband(filters)
    pitch = min(1 / (3.2 * band), field.aperture / 4)
    extent = (field.aperture, field.aperture)
    layers = field.density * np.pi * field.size**2 / 4
    # A point stands for a partly covered dot, with an error that grows as overlap × detail².
    if field.overlap == "additive" or (layers <= 1 and layers * (band * field.size) ** 2 <= 0.1):
        side = grid_side(field.aperture, field.size, pitch)
        lattice = Lattice(side, side, pitch, extent, 4, field.size, field.contrast, rim=field.size)
    else:  # the shapes that overlapping dots make matter
        pitch = min(pitch, field.size / 3)
        side = frame_side(field, 1 / pitch)
        lattice = Lattice(side, side, pitch, extent, blur_order=1, rim=field.size)
    limits.FRAME_PIXELS.check(side * side)
    return lattice


def _on_lattice(xy: Array, field: DotField, lattice: Lattice) -> Array:
    dots = Dots(xy, field)
    if lattice.dot_size is None:
        return render(dots, 1 / lattice.pitch)
    return spread(dots.planes, field.aperture, field.size, lattice.pitch, field.overlap == "opaque")


def prepare(filters: FilterBank, field: DotField) -> tuple[Lattice, Pooling]:
    """Lay the filters out for these dots, or say why they cannot work together."""
    taps(filters, field.frame_rate)
    lattice = _dot_lattice(filters, field)
    return lattice, pooling_for(filters, lattice, field.frame_rate)


@one_blas_thread()
def respond(filters: FilterBank, dots: Dots) -> Array:
    """Responses as (sample, direction, spatial frequency, temporal frequency)."""
    check_dots(dots)
    responses = np.empty((len(dots), *filters.shape), np.float32)
    if dots.lengths is not None:
        for length in np.unique(dots.lengths):
            same = dots.lengths == length
            responses[same] = respond(filters, Dots(dots.xy[same, :length], dots.field))
        return responses
    if _is_long(filters, dots):
        return np.array([stream_dots(filters, xy, dots.field)[0] for xy in dots.xy], np.float32)
    _, pooling = prepare(filters, dots.field)
    timing = whole_timing(filters, dots.field.frame_rate, dots.shape[1])
    for part, spectra in _reduced_spectra(filters, dots, timing.basis, len(timing.basis)):
        responses[part] = pooling.pool(spectra, timing.mix, summed=True)[0][:, 0]
    return responses * np.float32(timing.weight)


def time_courses(filters: FilterBank, dots: Dots) -> tuple[Array, Array]:
    """Responses, and opponent energy (sample, time, direction), to stimuli of one length."""
    _, pooling = prepare(filters, dots.field)
    if not _is_long(filters, dots):
        timing = course_timing(filters, dots.field.frame_rate, dots.shape[1])
        channels, times, rank = timing.mix.shape
        rows = rank * filters.directions // 4 if pooling.parseval else channels * times
        if max(rows * pooling.columns, rank * rank * times) <= _COURSE_VALUES:
            batches = (each for _, each in _reduced_spectra(filters, dots, timing.basis, rows))
            sums, opponents = zip(*pooling.courses(batches, timing.mix), strict=True)
            return np.concatenate(sums) * timing.weight, np.concatenate(opponents)
    responses, opponents = zip(
        *(stream_dots(filters, xy, dots.field) for xy in dots.xy), strict=True
    )
    return np.array(responses), np.array(opponents)


def check_dots(dots: Dots) -> None:
    if not isinstance(dots, Dots):
        raise InputError(
            "Expected dots from DotField.simulate; wrap your own coordinates in Dots.recorded."
        )


def _is_long(filters: FilterBank, dots: Dots) -> bool:
    (lattice, _), frames = prepare(filters, dots.field), dots.shape[1]
    return frames > _WHOLE_MOST or frames * lattice.rows * lattice.columns > 30_000_000


def _reduced_spectra(
    filters: FilterBank, dots: Dots, basis: Array, rows: int
) -> Iterator[tuple[slice, Array]]:
    """Batches of (sample, rank, frequency), sized for `rows` working rows a sample."""
    lattice, pooling = prepare(filters, dots.field)
    (rank, frames), pixels = basis.shape, lattice.rows * lattice.columns
    batch = ceil(_BATCH_VALUES / max(rank * pixels, rows * pooling.columns))
    at_once = max(_CACHE_VALUES // (frames * pixels), 1)
    for start in range(0, len(dots), batch):
        xy = dots.xy[start : start + batch]
        reduced = np.empty((len(xy), rank, pixels), np.float32)
        for at in range(0, len(xy), at_once):
            images = _on_lattice(xy[at : at + at_once], dots.field, lattice)
            np.matmul(basis, images.reshape(-1, frames, pixels), reduced[at : at + at_once])
        spectra = pooling.spectra(reduced.reshape(len(xy), rank, lattice.rows, lattice.columns))
        yield slice(start, start + batch), spectra


def stream_dots(filters: FilterBank, xy: Array, field: DotField) -> tuple[Array, Array]:
    """`stream` for one stimulus (frame, dot, xy) of any length."""
    lattice, pooling = prepare(filters, field)
    step = frames_at_once(lattice)
    pieces = (
        _on_lattice(xy[None, start : start + step], field, lattice)[0]
        for start in range(0, len(xy), step)
    )
    return stream(pooling, map(pooling.spectra, pieces), field.frame_rate)


def frames_at_once(lattice: Lattice) -> int:
    """A divisor of `BLOCK`."""
    pixels = lattice.rows * lattice.columns
    return next((n for n in (64, 16, 8, 4, 2) if n * pixels <= 2 * _CACHE_VALUES), 1)


@one_blas_thread()
def stream(pooling: Pooling, spectra: Iterator[Array], frame_rate: float) -> tuple[Array, Array]:
    """Mean responses, and opponent energy (time, direction), filtered block by block.

    Only as many past frames are held as the filters remember.
    """
    filters = pooling.filters
    timing = block_timing(filters, frame_rate)
    limits.FILTER_VALUES.check(timing.basis.shape[1] * pooling.frequencies * 2)
    recent = np.zeros((timing.basis.shape[1], pooling.frequencies), np.complex64)
    total, opponent = np.zeros(filters.shape), []
    frames = done = 0
    while True:
        recent[:-BLOCK] = recent[BLOCK:]
        block, filled = recent[-BLOCK:], 0
        while filled < BLOCK and (piece := next(spectra, None)) is not None:
            block[filled : filled + len(piece)] = piece
            filled += len(piece)
        block[filled:] = 0
        frames += filled
        limits.MOVIE_FRAMES.check(frames)
        wanted = min(response_length(filters, frame_rate, frames) - done, BLOCK)
        if wanted <= 0:
            break
        reduced = (timing.basis @ recent.view(np.float32)).view(np.complex64)
        ahead, behind = pooling.pool(reduced[None], timing.mix[:, :wanted], summed=False)
        total += ahead[0].sum(axis=0, dtype=float)
        opponent.append(np.einsum("tdsf->td", ahead[0] - behind[0]))
        done += wanted
    return total / done, np.vstack(opponent)
