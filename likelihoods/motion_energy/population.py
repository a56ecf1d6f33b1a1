"""Evidence from the whole population: every channel's vector, weighed as well as can be."""

from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from likelihoods.curves import Curves, FlatCurves
from likelihoods.evidence import GROUPS, JACKKNIFE, BankEvidence, Scene, Source, add_source
from likelihoods.motion_energy.bank import MotionEnergyBank
from likelihoods.motion_energy.moments import Moments, best_weights, channel_vectors, memberships
from likelihoods.motion_energy.noise import NOISE
from likelihoods.stimulus import Changes
from likelihoods.vector import Clouds, ring_curves
from motionsim import InputError
from motionsim.circular import Array

_CLEARLY = 0.25  # standard deviations, which a small bank's own error does not reach


class Reading(NamedTuple):
    """How an observer reads the filters, and what that gives for each stimulus."""

    weights: Array
    """Of each channel."""
    believed: Clouds
    """The Gaussian that the observer takes each stimulus's vector to follow."""
    actual: tuple[Clouds, Array]
    """The mixture that it really follows, as (stimulus, component), and the components' shares."""
    spread: float
    """The standard deviation that the observer's own noise gives the vector."""


class PopulationEvidence(BankEvidence):
    """The observer takes each stimulus's vector to be Gaussian. Where it is not, the vectors that
    the observer meets come from a mixture of Gaussians with the same mean and variances."""

    error_scale = JACKKNIFE

    def __init__(self, banks: Mapping[Changes, Any]) -> None:
        filters, *others = (bank.settings["filters"] for bank in banks.values())
        if any(other != filters for other in others):
            raise InputError("One observer has one set of filters, but the banks' filters differ.")
        self._directions = filters["directions"]
        super().__init__(banks)

    @cached(LRUCache(64), lambda self, bank: bank.checksum, Lock())
    def summarise(self, bank: MotionEnergyBank) -> Sequence[Moments]:
        """For each coherence, moments as (group of samples, component)."""
        bank._check_rotatable(with_decoder=False)
        vectors = bank._each(channel_vectors)
        if not bank.settings["dots"]["speed"]:  # still dots give only rounding errors
            vectors[:] = 0
        return [_by_group(of_coherence) for of_coherence in vectors]

    @cached(LRUCache(64), lambda self, scene: (self.key, *scene.stimuli, scene.replicate), Lock())
    def _moments(self, scene: Scene) -> tuple[Moments, Moments, Array]:
        """Each stimulus's moments, those of its components, and the components' shares."""
        kept = np.arange(GROUPS) != scene.replicate
        mixtures = [
            Moments(*(sums[kept].sum(axis=0) for sums in self.summary(stimulus)))
            for stimulus in scene.stimuli
        ]
        # A mixture with fewer components than the others repeats them, with a share of 0.
        sizes = np.array([len(mixture.count) for mixture in mixtures])
        places = np.arange(sizes.max())
        components = _stacked(
            [Moments(*(sums[places % len(sums)] for sums in mixture)) for mixture in mixtures]
        )
        counts = np.where(places < sizes[:, None], components.count, 0)
        whole = _stacked([mixture.total(0) for mixture in mixtures])
        return whole, components, counts / counts.sum(axis=1, keepdims=True)

    def read(self, scene: Scene, noise: float) -> Reading:
        whole, components, shares = self._moments(scene)
        variance = (noise * scene.noise_unit) ** 2 * self._directions / 2  # on either axis
        weights = best_weights(whole, scene.shares, variance)
        return Reading(
            weights,
            _alive(whole.clouds(weights, variance)),
            (_alive(components.clouds(weights, variance)), shares),
            np.sqrt(variance * weights @ weights),
        )

    def _check_new_stimuli(self, scene: Scene, believed: Clouds) -> None:
        """With almost no noise, the best weights set similar channels against each other.

        On a stimulus that they were not chosen for, they can then give the opposite direction.
        """
        whole = self._moments(scene)[0]
        means = whole.along / whole.count[:, None]
        as_expected = means @ (scene.shares @ means) > 0
        is_new = (scene.shares == 0) & [stimulus.coherence > 0 for stimulus in scene.stimuli]
        if (is_new & as_expected & (believed.mean < -_CLEARLY * believed.along)).any():
            raise InputError(
                "This observer's weights are tuned so finely to the stimuli that it was fitted to "
                "that they read a new one backwards, as happens when noise is near 0. Fit it with "
                "filters that are more precise than the person, or with --bound noise=0.02:30."
            )

    def curves(self, scene: Scene, values: Mapping[str, Any]) -> Curves:
        weights, believed, actual, spread = self.read(scene, values[NOISE.name])
        if not weights.any():
            return FlatCurves(len(scene.stimuli))
        self._check_new_stimuli(scene, believed)
        shown = None if scene.shown is None else (scene.shown @ weights, spread)
        return ring_curves(believed, scene.shares, scene.ring_spacing, actual, shown)


def _by_group(vectors: Array) -> Moments:
    """The moments of one stimulus's vectors (sample, channel), as (group, component)."""
    whole = Moments.of(vectors, np.ones((1, len(vectors))))
    shares = memberships(vectors, best_weights(whole, np.ones(1), 0))
    groups = (slice(group, None, GROUPS) for group in range(GROUPS))
    return _stacked([Moments.of(vectors[group], shares[:, group]) for group in groups])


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
        curves="rings",
        reads_dots=True,
        expects=True,
    )
)
