"""A smooth, positive, symmetric density from a histogram of decoded directions.

The log density is a cosine series fitted by penalised likelihood. The penalty spares the von
Mises terms and grows steeply with frequency, so it acts as a bandwidth, and the samples choose it.
A kernel estimate would leave a bump at each stray sample, and bumps capture posterior modes.
"""

import numpy as np

from motionsim.circular import (
    BINS,
    COS,
    DEGREES,
    Array,
    convolve,
    kappa_from_resultant,
    log_normalise,
    mirror,
    von_mises,
)

_ORDERS = np.arange(1, 37)  # the finest cosine has a period of 10°
_BASIS = COS[np.outer(DEGREES, _ORDERS) % BINS]
_ROUGHNESS = (_ORDERS * (_ORDERS**2 - 1.0)) ** 2  # zero for the first, which is the von Mises
_PENALTIES = 10.0 ** np.arange(4, -5.1, -0.5)  # from smooth to rough
_HOPELESS = 12  # nats below the best score, at which a fit has no weight and rougher ones are worse
_SHARPEST_START = 1e4  # a κ that already puts nearly everything in one bin
_MOST_STEPS = 100  # of Newton's method, which needs far fewer
_CONVERGED = 1e-6  # twice the gain in nats that the next step promises


def _fit(counts: Array, penalty: float, terms: Array) -> tuple[Array, float]:
    """Fit the series by Newton's method, from these terms.

    Returns:
        Its terms, and its score: the log-likelihood less BIC's charge for its degrees of freedom.
    """
    total, stiffness = counts.sum(), penalty * _ROUGHNESS + 1e-12

    def objective(terms: Array) -> tuple[float, Array]:
        log_masses = log_normalise(_BASIS @ terms)
        return counts @ log_masses - stiffness @ terms**2 / 2, log_masses

    value, log_masses = objective(terms)
    for _ in range(_MOST_STEPS):
        masses = np.exp(log_masses)
        centred = _BASIS - masses @ _BASIS
        information = total * (centred.T * masses) @ centred
        gradient = counts @ centred - stiffness * terms
        step = np.linalg.solve(information + np.diag(stiffness), gradient)
        if gradient @ step < _CONVERGED:
            break
        new_value, log_masses = objective(terms + step)
        while new_value < value and np.abs(step).max() > 1e-12:  # it overshot
            step /= 2
            new_value, log_masses = objective(terms + step)
        terms, value = terms + step, new_value
    freedom = np.trace(np.linalg.solve(information + np.diag(stiffness), information))
    return terms, counts @ log_masses - freedom * np.log(total) / 2


def _fit_bandwidths(counts: Array) -> tuple[Array, Array]:
    """The terms (penalty, order) and the scores under ever lighter penalties, while those help."""
    terms, length = np.zeros(_ORDERS.size), counts @ COS / counts.sum()
    terms[0] = np.sign(length) * min(kappa_from_resultant(abs(length)), _SHARPEST_START)
    series, scores = [], []
    for penalty in _PENALTIES:
        terms, score = _fit(counts, penalty, terms)
        series.append(terms)
        scores.append(score)
        if score < max(scores) - _HOPELESS:
            break
    return np.array(series), np.array(scores)


class Density:
    """The density behind a histogram. Its `log_masses` has a value for each bin."""

    def __init__(self, counts: Array, smoothing: float | None = None) -> None:
        """`smoothing`, if given, is the κ of a plain kernel estimate to use instead."""
        self._smoothing = smoothing
        if smoothing is None:
            series, scores = _fit_bandwidths(counts)
            # Averaging over bandwidths keeps the estimate continuous in the counts.
            self._terms = np.exp(log_normalise(scores)) @ series
            self._penalty = _PENALTIES[scores.argmax()]
            self.log_masses = _floored(np.exp(log_normalise(_BASIS @ self._terms)), counts)
        else:
            self.log_masses = self.refit(counts)

    def refit(self, counts: Array) -> Array:
        """Log masses for other counts, at this one's bandwidth."""
        if self._smoothing is None:
            terms, _ = _fit(counts, self._penalty, self._terms)
            masses = np.exp(log_normalise(_BASIS @ terms))
        else:
            masses = convolve(counts / counts.sum(), von_mises(0, self._smoothing))
        return _floored(masses, counts)


def _floored(masses: Array, counts: Array) -> Array:
    """Symmetric log masses, with one more sample spread evenly over the bins.

    The bank cannot rule out anything rarer than that.
    """
    return log_normalise(np.log((masses + mirror(masses)) / 2 + 1 / (BINS * counts.sum())))
