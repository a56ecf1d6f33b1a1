"""Dot coordinates as files: NPY arrays, or tables with `frame`, `x` and `y`."""

from contextlib import suppress
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim._support.files import write_numbers
from motionsim.circular import Array
from motionsim.stimuli.dots import DotField, Dots

_TABLES = (".csv", ".tsv", ".txt", ".dat", ".gz", ".xlsx", ".xlsm", ".xls", ".ods", ".json")


def holds_coordinates(path: Path) -> bool:
    """Whether a file holds dots rather than a movie."""
    if path.suffix.lower() == ".npy":
        with suppress(OSError, ValueError, EOFError):
            return np.load(path, mmap_mode="r").shape[2:][-1:] == (2,)
    return path.suffix.lower() in _TABLES


def read_dots(path: str | Path, field: DotField | None = None) -> Dots:
    """Read recorded coordinates, in degrees from the centre with y upward.

    Args:
        path: NPY of shape (frame, dot, 2) or (trial, frame, dot, 2), or a table with a row for
            each dot and the columns `frame`, `x` and `y`. Columns `trial`, `block`, `session`
            and `subject` tell trials apart.
        field: The display's aperture, dot size and frame rate.

    Returns:
        A sample for each trial, in the order of their first rows, each from its own first frame.

    Example:
        >>> from tempfile import TemporaryDirectory
        >>> with TemporaryDirectory() as folder:
        ...     path = Path(folder, "dots.csv")
        ...     _ = path.write_text("trial,frame,x,y\\n1,0,0,0\\n1,1,0.03,0\\n2,0,0,1\\n2,1,0,1.03")
        ...     read_dots(path)
        Dots(2 samples, 2 frames, 1 dots)
    """
    path = Path(path)
    if path.suffix.lower() == ".npy":
        return Dots.recorded(_read_array(path), field)
    from motionsim.tables.dots import read_dot_table  # pandas is slow to import

    xy, labels, lengths = read_dot_table(path)
    return replace(Dots.recorded(xy, field), labels=labels, lengths=lengths)


def _read_array(path: Path) -> Array:
    try:
        mapped = np.load(path, mmap_mode="r")
        limits.POSITIONS.check(prod(mapped.shape[:-1]))
        return np.array(mapped, np.float32)
    except InputError:
        raise
    except (ValueError, EOFError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is damaged, or not an array of numbers: {error}") from None


def write_dots(path: Path, xy: Array) -> None:
    """One stimulus (frame, dot, xy) as CSV."""
    shown = ~np.isnan(xy[..., 0])
    write_numbers(path, ["frame", "x", "y"], np.column_stack([np.nonzero(shown)[0], xy[shown]]))
