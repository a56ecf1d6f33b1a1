"""The coherence at which choices are right often enough."""

import numpy as np
from scipy.special import ndtr, ndtri

from motionsim.circular import Array

THRESHOLD_ACCURACY = 0.816
USUAL_COHERENCES = tuple(0.01 * 2**step for step in range(7))
_LINEAR_BELOW = 0.02  # probits, so that accuracy at or below chance has a place on the scale


class AccuracyCurve:
    """The share of choices that are right, between the coherences at which it is known.

    Before lapses, the probit above chance is taken to be smooth on log-log axes, where a power law
    is a line. The curve is monotone between levels, since a plain cubic would overshoot beside a
    level at ceiling.

    Args:
        coherences: Two or more, increasing and above 0.
        accuracies: Before lapses, at each coherence. A second axis may hold several curves.
        lapses: The lapse rate, as one number or like `accuracies`.
        chance: The accuracy of a guess.
    """

    def __init__(
        self, coherences: Array, accuracies: Array, lapses: Array | float, chance: float
    ) -> None:
        from scipy.interpolate import PchipInterpolator

        self._coherences, self._chance = coherences, chance
        probits = ndtri(accuracies.clip(1e-12, 1 - 1e-12)) - ndtri(chance)
        both = np.broadcast_arrays(np.arcsinh(probits / _LINEAR_BELOW), lapses)
        self._curves = PchipInterpolator(np.log(coherences), np.stack(both, axis=1))

    def at(self, coherence: float) -> Array:
        """Lapses included."""
        height, lapse = self._curves(np.log(coherence))
        accuracy = ndtr(ndtri(self._chance) + _LINEAR_BELOW * np.sinh(height))
        return (1 - lapse) * accuracy + lapse * self._chance

    def threshold(self) -> float:
        """The coherence at which a single curve first reaches 81.6%.

        It is 0 if that is below the lowest known coherence, and infinite if above the highest.
        """
        from scipy.optimize import brentq

        def excess(coherence: float) -> float:
            return self.at(coherence).item() - THRESHOLD_ACCURACY

        for level, coherence in enumerate(self._coherences):
            if excess(coherence) >= 0:
                return brentq(excess, self._coherences[level - 1], coherence) if level else 0.0
        return np.inf
