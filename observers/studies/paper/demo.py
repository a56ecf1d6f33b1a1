"""The main job from start to finish, on simulated subjects."""

from pathlib import Path

from motionsim import Setup
from observers.fitting.run import fit
from observers.observer import as_observers
from observers.results.fit_result import FitResult
from observers.studies.paper.design import paper_design
from observers.studies.recovery import pooled, simulate_subject

_SUBJECTS, _TRIALS = 4, 4000
_OBSERVERS = "switching,bayes-mean,bayes-mean+per-dot,bayes-mean+motion-energy"


def demo(setup: Setup, seed: int, jobs: int | None, cache: Path | None) -> FitResult:
    """Simulate switching observers, and fit them with all three kinds of evidence."""
    observers = as_observers(_OBSERVERS)
    subjects = (
        simulate_subject(
            observers[0], paper_design(_TRIALS, seed + at), f"sim{at}", None, (seed, at)
        )[0]
        for at in range(1, _SUBJECTS + 1)
    )
    trials = pooled(
        subjects,
        "These subjects are simulated from the switching observer; no person made these estimates.",
    )
    return fit(observers, trials, setup=setup, bank_seed=seed, seed=seed, jobs=jobs, cache=cache)
