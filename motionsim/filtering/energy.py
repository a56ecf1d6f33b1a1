"""Motion energy of dots and of movies."""

import csv
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from io import StringIO
from itertools import chain, islice
from operator import index
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim._support.files import write_numbers, written_whole
from motionsim.circular import Array
from motionsim.filtering.decoders import ROUNDING
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.lattice import Lattice
from motionsim.filtering.pooling import pooling_for
from motionsim.filtering.profiles import PROFILES, Profile
from motionsim.filtering.responses import (
    frames_at_once,
    prepare,
    stream,
    stream_dots,
    time_courses,
)
from motionsim.filtering.temporal import response_length, taps
from motionsim.parallel import run
from motionsim.stimuli.dots import DotField, Dots, check_dots
from motionsim.stimuli.drawing import check_resolution, frame_side
from motionsim.stimuli.movies import luminance_frames, surround

if TYPE_CHECKING:
    import pandas as pd

_TRIALS_A_TASK = 100


@dataclass(frozen=True, repr=False)
class MotionEnergy:
    """What the filters make of one stimulus, as `dot_energy` and `movie_energy` give it.

    Args:
        filters: The filters.
        responses: (direction, spatial frequency, temporal frequency), averaged over time.
        time: Seconds from the first frame.
        opponent: (time, direction): each direction's response less the opposite one's, summed
            over channels.
        dots: The dots whose mean responses are the `template` decoder's templates.
    """

    filters: FilterBank
    responses: Array
    time: Array
    opponent: Array
    dots: DotField | None = None

    @property
    def direction(self) -> float:
        """The decoded direction in degrees, or NaN if no direction is favoured."""
        return float(_directions(self))

    @property
    def by_direction(self) -> Array:
        """The response at each preferred direction, summed over channels."""
        return self.responses.sum(axis=(1, 2))

    def save(self, path: str | Path) -> None:
        """Write the time courses as CSV, with a column for each direction.

        Args:
            path: The file to write.
        """
        write_numbers(
            Path(path), _titles(self.filters), np.column_stack([self.time, self.opponent])
        )

    def __repr__(self) -> str:
        return f"MotionEnergy(direction={self.direction:.1f}°, {len(self.time)} time points)"


@dataclass(frozen=True, repr=False)
class TrialEnergies:
    """What the filters make of many stimuli. Index or iterate for each one's `MotionEnergy`.

    Args:
        filters: The filters.
        responses: (trial, direction, spatial frequency, temporal frequency), averaged over time.
        time: Seconds from each trial's first frame.
        opponent: (trial, time, direction): each direction's response less the opposite one's,
            summed over channels. It is NaN after the end of a shorter trial's response.
        dots: The display.
        labels: A row of ids for each trial: those of the dots, or else `trial` from 1.
    """

    filters: FilterBank
    responses: Array
    time: Array
    opponent: Array
    dots: DotField
    labels: "pd.DataFrame"

    @property
    def direction(self) -> Array:
        """Each trial's decoded direction in degrees, or NaN where none is favoured."""
        return _directions(self)

    @property
    def by_direction(self) -> Array:
        """Responses as (trial, direction), summed over channels."""
        return self.responses.sum(axis=(2, 3))

    def save(self, path: str | Path) -> None:
        """Write the time courses as CSV: the trial's ids, `time`, and a column a direction.

        Args:
            path: The file to write.
        """
        from motionsim._support.csv_files import defuse  # pandas is slow to import

        def cells(values: Iterable[object]) -> str:
            csv.writer(line := StringIO()).writerow(map(defuse, values))
            return line.getvalue().removesuffix("\r\n")

        numbers = ",%.8g" + ",%.7g" * self.filters.directions + "\n"
        with written_whole(Path(path)) as draft, draft.open("w", encoding="utf-8") as file:
            file.write(cells([*self.labels, *_titles(self.filters)]) + "\n")
            for ids, trial in zip(self.labels.to_numpy(object), self, strict=True):
                lines = (cells(ids).replace("%", "%%") + numbers) * len(trial.time)
                file.write(
                    lines % (*np.column_stack([trial.time, trial.opponent]).ravel().tolist(),)
                )

    def __len__(self) -> int:
        return len(self.responses)

    def __getitem__(self, trial: int) -> MotionEnergy:
        opponent = self.opponent[index(trial)]
        within = ~np.isnan(opponent[:, 0])
        return MotionEnergy(
            self.filters, self.responses[trial], self.time[within], opponent[within], self.dots
        )

    def __iter__(self) -> Iterator[MotionEnergy]:
        return (self[trial] for trial in range(len(self)))

    def __repr__(self) -> str:
        return f"TrialEnergies({len(self)} trials, {len(self.time)} time points)"


def _directions(energy: MotionEnergy | TrialEnergies) -> Array:
    # With an odd number of directions, only the time courses show that a stimulus is still.
    largest = np.nanmax(np.abs(energy.opponent), axis=(-2, -1))
    still = largest <= ROUNDING * energy.by_direction.max(axis=-1)
    # Filters start a frame late, so within two frames they have seen no step.
    still |= np.isfinite(energy.opponent[..., 0]).sum(axis=-1) < 3
    return np.where(still, np.nan, energy.filters.decode(energy.responses, energy.dots))


def _titles(filters: FilterBank) -> list[str]:
    return ["time", *(f"opponent_{degrees:g}" for degrees in filters.preferred_directions)]


