"""Banks that store each dot's random number, not its curves.

Curves at any κ then follow exactly from the same numbers, so a fit over κ is smooth and repeatable.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from likelihoods.bank import (
    PAPER_COHERENCES,
    Bank,
    BankOptions,
    checked_levels,
    chunks,
    evenly_spread,
    precision,
)
from likelihoods.curves import SampledCurves
from likelihoods.store import cached_bank
from motionsim import DotField, InputError, Setup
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
    if not (coherence and kappa):
        return np.zeros((BINS, len(draws)), np.float32)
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


class PerDotBank(Bank):
    """Every dot's random number in each stimulus.

    `evidence` is the likelihood's peak in degrees, as (coherence, κ, sample), at 13 values of κ.
    """

    kind = "per-dot"
    explanation = (
        "Each dot is measured with von Mises noise, and the likelihood is the product over dots. "
        "Noise dots give it long tails and sometimes a second peak."
    )

    @classmethod
    def _build(cls, coherences: Sequence[float], options: BankOptions) -> "PerDotBank":
        sizes = options.samples, options.seed or 0
        return per_dot_bank(options.setup.dots, coherences, *sizes, options.jobs, options.cache)

    @cached_property
    def _dots(self) -> tuple[Array, Array]:
        with self._reopened() as file:
            return file["draws"][:], file["signal_count"][:]

    def _shows(self, changes: Mapping[str, str]) -> bool:
        count = Setup().replace(changes).dots.count
        counted = "dots.count" in changes or count != DotField().count
        return not counted or count == self.settings["dots"]["count"]

    def _decoded(self, kappa: float) -> tuple[str, Array]:
        nearest = int(np.abs(np.array(KAPPAS) - kappa).argmin())
        return f"Per-dot: likelihood peaks at κ = {KAPPAS[nearest]}", self.evidence[:, nearest]

    def stimulus(self) -> str:
        return f"{self.settings['dots']['count']} dots, of which only the count matters"

    def log_likelihoods(
        self, coherence: float, kappa: float = 1.5, samples: int | None = None
    ) -> Array:
        draws, signal_counts = (each[self._level(coherence), :samples] for each in self._dots)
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
    if not coherence:  # a flat likelihood has no peak, so any direction will do
        peaks[:] = evenly_spread(part.start, shape[0])
    return draws, signal_counts, wrap(peaks)


def per_dot_bank(
    dots: DotField | None = None,
    coherences: Iterable[float] = PAPER_COHERENCES,
    samples: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cache: str | Path | None = None,
) -> PerDotBank:
    """Draw each dot's measurement for stimuli that move at 0°. A bank is built once, then cached.

    Args:
        dots: The stimulus, of which only the count of dots matters. By default, the paper's.
        coherences: Each from 0 to 1.
        samples: Stimuli at each coherence. By default, 4,000.
        seed: Of the random numbers.
        jobs: Cores to use. By default, all.
        cache: The folder of banks. By default `$MOTIONSIM_CACHE`, else `./cache`.

    Returns:
        The bank.

    Example:
        >>> per_dot_bank(coherences=[0.5], samples=100).log_likelihoods(0.5, kappa=2).shape
        (100, 360)
    """
    dots = dots or DotField()
    if dots.envelope or dots.spread or not dots.speed:
        raise InputError(
            "The per-dot likelihood takes every signal dot to move, in one direction and "
            "throughout, so it cannot have dots.spread, dots.envelope or dots.speed=0. Use "
            "+population for those."
        )
    count = dots.count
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
