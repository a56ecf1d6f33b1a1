"""Motion energy of dots and of movies."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from motionsim._support.errors import InputError
from motionsim._support.files import write_numbers
from motionsim.circular import Array
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.pooling import Lattice, pooling_for
from motionsim.filtering.responses import frames_at_once, stream, stream_dots
from motionsim.filtering.temporal import taps
from motionsim.stimuli.dots import DotField, Dots
from motionsim.stimuli.drawing import check_resolution, frame_side
from motionsim.stimuli.movies import luminance_frames, surround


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
    dots: DotField | None = None
    """The dots whose mean responses are the `template` decoder's templates."""

    @property
    def direction(self) -> float:
        """The decoded direction, or NaN if no direction is favoured."""
        by_direction = self.by_direction
        still = np.abs(self.opponent).max() <= 1e-5 * by_direction.max()
        return np.nan if still else float(self.filters.decode(self.responses, self.dots))

    @property
    def by_direction(self) -> Array:
        return self.responses.sum(axis=(1, 2))

    def save(self, path: str | Path) -> None:
        """Write the time courses as CSV, with a column for each direction."""
        names = ["time", *(f"opponent_{d:g}" for d in self.filters.preferred_directions)]
        write_numbers(Path(path), names, np.column_stack([self.time, self.opponent]))

    def __repr__(self) -> str:
        return f"MotionEnergy(direction={self.direction:.1f}°, {len(self.time)} time points)"


def dot_energy(dots: Dots, filters: FilterBank | None = None) -> MotionEnergy:
    """Responses, direction and time courses for one stimulus, simulated or recorded."""
    if len(dots) != 1:
        raise InputError(f"Got {len(dots)} stimuli; pass one, or use FilterBank.respond for many.")
    filters, dots = filters or FilterBank(), dots.take(0)
    responses, opponent = stream_dots(filters, dots.xy[0], dots.field)
    time = np.arange(len(opponent)) / dots.field.frame_rate
    return MotionEnergy(filters, responses, time, opponent, dots.field)


def movie_energy(
    movie: Iterable[Array],
    pixels_per_degree: float,
    frame_rate: float,
    filters: FilterBank | None = None,
    background: float | None = None,
    dots: DotField | None = None,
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
    frames = luminance_frames(movie, background)
    first = next(frames)
    (rows, columns), pitch = first.shape, 1 / pixels_per_degree
    rim = 0.0
    if dots and rows == columns == frame_side(dots, pixels_per_degree):
        rim = dots.aperture + dots.size - rows * pitch  # undoes the rounding to whole pixels
    lattice = Lattice(rows, columns, pitch, (rows * pitch, columns * pitch), rim=rim)
    pooling = pooling_for(filters, lattice, frame_rate)
    opening = [first, *islice(frames, min(int(frame_rate), 50_000_000 // first.size))]
    level = np.float32(surround(opening) if background is None else background)

    def spectra(frames: Iterator[Array]) -> Iterator[Array]:
        piece = np.empty((frames_at_once(lattice), rows, columns), np.float32)
        while filled := [np.subtract(f, level, out) for out, f in zip(piece, frames, strict=False)]:
            yield pooling.spectra(piece[: len(filled)])

    with np.errstate(invalid="ignore", over="ignore"):
        responses, opponent = stream(pooling, spectra(chain(opening, frames)), frame_rate)
    if not np.isfinite(responses).all():
        raise InputError("The movie holds NaN or infinite values; expected finite luminance.")
    return MotionEnergy(filters, responses, np.arange(len(opponent)) / frame_rate, opponent, dots)
