"""The coherence at which choices are right often enough."""

import numpy as np
from scipy.special import ndtri

from motionsim.circular import Array

THRESHOLD_ACCURACY = 0.816


def threshold_of(coherences: Array, accuracies: Array, chance: float = 0.5) -> float:
    """Where accuracy first reaches 81.6%, or NaN if these coherences, in order, do not span that.

    Between them, the probit above chance is taken as smooth on log-log axes, where a power law
    is a line.
    """
    from scipy.interpolate import PchipInterpolator

    heights = ndtri(np.clip(accuracies, 1e-12, 1 - 1e-12)) - ndtri(chance)
    usable, wanted = (coherences > 0) & (heights > 0), ndtri(THRESHOLD_ACCURACY) - ndtri(chance)
    if usable.sum() < 2 or heights[usable][0] > wanted:
        return np.nan
    curve = PchipInterpolator(np.log(coherences[usable]), np.log(heights[usable]))
    crossings = curve.solve(np.log(wanted), extrapolate=False)
    return float(np.exp(crossings[0])) if crossings.size else np.nan
