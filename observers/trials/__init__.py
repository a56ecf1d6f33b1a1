"""Trials, from the files that labs keep them in."""

from observers.trials.reader import read_trials
from observers.trials.table import Trials

__all__ = ["Trials", "read_trials"]
