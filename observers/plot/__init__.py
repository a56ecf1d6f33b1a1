"""Figures of fits. Each function draws on `ax`, or on new axes, and returns it."""

from observers.plot.estimates import estimate_means, estimate_spreads, histogram
from observers.plot.fits import by_subject, comparison, parameter, switching
from observers.plot.studies import (
    against_paper,
    confusion,
    recovered,
    sweep_fits,
    sweep_precision,
)

__all__ = [
    "against_paper",
    "by_subject",
    "comparison",
    "confusion",
    "estimate_means",
    "estimate_spreads",
    "histogram",
    "parameter",
    "recovered",
    "sweep_fits",
    "sweep_precision",
    "switching",
]
