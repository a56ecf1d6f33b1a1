"""What every kind of bank shares."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from shutil import copyfile
from typing import TYPE_CHECKING, Any, ClassVar, Self

import h5py
import numpy as np

from likelihoods.store import opened, verify
from motionsim import DotField, InputError, Setup
from motionsim._support import limits
from motionsim._support.errors import unknown
from motionsim._support.files import written_whole
from motionsim._support.settings import as_text
from motionsim.circular import Array
from motionsim.stimuli.dots import check_coherence, check_whole

if TYPE_CHECKING:
    import pandas as pd

PAPER_COHERENCES = (0.06, 0.12, 0.24)
_MOST_KAPPA = 100_000  # a spread of a fifth of a bin
CHUNK = 500  # stimuli in a task; fixed, so that results do not depend on the workers


@dataclass(frozen=True)
class BankOptions:
    """How to build the banks that an observer needs."""

    setup: Setup = field(default_factory=Setup)
    """The dots and the filters."""
    samples: int | None = None
    """Stimuli at each coherence, if not the source's default."""
    seed: int | None = None
    """Of the random numbers, if not 0."""
    jobs: int | None = None
    """Cores to use, if not all."""
    cache: str | Path | None = None
    """The folder of banks, if not `$MOTIONSIM_CACHE` or else `./cache`."""


KINDS: dict[str, type["Bank"]] = {}


class Bank:
    """Simulated evidence for motion at 0°, in a verified HDF5 file.

    It has `path`, `coherences`, `samples` at each, `seed`, `settings` and `evidence`. With
    filters, `baseline` is their mean response to incoherent dots.

    Args:
        path: The file. `open_bank` finds out which kind it holds.
    """

    kind: ClassVar[str]
    explanation: ClassVar[str]

    def __init_subclass__(cls) -> None:
        KINDS[cls.kind] = cls

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).resolve()
        self.checksum = verify(self.path)
        with opened(self.path) as file:
            if file.attrs["kind"] != self.kind:
                raise InputError(f"{path} is a {file.attrs['kind']} bank, not {self.kind}.")
            self.settings: dict[str, dict[str, Any]] = json.loads(file.attrs["settings"])
            self.seed = int(file.attrs["seed"])
            self.baseline = float(file.attrs.get("baseline", 0))
            self.coherences: Array = file["coherence"][:]
            self.evidence: Array = file["evidence"][:]
        self.samples = self.evidence.shape[-1]

    @contextmanager
    def _reopened(self) -> Iterator[h5py.File]:
        if verify(self.path) != self.checksum:
            raise InputError(f"{self.path} was replaced after it was opened; open it again.")
        with opened(self.path) as file:
            yield file

    @classmethod
    def _build(cls, coherences: Sequence[float], options: BankOptions) -> Self:
        raise NotImplementedError

    @classmethod
    def _check_buildable(cls, coherences: Sequence[float], setup: Setup) -> None:
        """Refuse cheaply what `_build` would, so that one of several banks never fails late."""

    @classmethod
    def _as_simulated(cls, dots: DotField) -> DotField:
        """These dots, less any settings that this kind of bank leaves out."""
        return dots

    def _shows(self, changes: Mapping[str, str]) -> bool:
        """Whether its dots have these settings."""
        raise NotImplementedError

    def _decoded(self, kappa: float) -> tuple[str, Array]:
        """A caption, and directions (coherence, sample) that show how precise the evidence is."""
        raise NotImplementedError

    def _has(self, coherences: Sequence[float]) -> bool:
        return {round(level, 9) for level in coherences} <= {*self.coherences.round(9).tolist()}

    def _level(self, coherence: float) -> int:
        if not self._has([coherence]):
            raise InputError(
                f"The bank lacks coherence {as_text(coherence)}; it has "
                f"{as_text(self.coherences.tolist())}. Build one with all that the trials have."
            )
        return int(np.abs(self.coherences - coherence).argmin())

    def log_likelihoods(
        self, coherence: float, kappa: float = 1.5, samples: int | None = None
    ) -> Array:
        """Single stimuli's likelihood curves.

        Args:
            coherence: One of the bank's.
            kappa: The concentration of each dot's measurement. Only per-dot curves depend on it.
            samples: How many of the first stimuli to take. By default, all.

        Returns:
            Natural logarithms as (sample, degree), each up to a constant.
        """
        if not 0 <= kappa <= _MOST_KAPPA:
            raise InputError(f"Kappa is {kappa:g}; expected a number from 0 to {_MOST_KAPPA:,}.")
        if samples is not None:
            check_whole("number of samples", samples, least=1)
        return self._log_likelihoods(coherence, kappa, samples)

    def _log_likelihoods(self, coherence: float, kappa: float, samples: int | None) -> Array:
        raise NotImplementedError

    def summary(self) -> "pd.DataFrame":
        """The precision of the evidence, and its bias in degrees."""
        raise NotImplementedError

    def stimulus(self) -> str:
        """What it was shown, in words."""
        raise NotImplementedError

    def save(self, path: str | Path) -> None:
        """Write a copy, which outlives the cache.

        Args:
            path: The new file.
        """
        with self._reopened(), written_whole(Path(path)) as draft:
            copyfile(self.path, draft)

    def describe(self) -> dict[str, str]:
        """Everything that it was built from, as text."""
        facts = {"coherences": self.coherences.tolist(), "samples": self.samples, "seed": self.seed}
        for group, settings in self.settings.items():
            facts |= {f"{group}.{name}": value for name, value in settings.items()}
        return {"kind": self.kind} | {key: as_text(value) for key, value in facts.items()}

    def changes(self) -> dict[str, str]:
        """The seed and the settings that are not the defaults."""
        defaults = Setup().describe() | {"seed": "0", "dots.count": str(Setup().dots.count)}
        return {key: own for key, own in self.describe().items() if defaults.get(key, own) != own}

    def __repr__(self) -> str:
        coherences = as_text(self.coherences.tolist())
        return f"<{self.kind} bank: {self.samples:,} stimuli at each coherence of {coherences}>"

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self))}</p>{self.summary().round(3).to_html(index=False)}"


