"""Delimited text, gzipped or not."""

import csv
import gzip
import re
from collections.abc import Collection, Iterator, Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import CharsetMatch, from_bytes

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim.circular import Array
from motionsim.tables import headers
from motionsim.tables.cells import Sheet, plain

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_PIECE = 1 << 22  # bytes
_CHUNK = 500_000  # rows
_AS_WRITTEN: dict[str, Any] = {
    "header": None,
    "keep_default_na": False,
    "skip_blank_lines": False,
    "skipinitialspace": True,
    "low_memory": False,
}


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _decode(path: Path, data: bytes) -> CharsetMatch:
    # Tables are too unlike prose to be judged by their language: the first that fits is right.
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=np.inf)
    match = min(matches, key=lambda each: _ENCODINGS.index(each.encoding), default=None)
    if match is None:
        raise InputError(f'{path} is not UTF-8, UTF-16 or Windows-1252. Save it as "CSV UTF-8".')
    return match


def _clean(text: str) -> str:
    text = text.replace("\0", "").replace("\ufeff", "")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, most_lines: limits.Limit | None = None) -> str:
    """A file's text, with every line ending in a newline."""
    pieces, size, lines = [], 0, 0
    with _open(path) as file:
        while piece := file.read(_PIECE):
            pieces.append(piece)
            limits.TABLE_BYTES.check(size := size + len(piece))
            if most_lines:
                most_lines.check((lines := lines + piece.count(b"\n")) - 1)
    return _clean(str(_decode(path, b"".join(pieces))))


def _spaced(line: str) -> str:
    return line.replace("\t", " ").strip()


def _layout(lines: Sequence[str], wanted: Collection[str]) -> tuple[str, int, bool]:
    """The delimiter, the line at which the table starts, and whether that is a header."""

    def split(delimiter: str) -> list[list[str]]:
        top = lines[: headers.HEADER_WITHIN]
        return [
            next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            for line in (map(_spaced, top) if delimiter == " " else top)
        ]

    def merit(delimiter: str) -> tuple[float, int, bool]:
        rows = split(delimiter)
        names = max(headers.likeness(row, wanted) for row in rows)
        # Spaces also part the words of titles, and follow commas, so they come last.
        rank = min(names, 0.5) if delimiter == " " else names
        return rank, sum(map(headers.count_numbers, rows)), len(rows[-1]) > 1

    delimiter = max("\t;|, ", key=merit)
    return delimiter, *headers.find_start(split(delimiter), wanted)


def _shapes(path: Path, lines: Sequence[str], delimiter: str, first: int) -> tuple[Array, Array]:
    """Each row's line and its count of cells, which pandas does not tell."""
    if delimiter != " " and '"' not in "".join(lines):
        widths = [line.count(delimiter) + 1 for line in lines]
        return first + np.arange(len(lines)), np.array(widths)
    # Strict, or a stray quote would silently swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    places, widths = [first], []
    try:
        for row in reader:
            widths.append(len(row))
            places.append(first + reader.line_num)
    except csv.Error as error:
        raise InputError(f"{path}, line {places[-1]}: {error}. Look for a stray quote.") from None
    return np.array(places[:-1]), np.array(widths)


def _has_row_names(first_cells: Array, first_line: str, delimiter: str) -> bool:
    """R names each row, in quotes or by its number, and gives that column no title."""
    counted = list(first_cells) == headers.numbered(len(first_cells)) and delimiter in " \t"
    return counted or (first_line.startswith('"') and len({*first_cells}) == len(first_cells))


