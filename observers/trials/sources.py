"""Which tables of the sources hold trials, and what the names of files and sheets add to them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from os.path import commonpath
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.tables import Sheet, read_sheets
from motionsim.tables.cells import match_key, plain
from motionsim.tables.headers import likeness
from motionsim.tables.operations import words
from motionsim.tables.structures import from_frame
from observers.trials import mgl
from observers.trials.columns import RESPONSES, ROLES, header_names, names_in
from observers.trials.parsing import Layout, Request
from observers.trials.selection import OneOf

Source: TypeAlias = str | Path | pd.DataFrame
_WIDEST = 20  # columns of a matrix that may have fewer trials than that
_BIDS = {"sub": "subject", "ses": "session", "run": "block", "task": "task"}


def _like_the_first(sheets: list[Sheet], request: Request) -> list[Sheet]:
    """Tables with the first one's columns, or nearly so, since a slip must not hide a subject."""
    first, wanted = sheets[0], header_names(request.columns)
    vital = {
        plain(name)
        for role in ("direction", *RESPONSES)
        for name in (*names_in(request.columns.get(role, role)), *ROLES[role])
    } & {*map(plain, first.titles)}
    enough = max(2, likeness(first.titles, wanted) - 1)

    def is_like(sheet: Sheet) -> bool:
        shared = likeness(sheet.titles, vital)
        nearly = shared == len(vital) or likeness(sheet.titles, wanted) >= enough
        return sheet.titles == first.titles or (shared > 0 and nearly)

    return [first, *(sheet for sheet in sheets[1:] if len(sheet) and is_like(sheet))]


def _with_constants(sheet: Sheet, constants: Mapping[str, str]) -> Sheet:
    """The table with a column for each value, unless it has one of that name or role."""
    added = [
        replace(sheet.columns[0], title=title, cells=np.full(len(sheet), value, object))
        for title, value in constants.items()
        if sheet.columns and not sheet.find(title, *ROLES.get(title, ()))
    ]
    return replace(sheet, columns=[*sheet.columns, *added])


def _sheets_of(path: Path, request: Request, notes: list[str]) -> list[Sheet]:
    """A file's tables of trials. What was passed over is added to `notes`."""
    sheets = list(read_sheets(path, header_names(request.columns), hidden=True))
    chosen = {
        match_key(value)
        for condition in request.where
        if isinstance(condition, OneOf) and plain(condition.name) == "sheet"
        for value in condition.values
    }
    has_own_column = sheets[0].find("sheet")
    picked = [sheet for sheet in sheets if match_key(sheet.name) in chosen and not has_own_column]
    if not picked and (hidden := ", ".join(sheet.name for sheet in sheets if sheet.hidden)):
        notes.append(f"{path.name}: left out the hidden {hidden}. --where sheet=LIST can name it.")
    sheets = picked or [sheet for sheet in sheets if not sheet.hidden] or sheets
    used = _like_the_first(sheets, request)
    listed = ", ".join([sheet.name for sheet in used[:10]] + (["…"] if used[10:] else []))

    # Sheets are parts of one whole, but separate variables may be practice, or copies.
    is_structure = bool({".mat", ".json"} & {*map(str.lower, path.suffixes)})
    variables = {re.sub(r"\([\d,]+\)", "", sheet.name) for sheet in used}
    unlike = used[0].titles[:1] == ["1"] and any(sheet.titles != used[0].titles for sheet in used)
    if not chosen and (unlike or (is_structure and len(variables) > 1)):
        raise InputError(f"{path} has several tables: {listed}. Choose with --where sheet=LIST.")
    if (width := sum(map(str.isdecimal, used[0].titles))) > max(len(used[0]), _WIDEST):
        raise InputError(
            f"{used[0].source} has {len(used[0])} rows of {width} values; expected a row for each "
            "trial. Save it transposed."
        )
    if used[0].in_grid and not _has_subject(used[0], request):
        raise InputError(
            f"{path} has a grid of tables, whose rows and columns are the columns row and column. "
            "Say what they stand for, as with --column subject=row --column coherence=column "
            "--coherence-as labels. If all are one person's, pass --column subject=None. "
            f"Its columns are: {', '.join(used[0].titles)}."
        )
    if len(used) > 1 and not chosen and not used[0].in_grid:
        notes.append(f"{path.name}: read {listed}. To choose, use --where sheet=LIST.")
        if not _has_subject(used[0], request):
            notes.append("If each of those is one person's, pass --column subject=sheet.")
    if not is_structure and (others := {s.name for s in sheets} - {s.name for s in used}):
        notes.append(f"{path.name}: found no trials on {', '.join(sorted(others))}.")
    if request.mentions("sheet") or len(used) > 1:
        return [_with_constants(sheet, {"sheet": sheet.name}) for sheet in used]
    return used