def dot_energy(
    dots: Dots, filters: FilterBank | None = None, jobs: int | None = None
) -> MotionEnergy | TrialEnergies:
    """Responses, directions and time courses for dots, simulated or recorded.

    Args:
        dots: One stimulus, or thousands.
        filters: The filters; by default the paper's.
        jobs: Cores to use for many stimuli; by default all.

    Returns:
        A `MotionEnergy` for one stimulus, and `TrialEnergies` for several.

    Example:
        >>> dot_energy(DotField().simulate(0.5, direction=[0, 90, 180]))
        TrialEnergies(3 trials, 205 time points)
    """
    check_dots(dots)
    filters = filters or FilterBank()
    if len(dots) > 1:
        return trial_energies(dots, filters, jobs)
    responses, opponent = stream_dots(filters, dots.take(0).xy[0], dots.field)
    time = np.arange(len(opponent)) / dots.field.frame_rate
    return MotionEnergy(filters, responses, time, opponent, dots.field)


def trial_energies(dots: Dots, filters: FilterBank, jobs: int | None = None) -> TrialEnergies:
    """`dot_energy` for any number of stimuli, in the form for several."""
    import pandas as pd

    check_dots(dots)
    field, frames = dots.field, dots.shape[1]
    prepare(filters, field)
    times = response_length(filters, field.frame_rate, frames)
    limits.TIME_COURSES.check(len(dots) * times * filters.directions)
    lengths = np.full(len(dots), frames) if dots.lengths is None else dots.lengths
    groups = [np.flatnonzero(lengths == length) for length in np.unique(lengths)]
    parts = [g[at : at + _TRIALS_A_TASK] for g in groups for at in range(0, len(g), _TRIALS_A_TASK)]
    work = partial(_courses, filters, PROFILES[filters.profile], field)
    tasks = [partial(work, [dots.xy[at, : lengths[at]] for at in part]) for part in parts]
    responses = np.empty((len(dots), *filters.shape))
    opponent = np.full((len(dots), times, filters.directions), np.nan, np.float32)
    for (means, courses), part in zip(run(tasks, "Trials", jobs, threads=True), parts, strict=True):
        responses[part], opponent[part, : courses.shape[1]] = means, courses
    labels = (
        pd.DataFrame({"trial": 1 + np.arange(len(dots))}) if dots.labels is None else dots.labels
    )
    time = np.arange(times) / field.frame_rate
    return TrialEnergies(filters, responses, time, opponent, field, labels)


def _courses(
    filters: FilterBank, profile: Profile, field: DotField, trials: list[Array]
) -> tuple[Array, Array]:
    PROFILES[filters.profile] = profile  # a cluster's workers have not seen the user's own
    return time_courses(filters, Dots(np.stack(trials), field))


def movie_energy(
    movie: Iterable[Array],
    pixels_per_degree: float,
    frame_rate: float,
    filters: FilterBank | None = None,
    background: float | None = None,
    dots: DotField | None = None,
) -> MotionEnergy:
    """Responses, direction and time courses for an array or any other source of frames.

    Args:
        movie: Luminance as (frame, row, column), with row 0 on top, or any iterable of frames.
        pixels_per_degree: The movie's scale.
        frame_rate: Frames a second.
        filters: The filters; by default the paper's.
        background: The luminance around, before and after the movie. By default it is the median
            of the frames' border over the first second.
        dots: The dots that the movie shows, if any. They give the `template` decoder its
            templates, and `tiles` the exact aperture.

    Returns:
        What the filters make of the movie.

    Example:
        >>> from motionsim import Grating
        >>> round(movie_energy(Grating().render(90, pixels_per_degree=10), 10, 100).direction)
        90
    """
    filters = filters or FilterBank()
    check_resolution(pixels_per_degree)
    if background is not None and not abs(background) < 1e30:
        raise InputError(f"The background is {background:g}; expected a luminance, such as 0.5.")
    if (finest := max(filters.spatial_frequencies)) >= pixels_per_degree / 2:
        raise InputError(
            f"A filter at {finest:g} cycles/deg is not below the movie's Nyquist limit of "
            f"{pixels_per_degree / 2:g}. Lower filters.spatial_frequencies."
        )
    taps(filters, frame_rate)
    frames = luminance_frames(movie, background)
    with np.errstate(invalid="ignore", over="ignore"):  # refused below
        first = next(frames)
    (rows, columns), pitch = first.shape, 1 / pixels_per_degree
    rim = 0.0
    if dots and rows == columns == frame_side(dots, pixels_per_degree):
        rim = dots.aperture + dots.size - rows * pitch  # undoes the rounding to whole pixels
    lattice = Lattice(rows, columns, pitch, (rows * pitch, columns * pitch), rim=rim)
    pooling = pooling_for(filters, lattice, frame_rate)

    def spectra(frames: Iterator[Array]) -> Iterator[Array]:
        piece = np.empty((frames_at_once(lattice), rows, columns), np.float32)
        while filled := [np.subtract(f, level, out) for out, f in zip(piece, frames, strict=False)]:
            yield pooling.spectra(piece[: len(filled)])

    with np.errstate(invalid="ignore", over="ignore"):
        opening = [first, *islice(frames, min(int(frame_rate), 50_000_000 // first.size))]
        level = np.float32(surround(opening) if background is None else background)
        responses, opponent = stream(pooling, spectra(chain(opening, frames)), frame_rate)
    if not np.isfinite(responses).all():
        raise InputError("The movie holds NaN, infinite or huge values; expected luminance.")
    return MotionEnergy(filters, responses, np.arange(len(opponent)) / frame_rate, opponent, dots)
