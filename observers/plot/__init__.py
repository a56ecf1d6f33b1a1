"""Figures of fits. Each function draws on `ax`, or on new axes, and returns it."""

from observers.plot.estimates import estimate_means, estimate_spreads, histogram
from observers.plot.fits import by_subject, comparison, parameter, switching
from observers.plot.responses import (
    error_by_direction,
    precision,
    psychometric,
    serial_dependence,
    states,
)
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
    "error_by_direction",
    "estimate_means",
    "estimate_spreads",
    "histogram",
    "parameter",
    "precision",
    "psychometric",
    "recovered",
    "serial_dependence",
    "states",
    "sweep_fits",
    "sweep_precision",
    "switching",
]
