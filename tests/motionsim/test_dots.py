from itertools import product

import numpy as np
import pytest
from scipy.stats import kstest

from motionsim import (
    DotField,
    Dots,
    FilterBank,
    InputError,
    Setup,
    population_vector,
    preset,
    render,
)
from motionsim.config import PRESETS, layered
from tests.reference.energy import draw

_CHOICES = {
    "noise": ["walk", "direction", "position"],
    "signal": ["different", "same"],
    "signal_count": ["chance", "exact"],
    "lifetime": [None, 4],
    "sets": [1, 3],
    "edge": ["disc", "square"],
}
VARIANTS = [dict(zip(_CHOICES, values, strict=True)) for values in product(*_CHOICES.values())]


def steps(dots):
    """Complex moves between showings, as (sample, frame, dot)."""
    places = dots.xy[..., 0] + 1j * dots.xy[..., 1]
    return places[:, dots.field.sets :] - places[:, : -dots.field.sets]


def is_signal(dots, direction=0):
    return np.abs(steps(dots) - dots.field.step * np.exp(1j * np.radians(direction))) < 3e-6


def test_the_default_is_the_papers_stimulus():
    assert DotField().simulate(0.12, samples=2).shape == (2, 30, 328, 2)
    assert DotField(edge="square").simulate(0.12).shape == (1, 30, 418, 2)
    assert DotField(count=100, aperture=8, frames=7, frame_rate=60).simulate(0).shape == (
        1,
        7,
        100,
        2,
    )


@pytest.mark.parametrize("variant", VARIANTS, ids=lambda v: "-".join(map(str, v.values())))
@pytest.mark.parametrize(("coherence", "duration"), [(0.3, 0.5), (1, 5)])
def test_every_variant_is_inside_uniform_and_at_speed(variant, coherence, duration):
    field = DotField(duration=duration, **variant)
    dots = field.simulate(coherence, direction=35, samples=6, seed=3)
    assert np.nanmax(np.linalg.norm(dots.xy, axis=-1)) <= 2.5
    x, y = dots.xy[:, -1].reshape(-1, 2).T
    x, y = x[~np.isnan(x)], y[~np.isnan(x)]
    assert len(x) == pytest.approx(6 * 328, rel=0.04)
    assert kstest((x**2 + y**2) / 2.5**2, "uniform").pvalue > 1e-5
    assert kstest(np.arctan2(y, x) / 2 / np.pi + 0.5, "uniform").pvalue > 1e-5

    moves, surviving = np.abs(steps(dots)), 1 - 1 / (field.lifetime or np.inf)
    seen = ~np.isnan(dots.xy[:, : -field.sets, :, 0])
    assert is_signal(dots, 35)[seen].mean() == pytest.approx(coherence * surviving, abs=0.04)
    at_speed = np.abs(moves[seen] * field.frame_rate / field.sets - 2.8) < 1e-3
    moving = coherence if field.noise == "position" else 1
    assert at_speed.mean() == pytest.approx(moving * surviving, abs=0.04)


def test_signal_dots_are_redrawn_or_kept_and_can_be_counted_exactly():
    wide = DotField(aperture=20, count=200, speed=0.3, signal_count="exact")  # few reach the edge
    different, same = (
        is_signal(wide.replace(signal=s).simulate(0.25))[0] for s in ("different", "same")
    )
    assert np.median(different.sum(axis=1)) == np.median(same.sum(axis=1)) == 50
    assert different.all(axis=0).sum() == 0
    assert same.all(axis=0).sum() >= 48


def test_noise_dots_keep_or_change_their_direction():
    for noise, turned in (("direction", 0), ("walk", 1)):
        moves = steps(DotField(noise=noise).simulate(0))[0]
        assert (np.abs(np.angle(moves[1:] / moves[:-1])) > 0.01).mean() == pytest.approx(
            turned, abs=0.03
        )
    assert kstest(np.angle(moves).ravel() / 2 / np.pi + 0.5, "uniform").pvalue > 1e-3


def test_rebirths_are_staggered():
    reborn = np.abs(steps(DotField(lifetime=4, speed=0).simulate(0))[0]) > 0
    assert set(reborn.sum(axis=1)) == {82}
    assert reborn[:4].sum(axis=0).tolist() == [1] * 328


def test_a_stimulus_depends_only_on_its_seed_and_number():
    field = DotField()
    assert np.array_equal(
        field.simulate(0.1, samples=5).xy[3:], field.simulate(0.1, samples=2, first=3).xy
    )
    assert not np.array_equal(field.simulate(0.1).xy, field.simulate(0.1, seed=1).xy)


@pytest.mark.parametrize("overlap", ["opaque", "additive"])
def test_rendering_matches_a_plain_drawing(overlap):
    dots = DotField(overlap=overlap, frames=2, edge="square").simulate(0.5)
    movie = render(dots, 30)[0]
    assert np.abs(movie - draw(dots.xy[0], dots.field, 30, movie.shape[-1], 16)).max() < 0.1
    assert (movie.max() > 1) == (overlap == "additive")


