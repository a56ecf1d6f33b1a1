"""Tables with a row for each dot on each frame, as one array."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim.circular import Array
from motionsim.tables import Sheet, read_sheets
from motionsim.tables.cells import ID_NAMES, IDS, label, text_label

_NUMERIC = ("frame", "x", "y")
_WANTED = {*_NUMERIC, *ID_NAMES}


class _Rows(NamedTuple):
    sample: Array
    frame: Array
    xy: Array


def _samples(sheet: Sheet, known: dict[tuple, int]) -> Array:
    """Each row's sample. New ones are added to `known`, under their (role, id) pairs."""
    ids = {
        role: replace(column, role=role)
        for role, others in IDS.items()
        if (column := sheet.find(role, *others))
    }
    changes = np.arange(len(sheet)) == 0
    for column in ids.values():
        changes[1:] |= column.cells[1:] != column.cells[:-1]
    labels = {
        role: column.take(changes).labels(label if role == "subject" else text_label)
        for role, column in ids.items()
    }
    if "trial" not in ids:
        labels["sheet"] = np.full(changes.sum(), sheet.name, object)
    keys = (tuple(zip(labels, row, strict=True)) for row in zip(*labels.values(), strict=True))
    numbers = [known.setdefault(key, len(known)) for key in keys]
    return np.array(numbers, np.int32)[changes.cumsum() - 1]


def _parts(path: Path, known: dict[tuple, int]) -> Iterator[_Rows]:
    count = 0
    for sheet in read_sheets(path, _WANTED, in_parts=True):
        numeric = {name: sheet.find(name) for name in _NUMERIC}
        if not all(numeric.values()):
            if count and sum(map(bool, numeric.values())) < 2:  # a sheet of notes
                continue
            raise InputError(
                f"{sheet.source}: expected the columns frame, x and y, and perhaps trial. "
                f"Its columns are: {', '.join(filter(None, sheet.titles))}."
            )
        limits.DOT_ROWS.check(count := count + len(sheet))
        frame, x, y = (replace(column, role=name) for name, column in numeric.items() if column)
        frames = frame.numbers("a whole number")
        frame.reject((frames % 1 > 0) | (np.abs(frames) >= 2**30), "a whole number")
        for coordinate, other in ((x, y), (y, x)):
            coordinate.reject(
                coordinate.blank & ~other.blank, "degrees, or x and y both empty for a hidden dot"
            )
            coordinate.reject(np.abs(coordinate.values) > 1e30, "a number of degrees")
        if len(sheet):
            xy = np.column_stack([x.values, y.values]).astype(np.float32)
            yield _Rows(_samples(sheet, known), frames.astype(np.int32), xy)
    if not count:
        raise InputError(f"{path} has a header but no dots.")


def read_dot_table(path: Path) -> tuple[Array, pd.DataFrame | None, Array | None]:
    """Coordinates as (sample, frame, dot, xy), and the samples' ids and lengths if they differ."""
    known: dict[tuple, int] = {}
    parts = list(_parts(path, known))
    first, last = np.full(len(known), 2**30, np.int32), np.full(len(known), -(2**30), np.int32)
    for part in parts:
        np.minimum.at(first, part.sample, part.frame)
        np.maximum.at(last, part.sample, part.frame)
    lengths = last.astype(np.int64) - first + 1
    limits.DOT_FRAMES.check(frames := lengths.max())
    limits.POSITIONS.check(len(known) * frames)

    def screens(part: _Rows) -> Array:
        return part.sample * frames + (part.frame - first[part.sample])

    counts, runs, latest = np.zeros(len(known) * frames, np.int64), 0, -1
    for screen in map(screens, parts):
        np.add.at(counts, screen, 1)
        runs, latest = runs + (np.diff(screen, prepend=latest) != 0).sum(), screen[-1]
    # Rows may go dot by dot, or be shuffled, but a whole frame that comes again is another trial's.
    if np.count_nonzero(counts) < runs <= counts.sum() / 2:
        raise InputError(
            f"{path}: the same frame comes again further down, as if two trials had one id. Tell "
            "them apart with columns trial, block, session or subject, or else sort by frame."
        )
    limits.DOT_FRAMES.check(frames * counts.max())
    limits.POSITIONS.check(len(counts) * counts.max())

    xy = np.full((len(counts), counts.max(), 2), np.nan, np.float32)
    counts[:] = 0
    while parts:  # each is freed once it is placed
        screen = screens(part := parts.pop(0))
        xy[screen, counts[screen] + pd.Series(screen).groupby(screen).cumcount()] = part.xy
        np.add.at(counts, screen, 1)
    labels = pd.DataFrame(list(map(dict, known))).fillna("")
    if "sheet" in labels:  # without a trial column, each sheet is a trial
        names = labels.pop("sheet")
        labels = (
            labels.assign(trial=names if names.nunique() > 1 else "1") if names.size > 1 else None
        )
    return (
        xy.reshape(len(known), frames, -1, 2),
        labels,
        lengths if lengths.min() < frames else None,
    )
