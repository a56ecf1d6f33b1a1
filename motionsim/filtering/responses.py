"""Running dots, or any stream of frames, through the filters."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

import numpy as np

from motionsim._support import limits
from motionsim._support.blas import one_blas_thread
from motionsim.circular import Array
from motionsim.filtering.dot_images import dot_lattice, images_on
from motionsim.filtering.filters import FilterBank
from motionsim.filtering.lattice import Lattice
from motionsim.filtering.pooling import Pooling, pooling_for
from motionsim.filtering.temporal import (
    BLOCK,
    Timing,
    block_timing,
    course_timing,
    response_length,
    taps,
    whole_timing,
)
from motionsim.stimuli.dots import DotField, Dots, check_dots

_WHOLE_MOST = 256  # frames; longer stimuli are streamed
_CACHE_VALUES = 200_000  # values made at once, so that they stay in the processor's cache
_BATCH_VALUES = 200_000
_COURSE_VALUES = 10_000_000  # working values of one time course, past which it is streamed
_BAND = 1.5  # spatial frequencies within this ratio share a grid


def prepare(filters: FilterBank, field: DotField) -> Pooling:
    """Lay the filters out for these dots, or say why they cannot work together."""
    taps(filters, field.frame_rate)
    return pooling_for(filters, dot_lattice(filters, field), field.frame_rate)


class _Batches:
    """Gathers stimuli, reduced in time, until there are enough to transform and then to pool."""

    def __init__(self, pooling: Pooling, timing: Timing, rows: int) -> None:
        """`rows` is the working rows that pooling takes for each stimulus."""
        self.pooling, self.timing, pixels = pooling, timing, pooling.lattice.pixels
        rank = len(timing.basis)
        self._pooled = _power_of_two(_BATCH_VALUES / (rows * pooling.columns))
        self.size = min(_power_of_two(_BATCH_VALUES / (rank * pixels)), self._pooled)
        self._reduced: list[Array] = []
        self._spectra: list[Array] = []

    def add(self, images: Array, last: bool) -> Array | None:
        """Take images (sample, frame, row, column). A finished batch gives its spectra."""
        (count, frames, *shape), basis = images.shape, self.timing.basis
        if len(basis) < frames:
            images = (basis @ images.reshape(count, frames, -1)).reshape(count, -1, *shape)
        self._reduced.append(images)
        if last or count * len(self._reduced) >= self.size:
            self._spectra.append(self.pooling.spectra(_emptied(self._reduced)))
        full = self.size * len(self._spectra) >= self._pooled
        return _emptied(self._spectra) if last or full else None


def _emptied(pieces: list[Array]) -> Array:
    whole = np.concatenate(pieces) if pieces[1:] else pieces[0]
    pieces.clear()
    return whole


def _power_of_two(most: float) -> int:
    return 2 ** max(int(most).bit_length() - 1, 0)


def _spectra(users: Sequence[_Batches], dots: Dots) -> Iterator[tuple[int, Array]]:
    """Batches of spectra, each with the number of the user that it is for."""
    by_lattice = defaultdict(list)
    for number, user in enumerate(users):
        by_lattice[user.pooling.lattice].append(number)
    _, frames, count, _ = dots.shape
    values = frames * (5 * count + max(lattice.pixels for lattice in by_lattice))
    # Sizes divide each other, so a user's batches and results are the same beside any others.
    step = min(_power_of_two(2 * _CACHE_VALUES / values), *(user.size for user in users))
    for start in range(0, len(dots), step):
        images = images_on(by_lattice, Dots(dots.xy[start : start + step], dots.field))
        for lattice_images, numbers in zip(images, by_lattice.values(), strict=True):
            for number in numbers:
                if (
                    spectra := users[number].add(lattice_images, start + step >= len(dots))
                ) is not None:
                    yield number, spectra


@lru_cache(maxsize=256)
def _bands(filters: FilterBank) -> list[tuple[FilterBank, list[int]]]:
    """The filters in groups that each need a grid of their own, and their spatial frequencies."""
    frequencies, groups = filters.spatial_frequencies, list[list[int]]()
    for at in np.argsort(frequencies).tolist():
        if not groups or frequencies[at] > _BAND * frequencies[groups[-1][0]]:
            groups.append([])
        groups[-1].append(at)
    return [(filters.replace(spatial_frequencies=np.take(frequencies, g)), g) for g in groups]


@one_blas_thread()
def respond_together(banks: Sequence[FilterBank], pieces: Iterable[Dots]) -> list[Array]:
    """`respond` for several sets of filters, to pieces of dots with one display and one length.

    The dots are sorted and covered once, and spread once on each grid.
    """
    bands = [band for filters in banks for band, _ in _bands(filters)]
    band_pieces: list[list[Array]] = [[] for _ in bands]
    users: dict[int, _Batches] = {}
    for dots in pieces:
        field, frames = dots.field, dots.shape[1]
        for at, band in enumerate(bands):
            if at in users:
                continue
            if _is_long(pooling := prepare(band, field), frames):
                band_pieces[at] += [stream_dots(band, xy, field)[0][None] for xy in dots.xy]
            else:
                timing = whole_timing(band, field.frame_rate, frames)
                users[at] = _Batches(pooling, timing, len(timing.basis))
        short = list(users.items())
        for number, spectra in _spectra(list(users.values()), dots) if users else ():
            at, user = short[number]
            responses = user.pooling.pool(spectra, user.timing.mix, summed=True)[0][:, 0]
            band_pieces[at].append(responses * np.float32(user.timing.weight))
    by_band, results = map(np.concatenate, band_pieces), []
    for filters in banks:
        order = np.argsort([at for _, group in _bands(filters) for at in group])
        joined = np.concatenate([next(by_band) for _ in _bands(filters)], axis=2, dtype=np.float32)
        results.append(joined.take(order, axis=2))
    return results


def respond(filters: FilterBank, dots: Dots) -> Array:
    """Responses as (sample, direction, spatial frequency, temporal frequency)."""
    check_dots(dots)
    responses = np.empty((len(dots), *filters.shape), np.float32)
    lengths = np.full(len(dots), dots.shape[1]) if dots.lengths is None else dots.lengths
    for length in np.unique(lengths):
        same = slice(None) if dots.lengths is None else lengths == length
        (responses[same],) = respond_together([filters], [Dots(dots.xy[same, :length], dots.field)])
    return responses


def time_courses(filters: FilterBank, dots: Dots) -> tuple[Array, Array]:
    """Responses, and opponent energy (sample, time, direction), to stimuli of one length."""
    if not _is_long(pooling := prepare(filters, dots.field), dots.shape[1]):
        timing = course_timing(filters, dots.field.frame_rate, dots.shape[1])
        channels, times, rank = timing.mix.shape
        rows = rank * filters.directions // 4 if pooling.parseval else channels * times
        if max(rows * pooling.columns, rank * rank * times) <= _COURSE_VALUES:
            batches = (each for _, each in _spectra([_Batches(pooling, timing, rows)], dots))
            sums, opponents = zip(*pooling.courses(batches, timing.mix), strict=True)
            return np.concatenate(sums) * timing.weight, np.concatenate(opponents)
    responses, opponents = zip(
        *(stream_dots(filters, xy, dots.field) for xy in dots.xy), strict=True
    )
    return np.array(responses), np.array(opponents)


def _is_long(pooling: Pooling, frames: int) -> bool:
    return frames > _WHOLE_MOST or frames * pooling.lattice.pixels > 30_000_000


def stream_dots(filters: FilterBank, xy: Array, field: DotField) -> tuple[Array, Array]:
    """`stream` for one stimulus (frame, dot, xy) of any length."""
    pooling = prepare(filters, field)
    step = frames_at_once(pooling.lattice)
    pieces = (
        next(images_on([pooling.lattice], Dots(xy[None, start : start + step], field)))[0]
        for start in range(0, len(xy), step)
    )
    return stream(pooling, map(pooling.spectra, pieces), field.frame_rate)


def frames_at_once(lattice: Lattice) -> int:
    """A divisor of `BLOCK`."""
    return min(_power_of_two(2 * _CACHE_VALUES / lattice.pixels), BLOCK)


@one_blas_thread()
def stream(pooling: Pooling, spectra: Iterator[Array], frame_rate: float) -> tuple[Array, Array]:
    """Mean responses, and opponent energy (time, direction), filtered block by block.

    Only as many past frames are held as the filters remember.
    """
    filters = pooling.filters
    timing = block_timing(filters, frame_rate)
    limits.FILTER_VALUES.check(timing.basis.shape[1] * pooling.frequencies * 2)
    recent = np.zeros((timing.basis.shape[1], 2, pooling.frequencies), np.float32)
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
        reduced = np.tensordot(timing.basis, recent, 1)
        ahead, behind = pooling.pool(reduced[None], timing.mix[:, :wanted], summed=False)
        total += ahead[0].sum(axis=0, dtype=float)
        opponent.append(np.einsum("tdsf->td", ahead[0] - behind[0]))
        done += wanted
    return total / done, np.vstack(opponent)
