from itertools import product

import numpy as np
import pytest

from motionsim import (
    DotField,
    Dots,
    FilterBank,
    Setup,
    dot_energy,
    movie_energy,
    population_vector,
    preset,
    profile,
    render,
    winner_take_all,
)
from motionsim.circular import difference
from motionsim.filtering.profiles import PROFILES
from tests.reference import energy as reference

# Few channels and frames keep the reference quick; the code path is the same.
SMALL = Setup(
    DotField(frames=12), FilterBank(directions=6, spatial_frequencies=0.5, temporal_frequencies=1.4)
)
FINE = Setup(
    DotField(frames=8, aperture=2),
    FilterBank(directions=6, spatial_frequencies=4, temporal_frequencies=10),
)
COMBINATIONS = list(
    product(
        ["gaussian-derivative", "gabor", "cauchy"],
        ["full", "tiles", "centre"],
        ["energy", "amplitude"],
    )
)


def both(setup, samples=1, **resolution):
    dots = setup.dots.simulate(0.06, direction=20, samples=samples)
    return setup.filters.respond(dots), reference.responses(dots, setup.filters, **resolution)


def assert_close(fast, slow, share):
    assert np.abs(fast - slow).max() < share * slow.max()


@pytest.mark.parametrize(("overlap", "degrees"), [("additive", 0.3), ("opaque", 2)])
def test_each_stimulus_matches_render_and_convolve(overlap, degrees):
    setup = Setup(DotField(overlap=overlap), FilterBank(directions=8))
    fast, slow = both(setup, 7, pixels_per_degree=16, supersample=14, margin=2.5, stride=5)
    assert np.abs(fast / slow - 1).max() < 0.005
    assert np.median(np.abs(difference(population_vector(fast), population_vector(slow)))) < degrees


@pytest.mark.parametrize("density", [16.7, 66.8])
@pytest.mark.parametrize(("shape", "pooling", "output"), COMBINATIONS)
def test_every_profile_pooling_and_output(shape, pooling, output, density):
    changes = {
        "filters.profile": shape,
        "filters.pooling": pooling,
        "filters.output": output,
        "dots.density": density,
    }
    fast, slow = both(
        SMALL.replace(changes), pixels_per_degree=16, supersample=14, margin=4, stride=3
    )
    assert_close(fast, slow, 0.02)


@pytest.mark.parametrize(("shape", "pooling", "output"), COMBINATIONS)
def test_fine_and_fast_filters_on_dense_dots(shape, pooling, output):
    changes = {
        "filters.profile": shape,
        "filters.pooling": pooling,
        "filters.output": output,
        "dots.density": 66.8,
    }
    setup = FINE.replace(changes | {"filters.tile_spacing": 0.3})
    assert_close(*both(setup, pixels_per_degree=80, supersample=6, margin=0.6, stride=2), 0.02)


@pytest.mark.parametrize(
    "changes",
    [
        {"filters.window": "stimulus"},
        {"filters.window": "stimulus", "filters.output": "amplitude"},
        {"filters.normalisation": "divisive"},
        {
            "filters.normalisation": "divisive",
            "filters.output": "amplitude",
            "filters.directions": 5,
        },
        {
            "filters.normalisation": "divisive",
            "filters.pooling": "tiles",
            "filters.spatial_frequencies": "0.4,0.7",
        },
        {"filters.directions": 7, "filters.duration": 0.4},
        {"dots.size": 0.4},
        {"dots.size": 0.18, "dots.density": 60},
        {"dots.edge": "square", "dots.frame_rate": 60, "dots.sets": 3},
        {"dots.frames": 270, "dots.count": 20, "filters.temporal_frequencies": 6},
    ],
    ids=str,
)
def test_other_assumptions(changes):
    assert_close(
        *both(SMALL.replace(changes), pixels_per_degree=16, supersample=14, margin=3, stride=3),
        0.015,
    )


def test_the_kiani_preset():
    setup = preset("kiani2008").replace(
        {"filters.directions": 4, "dots.frames": 8, "dots.aperture": 2}
    )
    assert_close(*both(setup, pixels_per_degree=60, supersample=6, margin=2, stride=2), 0.01)


