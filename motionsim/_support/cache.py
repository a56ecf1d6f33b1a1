"""Where results are cached, and the keys that keep a stale one from being found."""

import json
import os
from hashlib import sha256
from pathlib import Path
from uuid import uuid4

PACKAGES = ("motionsim", "likelihoods", "observers")  # each builds on those before it


def cache_folder(folder: str | Path | None = None) -> Path:
    """`folder` if given, else `$MOTIONSIM_CACHE`, else `./cache`."""
    return Path(folder or os.environ.get("MOTIONSIM_CACHE") or "cache").expanduser().resolve()


def key_of(*parts: object) -> str:
    """A short name for these values, which must be ones that JSON can hold."""
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def _on_disk(package: str) -> str:
    """A digest of the names and contents of a package's files, the same on every system."""
    root, digests = Path(__file__).parents[2] / package, {}
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not name.startswith((".", "__pycache__"))]
        for path in (Path(folder, name) for name in names if not name.startswith(".")):
            contents = path.read_bytes().replace(b"\r\n", b"\n")
            digests[path.relative_to(root).as_posix()] = sha256(contents).hexdigest()
    return key_of(digests)


_AT_IMPORT = {package: _on_disk(package) for package in PACKAGES}
_THIS_PROCESS = uuid4().hex
LOADED_CODE = key_of(_AT_IMPORT)
"""Equal in two processes only if they started from the same source."""


def code_digest(*packages: str) -> str:
    """Names the code of these packages, as this process runs it.

    Once the source has changed under it, as in a notebook after `git pull`, a process may hold
    some old modules and some new. Its digest is then one that no other process shares.
    """
    loaded = [_AT_IMPORT[package] for package in packages]
    unchanged = loaded == [_on_disk(package) for package in packages]
    return key_of(loaded) if unchanged else key_of(loaded, _THIS_PROCESS)
