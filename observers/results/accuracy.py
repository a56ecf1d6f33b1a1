"""Whether choices were right."""

import numpy as np

from motionsim.circular import BINS, Array, nearest_bin
from observers.model import psychometric
from observers.trials import Trials


def credit(trials: Trials) -> Array:
    """(trial, option): 1 for the option nearest the direction, shared if there is a tie."""
    return psychometric.credit(
        trials.options(), trials.table["direction"].to_numpy(), trials.period
    )


def option_bins(trials: Trials) -> Array:
    return nearest_bin(trials.options() * (BINS / trials.period))


def accuracy(trials: Trials, masses: Array | None = None) -> Array:
    """Each trial's credit: for its own choice, or on average under distributions (trial, bin)."""
    bins = option_bins(trials)
    picked = (
        bins == trials.bins("estimate")[:, None]
        if masses is None
        else np.take_along_axis(masses, bins, axis=1)
    )
    return (credit(trials) * picked).sum(axis=1)
