"""Which rows are trials: skipping instructions, joining responses to stimuli, and selecting."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import isfinite

import numpy as np
import pandas as pd

from motionsim.circular import Array
from motionsim.tables import Column, Sheet
from motionsim.tables.cells import label, number

_TOTAL = re.compile(r"((.* )?totals?|sum|mean|average|avg|median)\W*", re.IGNORECASE)


def match_key(cell: object) -> float | str:
    """Equal for cells that a user would call the same: 6% and 0.06, or Old and old."""
    text = label(str(cell))
    value = number(text[:-1]) / 100 if text.endswith("%") else number(text)
    return round(value, 7) if isfinite(value) and abs(value) < 1e15 else text.casefold()


def among(column: Column, values: Sequence[object]) -> Array:
    """Which cells are one of these values."""
    keys = set(map(match_key, values))
    return column.each(lambda cell: match_key(cell) in keys, bool)


@dataclass(frozen=True)
class Pairing:
    """The rows that hold each trial's stimulus and response. In a tidy table they are the same."""

    stimulus: Array
    response: Array
    rows: int
    """In the whole table."""

    @property
    def joined(self) -> int:
        """How many trials span two rows."""
        return int((self.stimulus != self.response).sum())

    @property
    def skipped(self) -> int:
        """How many rows belong to no trial."""
        return self.rows - len(self.stimulus) - self.joined

    def cells(self, column: Column) -> Column:
        """A cell for each trial: the stimulus row's, or the response row's if only it has one."""
        if not self.joined:
            return column.take(self.stimulus) if self.skipped else column
        later = column.blank[self.stimulus] & ~column.blank[self.response]
        return column.take(np.where(later, self.response, self.stimulus))


def _refuse_totals(column: Column, rows: Array) -> None:
    totals = column.each(lambda cell: bool(_TOTAL.fullmatch(cell.strip())), bool) & rows
    if totals.sum() <= max(3, rows.sum() / 10) and totals.sum() < rows.sum() / 2:  # not a condition
        column.reject(totals, "a trial, not a summary of the others. Delete the row")


def pair_rows(
    sheet: Sheet,
    roles: Mapping[str, Column],
    response: Column,
    selection: Sequence[tuple[Column, Sequence[object]]],
) -> Pairing:
    """Find the trials. A response without a stimulus belongs to the stimulus row before it."""
    rows = np.arange(len(sheet))
    role = "direction" if "direction" in roles else "coherence"
    stimulus, answered = roles.get(role), ~response.blank
    wanted, unwanted = np.ones(len(rows), bool), np.zeros(len(rows), bool)
    for column, values in selection:
        wanted &= (matches := among(column, values))
        unwanted |= ~matches & ~column.blank
    for column in (roles.get("subject", sheet.columns[0]), sheet.columns[0]):
        _refuse_totals(column, answered & ~unwanted)
    shown = ~stimulus.blank if stimulus else np.ones(len(rows), bool)
    if (shown & answered).all():
        return Pairing(rows, rows, len(rows))

    # jsPsych puts every screen's key press in one column, and says which kind of screen it was.
    screens = sheet.find("trial_type") if sheet.find("trial_index") else None
    kinds = 2 * pd.factorize(screens.cells)[0] + unwanted if screens else np.zeros_like(rows)
    owner = np.maximum.accumulate(np.where(shown, rows, -1))
    replies = answered & ~shown & ~(unwanted & (wanted[owner] | (owner < 0)))
    owned = replies & (owner >= 0)
    first = owned & ~pd.Series(np.where(owned, owner, -1)).duplicated().to_numpy()

    if (first & ~answered[owner]).sum() <= (shown & answered).sum():  # a row a trial
        own_kind = np.isin(kinds, kinds[shown & answered] if answered[shown].any() else kinds)
        if stimulus:
            replace(stimulus, role=role).reject(
                replies & own_kind & wanted,
                "a value, since the row has a response. If it is no trial, leave it out by --where",
            )
        if first.sum() > shown.sum() / 2 > 1 and len({*response.cells[shown]}) == 1:
            response.reject(shown, "a response. If it stands for none, name it with --missing")
        return Pairing(rows[shown & own_kind], rows[shown & own_kind], len(rows))

    shown &= np.isin(kinds, kinds[owner[first]]) | answered
    direct, later = (np.bincount(kinds, each)[kinds] for each in (first, owned))
    replies &= (direct >= first.sum() / 10) | (later > first.sum() / 2) | (screens is None)
    second = pd.Series(np.where(replies, owner, -1)).duplicated().to_numpy() | answered[owner]
    stray = replies & ((owner < 0) | ~shown[owner] | second)
    if subject := roles.get("subject"):
        named = ~subject.blank & ~subject.blank[owner]
        stray |= replies & named & (subject.cells != subject.cells[owner])
    replace(response, role="the response").reject(
        stray & ~(unwanted[owner] & (owner >= 0)),
        "one response after each stimulus row, but this has no stimulus of its own. "
        "Name the rows to use with --where, such as --where trial_type=dots,dial",
    )
    partner = rows.copy()
    partner[owner[replies & ~stray]] = rows[replies & ~stray]
    return Pairing(rows[shown], partner[shown], len(rows))
