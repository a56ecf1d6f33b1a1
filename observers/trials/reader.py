"""From one or more sources to `Trials`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim._support import limits
from motionsim._support.errors import unknown
from motionsim.circular import Array, wrap
from motionsim.tables.cells import label, plain
from observers.trials import doubts
from observers.trials.cells import Coding, Conventions
from observers.trials.columns import MAPPED_ONLY, OPTION, RESPONSES, ROLES, check_roles, is_option
from observers.trials.options import MOST_OPTIONS, are_choices, find_options
from observers.trials.order import number_blocks, without_order
from observers.trials.parsing import Layout, Part, Request, mapping_notes, parse, spelt_as_in
from observers.trials.selection import OneOf, Where, conditions_of, listed
from observers.trials.sources import Source, refuse_pooling, trial_sheets
from observers.trials.table import HISTORY, ONE_LEVEL, SAVED, STANDARD, Trials

_MAY_DIFFER = {"trial", "only_correctness"}


def read_trials(
    source: Source | Sequence[Source],
    columns: Mapping[str, str | float | None] | None = None,
    *,
    where: Where | None = None,
    subjects: Sequence[object] = (),
    missing: Any = (),
    choices: Mapping[Any, float | str] | None = None,
    conditions: Mapping[str, Mapping[Any, Mapping[str, Any]]] | None = None,
    options: int | None = None,
    units: Literal["degrees", "radians"] | None = None,
    clockwise: bool = False,
    zero: float = 0.0,
    period: int | None = None,
    coherence_as: Literal["percent", "labels"] | None = None,
) -> Trials:
    """Read trials from delimited text, workbooks, JSON, MATLAB files or DataFrames.

    Args:
        source: A file or a DataFrame, or several.
        columns: For a role such as `direction`, or a stimulus setting such as `dots.duration`, a
            column's name, its position from 1, or an expression such as `coh / 1000`. None says
            that the file has no such column. `timeout` marks trials without a response.
        where: The trials to keep: an expression such as `rt != -1`, a mapping from any column to
            its value or values as the file has them, or a list of these that must all hold.
        subjects: The subjects to keep, if not all. Bad cells of the others are no error.
        missing: The code or codes that mean no response. "none" says that there are no codes.
        choices: What each label of the `choice` column means: degrees in the file's convention,
            "left", "right", "up" or "down", or "cw" or "ccw" of the boundary.
        conditions: For a column, the stimulus settings that each of its labels stands for, as in
            `{"algorithm": {"TM": {"dots.noise": "direction"}}}`.
        options: How many options a choice had. A file with only `correct` and several directions
            needs it; otherwise each subject's own choices tell.
        units: Of the angles. Unset means degrees, but what looks like radians is refused.
        clockwise: Whether the file's angles grow clockwise.
        zero: Where the file's 0 points, in degrees anticlockwise from rightward.
        period: 360 for directions, or 180 for orientations. Unset means 360, but what looks like
            orientations is refused.
        coherence_as: "percent" if 12 means 12%, or "labels" if the numbers only name conditions.

    Returns:
        The trials that have a response, with angles in degrees anticlockwise from rightward.

    Example:
        >>> table = pd.DataFrame({"shown": [10, 200, 90], "estimate": [-5, 215, -1]})
        >>> read_trials(table, {"direction": "shown"}, missing=-1).table["estimate"].tolist()
        [355.0, 215.0]
    """
    given = Conventions(
        units=units, clockwise=clockwise, zero=zero, period=period, coherence_as=coherence_as
    )
    if given.period not in (None, 360, 180):
        raise unknown("period", given.period, (360, 180))
    if options is not None and options not in range(2, MOST_OPTIONS + 1):
        raise InputError(
            f"--options is {options}; expected a whole number from 2 to {MOST_OPTIONS}."
        )
    mapping = {role: str(name) for role, name in (columns or {}).items()}
    check_roles(mapping)
    if is_k_of_n := "n_correct" in mapping:
        if mapping.get("count", "None").lower() == "none":
            raise InputError("n_correct needs the total too. Name it with --column count=NAME.")
        mapping["correct"] = mapping.pop("n_correct")
    coding = Coding(given, listed(missing), choices or {}, int(options) if options else None)
    request = Request(mapping, coding, conditions_of(where), conditions or {}, is_k_of_n)
    sources = [source] if isinstance(source, Source) else list(source)
    notes: list[str] = []
    layouts, rows = [], 0
    for sheet, sheet_request in trial_sheets(sources, request, notes):
        limits.ROWS.check(rows := rows + len(sheet))
        layouts.append(Layout.of(sheet, sheet_request))
    refuse_pooling(layouts)
    coding = replace(coding, conventions=_as_saved(given, layouts))
    layouts = [replace(each, request=replace(each.request, coding=coding)) for each in layouts]
    notes += mapping_notes(layouts)
    selection = [spelt_as_in(layouts, condition) for condition in request.where]
    selects_subjects = listed(subjects) and all("subject" in layout.roles for layout in layouts)
    if selects_subjects:
        selection.append(spelt_as_in(layouts, OneOf("subject", listed(subjects))))

    parts: list[Part] = []
    for layout in layouts:
        parts.append(part := parse(layout, selection, notes))
        limits.ROWS.check(sum(len(part.values) for part in parts))
        if differing := ({*parts[0].values} ^ {*part.values}) - _MAY_DIFFER:
            raise InputError(
                f"{part.source} and {parts[0].source} do not both have: "
                f"{', '.join(sorted(differing))}. Give every table the same columns."
            )
    if not any(part.values["kept"].any() for part in parts):
        raise InputError("No trial meets every --where at once.")
    selectors = "--where and --subject" if request.where else "--subject"
    row_notes = _row_notes(parts, selectors if selects_subjects else "--where")
    trials = _assemble(parts, coding, [*dict.fromkeys(notes), *row_notes])
    return trials if selects_subjects or not listed(subjects) else trials.select(listed(subjects))


def _as_saved(given: Conventions, layouts: Sequence[Layout]) -> Conventions:
    """The conventions, with those that saved trials state wherever the user gave none."""
    for title, option in SAVED.items():
        columns = [column for layout in layouts if (column := layout.sheet.find(title))]
        stated = sorted({label(cell) for column in columns for cell in set(column.cells)} - {""})
        if not stated or getattr(given, option):
            continue
        if len(stated) > 1 or stated[0] not in ("360", "180", "labels"):
            raise InputError(
                f"{title} is {' and '.join(stated)}; expected one value, as it was saved. "
                f"Pass --{option.replace('_', '-')}, or fit the files apart."
            )
        given = given.replace(**{option: stated[0]})
    return given


def _row_notes(parts: Sequence[Part], selectors: str) -> list[str]:
    skipped = sum(part.pairing.skipped for part in parts)
    joined = sum(part.pairing.joined for part in parts)
    left_out = sum((~part.values["kept"]).sum() for part in parts)
    notes = []
    if skipped:
        notes.append(f"Skipped {_several(skipped, 'row')} without a trial.")
    if joined:
        notes.append(f"Joined {_several(joined, 'response row')} to the stimulus row before.")
    if left_out:
        notes.append(f"{selectors} left out {_several(left_out, 'trial')}.")
    return notes


def _several(count: int, thing: str) -> str:
    return f"1 {thing}" if count == 1 else f"{count:,} {thing}s"


def _other_columns(parts: Sequence[Part]) -> pd.DataFrame:
    """Every column that passes through, with "" for the trials of a file that lacks it."""
    reserved = {plain(name) for name in (*ROLES, "file_trial", "file_block", "file_row")}
    reserved -= {*map(plain, (*RESPONSES, *MAPPED_ONLY)), "boundary"} - {"estimate"}
    spelling: dict[str, str] = {}
    frames = []
    for part in parts:
        labels = dict(part.labels)
        for column in part.extras:
            name = spelling.setdefault(plain(column.title), column.title)
            name = column.title if name in labels else name
            while name in labels or plain(name) in reserved or is_option(name):
                name = f"file_{name}"
            labels[name] = column.levels
        frames.append(pd.DataFrame(labels))
    return pd.concat(frames, ignore_index=True).fillna("") if frames[1:] else frames[0]


def _mean_directions(table: pd.DataFrame, period: int) -> Array:
    turns = table["direction"].mask(table["undirected"]) * (2 * np.pi / period)
    groups = [table["subject"], table["prior"]]
    sin, cos = (
        part(turns).groupby(groups).transform("mean").fillna(0) for part in (np.sin, np.cos)
    )
    # Rounded, since the order of the rows reaches the last digits of a sum.
    return (np.arctan2(sin.round(12), cos.round(12)).to_numpy() * (period / 2 / np.pi)).round(9)


def _fill_absent_roles(table: pd.DataFrame, period: int) -> list[str]:
    notes = []
    for role, default, consequence in (
        ("subject", "1", "all trials count as one subject's"),
        ("coherence", ONE_LEVEL, "there is one level of evidence"),
    ):
        if role not in table:
            table[role] = default
            notes.append(f"There is no {role} column, so {consequence}.")
    if "prior" not in table and "prior_mean" not in table:
        table["prior"], table["prior_mean"] = ONE_LEVEL, 0.0
        notes.append("There is no prior column, so the learnt prior is flat.")
    elif "prior" not in table:
        table["prior"] = ONE_LEVEL
    elif "prior_mean" not in table:
        table["prior_mean"] = _mean_directions(table, period)
        notes.append(
            "There is no prior_mean column, so each prior's mean is that of its directions."
        )
    return notes


def _response_notes(kept: pd.DataFrame, roles: Collection[str]) -> list[str]:
    if "error" in kept:
        return ["There are errors but no directions, so 0° stands for every direction."]
    if "only_correctness" in kept:
        return ["The file does not say which option was picked, only whether it was right."]
    if "direction" not in roles and not {"choice", "correct"} <= {*roles}:
        return ["There is no direction column, so a positive coherence moves toward 0°."]
    return []


def _has_choices(kept: pd.DataFrame, coding: Coding, notes: list[str]) -> bool:
    """Whether the responses are choices. Estimates are checked to be what they seem."""
    if {"choice", "correct"} & {*kept}:
        return True
    if "error" not in kept:
        angles = kept[["direction", "estimate"]]
        groups = chain([angles], (trials for _, trials in angles.groupby(kept["subject"])))
        if any(are_choices(trials, coding.conventions.circle) for trials in groups):
            notes.append(
                "The estimates take only the values of the directions, so they are choices."
            )
            return True
        doubts.check_estimates(kept, coding.conventions.period)
    if coding.options:
        raise InputError(
            "--options is for choices, but the responses are estimates. Leave it out, or name "
            "the column with --column choice=NAME or --column correct=NAME."
        )
    return False


def _with_options(kept: pd.DataFrame, options: Array, period: int) -> pd.DataFrame:
    """The trials with a column for each option, and each estimate exactly one of them."""
    nearest = np.cos((options - kept[["estimate"]].to_numpy()) * 2 * np.pi / period).argmax(1)
    return kept.drop(columns=list(filter(is_option, kept))).assign(
        estimate=options[np.arange(len(kept)), nearest],
        **{f"{OPTION}{number}": column for number, column in enumerate(options.T, 1)},
    )


def _empty_settings(parts: Sequence[Part], table: pd.DataFrame) -> dict[str, list[str]]:
    """A note on each column of a setting that has empty cells, with their subjects."""
    keys = dict.fromkeys(role for part in parts for role in part.titles if role.startswith("dots."))
    return {
        f"Where {key} is empty, a trial takes that setting from the base stimulus.": list(subjects)
        for key in keys
        if len(subjects := table.loc[table[key] == "", "subject"].unique())
    }


def _assemble(parts: Sequence[Part], coding: Coding, notes: list[str]) -> Trials:
    period, frames = coding.conventions.circle, []
    for number, part in enumerate(parts):
        # Only numbered trials of a named block can go on in another file.
        file = -1 if {"trial", "block"} <= {*part.values} else number
        frame = part.values.assign(file=file, trial=part.values.get("trial", np.nan))
        unplaced = frame["trial"].isna() & ("trial" in part.values)  # and so left out by `where`
        frames.append(frame.assign(placed=~unplaced))
    table = pd.concat(frames, ignore_index=True)
    table = table[table["placed"]] if not table["placed"].all() else table
    has_prior, named_blocks = bool({"prior", "prior_mean"} & {*table}), "block" in table
    notes += _fill_absent_roles(table, period)
    limits.SUBJECTS.check(table["subject"].nunique())
    table["block"], table["trial"] = number_blocks(table)
    for role in ("direction", "estimate", "prior_mean"):
        table[role] = wrap(table[role].to_numpy()) % period

    missing = table["estimate"].isna() & table["kept"]
    keep = table["kept"] & ~missing
    if not keep.any():
        raise InputError("Every response is missing, so there is nothing to fit.")
    kept = table[keep].infer_objects()
    if len({isinstance(level, str) for level in kept["coherence"].unique()}) > 1:
        raise InputError("Some files give coherence as numbers and others as labels; use one form.")
    doubts.refuse_near_twins(kept)
    subject_notes = doubts.shared_ids(kept)

    notes += _response_notes(kept, parts[0].titles)
    if _has_choices(kept, coding, notes):
        answered = table.dropna(subset=["direction", "estimate"])
        options, inferred = find_options(answered, period, coding.options)
        kept = _with_options(kept, options, period)
        subject_notes |= inferred

    tallied = table["subject"].isin(table["subject"][table["tallied"]].unique())
    if (unordered := tallied[keep]).any():
        kept = pd.concat([kept[~unordered], without_order(kept[unordered])])
        note = "Counts have no order, so each trial is a block of its own."
        subject_notes[note] = list(kept["subject"][unordered].unique())

    others = _other_columns(parts).assign(file_row=lambda frame: frame.index)
    columns = [kept[[*STANDARD, *filter(is_option, kept)]], others.loc[kept.index]]
    whole = pd.concat(columns, axis=1).reset_index(drop=True)
    removed = ~keep & ~tallied & table["subject"].isin(kept["subject"].unique())
    trials = Trials(
        whole,
        period,
        has_prior,
        bool(named_blocks or table["block"].max() > 1 or table["tallied"].any()),
        table["subject"][missing].value_counts().to_dict(),
        tuple(notes),
        has_directions="error" not in table,
        removed=table.loc[removed, HISTORY],
        titles={title: role for part in parts for role, title in part.titles.items()},
        file_length=len(others),
        only_correctness="only_correctness" in table,
        expressions=parts[0].expressions,
    )
    return trials.noting(subject_notes | _empty_settings(parts, whole))
