"""Evidence whose curves are those of a per-dot bank's stimuli."""

from collections.abc import Mapping, Sequence
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from likelihoods.curves import Curves, FlatCurves, SeparateCurves
from likelihoods.evidence import GROUPS, BankEvidence, Scene, Source, add_source
from likelihoods.parameter import Parameter
from likelihoods.per_dot.bank import PerDotBank, sampled_curves
from motionsim.circular import Array

_KAPPA = Parameter("kappa_dot", (0.9, 2), (0.1, 200), node_spacing=0.45, unit="concentration")
_FEW_SAMPLES = 1000
_KEPT_CURVES = 24  # the four nodes of a table around a κ, for each of six stimuli


class _Samples(NamedTuple):
    """The random numbers of a bank's stimuli at one coherence."""

    checksum: str
    coherence: float
    draws: Array
    signal_counts: Array

    def curves(self, kappa: float, chosen: Array | slice, rough: bool = False) -> Curves:
        draws, signal_counts = self.draws[chosen], self.signal_counts[chosen]
        return sampled_curves(draws, signal_counts, self.coherence, kappa, rough)


@cached(LRUCache(_KEPT_CURVES), lambda some, kappa: (some.checksum, some.coherence, kappa), Lock())
def _curves_of_few(samples: _Samples, kappa: float) -> Curves:
    return samples.curves(kappa, slice(_FEW_SAMPLES), rough=True)


def _curves(samples: _Samples, kappa: float, scene: Scene) -> Curves:
    if samples.coherence == 0 or kappa == 0:
        return FlatCurves()
    if scene.few_samples:
        return _curves_of_few(samples, kappa)
    if scene.replicate is None:
        return samples.curves(kappa, slice(None))
    groups = np.array_split(np.arange(len(samples.draws)), GROUPS)
    return samples.curves(kappa, groups[scene.replicate])


class PerDotEvidence(BankEvidence):
    error_scale = 1 / np.sqrt(GROUPS)  # each replicate is one group alone

    def summarise(self, bank: PerDotBank) -> Sequence[_Samples]:
        levels = zip(bank.coherences.tolist(), *bank._dots, strict=True)
        return [_Samples(bank.checksum, *level) for level in levels]

    def curves(self, scene: Scene, values: Mapping[str, Any]) -> Curves:
        kappa = float(values[_KAPPA.name])
        return SeparateCurves(
            [_curves(self.summary(stimulus), kappa, scene) for stimulus in scene.stimuli]
        )


add_source(
    Source(
        "per-dot",
        PerDotEvidence,
        (_KAPPA,),
        PerDotBank,
        curves="samples",
        settings=("dots.count", "dots.density", "dots.density_per_second"),
    )
)
