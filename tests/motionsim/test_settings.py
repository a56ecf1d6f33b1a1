from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from motionsim import DotField, FilterBank, Grating, InputError, Setup, movie_energy, preset
from motionsim.config import KEYS, PRESETS, layered


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dots.sped": 4}, 'Did you mean "dots.speed"'),
        ({"filters.pooling": "center"}, 'Did you mean "centre"'),
        ({"filters.profile": "gabour"}, 'Did you mean "gabor"'),
        ({"dots.speed": "fast"}, 'dots.speed is "fast"'),
        ({"dots.size": -1}, "greater than 0"),
        ({"dots.density": "nan"}, "finite"),
        ({"dots.duration": 0.01}, "No dot moves"),
        ({"dots.speed": 900}, "smaller than the aperture"),
        ({"dots.density": 1e9}, "limit"),
        ({"filters.directions": 10**6}, "limit"),
    ],
)
def test_mistakes_are_explained(changes, message):
    with pytest.raises(InputError, match=message):
        Setup().replace(changes)


@given(st.sampled_from(KEYS), st.one_of(st.text(max_size=5), st.floats(), st.integers(), st.none()))
@settings(max_examples=400)
def test_any_value_is_accepted_or_explained(key, value):
    with suppress(InputError):
        setup = Setup().replace({key: value})
        assert Setup().replace(setup.describe()).describe() == setup.describe()


@pytest.mark.parametrize("name", PRESETS)
def test_settings_survive_json(name):
    setup = preset(name)
    assert DotField.model_validate_json(setup.dots.model_dump_json()) == setup.dots
    assert FilterBank.model_validate_json(setup.filters.model_dump_json()) == setup.filters


def test_later_layers_win_over_shorthands():
    changes = layered({"dots.count": 50, "dots.frames": 9}, {"dots.density": 1})
    dots = Setup().replace(changes).dots
    assert (dots.count, dots.frames) == (20, 9)


def test_filters_past_the_nyquist_limits_are_refused():
    with pytest.raises(InputError, match="Nyquist limit of 50 Hz"):
        FilterBank(temporal_frequencies=60).respond(DotField().simulate(0))
    with pytest.raises(InputError, match="Nyquist limit of 2"):
        movie_energy(np.zeros((3, 9, 9)), 4, 100, FilterBank(spatial_frequencies=3))


@pytest.mark.parametrize("shape", ["gaussian-derivative", "gabor", "cauchy"])
@pytest.mark.parametrize("frame_rate", [60, 100])
def test_measured_peaks_are_those_requested(shape, frame_rate):
    filters = FilterBank(
        profile=shape,
        bandwidth=2.5,
        spatial_frequencies=(0.5, 4),
        temporal_frequencies=(1, 4, 10, 15),
    )
    tuning = filters.tuning(frame_rate)
    assert np.allclose(tuning["peak_cpd"], tuning["requested_cpd"], rtol=0.03)
    assert np.allclose(tuning["peak_hz"], tuning["requested_hz"], rtol=0.03)


def test_a_gabor_has_its_bandwidth():
    assert FilterBank(profile="gabor", bandwidth=1).tuning()["spatial_octaves"][0] == pytest.approx(
        1, rel=0.02
    )


def test_the_best_grating_is_the_one_reported():
    filters = FilterBank(
        spatial_frequencies=1, temporal_frequencies=4, pooling="centre", window="stimulus"
    )
    best = filters.tuning().iloc[0]

    def response(spatial, temporal):
        frequencies = {
            "spatial_frequency": spatial * best["best_grating_cpd"],
            "temporal_frequency": temporal * best["best_grating_hz"],
        }
        return movie_energy(
            Grating(duration=8, **frequencies).render(0, 8), 8, 100, filters, 0.5
        ).by_direction[0]

    assert response(1, 1) > max(
        response(1.05, 1), response(0.95, 1), response(1, 1.06), response(1, 0.94)
    )
