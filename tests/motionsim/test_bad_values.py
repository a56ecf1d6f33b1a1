"""Whatever numbers a public call is given, it gives a sound result or says what is wrong.

The kernels check no bounds, so a value that slipped through would end the whole process.
"""

from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from likelihoods import Population, motion_energy_bank, per_dot_bank
from motionsim import (
    DotField,
    Dots,
    FilterBank,
    Grating,
    InputError,
    Plaid,
    Wedge,
    dot_energy,
    movie_energy,
    population_vector,
    render,
    reverse_correlation,
    winner_take_all,
    write_movie,
)

FIELD = DotField(aperture=2, count=20, frames=4)
FILTERS = FilterBank(directions=8, spatial_frequencies=1, temporal_frequencies=8)
MOVIE = np.random.default_rng(0).random((4, 8, 8))
NUMBERS = [np.nan, np.inf, -np.inf, -1, 0, 0.5, 1, 1e-300, 1e-40, 1e30, 1e300, 2**63, 10**30]
POOLINGS = [
    FILTERS,
    FILTERS.replace(pooling="centre"),
    FILTERS.replace(pooling="tiles", normalisation="divisive"),
    FILTERS.replace(output="amplitude", directions=3),
]


def sound_or_refused(call, *arguments):
    with suppress(InputError):
        assert np.isfinite(call(*arguments)).all()


def through_every_kernel(dots, filters=FILTERS):
    sound_or_refused(filters.respond, dots)
    sound_or_refused(render, dots, 10)
    sound_or_refused(lambda: dot_energy(dots, filters).responses)
    return 0


@cache
def banks():
    return per_dot_bank(FIELD, [0.5], 100), motion_energy_bank(FIELD, FILTERS, [0.5], 100)


def simulating(name):
    return lambda value: FILTERS.respond(FIELD.simulate(**{"coherence": 0.5, name: value}))


def setting_dots(name):
    return lambda value: through_every_kernel(FIELD.replace(**{name: value}).simulate(0.5))


def setting_filters(name):
    def call(value):
        filters = POOLINGS[2].replace(**{"profile": "gabor", name: value})
        sound_or_refused(lambda: movie_energy(MOVIE, 10, 100, filters).responses)
        return through_every_kernel(FIELD.simulate(0.5), filters)

    return call


def probing(kind, name):
    return lambda value: kind(**{"width": 1, "height": 1, name: value}).render(0, 10)


def building(build, name):
    def call(value):
        given = {name: [value] if name == "coherences" else value}
        return build(FIELD, **{"coherences": [0.5], "samples": 100} | given).evidence

    return call


CALLS = {
    **{name: simulating(name) for name in ("coherence", "direction", "samples", "seed", "first")},
    **{f"dots.{name}": setting_dots(name) for name in DotField.names()},
    **{f"filters.{name}": setting_filters(name) for name in FilterBank.names()},
    **{f"plaid.{name}": probing(Plaid, name) for name in Plaid.names()},
    **{f"wedge.{name}": probing(Wedge, name) for name in Wedge.names()},
    **{
        f"{build.__name__} {name}": building(build, name)
        for build in (per_dot_bank, motion_energy_bank)
        for name in ("coherences", "samples", "seed")
    },
    "tiny display": lambda size: through_every_kernel(
        DotField(aperture=size, size=size / 10, count=5, speed=0).simulate(0.5)
    ),
    "render": lambda scale: render(FIELD.simulate(0.5), scale),
    "grating direction": lambda direction: Grating().render(direction, 5),
    "grating scale": lambda scale: Grating().render(0, scale),
    "wedge direction": lambda direction: Wedge().render(direction, 5),
    "wedge seed": lambda seed: Wedge().render(0, 5, seed),
    "movie scale": lambda scale: movie_energy(MOVIE, scale, 100, FILTERS).responses,
    "movie rate": lambda rate: movie_energy(MOVIE, 10, rate, FILTERS).responses,
    "movie background": lambda level: movie_energy(MOVIE, 10, 100, FILTERS, level).responses,
    "tuning rate": lambda rate: len(FILTERS.tuning(rate)),
    "shown at": lambda rate: FIELD.shown_at(rate).frames,
    "signal share": lambda coherence: FIELD.replace(signal_count="exact").signal_share(coherence),
    "curves' coherence": lambda value: [bank.log_likelihoods(value) for bank in banks()],
    "curves' kappa": lambda value: [bank.log_likelihoods(0.5, value) for bank in banks()],
    "curves' samples": lambda value: [bank.log_likelihoods(0.5, 1, value) for bank in banks()],
}


