"""Where results are cached, and the keys that keep a stale one from being found."""

import json
import os
from hashlib import sha256
from pathlib import Path


def cache_folder(folder: str | Path | None = None) -> Path:
    """`folder` if given, else `$MOTIONSIM_CACHE`, else `./cache`."""
    return Path(folder or os.environ.get("MOTIONSIM_CACHE") or "cache").expanduser().resolve()


def key_of(*parts: object) -> str:
    """A short name for these values, which must be ones that JSON can hold."""
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]
