"""Evidence whose curves are those of a per-dot bank's stimuli."""

from collections.abc import Sequence
from threading import Lock
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from likelihoods.curves import Curves, FlatCurves, SampledCurves
from likelihoods.evidence import GROUPS, BankEvidence, Evidence, Source, Stimulus, add_source
from likelihoods.parameter import Parameter
from likelihoods.per_dot.bank import PerDotBank, log_likelihoods

_ROUGH_SAMPLES = 1000
_KEPT_BYTES = 80e6  # of curves that outlive a fit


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

    @cached(
        LRUCache(_KEPT_BYTES, lambda curves: min(curves.log_curves.nbytes, _KEPT_BYTES / 4)),
        lambda self, *at: (self.key, *at),
        Lock(),
    )
    def _all(self, stimulus: Stimulus, kappa: float) -> SampledCurves:
        draws, signal_counts = self.summaries[stimulus]
        log_curves = log_likelihoods(draws, signal_counts, stimulus.coherence, kappa)
        return SampledCurves(log_curves, rough=self.tabulated)

    def curves_of(self, stimulus: Stimulus, *_: Any, **values: Any) -> Curves:
        if stimulus.coherence == 0 or values["kappa_dot"] == 0:
            return FlatCurves()
        curves = self._all(stimulus, float(values["kappa_dot"]))
        if self.group is None:
            return curves
        return SampledCurves(np.array_split(curves.log_curves, GROUPS, axis=1)[self.group].copy())


_KAPPA = Parameter("kappa_dot", (0.9, 2), (0.1, 200), node_spacing=0.45, unit="concentration")
add_source(Source("per-dot", PerDotEvidence, (_KAPPA,), PerDotBank, warps=False))
