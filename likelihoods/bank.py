"""What both kinds of bank share."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from html import escape
from pathlib import Path
from shutil import copyfile
from typing import TYPE_CHECKING, Any, ClassVar

import h5py
import numpy as np

from likelihoods.evidence import Evidence
from likelihoods.store import verify
from motionsim import InputError, Setup
from motionsim._support import limits
from motionsim._support.files import written_whole
from motionsim._support.settings import as_text
from motionsim.circular import Array
from motionsim.stimuli.dots import check_coherence, random_stream

if TYPE_CHECKING:
    import pandas as pd

PAPER_COHERENCES = (0.06, 0.12, 0.24)
CHUNK = 500  # stimuli in a task; fixed, so that results do not depend on the workers


class Bank:
    """Simulated evidence for motion at 0°, in a verified HDF5 file."""

    kind: ClassVar[str]

    def __init__(self, path: str | Path) -> None:
        self.path = Path(path).resolve()
        self.checksum = verify(self.path)
        with h5py.File(self.path, locking=False) as file:
            if file.attrs["kind"] != self.kind:
                raise InputError(f"{path} is a {file.attrs['kind']} bank, not {self.kind}.")
            self.settings: dict[str, dict[str, Any]] = json.loads(file.attrs["settings"])
            self.seed = int(file.attrs["seed"])
            self.coherences: Array = file["coherence"][:]
            self.evidence: Array = file["evidence"][:]
        self.samples = self.evidence.shape[-1]

    @contextmanager
    def _reopened(self) -> Iterator[h5py.File]:
        if verify(self.path) != self.checksum:
            raise InputError(f"{self.path} was replaced after it was opened; open it again.")
        with h5py.File(self.path, locking=False) as file:
            yield file

    def source(self, noise: bool = False) -> Evidence:
        """The likelihood curves that observers draw from this bank."""
        raise NotImplementedError

    def log_likelihoods(
        self, coherence: float, kappa: float = 1.5, samples: int | None = None
    ) -> Array:
        """The first stimuli's curves, as (sample, bin). Only per-dot curves depend on `kappa`."""
        raise NotImplementedError

    def summary(self) -> "pd.DataFrame":
        """The precision and bias of the evidence."""
        raise NotImplementedError

    def save(self, path: str | Path) -> None:
        with self._reopened(), written_whole(Path(path)) as draft:
            copyfile(self.path, draft)

    def describe(self) -> dict[str, str]:
        facts = {"coherences": self.coherences.tolist(), "samples": self.samples, "seed": self.seed}
        for group, settings in self.settings.items():
            facts |= {f"{group}.{name}": value for name, value in settings.items()}
        return {"kind": self.kind} | {key: as_text(value) for key, value in facts.items()}

    def changes(self) -> str:
        """The seed and the settings that are not the defaults."""
        defaults, own = Setup().describe() | {"seed": "0"}, self.describe()
        return " ".join(
            f"{key}={own[key]}" for key in own if defaults.get(key, own[key]) != own[key]
        )

    def __repr__(self) -> str:
        coherences = as_text(self.coherences.tolist())
        return f"<{self.kind} bank: {self.samples:,} stimuli at each coherence of {coherences}>"

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self))}</p>{self.summary().round(3).to_html(index=False)}"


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
    random_stream(seed, 0)
    limits.COHERENCES.check(len(levels))
    limits.SAMPLES.check(len(levels) * samples)
    return levels


def chunks(levels: int, samples: int) -> list[tuple[int, slice]]:
    starts = range(0, samples, CHUNK)
    return [(at, slice(s, min(s + CHUNK, samples))) for at in range(levels) for s in starts]
