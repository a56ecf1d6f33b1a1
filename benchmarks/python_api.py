"""Features called from Python, with compilation left out."""

from dataclasses import replace
from functools import partial

import numpy as np

from benchmarks.measure import heading, once, row, steady, uncached
from likelihoods import motion_energy_bank, per_dot_bank
from motionsim import DotField, Grating, dot_energy, movie_energy, render
from observers import PUBLISHED, Observer, fit, paper_design, read_trials, recover, sweep

_NEW = (
    "switching+per-dot",
    "bayes-sampling+per-dot",
    "bayes-mean+motion-energy+noise",
    *(f"{rule}+population" for rule in ("switching", "bayes-mean", "switching-posterior")),
    *(f"switching+{word}" for word in ("opposite", "serial", "bias", "repeat", "states")),
    "switching-posterior+bias+repeat+states",
    "switching-posterior+population+bias+repeat+states",
)
_ALL_KERNELS = "bayes-map+per-dot,bayes-mean+per-dot,bayes-mean+vector,bayes-map+repeat+states"
_ON_OTHER_DESIGN = (
    "sensory",
    "switching",
    "bayes-map",
    "bayes-sampling",
    "bayes-mean+per-dot",
    "bayes-mean+motion-energy",
)


def other_lab(count):
    """Simulated trials with 360 directions, five coherences and two priors with other means."""
    generator, design = np.random.default_rng(0), paper_design(count)
    left = design.table["block"] % 2 == 0
    mean = np.where(left, 170.0, 20.0)
    table = design.table.assign(
        coherence=generator.choice([0.03, 0.08, 0.16, 0.3, 0.5], count),
        prior=np.where(left, "left", "right"),
        prior_mean=mean,
        direction=generator.normal(mean, 70) % 360,
    )
    return Observer("switching").simulate(replace(design, table=table))


def single_fits(path):
    heading(
        "One subject's fit, all starts and nested observers, on one core",
        "Observer",
        "First (s)",
        "Tables ready (s)",
        "360 directions, first (s)",
    )
    trials, wide = read_trials(path), other_lab(8000)
    own = trials.select(trials.subjects[:1])
    fit(_ALL_KERNELS, other_lab(60), starts=1, samples=100, jobs=1)  # compiles
    for name in (*PUBLISHED, *_NEW):
        observer = Observer(name).with_bank(own)
        times = [once(partial(fit, observer, own, jobs=1)) for _ in range(2)]
        cells = [f"{seconds:.2f}" for seconds in times]
        if name in _ON_OTHER_DESIGN:
            cells.append(f"{once(partial(fit, Observer(name).with_bank(wide), wide, jobs=1)):.2f}")
        row(f"`{name}`", *cells, *[""] * (3 - len(cells)))


def scaling(path):
    heading("Two cores against one", "Work", "One (s)", "Two (s)", "Ratio")
    trials = read_trials(path)
    names = "switching-posterior,triple-switching,bayes-sampling+cardinal,bayes-mean+tailed"
    works = {
        "Default motion-energy bank": partial(uncached, motion_energy_bank),
        "Default per-dot bank": partial(uncached, per_dot_bank),
        "Four observers, all subjects": partial(fit, names, trials),
    }
    for name, work in works.items():
        one, two = (steady(partial(work, jobs=jobs), 1) for jobs in (1, 2))
        row(name, f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}×")


def features(path):
    heading("From Python", "Work", "Seconds")
    field, long = DotField(), DotField(duration=20)
    design, grating = paper_design(80_000), Grating(width=24, height=16, duration=2).render(0, 30)
    works = {
        "Simulate 1,000 stimuli": partial(field.simulate, 0.1, samples=1000),
        "Render 20 stimuli": partial(render, field.simulate(0.1, samples=20)),
        "Time courses of 20 s of dots": partial(dot_energy, long.simulate(0.1)),
        "Time courses of 2,000 trials": partial(dot_energy, field.simulate(0.1, samples=2000)),
        "Energy of a 200 × 480 × 720 movie": partial(movie_energy, grating, 30, 100),
        "Per-dot bank of 2,000 dots": partial(uncached, per_dot_bank, DotField(count=2000)),
        "Read the trials": partial(read_trials, path),
        "Simulate 80,000 trials": partial(Observer("bayes-map").simulate, design),
        "Fit `switching` to 300 trials": partial(fit, "switching", other_lab(300)),
        "Fit `switching` to 80,000 trials": partial(fit, "switching", other_lab(80_000)),
        "Recover 2 observers × 3 subjects": partial(recover, "switching,bayes-map", repeats=3),
        "Sweep 3 speeds, 3 × 2,000 stimuli": partial(
            uncached, sweep, {"dots.speed": [1, 3, 9]}, samples=2000
        ),
    }
    for name, work in works.items():
        row(name, f"{steady(work, 2):.3f}")
