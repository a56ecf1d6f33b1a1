"""Motion energy of dots and of movies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from math import ceil
from pathlib import Path

import numpy as np

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim._support.files import write_numbers
from motionsim.circular import Array
from motionsim.filtering.decoders import decode
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.kernels.spread import grid_side, spread
from motionsim.filtering.pooling import Lattice, Pooling, passband, pooling_for
from motionsim.filtering.temporal import BLOCK, block_timing, response_length, taps, whole_timing
from motionsim.stimuli.dots import DotField, Dots
from motionsim.stimuli.drawing import check_resolution, frame_side, render
from motionsim.stimuli.movies import luminance_frames, surround

_WHOLE_MOST = 256  # frames; longer stimuli are streamed
_CACHE_VALUES = 200_000  # grid values made at once, so that they stay in the processor's cache
_BATCH_VALUES = 200_000


@dataclass(frozen=True, repr=False)
class MotionEnergy:
    """What the filters make of one stimulus."""

    filters: FilterBank
    responses: Array
    """(direction, spatial frequency, temporal frequency), averaged over time."""
    time: Array
    """Seconds from the first frame."""
    opponent: Array
    """(time, direction): each direction's response less the opposite one's, over all channels."""

    @property
    def direction(self) -> float:
        """The decoded direction, or NaN if no direction is favoured."""
        by_direction = self.by_direction
        still = np.abs(self.opponent).max() <= 1e-5 * by_direction.max()
        return np.nan if still else float(decode(self.responses, self.filters.decoder))

    @property
    def by_direction(self) -> Array:
        return self.responses.sum(axis=(1, 2))

    def save(self, path: str | Path) -> None:
        """Write the time courses as CSV, with a column for each direction."""
        names = ["time", *(f"opponent_{d:g}" for d in self.filters.preferred_directions)]
        write_numbers(Path(path), names, np.column_stack([self.time, self.opponent]))

    def __repr__(self) -> str:
        return f"MotionEnergy(direction={self.direction:.1f}°, {len(self.time)} time points)"


def _dot_lattice(filters: FilterBank, field: DotField) -> Lattice:
    """Points on a spline grid where that is accurate, and otherwise drawn pixels."""
    band = passband(filters)
    pitch = min(1 / (3.2 * band), field.aperture / 4)
    extent = (field.aperture, field.aperture)
    layers = field.density * np.pi * field.size**2 / 4
    if field.overlap == "additive" or (band * field.size <= 0.3 and layers <= 1):
        side = grid_side(field.aperture, field.size, pitch)
        lattice = Lattice(side, side, pitch, extent, blur_order=4, dot_size=field.size)
    else:  # the shapes that overlapping dots make matter
        pitch = min(pitch, field.size / 3)
        side = frame_side(field, 1 / pitch)
        lattice = Lattice(side, side, pitch, extent, blur_order=1)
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


def respond(filters: FilterBank, dots: Dots) -> Array:
    """Responses as (sample, direction, spatial frequency, temporal frequency)."""
    if not isinstance(dots, Dots):
        raise InputError(
            "Expected dots from DotField.simulate; wrap your own coordinates in Dots.recorded."
        )
    if dots.lengths is not None:
        responses = np.empty((len(dots), *filters.shape), np.float32)
        for length in np.unique(dots.lengths):
            same = dots.lengths == length
            responses[same] = respond(filters, Dots(dots.xy[same, :length], dots.field))
        return responses
    field, frames = dots.field, dots.shape[1]
    lattice, pooling = prepare(filters, field)
    pixels = lattice.rows * lattice.columns
    if frames > _WHOLE_MOST or frames * pixels > 30_000_000:
        each = (Dots(xy[None], field) for xy in dots.xy)
        return np.array([dot_energy(one, filters).responses for one in each], np.float32)

    timing = whole_timing(filters, field.frame_rate, frames)
    rank = len(timing.basis)
    batch = ceil(_BATCH_VALUES / (rank * max(pixels, pooling.columns)))
    at_once = max(_CACHE_VALUES // (frames * pixels), 1)
    responses = np.empty((len(dots), *filters.shape), np.float32)
    for start in range(0, len(dots), batch):
        xy = dots.xy[start : start + batch]
        reduced = np.empty((len(xy), rank, pixels), np.float32)
        for at in range(0, len(xy), at_once):
            images = _on_lattice(xy[at : at + at_once], field, lattice)
            np.matmul(timing.basis, images.reshape(-1, frames, pixels), reduced[at : at + at_once])
        spectra = pooling.spectra(reduced.reshape(len(xy), rank, lattice.rows, lattice.columns))
        responses[start : start + batch] = pooling.pool(spectra, timing.mix, summed=True)[0][:, 0]
    return responses * np.float32(timing.weight)


def dot_energy(dots: Dots, filters: FilterBank | None = None) -> MotionEnergy:
    """Responses, direction and time courses for one stimulus, simulated or recorded."""
    if len(dots) != 1:
        raise InputError(f"Got {len(dots)} stimuli; pass one, or use FilterBank.respond for many.")
    filters, dots = filters or FilterBank(), dots.take(0)
    lattice, pooling = prepare(filters, dots.field)
    step = _frames_at_once(lattice)
    pieces = (
        _on_lattice(dots.xy[:, start : start + step], dots.field, lattice)[0]
        for start in range(0, dots.shape[1], step)
    )
    return _stream(pooling, map(pooling.spectra, pieces), dots.field.frame_rate)


def movie_energy(
    movie: Iterable[Array],
    pixels_per_degree: float,
    frame_rate: float,
    filters: FilterBank | None = None,
    background: float | None = None,
) -> MotionEnergy:
    """Responses, direction and time courses for an array or any other source of frames.

    `background` is the luminance around, before and after the movie. By default it is the median
    of the frames' border over the first second.
    """
    filters = filters or FilterBank()
    check_resolution(pixels_per_degree)
    if not 0 < frame_rate < np.inf:
        raise InputError(f"The frame rate is {frame_rate:g}; expected a positive number.")
    if (finest := max(filters.spatial_frequencies)) >= pixels_per_degree / 2:
        raise InputError(
            f"A filter at {finest:g} cycles/deg is not below the movie's Nyquist limit of "
            f"{pixels_per_degree / 2:g}. Lower filters.spatial_frequencies."
        )
    taps(filters, frame_rate)
    frames = luminance_frames(movie)
    first = next(frames)
    (rows, columns), pitch = first.shape, 1 / pixels_per_degree
    lattice = Lattice(rows, columns, pitch, (rows * pitch, columns * pitch))
    pooling = pooling_for(filters, lattice, frame_rate)
    opening = [first, *islice(frames, min(int(frame_rate), 50_000_000 // first.size))]
    level = np.float32(surround(opening) if background is None else background)

    def spectra(frames: Iterator[Array]) -> Iterator[Array]:
        piece = np.empty((_frames_at_once(lattice), rows, columns), np.float32)
        while filled := [np.subtract(f, level, out) for out, f in zip(piece, frames, strict=False)]:
            yield pooling.spectra(piece[: len(filled)])

    with np.errstate(invalid="ignore", over="ignore"):
        energy = _stream(pooling, spectra(chain(opening, frames)), frame_rate)
    if not np.isfinite(energy.responses).all():
        raise InputError("The movie holds NaN or infinite values; expected finite luminance.")
    return energy


def _frames_at_once(lattice: Lattice) -> int:
    """A divisor of `BLOCK`."""
    pixels = lattice.rows * lattice.columns
    return next((n for n in (64, 16, 8, 4, 2) if n * pixels <= 2 * _CACHE_VALUES), 1)


def _stream(pooling: Pooling, spectra: Iterator[Array], frame_rate: float) -> MotionEnergy:
    """Filter block by block, holding only as many past frames as the filters remember."""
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
    return MotionEnergy(filters, total / done, np.arange(done) / frame_rate, np.vstack(opponent))
