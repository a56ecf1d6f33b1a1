"""Dot coordinates as files: NPY of shape (frame, dot, 2), or CSV with `frame`, `x` and `y`."""

from contextlib import suppress
from pathlib import Path

import numpy as np

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim._support.files import write_numbers
from motionsim.circular import Array
from motionsim.stimuli.dots import DotField, Dots


def holds_coordinates(path: Path) -> bool:
    if path.suffix.lower() == ".npy":
        with suppress(OSError, ValueError, EOFError):
            return np.load(path, mmap_mode="r").shape[2:] == (2,)
    return path.suffix.lower() == ".csv"


def read_dots(path: str | Path, field: DotField | None = None) -> Dots:
    """Recorded coordinates, in degrees from the centre with y upward."""
    path = Path(path)
    return Dots.recorded(np.load(path) if path.suffix.lower() == ".npy" else _from_csv(path), field)


def _from_csv(path: Path) -> Array:
    import pandas as pd

    try:
        table = pd.read_csv(path, encoding="utf-8-sig").rename(columns=lambda c: c.strip().lower())
        frame = table["frame"].astype("Int64").to_numpy(np.int64)
        xy = table[["x", "y"]].to_numpy(np.float32)
        frame = frame - frame.min()
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(
            f"{path}: expected comma-separated columns frame (a whole number), x and y ({error})."
        ) from None
    dot = table.groupby("frame").cumcount().to_numpy()
    limits.DOT_FRAMES.check((frame.max() + 1.0) * (dot.max() + 1))
    padded = np.full((frame.max() + 1, dot.max() + 1, 2), np.nan, np.float32)
    padded[frame, dot] = xy
    return padded


def write_dots(path: Path, xy: Array) -> None:
    """One stimulus (frame, dot, xy) as CSV."""
    shown = ~np.isnan(xy[..., 0])
    write_numbers(path, ["frame", "x", "y"], np.column_stack([np.nonzero(shown)[0], xy[shown]]))
