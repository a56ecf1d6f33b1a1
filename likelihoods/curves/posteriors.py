"""Posteriors of many curves at once, safe from underflow, and how coarsely they can be summed."""

from collections.abc import Callable

import numpy as np

from motionsim.circular import Array, log_normalise

_STEPS = np.array([1, 2, 3, 4, 5, 6, 8, 9, 10])


def posteriors(log_curves: Array, log_prior: Array) -> Array:
    return np.exp(log_normalise(log_curves + log_prior))


def underflow(likelihoods: Array) -> float:
    return float(np.finfo(likelihoods.dtype).tiny) * 1e12


def draws(
    likelihoods: Array,
    log_curves: Callable[[], Array],
    log_priors: Array,
    which: Array,
    weights: Array,
) -> Array:
    """Σ weight × posterior over the curves, for each row of weights under its prior."""
    priors = np.exp(log_priors)
    totals = priors @ likelihoods.T
    sound = totals > underflow(likelihoods)
    masses = (weights * (sound / np.where(sound, totals, 1))[which]) @ likelihoods
    masses *= priors[which]
    if not sound.all():  # sharp and far apart: use logs
        lost, logs = ~sound[which] & (weights > 1e-30), log_curves()
        for row in np.flatnonzero(lost.any(axis=1)):
            exact = posteriors(logs[lost[row]], log_priors[which[row]])
            masses[row] += weights[row, lost[row]] @ exact
    return masses


def sharpness(log_curves: Array) -> Array:
    """Each curve's greatest curvature, per square degree."""
    slopes = log_curves[..., 1:] - log_curves[..., :-1]
    return np.abs(slopes[..., 1:] - slopes[..., :-1]).max(axis=-1)


def widest_step(curvature: Array | float, rough: bool = False) -> Array:
    """The widest spacing of bins within 0.8 standard deviations of a peak this sharp.

    A sum over every such bin is the full sum to 12 digits, as for any smooth periodic curve. A
    `rough` step, for placing peaks in a search, may be a whole deviation but no more than 6 bins.
    """
    widest = (1 if rough else 0.8) / np.sqrt(curvature + 1e-9)
    return _STEPS[_STEPS[1 : 6 if rough else None].searchsorted(widest)]