def kind_of_bank(name: str) -> type[Bank]:
    if name not in KINDS:
        raise unknown("kind of bank", name, KINDS)
    return KINDS[name]


def open_bank(path: str | Path) -> Bank:
    """A bank from its file.

    Args:
        path: A file that `Bank.save` or `motionsim bank --out` wrote, whole and unaltered.

    Returns:
        A bank of the file's kind.
    """
    verify(Path(path))
    with opened(path) as file:
        return kind_of_bank(file.attrs["kind"])(path)


def precision(degrees: Array) -> dict[str, float]:
    """How well directions decoded from motion at 0° agree with it."""
    mean = np.exp(1j * np.radians(degrees, dtype=float)).mean()
    return {
        "resultant_length": abs(mean),
        "mean_cosine": mean.real,
        "mean_cosine_se": np.cos(np.radians(degrees)).std(dtype=float) / np.sqrt(degrees.size),
        "bias": np.angle(mean, deg=True),
        "opposite_share": np.mean(np.cos(np.radians(degrees)) < np.cos(np.radians(135))),
    }


def evenly_spread(first: int, count: int) -> Array:
    """Directions for samples that have none, a golden angle apart."""
    return (first + np.arange(count)) * (180 * (3 - np.sqrt(5))) % 360


def checked_levels(coherences: Iterable[float], samples: int, seed: int) -> list[float]:
    """The distinct coherences in order, once the request is known to be sound."""
    levels = sorted({round(float(coherence), 9) for coherence in coherences})
    for level in levels:
        check_coherence(level)
    if not levels or samples < 100:
        raise InputError(
            f"A bank of {len(levels)} coherence(s) × {samples} samples is too small; "
            "expected at least 1 × 100."
        )
    check_whole("number of samples", samples)
    check_whole("seed", seed, most=2**64 - 1)  # what the file can hold
    limits.COHERENCES.check(len(levels))
    limits.SAMPLES.check(len(levels) * samples)
    return levels


def chunks(levels: int, samples: int) -> list[tuple[int, slice]]:
    starts = range(0, samples, CHUNK)
    return [(at, slice(s, min(s + CHUNK, samples))) for at in range(levels) for s in starts]
