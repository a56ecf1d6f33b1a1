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
        for source in sorted(Path(str(files(package))).glob("*.py")):
            if source.stem not in ("plot", "style"):
                digest.update(source.read_bytes())
    return digest.hexdigest()


def key_of(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]
