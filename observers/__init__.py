"""What a person reports: observers, their fits to trials, and comparisons of them."""

from likelihoods import Parameter, evidence_source
from observers.observer import PUBLISHED, Observer
from observers.pipeline.priors import prior_modifier
from observers.pipeline.reports import Situation, report_modifier
from observers.results.fit_result import FitResult
from observers.rules import ReadOut, rule
from observers.shown import with_dots
from observers.studies.fits import fit
from observers.studies.paper_design import paper_design
from observers.studies.recovery import Recovery, recover
from observers.studies.sweep_result import Sweep
from observers.studies.sweeping import sweep
from observers.trials import Trials, read_trials

__all__ = [
    "PUBLISHED",
    "FitResult",
    "Observer",
    "Parameter",
    "ReadOut",
    "Recovery",
    "Situation",
    "Sweep",
    "Trials",
    "evidence_source",
    "fit",
    "paper_design",
    "prior_modifier",
    "read_trials",
    "recover",
    "report_modifier",
    "rule",
    "sweep",
    "with_dots",
]
