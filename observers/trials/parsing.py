"""From one table of text to a row of values for each trial."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from motionsim import InputError
from motionsim.circular import Array
from motionsim.tables import Column, Sheet
from motionsim.tables.cells import plain
from motionsim.tables.expressions import Expression, quoted
from motionsim.tables.headers import numbered
from observers.trials import cells, counts, doubts, timeouts
from observers.trials.columns import RESPONSES, find_roles, is_option, is_position, named, names_in
from observers.trials.meanings import read_values
from observers.trials.rows import Pairing, pair_rows
from observers.trials.selection import Condition, OneOf, Selector, check_sought, selected
from observers.trials.table import SAVED

_NUMERIC = {"coherence", "direction", "boundary", "prior_mean", "trial", "count", *RESPONSES}
"""The roles in which two spellings of a number are never two things."""


@dataclass(frozen=True)
class Request:
    """The arguments of `read_trials`."""

    columns: Mapping[str, str]
    coding: cells.Coding
    where: Sequence[Condition]
    conditions: Mapping[str, Mapping[Any, Mapping[str, Any]]]
    is_k_of_n: bool
    """Whether `correct` was given as `n_correct`."""

    def mentions(self, title: str) -> bool:
        """Whether any argument names this column."""
        texts = [*self.columns.values(), *self.conditions]
        texts += [name for condition in self.where for name in condition.names]
        return plain(title) in {plain(name) for text in texts for name in names_in(text)}


@dataclass(frozen=True)
class Layout:
    """A table, and the column for each of its roles."""

    sheet: Sheet
    request: Request
    roles: dict[str, Column]

    @classmethod
    def of(cls, sheet: Sheet, request: Request) -> "Layout":
        """Find the roles."""
        roles = find_roles(sheet, request.columns, bool(request.coding.choices))
        if not len(sheet):
            raise InputError(f"{sheet.source} has a header but no trials.")
        return cls(sheet, request, roles)

    def counts_trials(self, name: str) -> bool:
        """Whether this names the trial's number, in a file that has none."""
        return plain(name) == "trial" and "trial" not in self.roles

    def column(self, name: str) -> Column:
        """The column that `where` or `conditions` means. A role wins over the file's title."""
        if self.counts_trials(name):
            numbers = np.array(numbered(len(self.sheet)), object)
            return replace(self.sheet.columns[0], title="trial", cells=numbers)
        by_role = [replace(column, title=role) for role, column in self.roles.items()]
        return named(self.sheet, name, preferred=by_role)


def spelt_as_in(layouts: Sequence[Layout], condition: Condition) -> Condition:
    """A condition of `where`, with its values looked up in all of the files at once."""
    numeric = [c for role, c in layouts[0].roles.items() if role in _NUMERIC or "." in role]

    def looked_up(name: str) -> tuple[list[Column], bool]:
        columns = [layout.column(name) for layout in layouts]
        return columns, not any(column.cells is columns[0].cells for column in numeric)

    if isinstance(condition, OneOf):
        return condition.spelt_as_in(*looked_up(condition.name))
    for name, value in condition.sought:
        check_sought(name, value, *looked_up(name))
    return condition


def mapping_notes(layouts: Sequence[Layout]) -> Iterator[str]:
    """What `columns` may have been taken to mean against the user's wish."""
    for role, column in layouts[0].roles.items():
        text = layouts[0].request.columns.get(role, "")
        if is_position(text, column) and role not in RESPONSES:
            yield f'The {role} is column {text}, "{column.title}". A constant would be {text}.0.'
        for name, value in Expression(text).sought if column.inputs else []:
            columns = [source for layout in layouts if (source := layout.sheet.find(name))]
            try:
                check_sought(name, value, columns, is_label=True)
            except InputError as doubt:  # only a note, since one person may have no "timeout"
                yield f"In the expression for {role}: {doubt}"


@dataclass(frozen=True)
class Part:
    """The trials of one table, before any is left out."""

    source: str
    values: pd.DataFrame
    """A column for each role, and these for the reader's own use:

    - `kept`: whether `where` keeps the trial.
    - `origin`, `place` and `written`: the file, line and text of its response.
    - `others`: how many trial numbers went to other screens before it.
    - `tallied`: whether its table has counts, and so no order.
    - `undirected`: whether its direction only stands in for none.
    - `only_correctness` and `error`: there only if the file lacks the choice, or the direction.
    """
    labels: dict[str, Array]
    """Columns that only pass through, under the names that `Trials` gives them."""
    extras: list[Column]
    """The file's other columns."""
    titles: dict[str, str]
    """The file's name for each role."""
    expressions: dict[str, str]
    """The same as an expression would write it."""
    pairing: Pairing


def _find_trials(
    layout: Layout, roles: Mapping[str, Column], response: Column, where: Sequence[Condition]
) -> tuple[Pairing, Array]:
    """The rows of each trial, and which trials `where` keeps."""
    selectors = [Selector(test, list(map(layout.column, test.names))) for test in where]
    of_rows = [s for s in selectors if not any(map(layout.counts_trials, s.condition.names))]
    pairing = pair_rows(layout.sheet, roles, response, of_rows)
    if not (count := len(pairing.stimulus)):
        raise InputError(f"{layout.sheet.source} has no row with a stimulus, and so no trials.")

    def of_trials(column: Column) -> Column:
        if layout.counts_trials(column.title):
            return replace(pairing.cells(column), cells=column.cells[:count])
        return pairing.cells(column)

    return pairing, selected((selector.by(of_trials) for selector in selectors), count)


