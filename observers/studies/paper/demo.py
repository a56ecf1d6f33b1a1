"""The main job from start to finish, on simulated subjects."""

from dataclasses import replace

from likelihoods import BankOptions
from observers.fitting.options import FitOptions
from observers.observer import as_observers
from observers.results.fit_result import FitResult
from observers.studies.fits import fit_ready, prepared
from observers.studies.paper_design import paper_design
from observers.studies.recovery import simulate_subject
from observers.trials import Trials

_SUBJECTS, _TRIALS, _SAMPLES = 4, 4000, 4000
_OBSERVERS = (
    "switching,bayes-mean,bayes-mean+per-dot,bayes-mean+motion-energy,bayes-mean+population"
)


def demo(banks: BankOptions, seed: int) -> FitResult:
    """Simulate switching observers, and fit them with each kind of evidence."""
    observers = as_observers(_OBSERVERS)
    subjects = (
        simulate_subject(
            observers[0], paper_design(_TRIALS, seed + at), f"sim{at}", None, (seed, at)
        )[0]
        for at in range(1, _SUBJECTS + 1)
    )
    trials = Trials.joined(
        subjects,
        "These subjects are simulated from the switching observer; no person made these estimates.",
    )
    options, banks = FitOptions(seed=seed), replace(banks, samples=_SAMPLES)
    return fit_ready(prepared(observers, trials, options, banks), trials, options, banks)
