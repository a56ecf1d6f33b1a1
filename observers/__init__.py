"""What a person reports: observers, their fits to trials, and comparisons of them."""

from observers.fitting import fit
from observers.observer import PUBLISHED, Observer
from observers.results import FitResult
from observers.trials import Trials, read_trials
