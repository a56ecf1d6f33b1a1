"""Evidence whose likelihood is the density of decoded directions, with or without noise."""

from collections.abc import Hashable, Sequence
from copy import copy

import numpy as np

from likelihoods.curves import ShiftedCurves
from likelihoods.evidence import GROUPS, Evidence, von_mises_curves
from likelihoods.interpolation import stencil
from likelihoods.motion_energy.density import Density
from motionsim.circular import Array, log_normalise

# Noise is a standard deviation, as a share of the mean response to incoherent dots.
NOISE_SCALE, MOST_NOISE = 0.01, 30.0
_NODES = np.linspace(0, np.arcsinh(MOST_NOISE / NOISE_SCALE), 26)
NOISE_LEVELS = NOISE_SCALE * np.sinh(_NODES)

_densities: dict[tuple[str, int, int], Density] = {}  # these outlive a task on a worker
_refits: dict[tuple[str, int, int, int], Array] = {}


class DecodedEvidence(Evidence):
    error_scale = (GROUPS - 1) / np.sqrt(GROUPS)  # the jackknife's

    def __init__(self, key: str, coherences: Array, counts: Array, smoothing: float | None) -> None:
        """`counts` is (coherence, noise level, group of samples, bin)."""
        self.key, self.coherences = key, coherences
        self.parameter = "noise" if counts.shape[1] > 1 else None
        self._counts, self._smoothing = counts.astype(np.float32), smoothing
        self._flat = np.ptp(counts, axis=(1, 2, 3)) == 0
        self._left_out: int | None = None

    def _log_density(self, level: int, node: int) -> Array:
        place, counts = (self.key, level, node), self._counts[level, node]
        if len(_densities) + len(_refits) > 20_000:
            _densities.clear()
            _refits.clear()
        if (density := _densities.get(place)) is None:
            density = _densities[place] = Density(counts.sum(axis=0, dtype=float), self._smoothing)
        if self._left_out is None:
            return density.log_masses
        if (refit := _refits.get((*place, self._left_out))) is None:
            kept = np.delete(counts, self._left_out, axis=0).sum(axis=0, dtype=float)
            refit = _refits[*place, self._left_out] = density.refit(kept)
        return refit

    def curves(self, coherence: Hashable, value: float) -> ShiftedCurves:
        level = self.level(coherence)
        if coherence == 0 or self._flat[level]:
            return von_mises_curves(0)
        if not self.parameter:
            return ShiftedCurves(self._log_density(level, 0))
        first, weights = stencil(np.arcsinh(value / NOISE_SCALE) / _NODES[1], len(_NODES))
        nodes = [self._log_density(level, first + step) for step in range(4)]
        return ShiftedCurves(log_normalise(weights @ np.array(nodes)))

    def replicates(self) -> Sequence[Evidence]:
        replicates = [copy(self) for _ in range(GROUPS)]
        for group, replicate in enumerate(replicates):
            replicate._left_out = group
        return replicates
