"""The per-dot likelihood: a product over dots of c·V(e; θ, κ) + (1 − c)/360.

The bank stores each dot's random number, not its curves. Curves at any κ then follow exactly from
the same numbers, so a fit over κ is smooth and repeatable.
"""

from collections import OrderedDict
from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from likelihoods.bank import PAPER_COHERENCES, Bank, checked_levels, chunks, precision
from likelihoods.curves import Curves, SampledCurves
from likelihoods.evidence import FAINTEST_KAPPA, GROUPS, Evidence, von_mises_curves
from likelihoods.store import cached_bank
from motionsim import DotField
from motionsim._support import limits
from motionsim._support.jit import kernel
from motionsim.circular import BINS, DEGREES, Array, log_von_mises, von_mises, wrap
from motionsim.parallel import run
from motionsim.stimuli.dots import random_stream

if TYPE_CHECKING:
    import pandas as pd

SAMPLES = 4_000
KAPPAS = (0.1, 0.2, 0.5, 1, 1.5, 2, 3, 5, 10, 20, 50, 100, 200)
"""Where the bank lists likelihood peaks, for inspection."""
_QUANTILES = 2**16
_ROUGH_SAMPLES = 1000
_KEPT = {False: 3, True: 40}  # sets of curves, full and rough, that outlive a fit
_kept: dict[bool, OrderedDict[Hashable, SampledCurves]] = {
    False: OrderedDict(),
    True: OrderedDict(),
}


@kernel
def _histograms(draws: Array, signal_counts: Array, bin_of_quantile: Array) -> Array:
    counts = np.zeros((len(draws), BINS), np.float32)
    for sample in range(len(draws)):
        own = counts[sample]
        for draw in draws[sample, : signal_counts[sample]]:
            own[bin_of_quantile[draw]] += 1
        for draw in draws[sample, signal_counts[sample] :]:
            own[draw] += 1
    return counts


