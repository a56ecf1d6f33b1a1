"""How time and memory grow with the trials, the subjects and the stimuli."""

import tracemalloc
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtr

from benchmarks.measure import heading, row, steady
from observers import Observer, Trials, fit, paper_design, read_trials

_LAW = "sensory+vector+power-law"


def _choices(subjects=1, stimuli=1, count=600, staircase=False):
    """Each subject has `count` trials of each stimulus, and a gain of their own for each."""
    generator = np.random.default_rng(0)
    subject, stimulus, _ = np.indices((subjects, stimuli, count)).reshape(3, -1)
    coherence = generator.choice([0.02, 0.04, 0.08, 0.16, 0.32], len(subject))
    if staircase:
        coherence = np.exp(generator.uniform(np.log(0.01), np.log(0.5), len(subject)))
    gain = 12 * generator.lognormal(0, 0.3, (subjects, stimuli))[subject, stimulus]
    right = generator.random(len(subject)) < 0.96 * ndtr(gain * coherence) + 0.02
    table = pd.DataFrame({"subject": subject, "coherence": coherence, "correct": right})
    return read_trials(table.assign(**{"dots.speed": 1 + stimulus / 4}))


def _estimates(name, subjects, count):
    design = paper_design(count)
    people = (replace(design, table=design.table.assign(subject=str(n))) for n in range(subjects))
    return Observer(name).simulate(Trials.joined(people, ""))


def _with_checks(name, trials, **options):
    result = fit(name, trials, jobs=1, **options)
    return result.checks, result.thresholds


def _peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def growth(_):
    heading(
        "Ten times the work, with intervals, thresholds and checks, on one core",
        *("Fit", "Small (s)", "Ten times that (s)", "Time", "Memory"),
    )
    full, states = "switching-posterior+bias+repeat+states", "switching+states"
    works = {
        f"`{full}`, 2,000 trials": lambda n: (full, _estimates(full, 1, 2000 * n), {}),
        f"`{_LAW}`, 1,000 trials of a staircase": lambda n: (
            _LAW,
            _choices(count=1000 * n, staircase=True),
            {},
        ),
        "The same with `--pool --per gain=subject`, 5 subjects": lambda n: (
            _LAW,
            _choices(subjects=5 * n),
            {"pool": True, "per": {"gain": "subject"}},
        ),
        "The same for one subject, 2 stimuli": lambda n: (_LAW, _choices(stimuli=2 * n), {}),
        f"`{states} --pool --per lapse=subject`, 2 subjects": lambda n: (
            states,
            _estimates(states, 2 * n, 1000),
            {"pool": True, "per": {"lapse": "subject"}},
        ),
    }
    for title, sized in works.items():
        calls = [
            partial(_with_checks, name, trials, **options)
            for name, trials, options in (sized(1), sized(10))
        ]
        small, large = steady(calls[0], 1), steady(calls[1], 1, warm_ups=0)
        memory = _peak_megabytes(calls[1]) / _peak_megabytes(calls[0])
        row(title, f"{small:.2f}", f"{large:.2f}", f"{large / small:.1f}×", f"{memory:.1f}×")
