"""Where results are cached, and the keys that keep a stale one from being found."""

import json
import os
from functools import cache
from hashlib import sha256
from importlib.resources import files
from pathlib import Path


def cache_folder(folder: str | Path | None = None) -> Path:
    return Path(folder or os.environ.get("MOTIONSIM_CACHE") or "cache").expanduser().resolve()


@cache
def code_digest(*packages: str) -> str:
    """Changes whenever the maths could have: it covers all source but figures and reports."""
    digest = sha256()
    for package in packages:
        root = Path(str(files(package)))
        for source in sorted(root.rglob("*.py")):
            if {"plot", "report", "style"}.isdisjoint(
                source.relative_to(root).with_suffix("").parts
            ):
                digest.update(source.read_bytes())
    return digest.hexdigest()


def key_of(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]