def _parse(path: Path, text: str, wanted: Collection[str]) -> tuple[Sheet, str]:
    lines = text.rstrip("\n").split("\n")
    limits.ROWS.check(len(lines) - 1)
    if not any(map(str.strip, lines)):
        raise InputError(f"{path} is empty.")
    delimiter, start, has_header = _layout(lines, wanted)
    lines = list(map(_spaced, lines[start:])) if delimiter == " " else lines[start:]
    places, widths = _shapes(path, lines, delimiter, start + 1)
    widest = max(widths.max(), 1)
    limits.CELLS.check(len(widths) * widest)
    body = BytesIO("\n".join([*lines, ""]).encode())
    grid = pd.read_csv(body, sep=delimiter, names=range(widest), dtype=object, **_AS_WRITTEN)
    cells = [grid[at].to_numpy() for at in grid]

    titles = [column[0] for column in cells]
    width = max((at for at, title in enumerate(titles, 1) if title.strip()), default=1)
    titles = titles[:width] if has_header else headers.numbered(width := widths[0])
    rows = ~headers.rows_like(cells, [""] * widest) & (np.arange(len(grid)) >= has_header)
    extra = np.zeros(len(grid), bool)
    if widest > width:
        extra = ~headers.rows_like(cells[width:], [""] * (widest - width))
    if extra.any() and (widths[rows] == width + 1).all() and widths[0] == width:
        first_line = lines[places[rows][0] - start - 1]
        if _has_row_names(cells[0][rows], first_line, delimiter):
            titles, extra = ["", *titles], np.zeros_like(extra)
    if (bad := rows & ((widths < width) | extra)).any():
        at = np.argmax(bad)
        raise InputError(
            f"{path}, line {places[at]}: {widths[at]} cells, but the "
            f"{'header' if has_header else 'first row'} has {width}. "
            "Look for a cut-off line, a note, or a stray delimiter or quote."
        )
    cells = [column[has_header:] for column in cells[: len(titles)]]
    return headers.as_sheet(str(path), "line", titles, cells, places[has_header:]), delimiter


def read_delimited(path: Path, wanted: Collection[str]) -> Sheet:
    """The table in a text file."""
    return _parse(path, read_text(path, limits.ROWS), wanted)[0]


def stream_delimited(
    path: Path, wanted: Collection[str], numeric: Collection[str]
) -> Iterator[Sheet]:
    """The table in a text file of any length, in parts, with `numeric` columns parsed by pandas."""
    with _open(path) as file:
        head = file.read(_PIECE)
    if len(head) < _PIECE:
        yield read_delimited(path, wanted)
        return
    match = _decode(path, head[: head.rfind(b"\n") + 1 + head.startswith(b"\xff\xfe")])
    top = "\n".join(_clean(str(match)).split("\n", 1000)[:-1])
    sample, delimiter = _parse(path, top, wanted)
    titles = sample.titles
    floats = [at for at, title in enumerate(titles) if plain(title) in numeric]
    if not len(sample):
        raise InputError(f"{path} has a header but no rows below it.")
    first = sample.columns[0].places[0]
    commas = any(re.search(r"\d,\d", cell) for at in floats for cell in sample.columns[at].cells)
    spare = len(titles)  # for a delimiter at the end of each line
    with (
        _open(path) as file,
        pd.read_csv(
            file,
            sep=r"\s+" if delimiter == " " else delimiter,
            decimal="," if commas and delimiter != "," else ".",
            encoding=match.encoding,
            encoding_errors="backslashreplace",  # only the start was there to judge it by
            skiprows=first - 1,
            names=range(spare + 1),
            dtype={at: object for at in range(spare) if at not in floats},
            na_values={at: ["", "NaN", "nan", "NA"] for at in (*floats, spare)},
            chunksize=_CHUNK,
            **_AS_WRITTEN,
        ) as chunks,
    ):
        for chunk in chunks:
            if (extra := chunk.pop(spare).notna()).any():
                line = first + extra.idxmax()
                raise InputError(f"{path}, line {line}: more cells than the header has.")
            cells = [
                column.to_numpy(float if column.dtype.kind in "fi" else object)
                if at not in floats or column.dtype.kind in "fi"
                else column.fillna("").astype(str).to_numpy(object)
                for at, column in chunk.items()
            ]
            yield headers.as_sheet(str(path), "line", titles, cells, first + chunk.index.to_numpy())
