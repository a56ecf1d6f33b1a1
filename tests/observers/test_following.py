"""Recorded dots must move as their trials say."""

import numpy as np
import pandas as pd
import pytest

from motionsim import DotField, Dots, FilterBank, InputError, Setup, dot_energy
from observers import read_trials, with_dots
from observers.recorded import subject_kernels

SETUP = Setup(DotField(count=60, aperture=3, duration=0.15))


def recording(count=120, coherences=(0.2, 0.5), directions=range(0, 360, 10), seed=0, setup=SETUP):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "coherence": generator.choice(coherences, count),
            "direction": generator.choice(directions, count),
            "estimate": generator.uniform(0, 360, count),
        }
    )
    return table, setup.dots.simulate(table["coherence"], table["direction"], seed=seed + 1).xy


def attach(table, xy, setup=SETUP):
    return with_dots(read_trials(table, period=360), Dots.recorded(xy, setup.dots), setup)


def correlate(table, xy, setup=SETUP):
    energies = dot_energy(Dots.recorded(xy, setup.dots), setup.filters)
    return subject_kernels(read_trials(table, period=360), energies)


@pytest.mark.parametrize("use", [attach, correlate])
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda xy: xy * [1, -1], "y points down"),
        (lambda xy: xy * [-1, 1], "left to right"),
        (lambda xy: xy[..., ::-1], "x and y are swapped"),
        (lambda xy: -xy[..., ::-1], "negate both"),
        (lambda xy: xy[:, ::-1], "frames run backward"),
        (lambda xy: xy @ [[0, 1], [-1, 0]], "turned anticlockwise by 90°"),
        (lambda xy: xy @ [[0, -1], [1, 0]], "turned clockwise by 90°"),
        (lambda xy: np.roll(xy, 1, axis=0), "the trial 1 earlier"),
        (lambda xy: np.roll(xy, -2, axis=0), "the trial 2 later"),
    ],
)
def test_each_common_mistake_is_named(use, spoil, message):
    table, xy = recording()
    with pytest.raises(InputError, match=message):
        use(table, spoil(xy))


def test_left_and_right_one_trial_off():
    table, xy = recording(200, directions=(0, 180))
    with pytest.raises(InputError, match="the trial 1 later"):
        attach(table, np.roll(xy, -1, axis=0))


def test_other_trials_dots_are_refused():
    table, _ = recording(300)
    with pytest.raises(InputError, match="these trials' dots"):
        attach(table, recording(300, seed=5)[1])


@pytest.mark.parametrize(("column", "whose"), [("subject", "subject 3"), ("block", "in block 3")])
def test_a_fault_in_one_part_is_found(column, whose):
    table, xy = recording(300)
    table[column] = 1 + table.index // 100
    xy[200:, ..., 1] *= -1
    with pytest.raises(InputError, match=f"{whose} do not move .* y points down"):
        attach(table, xy)


@pytest.mark.parametrize("coherences", [(0,), (0, 0.01, 0.03), (0.05, 1)])
@pytest.mark.parametrize("directions", [range(360), (0, 180), (85, 95), (225,)])
def test_honest_dots_are_taken_however_weak(coherences, directions):
    for seed, count in enumerate((5, 12, 40, 150, 1000)):
        table, xy = recording(count, coherences, directions, seed)
        assert len(attach(table.assign(block=table.index // 20), xy)) == count


def test_honest_dots_that_the_filters_see_as_reversed_are_taken():
    filters = FilterBank(spatial_frequencies=2, temporal_frequencies=8)
    setup = Setup(SETUP.dots.replace(speed=42), filters)
    seen = filters.decode(filters.respond(setup.dots.simulate(1, samples=50)))
    assert np.cos(np.radians(seen)).mean() < -0.5
    table, xy = recording(coherences=(0.8, 1), setup=setup)
    assert len(attach(table, xy, setup)) == len(table)
    assert correlate(table, xy, setup)["trials"].max() > 100
