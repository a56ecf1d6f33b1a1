"""Evidence whose likelihood is the density of decoded directions, with or without noise."""

from collections.abc import Mapping, Sequence
from functools import partial
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from likelihoods.curves import Curves, shifted
from likelihoods.evidence import GROUPS, JACKKNIFE, BankEvidence, Scene, Source, add_source
from likelihoods.interpolation import interpolate
from likelihoods.motion_energy.bank import MotionEnergyBank
from likelihoods.motion_energy.density import Density
from likelihoods.motion_energy.noise import NOISE
from likelihoods.parameter import from_scale, to_scale
from motionsim.circular import BINS, Array, log_normalise

_NOISE_NODES = np.linspace(0, to_scale(NOISE, NOISE.most), 26)
# A posterior's mean or mode moves too fast with the coherence for percepts to be blended between
# a bank's rungs. So the densities are interpolated first, onto a ladder this many times finer.
_SUBDIVISIONS = 6


class _Decoded(NamedTuple):
    """The directions that were decoded from one stimulus."""

    key: tuple[str, float]
    """The bank's checksum, and the coherence."""
    counts: Array
    """(level of noise, group of samples, bin)."""
    baseline: float
    smoothing: float | None


@cached(LRUCache(2_000), lambda decoded, node: (decoded.key, node), Lock())
def _density(decoded: _Decoded, node: int) -> Density:
    return Density(decoded.counts[node].sum(axis=0, dtype=float), decoded.smoothing)


@cached(LRUCache(20_000), lambda decoded, *others: (decoded.key, *others), Lock())
def _at_node(decoded: _Decoded, node: int, left_out: int | None) -> Array:
    """The log density at one level of noise, perhaps without one group of the samples."""
    if left_out is None:
        return _density(decoded, node).log_masses
    kept = np.delete(decoded.counts[node], left_out, axis=0)
    return _density(decoded, node).refit(kept.sum(axis=0, dtype=float))


def _log_density(decoded: _Decoded, noise: float | None, scene: Scene) -> Array:
    """The log density at any noise, up to a constant."""
    _, coherence = decoded.key
    if coherence == 0 or not np.ptp(decoded.counts[0]):
        return np.zeros(BINS)
    if noise is None:
        return _at_node(decoded, 0, scene.replicate)
    noise = min(noise * scene.noise_unit / decoded.baseline, NOISE.most)
    nodes, weights = interpolate(_NOISE_NODES, to_scale(NOISE, noise))
    logs = [_at_node(decoded, node, scene.replicate) for node in nodes[:, 0].tolist()]
    return weights[:, 0] @ np.array(logs)


class DecodedEvidence(BankEvidence):
    error_scale = JACKKNIFE

    def __init__(self, noise_levels: tuple[float, ...], banks: Any) -> None:
        self._noise_levels = noise_levels
        super().__init__(banks)

    @cached(LRUCache(16), lambda self, bank: (bank.checksum, self._noise_levels), Lock())
    def summarise(self, bank: MotionEnergyBank) -> Sequence[_Decoded]:
        bank._check_rotatable()
        histograms = bank._histograms(self._noise_levels, GROUPS).astype(np.float32)
        smoothing = bank.settings["filters"]["smoothing"]
        return [
            _Decoded((bank.checksum, coherence), counts, bank.baseline, smoothing)
            for coherence, counts in zip(bank.coherences.tolist(), histograms, strict=True)
        ]

    def curves(self, scene: Scene, values: Mapping[str, Any]) -> Curves:
        rungs, index, weights = scene.rungs
        noise = values.get(NOISE.name)
        logs = np.array([_log_density(self.summary(rung), noise, scene) for rung in rungs])
        return shifted(log_normalise(np.einsum("as,asb->sb", weights, logs[index])))


add_source(
    Source(
        "motion-energy",
        partial(DecodedEvidence, (0.0,)),
        bank=MotionEnergyBank,
        subdivisions=_SUBDIVISIONS,
    )
)
add_source(
    Source(
        "motion-energy+noise",
        partial(DecodedEvidence, tuple(from_scale(NOISE, _NOISE_NODES))),
        (NOISE,),
        MotionEnergyBank,
        subdivisions=_SUBDIVISIONS,
        nests={"motion-energy": {"noise": 0}},
    )
)
