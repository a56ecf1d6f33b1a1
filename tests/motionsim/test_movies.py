import tracemalloc

import numpy as np
import pytest

from motionsim import (
    DotField,
    FilterBank,
    Grating,
    InputError,
    Plaid,
    Wedge,
    movie_energy,
    read_movie,
    render,
    write_movie,
)
from motionsim.circular import difference
from tests.reference.energy import time_courses

FORMATS = ["npy", "tif", "h5", "gif", "mp4", "mov", "avi", "mkv"]


@pytest.mark.parametrize("size", [(5, 5), (8, 4), (3.5, 6)])
@pytest.mark.parametrize("as_bytes", [False, True])
def test_gratings_decode_within_two_degrees(size, as_bytes, tmp_path):
    for direction in np.arange(16) * 22.5:
        movie = Grating(width=size[0], height=size[1]).render(direction, 12)
        np.save(
            tmp_path / "movie.npy", np.rint(255 * movie).astype(np.uint8) if as_bytes else movie
        )
        assert (
            abs(
                difference(
                    movie_energy(read_movie(tmp_path / "movie.npy"), 12, 100).direction, direction
                )
            )
            < 2
        )


@pytest.mark.parametrize("suffix", FORMATS)
def test_every_format_reads_back(suffix, tmp_path):
    movie = Plaid(width=6.2, height=4.2).render(70, 10)
    write_movie(tmp_path / f"movie.{suffix}", movie, 10, 100)
    read = movie_energy(read_movie(tmp_path / f"movie.{suffix}"), 10, 100)
    assert read.responses == pytest.approx(movie_energy(movie, 10, 100).responses, rel=0.03)
    assert abs(read.direction - 70) < 2


def test_a_gif_keeps_its_repeated_frames(tmp_path):
    movie = np.repeat(Grating(duration=0.1).render(0, 8), [1, 3, 1, 1, 2, 1, 1, 1, 1, 4], axis=0)
    write_movie(tmp_path / "movie.gif", movie, 8, 100)
    assert len(list(read_movie(tmp_path / "movie.gif"))) == len(movie)


def test_reverse_phi_decodes_as_reversed():
    texture = np.random.default_rng(0).normal(size=(80, 80))
    steps = [np.roll(texture, 2 * step, axis=1) for step in range(12)]
    for flip, expected in ((1, 0), (-1, 180)):
        movie = np.repeat([flip**step * frame for step, frame in enumerate(steps)], 10, axis=0)
        assert abs(difference(movie_energy(movie, 10, 100).direction, expected)) < 20


@pytest.mark.parametrize(
    "changes",
    [{}, {"pooling": "tiles", "output": "amplitude"}, {"pooling": "centre", "window": "stimulus"}],
)
def test_streaming_matches_convolution_in_one_piece(changes):
    filters = FilterBank(directions=4, temporal_frequencies=3, **changes)
    movie = np.random.default_rng(0).normal(size=(150, 31, 45))
    slow = time_courses(movie, 8, 50, filters, margin=2.5, extent=(31 / 8, 45 / 8)).sum(axis=(2, 3))
    energy = movie_energy(iter(movie), 8, 50, filters, background=0)
    assert np.abs(energy.opponent - (slow - np.roll(slow, 2, axis=1))).max() < 0.005 * slow.max()
    assert energy.by_direction == pytest.approx(slow.mean(axis=0), rel=0.005)


def test_a_long_movie_is_not_held_in_memory():
    frame = np.random.default_rng(0).random((100, 100), np.float32)
    tracemalloc.start()
    energy = movie_energy((np.roll(frame, step, axis=0) for step in range(3000)), 20, 60)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * frame.nbytes / 4
    assert abs(difference(energy.direction, 270)) < 25


def test_a_movie_of_dots_gives_the_responses_of_the_dots():
    dots = DotField().simulate(0.24, 45)
    assert movie_energy(render(dots, 30)[0], 30, 100).responses == pytest.approx(
        FilterBank().respond(dots)[0], rel=0.01
    )


def test_the_wedge_points_its_way_and_does_not_move():
    movie = Wedge(contrast=0.156).render(90, 40)
    rows, columns = np.nonzero(movie[0] != 0.5)
    assert (len(movie), np.abs(movie - 0.5).max()) == (2, pytest.approx(0.078))
    assert rows.max() < 100 and np.abs(columns - 99.5).max() < 5
    assert np.isnan(movie_energy(movie, 40, 100).direction)


@pytest.mark.parametrize(
    ("movie", "message"),
    [
        (np.zeros((5, 9)), "frame, row, column"),
        (np.zeros((1, 9, 9)), "at least two"),
        (np.full((5, 9, 9), np.nan), "NaN"),
        (np.broadcast_to(np.uint8(0), (2, 10**4, 10**4)), "limit"),
        (np.broadcast_to(np.uint8(0), (10**7, 9, 9)), "limit"),
    ],
)
def test_bad_movies_are_refused(movie, message):
    with pytest.raises(InputError, match=message):
        movie_energy(movie, 10, 100)


@pytest.mark.parametrize("suffix", FORMATS)
def test_damaged_files_are_named(suffix, tmp_path):
    (tmp_path / f"broken.{suffix}").write_bytes(b"not a movie")
    with pytest.raises(InputError, match="broken"):
        list(read_movie(tmp_path / f"broken.{suffix}"))
