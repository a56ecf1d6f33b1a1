"""Banks of motion-energy responses to random dots."""

from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import h5py
import numpy as np

from likelihoods.bank import PAPER_COHERENCES, Bank, checked_levels, chunks, precision
from likelihoods.evidence import GROUPS
from likelihoods.motion_energy.decoded import NOISE_LEVELS, DecodedEvidence
from likelihoods.store import cached_bank
from motionsim import DotField, FilterBank
from motionsim._support import limits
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
from motionsim.filtering.decoders import decode, decoder_fingerprint, registered
from motionsim.filtering.profiles import PROFILES, Profile, fingerprint
from motionsim.filtering.responses import prepare
from motionsim.filtering.rotation import check_rotatable, templates_for
from motionsim.parallel import run
from motionsim.stimuli.dots import random_stream

if TYPE_CHECKING:
    import pandas as pd

SAMPLES = 20_000
_BASELINE_SAMPLES = 100
_DOTS_AT_ONCE = 200_000
_READ_AT_ONCE = 5_000
_GOLDEN_ANGLE = 180 * (3 - np.sqrt(5))


class MotionEnergyBank(Bank):
    """`evidence` is the decoded direction in degrees, as (coherence, sample)."""

    kind = "motion-energy"

    def __init__(self, path: str | Path) -> None:
        super().__init__(path)
        self._sources: dict[bool, DecodedEvidence] = {}

    @property
    def dots(self) -> DotField:
        return DotField(**self.settings["dots"])

    @property
    def filters(self) -> FilterBank:
        return FilterBank(**self.settings["filters"])

    @property
    def responses(self) -> Array:
        """(coherence, sample, direction, spatial frequency, temporal frequency), read from disk."""
        with self._reopened() as file:
            return file["responses"][:]

    def log_likelihoods(
        self, coherence: float, kappa: float = 1.5, samples: int | None = None
    ) -> Array:
        source = self.source()
        decoded = nearest_bin(self.evidence[source.level(coherence), :samples])
        return rotate(source.curves(coherence, 0).log_density, decoded)

    def summary(self) -> "pd.DataFrame":
        import pandas as pd

        rows = zip(self.coherences, self.evidence, strict=True)
        return pd.DataFrame({"coherence": level, **precision(decoded)} for level, decoded in rows)

    def source(self, noise: bool = False) -> DecodedEvidence:
        if noise not in self._sources:
            settings = self.settings["filters"]
            counts = np.zeros(
                (len(self.coherences), len(NOISE_LEVELS) if noise else 1, GROUPS, BINS)
            )
            for level, decoded in self._noisy() if noise else enumerate(self.evidence[:, None]):
                for node, group in np.ndindex(counts.shape[1:3]):
                    counts[level, node, group] += histogram(decoded[node, group::GROUPS])
            if settings["decoder"] == "winner-take-all":
                # The winner stands for every direction nearer to it than to its neighbours.
                cell = np.clip(
                    180 / settings["directions"] + 0.5 - abs(difference(DEGREES, 0)), 0, 1
                )
                counts = convolve(counts, cell / cell.sum())
            if not self.settings["dots"]["speed"]:  # still dots are the same in every direction
                counts[:] = self.samples / GROUPS / BINS
            key = self.checksum + "+noise" * noise
            self._sources[noise] = DecodedEvidence(
                key, self.coherences, counts, settings["smoothing"]
            )
        return self._sources[noise]

    def _noisy(self) -> Iterator[tuple[int, Array]]:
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
                    noisy = (responses + n * noise for n in NOISE_LEVELS)
                    yield level, np.array([_evidence(r, decoder, templates, start) for r in noisy])


def _evidence(responses: Array, decoder: str, templates: Array | None, first: int) -> Array:
    """Decoded directions. Responses that favour none are spread evenly round the circle."""
    decoded = decode(responses, decoder, templates)
    evenly = (first + np.arange(len(decoded))) * _GOLDEN_ANGLE % 360
    return np.where(np.isnan(decoded), evenly, decoded)


def _responses(
    dots: DotField,
    filters: FilterBank,
    profile: Profile,
    coherence: float,
    seed: int,
    samples: slice,
) -> Array:
    PROFILES[filters.profile] = profile  # a cluster's workers have not seen the user's own
    step = max(_DOTS_AT_ONCE // (dots.count * dots.frames), 1)
    pieces = (
        dots.simulate(coherence, 0, min(step, samples.stop - first), seed, first)
        for first in range(samples.start, samples.stop, step)
    )
    return np.concatenate([filters.respond(piece) for piece in pieces])


def motion_energy_bank(
    dots: DotField | None = None,
    filters: FilterBank | None = None,
    coherences: Iterable[float] = PAPER_COHERENCES,
    samples: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    cache: str | Path | None = None,
) -> MotionEnergyBank:
    """Responses to `samples` stimuli (20,000 by default) a coherence; built once, then cached."""
    dots, filters = dots or DotField(), filters or FilterBank()
    samples = SAMPLES if samples is None else samples
    levels = checked_levels(coherences, samples, seed)
    limits.RESPONSES.check(len(levels) * samples * np.prod(filters.shape, dtype=float))
    prepare(filters, dots)
    undecoded = filters.replace(decoder=FilterBank().decoder, smoothing=None)
    pieces = chunks(len(levels), samples)

    def write(file: h5py.File, responses: Iterable[Array]) -> None:
        shape = len(levels), samples
        stored = file.create_dataset("responses", (*shape, *filters.shape), np.float32)
        evidence = file.create_dataset("evidence", shape, np.float32)
        file["preferred_direction"] = filters.preferred_directions
        if (templates := templates_for(dots, filters)) is not None:
            file["templates"] = templates
        for values, place in zip(responses, pieces, strict=True):
            stored[place] = values
            decoded = _evidence(values, filters.decoder, templates, place[1].start)
            evidence[place] = decoded.astype(np.float32) % 360

    def simulate(file: h5py.File) -> None:
        respond = partial(_responses, dots, filters, PROFILES[filters.profile])
        tasks = [partial(respond, 0.0, seed, slice(0, _BASELINE_SAMPLES))]
        tasks += [partial(respond, levels[level], seed, part) for level, part in pieces]
        results = run(tasks, "Motion-energy bank", jobs, threads=True)
        file.attrs["baseline"] = next(results).mean(dtype=float)
        write(file, results)

    def decode_again(file: h5py.File) -> None:
        with motion_energy_bank(
            dots, undecoded, levels, samples, seed, jobs, cache
        )._reopened() as base:
            file.attrs["baseline"] = base.attrs["baseline"]
            write(file, (base["responses"][place] for place in pieces))

    def fill(file: h5py.File) -> None:
        check_rotatable(dots, filters)
        (simulate if filters == undecoded else decode_again)(file)

    settings = {"dots": dots.model_dump(), "filters": filters.model_dump()}
    request = MotionEnergyBank.kind, settings, levels, samples, seed
    plugins = fingerprint(filters) + decoder_fingerprint(filters.decoder, filters.shape)
    return MotionEnergyBank(cached_bank(*request, fill, cache, plugins))
