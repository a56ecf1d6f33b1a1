"""Finished fits in the cache, each under a key made from everything that determines it."""

import json
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

import pandas as pd

from likelihoods.evidence import Evidence
from motionsim._support.cache import code_digest, key_of
from motionsim._support.files import write_text
from observers.fitting.options import FitOptions
from observers.fitting.record import Estimate, Fit
from observers.structure import Structure
from observers.trials import Trials


def task_key(trials: Trials, options: FitOptions) -> str:
    rows = sha256(pd.util.hash_pandas_object(trials.table).to_numpy().tobytes()).hexdigest()
    maths = code_digest("motionsim", "likelihoods", "observers")
    return key_of(rows, trials.period, trials.has_prior, options.model_dump(), maths)


def path_of(folder: Path, task: str, structure: Structure, evidence: Evidence) -> Path | None:
    """None for a user's own rule or prior, since no key would see changes to its code."""
    functions = [structure.rule.mix, *(modifier.reshape for modifier in structure.modifiers)]
    if any(each.__module__ not in ("observers.rules", "observers.priors") for each in functions):
        return None
    return folder / "fits" / f"{key_of(task, structure.name, evidence.key)}.json"


def load(path: Path) -> Fit | None:
    with suppress(OSError, ValueError, TypeError):  # absent or damaged: fit again
        checksum, fields = json.loads(path.read_bytes())
        if checksum == key_of(path.name, fields):
            return Fit(**fields | {"estimates": [Estimate(**e) for e in fields["estimates"]]})
    return None


def save(path: Path, fit: Fit) -> None:
    fields = asdict(fit)
    write_text(path, json.dumps([key_of(path.name, fields), fields]))
