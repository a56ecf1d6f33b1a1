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

_ORDERS = np.arange(1, 37)
_BASIS = COS[np.outer(DEGREES, _ORDERS) % BINS]
_ROUGHNESS = (_ORDERS * (_ORDERS**2 - 1.0)) ** 2
_PENALTIES = 10.0 ** np.arange(4, -5.1, -0.5)


def _fit(counts: Array, penalty: float, terms: Array) -> tuple[Array, float]:
    """The series by Newton's method, and its score: the log-likelihood less BIC's charge."""
    total, stiffness = counts.sum(), penalty * _ROUGHNESS + 1e-12

    def objective(terms: Array) -> tuple[float, Array]:
        log_masses = log_normalise(_BASIS @ terms)
        return counts @ log_masses - stiffness @ terms**2 / 2, log_masses

    value, log_masses = objective(terms)
    for _ in range(100):
        masses = np.exp(log_masses)
        centred = _BASIS - masses @ _BASIS
        information = total * (centred.T * masses) @ centred
        gradient = counts @ centred - stiffness * terms
        step = np.linalg.solve(information + np.diag(stiffness), gradient)
        if gradient @ step < 1e-6:
            break
        while (trial := objective(terms + step))[0] < value and np.abs(step).max() > 1e-12:
            step /= 2
        terms, (value, log_masses) = terms + step, trial
    freedom = np.trace(np.linalg.solve(information + np.diag(stiffness), information))
    return terms, counts @ log_masses - freedom * np.log(total) / 2


class Density:
    """`smoothing`, if given, is the κ of a plain kernel estimate to use instead."""

    def __init__(self, counts: Array, smoothing: float | None = None) -> None:
        self._smoothing = smoothing
        if smoothing is None:
            terms = np.zeros(_ORDERS.size)
            length = counts @ COS / counts.sum()
            terms[0] = np.sign(length) * min(kappa_from_resultant(abs(length)), 1e4)
            fits = []
            for penalty in _PENALTIES:
                terms, score = _fit(counts, penalty, terms)
                fits.append((terms, score))
                if score < max(score for _, score in fits) - 12:
                    break
            series, scores = map(np.array, zip(*fits, strict=True))
            # Averaging over bandwidths keeps the estimate continuous in the counts.
            self._terms = np.exp(log_normalise(scores)) @ series
            self._penalty = _PENALTIES[scores.argmax()]
            self.log_masses = _floored(np.exp(log_normalise(_BASIS @ self._terms)), counts)
        else:
            self.log_masses = self.refit(counts)

    def refit(self, counts: Array) -> Array:
        """Log masses for other counts, at this one's bandwidth."""
        if self._smoothing is None:
            masses = np.exp(log_normalise(_BASIS @ _fit(counts, self._penalty, self._terms)[0]))
        else:
            masses = convolve(counts / counts.sum(), von_mises(0, self._smoothing))
        return _floored(masses, counts)


def _floored(masses: Array, counts: Array) -> Array:
    """With one more sample spread evenly, because the bank cannot rule out anything rarer."""
    return log_normalise(np.log((masses + mirror(masses)) / 2 + 1 / (BINS * counts.sum())))
