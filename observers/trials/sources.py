"""Which tables of a source hold trials."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.tables import Sheet, read_sheets
from motionsim.tables.cells import plain
from motionsim.tables.headers import likeness
from motionsim.tables.structures import from_frame
from observers.trials import mgl
from observers.trials.columns import RESPONSES, ROLES, header_names
from observers.trials.parsing import Request
from observers.trials.rows import match_key

Source: TypeAlias = str | Path | pd.DataFrame


def _like_the_first(sheets: list[Sheet], request: Request) -> list[Sheet]:
    """Tables with the first one's columns, or nearly so, since a slip must not hide a subject."""
    first, wanted = sheets[0], header_names(request.columns)
    roles = [(request.columns.get(role, role), *ROLES[role]) for role in ("direction", *RESPONSES)]
    vital = {plain(name) for names in roles for name in names} & {*map(plain, first.titles)}
    enough = max(2, likeness(first.titles, wanted) - 1)

    def is_like(sheet: Sheet) -> bool:
        shared = likeness(sheet.titles, vital)
        nearly = shared == len(vital) or likeness(sheet.titles, wanted) >= enough
        return sheet.titles == first.titles or (shared > 0 and nearly)

    return [first, *(sheet for sheet in sheets[1:] if len(sheet) and is_like(sheet))]


def trial_sheets(
    source: Source, request: Request, notes: list[str]
) -> Iterator[tuple[Sheet, Request]]:
    """Each table of trials, and how to read it. What was passed over is added to `notes`."""
    wanted = header_names(request.columns)
    if isinstance(source, pd.DataFrame):
        yield from_frame(source), request
        return
    if mgl.is_run(path := Path(source)):
        yield from_frame(mgl.read_run(path), str(path), "trial"), replace(request, columns={})
        return
    sheets = list(read_sheets(path, wanted))
    named = not sheets[0].find("sheet")  # else the file has a column of that name
    chosen = {
        match_key(v) for key, own in request.where.items() if plain(key) == "sheet" for v in own
    }
    sheets = [sheet for sheet in sheets if named and match_key(sheet.name) in chosen] or sheets
    used = _like_the_first(sheets, request)
    listed = ", ".join(sheet.name for sheet in used)

    # Sheets are parts of one whole, but separate variables may be practice, or copies.
    is_structure = bool({".mat", ".json"} & {*map(str.lower, path.suffixes)})
    variables = {re.sub(r"\(\d+\)", "", sheet.name) for sheet in used}
    unlike = used[0].titles[0] == "1" and any(sheet.titles != used[0].titles for sheet in used)
    if not chosen and (unlike or (is_structure and len(variables) > 1)):
        raise InputError(f"{path} has several tables: {listed}. Choose with --where sheet=LIST.")
    if len(used) > 1 and not chosen:
        notes.append(f"{path.name}: read {listed}. To choose, use --where sheet=LIST.")
    if not is_structure and (others := {s.name for s in sheets} - {s.name for s in used}):
        notes.append(f"{path.name}: found no trials on {', '.join(sorted(others))}.")

    asked = "sheet" in map(plain, (*request.where, *request.columns.values(), *request.conditions))
    for sheet in used:
        if named and (asked or len(used) > 1):
            names = np.full(len(sheet), sheet.name, object)
            column = replace(sheet.columns[0], title="sheet", cells=names)
            sheet = replace(sheet, columns=[*sheet.columns, column])
        yield sheet, request
