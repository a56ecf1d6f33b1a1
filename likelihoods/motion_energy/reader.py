"""The population observer's read-out, for use in other people's models."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import ndtr

from likelihoods.evidence import Scene
from likelihoods.motion_energy.bank import MotionEnergyBank
from likelihoods.motion_energy.moments import channel_vectors
from likelihoods.motion_energy.population import PopulationEvidence
from likelihoods.stimulus import Stimulus
from likelihoods.thresholds import AccuracyCurve
from likelihoods.vector import log_mixture
from motionsim import Dots, InputError
from motionsim.circular import BINS, COS, SIN, Array, log_normalise
from motionsim.filtering.decoders import checked_responses

if TYPE_CHECKING:
    import pandas as pd

_AT_ONCE = 2000


class Population:
    """How a `+population` observer reads the filters: its weights, likelihoods and threshold.

    Args:
        bank: The stimuli that the observer is used to, and its filters.
        noise: The standard deviation added to every response, as a share of `noise_unit`.
        shares: How often it meets each of the bank's coherences. By default, equally often.
        noise_unit: By default, the bank's mean response to incoherent dots. Give the same one for
            each bank when you compare stimuli.

    Example:
        >>> from likelihoods import motion_energy_bank
        >>> bank = motion_energy_bank(samples=500)
        >>> dots = bank.dots.simulate(coherence=0.24, direction=90, samples=3)
        >>> Population(bank, noise=0.05).log_likelihoods(dots).shape
        (3, 360)
    """

    def __init__(
        self,
        bank: MotionEnergyBank,
        noise: float = 0.0,
        shares: Sequence[float] | None = None,
        noise_unit: float | None = None,
    ) -> None:
        if not isinstance(bank, MotionEnergyBank):
            raise InputError(f"A population is read from a motion-energy bank, not from {bank!r}.")
        often = np.ones(len(bank.coherences)) if shares is None else np.asarray(shares, float)
        if often.shape != bank.coherences.shape or not (
            often.min() >= 0 and 0 < often.sum() < np.inf
        ):
            raise InputError(
                f"Expected a share, 0 or more, for each of {len(bank.coherences)} coherences."
            )
        unit = bank.baseline if noise_unit is None else noise_unit
        if not (0 <= noise < np.inf and 0 <= unit < np.inf):
            raise InputError(f"The noise is {noise:g} of {unit:g}; expected numbers, 0 or more.")
        self.bank, self.noise, self._shares = bank, noise, often / often.sum()
        stimuli = [Stimulus(coherence) for coherence in bank.coherences.tolist()]
        reading = PopulationEvidence({(): bank}).read(Scene(stimuli, self._shares, unit), noise)
        self._weights, self._believed, self._actual, self._spread = reading

    @property
    def weights(self) -> Array:
        """The weight of each channel's vector, as (spatial frequency, temporal frequency)."""
        return self._weights.reshape(self.bank._shape[1:])

    def vectors(self, stimuli: Dots | Array, seed: int | None = None) -> Array:
        """The evidence: the weighted sum of the channels' population vectors.

        Args:
            stimuli: Any dots, or responses such as `bank.responses[0, :10]`.
            seed: If given, the noise is drawn and added. Otherwise the vectors are those that it
                would be added to.

        Returns:
            A complex number for each stimulus, whose angle is its direction.
        """
        responses = (
            self.bank.filters.respond(stimuli) if isinstance(stimuli, Dots) else np.asarray(stimuli)
        )
        if responses.shape[-3:] != self.bank._shape:
            raise InputError(f"Expected dots, or responses whose shape ends in {self.bank._shape}.")
        vectors = channel_vectors(checked_responses(responses)) @ self._weights
        if seed is None:
            return vectors
        noise = np.random.default_rng(seed).normal(0, self._spread, (*vectors.shape, 2))
        return vectors + noise @ [1, 1j]

    def log_likelihoods(self, stimuli: Dots | Array, seed: int | None = None) -> Array:
        """The likelihood of each direction, for an observer who is not told the coherence.

        Args:
            stimuli: As for `vectors`.
            seed: As for `vectors`.

        Returns:
            Natural logarithms as (stimulus, degree). Each stimulus's likelihoods sum to 1.
        """
        vectors = np.asarray(self.vectors(stimuli, seed))
        pieces = np.split(vectors.ravel(), range(_AT_ONCE, vectors.size, _AT_ONCE))
        turned = (np.outer(piece, COS - 1j * SIN) for piece in pieces)
        logs = [log_mixture(self._believed, self._shares, v.real, v.imag) for v in turned]
        return log_normalise(np.concatenate(logs)).reshape(*vectors.shape, BINS)

    def summary(self) -> "pd.DataFrame":
        """For each coherence: the vector's `mean` and its standard deviations `along` and `across`
        the motion, and the `accuracy` of choices between opposite directions, before lapses."""
        import pandas as pd

        clouds, parts = self._actual
        accuracy = (parts * ndtr(clouds.mean / clouds.along)).sum(axis=1)
        return pd.DataFrame(
            {"coherence": self.bank.coherences, **self._believed._asdict(), "accuracy": accuracy}
        )

    def threshold(self, lapse: float = 0.0) -> float:
        """The coherence at which choices between opposite directions are 81.6% right.

        Args:
            lapse: The share of trials on which the observer guesses.

        Returns:
            A coherence from 0 to 1, or NaN if it lies outside the bank's coherences.
        """
        if not 0 <= lapse <= 1:
            raise InputError(f"The lapse rate is {lapse:g}; expected a number from 0 to 1.")
        shown = self.summary().query("coherence > 0")
        if len(shown) < 2:
            return np.nan
        coherences, accuracies = shown["coherence"].to_numpy(), shown["accuracy"].to_numpy()
        threshold = AccuracyCurve(coherences, accuracies, lapse, 0.5).threshold()
        return threshold if 0 < threshold < np.inf else np.nan
