"""Delimited text, gzipped or not."""

import csv
import gzip
import re
import sys
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from io import TextIOWrapper
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from motionsim._support import limits
from motionsim._support.errors import InputError
from motionsim.circular import Array
from motionsim.tables import headers
from motionsim.tables.cells import Sheet

_UTF_16 = (BOM_UTF16_LE, BOM_UTF16_BE)
_PIECE = 1 << 22  # bytes
_ROWS_AT_ONCE = 10_000
_LONGEST_PROSE = (
    5000  # characters in a cell with undoubled quotes; it bounds the search for its end
)


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")


def _decode(path: Path, data: bytes) -> tuple[str, str]:
    """The text, and the first encoding that fits it."""
    for encoding in ["utf-16"] if data.startswith(_UTF_16) else ["utf-8", "cp1252"]:
        with suppress(UnicodeDecodeError):
            return data.decode(encoding), encoding
    raise InputError(f'{path} is not UTF-8, UTF-16 or Windows-1252. Save it as "CSV UTF-8".')


def _clean(text: str) -> str:
    # Without its NULs, UTF-16 that lacks a byte-order mark is plain text.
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
    return _clean(_decode(path, b"".join(pieces))[0])


def _spaced(line: str) -> str:
    return line.replace("\t", " ").strip()


def _layout(lines: Sequence[str], wanted: Collection[str]) -> tuple[str, int, bool]:
    """The delimiter, the line at which the table starts, and whether that is a header."""

    def split(delimiter: str) -> list[list[str]]:
        top = [line[: csv.field_size_limit()] for line in lines[: headers.HEADER_WITHIN]]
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


def _cells(
    path: Path, lines: Sequence[str], delimiter: str, first: int
) -> tuple[list[Array], Array, Array]:
    """The columns, and each row's line and count of cells."""
    # Strict, or a stray quote would silently swallow the rows after it.
    ended = (f"{line}\n" for line in lines)
    reader = csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=True)
    places, widths, widest = [first], [], 1

    def rows() -> Iterator[list[str]]:
        for row in reader:
            widths.append(len(row))
            places.append(first + reader.line_num)
            yield row

    pieces, remaining = [], rows()
    usual_limit = csv.field_size_limit(limits.TABLE_BYTES.most)  # for jsPsych's mouse tracks
    try:
        while piece := list(islice(remaining, _ROWS_AT_ONCE)):
            limits.CELLS.check(len(widths) * (widest := max(widest, *map(len, piece))))
            # Most cells recur, and one copy of each takes far less memory.
            columns = [list(map(sys.intern, cells)) for cells in zip_longest(*piece, fillvalue="")]
            pieces.append(np.array(columns, object).reshape(-1, len(piece)))
    except csv.Error as error:
        raise InputError(f"{path}, line {places[-1]}: {error}. Look for a stray quote.") from None
    finally:
        csv.field_size_limit(usual_limit)
    grid = np.full((widest, len(widths)), "", object)
    for start, columns_of_piece in zip(range(0, len(widths), _ROWS_AT_ONCE), pieces, strict=True):
        grid[: len(columns_of_piece), start : start + _ROWS_AT_ONCE] = columns_of_piece
    return list(grid), np.array(places[:-1]), np.array(widths)


def _with_quotes_doubled(text: str, delimiter: str) -> str:
    """PsychoPy puts quotes around a cell with a comma in it, but does not double those inside."""

    def mended(match: re.Match[str]) -> str:
        inner = match["bare"] or match["wrapped"]
        if "\n" in inner and inner.count('"') % 2:  # a stray quote, and the rows that it swallows
            return match[0]
        return '"' + inner.replace('"', '""') + '"'

    mark = re.escape(delimiter)
    start, end = rf"(?<![^\n{mark}])", rf"(?={mark}(?! )|$)"  # in prose, a space follows a comma
    bare = rf'(?P<bare>"[^"\n{mark}]*"[^\n{mark}]*[^"\n{mark}])'
    cell = rf'{start}(?:{bare}|"(?P<wrapped>.{{0,{_LONGEST_PROSE}}}?)"){end}'
    return re.sub(cell, mended, text, flags=re.MULTILINE | re.DOTALL)


