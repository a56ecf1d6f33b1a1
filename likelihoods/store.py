"""Bank files: HDF5, with a checksum of the whole file in its user block.

HDF5 readers skip that block. We check it first, so a damaged file is never trusted.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from hashlib import file_digest
from pathlib import Path
from typing import Any

import h5py
from filelock import SoftFileLease

from motionsim import InputError
from motionsim._support.cache import cache_folder, key_of
from motionsim._support.digests import code_digest
from motionsim._support.files import clear_drafts, written_whole
from motionsim._support.version import __version__

FORMAT_VERSION = 1
_HEADER_BYTES = 512
_MAGIC = b"motionsim bank, sha256 of the bytes from 512 on: "


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(_HEADER_BYTES)
        return file_digest(file, "sha256").hexdigest()


def _header(checksum: str) -> bytes:
    return (_MAGIC + checksum.encode()).ljust(_HEADER_BYTES, b"\0")


def _intact_checksum(path: Path) -> str | None:
    checksum = _checksum(path)
    with path.open("rb") as file:
        return checksum if file.read(_HEADER_BYTES) == _header(checksum) else None


@contextmanager
def opened(path: str | Path) -> Iterator[h5py.File]:
    """Open a bank to read. A file object takes no HDF5 lock, so it clashes with no reader's."""
    with Path(path).open("rb") as raw, h5py.File(raw) as file:
        yield file


def verify(path: Path) -> str:
    """The checksum of a whole, unaltered bank in a format that we can read."""
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    checksum = _intact_checksum(path)
    version, compressed = None, False
    unreadable = OSError, KeyError, RuntimeError, TypeError, ValueError
    with suppress(*unreadable), opened(path) as file:
        version = int(file.attrs["format_version"]) if "kind" in file.attrs else None
        compressed = any(getattr(part, "compression", None) for part in file.values())
    if version and version > FORMAT_VERSION:
        raise InputError(
            f"{path} has bank format {version}, and this release reads up to {FORMAT_VERSION}. "
            "Upgrade motionsim."
        )
    if checksum:
        return checksum
    with path.open("rb") as start:
        ours = version or start.read(len(_MAGIC)) == _MAGIC
    if version and compressed:
        raise InputError(
            f"{path} is a bank that h5repack or a like tool has compressed, so its checksum can "
            "no longer vouch for it. Use the original, or build it again with `motionsim bank`. "
            "To save space, keep a gzip of the whole file."
        )
    if ours:
        raise InputError(
            f"{path} is damaged: it was truncated or altered after it was written, and fails its "
            "checksum. Rewriting it, as h5repack does, is enough. Use the original, or build it "
            "again with `motionsim bank`."
        )
    what = "an HDF5 file, but not" if h5py.is_hdf5(path) else "not"
    raise InputError(f"{path} is {what} a motionsim bank. Build one with `motionsim bank`.")


@contextmanager
def _new_bank(path: Path) -> Iterator[h5py.File]:
    with written_whole(path) as draft, draft.open("wb+") as raw:
        with h5py.File(raw, "w", userblock_size=_HEADER_BYTES) as file:
            yield file
        raw.flush()
        raw.seek(0)
        raw.write(_header(_checksum(draft)))


@dataclass(frozen=True)
class Entry:
    """A bank's place in the cache, from all that determines it."""

    kind: str
    settings: dict[str, Any]
    coherences: list[float]
    samples: int
    seed: int
    cache: str | Path | None
    maker: str  # the module that simulates it
    fingerprint: str = ""

    @cached_property
    def _key(self) -> str:
        inputs = self.kind, self.settings, self.coherences, self.samples, self.seed
        maths = code_digest(self.maker)
        return key_of(*inputs, maths, self.fingerprint, __version__)

    @property
    def _path(self) -> Path:
        return cache_folder(self.cache) / f"{self.kind}-{self._key}.h5"

    def is_ready(self) -> bool:
        if not (self._path.is_file() and _intact_checksum(self._path)):
            return False
        with opened(self._path) as file:
            return file.attrs["key"] == self._key  # another bank may have been copied to this name

    def filled(self, fill: Callable[[h5py.File], None]) -> Path:
        """The file, made with `fill` unless an intact one is there."""
        clear_drafts((path := self._path).parent)
        if self.is_ready():
            return path
        (path.parent / "locks").mkdir(parents=True, exist_ok=True)
        # A lease needs no flock, and lapses if its holder dies. At worst a bank is built twice.
        with SoftFileLease(path.parent / "locks" / self._key):
            if not self.is_ready():
                with _new_bank(path) as file:
                    file.attrs.update(
                        format_version=FORMAT_VERSION,
                        kind=self.kind,
                        settings=json.dumps(self.settings),
                        seed=self.seed,
                        package_version=__version__,
                        key=self._key,
                    )
                    file["coherence"] = self.coherences
                    fill(file)
        return path
