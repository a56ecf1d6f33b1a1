"""Writing so that a file appears whole or not at all, and never in place of an input."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from uuid import uuid4

import numpy as np

from motionsim._support.errors import InputError

_inputs: ContextVar[tuple[Path, ...]] = ContextVar("inputs", default=())
_DRAFT = re.compile(r"\..*\.([0-9a-f]{32})\.draft(\.[^.]*)?")


@contextmanager
def protecting(inputs: Iterable[Path]) -> Iterator[None]:
    """Inside this block, none of these files is replaced, under any of its names."""
    token = _inputs.set((*_inputs.get(), *inputs))
    try:
        yield
    finally:
        _inputs.reset(token)


def is_input(path: Path) -> bool:
    """Whether this is a protected file, or a link to one."""
    return path.is_file() and any(each.is_file() and each.samefile(path) for each in _inputs.get())


def refuse_input(path: Path) -> None:
    """Raise `InputError` if writing to `path` would replace a protected file."""
    if is_input(path):
        raise InputError(
            f"{path} is an input of this command, and the output would replace it. "
            "Write to another place."
        )


def refuse_overwrite(path: Path, force: bool) -> None:
    """Raise `InputError`, before any work is done, unless a file may be written at `path`."""
    refuse_input(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file.")
    if path.exists() and not force:
        raise InputError(
            f"{path} already exists. Choose another name, or pass --force to replace it."
        )


def _claim(folder: Path, token: str) -> AbstractContextManager[object]:
    """Hold a draft's lock, which is free once its holder is dead. `OSError` if it is held."""
    from filelock import SoftFileLock  # a plain file, since some cluster disks have no flock

    return SoftFileLock(folder / f".{token}.lock", timeout=0)


def clear_drafts(folder: Path) -> None:
    """Delete the drafts that killed processes left in `folder`. Those in use stay."""
    for draft in folder.glob(".*.draft*"):
        if named := _DRAFT.fullmatch(draft.name):
            with suppress(OSError), _claim(folder, named[1]):
                draft.unlink()


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` only if the block succeeds."""
    refuse_input(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    clear_drafts(path.parent)
    token = uuid4().hex
    draft = path.with_name(f".{path.stem}.{token}.draft{path.suffix.lower()}")
    try:
        with _claim(path.parent, token):
            try:
                yield draft
                with draft.open("rb+") as file:
                    os.fsync(file.fileno())
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)
    except OSError as error:
        # A full disk does not say where, and a draft's name means nothing to the user.
        if error.errno and (not error.filename or token in str(error.filename)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


def write_text(path: Path, text: str) -> None:
    """Write UTF-8 text, whole or not at all."""
    with written_whole(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_numbers(path: Path, names: list[str], rows: np.ndarray) -> None:
    """Write a CSV file of numbers under the column `names`, whole or not at all."""
    with written_whole(path) as draft:
        np.savetxt(draft, rows, "%.8g", ",", header=",".join(names), comments="")
