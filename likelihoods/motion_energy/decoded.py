"""Evidence whose likelihood is the density of decoded directions, with or without noise."""

from collections.abc import Sequence
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from likelihoods.curves import Curves, shifted
from likelihoods.evidence import GROUPS, BankEvidence, Source, Stimulus, add_source
from likelihoods.interpolation import stencil
from likelihoods.ladder import steps
from likelihoods.motion_energy.bank import MotionEnergyBank
from likelihoods.motion_energy.density import Density
from likelihoods.motion_energy.noise import NOISE
from likelihoods.parameter import from_scale, to_scale
from motionsim.circular import BINS, Array, log_normalise

_NODES = np.linspace(0, to_scale(NOISE, NOISE.most), 26)


class DecodedEvidence(BankEvidence):
    error_scale = (GROUPS - 1) / np.sqrt(GROUPS)  # the jackknife's

    def __init__(self, noise_levels: tuple[float, ...], banks: Any) -> None:
        self._noise_levels = noise_levels
        self._baselines = {changes: bank.baseline for changes, bank in banks.items()}
        super().__init__(banks)

    @cached(LRUCache(16), lambda self, bank: (bank.checksum, self._noise_levels), Lock())
    def summarise(self, bank: MotionEnergyBank) -> Sequence[Any]:
        bank._check_rotatable()
        counts = bank._histograms(self._noise_levels, GROUPS).astype(np.float32)
        return [(bank.checksum, each, bank.settings["filters"]["smoothing"]) for each in counts]

    def _place(self, stimulus: Stimulus, node: int) -> tuple[Any, ...]:
        return self.summaries[stimulus][0], stimulus.coherence, node

    @cached(LRUCache(2_000), _place, Lock())
    def _density(self, stimulus: Stimulus, node: int) -> Density:
        _, counts, smoothing = self.summaries[stimulus]
        return Density(counts[node].sum(axis=0, dtype=float), smoothing)

    @cached(LRUCache(20_000), lambda self, *at: (*self._place(*at), self.group), Lock())
    def _log_density(self, stimulus: Stimulus, node: int) -> Array:
        density = self._density(stimulus, node)
        if self.group is None:
            return density.log_masses
        kept = np.delete(self.summaries[stimulus][1][node], self.group, axis=0)
        return density.refit(kept.sum(axis=0, dtype=float))

    def nodes(self, stimulus: Stimulus) -> list[tuple[Stimulus, float]]:
        # A posterior's mean or mode moves too fast with the coherence for percepts to be blended
        # between a bank's rungs. So densities are interpolated, onto a much finer ladder.
        if len(rungs := super().nodes(stimulus)) == 1:
            return rungs
        found = steps(stimulus.coherence, self._coherences[stimulus.changes][1])
        return [(Stimulus(coherence, stimulus.changes), weight) for coherence, weight in found]

    def _with_noise(self, rung: Stimulus, noise: float | None) -> Array:
        """The log density at one of a bank's coherences, up to a constant."""
        if rung.coherence == 0 or not np.ptp(self.summaries[rung][1][0]):
            return np.zeros(BINS)
        if noise is None:
            return self._log_density(rung, 0)
        noise = min(noise * (self.unit / self._baselines[rung.changes]), NOISE.most)
        first, weights = stencil(float(to_scale(NOISE, noise)) / _NODES[1], len(_NODES))
        return weights @ np.array([self._log_density(rung, int(first) + step) for step in range(4)])

    def curves(self, stimuli: Sequence[Stimulus], shares: Array, **values: Any) -> Curves:
        logs = np.zeros((len(stimuli), BINS))
        for at, noise in enumerate(np.broadcast_to(np.array(values.get("noise")), len(stimuli))):
            for rung, weight in super().nodes(stimuli[at]):
                logs[at] += weight * self._with_noise(rung, noise)
        return shifted(log_normalise(logs))


add_source(Source("motion-energy", partial(DecodedEvidence, (0.0,)), bank=MotionEnergyBank))
add_source(
    Source(
        "motion-energy+noise",
        partial(DecodedEvidence, tuple(from_scale(NOISE, _NODES))),
        (NOISE,),
        MotionEnergyBank,
        nests={"motion-energy": {"noise": 0}},
    )
)
