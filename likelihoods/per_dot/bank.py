"""Banks that store each dot's random number, not its curves.

Curves at any κ then follow exactly from the same numbers, so a fit over κ is smooth and repeatable.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, lru_cache, partial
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
from likelihoods.curves.kernels import LANES
from likelihoods.store import Entry
from motionsim import DotField, InputError, Setup
from motionsim._support import limits
from motionsim._support.jit import inner_kernel, kernel
from motionsim._support.lanes import aligned, filled, load, store
from motionsim.circular import BINS, DEGREES, Array, log_von_mises, von_mises, wrap
from motionsim.parallel import run
from motionsim.stimuli.dots import random_stream

if TYPE_CHECKING:
    import pandas as pd

SAMPLES = 4_000
KAPPAS = (0.1, 0.2, 0.5, 1, 1.5, 2, 3, 5, 10, 20, 50, 100, 200)
"""Where the bank lists likelihood peaks, for inspection."""
_QUANTILES = 2**16  # a signal dot's random number is one of these, so that it fits in 16 bits
_WAVES = 16  # cosines and sines that are summed at once, in vector registers
_FAINTEST_HARMONIC = 1e-6  # of the strongest; fainter ones are lost in single precision


@inner_kernel
def _count_dots(draws: Array, signal_count: int, bin_of_quantile: Array, counts: Array) -> None:
    """Write the histogram of one stimulus's measured directions.

    The signal dots come first, and their draws are quantiles. The noise dots' draws are bins.
    """
    counts[:] = 0
    for dot in range(signal_count):
        counts[bin_of_quantile[draws[np.uint64(dot)]]] += np.float32(1)
    for dot in range(signal_count, len(draws)):
        counts[draws[np.uint64(dot)]] += np.float32(1)


@inner_kernel
def _sum_over_dots(counts: Array, waves: Array, gains: Array, sums: Array) -> None:
    """Write each wave's sum over the dots, times its gain."""
    for group in range(len(waves)):
        a = b = c = d = filled(np.float32(0), _WAVES)  # four sums, so that none waits for the last
        for place in range(0, BINS, 4):
            start = (group * BINS + place) * _WAVES
            a += load(waves, start, _WAVES) * counts[place]
            b += load(waves, start + _WAVES, _WAVES) * counts[place + 1]
            c += load(waves, start + 2 * _WAVES, _WAVES) * counts[place + 2]
            d += load(waves, start + 3 * _WAVES, _WAVES) * counts[place + 3]
        store(sums, group * _WAVES, (a + b + (c + d)) * load(gains, group * _WAVES, _WAVES))


