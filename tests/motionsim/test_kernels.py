"""The compiled steps from dots to responses, each beside an obvious version."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from motionsim import DotField, FilterBank
from motionsim._support.lanes import below, filled, lane, load, root, store, total
from motionsim.filtering.fourier import HalfPlane
from motionsim.filtering.kernels.occlusion import probe_tables, visible_points
from motionsim.filtering.kernels.rectify import rectify
from motionsim.filtering.responses import respond_together
from tests.reference import energy as reference


def test_lanes_do_what_numpy_does():
    @njit
    def compute(reals, words, out):
        a, b = load(reals, 1, 64), load(reals, 70, 64)
        store(out, 0, root(max(a, b) * 3 - min(a, b)) / (filled(2.0, 64) + load(words, 0, 64)))
        return total(a), lane(b, 5), below(max(load(words, 0, 64) - 9, 3), 20)

    generator = np.random.default_rng(0)
    reals, words, out = (
        generator.random(134),
        generator.integers(40, size=64, dtype="u2"),
        np.ones(65),
    )
    summed, picked, bits = compute(reals, words, out)
    a, b = reals[1:65], reals[70:]
    assert out == pytest.approx(
        [*np.sqrt(3 * np.maximum(a, b) - np.minimum(a, b)) / (2 + words), 1]
    )
    assert (summed, picked) == (pytest.approx(a.sum()), b[5])
    assert [bits >> at & 1 for at in range(64)] == ((words >= 9) & (words < 29)).tolist()


@given(st.integers(1, 40), st.integers(1, 40), st.integers(0, 6), st.integers(1, 6))
def test_the_half_plane_is_the_fourier_sum(rows, columns, upward, rightward):
    frames = np.random.default_rng(rows).random((2, 3, rows, columns), np.float32)
    x, y = np.arange(columns) - (columns - 1) / 2, (rows - 1) / 2 - np.arange(rows)
    fx, fy = np.arange(rightward) / 23, np.arange(-upward, upward + 1) / 17
    waves = (np.exp(-2j * np.pi * np.outer(*pair)) for pair in ((fy, y), (fx, x)))
    slow = np.einsum("abrc,yr,xc->abyx", frames, *waves).reshape(2, 3, -1)
    fast = HalfPlane(x, y, fx, fy)(frames)
    assert fast[:, :, 0] + 1j * fast[:, :, 1] == pytest.approx(slow, abs=1e-3)


@given(st.integers(1, 40), st.booleans(), st.booleans(), st.booleans())
def test_rectifying_follows_its_formula(places, summed, amplitude, divisive):
    generator = np.random.default_rng(places)
    signals = generator.normal(size=(2, 5, 2, 2 * 3 * places)).astype(np.float32)
    mix = np.triu(generator.normal(size=(2, 6, 5, 2)) @ [1, 1j])  # the last row is all zeros
    constants = generator.random((2, 2)) + 0.5 if divisive else None
    waves = signals[:, :, 0] + 1j * signals[:, :, 1]
    slow = np.abs(np.einsum("dctr,srx->stcdx", [mix, mix.conj()], waves)) ** (2 - amplitude)
    if divisive:
        local = slow.reshape(*slow.shape[:4], 2, 3, places)
        local /= constants[:, None, :, None, None] + local.sum(axis=(3, 5), keepdims=True)
        slow = local.reshape(slow.shape)
    fast = rectify(signals, mix, summed, amplitude, constants, 3)
    assert fast == pytest.approx(slow.sum(1, keepdims=True) if summed else slow, rel=1e-4, abs=1e-5)


@pytest.mark.parametrize(
    ("count", "aperture", "size"),
    [(1, 5, 0.1), (64, 1, 0.2), (328, 5, 0.1), (700, 1, 0.3), (3000, 40, 0.03), (150, 0.11, 0.1)],
)
def test_every_covering_neighbour_is_found(count, aperture, size):
    planes = np.random.default_rng(count).uniform(-0.5, 0.5, (2, 2, count)).astype(np.float32)
    planes *= aperture
    planes[1, :, 1::3] = np.nan
    bare, shown = visible_points(planes, aperture, size, opaque=False)
    points, _ = visible_points(planes, aperture, size, opaque=True)
    masks = probe_tables()[0].reshape(65, 65)
    for given_xy, xy, found, number in zip(planes, bare[:, :2], points, shown, strict=True):
        xy = xy[:, :number]
        assert sorted(xy[1]) == sorted(given_xy[1][~np.isnan(given_xy[1])])
        steps = (xy[:, None] - xy[..., None]) * np.float32(32 / size) + 32
        steps = np.where(steps < 0, 64, steps.clip(max=64)).astype(int)  # there, nothing is covered
        covered = np.bitwise_or.reduce(np.triu(masks[*steps], 1), axis=1)
        # Rounding can put an offset in the next cell of the table, which moves a probe or two.
        assert found[2, :number] == pytest.approx(1 - np.bitwise_count(covered) / 64, abs=2 / 64)
        assert np.mean(found[2, :number] == 1 - np.bitwise_count(covered) / 64) > 0.99


def test_filters_give_the_same_bits_alone_and_together():
    banks = [
        FilterBank(directions=8, **changes)
        for changes in (
            {},
            {"temporal_frequencies": 8},
            {"spatial_frequencies": "2,0.3,1.8"},
            {"pooling": "centre", "output": "amplitude"},
            {"spatial_frequencies": 12},  # needs drawn dots
        )
    ]
    field = DotField(aperture=2, frames=12)
    pieces = [field.simulate(0.3, samples=samples, seed=samples) for samples in (37, 3)]
    for filters, together in zip(banks, respond_together(banks, pieces), strict=True):
        assert np.array_equal(together, np.concatenate([filters.respond(p) for p in pieces]))


def test_channels_far_apart_on_a_wide_aperture_match_render_and_convolve():
    filters = FilterBank(directions=4, spatial_frequencies="2,0.6", temporal_frequencies="2,8")
    dots = DotField(aperture=6, count=60, frame_rate=60, frames=8, speed=6).simulate(0.5, 30)
    slow = reference.responses(dots, filters, 30, supersample=16, margin=2, stride=3)
    assert filters.respond(dots) == pytest.approx(slow, rel=0.005)
