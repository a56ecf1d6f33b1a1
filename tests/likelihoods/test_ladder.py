"""The interpolator, and the ladders of stimuli that use it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from likelihoods import Stimulus
from likelihoods.interpolation import interpolate
from likelihoods.ladder import Ladder
from motionsim import DotField, Setup


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(6, 12))
def test_the_interpolator_is_exact_for_polynomials_of_its_order(seed, points, count):
    generator = np.random.default_rng(seed)
    nodes = np.cumsum(generator.uniform(0.2, 1, count))
    wanted = np.append(generator.uniform(nodes[0], nodes[-1], 20), nodes)
    polynomial = np.polynomial.Polynomial(generator.normal(size=points))
    around, weights = interpolate(nodes, wanted, points)
    assert (weights * polynomial(nodes[around])).sum(axis=0) == pytest.approx(polynomial(wanted))


def test_the_interpolator_uses_the_nearest_nodes_and_no_more_than_there_are():
    assert interpolate(np.arange(8.0), [0.1, 3.5, 7]).nodes.T.tolist() == [
        [0, 1, 2, 3],
        [2, 3, 4, 5],
        [4, 5, 6, 7],
    ]
    assert interpolate(np.array([0.0, 2]), 0.5).weights.ravel().tolist() == [0.75, 0.25]


def blended(function, stimuli, dots, subdivisions=1):
    nodes, index, weights = Ladder.suited_to(stimuli, dots).blend(stimuli, subdivisions)
    return nodes, (weights * np.array([function(node) for node in nodes])[index]).sum(axis=0)


@pytest.mark.parametrize("rounding", ["chance", "exact", "ceil", "psychopy", "jspsych"])
def test_coherence_is_interpolated_in_what_is_shown(rounding):
    dots = DotField(signal_count=rounding)
    stimuli = [Stimulus(level) for level in np.geomspace(0.005, 1, 150).tolist()]

    def smooth(stimulus):
        return np.tanh(8 * dots.signal_share(stimulus.coherence))

    nodes, found = blended(smooth, stimuli, dots)
    assert len(nodes) <= 13
    assert found == pytest.approx([smooth(stimulus) for stimulus in stimuli], abs=2e-3)


@pytest.mark.parametrize(
    ("key", "values", "most_banks", "strength"),
    [
        ("dots.duration", np.geomspace(0.033, 6, 277), 17, lambda dots: np.sqrt(dots.frames / 60)),
        (
            "dots.spread",
            np.linspace(0, 90, 200),
            9,
            lambda dots: np.exp(-((dots.spread / 81) ** 2)),
        ),
        ("dots.contrast", np.linspace(0.2, 1, 50), 11, lambda dots: 3 * dots.contrast**2),
        ("dots.count", np.arange(20, 200), 9, lambda dots: np.sqrt(dots.count / 100)),
    ],
)
@pytest.mark.parametrize("subdivisions", [1, 6])
def test_any_numeric_setting_is_interpolated_from_few_banks(
    key, values, most_banks, strength, subdivisions
):
    base = DotField(frame_rate=60)
    stimuli = [Stimulus(0.1, ((key, f"{value:.6g}"),)) for value in values]

    def smooth(stimulus):
        return np.tanh(strength(Setup(base).replace(dict(stimulus.changes)).dots))

    nodes, found = blended(smooth, stimuli, base, subdivisions)
    assert found == pytest.approx([smooth(stimulus) for stimulus in stimuli], abs=2e-3)
    assert len(Ladder.suited_to(stimuli, base).blend(nodes).nodes) <= most_banks


def test_a_few_levels_words_and_values_beyond_the_span_are_kept_exactly():
    few = [Stimulus(0.1, (("dots.speed", str(speed)),)) for speed in range(1, 17)]
    assert Ladder.suited_to(few, DotField()).blend(few).nodes == few
    others = [Stimulus(0.1, (("dots.speed", "20"), ("dots.noise", "position"))), Stimulus(0.1)]
    assert Ladder({"dots.speed": (1, 4)}, DotField()).blend(others).nodes == others


def test_a_measured_setting_that_hardly_varies_keeps_its_rungs_close():
    stimuli = [
        Stimulus(0.1, (("dots.frame_rate", str(rate)),)) for rate in np.linspace(74.95, 75.05, 30)
    ]
    nodes = Ladder.suited_to(stimuli, DotField()).blend(stimuli).nodes
    assert [float(value) for _, ((_, value),) in nodes] == pytest.approx([75, 75], rel=0.025)