@inner_kernel
def _sum_over_waves(amplitudes: Array, waves: Array, tile: Array) -> None:
    """Write the curves (bin, sample) that have these amplitudes (wave, sample), topping at 0."""
    top = filled(np.float32(-np.inf), LANES)
    for place in range(BINS // 2 + 1):  # at −θ, the cosines are the same and the sines reverse
        cosines = sines = filled(np.float32(0), LANES)
        for group in range(len(waves)):
            for wave in range(0, _WAVES, 2):
                start = (group * _WAVES + wave) * LANES
                cosines += load(amplitudes, start, LANES) * waves[group, place, wave]
                sines += load(amplitudes, start + LANES, LANES) * waves[group, place, wave + 1]
        store(tile, -place % BINS * LANES, cosines - sines)
        store(tile, place * LANES, cosines + sines)
        top = max(top, max(cosines + sines, cosines - sines))
    for start in range(0, BINS * LANES, LANES):
        store(tile, start, load(tile, start, LANES) - top)


@kernel
def _log_curves(
    draws: Array, signal_counts: Array, bin_of_quantile: Array, waves: Array, gains: Array
) -> Array:
    """Each stimulus's dots convolved with the log kernel, whose harmonics are the `gains`.

    The result is in tiles of `LANES` samples. The last sample is repeated to fill the last tile.
    """
    tiles = np.empty((-(-len(draws) // LANES), BINS, LANES), np.float32)
    counts, sums = np.empty(BINS, np.float32), np.empty(len(waves) * _WAVES, np.float32)
    amplitudes = np.empty((len(sums), LANES), np.float32)
    for tile in range(len(tiles)):
        for lane in range(LANES):
            sample = min(tile * LANES + lane, len(draws) - 1)
            _count_dots(draws[sample], signal_counts[sample], bin_of_quantile, counts)
            _sum_over_dots(counts, waves, gains, sums)
            for wave in range(len(sums)):
                amplitudes[wave, lane] = sums[wave]
        _sum_over_waves(amplitudes, waves, tiles[tile])
    return tiles


def sampled_curves(
    draws: Array, signal_counts: Array, coherence: float, kappa: float, rough: bool = False
) -> SampledCurves:
    """The likelihood of each stimulus, from its dots' random numbers (sample, dot).

    log L is the dots' histogram convolved with the log of c·V(θ; κ) + (1 − c)/360. That kernel is
    smooth, so the convolution is done in its few harmonics.
    """
    # Quantiles count from −180°, so that a dot moves steadily toward 0° as κ grows.
    edges = np.rint(np.cumsum(von_mises(BINS // 2, kappa)) * _QUANTILES).astype(int)
    bins = np.roll(np.arange(BINS, dtype=np.uint16), BINS // 2)
    bin_of_quantile = np.repeat(bins, np.diff(edges, prepend=0))

    harmonics = _harmonics(coherence, kappa)
    sizes = np.abs(harmonics)
    highest = np.flatnonzero(sizes >= _FAINTEST_HARMONIC * sizes.max())[-1]
    groups = 2 * highest // _WAVES + 1
    gains = np.append(harmonics.repeat(2), np.zeros(_WAVES)).astype(np.float32)
    tiles = _log_curves(draws, signal_counts, bin_of_quantile, _waves()[:groups], gains)
    return SampledCurves(tiles, len(draws), rough)


def _harmonics(coherence: float, kappa: float) -> Array:
    """The amplitudes of cos θ, cos 2θ and so on in one dot's log likelihood."""
    if coherence == 0 or kappa == 0:  # exactly flat, where a transform would leave rounding
        return np.zeros(BINS // 2)
    with np.errstate(divide="ignore"):
        log_kernel = np.logaddexp(
            np.log(coherence * BINS) + log_von_mises(0, kappa), np.log1p(-coherence)
        )
    harmonics = np.fft.rfft(log_kernel).real[1:] * (2 / BINS)
    harmonics[-1] /= 2  # the highest frequency is its own negative
    return harmonics


@lru_cache
def _waves() -> Array:
    """The cosine and the sine of each harmonic in turn, as (group, bin, `_WAVES`)."""
    groups = -(-BINS // _WAVES)
    orders = 1 + np.arange(groups * _WAVES // 2)
    turns = np.exp(1j * np.radians(np.outer(DEGREES, orders)))
    return aligned(turns.view(float).reshape(BINS, -1, _WAVES).swapaxes(0, 1).astype(np.float32))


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

    @classmethod
    def _as_simulated(cls, dots: DotField) -> DotField:
        return DotField(count=dots.count)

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

    def _log_likelihoods(self, coherence: float, kappa: float, samples: int | None) -> Array:
        draws, signal_counts = (each[self._level(coherence), :samples] for each in self._dots)
        return sampled_curves(draws, signal_counts, coherence, kappa).log_curves

    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(
            {"coherence": coherence, "kappa_dot": kappa, **precision(peaks)}
            for coherence, by_kappa in zip(self.coherences, self.evidence, strict=True)
            for kappa, peaks in zip(KAPPAS, by_kappa, strict=True)
        )


def _simulate(count: int, coherence: float, seed: int, part: slice) -> tuple[Array, Array, Array]:
    """For some samples: the dots' draws, how many dots are signal, and the peak at each κ."""
    generator = np.random.default_rng(random_stream(seed, coherence, 2, part.start))
    shape = part.stop - part.start, count
    signal_counts = generator.binomial(count, coherence, shape[0])
    is_signal = np.arange(count) < signal_counts[:, None]
    quantiles = generator.integers(_QUANTILES, size=shape, dtype=np.uint16)
    bins = generator.integers(BINS, size=shape, dtype=np.uint16)
    draws = np.where(is_signal, quantiles, bins)
    curves = (sampled_curves(draws, signal_counts, coherence, kappa) for kappa in KAPPAS)
    peaks = np.array([each.peak_directions() for each in curves], np.float32)
    if coherence == 0:  # a flat likelihood has no peak, so any direction will do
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
    entry = Entry(PerDotBank.kind, settings, levels, samples, seed, cache, __name__)
    return PerDotBank(entry.filled(fill))
