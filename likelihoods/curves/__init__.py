"""Sets of likelihood curves, and the distributions of percepts that they give under priors.

Start with `Curves` in `base.py`, which says what every set can do. The kinds of set are:

    FlatCurves          no evidence at all
    SeparateCurves      several sets, each for a few stimuli
    SampledCurves       a curve for each simulated stimulus
    GridCurves          a curve for each of 360 directions of the evidence, on one or more rings
        MatrixCurves        any such curves
        ShiftedCurves       shifts of one curve on each ring
            RingCurves          the same, where the rings are the lengths of a vector
        WarpedCurves        shifted curves, for senses that are finer in some directions
    ShownCurves         rings for trials whose own dots are known
"""

from likelihoods.curves.base import Curves, FlatCurves, Queries, SeparateCurves, Statistic
from likelihoods.curves.grid import MatrixCurves
from likelihoods.curves.sampled import SampledCurves
from likelihoods.curves.shifts import RingCurves, ShiftedCurves, shifted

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
