"""What a person reports: observers, their fits to trials, and comparisons of them."""

from observers.fitting.run import fit
from observers.observer import PUBLISHED, Observer
from observers.parameters import Parameter
from observers.priors import prior_modifier
from observers.results.fit_result import FitResult
from observers.rules import ReadOut, rule
from observers.studies.paper.design import paper_design
from observers.studies.recovery import recover
from observers.studies.sweeping import sweep
from observers.trials import Trials, read_trials

__all__ = [
    "PUBLISHED",
    "FitResult",
    "Observer",
    "Parameter",
    "ReadOut",
    "Trials",
    "fit",
    "paper_design",
    "prior_modifier",
    "read_trials",
    "recover",
    "rule",
    "sweep",
]
