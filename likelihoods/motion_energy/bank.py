"""Banks of motion-energy responses to random dots."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from likelihoods.bank import (
    PAPER_COHERENCES,
    Bank,
    BankOptions,
    checked_levels,
    chunks,
    precision,
)
from likelihoods.motion_energy.density import Density
from likelihoods.motion_energy.recipes import KIND, Recipe, build, evidence_of
from motionsim import DotField, FilterBank, Setup
from motionsim.circular import (
    BINS,
    DEGREES,
    Array,
    convolve,
    difference,
    histogram,
    nearest_bin,
    rotate,
)
from motionsim.filtering.decoders import DECODERS, registered
from motionsim.filtering.profiles import PROFILES
from motionsim.filtering.responses import prepare
from motionsim.filtering.rotation import check_rotatable
from motionsim.stimuli.dots import random_stream

if TYPE_CHECKING:
    import pandas as pd

SAMPLES = 20_000
_READ_AT_ONCE = 5_000


class MotionEnergyBank(Bank):
    """Every filter's response to each stimulus.

    `evidence` is the decoded direction in degrees, as (coherence, sample).
    """

    kind = KIND
    explanation = (
        "Each stimulus moves at 0°, passes through the filters and is decoded. The likelihood of "
        "+motion-energy is the smoothed density of decoded directions, shifted to the evidence."
    )

    @classmethod
    def _build(cls, coherences: Iterable[float], options: BankOptions) -> "MotionEnergyBank":
        return cls(build(recipe_for(coherences, options), options.jobs))

    @classmethod
    def _check_buildable(cls, coherences: Sequence[float], setup: Setup) -> None:
        prepare(setup.filters, setup.dots)
        if setup.dots.signal_count != "chance":  # the weakest may round to no signal dots
            setup.dots.simulate(min(filter(None, coherences), default=0))

    @property
    def dots(self) -> DotField:
        """The stimulus."""
        return DotField(**self.settings["dots"])

    @property
    def filters(self) -> FilterBank:
        """The filters that watched it."""
        return FilterBank(**self.settings["filters"])

    @property
    def responses(self) -> Array:
        """(coherence, sample, direction, spatial frequency, temporal frequency), read from disk."""
        with self._reopened() as file:
            return file["responses"][:]

    @property
    def _shape(self) -> tuple[int, ...]:
        """The shape of one stimulus's responses: directions, spatial and temporal frequencies."""
        filters = self.settings["filters"]
        return filters["directions"], *(
            len(filters[f"{kind}_frequencies"]) for kind in ("spatial", "temporal")
        )

    def _each(self, function: Callable[[Array], Array]) -> Array:
        """A function of the responses, as (coherence, sample, …), reading few at a time."""
        with self._reopened() as file:
            pieces = chunks(len(self.coherences), self.samples)
            values = np.concatenate([function(file["responses"][place]) for place in pieces])
        return values.reshape(len(self.coherences), self.samples, *values.shape[1:])

    def _shows(self, changes: Mapping[str, str]) -> bool:
        return Setup(self.dots).replace(changes).dots.describe() == self.dots.describe()

    def _decoded(self, kappa: float) -> tuple[str, Array]:
        return "Motion energy: decoded directions", self.evidence

    def stimulus(self) -> str:
        dots = self.dots
        return (
            f"{dots.count} dots of {dots.size:g}° in a {dots.aperture:g}° aperture, at "
            f"{dots.speed:g}°/s for {dots.duration:.3g} s at {dots.frame_rate:g} Hz"
        )

    def _check_rotatable(self, with_decoder: bool = True) -> None:
        """A file from an earlier release may hold settings that are now refused."""
        settings = self.settings["filters"]
        if not with_decoder:
            settings = settings | {"decoder": FilterBank().decoder}
        if settings["profile"] in PROFILES and settings["decoder"] in DECODERS:
            check_rotatable(self.dots, FilterBank(**settings))

    def _log_likelihoods(self, coherence: float, kappa: float, samples: int | None) -> Array:
        level = self._level(coherence)
        counts, logs = self._histograms((0.0,), 1)[level, 0, 0], np.full(BINS, -np.log(BINS))
        if coherence and np.ptp(counts):
            logs = Density(counts, self.settings["filters"]["smoothing"]).log_masses
        return rotate(logs, nearest_bin(self.evidence[level, :samples]))

    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        rows = zip(self.coherences, self.evidence, strict=True)
        return pd.DataFrame({"coherence": level, **precision(own)} for level, own in rows)

    def _histograms(self, noise_levels: Sequence[float], groups: int) -> Array:
        """Counts of decoded directions, as (coherence, noise level, group of samples, bin)."""
        settings = self.settings["filters"]
        counts = np.zeros((len(self.coherences), len(noise_levels), groups, BINS))
        if not self.settings["dots"]["speed"]:  # still dots are the same in every direction
            return counts + self.samples / groups / BINS
        for level, directions in (
            self._noisy(noise_levels) if any(noise_levels) else enumerate(self.evidence[:, None])
        ):
            for node, group in np.ndindex(counts.shape[1:3]):
                counts[level, node, group] += histogram(directions[node, group::groups])
        if settings["decoder"] == "winner-take-all":
            # The winner stands for every direction nearer to it than to its neighbours.
            cell = np.clip(180 / settings["directions"] + 0.5 - abs(difference(DEGREES, 0)), 0, 1)
            counts = convolve(counts, cell / cell.sum())
        return counts

    def _noisy(self, noise_levels: Sequence[float]) -> Iterator[tuple[int, Array]]:
        """Pieces of (noise level, sample) directions, with one draw of noise for all levels."""
        decoder = self.settings["filters"]["decoder"]
        with self._reopened() as file:
            templates = file["templates"][:] if "templates" in file else None
            for level, coherence in enumerate(self.coherences):
                generator = np.random.default_rng(random_stream(self.seed, coherence, 1))
                for start in range(0, self.samples, _READ_AT_ONCE):
                    responses = file["responses"][level, start : start + _READ_AT_ONCE]
                    scale = file.attrs["baseline"]
                    if registered(decoder).sums_channels:  # then their noise adds too
                        scale *= np.sqrt(responses[0, 0].size)
                        responses = np.einsum("ndst->nd", responses, dtype=float)[..., None, None]
                    noise = scale * generator.standard_normal(responses.shape)
                    noisy = (responses + n * noise for n in noise_levels)
                    yield (
                        level,
                        np.array([evidence_of(r, decoder, templates, start) for r in noisy]),
                    )


