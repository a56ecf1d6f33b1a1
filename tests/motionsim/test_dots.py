from itertools import product

import numpy as np
import pytest
from scipy.stats import kstest

from motionsim import DotField, Dots, InputError, render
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
