"""Posteriors of many curves at once, safe from underflow, and how coarsely they can be summed."""

from collections.abc import Callable

import numpy as np

from motionsim import InputError
from motionsim._support.jit import kernel
from motionsim.circular import Array, log_normalise

_STEPS = np.array([1, 2, 3, 4, 5, 6, 8, 9, 10])  # in bins; each divides the circle
_ROUGH_STEPS = _STEPS[_STEPS <= 6]
_NEGLIGIBLE_WEIGHT = 1e-30  # a curve met this rarely is not worth the slow sum in logs


def posteriors(log_curves: Array, log_prior: Array) -> Array:
    """Posterior masses (curve, bin), each summing to 1."""
    return np.exp(log_normalise(log_curves + log_prior))


def statistics(statistic: Callable[[Array], Array], log_curves: Array, log_prior: Array) -> Array:
    """The direction that a user's statistic reads from each curve's posterior."""
    angles = np.asarray(statistic(posteriors(log_curves, log_prior)), float)
    if not np.isfinite(angles).all():
        raise InputError(
            f"A read-out gave the direction {angles[~np.isfinite(angles)][0]}; expected a finite "
            "one for every posterior. Check how it treats very sharp or very flat posteriors."
        )
    return angles


def underflow(likelihoods: Array) -> float:
    """The smallest sum that keeps 12 digits at this precision, though some terms underflow."""
    return float(np.finfo(likelihoods.dtype).tiny) * 1e12


@kernel
def _add_products(
    sums: Array, prior_masses: Array, priors: Array, masses: Array, rows: Array
) -> None:
    """`masses[rows] += sums * prior_masses[priors]`, without NumPy's three temporary copies."""
    for index in range(len(rows)):
        target, prior = masses[rows[index]], prior_masses[priors[index]]
        for place in range(len(target)):
            target[place] += sums[index, place] * prior[place]


def add_draws(
    likelihoods: Array,
    log_curves: Callable[[], Array],
    log_priors: Array,
    priors: Array,
    weights: Array,
    masses: Array,
    rows: Array,
) -> None:
    """Add where a draw from the posterior lands, which is Σ weight × posterior over the curves.

    Args:
        likelihoods: The curves, as (curve, bin).
        log_curves: Gives their logarithms, which are needed only where products underflow.
        log_priors: As (prior, bin).
        priors: Which of those applies to each query.
        weights: How often each query meets each curve, as (query, curve).
        masses: What is added to, as (row, bin).
        rows: Each query's row there.
    """
    prior_masses = np.exp(log_priors)
    totals = prior_masses @ likelihoods.T
    vanished = totals <= underflow(likelihoods)
    totals[vanished] = np.inf
    scaled = (1 / totals).take(priors, axis=0)
    scaled *= weights
    _add_products(scaled @ likelihoods, prior_masses, priors, masses, rows)
    if vanished.any():  # these curves and priors are sharp and far apart
        lost, logs = vanished[priors] & (weights > _NEGLIGIBLE_WEIGHT), log_curves()
        for query in np.flatnonzero(lost.any(axis=1)):
            exact = posteriors(logs[lost[query]], log_priors[priors[query]])
            masses[rows[query]] += weights[query, lost[query]] @ exact


def sharpness(log_curves: Array) -> Array:
    """Each curve's greatest curvature, per square degree."""
    slopes = log_curves[..., 1:] - log_curves[..., :-1]
    return np.abs(slopes[..., 1:] - slopes[..., :-1]).max(axis=-1)


def widest_step(curvature: Array | float, rough: bool = False) -> Array:
    """The widest spacing of bins within 0.8 standard deviations of a peak this sharp.

    A sum over every such bin is the full sum to 12 digits, as for any smooth periodic curve. A
    `rough` step, for placing peaks in a search, may be a whole deviation but no more than 6 bins.
    """
    deviation = 1 / np.sqrt(curvature + 1e-9)
    if rough:
        return _ROUGH_STEPS[_ROUGH_STEPS[1:].searchsorted(deviation)]
    return _STEPS[_STEPS[1:].searchsorted(0.8 * deviation)]
