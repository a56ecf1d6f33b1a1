"""Simulating motion-energy banks, alone or together."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, islice, tee
from math import prod
from operator import itemgetter
from pathlib import Path

import h5py
import numpy as np

from likelihoods.bank import chunks, evenly_spread
from likelihoods.store import Entry, opened
from motionsim import DotField, FilterBank, InputError
from motionsim._support import limits
from motionsim.circular import Array
from motionsim.filtering.decoders import decode, decoder_fingerprint
from motionsim.filtering.profiles import PROFILES, Profile, fingerprint
from motionsim.filtering.responses import prepare, respond_together
from motionsim.filtering.rotation import check_rotatable, templates_for
from motionsim.parallel import run

KIND = "motion-energy"
_BASELINE_SAMPLES = 100
_DOTS_AT_ONCE = 320_000
_MOST_TOGETHER = 16
_VALUES_TOGETHER = 50_000_000  # responses that wait in memory while other banks are written
# Banks that share dots all finish at the end, so this is the most that a stop can lose, unless one
# bank alone is more. It is about six default banks, by when sharing has little more to save.
_WORK_TOGETHER = 10_000_000_000


@dataclass(frozen=True)
class Recipe:
    """All that determines a bank, and the cache that keeps it."""

    dots: DotField
    filters: FilterBank
    coherences: tuple[float, ...]
    samples: int
    seed: int
    cache: str | Path | None

    def __post_init__(self) -> None:
        limits.RESPONSES.check(self.size)
        prepare(self.filters, self.dots)

    @property
    def size(self) -> int:
        return len(self.coherences) * self.samples * prod(self.filters.shape)

    @cached_property
    def work(self) -> int:
        """A rough count of the values that its filters compute."""
        pooling = prepare(self.filters, self.dots)
        frames = len(self.coherences) * self.samples * self.dots.frames
        return frames * (pooling.lattice.pixels + pooling.columns)

    @property
    def undecoded(self) -> "Recipe":
        """The bank whose responses serve every decoder."""
        plain = self.filters.replace(decoder=FilterBank().decoder, smoothing=None)
        return replace(self, filters=plain)

    @property
    def entry(self) -> Entry:
        filters = self.filters
        settings = {"dots": self.dots.model_dump(), "filters": filters.model_dump()}
        plugins = fingerprint(filters) + decoder_fingerprint(filters.decoder, filters.shape)
        sizes = list(self.coherences), self.samples, self.seed
        return Entry(KIND, settings, *sizes, self.cache, __name__, plugins)

    @property
    def pieces(self) -> list[tuple[int, slice]]:
        return chunks(len(self.coherences), self.samples)


def evidence_of(responses: Array, decoder: str, templates: Array | None, first: int) -> Array:
    """Decoded directions. Responses that favour none are spread evenly round the circle."""
    directions = decode(responses, decoder, templates)
    return np.where(np.isnan(directions), evenly_spread(first, len(directions)), directions)


def _responses(
    dots: DotField,
    banks: list[FilterBank],
    profiles: dict[str, Profile],
    seed: int,
    coherence: float,
    samples: slice,
) -> list[Array]:
    PROFILES.update(profiles)  # a cluster's workers have not seen the user's own
    step = max(_DOTS_AT_ONCE // (dots.count * dots.frames), 1)
    pieces = (
        dots.simulate(coherence, 0, min(step, samples.stop - first), seed, first)
        for first in range(samples.start, samples.stop, step)
    )
    return respond_together(banks, pieces)


def _tasks(group: Sequence[Recipe]) -> list[Callable[[], list[Array]]]:
    """Tasks for recipes that differ only in their filters: the baseline, and then each piece."""
    first, banks = group[0], [recipe.filters for recipe in group]
    profiles = {filters.profile: PROFILES[filters.profile] for filters in banks}
    respond = partial(_responses, first.dots, banks, profiles, first.seed)
    tasks = [partial(respond, first.coherences[level], part) for level, part in first.pieces]
    return [partial(respond, 0.0, slice(0, _BASELINE_SAMPLES)), *tasks]


def _write(recipe: Recipe, baseline: float, responses: Iterable[Array], file: h5py.File) -> None:
    filters, shape = recipe.filters, (len(recipe.coherences), recipe.samples)
    file.attrs["baseline"] = baseline
    stored = file.create_dataset("responses", (*shape, *filters.shape), np.float32)
    evidence = file.create_dataset("evidence", shape, np.float32)
    file["preferred_direction"] = filters.preferred_directions
    if (templates := templates_for(recipe.dots, filters)) is not None:
        file["templates"] = templates
    for values, (level, part) in zip(responses, recipe.pieces, strict=True):
        stored[level, part] = values
        directions = evidence_of(values, filters.decoder, templates, part.start)
        evidence[level, part] = directions.astype(np.float32) % 360


def _write_simulated(recipe: Recipe, results: Iterator[Array], file: h5py.File) -> None:
    _write(recipe, next(results).mean(dtype=float), results, file)


def build(recipe: Recipe, jobs: int | None) -> Path:
    """The bank's file in the cache."""

    def fill(file: h5py.File) -> None:
        check_rotatable(recipe.dots, recipe.filters)
        if recipe == recipe.undecoded:
            results = run(_tasks([recipe]), "Motion-energy bank", jobs, threads=True)
            _write_simulated(recipe, map(itemgetter(0), results), file)
            return
        with opened(build(recipe.undecoded, jobs)) as base:
            responses = (base["responses"][place] for place in recipe.pieces)
            _write(recipe, base.attrs["baseline"], responses, file)

    return recipe.entry.filled(fill)