def _has_row_names(first_cells: Array, first_line: str, delimiter: str) -> bool:
    """R names each row, in quotes or by its number, and gives that column no title."""
    first = int(first_cells[0]) if first_cells[0].isdecimal() else 1
    numbers = list(map(str, range(first, first + len(first_cells))))
    counted = list(first_cells) == numbers and delimiter in " \t"
    return counted or (first_line.startswith('"') and len({*first_cells}) == len(first_cells))


def _parse(path: Path, text: str, wanted: Collection[str], skipped: int | None = None) -> Sheet:
    """The table in a text, which may be a header and a part that came `skipped` lines after it."""
    lines = text.rstrip("\n").split("\n")
    limits.ROWS.check(len(lines) - 1)
    if not any(map(str.strip, lines)):
        raise InputError(f"{path} is empty.")
    if lines[0].strip() == "*** Header Start ***":
        raise InputError(
            f"{path} is an E-Prime log, not a table. Open the run's .edat file in E-DataAid and "
            "export it as tab-delimited text."
        )
    delimiter, start, has_header = _layout(lines, wanted)
    lines = list(map(_spaced, lines[start:])) if delimiter == " " else lines[start:]
    first = start + 1 + (skipped or 0)
    try:
        cells, places, widths = _cells(path, lines, delimiter, first)
    except InputError:
        lines = _with_quotes_doubled("\n".join(lines), delimiter).split("\n")
        cells, places, widths = _cells(path, lines, delimiter, first)
    widest = len(cells)

    titles = [column[0] for column in cells]
    width = max((at for at, title in enumerate(titles, 1) if title.strip()), default=1)
    titles = titles[:width] if has_header else headers.numbered(width := widths[0])
    body = slice(1 if has_header else 0, None)
    rows = ~headers.rows_like(cells, [""] * widest)
    rows[: body.start] = False
    extra = np.zeros(len(widths), bool)
    if widest > width:
        extra = ~headers.rows_like(cells[width:], [""] * (widest - width))
    if extra.any() and (widths[rows] == width + 1).all() and widths[0] == width:
        first_line = lines[places[rows][0] - first]
        if _has_row_names(cells[0][rows], first_line, delimiter):
            titles, extra = ["", *titles], np.zeros_like(extra)
    if (bad := rows & ((widths < width) | extra)).any():
        at = np.argmax(bad)
        raise InputError(
            f"{path}, line {places[at]}: {widths[at]} cells, but the "
            f"{'header' if has_header else 'first row'} has {width}. "
            "Look for a cut-off line, a note, or a stray delimiter or quote. If files with "
            "different columns were joined, pass them one by one."
        )
    cells = [column[body] for column in cells[: len(titles)]]
    # A header in another order cannot be followed from one part to the next.
    as_sheet = headers.below_header if has_header and skipped is None else headers.as_sheet
    return as_sheet(str(path), "line", titles, cells, places[body])


def read_delimited(path: Path, wanted: Collection[str]) -> Sheet:
    """The table in a text file."""
    return _parse(path, read_text(path, limits.ROWS), wanted)


def stream_delimited(path: Path, wanted: Collection[str]) -> Iterator[Sheet]:
    """The table in a text file of any length, in parts."""
    with _open(path) as file:
        head = file.read(_PIECE)
    if len(head) < _PIECE:
        yield read_delimited(path, wanted)
        return
    whole_lines = head if head.startswith(_UTF_16) else head[: head.rfind(b"\n") + 1]
    text, encoding = _decode(path, whole_lines)
    _, start, _ = _layout(_clean(text).split("\n", headers.HEADER_WITHIN)[:-1], wanted)
    # Only the start was there to judge the encoding by.
    with TextIOWrapper(_open(path), encoding, errors="backslashreplace") as file:
        header, skipped = "".join(islice(file, start + 1)), 0
        while lines := file.readlines(_PIECE):
            yield _parse(path, _clean(header + "".join(lines)), wanted, skipped)
            skipped += len(lines)
