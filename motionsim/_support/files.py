"""Writing so that a file appears whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

import numpy as np

from motionsim._support.errors import InputError


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """A draft to write to, which takes the place of `path` only if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.stem}.{uuid4().hex}.draft{path.suffix.lower()}")
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno and not error.filename:  # a full disk does not say where
            error.filename = str(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


def drafts_of(path: Path) -> Iterator[Path]:
    """Drafts of `path` that a killed process left behind."""
    return path.parent.glob(f".{path.stem}.*.draft*")


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_numbers(path: Path, names: list[str], rows: np.ndarray) -> None:
    with written_whole(path) as draft:
        np.savetxt(draft, rows, "%.8g", ",", header=",".join(names), comments="")


def refuse_overwrite(path: Path, force: bool) -> None:
    if path.exists() and not force:
        raise InputError(
            f"{path} already exists. Choose another name, or pass --force to replace it."
        )