def _groups(recipes: Iterable[Recipe]) -> list[list[Recipe]]:
    """The recipes still to be simulated, in groups with the same dots, the quickest first."""
    remaining: dict[Recipe, None] = {}
    for recipe in recipes:
        with suppress(InputError):  # a refused one is left out
            if not (recipe.entry.is_ready() or (base := recipe.undecoded).entry.is_ready()):
                remaining[base] = None
    by_dots: dict[object, list[list[Recipe]]] = defaultdict(list)
    for recipe in sorted(remaining, key=lambda recipe: recipe.work):
        groups = by_dots[recipe.dots, recipe.coherences, recipe.samples, recipe.seed]
        if groups and _can_share([*groups[-1], recipe]):
            groups[-1].append(recipe)
        else:
            groups.append([recipe])
    return sorted(chain(*by_dots.values()), key=lambda group: group[-1].work)


def _can_share(group: Sequence[Recipe]) -> bool:
    return (
        len(group) <= _MOST_TOGETHER
        and sum(recipe.size for recipe in group) <= _VALUES_TOGETHER
        and sum(recipe.work for recipe in group) <= _WORK_TOGETHER
    )


def simulate_together(recipes: Iterable[Recipe], jobs: int | None) -> None:
    """Cache the responses of many banks, from one queue of tasks, so that `build` finds them.

    Banks that differ only in their filters share the drawing, covering and spreading of dots.
    Each group is written as soon as it is done, so that a stopped run keeps it.
    """
    groups = [(group, _tasks(group)) for group in _groups(recipes)]
    queue = [task for _, tasks in groups for task in tasks]
    results = run(queue, "Motion-energy banks", jobs, threads=True)
    for group, tasks in groups:
        pieces = islice(results, len(tasks))
        for at, (recipe, copy) in enumerate(zip(group, _copies(pieces, len(group)), strict=True)):
            try:  # only now, since checking them all first would hold up the first bank
                check_rotatable(recipe.dots, recipe.filters)
            except InputError:
                continue  # `build` says why
            recipe.entry.filled(partial(_write_simulated, recipe, map(itemgetter(at), copy)))
        deque(pieces, 0)  # another process may have built them all meanwhile
    deque(results, 0)


def _copies(results: Iterator[list[Array]], count: int) -> Sequence[Iterator[list[Array]]]:
    return tee(results, count) if count > 1 else [results]  # a lone bank may be far too big to keep
