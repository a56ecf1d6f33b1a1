"""Sets of likelihood curves, and the distributions of percepts that they give under priors."""

from likelihoods.curves.base import Curves, FlatCurves, Queries, SeparateCurves, Statistic
from likelihoods.curves.sampled import SampledCurves
from likelihoods.curves.shifts import MatrixCurves, RingCurves, ShiftedCurves, shifted

__all__ = [
    "Curves",
    "FlatCurves",
    "MatrixCurves",
    "Queries",
    "RingCurves",
    "SampledCurves",
    "SeparateCurves",
    "ShiftedCurves",
    "Statistic",
    "shifted",
]