def test_row_zero_is_the_top():
    movie = render(Dots.recorded([[[1, 2]], [[1, 2]]]), 10)[0, 0]
    assert np.unravel_index(movie.argmax(), movie.shape) == (5, 35)


def test_coordinates_in_pixels_are_refused():
    with pytest.raises(InputError, match=r"dots\.aperture"):
        Dots.recorded(np.full((5, 3, 2), 400))


@pytest.mark.parametrize(
    "variant",
    [
        {"hole": 2},
        {"hole": 3, "edge": "square", "noise": "position"},
        {"spread": 40},
        {"spread": 40, "noise": "direction", "signal": "same"},
        {"noise": "direction", "reshuffle": True, "signal_count": "ceil"},
        {"envelope": [1, 0, 0.5], "signal": "same"},
    ],
    ids=str,
)
def test_more_variants_stay_uniform_over_what_is_on_view(variant):
    field = DotField(duration=3, **variant)
    xy = field.simulate(0.6, 35, samples=12).xy
    radii = np.linalg.norm(xy, axis=-1)
    assert field.hole / 2 <= np.nanmin(radii) + 1e-6 and np.nanmax(radii) <= 2.5
    x, y = xy[:, -1][~np.isnan(radii[:, -1])].T
    assert field.count == round(16.7 * np.pi * (25 - field.hole**2) / 4)
    assert len(x) == pytest.approx(12 * field.count, rel=0.04)
    area = (4 * (x**2 + y**2) - field.hole**2) / (25 - field.hole**2)
    assert kstest(area, "uniform").pvalue > 1e-4
    assert kstest(np.arctan2(y, x) / 2 / np.pi + 0.5, "uniform").pvalue > 1e-4


def test_a_count_is_of_the_dots_on_view():
    field = DotField(count=75, hole=2.5)
    assert (field.count, field.simulate(0).shape[2]) == (75, 100)


def test_a_leaving_dot_can_be_replotted_anywhere():
    dots = DotField(edge="random", speed=20).simulate(1, samples=20)
    places = dots.xy[..., 0] + 1j * dots.xy[..., 1]
    left = np.abs(places[:, :-1] + 0.2) > 2.5
    assert np.abs(places).max() <= 2.5 and (left != is_signal(dots)).mean() > 0.9999
    assert kstest(np.abs(places[:, 1:][left]) ** 2 / 2.5**2, "uniform").pvalue > 1e-3
    assert kstest(np.angle(places[:, 1:][left]) / 2 / np.pi + 0.5, "uniform").pvalue > 1e-3


def test_reshuffling_deals_out_the_same_directions():
    field = DotField(aperture=50, count=20, speed=1, signal_count="exact", noise="direction")
    angles = np.angle(steps(field.replace(reshuffle=True).simulate(0.25))[0] * np.exp(1j))
    assert np.ptp(np.sort(angles), axis=0).max() < 0.002
    assert (np.abs(np.diff(angles, axis=0)) < 0.002).mean() == pytest.approx(0.1, abs=0.04)


@pytest.mark.parametrize(("noise", "expected"), [("walk", 0.78), ("direction", 0.59)])
def test_psychopys_mean_cosines(noise, expected):
    changes = {"dots.noise": noise, "dots.signal": "different", "dots.lifetime": None}
    setup = preset("psychopy").replace(changes)
    decoded = population_vector(setup.filters.respond(setup.dots.simulate(0.06, samples=1500)))
    cosines = np.cos(np.radians(decoded))
    error = np.hypot(0.02, cosines.std() / np.sqrt(1500))  # the reference's own error, and ours
    assert cosines.mean() == pytest.approx(expected, abs=3 * error)


@pytest.mark.parametrize(("name", "signal_dots"), [("psychopy", 12), ("jspsych", 13)])
def test_each_program_counts_its_signal_dots(name, signal_dots):
    field = preset(name).dots.replace(aperture=20, count=200, speed=0.1, lifetime=None)
    moving = is_signal(field.simulate(0.061))[0]
    assert np.median(moving.sum(axis=1)) == moving.any(axis=0).sum() == signal_dots


@pytest.mark.parametrize(
    ("count", "coherence", "expected"),
    [
        (50, 0.05, {"psychopy": 2, "jspsych": 3, "exact": 3, "ceil": 3}),
        (50, 0.07, {"psychopy": 4, "jspsych": 4, "exact": 4, "ceil": 4}),
        (100, 0.07, {"psychopy": 7, "jspsych": 8, "exact": 7, "ceil": 7}),
        (100, 0.29, {"psychopy": 28, "jspsych": 29, "exact": 29, "ceil": 29}),
    ],
)
def test_ties_and_rounding_errors_fall_as_in_each_program(count, coherence, expected):
    for rule, signal_dots in expected.items():
        rules = preset(rule).dots if rule in PRESETS else DotField(signal="same", signal_count=rule)
        field = rules.replace(aperture=20, count=count, speed=0.1, lifetime=None, noise="walk")
        assert np.median(is_signal(field.simulate(coherence))[0].sum(axis=1)) == signal_dots
        assert field.signal_share(coherence) == signal_dots / count


