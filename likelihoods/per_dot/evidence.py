"""Evidence whose curves are those of a per-dot bank's stimuli."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from likelihoods.curves import Curves, FlatCurves, SampledCurves
from likelihoods.evidence import GROUPS, BankEvidence, Evidence, Source, Stimulus, add_source
from likelihoods.parameter import Parameter
from likelihoods.per_dot.bank import PerDotBank, sampled_curves

_ROUGH_SAMPLES = 1000
_KEPT_CURVES = 24  # rough ones: the four nodes around a κ, for each of six stimuli


class PerDotEvidence(BankEvidence):
    error_scale = 1 / np.sqrt(GROUPS)

    def summarise(self, bank: PerDotBank) -> Sequence[Any]:
        return list(zip(*bank._dots, strict=True))

    def rough(self) -> Evidence:
        first = {
            stimulus: tuple(each[:_ROUGH_SAMPLES] for each in dots)
            for stimulus, dots in self.summaries.items()
        }
        return self.with_(key=f"{self.key} rough", summaries=first, tabulated=True)

    def _curves(self, stimulus: Stimulus, kappa: float) -> SampledCurves:
        dots = self.summaries[stimulus]
        if self.group is not None:
            dots = (np.array_split(each, GROUPS)[self.group] for each in dots)
        draws, signal_counts = dots
        return sampled_curves(draws, signal_counts, stimulus.coherence, kappa, self.tabulated)

    _kept = cached(LRUCache(_KEPT_CURVES), lambda self, *at: (self.key, *at), Lock())(_curves)

    def curves_of(self, stimulus: Stimulus, *_: Any, **values: Any) -> Curves:
        if stimulus.coherence == 0 or values["kappa_dot"] == 0:
            return FlatCurves()
        return (self._kept if self.tabulated else self._curves)(
            stimulus, float(values["kappa_dot"])
        )


_KAPPA = Parameter("kappa_dot", (0.9, 2), (0.1, 200), node_spacing=0.45, unit="concentration")
add_source(Source("per-dot", PerDotEvidence, (_KAPPA,), PerDotBank, warps=False))