def log_likelihoods(draws: Array, signal_counts: Array, coherence: float, kappa: float) -> Array:
    """(bin, sample), with each sample's peak at 0."""
    kappa, coherence = max(kappa, FAINTEST_KAPPA), max(coherence, FAINTEST_KAPPA)
    edges = np.rint(np.cumsum(von_mises(BINS // 2, kappa)) * _QUANTILES).astype(int)
    bins = np.roll(np.arange(BINS, dtype=np.uint16), BINS // 2)
    bin_of_quantile = np.repeat(bins, np.diff(edges, prepend=0))
    with np.errstate(divide="ignore"):
        log_kernel = np.logaddexp(
            np.log(coherence * BINS) + log_von_mises(0, kappa), np.log1p(-coherence)
        )
    # Convolve the dots' histogram with the kernel, in the few harmonics that the kernel has.
    gain = np.fft.rfft(log_kernel).real[1:] * (2 / BINS)
    gain[-1] /= 2
    orders = np.flatnonzero(np.abs(gain) > 1e-7 * np.abs(gain).max())
    angles = np.radians(np.outer(DEGREES, orders + 1))
    waves = np.hstack([np.cos(angles), np.sin(angles)]).astype(np.float32)
    pieces = [slice(start, start + 256) for start in range(0, len(draws), 256)]
    harmonics = np.vstack(
        [_histograms(draws[part], signal_counts[part], bin_of_quantile) @ waves for part in pieces]
    )
    curves = (waves * np.tile(gain[orders], 2).astype(np.float32)) @ harmonics.T
    curves -= curves.max(axis=0)
    return curves


class PerDotEvidence(Evidence):
    parameter = "kappa_dot"
    error_scale = 1 / np.sqrt(GROUPS)

    def __init__(self, key: str, coherences: Array, draws: Array, signal_counts: Array) -> None:
        self.key, self.coherences = key, coherences
        self._draws, self._signal_counts = draws, signal_counts
        self._group: int | None = None
        self._rough = False

    def rough(self) -> Evidence:
        dots = self._draws[:, :_ROUGH_SAMPLES], self._signal_counts[:, :_ROUGH_SAMPLES]
        rough = copy(self)
        rough.key, rough._rough, (rough._draws, rough._signal_counts) = (
            self.key + "+rough",
            True,
            dots,
        )
        return rough

    def is_tabulated(self, coherence: Hashable) -> bool:
        return self._rough and coherence != 0

    def curves(self, coherence: Hashable, value: float) -> Curves:
        level = self.level(coherence)
        if coherence == 0:
            return von_mises_curves(0)
        assert self.coherences is not None
        place, kept = (self.key, level, float(value)), _kept[self._rough]
        if (curves := kept.pop(place, None)) is None:
            dots = self._draws[level], self._signal_counts[level]
            curves = SampledCurves(
                log_likelihoods(*dots, self.coherences[level], value), self._rough
            )
        kept[place] = curves
        while len(kept) > _KEPT[self._rough]:
            kept.popitem(last=False)
        if self._group is None:
            return curves
        return SampledCurves(np.array_split(curves.log_curves, GROUPS, axis=1)[self._group].copy())

    def replicates(self) -> Sequence[Evidence]:
        replicates = [copy(self) for _ in range(GROUPS)]
        for group, replicate in enumerate(replicates):
            replicate._group = group
        return replicates


class PerDotBank(Bank):
    """`evidence` is the likelihood's peak in degrees, as (coherence, κ in `KAPPAS`, sample)."""

    kind = "per-dot"

    @cached_property
    def _dots(self) -> tuple[Array, Array]:
        with self._reopened() as file:
            return file["draws"][:], file["signal_count"][:]

    def source(self, noise: bool = False) -> Evidence:
        return PerDotEvidence(self.checksum, self.coherences, *self._dots)

    def log_likelihoods(
        self, coherence: float, kappa: float = 1.5, samples: int | None = None
    ) -> Array:
        level = self.source().level(coherence)
        draws, signal_counts = (each[level, :samples] for each in self._dots)
        return log_likelihoods(draws, signal_counts, coherence, kappa).T

    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(
            {"coherence": coherence, "kappa_dot": kappa, **precision(peaks)}
            for coherence, by_kappa in zip(self.coherences, self.evidence, strict=True)
            for kappa, peaks in zip(KAPPAS, by_kappa, strict=True)
        )


def _simulate(count: int, coherence: float, seed: int, part: slice) -> tuple[Array, Array, Array]:
    generator = np.random.default_rng(random_stream(seed, coherence, 2, part.start))
    shape = part.stop - part.start, count
    signal_counts = generator.binomial(count, coherence, shape[0])
    is_signal = np.arange(count) < signal_counts[:, None]
    quantiles, bins = (
        generator.integers(n, size=shape, dtype=np.uint16) for n in (_QUANTILES, BINS)
    )
    draws = np.where(is_signal, quantiles, bins)
    curves = (log_likelihoods(draws, signal_counts, coherence, kappa) for kappa in KAPPAS)
    peaks = np.array([SampledCurves(each).peak_directions() for each in curves], np.float32)
    return draws, signal_counts, wrap(peaks)


def per_dot_bank(
    dots: DotField | None = None,
    coherences: Iterable[float] = PAPER_COHERENCES,
    samples: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cache: str | Path | None = None,
) -> PerDotBank:
    """`samples` stimuli (4,000 by default) a coherence, each with the field's count of dots."""
    count = (dots or DotField()).count
    samples = SAMPLES if samples is None else samples
    levels = checked_levels(coherences, samples, seed)
    limits.PER_DOT_VALUES.check(len(levels) * samples * max(count, BINS))

    def fill(file: h5py.File) -> None:
        shape = len(levels), samples
        draws = file.create_dataset("draws", (*shape, count), np.uint16)
        signal_counts = file.create_dataset("signal_count", shape, np.int64)
        evidence = file.create_dataset("evidence", (shape[0], len(KAPPAS), samples), np.float32)
        file["kappa"] = KAPPAS
        pieces = chunks(*shape)
        tasks = [partial(_simulate, count, levels[level], seed, part) for level, part in pieces]
        results = run(tasks, "Per-dot bank", jobs, threads=True)
        for result, (level, part) in zip(results, pieces, strict=True):
            draws[level, part], signal_counts[level, part], evidence[level, :, part] = result

    settings = {"dots": {"count": count}}
    return PerDotBank(cached_bank(PerDotBank.kind, settings, levels, samples, seed, fill, cache))