def parse(layout: Layout, where: Sequence[Condition], notes: list[str]) -> Part:
    """Read every trial's cells. Those that `where` leaves out raise no errors."""
    sheet, request, missing = layout.sheet, layout.request, layout.request.coding.missing
    roles = {role: replace(column, role=role) for role, column in layout.roles.items()}
    for role in roles.keys() & RESPONSES:
        is_axis = role in ("estimate_x", "estimate_y")  # a code must then be in both
        roles[role] = cells.responses(roles[role], () if is_axis else missing)
    kind = next(role for role in RESPONSES if role in roles)
    heeds_timeouts = "timeout" in roles or "timeout" not in request.columns
    if kind == "correct" and heeds_timeouts:
        roles[kind] = _emptied(roles[kind], timeouts.screens_without_keys(sheet, roles[kind]))
    pairing, kept = _find_trials(layout, roles, roles[kind], where)

    def per_trial(column: Column) -> Column:
        return replace(pairing.cells(column), checked=kept)

    trials = {role: per_trial(column) for role, column in roles.items()}
    for column in trials.values():
        column.refuse_faults()
    response = cells.as_written(trials[kind])
    response.reject(
        np.isin(response.places, response.merged) & ~response.blank,
        "a response of its own, not a cell merged with the one above. Unmerge them",
    )
    used = {id(column) for role, column in layout.roles.items() if role != "timeout"}
    extras = [per_trial(c) for c in sheet.columns if c.title and id(c) not in used]
    extras = [column for column in extras if column.title not in SAVED]
    conditions = {name: per_trial(layout.column(name)) for name in request.conditions}
    count, timeout = trials.pop("count", None), trials.pop("timeout", None)
    is_k_of_n = request.is_k_of_n
    if count and kind == "correct" and not is_k_of_n:
        design = [c for role, c in trials.items() if role != "correct"]
        sources = {source.title for c in (count, trials[kind]) for source in c.inputs}
        design += [column for column in extras if column.title not in sources]
        is_k_of_n = counts.is_k_of_n(count, trials[kind], design)

    # Trials that we saved have lost their timeouts already.
    is_saved = any(map(is_option, roles)) or SAVED.keys() & {*sheet.titles}
    missed = timeouts.flagged(timeout) if timeout else np.zeros(len(kept), bool)
    if heeds_timeouts and not (is_saved or is_k_of_n):
        response = _emptied(trials[kind], missed)
        missed |= timeouts.unanswered(sheet, response, trials, missing, per_trial, notes)
    trials |= {role: _emptied(trials[role], missed) for role in trials.keys() & RESPONSES}
    if ".mat" in sheet.source.lower() and request.coding.may_have_codes:
        doubts.refuse_unused_rows(trials)
    others = _other_rows(sheet, roles.get("trial"), pairing)

    if count:
        rows, correct = counts.single_trials(count, trials[kind] if is_k_of_n else None)
        kept, others = kept[rows], others[rows]
        trials, conditions = (
            {name: replace(column.take(rows), checked=kept) for name, column in group.items()}
            for group in (trials, conditions)
        )
        trials |= {"correct": replace(correct, checked=kept)} if correct else {}
        extras = [column.take(rows) for column in extras]
        if not len(rows):
            raise InputError(f"{sheet.source} has no trials, since every {count.title} is 0.")
    elif "count" not in request.columns:
        counts.refuse_unmapped(trials, extras)

    response = trials[kind]
    values = read_values(sheet, trials, request.coding, notes)
    values |= {"kept": kept, "origin": response.origin, "place": response.places, "others": others}
    values["written"] = cells.as_written(response).cells
    values["tallied"] = count is not None and bool((count.values > 1).any())
    titles = {role: column.title for role, column in layout.roles.items()}
    labels = _labels(trials, values) | _settings(trials, conditions, request)
    expressions = {role: quoted(column) for role, column in layout.roles.items()}
    return Part(sheet.source, pd.DataFrame(values), labels, extras, titles, expressions, pairing)


def _emptied(column: Column, rows: Array) -> Column:
    return replace(column, cells=np.where(rows, "", column.cells)) if rows.any() else column


def _labels(trials: Mapping[str, Column], values: Mapping[str, Any]) -> dict[str, Array]:
    counted = np.array(numbered(len(values["kept"])), object)
    labels = {"file_trial": trials["trial"].levels if "trial" in trials else counted}
    labels |= {"file_block": values["block"]} if "block" in trials else {}
    labels |= {role: values[role] for role in ("experiment", "session") if role in trials}
    return labels | {r: trials[r].levels for r in ("choice", "correct", "boundary") if r in trials}


def _settings(
    trials: Mapping[str, Column], conditions: Mapping[str, Column], request: Request
) -> dict[str, Array]:
    """Each trial's stimulus settings, from their own columns and from the labels of others."""
    settings = {role: cells.settings(trials[role]) for role in trials if role.startswith("dots.")}
    for name, column in conditions.items():
        for key, texts in cells.settings_of_labels(column, request.conditions[name]).items():
            earlier = settings.get(key, texts)
            if ((earlier != texts) & (earlier != "") & (texts != "") & column.checked).any():
                raise InputError(f"conditions.{name} and another column disagree about {key}.")
            settings[key] = np.where(texts == "", earlier, texts)
    return settings


def _other_rows(sheet: Sheet, trial: Column | None, pairing: Pairing) -> Array:
    """jsPsych numbers every screen: before each trial, how many numbers went to other screens."""
    if trial and len(pairing.stimulus) < len(sheet):
        screens = pairing.joined or sheet.find("trial_type")
        if screens and not trial.blank.any() and (trial.cells[1:] != trial.cells[:-1]).all():
            return pairing.stimulus - np.arange(len(pairing.stimulus))
    return np.zeros(len(pairing.stimulus), int)