def recipe_for(coherences: Iterable[float], options: BankOptions) -> Recipe:
    samples, seed = SAMPLES if options.samples is None else options.samples, options.seed or 0
    levels, setup = tuple(checked_levels(coherences, samples, seed)), options.setup
    return Recipe(setup.dots, setup.filters, levels, samples, seed, options.cache)


def response_at_full_contrast(bank: MotionEnergyBank, options: BankOptions) -> float:
    """The `baseline` that the bank would have if its dots were white on black."""
    if bank.dots.contrast == 1:
        return bank.baseline
    dots = bank.dots.replace(contrast=1)
    return motion_energy_bank(dots, bank.filters, [0], 100, bank.seed, 1, options.cache).baseline


def motion_energy_bank(
    dots: DotField | None = None,
    filters: FilterBank | None = None,
    coherences: Iterable[float] = PAPER_COHERENCES,
    samples: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cache: str | Path | None = None,
) -> MotionEnergyBank:
    """Run stimuli that move at 0° through the filters. A bank is built once, and then cached.

    Args:
        dots: The stimulus. By default, the paper's.
        filters: By default, the paper's.
        coherences: Each from 0 to 1.
        samples: Stimuli at each coherence. By default, 20,000.
        seed: Of the random numbers.
        jobs: Cores to use. By default, all.
        cache: The folder of banks. By default `$MOTIONSIM_CACHE`, else `./cache`.

    Returns:
        The bank.

    Example:
        >>> motion_energy_bank(coherences=[0.5], samples=100).responses.shape
        (1, 100, 24, 2, 2)
    """
    setup = Setup(dots or DotField(), filters or FilterBank())
    return MotionEnergyBank._build(coherences, BankOptions(setup, samples, seed, jobs, cache))
