"""Ours beside pymoten's batched path, on one core each."""

from functools import partial
from itertools import product

import moten
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.measure import at_best, heading, row, uncached
from likelihoods import motion_energy_bank
from motionsim import DotField, FilterBank, Setup, movie_energy, preset, render

_STIMULI_A_CALL = 20
_PIXELS_PER_DEGREE = 30
_TILES = {"filters.pooling": "tiles"}
# Each has the degrees between pymoten's positions, if it needs more than one, and our samples.
BANKS = {
    "default": (Setup(), None, 4000),
    "`centre`": (Setup().replace({"filters.pooling": "centre"}), None, 2000),
    "`centre`, `amplitude`": (
        Setup().replace({"filters.pooling": "centre", "filters.output": "amplitude"}),
        None,
        2000,
    ),
    "`laquitaine2018-code`": (preset("laquitaine2018-code"), None, 1000),
    "`tiles`": (Setup().replace(_TILES), 1, 1000),
    "`tiles`, `amplitude`, 8 Hz": (
        Setup().replace(
            _TILES | {"filters.output": "amplitude", "filters.temporal_frequencies": 8}
        ),
        1,
        300,
    ),
    "`amplitude`": (Setup().replace({"filters.output": "amplitude"}), 1, 300),
    "`divisive`": (Setup().replace({"filters.normalisation": "divisive"}), 1, 300),
    "`gabor`, 1,300 dots": (
        Setup().replace({"filters.profile": "gabor", "dots.count": 1300}),
        1,
        500,
    ),
    "`cauchy`, 70 dots for 1 s": (
        Setup().replace({"filters.profile": "cauchy", "dots.count": 70, "dots.duration": 1}),
        1,
        500,
    ),
    "`kiani2008`": (preset("kiani2008"), 0.5, 300),
}


def pymoten_call(frames, frame_rate, filters, spacing):
    """The same directions and frequencies, at the centre or on a grid inside the aperture."""
    rows, columns = frames.shape[1:]
    height, width = rows / _PIXELS_PER_DEGREE, columns / _PIXELS_PER_DEGREE
    pyramid = moten.pyramids.MotionEnergyPyramid(
        stimulus_vhsize=(rows, columns), stimulus_fps=int(frame_rate)
    )
    steps = np.arange(-50, 51) * spacing if spacing else [0]
    places = [(x, y) for x, y in product(steps, steps) if np.hypot(x / width, y / height) < 0.5]
    channels = product(
        filters.preferred_directions, filters.spatial_frequencies, filters.temporal_frequencies
    )
    chosen = [
        dict(pyramid.filters[0])
        | {"centerh": (x + width / 2) / height, "centerv": y / height + 0.5, "direction": direction}
        | {
            "spatial_freq": spatial * height,
            "spatial_env": 0.6 / spatial / height,
            "temporal_freq": temporal,
        }
        for (direction, spatial, temporal), (x, y) in product(channels, places)
    ]
    return lambda: pyramid.project_stimulus_batched(frames, filters=chosen), len(places)


def banks(_):
    heading(
        "Banks beside pymoten",
        "Settings",
        "Ours (ms a stimulus)",
        "pymoten (ms)",
        "Its positions",
        "Ratio",
    )
    for name, (setup, spacing, samples) in BANKS.items():
        movies = render(setup.dots.simulate(0.12, samples=_STIMULI_A_CALL), _PIXELS_PER_DEGREE)
        frames = np.concatenate(movies[..., 1:151, 1:151])
        call, positions = pymoten_call(frames, setup.dots.frame_rate, setup.filters, spacing)
        build = partial(
            uncached, motion_energy_bank, setup.dots, setup.filters, samples=samples, jobs=1
        )
        with threadpool_limits(1):
            rounds, repeats = (1, 3) if spacing else (3, 5)  # many positions take pymoten seconds
            theirs, ours = at_best([call, build], rounds, repeats)
        theirs, ours = theirs / _STIMULI_A_CALL, ours / (3 * samples)
        row(name, f"{1e3 * ours:.3f}", f"{1e3 * theirs:.1f}", positions, f"{theirs / ours:.0f}×")


def movies(_):
    heading(
        "Movies beside pymoten",
        "Frames × rows × columns",
        "Pooling",
        "Ours (ms)",
        "pymoten (ms)",
        "Ratio",
    )
    shapes = (30, 150, 150), (600, 150, 150), (3000, 90, 160), (200, 240, 320)
    for shape, pooling in product(shapes, ("centre", "tiles")):
        movie = np.random.default_rng(0).random(shape, np.float32)
        filters, frame_rate = FilterBank(pooling=pooling), DotField().frame_rate
        call, _ = pymoten_call(movie, frame_rate, filters, 1 if pooling == "tiles" else None)
        energy = partial(movie_energy, movie, _PIXELS_PER_DEGREE, frame_rate, filters)
        with threadpool_limits(1):
            rounds, repeats = (1, 2) if pooling == "tiles" else (3, 3)
            theirs, ours = at_best([call, energy], rounds, repeats)
        row(
            " × ".join(map(str, shape)),
            f"`{pooling}`",
            f"{1e3 * ours:.1f}",
            f"{1e3 * theirs:,.0f}",
            f"{theirs / ours:.0f}×",
        )