def _has_subject(sheet: Sheet, request: Request) -> bool:
    return "subject" in request.columns or bool(sheet.find("subject", *ROLES["subject"]))


def _file_names(sources: Sequence[Source]) -> list[str]:
    """Each file's name, with its folders if names recur. A DataFrame has its place in the list."""
    paths = {
        at: Path(source).absolute()
        for at, source in enumerate(sources)
        if not isinstance(source, pd.DataFrame)
    }
    if not sources or len({path.resolve() for path in paths.values()}) < len(paths):
        raise InputError("Expected one or more trial files, each named once.")
    names = {at: path.name for at, path in paths.items()}
    if len({*names.values()}) < len(names):
        top = commonpath(list(paths.values()))
        names = {at: path.relative_to(top).as_posix() for at, path in paths.items()}
    return [names.get(at, str(at + 1)) for at in range(len(sources))]


def _bids_entities(names: Sequence[str]) -> list[dict[str, str]]:
    """The subject, session, run and task in names such as sub-01_ses-2_run-3_events.tsv."""
    entities = []
    for name in names:
        pairs = dict(re.findall(r"(?:^|_)([a-z]+)-([A-Za-z0-9]+)(?=[_.])", Path(name).name))
        entities.append({_BIDS[key]: pairs[key] for key in _BIDS if {key, "sub"} <= {*pairs}})
    # BIDS leaves out the session or run of a subject who had only one.
    optional = {role: "1" for role in ("session", "block") if any(role in e for e in entities)}
    return [optional | given if given else {} for given in entities]


def _telling_word(names: Sequence[str]) -> int:
    """The position of the first word in which the files' names differ."""
    differing = (
        at for at, same in enumerate(zip_longest(*map(words, names)), 1) if len({*same}) > 1
    )
    return next(differing, 1)


def refuse_pooling(layouts: Sequence[Layout]) -> None:
    """Files whose names tell people apart must not come out as one subject."""
    subjects = [subject for layout in layouts if (subject := layout.roles.get("subject"))]
    names = [c for s in subjects for c in s.inputs if c.title in ("file", "trial_file")]
    files = list(dict.fromkeys(name.cells[0] for name in names))
    if len(files) > 1 and len({cell for subject in subjects for cell in subject.cells}) == 1:
        raise InputError(
            f'{subjects[0].title} is "{subjects[0].cells[0]}" for all {len(files)} files. If they '
            f"are different people's, pass --column 'subject=word({names[0].title}, "
            f"{_telling_word(files)})', and if they are one person's, --column subject=None."
        )


def _refuse_other_subject(sheet: Sheet, named: str, owners: dict[str, str]) -> None:
    """One id in the files of two BIDS subjects is a default that was left in."""
    if column := sheet.find("subject", *ROLES["subject"]):
        for subject in {*column.cells[~column.blank]}:
            if owners.setdefault(subject, named) != named:
                raise InputError(
                    f'{column.title} is "{subject}" in the files of both sub-{owners[subject]} and '
                    f"sub-{named}. Pass --column 'subject=word(file, 2)' to go by the files' "
                    f"names, or --column 'subject={column.title}' if they are one person."
                )


def trial_sheets(
    sources: Sequence[Source], request: Request, notes: list[str]
) -> Iterator[tuple[Sheet, Request]]:
    """Each table of trials, and how to read it. What was passed over is added to `notes`."""
    names = _file_names(sources)
    owners: dict[str, str] = {}
    for source, name, entities in zip(sources, names, _bids_entities(names), strict=True):
        if isinstance(source, pd.DataFrame):
            sheets = [from_frame(source)]
        elif mgl.is_run(path := Path(source)):
            run = from_frame(mgl.read_run(path), str(path), "trial")
            constants = {"file": name} if request.mentions("file") else {}
            yield _with_constants(run, constants), replace(request, columns={}, is_k_of_n=False)
            continue
        else:
            sheets = _sheets_of(path, request, notes)
        for sheet in sheets:
            title = "trial_file" if sheet.find("file") else "file"  # that may name a movie
            is_needed = request.mentions(title) or len(sources) > 1
            sheet = _with_constants(sheet, (entities | {title: name}) if is_needed else entities)
            if entities and "subject" not in request.columns:
                _refuse_other_subject(sheet, entities["subject"], owners)
            if len(sources) > 1 and not _has_subject(sheet, request):
                raise InputError(
                    f"{sheet.source} is one of {len(sources)} files, and has no column for the "
                    f"subject. If each file is one person's, pass --column subject={title}, or a "
                    f"part of the name such as --column 'subject=word({title}, "
                    f"{_telling_word(names)})'. If all are one person's, pass "
                    "--column subject=None."
                )
            yield sheet, request
