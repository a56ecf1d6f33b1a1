"""Finished fits in the cache, each under a key made from everything that determines it."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict
from hashlib import sha256
from pathlib import Path

import pandas as pd

from motionsim._support.cache import key_of
from motionsim._support.digests import code_digest
from motionsim._support.files import write_text
from observers.fitting.optimum import Task
from observers.fitting.record import Fit, FittedValue
from observers.trials import Trials


def digest_of(trials: Trials) -> str:
    digest = sha256(
        repr((trials.period, trials.has_prior, trials.only_correctness, *trials.table)).encode()
    )
    for table in (trials.table, trials.removed):
        if table is not None:
            digest.update(pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes())
    return digest.hexdigest()


def paths_of(folder: Path, tasks: Mapping[str, Task]) -> dict[str, Path]:
    """Observers with a user's piece have none, since no key would see changes to its code."""
    maths = code_digest("likelihoods", "observers.pipeline", "observers.fitting")

    def name(key: str, task: Task) -> str:
        return key_of(key, task.is_reported, maths)

    ours = ((key, task) for key, task in tasks.items() if task.structure.is_built_in)
    return {key: folder / "fits" / f"{name(key, task)}.json" for key, task in ours}


def load(path: Path) -> Fit | None:
    with suppress(OSError, ValueError, TypeError):  # absent or damaged: fit again
        checksum, fields = json.loads(path.read_bytes())
        if checksum == key_of(path.name, fields):
            return Fit(**fields | {"fitted": [FittedValue(**each) for each in fields["fitted"]]})
    return None


def save(path: Path, fit: Fit) -> None:
    fields = asdict(fit)
    write_text(path, json.dumps([key_of(path.name, fields), fields]))
