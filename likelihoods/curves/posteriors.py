"""Posteriors of many curves at once, safe from underflow, and how coarsely they can be summed."""

import numpy as np

from motionsim.circular import Array, log_normalise

_STEPS = np.array([1, 2, 3, 5, 6])  # each leaves a multiple of four bins


def posteriors(log_curves: Array, log_prior: Array) -> Array:
    return np.exp(log_normalise(log_curves + log_prior))


def underflow(likelihoods: Array) -> float:
    return float(np.finfo(likelihoods.dtype).tiny) * 1e12


def draws(
    likelihoods: Array, log_curves: Array, log_priors: Array, which: Array, weights: Array
) -> Array:
    """Σ weight × posterior over the curves, for each row of weights under its prior."""
    priors = np.exp(log_priors)
    totals = priors @ likelihoods.T
    sound = totals > underflow(likelihoods)
    masses = (weights * (sound / np.where(sound, totals, 1))[which]) @ likelihoods
    masses *= priors[which]
    if not sound.all():  # sharp and far apart: use logs
        lost = ~sound[which] & (weights > 1e-30)
        for row in np.flatnonzero(lost.any(axis=1)):
            exact = posteriors(log_curves[lost[row]], log_priors[which[row]])
            masses[row] += weights[row, lost[row]] @ exact
    return masses


def sharpness(log_curves: Array) -> Array:
    """Each curve's greatest curvature, per square degree."""
    return np.abs(np.diff(log_curves, 2, axis=-1)).max(axis=-1)


def widest_step(curvature: Array | float) -> Array:
    """The widest spacing of bins within half the standard deviation of a peak this sharp.

    A sum over every such bin is the full sum to many digits, as for any smooth periodic curve.
    """
    return _STEPS[np.searchsorted(_STEPS[1:], 0.5 / np.sqrt(curvature + 1e-9))]
