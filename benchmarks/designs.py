"""Work that is unlike the paper's: wide apertures, many filters, and other labs' designs."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.measure import heading, once, row, steady, uncached
from benchmarks.python_api import other_lab
from likelihoods import motion_energy_bank
from motionsim import DotField, FilterBank, Setup
from observers import Observer, fit, paper_design, read_trials, sweep

_WIDE = DotField(aperture=15, count=275, frame_rate=60, duration=0.5, speed=6)
_GRID = {"spatial_frequencies": (0.25, 0.5, 1, 2), "temporal_frequencies": (1, 2, 4, 8)}
_SAMPLES = 500
_BASELINE = 100  # stimuli that every bank adds


def filter_banks(_):
    heading("Other stimuli and filters, on one core", "Work", "5° (ms a stimulus)", "15° (ms)")
    sizes = {"coherences": [0.2], "samples": _SAMPLES, "jobs": 1}

    def bank(filters, dots):
        return uncached(motion_energy_bank, dots, FilterBank(**filters), **sizes)

    def swept(dots):
        vary = {f"filters.{key}": values for key, values in _GRID.items()}
        return uncached(sweep, vary, setup=Setup(dots), **sizes)

    works = {
        f"{peak} cycles/deg, 4 Hz": partial(
            bank, {"spatial_frequencies": peak, "temporal_frequencies": 4}
        )
        for peak in (0.5, 1, 2)
    }
    works |= {"4 × 4 frequencies": partial(bank, _GRID), "A sweep over those 16": swept}
    for name, work in works.items():
        seconds = (steady(partial(work, dots), 1) for dots in (DotField(), _WIDE))
        row(name, *(f"{1e3 * each / (_SAMPLES + _BASELINE):.2f}" for each in seconds))


def own_means(count):
    """Simulated trials that each have a prior mean of their own."""
    generator, design = np.random.default_rng(0), paper_design(count)
    mean = generator.integers(360, size=count).astype(float)
    direction = (mean + generator.normal(0, design.table["prior"].astype(float))) % 360
    table = design.table.assign(prior_mean=mean, direction=direction)
    return Observer("bayes-map").simulate(replace(design, table=table))


def other_designs(path):
    heading("Other designs, on one core", "Fit", "Seconds")
    trials, wide = read_trials(path), other_lab(8000)
    first = trials.select(trials.subjects[:1])
    tailed = Observer("bayes-map+per-dot+tailed")
    fit([tailed, "bayes-map+learning"], other_lab(100), starts=1, samples=100, jobs=1)  # compiles
    works = {
        "`bayes-map+per-dot+tailed`, 360 directions": partial(fit, tailed.with_bank(wide), wide),
        "`bayes-map+learning`, 2,000 trials with a prior mean each": partial(
            fit, "bayes-map+learning", own_means(2000)
        ),
        "`bayes-map+tailed`, subject 1": partial(fit, "bayes-map+tailed", first),
        "The same with five folds": partial(fit, "bayes-map+tailed", first, folds=5),
    }
    for name, work in works.items():
        row(name, f"{once(partial(work, jobs=1)):.1f}")