@pytest.mark.parametrize("count", [7, 49, 100, 328])
def test_counts_follow_each_programs_code_and_a_bank_can_stand_for_them(count):
    for coherence in np.linspace(0, 1, 401).round(4).tolist():
        programs = {
            "psychopy": int(round(coherence * count) / count * count),
            "jspsych": sum(dot < count * coherence for dot in range(count)),
        }
        for name, signal_dots in programs.items():
            field = preset(name).dots.replace(count=count)
            in_bank = field._coherence_for(coherence)
            assert field.signal_share(coherence) == signal_dots / count
            assert field.signal_share(in_bank) == signal_dots / count
            assert abs(in_bank * count - signal_dots) < 0.501


def test_the_shadlen_preset():
    for rate, in_square in ((60, 7), (75, 6), (100, 5)):  # 16.7 × 25 / rate, rounded up
        changes = layered(PRESETS["shadlen"], {"dots.frame_rate": rate})
        assert Setup().replace(changes).dots.simulate(0.5).shape[2] == in_square
    assert Setup().replace(layered(PRESETS["shadlen"], {"dots.density": 2})).dots.density == 2
    dots = preset("shadlen").dots.replace(duration=5).simulate(1, samples=50)
    x, y = dots.xy[:, -90:].reshape(-1, 2).T
    assert np.nanmax(np.hypot(x, y)) <= 2.5
    # Every dot has re-entered on the left side by now, at a new height, and steps 0.2° from it.
    assert np.nanmax(np.abs((x + 2.5) / 0.2 - np.rint((x + 2.5) / 0.2))) < 1e-3
    assert np.nanmedian(np.abs(dots.xy[:, -3, :, 1] - dots.xy[:, 0, :, 1])) > 0.5
    upward = preset("shadlen").dots.replace(duration=5).simulate(1, 60, samples=100).xy[:, -60:]
    assert np.abs(np.nanmean(upward, axis=(0, 1, 2))).max() < 0.15


@pytest.mark.parametrize(("noise", "memory"), [("walk", 0), ("direction", 1)])
def test_signal_directions_spread_as_a_gaussian(noise, memory):
    field = DotField(aperture=50, count=500, speed=1, spread=20, noise=noise)
    offsets = np.angle(steps(field.simulate(1, 90))[0], deg=True) - 90
    assert kstest(offsets[0] / 20, "norm").pvalue > 0.01
    assert offsets[:3].std() == pytest.approx(20, rel=0.08)
    assert np.corrcoef(offsets[0], offsets[1])[0, 1] == pytest.approx(memory, abs=0.12)


@pytest.mark.parametrize("signal", ["different", "same"])
def test_coherence_and_direction_can_change_within_a_trial(signal):
    field = DotField(aperture=20, count=40, speed=1, frames=6, signal=signal, signal_count="exact")
    by_setting = field.replace(envelope="1,0,0.5").simulate(0.5, samples=2)
    assert is_signal(by_setting).sum(axis=-1).tolist() == [[20, 0, 0, 10, 10]] * 2
    by_argument = field.simulate([[0.5, 0.5, 0, 0, 0.25, 0.25]], samples=2)
    assert np.array_equal(by_setting.xy, by_argument.xy)
    turning = field.simulate(0.5, [[0, 0, 0, 90, 90, 0]])
    assert is_signal(turning, 90)[0].sum(axis=-1).tolist() == [0, 0, 20, 20, 0]


def test_arrays_give_the_stimuli_that_numbers_would():
    field, coherences, directions = DotField(), [0.1, 0.5, 0.1], [30, 0, 200]
    together = field.simulate(coherences, directions, seed=2).xy
    for at, pair in enumerate(zip(coherences, directions, strict=True)):
        assert np.array_equal(together[at], field.simulate(*pair, seed=2, first=at).xy[0])


@pytest.mark.parametrize("size", [0.1, 0.4])  # as points, and as drawn pixels
def test_contrast_scales_luminance_and_its_square_scales_energy(size):
    full, faint = (DotField(size=size, contrast=c, frames=5).simulate(0.5) for c in (1, 0.25))
    assert np.array_equal(render(faint), render(full) / 4)
    assert FilterBank().respond(faint) == pytest.approx(FilterBank().respond(full) / 16, rel=1e-5)


@pytest.mark.parametrize(
    ("settings", "arguments", "message"),
    [
        ({"count": 8, "signal_count": "exact"}, ([0, 0.06],), "0.06 of 8 dots rounds to no signal"),
        ({}, ([0.1, 0.2], [0, 0, 0]), "one value for all or for each"),
        ({}, ([[0.1, 0.2]],), "30 frames"),
        ({}, ([0.1, 12],), "from 0 to 1"),
        ({}, (0.1, [0, np.nan]), "finite"),
        ({"hole": 5, "count": 9}, (0.1,), r"dots\.hole"),
        ({"envelope": [0, 0]}, (0.1,), "above 0"),
        ({"envelope": [1] * 31}, (0.1,), "at most one"),
    ],
)
def test_impossible_requests_are_explained(settings, arguments, message):
    with pytest.raises(InputError, match=message):
        DotField(**settings).simulate(*arguments)
