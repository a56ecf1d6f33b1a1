"""Trials once they have been read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from html import escape
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from motionsim._support.csv_files import write_csv
from motionsim._support.errors import unknown
from motionsim._support.settings import as_text
from motionsim.circular import BINS, Array, nearest_bin
from motionsim.tables.cells import plain
from observers.trials.columns import OPTION, RESPONSES, is_option, stimulus_keys
from observers.trials.order import in_order, rows_before

STANDARD = (
    "subject",
    "block",
    "trial",
    "coherence",
    "prior",
    "prior_mean",
    "direction",
    "estimate",
)
"""The columns that every table of trials has."""
HISTORY = ["subject", "block", "trial", "direction", "estimate"]
"""Those that are kept of a trial that was left out."""
SHOWN = "shown vector "
"""Begins the columns that hold each channel's vector for a trial's own dots."""
SAVED = {"motionsim_period": "period", "motionsim_coherence_as": "coherence_as"}
"""The columns in which saved trials say how to read them, and the option that each stands for."""
ONE_LEVEL = "all"
"""The coherence or prior of every trial, when the file has no such column."""


@dataclass(frozen=True, repr=False)
class Trials:
    """Direction estimates or choices, as `read_trials` gives them.

    `table` has `subject`, `block` (from 1 for each subject, in the order of the file's labels),
    `trial` (the count of earlier trials in the block),
    `coherence`, `prior`, and `prior_mean`, `direction` and `estimate` in degrees anticlockwise
    from rightward. On a choice trial, `estimate` is the chosen option. The file's other columns
    follow as text, with its own trial numbers and blocks as `file_trial` and `file_block`.

    Example:
        >>> from observers import read_trials
        >>> trials = read_trials(pd.DataFrame({"direction": [10, 50, 90], "estimate": [8, 55, 99]}))
        >>> trials.where(trials.table["direction"] > 10).previous("estimate").tolist()
        [8.0, 55.0]
    """

    table: pd.DataFrame
    period: int = 360
    """360 for directions, and 180 for orientations."""
    has_prior: bool = True
    """Whether the file had a prior column."""
    has_blocks: bool = True
    """Whether it said where blocks begin."""
    dropped: dict[str, int] = field(default_factory=dict)
    """Each subject's trials without a response."""
    notes: tuple[str, ...] = ()
    """What the reader assumed."""
    has_directions: bool = True
    """False if the file held only errors, so that 0° stands for every direction."""
    removed: pd.DataFrame | None = None
    """Trials that were left out, and that `previous` may still need."""
    titles: dict[str, str] = field(default_factory=dict)
    """The role of each of the file's columns that has one."""
    file_length: int = 0
    """Trials in the files, kept or not. `file_row` in `table` counts them from 0."""
    only_correctness: bool = False
    """True if the file says whether each choice was right, but not which option was picked. The
    first option is then the direction, and the second stands for any wrong one in `estimate`."""
    subject_notes: dict[str, list[str]] = field(default_factory=dict)
    """Those of the notes that are about certain subjects, each with its subjects."""
    expressions: dict[str, str] = field(default_factory=dict)
    """For each role, the file's column as an expression would write it."""

    @property
    def subjects(self) -> list[str]:
        """The subjects' names, in order."""
        return self.levels("subject")

    @property
    def has_choices(self) -> bool:
        """Whether each response is one of a few options."""
        return f"{OPTION}1" in self.table

    @property
    def stimulus_columns(self) -> list[str]:
        """The columns that give a setting of the dots, where "" means the base setting."""
        return [key for key in stimulus_keys() if key in self.table]

    @property
    def shown_columns(self) -> list[str]:
        """The columns that `with_dots` added."""
        return [name for name in self.table if name.startswith(SHOWN)]

    def options(self) -> Array:
        """Each trial's options in degrees, as (trial, option). Estimation trials have none."""
        return self.table[list(filter(is_option, self.table))].to_numpy(float)

    def column(self, name: str) -> str:
        """The column of `table` that a user means.

        Args:
            name: A column, a role, or the file's title for a role, in any case and spacing.

        Returns:
            The column's name.
        """
        names = {own: own for own in self.table}
        for title, role in self.titles.items():
            names.setdefault(title, role if role in names or role not in RESPONSES else "estimate")
        same = (own for title, own in names.items() if plain(title) == plain(name))
        if match := names.get(name) or next(same, None):
            return match
        raise unknown("column", name, names)

    def levels(self, column: str) -> list[Any]:
        """The distinct values of a column of `table`, in order.

        Args:
            column: Its name.

        Returns:
            The values, with numbers in numeric order even inside text.
        """
        return in_order(self.table[column].unique().tolist())

    def bins(self, column: str) -> Array:
        """An angle as one of 360 bins that span the period.

        Args:
            column: `direction`, `estimate` or `prior_mean`.

        Returns:
            A whole number from 0 to 359 for each trial.
        """
        return nearest_bin(self.table[column].to_numpy() * (BINS / self.period))

    def previous(self, column: Literal["direction", "estimate"]) -> Array:
        """The direction or estimate of the trial before in the same block, even one left out.

        Args:
            column: Which of the two.

        Returns:
            Degrees for each trial. NaN on a block's first trial, after a trial that the file
            lacks, and for the estimate after a missing response.
        """
        history = self._history()
        return np.append(history[column].to_numpy(float), np.nan)[rows_before(history)[: len(self)]]

    def _history(self) -> pd.DataFrame:
        """The history columns of these trials, and then of the trials that were left out."""
        kept = self.table[HISTORY]
        if self.removed is None or self.removed.empty:
            return kept
        removed = self.removed
        if kept["subject"].nunique() == 1 == removed["subject"].nunique():  # perhaps renamed
            removed = removed.assign(subject=kept["subject"].iloc[0])
        return pd.concat([kept, removed], ignore_index=True)

    def _parts(self, groups: Iterable[Array]) -> Iterator["Trials"]:
        """The trials in each group of rows, remembering only the trials just before them."""
        history = self._history()
        before = rows_before(history)
        for rows in groups:
            needed = before[rows]
            needed = needed[(needed >= 0) & ~np.isin(needed, rows)]
            removed = history.iloc[needed] if len(needed) else None
            yield replace(self, table=self.table.iloc[rows].reset_index(drop=True), removed=removed)

    def where(self, keep: ArrayLike) -> "Trials":
        """The trials that a boolean mask keeps.

        Args:
            keep: True or False for each trial.

        Returns:
            Those trials, which still know the trial before each.
        """
        return next(self._parts([np.arange(len(self))[np.asarray(keep, bool)]]))

    def select(self, subjects: Iterable[object]) -> "Trials":
        """The trials of these subjects.

        Args:
            subjects: Their names.

        Returns:
            Their trials, in the same order.
        """
        wanted, known = [str(subject) for subject in subjects], self.subjects
        for subject in wanted:
            if subject not in known:
                raise unknown("subject", subject, known)
        dropped = {subject: n for subject, n in self.dropped.items() if subject in wanted}
        selected = replace(self.where(self.table["subject"].isin(wanted)), dropped=dropped)
        return selected.noting(self.subject_notes)

    def noting(self, subject_notes: Mapping[str, Sequence[str]]) -> "Trials":
        """The same trials with other notes about certain subjects.

        Args:
            subject_notes: Each note's subjects. Those who have no trials here are left out.

        Returns:
            A copy whose `notes` end with these, which name their subjects unless all are meant.
        """
        notes = [note for note in self.notes if not note.endswith(tuple(self.subject_notes))]
        everyone, kept = self.subjects, {}
        for note, subjects in subject_notes.items():
            if not (present := in_order({*subjects} & {*everyone})):
                continue
            kept[note] = present
            named = ", ".join(present[:10] + (["…"] if present[10:] else []))
            who = f"Subjects {named}: " if present[1:] else f"Subject {named}: "
            notes.append(note if present == everyone else who + note)
        return replace(self, notes=tuple(notes), subject_notes=kept)

    def split(self, *columns: str) -> Iterator[tuple[tuple[str, ...], "Trials"]]:
        """The labels and trials of each combination of these columns' values, in order.

        Args:
            *columns: Of `table`.

        Yields:
            The values as text, and the trials that have them.
        """
        if not columns:
            yield (), self
            return
        groups = self.table.groupby(columns[0], sort=False).indices
        levels = in_order(groups)
        parts = self._parts(groups[level] for level in levels) if levels[1:] else [self]
        for level, part in zip(levels, parts, strict=False):
            for labels, trials in part.split(*columns[1:]):
                yield (as_text(level), *labels), trials

    def with_estimates(self, degrees: ArrayLike, note: str) -> "Trials":
        """The same stimuli with other responses.

        Args:
            degrees: A response for each trial; on a choice trial, one of its options.
            note: Where they came from. It replaces the notes.

        Returns:
            A copy with these responses.
        """
        removed = None if self.removed is None else self.removed.assign(estimate=np.nan)
        table = self.table.assign(estimate=np.asarray(degrees, float))
        return replace(
            self, table=table, removed=removed, dropped={}, notes=(note,), subject_notes={}
        )

    @classmethod
    def joined(cls, parts: Iterable["Trials"], note: str) -> "Trials":
        """The trials of different subjects, of one design, as one set with this note.

        Args:
            parts: Each with subjects of its own.
            note: Where they came from. It replaces the notes.

        Returns:
            All of their trials, in order.
        """
        parts = list(parts)
        table = pd.concat([part.table for part in parts], ignore_index=True)
        partial = [name for name in table if any(name not in part.table for part in parts)]
        return replace(
            parts[0],
            table=table.fillna(dict.fromkeys(partial, "")),
            removed=pd.concat([part._history().iloc[len(part) :] for part in parts]),
            dropped={subject: n for part in parts for subject, n in part.dropped.items()},
            notes=(note,),
            subject_notes={},
        )

    def warnings(self) -> list[str]:
        """What was dropped and what was assumed, as sentences."""
        count = sum(self.dropped.values())
        if not count:
            return list(self.notes)
        trials = "1 trial" if count == 1 else f"{count:,} trials"
        return [f"Dropped {trials} with a missing response.", *self.notes]

    def as_saved(self) -> pd.DataFrame:
        """A table that `read_trials` reads back as these trials, without those left out."""
        absent = ["file_trial", "file_block", "file_row", *self.shown_columns]
        if not self.has_prior:
            absent += ["prior", "prior_mean"]
        if not self.has_blocks:
            absent.append("block")
        if self.levels("coherence") == [ONE_LEVEL]:
            absent.append("coherence")
        # With two options, a direction would make right or wrong tell which one was picked.
        if not self.has_directions or (self.only_correctness and self.options().shape[1] == 2):
            absent.append("direction")

        estimate, half = self.table["estimate"], self.period / 2
        if self.only_correctness:
            role, response = "correct", (estimate == self.table[f"{OPTION}1"]).astype(int)
        elif self.has_choices:
            role, response = "choice", estimate
        elif self.has_directions:
            role, response = "estimate", estimate
        else:
            role, response = "error", (estimate + half) % self.period - half
        # The file's other copies of the response may be stale, and must not win on reading back.
        rivals = RESPONSES[1:3] if role == "estimate" else RESPONSES[1:]
        absent += [name for name in self.table if plain(name) in map(plain, rivals)]
        table = self.table.assign(trial=self.table["trial"] + 1, estimate=response)
        table.insert(len(STANDARD), "motionsim_period", self.period)
        if "coherence" not in absent and isinstance(self.levels("coherence")[0], str):
            table.insert(len(STANDARD), "motionsim_coherence_as", "labels")
        return table.drop(columns=absent, errors="ignore").rename(columns={"estimate": role})

    def save(self, path: str | Path) -> None:
        """Write `as_saved` as CSV.

        Args:
            path: The file.
        """
        write_csv(self.as_saved(), Path(path))

    def __len__(self) -> int:
        return len(self.table)

    def __repr__(self) -> str:
        return (
            f"<{len(self):,} trials: {len(self.subjects)} subject(s), "
            f"coherences {as_text(self.levels('coherence'))}, "
            f"priors {as_text(self.levels('prior'))}>"
        )

    def _repr_html_(self) -> str:
        return f"<p>{escape(repr(self))}</p>{self.table.head().to_html(index=False)}"
