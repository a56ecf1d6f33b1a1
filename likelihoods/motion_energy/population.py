"""Evidence from the whole population: every channel's vector, weighed as well as can be."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from likelihoods.curves import Curves, FlatCurves
from likelihoods.evidence import (
    GROUPS,
    BankEvidence,
    Changes,
    Source,
    Stimulus,
    add_source,
)
from likelihoods.motion_energy.bank import MotionEnergyBank
from likelihoods.motion_energy.moments import Moments, best_weights, channel_vectors, memberships
from likelihoods.motion_energy.noise import NOISE
from likelihoods.vector import Clouds, RingEvidence, ring_curves
from motionsim import InputError
from motionsim.circular import Array


class PopulationEvidence(BankEvidence, RingEvidence):
    """The observer takes each stimulus's vector to be Gaussian. Where it is not, the vectors that
    the observer meets come from a mixture of Gaussians with the same mean and variances."""

    error_scale = (GROUPS - 1) / np.sqrt(GROUPS)  # the jackknife's

    def __init__(self, banks: Mapping[Changes, Any]) -> None:
        filters, *others = (bank.settings["filters"] for bank in banks.values())
        if any(other != filters for other in others):
            raise InputError("One observer has one set of filters, but the banks' filters differ.")
        self._directions = filters["directions"]
        super().__init__(banks)

    def summarise(self, bank: MotionEnergyBank) -> Sequence[Moments]:
        """For each coherence, moments (group of samples, component)."""
        bank._check_rotatable(with_decoder=False)
        vectors = bank._each(channel_vectors) * bool(bank.settings["dots"]["speed"])
        whole = _stacked([Moments.of(each, np.ones((1, len(each)))).total(0) for each in vectors])
        weights = best_weights(whole, np.ones(len(vectors)), 0)
        return [
            _stacked([Moments.of(each[g::GROUPS], shares[:, g::GROUPS]) for g in range(GROUPS)])
            for each in vectors
            for shares in [memberships(each, weights)]
        ]

    def _mixture(self, stimulus: Stimulus) -> Moments:
        kept = np.arange(GROUPS) != self.group
        return Moments(*(each[kept].sum(axis=0) for each in self.summaries[stimulus]))

    def noise_variance(self, noise: float) -> float:
        """On either axis of each channel's vector."""
        return (noise * self.unit) ** 2 * self._directions / 2

    def read_out(
        self, stimuli: Sequence[Stimulus], shares: Array, noise: float
    ) -> tuple[Array, Clouds, tuple[Clouds, Array]]:
        """The channels' weights, each stimulus's Gaussian, and its mixture with its shares."""
        mixtures, variance = [self._mixture(each) for each in stimuli], self.noise_variance(noise)
        whole = _stacked([mixture.total(0) for mixture in mixtures])
        weights = best_weights(whole, shares, variance)
        most = max(len(mixture.count) for mixture in mixtures)
        padded = _stacked(
            [Moments(*(each[np.arange(most) % len(each)] for each in m)) for m in mixtures]
        )
        parts = padded.count * (np.arange(most) < np.array([[len(m.count)] for m in mixtures]))
        parts /= parts.sum(axis=1, keepdims=True)
        return (
            weights,
            _alive(whole.clouds(weights, variance)),
            (_alive(padded.clouds(weights, variance)), parts),
        )

    def curves(self, stimuli: Sequence[Stimulus], shares: Array, **values: Any) -> Curves:
        """`shown`, if among the values, has the channels' vectors on each trial."""
        weights, believed, actual = self.read_out(stimuli, shares, values["noise"])
        if not weights.any():
            return FlatCurves(len(stimuli))
        if "shown" not in values:
            return ring_curves(believed, shares, self.spacing, actual)
        spread = np.sqrt(self.noise_variance(values["noise"]) * weights @ weights)
        shown = values["shown"] @ weights, spread
        return ring_curves(believed, shares, self.spacing, actual, shown)


def _stacked(moments: Sequence[Moments]) -> Moments:
    return Moments(*map(np.array, zip(*moments, strict=True)))


def _alive(clouds: Clouds) -> Clouds:
    """Still dots without noise give no vector. Any round cloud at the origin says as little."""
    dead = (clouds.along == 0) | (clouds.across == 0)
    size = 1e-3 * clouds.across.max() or 1.0
    return Clouds(
        clouds.mean, np.where(dead, size, clouds.along), np.where(dead, size, clouds.across)
    )


add_source(
    Source(
        "population",
        PopulationEvidence,
        (NOISE,),
        MotionEnergyBank,
        reads_dots=True,
        coupled=True,
    )
)