@pytest.mark.parametrize(
    ("changes", "expected", "errors"),
    [
        ({}, (0.630, 0.873, 0.958), (0.003, 0.002, 0.001)),
        (
            {"pooling": "centre", "output": "amplitude", "duration": 1},
            (0.30, 0.53, 0.76),
            (0.015,) * 3,
        ),
    ],
)
def test_mean_cosines_of_additive_dots(changes, expected, errors):
    field, filters = DotField(overlap="additive"), FilterBank(**changes)
    for coherence, mean, error in zip((0.06, 0.12, 0.24), expected, errors, strict=True):
        cosines = np.cos(
            np.radians(population_vector(filters.respond(field.simulate(coherence, samples=3000))))
        )
        assert cosines.mean() == pytest.approx(
            mean, abs=3 * np.hypot(error, cosines.std() / np.sqrt(3000))
        )


@pytest.mark.parametrize("direction", [0, 22.5, 45, 90, 131, 200, 315])
def test_decoding_is_unbiased_in_every_direction(direction):
    responses = FilterBank().respond(DotField().simulate(0.5, direction, 1500, seed=int(direction)))
    errors = difference(population_vector(responses), direction)
    assert abs(errors.mean()) < 3.5 * errors.std() / np.sqrt(len(errors))


def test_the_winner_is_the_strongest_direction():
    responses = np.ones((2, 8, 1, 2))
    responses[0, 3], responses[1, 6, 0, 1] = 2, 5
    assert winner_take_all(responses).tolist() == [135, 270]


def test_recorded_dots_give_the_responses_of_simulated_ones():
    dots = DotField().simulate(0.5, direction=120)
    energy = dot_energy(Dots.recorded(np.array(dots)[0].astype(float)))
    assert energy.responses == pytest.approx(FilterBank().respond(dots)[0], rel=1e-3)
    assert energy.opponent.mean(axis=0)[8] == pytest.approx(
        energy.by_direction[8] - energy.by_direction[20], rel=1e-4
    )


def test_a_profile_can_be_added_from_outside(monkeypatch):
    monkeypatch.setitem(PROFILES, "copy", None)
    profile("copy")(lambda *arguments: 7 * PROFILES["gabor"](*arguments))
    dots = DotField().simulate(0.5)
    assert FilterBank(profile="copy").respond(dots) == pytest.approx(
        FilterBank(profile="gabor").respond(dots), rel=1e-4
    )


@pytest.mark.parametrize("window", ["response", "stimulus"])
def test_a_padded_trial_gives_what_it_would_alone(window):
    filters, whole = FilterBank(window=window), DotField().simulate(0.5, samples=3)
    lengths, xy = np.array([12, 30, 12]), whole.xy.copy()
    xy[lengths == 12, 12:] = np.nan
    padded = Dots(xy, whole.field, lengths=lengths)
    for at, length in enumerate(lengths):
        alone = Dots(whole.xy[at : at + 1, :length], whole.field)
        assert filters.respond(padded)[at] == pytest.approx(filters.respond(alone)[0], rel=1e-5)
        assert np.array_equal(
            dot_energy(padded.take(at), filters).opponent, dot_energy(alone, filters).opponent
        )


@pytest.mark.parametrize("pixels_per_degree", [13, 30])
@pytest.mark.parametrize(
    ("aperture", "spacing"), [(4, 1), (3.9, 1), (3.88, 1), (2, 1), (4.4, 1), (5, 2.5), (3, 0.3)]
)
def test_tiles_on_the_edge_count_alike_in_dots_and_their_movie(
    aperture, spacing, pixels_per_degree
):
    dots = DotField(aperture=aperture).simulate(0.3)
    filters = FilterBank(pooling="tiles", tile_spacing=spacing, directions=8)
    movie, expected = render(dots, pixels_per_degree)[0], filters.respond(dots)[0]
    told = movie_energy(movie, pixels_per_degree, 100, filters, dots=dots.field)
    blur = (np.pi * 0.7 / pixels_per_degree) ** 2 / 3  # energy that pixels lose at 0.7 cycles/deg
    assert_close(told.responses, expected, 0.005 + blur)
    # Otherwise the aperture is known to one pixel, which is this share of its area.
    pixel = 2 / (aperture * pixels_per_degree)
    assert_close(
        movie_energy(movie, pixels_per_degree, 100, filters).responses, expected, pixel + blur
    )
