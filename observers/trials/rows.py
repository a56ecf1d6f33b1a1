"""Which rows are trials: skipping instructions, joining responses to stimuli, and selecting."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from motionsim.circular import Array
from motionsim.tables import Column, Sheet
from observers.trials.columns import is_jspsych
from observers.trials.selection import Selector

_TOTAL = re.compile(r"((.* )?totals?|sum|mean|average|avg|median)\W*", re.IGNORECASE)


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
        if column.title == "rt":  # jsPsych writes one for every screen
            return column.take(self.response)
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
    selection: Sequence[Selector],
) -> Pairing:
    """Find the trials. A response without a stimulus belongs to the stimulus row before it."""
    rows = np.arange(len(sheet))
    role = "direction" if "direction" in roles else "coherence"
    stimulus, answered = roles.get(role), ~response.blank
    wanted, unwanted = np.ones(len(rows), bool), np.zeros(len(rows), bool)
    for selector in selection:
        wanted &= (matches := selector.verdicts().cells == "1")
        unwanted |= ~matches & ~selector.is_silent
    for column in (roles.get("subject", sheet.columns[0]), sheet.columns[0]):
        _refuse_totals(column, answered & ~unwanted)
    shown = ~stimulus.blank if stimulus else np.ones(len(rows), bool)
    if "coherence" in roles:  # dots with no coherence need no direction
        shown |= (roles["coherence"].values == 0) | (roles["coherence"].cells == "0%")
    if (shown & answered).all():
        return Pairing(rows, rows, len(rows))

    # jsPsych puts every screen's key press in one column, and says which kind of screen it was.
    screens = sheet.find("trial_type") if is_jspsych(sheet) else None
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