@pytest.mark.parametrize("name", CALLS)
def test_any_number_in_any_argument(name):
    failures = []
    for value in NUMBERS:
        try:
            sound_or_refused(CALLS[name], value)
        except Exception as error:
            failures.append(f"{value}: {error!r}"[:130])
    assert not failures, " | ".join(failures)


EDGE = float(np.float32(1 + 9e-7))  # the farthest that a dot may lie
PLACES = st.floats(-1, 1, width=32) | st.sampled_from([np.nan, EDGE, -EDGE])
SIDES = st.integers(1, 5)


@settings(max_examples=150)
@given(
    arrays.arrays(
        np.float32, st.tuples(SIDES, SIDES, st.integers(1, 70), st.just(2)), elements=PLACES
    ),
    st.sampled_from([FIELD, FIELD.replace(size=1.9), FIELD.replace(size=1e-6, overlap="additive")]),
    st.sampled_from(POOLINGS),
)
def test_any_dots_within_the_apertures_square_are_taken(xy, field, filters):
    dots = Dots(xy, field)
    assert np.isfinite(filters.respond(dots)).all()
    assert np.isfinite(dot_energy(dots, filters).responses).all()
    assert render(dots, 7).min() >= 0


KINDS = st.sampled_from(["f2", "f4", ">f4", "f8", "i1", "i8", "u2", "?", "c8", "U1"])
SHAPES = arrays.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4)


@settings(max_examples=300)
@given(
    arrays.arrays(KINDS, SHAPES | st.tuples(SIDES, SIDES, SIDES, st.just(2))),
    st.none() | st.lists(st.integers(-1, 6) | st.just(1.5), max_size=5),
)
def test_any_array_as_dots(xy, lengths):
    sound_or_refused(lambda: through_every_kernel(Dots(xy, FIELD, lengths=lengths)))
    sound_or_refused(lambda: through_every_kernel(Dots.recorded(xy, FIELD)))


@settings(max_examples=300)
@given(arrays.arrays(KINDS, SHAPES | st.tuples(SIDES, SIDES, SIDES)), st.sampled_from(POOLINGS))
def test_any_array_as_a_movie(movie, filters):
    sound_or_refused(lambda: movie_energy(movie, 10, 100, filters).responses)


@settings(max_examples=300)
@given(arrays.arrays(KINDS, SHAPES | st.tuples(st.integers(0, 3), *map(st.just, FILTERS.shape))))
def test_any_array_as_responses(responses):
    for decode in (FILTERS.decode, population_vector, winner_take_all):
        with suppress(InputError):
            assert not np.isinf(decode(responses)).any()
    sound_or_refused(Population(banks()[1]).log_likelihoods, responses)
    with suppress(InputError):
        time, said = np.arange(sum(responses.shape[1:2])), np.arange(sum(responses.shape[:1]))
        assert reverse_correlation(responses, time, said, 0, 0).kernel.shape == time.shape


@pytest.mark.parametrize("suffix", ["npy", "tif", "h5", "gif", "mp4"])
def test_a_movie_that_cannot_be_written_is_refused(suffix, tmp_path):
    path = tmp_path / f"a.{suffix}"
    for movie in (MOVIE[0], MOVIE[:0], MOVIE * np.nan):
        with pytest.raises(InputError, match="expected"):
            write_movie(path, movie, 10, 50)
    for rate in (0, np.nan, np.inf):
        with pytest.raises(InputError, match="frame rate"):
            write_movie(path, MOVIE, 10, rate)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("call", [FilterBank().respond, dot_energy, render])
def test_dots_outside_their_aperture_are_refused(call):
    with pytest.raises(InputError, match="outside the 5° aperture"):
        call(Dots(DotField(aperture=10).simulate(0.5).xy, DotField()))
    moved = Dots.recorded(np.zeros((3, 1, 2)))
    moved.xy[0, 1, 0, 1] = -40
    with pytest.raises(InputError, match="lies 40° from the centre"):
        call(moved)


@pytest.mark.parametrize("filters", POOLINGS)
@pytest.mark.parametrize("shape", [(1, 3), (3, 1), (1, 1), (2, 2)])
def test_a_tiny_movie_is_filtered_as_if_on_a_larger_screen(shape, filters):
    movie = MOVIE[:, : shape[0], : shape[1]]
    small, padded = (
        movie_energy(frames, 10, 100, filters, background=0).responses
        for frames in (movie, np.pad(movie, [(0, 0), (1, 1), (1, 1)]))
    )
    assert small == pytest.approx(padded, abs=0.02 * padded.max())
