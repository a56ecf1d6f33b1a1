"""How often 95% intervals hold the truth. Run `python -m benchmarks.coverage [GROUP …]`."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from benchmarks.measure import heading, row
from observers import fit, paper_design, read_trials, recover

_LAW = "sensory+vector+power-law"
_LEVELS = np.array([0.02, 0.04, 0.08, 0.16])


def _share(held):
    return f"{np.mean(held):.1%}"


def parameters():
    heading("Parameters", "Simulated design", "Fits", "Within ± 1.96 se", "Within the interval")
    short = paper_design(1000)
    one = replace(short, table=short.table.assign(coherence=0.12, prior="40"))
    for name, observer, design, fits in (
        ("The paper's, 4,000 trials", "switching", paper_design(4000), 100),
        ("The paper's, 4,000 trials", "bayes-mean", paper_design(4000), 60),
        ("One coherence and prior, 1,000 trials", "switching", one, 100),
        ("One coherence, 1,000 trials", "sensory", one, 120),
    ):
        found = recover(observer, design, repeats=fits).parameters
        inside = found["true_value"].between(found["ci_low"], found["ci_high"])
        by_error = found["z"].dropna().abs() < 1.96
        row(f"{name}, `{observer}`", fits, _share(by_error), _share(inside))


def _choices(subject, gain, lapse, count, generator, levels=_LEVELS):
    coherence = np.resize(levels, count)
    right = generator.random(count) < (1 - lapse) * ndtr(gain * coherence) + lapse / 2
    return pd.DataFrame({"subject": subject, "coherence": coherence, "correct": right})


def thresholds():
    heading(
        "Thresholds",
        "Threshold",
        "Lapses",
        "Trials",
        "Observer",
        "Fits",
        "Covered",
        "Without lapses",
    )
    generator, fits = np.random.default_rng(0), 400
    for threshold, lapse, count, name in (
        (0.05, 0.02, 400, _LAW),
        (0.05, 0.15, 800, _LAW),
        (0.12, 0.05, 200, _LAW),
        (0.18, 0.02, 400, _LAW),
        (0.05, 0.02, 400, "sensory+vector"),
    ):
        gain = ndtri((0.816 - lapse / 2) / (1 - lapse)) / threshold
        people = [_choices(str(n), gain, lapse, count, generator) for n in range(fits)]
        found = fit(name, read_trials(pd.concat(people))).thresholds
        truths = {"": threshold, "_without_lapses": ndtri(0.816) / gain}
        held = (
            (found[f"ci_low{kind}"] <= truth) & (truth <= found[f"ci_high{kind}"])
            for kind, truth in truths.items()
        )
        row(f"{threshold:.0%}", lapse, count, f"`{name}`", fits, *map(_share, held))


def pooled():
    """The truth is what a fit to the whole population would give."""
    heading("Pooled values", "Subjects", "Responses", "Value", "Fits", "Covered")
    generator, fits = np.random.default_rng(0), 300
    held = {"lapse": 0, "exponent": 1}

    def chooser(name, count):
        return _choices(name, 12 * generator.lognormal(0, 0.3), 0, count, generator)

    def estimator(name, count):
        direction = generator.integers(360, size=count)
        errors = np.degrees(generator.vonmises(0, 6 * generator.lognormal(0, 0.3), count))
        said = np.where(generator.random(count) < 0.1, direction[::-1], direction + errors.round())
        return pd.DataFrame({"subject": name, "direction": direction, "estimate": said % 360})

    for kind, person, name, fixed in (
        ("choices", chooser, _LAW, held),
        ("estimates", estimator, "sensory", {"kappa_motor": 100}),
    ):

        def fitted(tables, name=name, fixed=fixed):
            trials = read_trials(pd.concat(tables), period=360)
            return fit(name, trials, pool=True, fixed=fixed, starts=2, jobs=1)

        truth = fitted(person("all", 100) for _ in range(10_000))
        for subjects in (5, 20):
            results = [fitted(person(str(n), 400) for n in range(subjects)) for _ in range(fits)]
            for at in truth.parameters.index[~truth.parameters["fixed"]]:
                value, rows = truth.parameters.loc[at], [r.parameters.loc[at] for r in results]
                covered = [each["ci_low"] <= value["value"] <= each["ci_high"] for each in rows]
                row(subjects, kind, f"`{value['parameter']}`", fits, _share(covered))
            for value in truth.thresholds["threshold"]:
                rows = [result.thresholds.iloc[0] for result in results]
                covered = [each["ci_low"] <= value <= each["ci_high"] for each in rows]
                row(subjects, kind, "threshold", fits, _share(covered))


if __name__ == "__main__":
    groups = {group.__name__: group for group in (parameters, thresholds, pooled)}
    for chosen in sys.argv[1:] or groups:
        groups[chosen]()
